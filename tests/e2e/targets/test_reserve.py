"""No command fills a file system, unless --fill asks for it."""

import os
import shutil

import pytest

from rig import drives
from rig.commands import run

MIB = 1 << 20


@pytest.fixture
def target(loop_devices):
    with drives.fast_drive(32 * MIB) as drive:
        yield drive.path


def full_pct(path):
    _, used, free = shutil.disk_usage(path)
    return 100 * used / (used + free)


def sweep_until_full(traintrace, trace, target):
    sweep = traintrace.json("sweep", trace, "--target", target, "--floor", 0, "--max", 1000)
    assert sweep["limited_by"] == "room", sweep["points"][-1]["not_valid_because"]
    return max(point["target"]["fill_pct"] for point in sweep["points"]), sweep


def test_sweeps_leave_a_tenth_free_however_many_there_are(traintrace, idle_job, target):
    fullest_pct, sweep = sweep_until_full(traintrace, idle_job("512KiB"), target)
    assert 80 < fullest_pct <= 90
    assert "reserve" in " ".join(sweep["warnings"])
    traintrace.run("sweep", idle_job("64KiB"), "--target", target, "--floor", 0, "--max", 1000,
                   status=None)
    assert full_pct(target) <= 90


def test_where_others_have_left_little_a_sweep_takes_half(traintrace, idle_job, target):
    (target / "theirs").write_bytes(bytes(shutil.disk_usage(target).free - 2 * MIB))
    os.sync()
    free_pct = 100 - full_pct(target)
    fullest_pct, sweep = sweep_until_full(traintrace, idle_job("64KiB"), target)
    assert len(sweep["points"]) > 1 and 100 - fullest_pct >= free_pct / 2 - 0.1


def test_only_fill_asks_for_more(traintrace, idle_job, target):
    _, used, free = shutil.disk_usage(target)
    size = int(0.94 * (used + free) - used)
    prepare = ("prepare", idle_job(size // 4), "--target", target)
    for command in (prepare, ("qualify", "--target", target, "--size", size, "--threads", 1)):
        assert "reserve" in traintrace.run(*command, status=1).stderr
    traintrace.run(*prepare, "--fill", 97)
    assert full_pct(target) == pytest.approx(97, abs=0.5)
    assert traintrace.json(*prepare)["written_bytes"] == 0


def test_inodes_have_a_reserve_too(root, traintrace, idle_job):
    with drives.small_disk(64 * MIB) as disk:
        run(["mount", "-o", "remount,nr_inodes=1000", disk])
        prepare = ("prepare", idle_job("4KiB"), "--target", disk, "-n")
        assert " inodes " in traintrace.run(*prepare, 235, status=1).stderr
        traintrace.run(*prepare, 200)
