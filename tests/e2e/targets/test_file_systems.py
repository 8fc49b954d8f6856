"""Capture and replay on the file systems that GPU hosts have besides ext4."""

from contextlib import ExitStack

import pytest

from rig import commands, drives
from rig.capturing import cold_file
from rig.paths import TRACES

AMOUNT = 16 << 20


@pytest.fixture(scope="module", params=["xfs", "btrfs"])
def drive(request, loop_devices):
    with ExitStack() as stack:
        try:
            made = stack.enter_context(drives.fast_drive(file_system=request.param))
        except commands.CommandFailed as failure:
            if "unknown filesystem type" not in str(failure):
                raise
            pytest.skip(f"this kernel has no {request.param}")
        yield made


@pytest.mark.parametrize("options", [
    "--ioengine=psync", "--ioengine=mmap", "--ioengine=io_uring --iodepth=16 --direct=1",
    "--rw=write --end_fsync=1", "--rw=write --ioengine=libaio --iodepth=16 --direct=1"])
def test_both_layers_are_recorded(traintrace, capture, out, drive, options):
    data = cold_file(drive, drive.path, AMOUNT)
    before = drive.counters()
    capture(["fio", "--name=job", f"--filename={data}", "--bs=128k", "--minimal", *options.split()])
    counted = drive.counters() - before
    report = traintrace.json("analyze", out, "--path", drive.path)
    figure = "write_bytes" if "write" in options else "read_bytes"
    assert report["file_io"][figure] == pytest.approx(AMOUNT, rel=0.05 * ("mmap" in options))
    assert AMOUNT <= report["block_io"][figure] <= getattr(counted, figure)


@pytest.mark.parametrize("options", ["--cache=cold", "--cache=direct", "--level=block"])
def test_every_epoch_of_a_replay_reaches_the_drive(traintrace, drive, options):
    result = traintrace.json("replay", TRACES / "tar.ttr", "--target", drive.path,
                             "--step-time", "1ms", "--steps", 64, options)
    assert result["error"] is None and result["epochs"] > 1
    assert [each["name"] for each in result["target"]["drives"]] == [drive.device.name]
    assert 0.95 < result["device_read_bytes"] / result["requested_read_bytes"] < 1.15
    traintrace.run("clean", "--target", drive.path)
    assert not (drive.path / "traintrace-data").exists()
