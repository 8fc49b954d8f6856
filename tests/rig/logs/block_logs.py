"""Logs of random 4 KiB reads in the formats of fio and the block tracers, line by line."""

import struct
from dataclasses import astuple, dataclass
from typing import Iterator

QUEUE, REQUEUE, ISSUE, COMPLETE = 1, 6, 7, 8
READ, WRITE, FLUSH, SCSI, NOTIFY, DISCARD, FUA = (1 << 16 + bit for bit in (0, 1, 2, 9, 10, 13, 15))
CGROUP = 0x100
DEPTH = 16


@dataclass(frozen=True)
class Record:
    """One of blktrace's."""
    sequence: int
    ns: int
    sector: int
    length: int
    action: int
    pid: int = 70
    device: int = 259 << 20
    cpu: int = 0
    status: int = 0
    payload: bytes = b""

    def pack(self, order: str = "<", version: int = 7) -> bytes:
        sequence, ns, sector, length, action, pid, *rest, _ = astuple(self)
        middle, form = ((action, pid), "IIIIHH") if version == 7 else ((pid, action), "IQIIHH12x")
        return struct.pack(f"{order}IIQQI{form}", 0x65617400 | version, sequence, ns, sector,
                           length, *middle, *rest, len(self.payload)) + self.payload


def sector(index: int) -> int:
    return index * 2654435761 % (1 << 28) * 8


def fio(reads: int) -> Iterator[str]:
    yield "fio version 3 iolog\n"
    for i in range(reads):
        yield f"{i * 7} /data/train/shard-{i * 31 % 1000:05}.tar read {sector(i) * 512} 4096\n"


def stages(reads: int) -> Iterator[tuple[int, int, int]]:
    """The time, action and number of each stage of each request, with DEPTH in flight."""
    for i in range(reads + DEPTH):
        if i >= DEPTH:
            yield i * 9000, COMPLETE, i - DEPTH
        if i < reads:
            yield i * 9000 + 1000, QUEUE, i
            yield i * 9000 + 3000, ISSUE, i


def blktrace(reads: int) -> Iterator[bytes]:
    """The files of two CPUs, joined: one issues and the other completes."""
    pack = struct.Struct("<IIQQIIIIIHH").pack
    for cpu in 0, 1:
        own = (stage for stage in stages(reads) if (stage[1] == COMPLETE) == cpu)
        for number, (ns, action, i) in enumerate(own, 1):
            yield pack(0x65617407, number, ns, sector(i), 4096, READ | action, 70 + i % 8,
                       259 << 20, cpu, 0, 0)


def blkparse(reads: int) -> Iterator[str]:
    letters = {QUEUE: "Q", ISSUE: "D", COMPLETE: "C"}
    for number, (ns, action, i) in enumerate(stages(reads), 1):
        yield (f"259,0    0 {number:8} {ns / 1e9:15.9f} {70 + i % 8:5}  {letters[action]}   R "
               f"{sector(i)} + 8 [{0 if action == COMPLETE else 'python3'}]\n")


def msr(reads: int) -> Iterator[str]:
    for i in range(reads):
        yield (f"{128166372003061629 + i * 900},web,{i % 3},Read,{sector(i) * 512},4096,"
               f"{1000 + i * 7919 % 50000}\n")


def alibaba(reads: int) -> Iterator[str]:
    for i in range(reads):
        yield f"{i * 31 % 1000},R,{sector(i) * 512},4096,{1577808000000626 + i * 9}\n"


def alibaba_shuffled(reads: int) -> Iterator[str]:
    for i in range(reads):
        yield f"{i * 31 % 1000},R,{sector(i) * 512},4096,{1577808000000626 + sector(i)}\n"


def tencent(reads: int) -> Iterator[str]:
    for i in range(reads):
        yield f"{1538323200 + i // 30000},{sector(i)},8,0,{1000 + i * 31 % 5584}\n"
