"""Workers load the queries, and the trainer looks up some neighbours for each batch itself."""

import os
import random
from typing import Any, Iterator

import numpy as np
import torch
from torch.utils.data import DataLoader

from real import harness, samples
from real.model import Learner

BATCH_SIZE, WORKERS, NEIGHBOURS, ENTRIES, ENTRY_BYTES = 8, 2, 4, 4096, 16384


def make(run: harness.Run) -> None:
    samples.write_jpegs(run.folder / "queries", run.steps * BATCH_SIZE)
    (run.folder / "index.bin").write_bytes(samples.noise(ENTRIES * ENTRY_BYTES).tobytes())


def train(run: harness.Run) -> None:
    queries, learner, rng = samples.Files(run.folder / "queries"), Learner(), random.Random(0)
    index = os.open(run.folder / "index.bin", os.O_RDONLY)

    def batches() -> Iterator[tuple[Any, Any]]:
        for inputs, labels in DataLoader(queries, BATCH_SIZE, shuffle=True, num_workers=WORKERS):
            found = [os.pread(index, ENTRY_BYTES, rng.randrange(ENTRIES) * ENTRY_BYTES)
                     for _ in range(NEIGHBOURS)]
            mean = np.mean([samples.features(np.frombuffer(each, np.uint8)) for each in found], 0)
            yield inputs + torch.from_numpy(mean), labels

    for _ in range(run.epochs):
        for batch in run.epoch(batches()):
            learner.step(*batch)
    looked_up_bytes = NEIGHBOURS * ENTRY_BYTES / BATCH_SIZE
    query_bytes = sum(path.stat().st_size for path in queries.paths) / len(queries)
    run.report([*queries.paths, run.folder / "index.bin"], len(queries), BATCH_SIZE,
               workers_per_rank=WORKERS, mean_sample_bytes=query_bytes + looked_up_bytes)


if __name__ == "__main__":
    harness.main(__doc__, make, train)
