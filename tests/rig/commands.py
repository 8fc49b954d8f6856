"""Runs commands so that a failure explains itself and nothing outlives it."""

import os
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Optional, Sequence, Union

Argument = Union[str, Path, int, float]
Result = subprocess.CompletedProcess[str]

TIMEOUT_S = 300.0


class CommandFailed(Exception):
    def __init__(self, result: Result) -> None:
        super().__init__(f"{shlex.join(result.args)}\nexited with {result.returncode}:\n"
                         f"{result.stderr}")


def run(command: Sequence[Argument], *, status: Optional[int] = 0,
        timeout_s: float = TIMEOUT_S) -> Result:
    """Runs a command to its end, and raises unless it exits with `status` (None takes any)."""
    words = [str(word) for word in command]
    # Not in a session of its own: the kernel shares the cores evenly between sessions, so the job
    # would get no more of them than the linters do, whatever their `nice`.
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, errors="backslashreplace",
                          process_group=0) as process:
        try:
            output, errors = process.communicate(timeout=timeout_s)
        except BaseException:
            # Its workers too, or they would keep the drive busy.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    result = subprocess.CompletedProcess(words, process.returncode, output, errors)
    if status is not None and result.returncode != status:
        raise CommandFailed(result)
    return result
