"""Queue depth, against the kernel's own account of the same run.

fio's account includes its waits for a core, so tests/bench/analysis compares with that.
"""

import shutil
from pathlib import Path

import pytest

from rig import depths
from rig.traces import read_trace


@pytest.fixture(scope="module")
def drive(latency_drive):
    if not shutil.which("fio"):
        pytest.skip("fio is not installed")
    with latency_drive(depths.LATENCY_S) as made:
        depths.data_file(made)
        yield made


def in_flight_s(drive):
    """The sum of the times that all its reads took."""
    return int(Path("/sys/block", drive.device.name, "stat").read_text().split()[3]) / 1000


@pytest.mark.parametrize("depth", depths.DEPTHS)
def test_depth_is_the_kernels_time_in_flight(root, traintrace, drive, tmp_path, depth):
    before_s = in_flight_s(drive)
    ours, _ = depths.measure(traintrace, drive, depth, tmp_path)
    kernels_s = in_flight_s(drive) - before_s
    trace = read_trace(traintrace, tmp_path / f"{depth}.ttr")
    reads = [event for event in trace.select("block_read")
             if trace.drives[event["drive"]]["name"] == drive.device.name]
    span_ns = (max(event["start_ns"] + event["duration_ns"] for event in reads) -
               min(event["start_ns"] for event in reads))
    assert ours == pytest.approx(kernels_s / (span_ns / 1e9), rel=0.1)
