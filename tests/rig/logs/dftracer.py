"""Writes the DFTracer logs of a made-up DLIO run, whose pipeline is worked out exactly."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

EPOCH_US = 1_700_000_000_000_000
SAMPLE_BYTES = 1_000_000


@dataclass
class Log:
    """One process's. The old dialect quotes its numbers, and names a file in each record."""

    pid: int
    old: bool
    records: list[dict[str, Any]] = field(default_factory=list)

    def add(self, cat: str, name: str, start: int, end: int, **args: Any) -> None:
        record = {"name": name, "cat": cat, "pid": self.pid, "tid": self.pid,
                  "ts": EPOCH_US + start, "dur": end - start, "ph": "X", "args": args}
        self.records.append(record)

    def lines(self) -> list[dict[str, Any]]:
        hashes: dict[str, int] = {}
        lines: list[dict[str, Any]] = []
        for record in sorted(self.records, key=lambda each: int(each["ts"] + each["dur"])):
            args = dict(record["args"])
            if self.old:
                lines.append({key: str(value) for key, value in record.items()}
                             | {"args": {key: str(value) for key, value in args.items()}})
                continue
            if path := args.pop("fname", None):
                if path not in hashes:
                    hashes[path] = 2**64 - self.pid * 10_000 - len(hashes)
                    lines.append({"name": "FH", "cat": "dftracer", "pid": self.pid, "ph": "M",
                                  "args": {"name": path, "value": hashes[path]}})
                args["fhash"] = hashes[path]
            lines.append(record | {"args": args})
        return lines

    def write(self, path: Path) -> Path:
        path.write_text("[\n" + "".join(json.dumps(line) + "\n" for line in self.lines()))
        return path


@dataclass
class Run:
    """Times are microseconds. Every read takes `read_us`, and rank R's `R * skew_us` more."""

    ranks: int = 2
    workers: int = 0
    prefetch: int = 2
    batch_size: int = 3
    steps: int = 12  # an epoch
    epochs: int = 2
    read_us: int = 10_000
    skew_us: int = 0
    decode_us: int = 2_000
    compute_us: int = 50_000
    old: bool = False
    fetches: bool = True
    evaluates: bool = False
    stops_early: bool = False  # so that what the workers loaded ahead goes unused
    last_batch_size: int = 0  # of each epoch, where that is short
    checkpoint_us: int = 0  # in mid-epoch
    last_checkpoint_us: int = 0  # at an epoch's end
    logs: dict[tuple[int, int], Log] = field(default_factory=dict)
    shares: list[float] = field(default_factory=list)

    @property
    def utilization_pct(self) -> float:
        return 100 * sum(self.shares) / len(self.shares)

    def _log(self, rank: int, worker: int = -1) -> Log:
        if (rank, worker) not in self.logs:
            log = self.logs[rank, worker] = Log(100 * (rank + 1) + worker + 1, self.old)
            log.add("dftracer", "start", worker + 1, worker + 1,
                    ppid=100 * (rank + 1) if worker >= 0 else 1)
        return self.logs[rank, worker]

    def _load(self, log: Log, rank: int, step: int, now: int, folder: str = "train") -> int:
        size = self.last_batch_size if step == self.steps - 1 else 0
        for sample in range(size or self.batch_size):
            path, start = f"/data/{folder}/{rank}_{step}_{sample}.npz", now
            now += self.read_us + rank * self.skew_us
            log.add("POSIX", "open64", start, start, fname=path, flags=0, ret=9)
            log.add("POSIX", "read", start, now, fname=path, fd=9, count=2 * SAMPLE_BYTES,
                    ret=SAMPLE_BYTES)
            log.add("POSIX", "close", now, now, fname=path, fd=9, ret=0)
            now += self.decode_us
            log.add("data_loader", "TorchDataset.__getitem__", start, now)
        return now

    def _checkpoint(self, now: int, duration_us: int) -> int:
        log, end = self._log(0), now + duration_us
        log.add("POSIX", "open", now, now, fname="/out/model.pt", flags=0o1101, ret=7)
        log.add("POSIX", "write", now, end - 1, fname="/out/model.pt", fd=7, count=999, ret=999)
        log.add("POSIX", "close", end - 1, end - 1, fname="/out/model.pt", fd=7, ret=0)
        log.add("checkpoint", "PyTorchCheckpointing.save_state", now, end)
        return end

    def _epoch(self, start: int) -> int:
        lead, now, ends = self.workers * self.prefetch, start, []
        taken: dict[tuple[int, int], int] = {}
        free: dict[tuple[int, int], int] = {}
        for step in range(self.steps):
            for rank in range(self.ranks):
                if self.workers:
                    worker = rank, step % self.workers
                    ordered = max(taken.get((rank, step - lead), start), free.get(worker, 0))
                    ready = free[worker] = self._load(self._log(*worker), rank, step, ordered)
                else:
                    ready = self._load(self._log(rank), rank, step, now)
                taken[rank, step] = began = max(ready, now)
                if self.fetches:
                    self._log(rank).add("data_loader", "loop.iter", now, began)
                self._log(rank).add("ai_framework", "TorchFramework.compute", began,
                                    began + self.compute_us)
            now = max(taken[rank, step] for rank in range(self.ranks)) + self.compute_us
            ends.append(now)
            if self.checkpoint_us and step == self.steps // 2:
                now = self._checkpoint(now, self.checkpoint_us)
        self.shares.append((self.steps - 1) * self.compute_us
                           / (ends[-1] - ends[0] - self.checkpoint_us))
        for step in range(self.steps, self.steps + lead * self.stops_early):
            for rank in range(self.ranks):
                worker = rank, step % self.workers
                ordered = max(taken.get((rank, step - lead), start), free.get(worker, 0))
                free[worker] = self._load(self._log(*worker), rank, step, ordered)
                now = max(now, free[worker])
        if self.last_checkpoint_us:
            now = self._checkpoint(now, self.last_checkpoint_us)
        for rank in range(self.ranks):
            self._log(rank).add("dlio_benchmark", "DLIOBenchmark._train", start, now)
        return now

    def _evaluate(self, start: int) -> int:
        end = start
        for rank in range(self.ranks):
            now = self._load(self._log(rank, 50 if self.workers else -1), rank, 0, start, "valid")
            self._log(rank).add("ai_framework", "TorchFramework.compute", now, now + 100)
            self._log(rank).add("dlio_benchmark", "DLIOBenchmark._eval", start, now + 101)
            end = max(end, now + 102)
        return end

    def write(self, folder: Path) -> list[Path]:
        now = 1000
        for _ in range(self.epochs):
            now = self._epoch(now) + 1
            now = self._evaluate(now) if self.evaluates else now
        return [log.write(folder / f"trace-{log.pid}-app.pfw") for log in self.logs.values()]
