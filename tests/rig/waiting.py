"""Waits for something that the kernel or another process finishes in its own time."""

import os
import select
import time
from typing import IO, Any, Callable

POLL_S = 0.02
PATIENCE_S = 60.0


def eventually(condition: Callable[[], bool], timeout_s: float = PATIENCE_S) -> bool:
    """Says whether the condition came true in time."""
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        time.sleep(POLL_S)
    return True


def read_line(pipe: IO[Any], timeout_s: float = PATIENCE_S) -> str:
    """The next line, or what came before the pipe's end. It takes nothing beyond the line."""
    deadline_s, line = time.monotonic() + timeout_s, b""
    while not line.endswith(b"\n"):
        if not select.select([pipe], [], [], max(deadline_s - time.monotonic(), 0))[0]:
            raise TimeoutError(f"no whole line came in {timeout_s} s, only {line!r}")
        if not (byte := os.read(pipe.fileno(), 1)):
            break
        line += byte
    return line.decode(errors="backslashreplace")
