"""The rig's drives have the speeds asked for, and leave nothing behind."""

import mmap
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rig.commands import run

BLOCK_BYTES = 4096


def read_block(device, index):
    descriptor = os.open(device, os.O_RDONLY | os.O_DIRECT)
    try:
        with mmap.mmap(-1, BLOCK_BYTES) as aligned:
            return os.preadv(descriptor, [aligned], index * BLOCK_BYTES)
    finally:
        os.close(descriptor)


def test_bandwidth_is_limited_and_counted(bandwidth_drive):
    size_bytes = 4 << 20
    with bandwidth_drive(bytes_per_s=2 * size_bytes) as drive:
        (drive.path / "file").write_bytes(os.urandom(size_bytes))
        drive.chill()
        before, start_s = drive.counters(), time.monotonic()
        run([*drive.launcher, "cksum", drive.path / "file"])
        assert time.monotonic() - start_s > 0.3
        assert (drive.counters() - before).read_bytes == size_bytes


def test_latencies_overlap(latency_drive):
    latency_s, readers = 0.5, 32
    with latency_drive(0) as drive, ThreadPoolExecutor(readers) as pool:
        drive.set_latency(latency_s)
        start_s = time.monotonic()
        # Far apart, so that the requests cannot be merged.
        lengths = list(pool.map(lambda n: read_block(drive.device, 1000 * n), range(readers)))
        elapsed_s = time.monotonic() - start_s
        drive.set_latency(0)
    assert lengths == [BLOCK_BYTES] * readers
    assert latency_s <= elapsed_s < readers * latency_s / 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_removes_the_drives(bandwidth_drive, latency_drive, number):
    with pytest.raises(KeyboardInterrupt):
        with bandwidth_drive(1e6) as narrow, latency_drive(0) as slow:
            signal.raise_signal(number)
    for path in (narrow.path, Path(narrow.launcher[-1]), slow.path, slow.slow_file):
        assert not path.exists()
    assert slow.slow_file.name not in run(["losetup", "--list"]).stdout
