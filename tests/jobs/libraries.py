"""A small CNN, trained as the usual libraries have it. It prints its truth for rig/judge.py.

No test runs it, as it needs PyTorch 2, torchvision, lightning, torchdata and webdataset. It made
some of the regression traces in traces/.
"""

import argparse
import io
import json
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import webdataset
from PIL import Image
from torch import nn
from torchdata.stateful_dataloader import StatefulDataLoader
from torchvision import datasets, transforms

import truth

SAMPLES, HELD_OUT_SAMPLES, SHARDS, CLASSES, BATCH_SIZE, EPOCHS = 256, 64, 2, 4, 16, 2
TRANSFORM = transforms.Compose([transforms.RandomResizedCrop(64), transforms.ToTensor()])


def make_data(folder: Path) -> None:
    rng = np.random.default_rng(0)

    def jpeg() -> bytes:
        file = io.BytesIO()
        noise = Image.fromarray(rng.integers(0, 255, (60, 60, 3), dtype=np.uint8))
        noise.resize(tuple(rng.integers(200, 300, 2))).save(file, "JPEG", quality=92)
        return file.getvalue()

    for split, count in ("train", SAMPLES), ("val", HELD_OUT_SAMPLES):
        for index in range(count):
            path = folder / split / str(index % CLASSES) / f"{index}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(jpeg())
    with webdataset.ShardWriter(f"{folder}/%d.tar", maxcount=8 * BATCH_SIZE, verbose=0) as shards:
        for index in range(SHARDS * 8 * BATCH_SIZE):
            shards.write({"__key__": str(index), "jpg": jpeg(), "cls": index % CLASSES})


def make_model() -> nn.Module:
    return nn.Sequential(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2),
                         nn.Conv2d(32, 64, 3), nn.BatchNorm2d(64), nn.ReLU(),
                         nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, CLASSES))


def train_plainly(loader: Any, args: argparse.Namespace, log: truth.Log) -> None:
    model = make_model()
    optimizer = torch.optim.Adam(model.parameters())
    for epoch in range(EPOCHS):
        batches = iter(loader)
        while group := list(islice(batches, args.accumulate)):
            for index, (images, labels) in enumerate(group, 1):
                start_s = time.monotonic()
                nn.functional.cross_entropy(model(images), labels).backward()
                if index == len(group):
                    optimizer.step()
                    optimizer.zero_grad()
                log.steps.append(truth.Step(0, epoch, start_s, time.monotonic()))


def train_with_lightning(loader: Any, held_out: Any, log: truth.Log) -> None:
    import lightning

    class Job(lightning.LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = make_model()

        def configure_optimizers(self) -> Any:
            return torch.optim.Adam(self.parameters())

        def training_step(self, batch: Any, _: int) -> Any:
            return nn.functional.cross_entropy(self.model(batch[0]), batch[1])

        def validation_step(self, batch: Any, _: int) -> None:
            self.log("loss", nn.functional.cross_entropy(self.model(batch[0]), batch[1]))

        def on_train_batch_start(self, *_: object) -> None:
            self.start_s = time.monotonic()

        def on_train_batch_end(self, *_: object) -> None:
            log.steps.append(truth.Step(0, self.current_epoch, self.start_s, time.monotonic()))

        def on_validation_end(self) -> None:
            log.evaluations.append((time.monotonic(),) * 2)

    with tempfile.TemporaryDirectory() as logs:
        lightning.Trainer(max_epochs=EPOCHS, default_root_dir=logs, enable_checkpointing=False,
                          enable_progress_bar=False).fit(Job(), loader, held_out)


def train(args: argparse.Namespace) -> dict[str, Any]:
    options = {"batch_size": BATCH_SIZE, "num_workers": args.workers,
               "persistent_workers": args.persistent}
    loader_class = StatefulDataLoader if args.stateful else torch.utils.data.DataLoader
    log = truth.Log([], [], [])
    if args.shards:
        files = sorted(args.folder.glob("*.tar"))
        samples = webdataset.WebDataset([str(path) for path in files], shardshuffle=False,
                                        empty_check=False)
        loader = loader_class(samples.shuffle(40).decode("pil").to_tuple("jpg", "cls")
                              .map_tuple(TRANSFORM, int), **options)
        figures = truth.of_dataset(files, SHARDS * 8 * BATCH_SIZE)
    else:
        images = datasets.ImageFolder(args.folder / "train", TRANSFORM)
        del images.samples[SAMPLES - BATCH_SIZE + args.last_batch:]
        loader = loader_class(images, shuffle=True, **options)
        figures = truth.of_dataset([Path(path) for path, _ in images.samples], len(images))
    if args.lightning:
        held_out = datasets.ImageFolder(args.folder / "val", TRANSFORM)
        train_with_lightning(loader, loader_class(held_out, **options), log)
    else:
        train_plainly(loader, args, log)
    figures |= {"workers_per_rank": args.workers, "batch_size": BATCH_SIZE, **truth.of_log(log)}
    # A trace does not show when an epoch's last step ends, so a short one passes for a full one.
    if args.last_batch < BATCH_SIZE:
        del figures["mean_compute_s"]
    # Nor the steps that empty a trainer's own shuffle buffer.
    if args.shards and not args.workers:
        del figures["steps"], figures["mean_sample_bytes"]
    return {**figures, "may_be_hidden": ["batch_size"]} if args.shards else figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--make-data", action="store_true", help="fill the folder, and end")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--persistent", action="store_true")
    parser.add_argument("--last-batch", type=int, default=BATCH_SIZE, metavar="SAMPLES")
    parser.add_argument("--shards", action="store_true", help="webdataset, with a shuffle buffer")
    parser.add_argument("--stateful", action="store_true", help="torchdata's loader")
    parser.add_argument("--lightning", action="store_true",
                        help="its Trainer, with the sanity check and validation")
    parser.add_argument("--accumulate", type=int, default=1, metavar="BATCHES",
                        help="take so many before computing any, as transformers' Trainer does")
    args = parser.parse_args()
    if args.make_data:
        make_data(args.folder)
    else:
        print(json.dumps(train(args), indent=2))


if __name__ == "__main__":
    main()
