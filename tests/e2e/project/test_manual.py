"""The manual pages and bash's completion agree with the program."""

import os
import re
import subprocess

import pytest

from rig.commands import TIMEOUT_S, run
from rig.paths import TRAINTRACE

MANUAL = TRAINTRACE.parent / "manual"
ALL_COMPLETIONS = "\x1b*"  # readline's key that inserts them


@pytest.fixture(scope="module")
def options(traintrace):
    """Those of each command, by its --help."""
    names = re.findall(r"^  (\w+) ", traintrace.run("--help").stdout, re.M)
    assert "replay" in names
    return {name: set(re.findall(r"^  (?:-., |    )(--[\w-]+)", traintrace.run("help", name).stdout,
                                 re.M)) - {"--usage"} for name in names}


def render(name):
    page = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", MANUAL / f"{name}.1"])
    assert page.stderr == ""
    return page.stdout


def type_in(folder, keys):
    """The words on the line of an interactive bash, after these keys."""
    session = f"source '{MANUAL}/traintrace.bash'\n{keys}\x01printf '%s\\n' \n"
    return subprocess.run(["bash", "--norc", "-i"], input=session, cwd=folder, text=True,
                          env={"PATH": os.environ["PATH"], "HISTFILE": "", "INPUTRC": os.devnull},
                          capture_output=True, start_new_session=True, timeout=TIMEOUT_S,
                          check=True).stdout.splitlines()


def test_each_command_has_a_page_with_its_options(options):
    overview = render("traintrace")
    assert "--host-timeout" in render("traintrace-mpi")
    for name, wanted in options.items():
        assert f"traintrace-{name}(1)" in overview
        section = re.search(r"^OPTIONS$(.*?)^\w", render(f"traintrace-{name}"), re.M | re.S)[1]
        assert set(re.findall(r"^ {5,7}(?:-., )?(--[\w-]+)", section, re.M)) == wanted


def test_each_command_and_option_is_completed(options, tmp_path):
    assert set(type_in(tmp_path, f"traintrace {ALL_COMPLETIONS}")[1:]) == {*options, "help"}
    for name, wanted in options.items():
        assert set(type_in(tmp_path, f"traintrace {name} -{ALL_COMPLETIONS}")[2:]) == wanted


@pytest.mark.parametrize("typed, completed", [
    ("traintrace help sw", "sweep"),
    ("traintrace replay a", "a job.ttr"),
    ("traintrace replay --json a", "a job.ttr"),
    ("traintrace replay --steps a", "a"),
    ("traintrace replay --cache co", "cold"),
    ("traintrace replay --cache=wa", "--cache=warm"),
    ("traintrace replay -g H1", "h100"),
    ("traintrace replay --target d", "drive/"),
    ("traintrace replay --target s", "sim:"),
    ("traintrace replay --target sim:a", "sim:a"),
    ("traintrace synth un", "unet3d"),
    ("traintrace import --format str", "strace"),
    ("traintrace export --format per", "perfetto"),
    ("traintrace capture -o x -- sha256su", "sha256sum"),
    ("traintrace capture -o x -- cat --js", "--js"),
    ("traintrace-mpi c", "clean"),
    ("traintrace-mpi replay --host", "--host-timeout"),
    ("traintrace replay --host", "--host"),
])
def test_a_word_is_completed(tmp_path, typed, completed):
    (tmp_path / "drive").mkdir()
    (tmp_path / "data").touch()
    (tmp_path / "a job.ttr").touch()
    assert type_in(tmp_path, typed + "\t")[-1] == completed


def test_the_version_is_one(traintrace):
    version = traintrace.run("--version").stdout
    assert traintrace.run("-V").stdout == traintrace.run("replay", "--version").stdout == version
    assert version.strip() in render("traintrace")
