"""Feeds a trainer from TFRecords through tf.data, in a Python loop or under Keras."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any, Callable

import numpy as np

from formats import CROP_BYTES, Format, samples_in
from trainers import Trainer

tf = import_module("tensorflow")


def passes(_: Format, files: list[Path], args: Namespace, rank: int) -> Callable[[int], Any]:
    files = files[rank::args.ranks]
    readers = max(args.workers, 1)
    shards = tf.data.Dataset.from_tensor_slices([str(path) for path in files])
    if args.shuffle:
        shards = shards.shuffle(len(files), seed=args.seed)
    records = shards.interleave(tf.data.TFRecordDataset, cycle_length=readers,
                                num_parallel_calls=args.workers or None)
    samples = records.map(lambda record: tf.io.decode_raw(record, tf.uint8)[:CROP_BYTES],
                          num_parallel_calls=args.workers or None)
    steps = -(-sum(map(samples_in, files)) // args.batch_size)
    batches = samples.batch(args.batch_size).apply(tf.data.experimental.assert_cardinality(steps))
    if args.prefetch:
        batches = batches.prefetch(args.prefetch)
    return lambda epoch: batches


def fit(batches: Any, trainer: Trainer, epochs: int) -> None:
    """Leaves the loop to Keras, whose compiled step fetches the batch and calls the trainer."""
    def step(_: object) -> np.float32:
        trainer.step()
        return np.float32(0)

    def train_step(batch: object) -> dict[str, object]:
        return {"loss": tf.ensure_shape(tf.numpy_function(step, [batch], tf.float32), [])}

    model = tf.keras.Sequential([tf.keras.Input([CROP_BYTES]), tf.keras.layers.Dense(1)])
    model.train_step = train_step
    model.compile(jit_compile=False)
    model.fit(batches, epochs=epochs, verbose=0, shuffle=False, callbacks=[
        tf.keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: trainer.begin_epoch(),
                                          on_epoch_end=lambda *_: trainer.end_epoch())])
