"""The fault matrix of the commands that write on a target: no half-made data set is trusted."""

import json
import os
import shutil

import pytest

from rig import drives, faults
from rig.paths import TRACES

STORE = "traintrace-data"
TRACE = TRACES / "fork.ttr"
QUICK = ("--steps", 8, "--step-time", "1ms")
# The target comes last.
PREPARERS = {
    "prepare": ("prepare", TRACE, "--json", "--target"),
    "replay": ("replay", TRACE, *QUICK, "--json", "--target"),
    "sweep": ("sweep", TRACE, *QUICK, "--max", 1, "--json", "--target"),
    "export": ("export", TRACE, "--format", "fio", "-o", os.devnull, "--json", "--target"),
}
QUALIFY = ("qualify", "--size", "1MiB", "--threads", 1, "--json", "--target")
COMMANDS = {**PREPARERS, "qualify": QUALIFY}


def data_files(target):
    return [path for path in (target / STORE).glob("*/d*/f*") if path.is_file()]


def assert_prepare_mends(traintrace, target):
    """By what the drive holds, where a block that was never written reads as zeroes."""
    report = traintrace.json("prepare", TRACE, "--target", target)
    total_bytes = 0
    for path in data_files(target):
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            data = file.read()
        assert bytes(512) not in data, path
        total_bytes += len(data)
    assert total_bytes == report["bytes"] > 0


def assert_clean_leaves_the_users_file(traintrace, target):
    if (target / STORE).exists():
        traintrace.run("clean", "--target", target)
    assert [path.name for path in target.iterdir() if path.name != "lost+found"] == ["mine"]
    assert (target / "mine").read_text() == "mine"


def assert_failed(result, *causes):
    """A result that it still prints must carry the cause."""
    report = json.loads(result.stdout) if result.stdout else {}
    assert not report.get("valid") and not report.get("passed")
    assert any(cause in report.get("error", result.stderr) for cause in causes), result


@pytest.fixture
def target(folder):
    (folder / "mine").write_text("mine")
    return folder


@pytest.fixture
def drive(latency_drive):
    with latency_drive(0, 32 << 20) as made:
        (made.path / "mine").write_text("mine")
        made.chill()
        yield made


@pytest.mark.parametrize("name", ["prepare", "replay"])
def test_a_kill_at_any_change(traintrace, target, name):
    for point in faults.points(traintrace, *COMMANDS[name], target, under=target):
        shutil.rmtree(target / STORE, ignore_errors=True)
        point.kill(traintrace, *COMMANDS[name], target)
        assert_prepare_mends(traintrace, target)
        assert_clean_leaves_the_users_file(traintrace, target)


def test_a_kill_at_any_change_of_qualify(traintrace, target):
    """It runs a disturbed test again, so the run that was counted may have had more calls."""
    points, kills = faults.points(traintrace, *QUALIFY, target, under=target), 0
    for point in points:
        shutil.rmtree(target / STORE, ignore_errors=True)
        kills += point.kill_if_reached(traintrace, *QUALIFY, target)
        assert not traintrace.json(*QUALIFY, target)["error"], point
        assert_clean_leaves_the_users_file(traintrace, target)
    assert kills > len(points) / 2


def test_one_failed_call_while_preparing(traintrace, target):
    for point in faults.points(traintrace, *PREPARERS["prepare"], target, under=target,
                               calls="write,pwrite64,fsync,syncfs,mkdirat"):
        shutil.rmtree(target / STORE, ignore_errors=True)
        assert_failed(point.fail(traintrace, *PREPARERS["prepare"], target), "Input/output error")
        assert_prepare_mends(traintrace, target)
        assert_clean_leaves_the_users_file(traintrace, target)


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("pages", [1, 2, 64])
def test_a_full_target_is_left_as_it_was(root, traintrace, name, pages):
    with drives.small_disk(pages * os.sysconf("SC_PAGESIZE")) as disk:
        (disk / "mine").write_text("mine")
        assert_failed(traintrace.run(*COMMANDS[name], disk, status=1),
                      "No space left", "reserve")
        assert os.listdir(disk) == ["mine"]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_drive_that_fails_writes(traintrace, drive, name):
    with drive.failing("write"):
        assert_failed(traintrace.run(*COMMANDS[name], drive.path, status=1), "Input/output error")
    assert_clean_leaves_the_users_file(traintrace, drive.path)


@pytest.mark.parametrize("name", ["prepare", "replay"])
def test_a_data_set_that_only_reached_the_page_cache(traintrace, drive, name):
    # With the store and the manifest in place, no failure shows before the last sync.
    traintrace.run(*PREPARERS["prepare"], drive.path)
    for path in data_files(drive.path):
        path.unlink()
    drive.chill()
    with drive.failing("write"):
        assert_failed(traintrace.run(*PREPARERS[name], drive.path, status=1), "Input/output error")
    assert_prepare_mends(traintrace, drive.path)


def test_a_data_set_whose_blocks_were_reserved_and_never_written(traintrace, target):
    # As a kill leaves it, if the power or the drive fails before the pages are written out.
    (last_call,) = faults.points(traintrace, *PREPARERS["prepare"], target, under=target,
                                 calls="syncfs")
    shutil.rmtree(target / STORE)
    last_call.kill(traintrace, *PREPARERS["prepare"], target)
    path = max(data_files(target), key=os.path.getsize)
    size_bytes = path.stat().st_size
    with open(path, "wb") as file:
        os.posix_fallocate(file.fileno(), 0, size_bytes)
    assert_prepare_mends(traintrace, target)


@pytest.mark.parametrize("name", ["replay", "sweep"])
@pytest.mark.parametrize("options", [(), ("--cache", "direct"), ("--engine", "threads")], ids=str)
def test_a_drive_that_fails_reads(traintrace, drive, name, options):
    traintrace.run(*PREPARERS["prepare"], drive.path)
    with drive.failing("read"):
        result = traintrace.run(*PREPARERS[name], drive.path, *options, status=1)
    assert_failed(result, "Input/output error")
    assert traintrace.json("prepare", TRACE, "--target", drive.path)["written_bytes"] == 0


def test_a_drive_that_fails_a_checkpoint(traintrace, drive):
    options = (drive.path, "--checkpoint", "1MiB,2")
    traintrace.run(*PREPARERS["replay"], *options)
    with drive.failing("write"):
        assert_failed(traintrace.run(*PREPARERS["replay"], *options, status=1),
                      "Input/output error")


def test_a_raw_device_is_filled_again_after_each_fault(traintrace, latency_drive):
    with latency_drive(0, 32 << 20, raw=True) as drive:
        command = (*PREPARERS["prepare"], drive.device, "--allow-writes")
        with drive.failing("write"):
            assert_failed(traintrace.run(*command, status=1), "Input/output error")
        faults.Point("pwrite64", 2).kill(traintrace, *command)
        report = json.loads(traintrace.run(*command).stdout)
        assert report["written_bytes"] >= report["raw"]["range_bytes"] > 0
