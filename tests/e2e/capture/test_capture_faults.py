"""Whatever befalls the tracer, the job runs on and the trace opens."""

import os
import pty
import re
import resource
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from rig import commands, drives
from rig.capturing import attached, python, read_sizes, waiting
from rig.traces import read_trace
from rig.waiting import eventually, read_line

pytestmark = pytest.mark.usefixtures("root")

READS = 20_000
# Between its cues it makes READS events, and no others.
BURST = f"""
    import random
    fd = os.open(sys.argv[1], os.O_RDONLY)
    offsets = random.Random(1).choices(range(60_000), k={READS})
    cue()
    for offset in offsets:
        os.pread(fd, 1, offset)
    cue()
"""


@pytest.fixture
def data(folder):
    (folder / "data").write_bytes(bytes(60_000))
    return folder / "data"


def burst(job):
    job.go()
    job.ready()


def test_recorded_and_lost_are_exactly_what_was_issued(traintrace, out, data):
    with waiting(python(BURST, data)) as job:
        assert eventually(lambda: "pipe" in Path(f"/proc/{job.pid}/wchan").read_text())
        with attached(traintrace, out, "--pid", job.pid, "--ring-size", "4k") as tracer:
            # The ring then stays full, so no sample of CPU time is among the lost.
            tracer.stop()
            burst(job)
            os.kill(tracer.pid, signal.SIGCONT)
            tracer.finish(send=signal.SIGINT)
    recorded = [event for event in read_trace(traintrace, out).events if event["kind"] != "cpu"]
    lost = traintrace.json("verify", out)["lost_events"]
    assert recorded and lost and len(recorded) + lost == READS + 1  # and the second cue


def test_a_stopped_tracer_does_not_hold_the_job_up(traintrace, out, data):
    with waiting([traintrace.path, "capture", "-o", out, "--ring-size", "64k", "--",
                  *python(BURST, data)]) as tracer:
        tracer.stop()
        burst(tracer)
        os.kill(tracer.pid, signal.SIGCONT)
        assert "--ring-size" in tracer.finish()
    assert traintrace.json("verify", out)["complete"]


def await_stall(tracer, function):
    assert eventually(lambda: re.search(function, Path(f"/proc/{tracer.pid}/wchan").read_text()))


@contextmanager
def stalling_pipe(path):
    """Gives a function that fills it."""
    os.mkfifo(path)
    with open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe:
        def fill():
            while pipe.write(b"x"):
                pass
        yield fill


# It makes events until the signal comes, so that there is always more to write.
AWAIT_SIGNAL = """
    signal.pthread_sigmask(signal.SIG_BLOCK, [int(sys.argv[1])])
    print("ready", flush=True)
    while not signal.sigtimedwait([int(sys.argv[1])], 0.05):
        os.stat("/")
    print("warned", flush=True)
"""


def test_a_signal_reaches_the_job_while_a_pipe_is_stalled(traintrace, out):
    with stalling_pipe(out) as fill, waiting([traintrace.path, "capture", "-o", out, "--", *python(
            AWAIT_SIGNAL, int(signal.SIGUSR1))]) as tracer:
        fill()
        await_stall(tracer, "pipe_write")
        tracer.popen.send_signal(signal.SIGUSR1)
        assert read_line(tracer.stdout, 10) == "warned\n"
        # With no job left to take them, signals end the tracer.
        assert eventually(lambda: tracer.popen.terminate() or tracer.popen.poll())


def test_a_signal_reaches_the_job_while_a_file_system_is_frozen(traintrace, loop_devices):
    with drives.fast_drive(8 << 20) as drive, waiting([
            traintrace.path, "capture", "-o", drive.path / "job.ttr", "--",
            *python(AWAIT_SIGNAL, int(signal.SIGTERM))]) as tracer:
        with ExitStack() as frozen:
            commands.run(["fsfreeze", "--freeze", drive.path])
            frozen.callback(commands.run, ["fsfreeze", "--unfreeze", drive.path])
            await_stall(tracer, "rwsem|sb_start_write")
            tracer.popen.terminate()
            assert read_line(tracer.stdout, 10) == "warned\n"
        tracer.finish()
        assert traintrace.json("verify", drive.path / "job.ttr")["complete"]


def test_a_killed_tracer_leaves_an_attached_job_alone(traintrace, out, data):
    with waiting(python(BURST, data)) as job, attached(traintrace, out, "--pid", job.pid) as tracer:
        burst(job)
        assert eventually(lambda: read_sizes(read_trace(traintrace, out), data))
        tracer.finish(status=-signal.SIGKILL, send=signal.SIGKILL)
        job.finish()
    report = traintrace.json("verify", out, status=1)
    assert report["events"] and not report["complete"]


@pytest.fixture
def small_disk():
    with drives.small_disk(16 << 10) as disk:
        yield disk


def test_a_full_disk_ends_the_trace_and_not_the_job(traintrace, small_disk, data):
    out = small_disk / "job.ttr"
    with waiting([traintrace.path, "capture", "-o", out, "--",
                  *python(BURST + "    sys.exit(5)", data)]) as tracer:
        assert eventually(lambda: read_trace(traintrace, out).events)
        burst(tracer)
        assert "No space left" in read_line(tracer.stderr)
        tracer.finish(status=5)
    assert traintrace.json("verify", out, status=1)["events"]


@pytest.mark.parametrize("fault", ["kill", "full", "drive"])
def test_a_trace_that_is_not_whole_replaces_none(traintrace, latency_drive, fault):
    with latency_drive(0, 8 << 20) as drive, waiting(python("cue()")) as job, ExitStack() as stack:
        out = drive.path / "job.ttr"
        out.write_text("old")
        drive.chill()
        tracer = stack.enter_context(attached(traintrace, out, "--force", "--pid", job.pid))
        (part,) = drive.path.glob("*.part")
        if fault == "kill":
            tracer.finish(status=-signal.SIGKILL, send=signal.SIGKILL)
        elif fault == "full":
            resource.prlimit(tracer.pid, resource.RLIMIT_FSIZE, (part.stat().st_size,) * 2)
            assert "File too large" in tracer.finish(status=1, send=signal.SIGINT)
        else:
            with drive.failing("write"):
                errors = tracer.finish(status=1, send=signal.SIGINT)
            assert "Input/output error" in errors and str(part) in errors
        assert out.read_text() == "old"
        os.posix_fadvise(stack.enter_context(part.open()).fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        traintrace.run("verify", part, status=1)
        job.finish()


@pytest.mark.parametrize("limit", [16_384, 30_000])
def test_a_trace_is_whole_and_within_its_size(traintrace, out, data, limit):
    result = traintrace.run("capture", "-o", out, "--max-size", limit, "--",
                            *python(BURST + "    sys.exit(5)", data), status=5)
    assert "--max-size" in result.stderr and result.stdout == "ready\n" * 2
    assert limit * 0.75 < out.stat().st_size <= limit
    assert traintrace.json("verify", out)["complete"]


@pytest.mark.parametrize("lead_s", [100_000, -5])
def test_times_are_true_in_a_time_namespace(traintrace, capture, data, lead_s):
    shifted = replace(traintrace, launcher=("unshare", "--time", f"--monotonic={lead_s}", "--fork"))
    before_ns = time.monotonic_ns()
    trace = capture(python("time.sleep(0.1); os.read(os.open(sys.argv[1], 0), 1)", data),
                    program=shifted)
    (read,) = trace.select("read", path=str(data))
    assert 1e8 < read["start_ns"] < time.monotonic_ns() - before_ns


def test_an_empty_capture_names_its_likely_cause(traintrace, out, data):
    options = ["capture", "-o", out, "--force", "--path", data.parent, "--", "head", "-c1"]
    assert "--path" in traintrace.run(*options, "/etc/passwd").stderr
    assert "--path" not in traintrace.run(*options, data).stderr


def test_a_client_of_a_daemon_is_named_though_it_reads_files(traintrace, out, data, tmp_path):
    (tmp_path / "srun").symlink_to("/usr/bin/head")
    result = traintrace.run("capture", "-o", out, "--", tmp_path / "srun", "-c1", data)
    assert "srun" in result.stderr and "--cgroup" in result.stderr


def test_the_status_line_leaves_the_jobs_output_whole(traintrace, out):
    ours, theirs = pty.openpty()
    job = python("os.write(1, b'half a '); os.read(0, 1); os.write(1, b'line')")
    screen = b""
    with ExitStack() as stack:
        stack.callback(os.close, ours)
        tracer = stack.enter_context(subprocess.Popen(
            [traintrace.path, "capture", "-o", out, "--", *job], stdin=subprocess.PIPE,
            stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}))
        os.close(theirs)
        with suppress(OSError):  # the terminal's last writer has gone
            while True:
                screen += os.read(ours, 4096)
                if b"MiB/s, 0 lost" in screen:
                    tracer.stdin.close()
    # All that is drawn lies between a save of the cursor and its restoring.
    assert re.sub(rb"(\x1bD\x1b\[A)?\x1b7.*?\x1b8", b"", screen).startswith(b"half a line")
    assert b"\x1b[r" in screen.rpartition(b"MiB/s")[2]
