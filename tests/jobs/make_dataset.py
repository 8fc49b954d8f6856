"""Writes a seeded data set for train.py, with samples of varied sizes."""

import argparse
import os
from pathlib import Path

import numpy as np

from formats import FORMATS, Format

SIZE_SPREAD = 0.5  # sizes are uniform within this share of the mean


def make_dataset(folder: Path, form: Format, files: int, sample_bytes: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for index in range(files):
        path = form.path_of(folder, index)
        path.parent.mkdir(parents=True, exist_ok=True)
        form.write(path, round(sample_bytes * rng.uniform(1 - SIZE_SPREAD, 1 + SIZE_SPREAD)), rng)
    # Dirty pages cannot be evicted, so a job could not start cold.
    for path in form.files_in(folder):
        with open(path, "rb") as file:
            os.fdatasync(file.fileno())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--format", choices=FORMATS, default="npz")
    parser.add_argument("--files", type=int, default=128)
    parser.add_argument("--sample-bytes", type=int, help="the mean; the default suits the format")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.folder.exists() and (not args.folder.is_dir() or any(args.folder.iterdir())):
        parser.error(f"{args.folder} is in use; name a new or empty folder")
    form = FORMATS[args.format]
    make_dataset(args.folder, form, args.files, args.sample_bytes or form.default_sample_bytes,
                 args.seed)


if __name__ == "__main__":
    main()
