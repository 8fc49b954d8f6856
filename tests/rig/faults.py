"""Kills the program, or fails one of its system calls, at a chosen call. strace does both."""

import os
import re
import signal
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence

from rig.commands import Argument, Result
from rig.program import Traintrace

# Those with a ? are not on every architecture.
CHANGES = ("write,pwrite64,fallocate,fsync,fdatasync,syncfs,mkdirat,unlinkat,"
           "?rename,?renameat,renameat2")
READS = "read,pread64"


def _under_strace(program: Traintrace, *options: str) -> Traintrace:
    # LeakSanitizer cannot work under ptrace.
    no_leak_check = f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0"
    return replace(program, launcher=("strace", "-E", no_leak_check, *options))


@dataclass(frozen=True)
class Point:
    """The nth call of this name by the program's first thread."""

    call: str
    nth: int

    def _run(self, program: Traintrace, arguments: Sequence[Argument], fault: str,
             status: int) -> Result:
        return _under_strace(program, "-o", os.devnull, f"--trace={self.call}",
                             f"--inject={self.call}:{fault}:when={self.nth}"
                             ).run(*arguments, status=status)

    def kill(self, program: Traintrace, *arguments: Argument) -> None:
        """The error keeps the call from being made."""
        self._run(program, arguments, "error=EIO:signal=KILL", -signal.SIGKILL)

    def fail(self, program: Traintrace, *arguments: Argument) -> Result:
        """Only this call fails, so a later failure cannot make up for an unchecked one."""
        return self._run(program, arguments, "error=EIO", 1)


def points(program: Traintrace, *arguments: Argument, under: Path,
           calls: str = CHANGES) -> list[Point]:
    """Runs the command. Of each call that it makes on a path, gives the first, middle and last.

    The close of what was only read is not among them.
    """
    read_only: set[str] = set()
    counts: Counter[str] = Counter()
    found: dict[str, list[Point]] = {}
    with tempfile.NamedTemporaryFile("r") as log:
        _under_strace(program, "-o", log.name, "-y", "-s0", f"--trace={calls},openat"
                      ).run(*arguments)
        for call, rest in re.findall(r"^(\w+)\((.*)", log.read(), re.MULTILINE):
            counts[call] += 1
            if call == "openat":
                read_only |= set(re.findall(r"O_RDONLY.* = (\d+)<", rest))
            elif call == "close" and rest.partition("<")[0] in read_only:
                read_only.remove(rest.partition("<")[0])
            elif str(under) in rest:
                found.setdefault(call, []).append(Point(call, counts[call]))
    assert found, f"it made no such call on {under}"
    return [each[place] for each in found.values()
            for place in sorted({0, len(each) // 2, len(each) - 1})]
