"""Each way of installing gives a program that works when its checkout is gone."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from rig import installing
from rig.commands import run
from rig.paths import REPOSITORY
from rig.program import Traintrace

WITHOUT_CHECKOUT = ("unshare", "--mount", "sh", "-c", 'cd / && mount -t tmpfs - "$0" && exec "$@"',
                    str(REPOSITORY))
STEPS, SAMPLE_BYTES = 20, 1 << 16
JOB = f"""
import sys, time, traintrace
with open(sys.argv[1], "rb", buffering=0) as data:
    for sample in traintrace.steps(iter(lambda: data.read({SAMPLE_BYTES}), b""), samples=1):
        time.sleep(0.005)
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with what a clone's build gave: prefix/, static/ and the packages."""
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("making a .deb needs dpkg-dev")
    folder, scratch = tmp_path_factory.mktemp("made"), tmp_path_factory.mktemp("clone")
    build = installing.build_clone(installing.publish(scratch / "origin"), scratch / "a clone")
    run(["sh", "-c", 'umask 022 && cmake --install "$0" --prefix "$1"', build, folder / "prefix"])
    run(["sh", "-c", 'umask 077 && cmake --build "$0" --target package', build])
    for path in (*build.glob("*.deb"), build / "static"):
        shutil.move(path, folder)
    shutil.rmtree(scratch)
    return folder


def package(made, name="traintrace"):
    path, = made.glob(f"{name}_*.deb")
    return path


def dpkg(folder, *arguments):
    """On a root of its own, which has none of the dependencies."""
    (folder / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    run(["dpkg", f"--root={folder}", f"--log={folder}/log", "--force-depends",
         "--path-include=*", *arguments])


@pytest.fixture(scope="module")
def usr(root, made):
    dpkg(made / "root", "--install", *made.glob("*.deb"))
    return made / "root/usr"


@pytest.fixture(params=["cmake", "deb"])
def prefix(request, made):
    return made / "prefix" if request.param == "cmake" else request.getfixturevalue("usr")


def check_commands(path, prefix, folder):
    program = Traintrace(path, WITHOUT_CHECKOUT)
    (folder / "data").write_bytes(os.urandom(STEPS * SAMPLE_BYTES))
    program.run("capture", "-o", folder / "job.ttr", "--path", folder, "--", "env",
                f"PYTHONPATH={prefix}/share/traintrace", sys.executable, "-B", "-c", JOB,
                folder / "data")
    analysis = program.json("analyze", folder / "job.ttr", "--html", folder / "job.html")
    assert analysis["file_io"]["read_bytes"] == STEPS * SAMPLE_BYTES
    assert analysis["workload"]["step_source"] == "marks"
    assert program.json("replay", folder / "job.ttr", "--target", folder)["steps"] == STEPS

    program.run("synth", "unet3d", "-g", "h100", "-o", folder / "unet3d.ttr")
    for trace in (folder / "unet3d.ttr", prefix / "share/traintrace/pytorch-npz.ttr"):
        replay = ("replay", trace, "--target", "sim:bandwidth=100MB/s", "--steps", 20)
        assert program.json(*replay)["utilization_pct"] == pytest.approx(
            Traintrace().json(*replay)["utilization_pct"])


def test_an_installed_program_captures_synthesizes_and_replays(root, prefix, tmp_path):
    check_commands(prefix / "bin/traintrace", prefix, tmp_path)


def test_the_static_program_does_so_too(root, made, tmp_path):
    assert not needed(made / "static/traintrace")
    check_commands(made / "static/traintrace", made / "prefix", tmp_path)


@pytest.mark.parametrize("uid, without_getent, account", [
    (4242, False, "ada /home/ada 4242 4243 4244"),
    (4242, True, "ada /home/ada 4242 4243 4244"),
    (4250, False, "none none 4242"),
])
def test_the_static_program_finds_who_called_sudo(root, made, tmp_path, uid, without_getent,
                                                  account):
    (tmp_path / "passwd").write_text("root:x:0:0::/root:/bin/sh\nada:x:4242:4242::/home/ada:\n")
    (tmp_path / "group").write_text("ada:x:4242:ada\na:x:4243:bob,ada\nb:x:4244:ada\nc:x:5:bob\n")
    mounts = ["cd $0", "mount --bind passwd /etc/passwd", "mount --bind group /etc/group",
              *[f"mount --bind group {shutil.which('getent')}"] * without_getent, 'exec "$@"']
    launcher = ("unshare", "--mount", "sh", "-c", " && ".join(mounts), str(tmp_path),
                "env", f"SUDO_UID={uid}", "SUDO_GID=4242")
    job = 'echo "job: ${USER:-none} ${HOME:-none} $(id -G)" >&2'
    program = Traintrace(made / "static/traintrace", launcher)
    said = program.run("capture", "-o", "-", "--", "/bin/sh", "-c", job)
    assert f"job: {account}\n" in said.stderr


def test_all_is_installed_for_all_to_read(prefix, tmp_path):
    for name in ("traintrace", "traintrace-mpi"):
        assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n",
                            run([prefix / "bin" / name, "--version"]).stdout)
        assert (prefix / "share/bash-completion/completions" / name).is_file()
        assert list(prefix.glob(f"share/man/man1/{name}.1*"))
    assert list(prefix.glob("share/man/man1/traintrace-replay.1*"))
    assert [path for path in (prefix, *prefix.rglob("*"))
            if path.stat().st_mode & 0o26 != 0o4] == []
    (tmp_path / "job.c").write_text("#include <traintrace.h>\nvoid f(void) { traintrace_step(1); }")
    run(["cc", "-Wall", "-Werror", "-fsyntax-only", "-I", prefix / "include", tmp_path / "job.c"])


def test_the_installed_manual_has_the_files_that_it_links_to(prefix):
    manual = prefix / "share/doc/traintrace"
    linked = {Path(os.path.relpath(page.parent / link, manual))
              for page in (manual / "README.md", *manual.glob("docs/*.md"))
              for link in re.findall(r"\]\(([^)#]+)", page.read_text())}
    assert Path("include/traintrace.py") in linked
    assert [path for path in linked
            if (REPOSITORY / path).is_file() and not (manual / path).is_file()] == []


def needed(program):
    return set(re.findall(r"NEEDED +(\S+)", run(["objdump", "-p", program]).stdout))


@pytest.mark.parametrize("name", ["traintrace", "traintrace-mpi"])
def test_a_package_depends_on_its_programs_libraries_and_no_others(made, usr, name):
    field = run(["dpkg-deb", "--field", package(made, name), "Depends"]).stdout
    libraries, given = needed(usr / "bin" / name), set()
    for dependency in {each.split()[0] for each in field.split(",")} - {"traintrace"}:
        files = run(["dpkg", "--listfiles", dependency]).stdout.split()
        assert (used := libraries & {Path(path).name for path in files}), dependency
        given |= used
    assert given == libraries
    assert ("mpi" in field) == ("traintrace (= " in field) == (name == "traintrace-mpi")


def test_removing_the_packages_leaves_nothing(root, made, tmp_path):
    dpkg(tmp_path, "--install", *made.glob("*.deb"))
    assert (tmp_path / "usr/share/man/man1/traintrace.1.gz").is_file()
    dpkg(tmp_path, "--remove", "traintrace", "traintrace-mpi")
    assert not (tmp_path / "usr").exists()
