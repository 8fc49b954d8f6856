"""A block device as the target: what is read, written, reused and refused."""

import hashlib
import os
import signal
import subprocess
import zlib
from contextlib import ExitStack

import pytest

from rig import drives
from rig.commands import run
from rig.paths import TRACES
from rig.waiting import eventually

TRACE = TRACES / "tar.ttr"
QUICK = ("--step-time", "2ms")
MIB = 1 << 20


def digest(drive):
    return hashlib.sha256(drive.backing.read_bytes()).digest()


def overwrite(drive, offset, data):
    with open(drive.device, "r+b") as device:
        device.seek(offset)
        device.write(data)
        device.flush()
        os.fsync(device.fileno())


def blank_doubts(result):
    return "unwritten_blocks" in result["not_valid_codes"]


def prepare(traintrace, drive, *options):
    return traintrace.json("prepare", TRACE, "--target", drive.device, "--allow-writes", *options)


@pytest.fixture
def drive(loop_devices):
    with drives.raw_drive(64 * MIB) as made:
        yield made


@pytest.mark.parametrize("sector_bytes", [512, 4096])
def test_replays_on_what_it_filled(traintrace, loop_devices, sector_bytes):
    with drives.raw_drive(64 * MIB, sector_bytes) as drive:
        result = traintrace.json("replay", TRACE, "--target", drive.device, "--allow-writes",
                                 *QUICK)
        raw = result["raw"]
        filled = drive.backing.read_bytes()[raw["range_start_bytes"]:][:raw["range_bytes"]]
        assert run(["wipefs", drive.device]).stdout == ""
    assert (result["target"]["kind"], raw["sector_bytes"]) == ("device", sector_bytes)
    assert not raw["folded"] and not blank_doubts(result)
    assert raw["span_pct"] == pytest.approx(100 * len(filled) / (64 * MIB))
    assert result["device_read_bytes"] >= result["requested_read_bytes"] > 16 * MIB
    assert len(zlib.compress(filled, 1)) >= len(filled)


def test_folds_a_trace_into_a_smaller_device(traintrace, loop_devices):
    with drives.raw_drive(12 * MIB) as drive:
        result = traintrace.json("replay", TRACE, "--target", drive.device, "--allow-writes",
                                 *QUICK)
    assert result["raw"]["folded"] and result["raw"]["span_pct"] > 100
    assert result["device_read_bytes"] >= result["requested_read_bytes"] > 16 * MIB


@pytest.mark.parametrize("blank", [b"\0", b"\xff"])
def test_blocks_that_were_never_written_are_not_valid(traintrace, drive, blank):
    overwrite(drive, 0, blank * (64 * MIB))
    result = traintrace.json("replay", TRACE, "--target", drive.device, *QUICK)
    assert not result["valid"] and blank_doubts(result)


def test_writes_are_left_out_unless_allowed(traintrace, drive):
    replay = ("replay", TRACES / "checkpoints.ttr", "--target", drive.device, *QUICK)
    before = digest(drive)
    result = traintrace.json(*replay)
    assert digest(drive) == before
    assert result["raw"]["left_out"]["writes"] > 0
    assert "writes_left_out" in result["not_valid_codes"]
    assert traintrace.json(*replay, "--runs", "2")["raw"] == result["raw"]
    allowed = traintrace.json(*replay, "--allow-writes")
    assert not any(allowed["raw"]["left_out"].values())
    assert "writes_left_out" not in allowed["not_valid_codes"]
    assert allowed["requested_write_bytes"] == result["raw"]["left_out"]["write_bytes"]


def test_a_fill_is_reused_extended_and_redone_where_lost(traintrace, drive):
    first = prepare(traintrace, drive)
    assert first["written_bytes"] == first["raw"]["range_bytes"] > 0
    assert prepare(traintrace, drive)["written_bytes"] == 0
    fuller = prepare(traintrace, drive, "--fill", "50", "--settle", "10ms")
    assert first["written_bytes"] + fuller["written_bytes"] == 32 * MIB
    assert (fuller["target"]["fill_pct"], fuller["target"]["settle_s"]) == (50, 0.01)
    overwrite(drive, 12 * MIB, bytes(MIB))
    again = prepare(traintrace, drive)
    assert again["written_bytes"] > 0 and again["raw"]["blank_blocks"] == 0


def with_file_system(_stack, device):
    run([*drives.MAKE_EXT4.split(), device])


def with_swap_signature(_stack, device):
    run(["mkswap", device])


def with_partition_table(_stack, device):
    with open(device, "r+b") as file:
        file.write(drives.ONE_PARTITION)
        file.flush()
        os.fsync(file.fileno())


def mounted(stack, device):
    run(["mount", "-o", "remount,ro", drives.format_and_mount(stack, device)])


def held(stack, device):
    stack.callback(os.close, os.open(device, os.O_RDONLY | os.O_EXCL))


def under_a_loop_device(stack, device):
    drives.attach(stack, device)


@pytest.mark.parametrize("spoil, found", [
    (with_file_system, "(ext4)"), (with_swap_signature, "(swap)"),
    (with_partition_table, "(dos)"), (mounted, "mounted"),
    (held, "program"), (under_a_loop_device, " loop")])
def test_refuses_to_write(traintrace, drive, spoil, found):
    with ExitStack() as stack:
        spoil(stack, drive.device)
        before = digest(drive)
        for command in ("prepare", "replay"):
            errors = traintrace.run(command, TRACE, "--target", drive.device, "--allow-writes",
                                    status=1).stderr
            assert found in errors and "wipefs" in errors
        assert digest(drive) == before


def test_a_mount_point_is_named_as_it_is_spelled(traintrace, drive, tmp_path):
    point = tmp_path / "my - data set"
    point.mkdir()
    with_file_system(None, drive.device)
    with ExitStack() as stack:
        run(["mount", drive.device, point])
        stack.callback(run, ["umount", point])
        assert f"{point} (ext4)" in traintrace.run("prepare", TRACE, "--target", drive.device,
                                                   "--allow-writes", status=1).stderr
        target = traintrace.json("prepare", TRACE, "--target", point)["target"]
        assert target["file_system"] == "ext4"


def test_reads_a_mounted_device_with_a_warning(traintrace, drive):
    with ExitStack() as stack:
        mounted(stack, drive.device)
        warnings = traintrace.json("replay", TRACE, "--target", drive.device, *QUICK)["warnings"]
    assert any(str(drive.device) in text and "mounted" in text for text in warnings)


@pytest.mark.parametrize("arguments, advice", [
    (("prepare",), "--allow-writes"), (("replay", "--fill", "50"), "--allow-writes"),
    (("replay", "--allow-writes", "--level", "file"), "--level block")])
def test_says_what_to_do_and_writes_nothing(traintrace, drive, arguments, advice):
    before = digest(drive)
    assert advice in traintrace.run(*arguments, TRACE, "--target", drive.device, status=1).stderr
    assert digest(drive) == before


def test_a_device_that_vanishes_ends_the_run(traintrace, drive):
    prepare(traintrace, drive)
    start = drive.counters()
    command = [traintrace.path, "replay", TRACE, "--target", drive.device, "--step-time", "1s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as replay:
        # Past the samples, which take 2 MiB.
        assert eventually(lambda: (drive.counters() - start).read_bytes > 3 * MIB)
        replay.send_signal(signal.SIGSTOP)  # so that the next two are one change
        os.truncate(drive.backing, 0)
        run(["losetup", "--set-capacity", drive.device])
        replay.send_signal(signal.SIGCONT)
        output, errors = replay.communicate()
    assert replay.returncode == 1
    assert "NOT VALID" in output and "vanished" in errors
    assert "attached" in traintrace.run("replay", TRACE, "--target", drive.device, status=1).stderr


def test_ballast_fills_a_folder_until_it_is_cleaned(traintrace, loop_devices):
    with drives.fast_drive(64 * MIB) as drive:
        for pct in (50, 75):
            target = traintrace.json("prepare", TRACE, "--target", drive.path,
                                     "--fill", pct)["target"]
            assert target["fill_pct"] == pytest.approx(pct, abs=1)
        assert "noatime" in target["mount_options"].split(",")
        assert not traintrace.json("prepare", TRACE, "--target", drive.path,
                                   "--fill", 75)["written_bytes"]
        assert not traintrace.json("clean", "--target", drive.path)["warnings"]
        assert [path.name for path in drive.path.iterdir()] == ["lost+found"]
