"""Bad input to analyze and replay: each gets its cause, and nothing of the user's is lost."""

import json
from dataclasses import replace

import pytest

from conftest import JPEG_JOB
from rig import drives
from rig.commands import run
from rig.paths import TRACES

COMMANDS = [("analyze",), ("replay", "--target", "sim:"), ("prepare", "--target", "sim:")]


def refusal(traintrace, *arguments, status=1):
    result = traintrace.run(*arguments, status=status)
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize("contents, cause", [
    (None, "No such file"), (b"", "empty"), (b"step,loss\n" * 50, "not a trace")])
def test_a_missing_or_foreign_trace(traintrace, tmp_path, command, contents, cause):
    trace = tmp_path / "job.ttr"
    if contents is not None:
        trace.write_bytes(contents)
    message = refusal(traintrace, *command, trace)
    assert cause in message
    assert str(trace) in message


@pytest.mark.parametrize("harm", [lambda data: data[:-10],
                                  lambda data: data[:-10] + bytes([data[-10] ^ 1]) + data[-9:]],
                         ids=["cut", "damaged"])
@pytest.mark.parametrize("command", COMMANDS[:2], ids=lambda command: command[0])
def test_a_harmed_trace_is_used_with_a_warning(traintrace, jpeg_capture, tmp_path, command, harm):
    trace = tmp_path / "job.ttr"
    trace.write_bytes(harm(jpeg_capture.trace.read_bytes()))
    report = traintrace.json(*command, trace)
    assert not report["complete"]
    assert traintrace.json("verify", trace, status=1)["damage"] in report["warnings"][0]


def test_a_trace_without_steps(root, traintrace, tmp_path):
    trace = tmp_path / "cat.ttr"
    traintrace.run("capture", "-o", trace, "--", "cat", __file__)
    assert traintrace.json("analyze", trace)["workload"]["steps"] is None
    assert "steps" in traintrace.run("analyze", trace).stdout.splitlines()[0]
    assert "--pace recorded" in refusal(traintrace, "replay", trace, "--target", "null",
                                        "--pace", "closed")
    assert traintrace.json("replay", trace, "--target", "null")["utilization_pct"] is None


def test_too_few_steps_are_refused_before_a_data_set_is_written(root, traintrace, jpeg_dataset,
                                                                tmp_path, folder):
    job = replace(JPEG_JOB, batch_size=JPEG_JOB.dataset.files // 2)
    trace = job.capture(traintrace, jpeg_dataset, tmp_path / "short.ttr").trace
    for command in ("replay", "prepare"):
        assert "num_files_train" in refusal(traintrace, command, trace, "--target", folder)
    assert not any(folder.iterdir())


def test_scaling_needs_the_captured_accelerator(traintrace, jpeg_capture):
    replay = ("replay", jpeg_capture.trace, "--target", "sim:", "-g", "h100")
    assert "--captured-on" in refusal(traintrace, *replay)
    assert traintrace.json(*replay, "--captured-on", "a100")["speedup"] > 1


@pytest.mark.parametrize("options, hint", [
    (("-g", "h1000"), "a100"), (("--speedup", "0"), "--speedup"),
    (("--step-time", "soon"), "--step-time"), (("--target", "sim:speed=1"), "bandwidth"),
    (("--speedup", "2", "--step-time", "1s"), "--speedup and --step-time")])
def test_wrong_usage(traintrace, jpeg_capture, options, hint):
    assert hint in refusal(traintrace, "replay", jpeg_capture.trace, "--target", "null", *options,
                           status=2)


def test_a_missing_target_or_a_file_as_target(traintrace, jpeg_capture, tmp_path):
    notes = tmp_path / "notes"
    notes.write_text("mine")
    for target in (tmp_path / "missing", notes):
        result = traintrace.run("replay", jpeg_capture.trace, "--target", target, status=None)
        assert result.returncode in (1, 2)
        assert str(target) in result.stderr
    assert list(tmp_path.iterdir()) == [notes]
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("read_only, cause", [(False, "free"), (True, "read-only")])
def test_a_full_or_read_only_target(traintrace, npz_capture, loop_devices, read_only, cause):
    with drives.fast_drive(16 << 20) as drive:
        (drive.path / "notes").write_text("mine")
        before = sorted(drive.path.iterdir())
        if read_only:
            run(["mount", "-o", "remount,ro", drive.path])
        message = refusal(traintrace, "replay", npz_capture.trace, "--target", drive.path)
        assert cause in message.lower()
        assert sorted(drive.path.iterdir()) == before


def test_a_target_that_the_user_may_not_write(root, traintrace, jpeg_capture, folder):
    powerless = replace(traintrace, launcher=("setpriv", "--bounding-set=-all"))
    folder.chmod(0o555)
    message = refusal(powerless, "replay", jpeg_capture.trace, "--target", folder)
    assert "Permission denied" in message
    assert not any(folder.iterdir())


@pytest.mark.parametrize("name, ratio", [("h200", True), ("gb300", False), ("RTX4090", False)])
def test_each_accelerator_that_capture_names_can_be_replayed(traintrace, name, ratio):
    replay = ["replay", TRACES / "pytorch-npz.ttr", "--target", "sim:", "-g", name]
    given = traintrace.json(*replay, "--speedup", 3)
    assert [given[key] for key in ("accelerator_type", "speedup", "speedup_estimated")] == [
        name.lower(), 3, False]
    result = traintrace.run(*replay, "--json", status=None)
    if ratio:
        assert json.loads(result.stdout)["speedup_estimated"]
    else:
        assert result.returncode and "--speedup" in result.stderr
