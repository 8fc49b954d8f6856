"""Feeds a trainer from files, through PyTorch's own DataLoader."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable

import torch
from torch.utils.data import DataLoader

from formats import Sample


@dataclass(frozen=True)
class FileSamples:
    """A map-style data set with one sample a file."""

    files: list[Path]
    load: Callable[[Path], Sample]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Sample:
        return self.load(self.files[index])


def pytorch_loader(samples: FileSamples, *, batch_size: int, workers: int, prefetch: int,
                   shuffle: bool, seed: int) -> Iterable[object]:
    # Without workers, PyTorch 1 and 2 each reject the other's default prefetch_factor.
    lead = {"prefetch_factor": prefetch} if workers else {}
    loader: Iterable[object] = DataLoader(
        samples, batch_size=batch_size, shuffle=shuffle, num_workers=workers,
        generator=torch.Generator().manual_seed(seed), **lead)
    return loader


def evict(files: Iterable[Path]) -> None:
    """Drops files from the page cache, to stand in for a data set larger than memory."""
    for path in files:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(descriptor)
