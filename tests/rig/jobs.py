"""Describes and runs the example jobs of tests/jobs."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from rig.commands import Argument, run
from rig.paths import JOB_PYTHON, JOBS
from rig.program import Report, Traintrace


@dataclass(frozen=True)
class Dataset:
    format: str
    files: int
    sample_bytes: int

    def make(self, folder: Path) -> Path:
        run([JOB_PYTHON, "-B", JOBS / "make_dataset.py", folder, "--format", self.format,
             "--files", self.files, "--sample-bytes", self.sample_bytes])
        return folder


@dataclass(frozen=True)
class Capture:
    """A trace, and what its job said of itself."""

    trace: Path
    truth: Report


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    workers: int = 2
    prefetch: int = 2
    batch_size: int = 4
    step_s: float = 0.02
    epochs: int = 1
    shuffle: bool = True
    evict: bool = True

    def command(self, folder: Path) -> list[Argument]:
        """The command that trains on the data set in `folder`."""
        return [JOB_PYTHON, "-B", JOBS / "train.py", folder, "--format", self.dataset.format,
                "--workers", self.workers, "--prefetch", self.prefetch,
                "--batch-size", self.batch_size, "--step-time", self.step_s,
                "--epochs", self.epochs, "--shuffle" if self.shuffle else "--no-shuffle",
                "--evict" if self.evict else "--no-evict"]

    def run(self, folder: Path, launcher: Sequence[Argument] = ()) -> Report:
        """Runs the job, and returns its truth."""
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "truth.json")
            run([*launcher, *self.command(folder), "--truth", path])
            truth: Report = json.loads(path.read_text())
        return truth

    def capture(self, program: Traintrace, folder: Path, trace: Path,
                *options: Argument) -> Capture:
        launcher: list[Argument] = [*program.launcher, program.path, "capture", "-o", trace,
                                    *options, "--"]
        return Capture(trace, self.run(folder, launcher))
