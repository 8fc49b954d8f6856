"""Judges what `analyze` finds in a trace by what its job logged.

A truth holds the figures of tests/jobs/truth.py; one that it lacks is not judged. Its list
`may_be_hidden` names those that the trace cannot be expected to show: null is then right too.
"""

from pathlib import Path
from typing import NamedTuple, Optional

from rig.program import Report, Traintrace


class Measure(NamedTuple):
    title: str
    key: str  # in the truth
    place: str  # in the report
    tolerance: float = 0
    relative: bool = False
    scale: float = 1
    decimals: int = 0

    def show(self, value: Optional[float]) -> str:
        return "null" if value is None else f"{value * self.scale:.{self.decimals}f}"

    def margin(self, true: float) -> float:
        return self.tolerance * (true if self.relative else 1)


STEPS = Measure("Steps", "steps", "workload.steps", 1)
SAMPLE = Measure("Sample, kB", "mean_sample_bytes", "sample_bytes.mean", 0.03, True, 1e-3, 1)
COMPUTE = Measure("Compute, ms", "mean_compute_s", "step_compute_s.mean", 0.05, True, 1e3, 1)
MEASURES = (
    Measure("Ranks", "ranks", "workload.ranks"),
    Measure("Workers", "workers_per_rank", "workload.workers_per_rank"),
    Measure("Epochs", "epochs", "workload.epochs"),
    Measure("Files", "dataset_files", "workload.dataset_files"),
    Measure("Checkpoints", "checkpoints", "checkpoints.count"),
    STEPS,
    Measure("Batch", "batch_size", "workload.batch_size"),
    SAMPLE,
    COMPUTE,
    Measure("Utilization, %", "utilization_pct", "utilization_pct", 3, decimals=1),
)


class Verdict(NamedTuple):
    measure: Measure
    true: str
    found: str
    right: bool

    def __str__(self) -> str:
        shown = self.true if self.true == self.found else f"{self.true} / {self.found}"
        return shown if self.right else f"{shown} **miss**"


def look_up(report: Report, place: str) -> Optional[float]:
    group, _, key = place.rpartition(".")
    value: Optional[float] = ((report.get(group) or {}) if group else report).get(key)
    return value


def judge_bounds(true_s: float, report: Report) -> Verdict:
    """Hidden compute time must lie within the bounds given, with a figure's own tolerance."""
    least, greatest = (look_up(report, f"step_compute_bounds_s.{end}")
                       for end in ("least", "greatest"))
    margin = COMPUTE.margin(true_s)
    right = (least is not None and greatest is not None
             and least - margin <= true_s <= greatest + margin)
    return Verdict(COMPUTE, COMPUTE.show(true_s),
                   f"{COMPUTE.show(least)} to {COMPUTE.show(greatest)}", right)


def judge_figure(measure: Measure, truth: Report, report: Report) -> Verdict:
    true, found = truth[measure.key], look_up(report, measure.place)
    if true is None:
        right = not found
    elif found is not None:
        right = abs(found - true) <= measure.margin(true)
    elif measure.key not in truth.get("may_be_hidden", ()):
        right = False
    elif measure is COMPUTE and truth.get("bounded", True):
        return judge_bounds(true, report)
    else:
        right = True
    return Verdict(measure, measure.show(true), measure.show(found), right)


def judge(program: Traintrace, trace: Path, truth: Report) -> list[Verdict]:
    """Where the batch size is hidden, sample sizes are judged with --batch-size."""
    report = program.json("analyze", trace)
    if truth.get("batch_size") and look_up(report, SAMPLE.place) is None:
        told = program.json("analyze", trace, "--batch-size", truth["batch_size"])
        report["sample_bytes"] = told["sample_bytes"]
    return [judge_figure(measure, truth, report) for measure in MEASURES if measure.key in truth]
