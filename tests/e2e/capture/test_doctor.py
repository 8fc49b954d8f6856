"""What doctor says of this machine, with and without privilege."""

from dataclasses import replace
from pathlib import Path

import pytest

from rig.paths import LIBRARIES_PYTHON


def checks(report):
    return {check["name"]: check for check in report["capture"] + report["replay"]}


def under(traintrace, *launcher):
    return replace(traintrace, launcher=launcher)


@pytest.mark.usefixtures("root")
def test_root_can_capture(traintrace):
    report = traintrace.json("doctor")
    found = checks(report)
    assert report["can_capture"] and report["schema"] == 1
    assert all(found[name]["ok"] for name in ("privilege", "btf", "lockdown", "probes", "block",
                                              "frameworks"))
    assert all((check["ok"] is False) == bool(check["fix"]) for check in found.values())
    text = traintrace.run("doctor").stdout
    assert all(name in text for name in found) and "not" not in text.splitlines()[1].split()


@pytest.mark.usefixtures("root")
def test_without_privilege_it_says_how_to_get_it_and_guesses_nothing(traintrace):
    program = under(traintrace, "setpriv", "--bounding-set=-all", "--inh-caps=-all")
    report = program.json("doctor")
    found = checks(report)
    assert not report["can_capture"] and "sudo" in found["privilege"]["fix"]
    assert [found[name]["ok"] for name in ("btf", "probes", "block", "uprobes")] == [
        True, None, None, False]
    assert found["privilege"]["fix"] in program.run("doctor").stdout


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize("name, mock", [
    ("btf", "mount -t tmpfs none /sys/kernel/btf"),
    ("lockdown", "mount -t tmpfs none /sys/kernel/security && "
                 "echo 'none integrity [confidentiality]' >/sys/kernel/security/lockdown")])
def test_an_unfit_kernel_is_named(traintrace, name, mock):
    program = under(traintrace, "unshare", "--mount", "sh", "-c", mock + ' && exec "$@"', "sh")
    check = checks(program.json("doctor"))[name]
    assert check["ok"] is False and check["fix"]


def test_a_low_descriptor_limit_is_named(traintrace):
    check = checks(under(traintrace, "prlimit", "--nofile=256").json("doctor"))["descriptors"]
    assert check["ok"] is False and "256" in check["detail"] and "ulimit" in check["fix"]


@pytest.mark.parametrize("path, ok, words", [
    (Path(LIBRARIES_PYTHON).parents[1] / "lib/libtorch_cpu.so", True, "pytorch has fetch, "),
    ("/usr/lib/python3/dist-packages/torch/lib/libtorch_cpu.so", False, "save; it lacks fetch, "),
    ("/bin/sh", False, "neither"), ("/", False, "neither"), ("/absent", False, "No such file")])
def test_it_says_what_can_be_probed_in_a_library(traintrace, path, ok, words):
    check = checks(traintrace.json("doctor", "--library", path))["library"]
    assert check["ok"] is ok and words in check["detail"]


def test_it_takes_no_arguments(traintrace):
    assert traintrace.run("doctor", "extra", status=2).stdout == ""
