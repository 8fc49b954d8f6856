"""SIGHUP stops a long command as Ctrl-C does: with the result so far, and no file left behind."""

import json
import os
import pty
import select
import signal
import subprocess
from contextlib import ExitStack

import pytest

from rig.capturing import started
from rig.paths import TRACES
from rig.waiting import PATIENCE_S, eventually

TRACE = TRACES / "fork.ttr"
SLOWLY = ("--duration", "2m", "--step-time", "10ms")


def reading(traintrace, drive, folder):
    """Prepares the data set, and gives a function that waits until a replay reads it."""
    traintrace.run("prepare", TRACE, "--target", folder)
    before = drive.counters()
    return lambda: eventually(lambda: (drive.counters() - before).read_bytes > 3 << 20)


@pytest.mark.parametrize("command", [("replay",), ("replay", "-n", 2, "--loops", 2), ("sweep",)],
                         ids=["replay", "loops", "sweep"])
def test_the_result_so_far_is_printed(traintrace, fast_drive, folder, command):
    await_reads = reading(traintrace, fast_drive, folder)
    with started([traintrace.path, *command, TRACE, "--target", folder, *SLOWLY,
                  "--json"]) as replay:
        assert await_reads()
        for _ in range(50):  # the shell sends one, and the kernel another
            os.kill(replay.pid, signal.SIGHUP)
        output = replay.popen.communicate(timeout=PATIENCE_S)[0]
    assert replay.popen.returncode == 1 and "stopped" in json.loads(output)["error"]


@pytest.mark.parametrize("open_ends", [pty.openpty, os.pipe], ids=["terminal", "pipe"])
def test_the_page_is_written_though_the_reports_reader_has_gone(traintrace, fast_drive, folder,
                                                                tmp_path, open_ends):
    await_reads = reading(traintrace, fast_drive, folder)
    ours, theirs = open_ends()
    with ExitStack() as stack:
        replay = stack.enter_context(subprocess.Popen(
            [traintrace.path, "replay", TRACE, "--target", folder, *SLOWLY,
             "--html", tmp_path / "page"], stdout=theirs, stderr=theirs))
        stack.callback(replay.kill)
        os.close(theirs)
        assert await_reads()
        os.close(ours)
        replay.send_signal(signal.SIGHUP)
        assert replay.wait(PATIENCE_S) == 1
    assert "stopped" in (tmp_path / "page").read_text()


@pytest.mark.parametrize("command", ["anonymize", "scale -n 2", "import", f"merge {TRACE}",
                                     "export --format csv", "export --format perfetto",
                                     "export --format fio"], ids=lambda text: text.split("/")[0])
def test_no_half_written_file_is_left(traintrace, tmp_path, command):
    # It waits for the rest of its input, with its output begun.
    with started([traintrace.path, *command.split(), "-", "-o", tmp_path / "out"]) as writer:
        assert eventually(lambda: os.listdir(tmp_path), 5)
        assert eventually(lambda: writer.popen.send_signal(signal.SIGHUP)
                          or writer.popen.poll() is not None)
        writer.finish(status=1)
    assert not os.listdir(tmp_path)


def test_an_export_to_a_stalled_pipe_ends(traintrace):
    with started([traintrace.path, "export", TRACE, "--format", "jsonl", "-o", "-"]) as export:
        assert select.select([export.stdout], [], [], PATIENCE_S)[0]
        export.popen.send_signal(signal.SIGHUP)
        assert export.popen.wait(PATIENCE_S)


def test_under_nohup_the_work_goes_on(traintrace, tmp_path):
    with started(["nohup", traintrace.path, "anonymize", "-", "-o", tmp_path / "out"]) as writer:
        assert eventually(lambda: os.listdir(tmp_path))
        writer.popen.send_signal(signal.SIGHUP)
        writer.stdin.buffer.write(TRACE.read_bytes())
        writer.finish()
    assert traintrace.json("verify", tmp_path / "out")["complete"]
