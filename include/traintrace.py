"""Step marks for Python. Copy this file into a job; it needs nothing else. MIT licence.

    for batch in traintrace.steps(loader):
        ...

A mark is a read of no bytes from a descriptor that cannot exist, which `traintrace capture`
recognizes. It fails at once and changes nothing. Outside 64-bit Linux, marks do nothing.
"""

import os
import sys
from typing import Callable, Iterable, Iterator, TypeVar, Union

__all__ = ["epoch", "step", "step_end", "steps"]

_Batch = TypeVar("_Batch")
_DESCRIPTOR = -0x7474726D
_STEP_BEGIN, _STEP_END, _EPOCH = range(3)
_SAMPLES_LIMIT = 1 << 55


def _send_by_os(value: int) -> None:
    try:
        os.pread(_DESCRIPTOR, 0, value)
    except OSError:
        pass


def _choose_sender() -> Callable[[int], object]:
    if not sys.platform.startswith("linux") or sys.maxsize < 1 << 32:
        return lambda value: None
    try:
        # Unlike os.pread, this keeps the interpreter's lock, which can take 5 ms to win back.
        import ctypes
        pread, offset = ctypes.PyDLL(None).pread, ctypes.c_int64
    except (ImportError, OSError, AttributeError):
        return _send_by_os
    return lambda value: pread(_DESCRIPTOR, None, None, offset(value))


_send = _choose_sender()


def step(samples: int = 0) -> None:
    """The trainer has its batch, of this many samples: 0 if that is not known."""
    count = int(samples)
    _send((count << 8 if 0 < count < _SAMPLES_LIMIT else 0) | _STEP_BEGIN)


def step_end() -> None:
    """The trainer is about to ask for its next batch. Optional."""
    _send(_STEP_END)


def epoch() -> None:
    """An epoch begins. Optional."""
    _send(_EPOCH)


def steps(batches: Iterable[_Batch],
          samples: Union[int, Callable[[_Batch], int]] = 0) -> Iterator[_Batch]:
    """Yields the batches as one epoch, and marks each one's step.

    `samples` is the size of every batch, or a function that gives a batch's size, such as len.
    """
    epoch()
    for batch in batches:
        step(samples(batch) if callable(samples) else samples)
        try:
            yield batch
        finally:
            del batch  # so that it can be freed before the next is made
            step_end()
