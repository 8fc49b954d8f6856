"""Small jobs that wait for their cue, and tracers that run beside a test."""

import os
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, Optional, Sequence

from rig.commands import Argument
from rig.drives import Drive
from rig.program import Report, Traintrace
from rig.traces import Trace
from rig.waiting import PATIENCE_S, eventually, read_line

PRELUDE = """import mmap, os, select, signal, socket, sys, threading, time
def cue():
    os.write(1, b"ready\\n")
    os.read(0, 1)
"""


def python(source: str, *arguments: Argument) -> list[Argument]:
    """The command of a job. In it, cue() says that it is ready and waits to be told to go on."""
    return [sys.executable, "-I", "-S", "-c", PRELUDE + textwrap.dedent(source), *arguments]


class Process:
    """A process with a process group of its own, and pipes for its streams."""

    def __init__(self, command: Sequence[Argument]) -> None:
        self.popen = subprocess.Popen([str(word) for word in command], text=True,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      stderr=subprocess.PIPE, process_group=0)
        assert self.popen.stdin and self.popen.stdout and self.popen.stderr
        self.stdin, self.stdout, self.stderr = (self.popen.stdin, self.popen.stdout,
                                                self.popen.stderr)
        self.pid = self.popen.pid

    def ready(self) -> None:
        line = read_line(self.stdout)
        assert line == "ready\n", line or self.popen.communicate(timeout=PATIENCE_S)[1]

    def stop(self) -> None:
        """Returns once every thread stands still, which is some time after the signal."""
        os.kill(self.pid, signal.SIGSTOP)
        assert os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def go(self) -> None:
        self.stdin.write("g")
        self.stdin.flush()

    def finish(self, status: int = 0, send: Optional[int] = None) -> str:
        """Closes its input and waits for its end. Returns what is left of its standard error."""
        if send:
            self.popen.send_signal(send)
        errors = self.popen.communicate(timeout=PATIENCE_S)[1]
        assert self.popen.returncode == status, errors
        return errors


@contextmanager
def started(command: Sequence[Argument]) -> Iterator[Process]:
    process = Process(command)
    with process.popen:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def waiting(command: Sequence[Argument]) -> Iterator[Process]:
    """A job, or the tracer of one, that has reached its first cue."""
    with started(command) as process:
        process.ready()
        yield process


@contextmanager
def attached(program: Traintrace, trace: Path, *options: Argument) -> Iterator[Process]:
    """A tracer that has begun to record a running job."""
    with started([*program.launcher, program.path, "capture", "-o", trace, *options]) as tracer:
        line = read_line(tracer.stderr)
        assert "recording" in line, line
        yield tracer


def hierarchy(kind: str, controller: str = "rw") -> Optional[Path]:
    """Where a writable hierarchy of this kind, cgroup or cgroup2, is mounted."""
    for line in Path("/proc/mounts").read_text().splitlines():
        _, point, mounted, options, *_ = line.split()
        if mounted == kind and {"rw", controller} <= set(options.split(",")):
            return Path(point)
    return None


@contextmanager
def cgroup_under(parent: Path) -> Iterator[Path]:
    cgroup = Path(tempfile.mkdtemp(prefix="traintrace-rig-", dir=parent))
    try:
        yield cgroup
    finally:
        if cgroup.exists():
            eventually(lambda: not (cgroup / "cgroup.procs").read_text())
            cgroup.rmdir()


def inside(cgroup: Path, command: Sequence[Argument]) -> list[Argument]:
    return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', cgroup / "cgroup.procs", *command]


def read_sizes(trace: Trace, path: Path) -> list[int]:
    """What each read of the file moved, from the least to the most."""
    return sorted(read["result"] for read in trace.select("read", path=str(path)))


def spans(events: Sequence[Report]) -> list[tuple[int, int, int]]:
    return [(event["offset"], event["length"], event["result"]) for event in events]


def cold_file(drive: Drive, folder: Path, size: int) -> Path:
    """A new file of random bytes, none of them in the page cache."""
    path = folder / "data"
    path.write_bytes(os.urandom(size))
    drive.chill()
    return path
