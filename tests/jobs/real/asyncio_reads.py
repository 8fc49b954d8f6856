"""Workers that gather a batch's files with asyncio, whose threads are made anew for each batch."""

import asyncio

import numpy as np
from torch.utils.data import DataLoader

from real import harness, samples
from real.model import Learner

BATCH_SIZE, WORKERS = 8, 2


def make(run: harness.Run) -> None:
    samples.write_jpegs(run.folder, run.steps * BATCH_SIZE)


class Gathered(samples.Files):
    async def gather(self, indexes: list[int]) -> list[bytes]:
        return await asyncio.gather(*(asyncio.to_thread(self.paths[index].read_bytes)
                                      for index in indexes))

    def __getitems__(self, indexes: list[int]) -> list[samples.Sample]:
        return [(samples.features(np.frombuffer(content, np.uint8)), index % harness.CLASSES)
                for index, content in zip(indexes, asyncio.run(self.gather(indexes)))]


def train(run: harness.Run) -> None:
    files, learner = Gathered(run.folder), Learner()
    for batch in run.all_epochs(DataLoader(files, BATCH_SIZE, shuffle=True, num_workers=WORKERS)):
        learner.step(*batch)
    run.report(files.paths, len(files), BATCH_SIZE, workers_per_rank=WORKERS)


if __name__ == "__main__":
    harness.main(__doc__, make, train)
