"""What does a step's work: the trainer itself, or a queue that runs behind its back."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Optional, Protocol

import numpy as np

import standin
from ranks import Meet

Work = Callable[[float], None]
Wait = Callable[[], object]
Span = tuple[float, float]

MATRIX = np.ones((96, 96), dtype=np.float32)
COPY_BYTES = 1 << 20
LIBRARY_START_S = 0.2  # the real libraries take seconds, in which a capture probes them


def spin(seconds: float) -> None:
    end_s = time.monotonic() + seconds
    while time.monotonic() < end_s:
        pass


def multiply(seconds: float) -> None:
    end_s = time.monotonic() + seconds
    while time.monotonic() < end_s:
        np.matmul(MATRIX, MATRIX)


WORK: dict[str, Work] = {"sleep": time.sleep, "spin": spin, "compute": multiply}


class Accelerator(Protocol):
    def launch(self, seconds: float) -> Wait:
        """Starts a step and the ranks' meeting after it. Gives the way to wait for both, once."""

    def busy(self) -> list[Span]:
        """When each launch was worked on."""


class Inline:
    """The trainer does the work itself."""

    def __init__(self, work: Work, meet: Optional[Meet]) -> None:
        self.work, self.meet = work, meet
        self.spans: list[Span] = []

    def launch(self, seconds: float) -> Wait:
        start_s = time.monotonic()
        self.work(seconds)
        self.spans.append((start_s, time.monotonic()))
        if self.meet:
            self.meet()
        return lambda: None

    def busy(self) -> list[Span]:
        return self.spans


class Threaded(Inline):
    """A thread does it, with no CUDA."""

    def __init__(self, work: Work, meet: Optional[Meet]) -> None:
        super().__init__(work, meet)
        self.thread = ThreadPoolExecutor(1)

    def launch(self, seconds: float) -> Wait:
        return self.thread.submit(super().launch, seconds).result


class StandIn:
    """The stand-in's CUDA does it, and its NCCL holds the meetings."""

    def __init__(self, sleeps: bool, by_event: bool, rank: int, ranks: int) -> None:
        self.device = standin.Accelerator(sleeps)
        self.by_event = by_event
        if ranks > 1:
            self.device.join(f"train-{os.getppid()}", rank, ranks)
        time.sleep(LIBRARY_START_S)

    def launch(self, seconds: float) -> Wait:
        self.device.copy_in(COPY_BYTES)
        self.device.launch(seconds)
        if self.device.nccl:
            self.device.all_reduce()
        if not self.by_event:
            return lambda: self.device.copy_out(4)
        event = self.device.record()
        return lambda: self.device.wait(event)

    def busy(self) -> list[Span]:
        return self.device.busy()
