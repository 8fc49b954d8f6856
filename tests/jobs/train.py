"""An example PyTorch job. It knows nothing of traintrace, and can log its own truth."""

import argparse
import json
from pathlib import Path

import loaders
import trainers
import truth
from formats import FORMATS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a data set from make_dataset.py")
    parser.add_argument("--format", choices=FORMATS, default="npz")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--prefetch", type=int, default=2, help="batches ahead, a worker")
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--step-time", type=float, default=0.05, metavar="SECONDS")
    parser.add_argument("--shuffle", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--evict", action=argparse.BooleanOptionalAction, default=False,
                        help="drop the data set from the page cache before each epoch")
    parser.add_argument("--truth", type=Path, metavar="FILE", help="write the job's own figures")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    form = FORMATS[args.format]
    files = form.files_in(args.folder)
    if not files:
        raise SystemExit(f"no {form.suffix} files in {args.folder}; run make_dataset.py first")
    samples = loaders.FileSamples(files, form.load)
    loader = loaders.pytorch_loader(samples, batch_size=args.batch_size, workers=args.workers,
                                    prefetch=args.prefetch, shuffle=args.shuffle, seed=args.seed)
    epochs = []
    for _ in range(args.epochs):
        if args.evict:
            loaders.evict(files)
        epochs.append(trainers.sleep_through(loader, args.step_time))
    if args.truth:
        figures = {
            "ranks": 1,
            "workers_per_rank": args.workers,
            "prefetch_batches": args.prefetch if args.workers else None,
            "batch_size": args.batch_size,
            **truth.of_steps(epochs),
            **truth.of_dataset(files, len(samples)),
        }
        args.truth.write_text(json.dumps(figures, indent=2) + "\n")


if __name__ == "__main__":
    main()
