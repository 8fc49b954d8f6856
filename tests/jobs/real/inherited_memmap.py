"""One large npy file, mapped before the workers are forked, so that they share one open file."""

from pathlib import Path

import numpy as np
from torch.utils.data import DataLoader

from real import harness, samples
from real.model import Learner

BATCH_SIZE, WORKERS, SAMPLE_BYTES = 8, 2, 200_000


def make(run: harness.Run) -> None:
    np.save(run.folder / "train.npy", samples.noise(run.steps * BATCH_SIZE, SAMPLE_BYTES))


class Rows:
    def __init__(self, path: Path) -> None:
        self.rows = np.load(path, mmap_mode="r")

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> samples.Sample:
        return samples.features(np.array(self.rows[index])), index % harness.CLASSES


def train(run: harness.Run) -> None:
    path = run.folder / "train.npy"
    rows, learner = Rows(path), Learner()
    for batch in run.all_epochs(DataLoader(rows, BATCH_SIZE, shuffle=True, num_workers=WORKERS)):
        learner.step(*batch)
    run.report([path], len(rows), BATCH_SIZE, workers_per_rank=WORKERS)


if __name__ == "__main__":
    harness.main(__doc__, make, train)
