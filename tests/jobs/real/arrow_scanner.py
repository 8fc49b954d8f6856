"""Arrow's scanner over Parquet shards. Its threads read one shard at a time, and far ahead."""

from typing import Any, Iterator

import numpy as np
import pyarrow
from pyarrow import dataset, parquet
from torch.utils.data import default_collate

from real import harness, samples
from real.model import Learner

BATCH_SIZE, SHARD_STEPS, SAMPLE_BYTES = 8, 4, 120_000


def make(run: harness.Run) -> None:
    for shard in range(run.steps // SHARD_STEPS):
        rows = [samples.noise(SAMPLE_BYTES).tobytes() for _ in range(SHARD_STEPS * BATCH_SIZE)]
        parquet.write_table(pyarrow.table({"signal": rows}), run.folder / f"{shard:05}.parquet",
                            BATCH_SIZE)


def batches(shards: Any) -> Iterator[Any]:
    for rows in shards.to_batches(batch_size=BATCH_SIZE, batch_readahead=2, fragment_readahead=1):
        yield default_collate([(samples.features(np.frombuffer(signal, np.uint8)), 0)
                               for signal in rows["signal"].to_pylist()])


def train(run: harness.Run) -> None:
    shards, learner = dataset.dataset(run.folder), Learner()
    for _ in range(run.epochs):
        for batch in run.epoch(batches(shards)):
            learner.step(*batch)
    run.report(sorted(run.folder.iterdir()), run.steps * BATCH_SIZE, BATCH_SIZE)


if __name__ == "__main__":
    harness.main(__doc__, make, train)
