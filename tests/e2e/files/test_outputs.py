"""An output replaces nothing that it should not, is checked first, and gains no readers."""

import os
import shutil
import stat
import struct
import subprocess
from dataclasses import replace

import pytest

from rig import commands, drives
from rig.paths import REPOSITORY, TRACES
from rig.waiting import PATIENCE_S
from rig.writers import REPORTERS, WRITERS, make_inputs, redirected

DERIVED = [name for name, text in WRITERS.items() if "{inputs}" in text]
FILES = [name for name in WRITERS if not name.endswith("-page")]
OTHER_ID = 4242


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def inputs(tmp_path_factory):
    return make_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def spell(inputs, tmp_path_factory):
    return lambda text: text.format(inputs=inputs, scratch=tmp_path_factory.mktemp("work")).split()


def last_input(words, inputs):
    return [inputs / os.path.basename(word) for word in words if word.startswith(str(inputs))][-1]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("command", REPORTERS)
@pytest.mark.parametrize("name, text", [("index.html", "<!DOCTYPE html>\n<p>Mine</p>"),
                                        ("pom.xml", "<project/>"), ("notes.html", "mine")])
def test_a_page_replaces_another_file_only_with_force(traintrace, spell, tmp_path, command, name,
                                                      text):
    words, page = [*spell(REPORTERS[command]), "--html", tmp_path / name], tmp_path / name
    page.write_text(text)
    refusal = traintrace.run(*words, status=1)
    assert "--force" in refusal.stderr and not refusal.stdout and page.read_text() == text
    traintrace.run(*words, "--force")
    assert "Made by traintrace" in page.read_text()


def test_a_page_of_any_release_and_an_empty_file_need_no_force(traintrace, tmp_path):
    page, analyze = tmp_path / "page", ("analyze", TRACES / "fork.ttr", "--html")
    page.touch()
    traintrace.run(*analyze, page)
    ours = page.read_text()
    page.write_text(ours.replace("by traintrace ", "by traintrace 1"))
    traintrace.run(*analyze, page)
    assert page.read_text() == ours
    for theirs in ("<h1>For the board</h1>" + ours, ours + "<p>A note.</p>" * 20):
        page.write_text(theirs)
        traintrace.run(*analyze, page, status=1)
        assert page.read_text() == theirs


@pytest.mark.parametrize("name", DERIVED)
@pytest.mark.parametrize("alias", [None, os.link, os.symlink], ids=["same", "hard", "soft"])
def test_no_output_replaces_an_input(traintrace, spell, inputs, tmp_path, name, alias):
    words = spell(WRITERS[name])
    source = last_input(words, inputs)
    before = source.read_bytes()
    if alias:
        alias(source, tmp_path / "alias")
    result = traintrace.run(*words, tmp_path / "alias" if alias else source, status=None)
    assert result.returncode and " output " in result.stderr and not result.stdout
    assert source.read_bytes() == before


def test_an_import_replaces_none_of_the_files_that_one_name_stands_for(traintrace, tmp_path):
    logs = shutil.copytree(REPOSITORY / "tests/golden/blktrace", tmp_path / "logs")
    before = (logs / "nvme.blktrace.1").read_bytes()
    for name in ("nvme", "nvme.blktrace.0"):
        traintrace.run("import", logs / name, "--force", "-o", logs / "nvme.blktrace.1", status=1)
    assert (logs / "nvme.blktrace.1").read_bytes() == before


@pytest.mark.parametrize("name", FILES)
def test_a_link_to_standard_output_is_written_through(traintrace, spell, tmp_path, name):
    link, out, plain = tmp_path / "stdout", tmp_path / "out", tmp_path / "plain"
    link.symlink_to("/proc/self/fd/1")
    redirected(traintrace, out).run(*spell(WRITERS[name]), link)
    assert link.is_symlink()
    if name.startswith("export"):
        traintrace.run(*spell(WRITERS[name]), plain)
        assert out.read_bytes() == plain.read_bytes()
    else:
        report = traintrace.json("verify", out)
        assert report["complete"] and report["readable_bytes"] == out.stat().st_size


def test_a_link_to_another_descriptor_appends_where_that_does(traintrace, spell, tmp_path):
    (tmp_path / "fd").symlink_to("/proc/self/fd")
    (tmp_path / "link").symlink_to("fd/7")
    (tmp_path / "log").write_text("mine\n")
    for name, start in (("export-csv", "mine\n"), ("analyze-page", "<!DOCTYPE")):
        redirected(traintrace, tmp_path / "log", "7>>").run(*spell(WRITERS[name]),
                                                            tmp_path / "link")
        assert start in (tmp_path / "log").read_text() and (tmp_path / "link").is_symlink()


@pytest.mark.parametrize("destination", ["/proc/self/fd/0", "/proc/self/fd/3", "/proc/self/fd/99",
                                         "absent"])
def test_a_link_that_cannot_be_written_through_stays(traintrace, spell, tmp_path, destination):
    (tmp_path / "link").symlink_to(destination)
    (tmp_path / "in").write_text("mine")
    redirected(traintrace, tmp_path / "in", "<").run(*spell(WRITERS["scale"]), tmp_path / "link",
                                                     status=1)
    assert (tmp_path / "link").is_symlink() and (tmp_path / "in").read_text() == "mine"


def test_a_capture_through_a_link_is_kept_apart_from_the_jobs_output(root, traintrace, tmp_path):
    link, out = tmp_path / "stdout", tmp_path / "out"
    link.symlink_to("/proc/self/fd/1")
    result = redirected(traintrace, out).run("capture", "-o", link, "--force", "--", "echo", "hi")
    assert link.is_symlink() and result.stderr.startswith("hi\n")
    assert traintrace.json("verify", out)["complete"]


def test_a_page_does_not_take_the_place_of_the_report(traintrace, spell, tmp_path):
    out = tmp_path / "out"
    result = redirected(traintrace, out).run(*spell(REPORTERS["replay"]), "--html", out, status=1)
    assert "standard output" in result.stderr


@pytest.mark.parametrize("name", [name for name in DERIVED if name != "synth"])
@pytest.mark.parametrize("output", ["absent/out", "."])
def test_an_output_is_checked_before_an_input_is_read(traintrace, spell, inputs, tmp_path, name,
                                                      output):
    for path in inputs.iterdir():
        path.write_text("Not what the command takes.")
    result = traintrace.run(*spell(WRITERS[name]), tmp_path / output, status=1)
    assert str(tmp_path / output) in result.stderr and not result.stdout


@pytest.mark.parametrize("command", ["replay", "sweep", "qualify"])
@pytest.mark.parametrize("fault", ["full", "read-only", "mounted"])
def test_a_page_is_checked_before_a_target_is_written(root, traintrace, spell, tmp_path, command,
                                                      fault):
    with drives.small_disk(os.sysconf("SC_PAGESIZE")) as disk:
        (disk / "page").touch()
        setup = {"full": 'echo >"$0/filler"', "read-only": 'mount -o remount,bind,ro "$0"',
                 "mounted": 'mount --bind "$0/page" "$0/page"'}[fault]
        program = replace(traintrace, launcher=("unshare", "--mount", "sh", "-c",
                                                setup + ' && exec "$@"', str(disk)))
        result = program.run(*spell(REPORTERS[command]), "--target", tmp_path,
                             "--html", disk / "page", status=1)
    assert str(disk / "page") in result.stderr and not result.stdout and not os.listdir(tmp_path)


def test_a_file_that_takes_a_pages_name_meanwhile_is_kept(traintrace, inputs, tmp_path):
    page, pipe = tmp_path / "page.html", tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen([traintrace.path, "analyze", pipe, "--html", page], text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        with open(pipe, "wb") as trace:
            page.write_text("<p>Mine")
            trace.write((inputs / "a.ttr").read_bytes())
        errors = process.communicate(timeout=PATIENCE_S)[1]
    [part] = tmp_path.glob("*.part")
    assert process.returncode == 1 and str(part) in errors and page.read_text() == "<p>Mine"
    assert "Made by traintrace" in part.read_text()


def test_a_capture_is_private_whatever_it_replaces(root, traintrace, out):
    traintrace.run("capture", "-o", out, "--", "true")
    assert mode(out) == 0o600
    out.chmod(0o644)
    traintrace.run("capture", "-o", out, "--force", "--", "true")
    assert mode(out) == 0o600
    out.unlink()
    redirected(traintrace, out).run("capture", "-o", "-", "--", "true")
    assert mode(out) == 0o600


@pytest.mark.parametrize("name", DERIVED)
def test_an_output_has_no_more_readers_than_an_input(traintrace, spell, inputs, out, name):
    words = spell(WRITERS[name])
    for path in inputs.iterdir():
        path.chmod(0o644)
    # All but the first replace a file that more may read.
    for given, expected in ((0o644, 0o644), (0o640, 0o640), (0o400, 0o600)):
        last_input(words, inputs).chmod(given)
        traintrace.run(*words, out)
        assert mode(out) == expected


def reading_list(user):
    """A POSIX access control list, as the kernel stores it, that lets one more user read."""
    entries = [(0x01, 6, 0), (0x02, 4, user), (0x04, 0, 0), (0x10, 4, 0), (0x20, 0, 0)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


@pytest.mark.parametrize("difference", ["group", "list", "inherited list"])
def test_a_groups_right_to_read_goes_to_no_one_else(folder, traintrace, difference):
    source, out = shutil.copy(TRACES / "fork.ttr", folder), folder / "out"
    os.chmod(source, 0o640)
    if difference == "group":
        os.chown(source, -1, OTHER_ID)
    elif difference == "list":
        os.setxattr(source, "system.posix_acl_access", reading_list(OTHER_ID))
    else:
        os.setxattr(folder, "system.posix_acl_default", reading_list(OTHER_ID))
    traintrace.run("export", source, "--format", "csv", "-o", out)
    assert mode(out) == 0o600


def test_what_came_through_a_pipe_is_private(traintrace, out):
    commands.run(["sh", "-c", 'cat "$1" | "$0" scale - -n 2 -o "$2"', traintrace.path,
                  TRACES / "fork.ttr", out])
    assert mode(out) == 0o600


def test_under_sudo_the_page_of_the_callers_trace_is_theirs(root, traintrace, inputs, tmp_path):
    trace, page = inputs / "a.ttr", tmp_path / "page"
    trace.chmod(0o600)
    os.chown(trace, OTHER_ID, OTHER_ID)
    for caller, owner in ((OTHER_ID, OTHER_ID), (OTHER_ID + 1, 0)):
        replace(traintrace, launcher=("env", f"SUDO_UID={caller}")).run(
            "replay", trace, "--target", "sim:", "--html", page)
        assert (page.stat().st_uid, mode(page)) == (owner, 0o600)


def test_a_data_set_is_private(traintrace, inputs, tmp_path):
    folder = traintrace.json("prepare", inputs / "a.ttr", "--target", tmp_path)["folder"]
    assert stat.S_IMODE(os.stat(folder).st_mode) == 0o700
