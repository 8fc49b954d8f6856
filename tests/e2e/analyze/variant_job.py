"""A small PyTorch job in the variant that its second argument, a JSON object, describes."""

import itertools
import json
import sys
import time
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

STEP_S = 0.01
HELD_OUT = 8


class Samples:
    """Each sample is a group of files."""

    def __init__(self, files: list[Path], each: int) -> None:
        self.groups = [files[at:at + each] for at in range(0, len(files), each)]

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: int) -> int:
        return sum(len(path.read_bytes()) for path in self.groups[index])


def train(folder: Path, loader: dict[str, Any], files_a_sample: int = 1, epochs: int = 1,
          evaluation_workers: int = 0, turns: tuple[int, ...] = ()) -> None:
    files = sorted(folder.iterdir())
    held_out = HELD_OUT if evaluation_workers else 0
    training = DataLoader(Samples(files[held_out:], files_a_sample), **loader)
    evaluation = DataLoader(Samples(files[:held_out], 1),
                            **loader | {"num_workers": evaluation_workers, "shuffle": False})
    for _ in range(epochs):
        if evaluation_workers:
            list(evaluation)
        batches = iter(training)
        if turns:  # what in_order=False leads to, which older versions lack
            setattr(batches, "_worker_queue_idx_cycle", itertools.cycle(turns))
        for _ in batches:
            time.sleep(STEP_S)


if __name__ == "__main__":
    train(Path(sys.argv[1]), **json.loads(sys.argv[2]))
