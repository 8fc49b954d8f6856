"""Workers that run a command for each sample, as those do that decode clips with ffmpeg."""

import subprocess

import numpy as np
from torch.utils.data import DataLoader

from real import harness, samples
from real.model import Learner

BATCH_SIZE, WORKERS = 8, 2


def make(run: harness.Run) -> None:
    samples.write_jpegs(run.folder, run.steps * BATCH_SIZE)


class Clips(samples.Files):
    def __getitem__(self, index: int) -> samples.Sample:
        output = subprocess.check_output(["cat", self.paths[index]])
        return samples.features(np.frombuffer(output, np.uint8)), index % harness.CLASSES


def train(run: harness.Run) -> None:
    clips, learner = Clips(run.folder), Learner()
    for batch in run.all_epochs(DataLoader(clips, BATCH_SIZE, shuffle=True, num_workers=WORKERS)):
        learner.step(*batch)
    run.report(clips.paths, len(clips), BATCH_SIZE, workers_per_rank=WORKERS)


if __name__ == "__main__":
    harness.main(__doc__, make, train)
