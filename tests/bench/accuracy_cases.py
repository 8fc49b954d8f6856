"""The rows of the accuracy tables: a job, the drive that it is captured on, and another drive."""

import os
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Callable, ContextManager

from rig import drives
from rig.jobs import Dataset, Job
from rig.real_jobs import REAL_JOBS, RealJob


@dataclass(frozen=True)
class Speed:
    name: str
    make_drive: Callable[..., ContextManager[drives.Drive]]
    limit: dict[str, float] = field(default_factory=dict, compare=False)

    def under(self, file_system: str) -> "Speed":
        return Speed(f"{file_system} at {self.name}",
                     partial(self.make_drive, file_system=file_system), self.limit)


def bandwidth(mb_per_s: float) -> Speed:
    return Speed(f"{mb_per_s:g} MB/s", partial(drives.bandwidth_drive, mb_per_s * 1e6),
                 {"bandwidth_bytes_per_s": mb_per_s * 1e6})


def latency(ms: float) -> Speed:
    return Speed(f"{ms:g} ms", partial(drives.latency_drive, ms / 1e3), {"latency_s": ms / 1e3})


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
    trait: str = ""  # what the job's options make of it
    window_s: float = 0  # attach in mid-epoch, for this long
    level: str = "file"  # "block" is replayed on a raw device with the same limit
    ranks: int = 1  # the one captured is scaled to so many, each with as much data
    workers: int = 0  # what if the loader had so many
    cores: int = 0  # and the job, all its ranks together

    @property
    def real_job(self) -> Job:
        """The job that the replay must predict."""
        job = self.job
        return replace(job, step_s=job.step_s / self.accelerator.speedup,
                       workers=self.workers or job.workers,
                       dataset=replace(job.dataset, files=job.dataset.files * self.ranks),
                       options=job.options + f" --ranks {self.ranks}" * (self.ranks > 1))

    @property
    def what_if(self) -> list[str]:
        """The replay's options for that job."""
        return ["-g", self.accelerator.name, "-n", str(self.ranks),
                *["--workers", str(self.workers)] * (self.workers > 0),
                *["--cores", str(self.cores)] * (self.cores > 0)]

    @property
    def pinning(self) -> list[str]:
        """Gives that job its cores."""
        allowed = sorted(os.sched_getaffinity(0))[:self.cores]
        return ["taskset", "--cpu-list", ",".join(map(str, allowed))] * (self.cores > 0)

    @property
    def name(self) -> str:
        job = self.job
        words = [job.dataset.format, f"workers {job.workers}", f"prefetch {job.prefetch}"]
        if self.trait:
            words.append(self.trait)
        if self.window_s:
            words.append("from mid-epoch")
        if self.level != "file":
            words.append(f"{self.level} level")
        if self.ranks > 1:
            words.append(f"as {self.ranks} ranks")
        if self.workers:
            words.append(f"as {self.workers} workers")
        if self.cores:
            words.append(f"on {self.cores} core{'s' * (self.cores > 1)}")
        if job.epochs > 1:
            words.append(f"epochs {job.epochs}")
        if self.accelerator != A100:
            words.append(f"{A100.name} as {self.accelerator.name}")
        return f"{', '.join(words)}: {self.captured_on.name} to {self.run_on.name}"


# Each has 48 steps. The first asks for 70 MB/s, the second for 270 files a second.
npz = partial(Job, Dataset("npz", files=192, sample_bytes=1 << 20), batch_size=4, step_s=0.06)
jpeg = partial(Job, Dataset("jpeg", files=768, sample_bytes=20_000), batch_size=16, step_s=0.06)

# So have these.
job = partial(Job, batch_size=4, step_s=0.06)
small = partial(job, Dataset("npz", files=192, sample_bytes=128 << 10))
tar = job(Dataset("tar", files=8, sample_bytes=500_000, file_samples=24))
hdf5 = job(Dataset("hdf5-records", files=1, sample_bytes=256 << 10, file_samples=192))
mapped = job(Dataset("tokens", files=2, sample_bytes=128 << 10, file_samples=96))
tfdata = job(Dataset("tfrecord", files=8, sample_bytes=600_000, file_samples=24))


def limited(job: Job, mb_per_s: float, ms: float, trait: str = "",
            window_s: float = 0) -> list[Case]:
    return [Case(job, speed, trait=trait, window_s=window_s)
            for speed in (bandwidth(mb_per_s), latency(ms))]


LOADERS = [
    *limited(tar, 24, 18),
    *limited(hdf5, 13, 40),
    *limited(mapped, 6.5, 38, "mmap"),
    *limited(tfdata, 28, 37, "tf.data"),
    *limited(small(workers=0, step_s=0.05), 6.5, 1.2),
]


def decoding(ms: float, workers: int = 2, options: str = "") -> Job:
    return small(workers=workers, options=f"--decode-time {ms / 1e3} {options}")


CROWDED = [
    Case(decoding(22), FAST, trait="decoding", cores=1),
    Case(decoding(12), latency(5), trait="decoding", cores=1),
    Case(decoding(14, options="--work spin"), FAST, trait="decoding, spinning", cores=1),
    Case(decoding(36, 4), FAST, trait="decoding", captured_on=latency(12)),
    Case(decoding(36, 4), latency(12), trait="decoding"),
    Case(decoding(36, 1), FAST, trait="decoding", workers=4),
    Case(decoding(12, 1), FAST, trait="decoding", ranks=3, cores=2),
    Case(decoding(8, 1), latency(3), trait="decoding", ranks=3, cores=2),
]


def under(file_system: str) -> list[Case]:
    """A block-level trace holds its own file system's requests, so its job stays on that."""
    fast = FAST.under(file_system)
    return [
        Case(npz(), latency(8).under(file_system)),
        Case(mapped, latency(60).under(file_system), trait="mmap"),
        Case(tar, bandwidth(24).under(file_system)),
        Case(jpeg(), latency(5), captured_on=fast),
        Case(npz(), bandwidth(50).under(file_system), captured_on=fast, level="block"),
        Case(npz(), latency(10).under(file_system), captured_on=fast, level="block"),
    ]


# The kernel grants bandwidth in slices of 100 ms, so the real job's own figure can jump by
# utilization x 100 ms / the epoch's length. Keep that well under the tolerance in a new row.
CASES = [
    Case(npz(workers=1, prefetch=1), bandwidth(45)),
    Case(npz(workers=2, prefetch=2), bandwidth(38)),
    Case(npz(workers=4, prefetch=1, step_s=0.1), bandwidth(33)),
    Case(npz(workers=1, prefetch=1), latency(3)),
    Case(npz(workers=2, prefetch=2), latency(8)),
    Case(npz(workers=4, prefetch=1, step_s=0.1), latency(15)),
    Case(jpeg(workers=2, prefetch=1), bandwidth(3.5)),
    Case(jpeg(workers=3, prefetch=2), bandwidth(3)),
    Case(jpeg(workers=1, prefetch=2), latency(4)),
    Case(jpeg(workers=2, prefetch=1, epochs=2), latency(5)),
    Case(jpeg(workers=3, prefetch=2), latency(10)),
    Case(npz(workers=2, prefetch=2), FAST, captured_on=bandwidth(38)),
    Case(jpeg(workers=2, prefetch=1), latency(4.5), captured_on=latency(8)),
    Case(npz(workers=2, prefetch=2), bandwidth(45), accelerator=H100),
    Case(jpeg(workers=3, prefetch=2), latency(6), accelerator=H100),
    *LOADERS,
    *limited(small(options="--work spin"), 6.3, 9, "spinning"),
    *limited(small(options="--accelerator thread --sync before"), 6.3, 9, "asynchronous"),
    *limited(jpeg(), 4.2, 7, window_s=2),
    *(replace(case, ranks=3) for case in limited(small(workers=1, step_s=0.08), 14, 6)),
    *(replace(case, workers=3) for case in limited(small(workers=1), 6.3, 14)),
    *CROWDED,
    *(replace(case, level="block") for case in [
        *limited(npz(), 50, 6),
        *limited(jpeg(), 4.2, 7),
        *LOADERS,
        Case(npz(), latency(6), captured_on=bandwidth(38)),
        Case(tar, latency(14), captured_on=latency(18)),
    ]),
    *under("xfs"),
    *under("btrfs"),
]


@dataclass(frozen=True)
class LibraryCase:
    """A row of accuracy_libraries. Its job is captured on the fast drive."""

    job: RealJob
    attached: bool
    run_on: Speed = FAST  # with no slow drive, it is captured and analyzed but not replayed

    @property
    def captured(self) -> RealJob:
        return self.job.attached if self.attached else self.job

    @property
    def name(self) -> str:
        return f"{self.captured.name}: {self.run_on.name}"


# MB/s and ms at which each job's own utilization is between 55 and 90%. No drive does that
# for hf-all-at-once, whose only wait is for the first step, which the formula leaves out.
LIBRARY_LIMITS = {
    "zarr": (8.4, 28),
    "hf-streaming": (8, 110),
    "hf-small-shards": (9, 150),
    "tfdata-files": (25, 100),
    "token-memmap": (16, 1.5),
    "webloader": (8, 55),
    "torchdata-nodes": (4.4, 15),
    "npz-ranks": (33, 3),
    "pool-imap": (4.2, 7.5),
    "hf-trainer": (14, 1.5),
    "lightning-fit": (4, 8),
    "lmdb": (3.2, 2),
    "jax-queue": (7.8, 3.3),
    "worker-threads": (6.4, 14),
    "accumulate": (7.6, 7),
    "recomputation": (7, 7.5),
    "gan": (7, 7.5),
    "compiled": (7.4, 7),
    "eval-workers": (2.1, 2.2),
    "eval-workers-marked": (2.1, 2.2),
    "hdf5-saves": (12, 30),
    "keras-fit": (18, 57),
    "speech-buckets": (10, 4.5),
    "segmentation": (2.2, 16),
    "jsonl-packing": (2.4, 75),
    "two-loaders": (7, 4),
    "shard-by-shard": (6, 70),
    "keras-sequence": (15, 3.5),
    "worker-commands": (4.1, 14),
    "asyncio-reads": (4.1, 60),
    "inherited-memmap": (25, 11),
    "arrow-scanner": (15, 60),
    "retrieval": (5.2, 6),
}
# What a trace cannot show, so that null is right too. Faults hide a sample's size unless a whole
# epoch gives the mean, as do reads of many batches at once; and tf.data has no probe for batching.
SIZE = ["mean_sample_bytes"]
HIDDEN = {"token-memmap": SIZE, "token-memmap-attached": SIZE, "hf-trainer": SIZE,
          "hf-trainer-attached": SIZE, "lmdb-attached": SIZE, "hf-streaming-attached": SIZE,
          "hf-small-shards-attached": SIZE, "keras-fit": ["batch_size"]}
# These go at an even pace, so that a window of theirs must predict the whole job.
STEADY = ("zarr", "torchdata-nodes", "npz-ranks", "hf-trainer")


def library_cases(job: RealJob, attached: bool) -> list[LibraryCase]:
    if job.name not in LIBRARY_LIMITS or (attached and job.name not in STEADY):
        return [LibraryCase(job, attached)]
    mb_per_s, ms = LIBRARY_LIMITS[job.name]
    return [LibraryCase(job, attached, speed) for speed in (bandwidth(mb_per_s), latency(ms))]


LIBRARY_CASES = [case for job in REAL_JOBS.values()
                 for attached in ([False, True] if job.longer else [False])
                 for case in library_cases(job, attached)]
