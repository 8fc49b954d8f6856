"""Waits for something that the kernel or another process finishes in its own time."""

import time
from typing import Callable

POLL_S = 0.02


def eventually(condition: Callable[[], bool], timeout_s: float = 10.0) -> bool:
    """Says whether the condition came true in time."""
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        time.sleep(POLL_S)
    return True
