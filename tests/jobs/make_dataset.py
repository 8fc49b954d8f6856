"""Writes a seeded data set for train.py. Samples vary in size, but for records and tokens."""

import argparse
import os
from pathlib import Path

import numpy as np

from formats import FORMATS, Format

SIZE_SPREAD = 0.5  # sizes are uniform within this share of the mean


def make_dataset(folder: Path, form: Format, files: int, file_samples: int, sample_bytes: int,
                 seed: int) -> None:
    rng = np.random.default_rng(seed)
    spread = 0 if form.open_records else SIZE_SPREAD
    for index in range(files):
        path = form.path_of(folder, index, file_samples)
        path.parent.mkdir(parents=True, exist_ok=True)
        form.write(path, [round(sample_bytes * rng.uniform(1 - spread, 1 + spread))
                          for _ in range(file_samples)], rng)
    # Dirty pages cannot be evicted, so a job could not start cold.
    for path in form.files_in(folder):
        with open(path, "rb") as file:
            os.fdatasync(file.fileno())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="The defaults suit the format.")
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--format", choices=FORMATS, default="npz",
                        help="tfrecord needs an interpreter with TensorFlow")
    parser.add_argument("--files", type=int)
    parser.add_argument("--file-samples", type=int, help="samples a file, where it holds several")
    parser.add_argument("--sample-bytes", type=int, help="the mean")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.folder.exists() and (not args.folder.is_dir() or any(args.folder.iterdir())):
        parser.error(f"{args.folder} is in use; name a new or empty folder")
    form = FORMATS[args.format]
    if form.load and (args.file_samples or 1) != 1:
        parser.error(f"{args.format} holds one sample a file")
    make_dataset(args.folder, form, args.files or form.default_files,
                 args.file_samples or form.default_file_samples,
                 args.sample_bytes or form.default_sample_bytes, args.seed)


if __name__ == "__main__":
    main()
