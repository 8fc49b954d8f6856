"""Writes checkpoints durably, in the trainer or behind its back."""

import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from truth import Checkpoint

WRITE_BYTES = 1 << 20


class Checkpointer:
    def __init__(self, folder: Path, size_bytes: int, background: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.state = memoryview(os.urandom(size_bytes))
        self.thread = ThreadPoolExecutor(1) if background else None
        self.written: list[Checkpoint] = []
        self.pending: list[Future[None]] = []

    def _write(self, step: int) -> None:
        start_s = time.monotonic()
        path = self.folder / f"step{step:06}.ckpt"
        with open(path.with_suffix(".tmp"), "wb") as file:
            for offset in range(0, len(self.state), WRITE_BYTES):
                file.write(self.state[offset:offset + WRITE_BYTES])
            file.flush()
            os.fsync(file.fileno())
        path.with_suffix(".tmp").rename(path)
        self.written.append(Checkpoint(start_s, time.monotonic(), len(self.state), not self.thread))

    def save(self, step: int) -> None:
        if self.thread:
            self.pending.append(self.thread.submit(self._write, step))
        else:
            self._write(step)

    def finish(self) -> list[Checkpoint]:
        for write in self.pending:
            write.result()
        return self.written
