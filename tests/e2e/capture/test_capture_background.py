"""A capture follows a job into the background, and is not held by a daemon that it leaves."""

import os
import re
import signal
from contextlib import ExitStack

import pytest

from rig.capturing import attached, python, read_sizes, started, waiting
from rig.traces import read_trace
from rig.waiting import PATIENCE_S, read_line

pytestmark = pytest.mark.usefixtures("root")

READ_LATER = """
    time.sleep(0.3)
    os.read(os.open(sys.argv[1], os.O_RDONLY), 7)
"""
LAUNCHERS = {
    "ampersand": '"$@" & exit 3',
    "detached": '(setsid nohup sh -c \'"$@" &\' sh "$@" >/dev/null 2>&1 &); exit 3',
}
# Each lasts for longer than an idle process is waited for.
WORKERS = {
    "waits for peers": "while time.process_time() < 1: pass\n            time.sleep(0.1)",
    "reads on": "os.pread(fd, 100, turn * 100 + 100); time.sleep(0.1)",
    "reads again": "os.pread(fd, 32768, 0); time.sleep(0.1)",
    "computes": "end = time.process_time() + 0.02\n            while time.process_time() < end: "
                "pass\n            time.sleep(0.08)",
}
DAEMONS = {
    "sleeps": "exec sleep 600",
    "ticks": 'while :; do date >>"$0.log"; head -c9 "$0" >/dev/null; sleep 0.5; done',
}


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").write_bytes(bytes(65536))
    return tmp_path / "data"


def launching(traintrace, out, script, *words):
    return started([traintrace.path, "capture", "-o", out, "--", "sh", "-c", script, *words])


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_job_in_the_background_is_recorded(traintrace, out, data, launcher):
    with launching(traintrace, out, LAUNCHERS[launcher], "sh", *python(READ_LATER, data)) as tracer:
        errors = tracer.finish(status=3)
    assert read_sizes(read_trace(traintrace, out), data) == [7]
    assert " background" in errors and "idle" not in errors


def test_the_work_that_an_attached_process_leaves_is_recorded(traintrace, out, data):
    with waiting(python("    cue()\n    os.fork() and os._exit(0)" + READ_LATER, data)) as job, \
            attached(traintrace, out, "--pid", job.pid) as tracer:
        job.finish()
        assert " background" in tracer.finish()
    assert read_sizes(read_trace(traintrace, out), data) == [7]


def test_work_is_followed_to_its_end_and_a_daemon_is_left_running(traintrace, tmp_path, data):
    """All at once, since each takes some seconds."""
    with ExitStack() as stack:
        workers = {name: stack.enter_context(launching(
            traintrace, tmp_path / name, '"$@" &', "sh", *python(f"""
        fd = os.open(sys.argv[1], os.O_RDONLY)
        for turn in range(60):
            {turn}
        os.pread(fd, 7, 0)""", data))) for name, turn in WORKERS.items()}
        daemons = {name: stack.enter_context(launching(
            traintrace, tmp_path / name, f"({script}) >/dev/null 2>&1 &", data))
            for name, script in DAEMONS.items()}
        for name, tracer in workers.items():
            assert "idle" not in tracer.finish(), name
            assert 7 in read_sizes(read_trace(traintrace, tmp_path / name), data), name
        for name, tracer in daemons.items():
            left = re.search(r"idle.* --pid (\d+)", tracer.finish())
            assert os.getpgid(int(left[1])) == tracer.pid, name
            assert traintrace.json("verify", tmp_path / name)["complete"]


def test_a_signal_ends_the_capture_and_not_the_background_job(traintrace, out, data):
    job = python("""
        fd = os.open(sys.argv[1], os.O_RDONLY)
        while not select.select([3], [], [], 0.05)[0]:
            os.pread(fd, 65536, 0)
        print("alive")
    """, data)
    with launching(traintrace, out, 'exec 3<&0; "$@" &', "sh", *job) as tracer:
        assert "Ctrl-C" in read_line(tracer.stderr)
        tracer.popen.send_signal(signal.SIGTERM)
        assert tracer.popen.wait(PATIENCE_S) == 0
        assert tracer.popen.communicate(timeout=PATIENCE_S)[0] == "alive\n"
    assert read_trace(traintrace, out).header["capture_end"]["cause"] == "signal"


def test_a_command_that_was_told_to_stop_ends_the_capture(traintrace, out):
    with launching(traintrace, out, "cat /dev/zero >/dev/null & echo ready; wait") as tracer:
        tracer.ready()
        tracer.popen.send_signal(signal.SIGTERM)
        assert tracer.popen.wait(PATIENCE_S) == 128 + signal.SIGTERM
