"""What a job knows of itself, in the terms of `traintrace analyze --json`."""

from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Optional

Figures = dict[str, Optional[float]]


class Step(NamedTuple):
    """When the accelerator worked on one batch."""

    start_s: float
    end_s: float

    @property
    def compute_s(self) -> float:
        return self.end_s - self.start_s


def utilization_pct(steps: list[Step]) -> float:
    """MLPerf Storage's figure for one epoch, which leaves out the first step."""
    return 100 * sum(step.compute_s for step in steps[1:]) / (steps[-1].end_s - steps[0].end_s)


def of_steps(epochs: list[list[Step]]) -> Figures:
    utilizations = [utilization_pct(steps) for steps in epochs if len(steps) > 1]
    return {
        "steps": sum(len(steps) for steps in epochs),
        "epochs": len(epochs),
        "mean_compute_s": fmean(step.compute_s for steps in epochs for step in steps),
        "utilization_pct": fmean(utilizations) if utilizations else None,
    }


def of_dataset(files: list[Path], samples: int) -> Figures:
    size_bytes = sum(path.stat().st_size for path in files)
    return {
        "dataset_files": len(files),
        "dataset_bytes": size_bytes,
        "mean_sample_bytes": size_bytes / samples,
    }
