"""The rows of the accuracy table: a job, the drive that it is captured on, and another drive."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, ContextManager

from rig import drives
from rig.jobs import Dataset, Job


@dataclass(frozen=True)
class Speed:
    name: str
    make_drive: Callable[[], ContextManager[drives.Drive]]


def bandwidth(mb_per_s: float) -> Speed:
    return Speed(f"{mb_per_s:g} MB/s", partial(drives.bandwidth_drive, mb_per_s * 1e6))


def latency(ms: float) -> Speed:
    return Speed(f"{ms:g} ms", partial(drives.latency_drive, ms / 1e3))


FAST = Speed("fast", drives.fast_drive)


@dataclass(frozen=True)
class Accelerator:
    name: str
    speedup: float


# The ratio is MLPerf Storage's, written here so that the program's own table is put to the test.
A100 = Accelerator("a100", 1.0)
H100 = Accelerator("h100", 1.94)


@dataclass(frozen=True)
class Case:
    job: Job  # as captured, on an A100
    run_on: Speed
    captured_on: Speed = FAST
    accelerator: Accelerator = A100

    @property
    def real_job(self) -> Job:
        """The job that the replay must predict."""
        return replace(self.job, step_s=self.job.step_s / self.accelerator.speedup)

    @property
    def name(self) -> str:
        job = self.job
        words = [job.dataset.format, f"workers {job.workers}", f"prefetch {job.prefetch}"]
        if job.epochs > 1:
            words.append(f"epochs {job.epochs}")
        if self.accelerator != A100:
            words.append(f"{A100.name} as {self.accelerator.name}")
        return f"{', '.join(words)}: {self.captured_on.name} to {self.run_on.name}"


# 48 steps that ask for 84 MB/s, and 64 steps that ask for 8 MB/s in 400 files a second.
npz = partial(Job, Dataset("npz", files=192, sample_bytes=1 << 20), batch_size=4, step_s=0.05)
jpeg = partial(Job, Dataset("jpeg", files=1024, sample_bytes=20_000), batch_size=16, step_s=0.04)

CASES = [
    Case(npz(workers=1, prefetch=1), bandwidth(60)),
    Case(npz(workers=2, prefetch=2), bandwidth(45)),
    Case(npz(workers=4, prefetch=1), bandwidth(70)),
    Case(npz(workers=1, prefetch=1), latency(3)),
    Case(npz(workers=2, prefetch=2), latency(8)),
    Case(npz(workers=4, prefetch=1), latency(20)),
    Case(jpeg(workers=2, prefetch=1), bandwidth(6)),
    Case(jpeg(workers=3, prefetch=2), bandwidth(5)),
    Case(jpeg(workers=1, prefetch=2), latency(2)),
    Case(jpeg(workers=2, prefetch=1), latency(3)),
    Case(jpeg(workers=3, prefetch=2), latency(6)),
    Case(npz(workers=2, prefetch=2), FAST, captured_on=bandwidth(45)),
    Case(jpeg(workers=2, prefetch=1), latency(2.5), captured_on=latency(5)),
    Case(npz(workers=2, prefetch=2), bandwidth(55), accelerator=H100),
    Case(jpeg(workers=3, prefetch=2), latency(3), accelerator=H100),
]
