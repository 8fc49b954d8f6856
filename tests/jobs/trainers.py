"""Stands in for an accelerator: takes batches and spends a step's time on each."""

import time
from typing import Iterable

from truth import Step


def sleep_through(batches: Iterable[object], step_s: float) -> list[Step]:
    """Runs one epoch, sleeping for each step."""
    steps = []
    for _ in batches:
        start_s = time.monotonic()
        time.sleep(step_s)
        steps.append(Step(start_s, time.monotonic()))
    return steps
