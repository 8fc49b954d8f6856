"""Describes the jobs of tests/jobs/real."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Optional

from rig.commands import Argument, run
from rig.jobs import Logging, why_missing
from rig.paths import JOBS, LIBRARIES_PYTHON, TENSORFLOW_PYTHON

WINDOW_S = 2.5  # about as many steps as a whole job has
MORE_STEPS, MORE_EPOCHS = "--steps 168", "--epochs 6"


@dataclass(frozen=True)
class RealJob(Logging):
    name: str
    module: str
    options: str = ""
    longer: str = MORE_STEPS  # makes it outlast a window. None is captured if this is empty
    python: str = LIBRARIES_PYTHON

    @property
    def attached(self) -> "RealJob":
        return replace(self, name=f"{self.name}-attached", options=f"{self.options} {self.longer}")

    def why_unavailable(self) -> Optional[str]:
        return why_missing(self.python)

    def command(self, folder: Path) -> list[Argument]:
        return ["env", f"PYTHONPATH={JOBS}", self.python, "-B", "-m", f"real.{self.module}", folder,
                *self.options.split()]

    def make(self, folder: Path) -> Path:
        """Makes its data set, and leaves none of it dirty, so that the job can evict it."""
        run([*self.command(folder), "--make"])
        run(["sync", "--file-system", folder])
        return folder


REAL_JOBS = {job.name: job for job in [
    RealJob("zarr", "zarr_workers"),
    RealJob("hf-streaming", "hf_streaming", "--one-by-one"),
    RealJob("hf-all-at-once", "hf_streaming", longer=""),
    RealJob("hf-small-shards", "hf_streaming", "--small-shards"),
    RealJob("tfdata-files", "tfdata_files", longer="", python=TENSORFLOW_PYTHON),
    RealJob("token-memmap", "token_memmap"),
    RealJob("webloader", "webloader"),
    RealJob("torchdata-nodes", "torchdata_nodes"),
    RealJob("npz-ranks", "npz_ranks"),
    RealJob("pool-imap", "pool_imap", longer=MORE_EPOCHS),
    RealJob("hf-trainer", "hf_trainer"),
    RealJob("lightning-fit", "lightning_fit", longer=MORE_EPOCHS),
    RealJob("lmdb", "lmdb_records"),
    RealJob("jax-queue", "jax_queue", longer=""),
    RealJob("worker-threads", "worker_threads"),
    RealJob("accumulate", "accumulation"),
    RealJob("recomputation", "recomputation"),
    RealJob("gan", "gan"),
    RealJob("compiled", "compiled"),
    RealJob("eval-workers", "workers_evaluate", longer=MORE_EPOCHS),
    RealJob("eval-workers-marked", "workers_evaluate", "--marks", longer=MORE_EPOCHS),
    RealJob("hdf5-saves", "hdf5_saves", longer=MORE_EPOCHS),
    RealJob("keras-fit", "keras_fit", longer="", python=TENSORFLOW_PYTHON),
    RealJob("speech-buckets", "speech_buckets"),
    RealJob("segmentation", "segmentation"),
    RealJob("jsonl-packing", "jsonl_packing"),
    RealJob("two-loaders", "two_loaders"),
    RealJob("shard-by-shard", "shard_by_shard"),
    RealJob("keras-sequence", "keras_sequence", longer="", python=TENSORFLOW_PYTHON),
    RealJob("worker-commands", "worker_commands"),
    RealJob("asyncio-reads", "asyncio_reads"),
    RealJob("inherited-memmap", "inherited_memmap", longer=""),
    RealJob("arrow-scanner", "arrow_scanner", longer=""),
    RealJob("retrieval", "retrieval", longer=""),
]}

SAVING_JOBS = [RealJob(name, "saves", options, longer="") for name, options in {
    "torch-save": "--resume",
    "renamed": "--unsynced",
    "safetensors": "--safetensors --resume",
    "helper": "--helper",
    "helper-background": "--helper --background",
    "dcp-threads": "--dcp --threads",
    "dcp-ranks": "--dcp --ranks --resume",
    "dcp-async": "--dcp --ranks --background",
}.items()]
