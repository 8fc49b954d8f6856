"""The rows of the analyzer's accuracy table: a job, and the drive that it is captured on."""

from dataclasses import dataclass
from functools import partial
from typing import Union

from accuracy_cases import FAST, Speed, bandwidth, latency
from rig.jobs import Dataset, Job, NotTraining

# What a trace may fail to show.
EDGES = ("batch_size",)  # of samples, inside a larger file
COMPUTE = ("mean_compute_s", "utilization_pct")  # behind a trainer that waits at every step
ALL_BUT_STEPS = ("ranks", "workers_per_rank", "epochs", "dataset_files", "checkpoints",
                 "mean_sample_bytes", *EDGES, *COMPUTE)


@dataclass(frozen=True)
class Case:
    name: str
    job: Union[Job, NotTraining]
    drive: Speed = FAST
    may_be_hidden: tuple[str, ...] = ()
    window_s: float = 0  # attach in mid-epoch, for this long
    blocks_only: bool = False


def jpegs(files: int) -> Dataset:
    return Dataset("jpeg", files, sample_bytes=20_000)


def npzs(files: int) -> Dataset:
    return Dataset("npz", files, sample_bytes=128 << 10)


# Each rank has 32 steps in all. Keras's own millisecond a step counts as compute time in a trace,
# and not in the truth, so steps are no shorter.
job = partial(Job, batch_size=4, step_s=0.07)
npz = partial(job, npzs(128))
twice = partial(job, npzs(64), epochs=2)
ranks = partial(job, npzs(256), workers=1)
tar = partial(job, Dataset("tar", files=8, sample_bytes=150_000, file_samples=16))
tfdata = partial(job, Dataset("tfrecord", files=8, sample_bytes=600_000, file_samples=16))
tfdata_twice = partial(job, Dataset("tfrecord", 4, 600_000, 16), epochs=2)
HELD_OUT = Dataset("tfrecord", 2, 600_000, 12)

# Each holds its jobs to about two thirds of their pace.
SLOW = latency(11)
SLOW_FOR_RANKS = latency(5.5)
NARROW = bandwidth(5)  # granted in slices, so that some steps wait and some do not

STANDIN = "--accelerator standin --sync"
THREAD = "--accelerator thread --sync"
NCCL = f"--ranks 2 --sync-sleeps {STANDIN}"  # two spinning ranks would fill two cores
SIGNALS = "--signal-every 0.031"
MONITOR = "--monitor-every 0.1"

CASES = [
    Case("fork", job(jpegs(256), batch_size=8, workers=3, prefetch=1)),
    Case("fork-slow", npz(), SLOW),
    Case("spawn", npz(options="--start-method spawn")),
    Case("persistent", twice(options="--persistent")),
    Case("no-workers", npz(workers=0)),
    Case("no-workers-slow", npz(workers=0, step_s=0.05), latency(3)),
    Case("no-workers-spin", job(jpegs(256), batch_size=8, workers=0, options="--work spin")),
    Case("no-workers-compute", twice(workers=0, options="--work compute")),
    Case("pin-memory", twice(options="--relay pin-memory")),
    Case("pin-memory-slow", npz(options="--relay pin-memory"), SLOW),
    Case("thread", npz(options="--relay thread")),
    Case("thread-no-workers", npz(workers=0, options="--relay thread")),
    Case("tar", tar(), may_be_hidden=EDGES),
    Case("hdf5-files", job(Dataset("hdf5", 128, 256 << 10))),
    Case("hdf5-records", job(Dataset("hdf5-records", 1, 256 << 10, 128)), may_be_hidden=EDGES),
    Case("tokens", job(Dataset("tokens", 2, 128 << 10, 64)), may_be_hidden=EDGES),
    Case("tokens-no-workers", job(Dataset("tokens", 2, 128 << 10, 32), workers=0, epochs=2),
         may_be_hidden=EDGES),
    Case("tfdata", tfdata(), may_be_hidden=EDGES),
    Case("tfdata-slow", tfdata(), bandwidth(22), EDGES),
    Case("tfdata-compute", tfdata_twice(options="--work compute"), may_be_hidden=EDGES),
    Case("tfdata-keras", tfdata_twice(options="--keras"), may_be_hidden=EDGES),
    Case("spin", npz(options="--work spin")),
    Case("compute", npz(options="--work compute")),
    Case("marks", tar(options="--marks --work compute")),
    Case("cuda-end", npz(options=f"{STANDIN} end")),
    Case("cuda-end-slow", npz(options=f"{STANDIN} end"), SLOW),
    Case("cuda-before", npz(options=f"{STANDIN} before")),
    Case("cuda-before-slow", npz(options=f"{STANDIN} before"), SLOW, COMPUTE),
    Case("cuda-lag1", npz(options=f"{STANDIN} lag1")),
    Case("cuda-lag1-narrow", npz(options=f"{STANDIN} lag1"), NARROW, COMPUTE),
    Case("cuda-lag2", twice(options=f"{STANDIN} lag2")),
    Case("cuda-lag2-slow", npz(options=f"{STANDIN} lag2"), SLOW, COMPUTE),
    Case("cuda-no-workers", npz(workers=0, options=f"{STANDIN} before")),
    Case("async", npz(options=f"{THREAD} before")),
    Case("async-slow", npz(options=f"{THREAD} lag1"), SLOW, COMPUTE),
    Case("torchrun", ranks(options="--ranks 2")),
    Case("torchrun-slow", ranks(options="--ranks 2"), SLOW_FOR_RANKS),
    Case("torchrun-straggler", ranks(step_s=0.05, options="--ranks 2 --straggler 1.6")),
    Case("mpirun-straggler",
         ranks(step_s=0.05, options="--ranks 2 --straggler 1.6 --collective mpi")),
    Case("nccl", ranks(options=f"{NCCL} lag1")),
    Case("nccl-slow", ranks(options=f"{NCCL} before"), SLOW_FOR_RANKS, COMPUTE),
    Case("async-ranks", ranks(options=f"--ranks 2 {THREAD} before")),
    Case("async-ranks-slow", ranks(options=f"--ranks 2 {THREAD} before"), SLOW_FOR_RANKS, COMPUTE),
    Case("slow-start", twice(options="--slow-start 0.7 --slow-first-step 0.4")),
    Case("evaluation", twice(evaluation=npzs(24))),
    Case("evaluation-mid-epoch", npz(evaluation=npzs(24), options="--evaluate-every 12")),
    Case("evaluation-thread",
         npz(workers=0, evaluation=npzs(24), options="--relay thread --evaluate-every 12")),
    Case("evaluation-tfdata", tfdata_twice(evaluation=HELD_OUT), may_be_hidden=EDGES),
    Case("evaluation-tfdata-mid-epoch", tfdata(evaluation=HELD_OUT, options="--evaluate-every 12"),
         may_be_hidden=EDGES),
    Case("checkpoints", npz(checkpoints=True, options="--checkpoint-every 10")),
    Case("checkpoints-background",
         npz(checkpoints=True, options="--checkpoint-every 10 --checkpoint-background")),
    Case("signals", twice(options=f"{SIGNALS} --persistent")),
    Case("signals-thread", npz(workers=0, evaluation=npzs(24),
                               options=f"{SIGNALS} --relay thread --evaluate-every 12")),
    Case("signals-tfdata", tfdata(options=SIGNALS), bandwidth(22), EDGES),
    Case("signals-straggler", ranks(step_s=0.05, options=f"{SIGNALS} --ranks 2 --straggler 1.6")),
    Case("monitor", npz(options=MONITOR)),
    Case("monitor-tfdata", tfdata(options=MONITOR), bandwidth(22), EDGES),
    Case("mid-epoch", job(jpegs(960), batch_size=16), window_s=2),
    Case("blocks-only", npz(), may_be_hidden=ALL_BUT_STEPS, blocks_only=True),
    *(Case(f"not-training-{name}", NotTraining(npzs(128), name))
      for name in ("copy", "tar", "checksum", "pool", "fio")),
]
