"""Makes sure that mounts, loop devices and cgroups are removed, however the run ends."""

import signal
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, TypeVar

T = TypeVar("T")

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def _on_stop(handler: Callable[[int, Any], object]) -> Iterator[None]:
    previous = [(number, signal.signal(number, handler)) for number in STOP_SIGNALS]
    try:
        yield
    finally:
        for number, action in previous:
            signal.signal(number, action)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Puts off a stop signal until the block has ended."""
    received: list[int] = []
    with _on_stop(lambda number, _: received.append(number)):
        yield
    if received:
        raise KeyboardInterrupt


@contextmanager
def managed(make: Callable[[ExitStack], T]) -> Iterator[T]:
    """Yields what `make` builds, then undoes what it pushed on the stack.

    Neither half can be cut short by a signal. Between them, every stop signal acts as Ctrl-C.
    """
    stack = ExitStack()
    with _on_stop(signal.default_int_handler):
        try:
            with _uninterrupted():
                made = make(stack)
            yield made
        finally:
            with _uninterrupted():
                stack.close()
