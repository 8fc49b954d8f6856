"""What goes on in a job beside its training, and interrupts its waits."""

import os
import signal
import subprocess
import threading
from contextlib import contextmanager
from typing import Iterator


@contextmanager
def timer(period_s: float) -> Iterator[None]:
    """Signals the process, as a profiler or a watchdog does. A period of 0 sends none."""
    if period_s:
        # As under asyncio, each signal also writes a byte.
        signal.set_wakeup_fd(os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)[1], warn_on_full_buffer=False)
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, period_s, period_s)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def monitor(period_s: float) -> Iterator[None]:
    """A thread runs a command now and then, as loggers run nvidia-smi; each ends with SIGCHLD."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(period_s):
            subprocess.run(["uname"], capture_output=True, check=True)

    if period_s:
        threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
