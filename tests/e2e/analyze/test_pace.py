"""Replays of programs that have no steps, and of checkpoints."""

import shutil
import sys
from dataclasses import replace

import pytest

from conftest import JPEG_JOB
from rig import drives

CHURN = """
import os, sys, threading
os.chdir(sys.argv[1])
def write(name, size):
    with open(name, "wb", buffering=0) as file:
        for _ in range(size // 65536):
            file.write(bytes(65536))
        os.fsync(file.fileno())
def read(name):
    with open(name, "rb", buffering=0) as file:
        while file.read(65536):
            pass
read("old")
writer = threading.Thread(target=write, args=("draft", 1 << 20))
writer.start()
writer.join()
os.rename("draft", "final")
read("final")
os.truncate("old", 4096)
read("old")
os.unlink("old")
os.unlink("final")
"""


@pytest.mark.parametrize("engine", ["io_uring", "libaio"])
def test_fio_keeps_its_depth_and_bytes(loop_devices, traintrace, folder, tmp_path, engine):
    if not shutil.which("fio"):
        pytest.skip("fio is not installed")
    trace = tmp_path / "fio.ttr"
    # A drive that answers before the next submission would show no depth.
    with drives.latency_drive(0.01) as drive:
        data = drive.path / "data"
        data.write_bytes(b"x" * (2 << 20))
        traintrace.run("capture", "-o", trace, "--", "fio", "--name=deep", f"--filename={data}",
                       "--readonly", "--rw=randread", "--bs=4k", "--direct=1",
                       f"--ioengine={engine}", "--iodepth=8", "--output=/dev/null")
    replay = ("replay", trace, "--path", data.parent, "--pace", "max", "--target")
    modelled = traintrace.json(*replay, "sim:latency=1ms")
    assert modelled["queue_depth"]["max"] == 8
    assert modelled["queue_depth"]["mean"] > 6
    real = traintrace.json(*replay, folder)
    assert real["requested_read_bytes"] == 2 << 20
    assert real["device_read_bytes"] == pytest.approx(2 << 20, rel=0.05)
    assert real["utilization_pct"] is None and real["passed"] is None


@pytest.mark.parametrize("pace", ["recorded", "max"])
def test_files_that_come_and_go(root, traintrace, folder, tmp_path, pace):
    (folder / "old").write_bytes(b"x" * (1 << 20))
    trace = tmp_path / "churn.ttr"
    traintrace.run("capture", "-o", trace, "--", sys.executable, "-c", CHURN, folder)
    for _ in range(2):
        result = traintrace.json("replay", trace, "--path", folder, "--pace", pace,
                                 "--target", folder)
        assert result["requested_write_bytes"] == 1 << 20
        assert result["requested_read_bytes"] > 1 << 20
        assert set(result["not_valid_codes"]) <= {"replayer_cpu", "denied_cpu", "stolen_cpu"}


@pytest.mark.parametrize("options", ["", "--checkpoint-background"])
def test_checkpoints_are_replayed(root, traintrace, jpeg_dataset, folder, tmp_path, options):
    job = replace(JPEG_JOB, options=f"--checkpoint {folder} --checkpoint-every 10 "
                                    f"--checkpoint-bytes {4 << 20} {options}")
    trace = job.capture(traintrace, jpeg_dataset, tmp_path / "job.ttr").trace
    captured = traintrace.json("analyze", trace)["checkpoints"]
    result = traintrace.json("replay", trace, "--target", folder)
    assert result["requested_write_bytes"] == captured["bytes"] > 0
    assert result["checkpoints"]["count"] == captured["count"]
    assert (result["checkpoints"]["mean_background_s"] is not None) == bool(options)
