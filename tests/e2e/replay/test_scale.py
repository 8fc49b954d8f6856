"""More accelerators than a trace has: -n, scale and sweep."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from rig import drives
from rig.paths import TRACES

TRACE = TRACES / "pytorch-npz.ttr"
DRIVE = "sim:bandwidth=1GB/s"


def test_a_scaled_trace_is_small_and_replays_as_the_options_would(traintrace, tmp_path):
    scaled, again = tmp_path / "scaled.ttr", tmp_path / "again.ttr"
    traintrace.run("scale", TRACE, "-n", 5000, "-g", "h100", "-o", scaled)
    assert scaled.stat().st_size < 1.1 * TRACE.stat().st_size
    before, after = traintrace.json("analyze", TRACE), traintrace.json("analyze", scaled)
    assert (after["workload"]["ranks"], after["accelerator_type"]) == (5000, "h100")
    assert after["step_compute_s"]["mean"] == pytest.approx(
        before["step_compute_s"]["mean"] / 1.94, rel=0.002)
    assert after["file_io"]["read_bytes"] == 5000 * before["file_io"]["read_bytes"]
    assert after["working_set"]["storage_class"] is after["diagnosis"]["bound_by"] is None
    assert after["file_io"]["metadata_ops"] == 5000 * before["file_io"]["metadata_ops"]
    assert after["file_io"]["metadata_ops_per_s"] is None  # only a replay gives its pace
    assert "5,000 h100s" in traintrace.run("analyze", scaled).stdout.splitlines()[0]
    assert "scaled" in traintrace.run("export", scaled, "--format=csv", "-o", "-").stderr

    traintrace.run("scale", scaled, "-n", 9, "-o", again)
    direct = traintrace.json("replay", TRACE, "-n", 9, "-g", "h100", "--target", DRIVE)
    result = traintrace.json("replay", again, "--target", DRIVE)
    assert result["accelerators"] == 9
    assert result["utilization_pct"] == pytest.approx(direct["utilization_pct"], abs=0.01)


def test_clones_read_their_own_data_from_the_drive(traintrace, folder):
    replay = ("replay", TRACES / "fork.ttr", "--target", folder, "--step-time", "1ms")
    one, three = traintrace.json(*replay), traintrace.json(*replay, "-n", 3)
    assert three["data_set"]["files"] == 3 * one["data_set"]["files"]
    assert three["device_read_bytes"] == pytest.approx(3 * one["device_read_bytes"], rel=0.05)


def test_more_workers_get_no_more_from_a_drive_at_its_limit(traintrace):
    result = traintrace.json("replay", TRACES / "persistent.ttr", "-n", 7, "--workers", 6,
                             "--target", "sim:bandwidth=20MB/s,readahead=0")
    fed_pct = 100 * 20e6 / result["needed_read_bytes_per_s"]
    assert result["sustained_utilization_pct"] < fed_pct


def test_a_checkpoint_is_outside_the_sustained_figure(traintrace):
    replay = ("replay", TRACES / "fork.ttr", "-n", 7, "--target", "sim:bandwidth=25MB/s")
    plain, saving = traintrace.json(*replay), traintrace.json(*replay, "--checkpoint", "10MB,5")
    assert saving["sustained_utilization_pct"] == pytest.approx(
        plain["sustained_utilization_pct"], abs=4)


def test_a_sweep_runs_both_sides_of_the_edge(traintrace, tmp_path):
    page = tmp_path / "sweep.html"
    sweep = traintrace.json("sweep", TRACE, "--target", DRIVE, "--html", page)
    most, points = sweep["max_accelerators"], {p["accelerators"]: p for p in sweep["points"]}
    assert points[most]["passed"] and not points[most + 1]["passed"]
    assert most == pytest.approx(1e9 / 0.9 / points[1]["needed_read_bytes_per_s"], abs=1.5)
    assert sweep["limited_by"] == "storage" and page.read_text().count("<svg") >= 2


def test_a_sweep_short_of_room_removes_only_its_own_data_sets(traintrace, loop_devices, idle_job):
    trace = idle_job("1MiB")  # 4 MiB a rank
    with drives.fast_drive(32 << 20) as drive:
        kept = Path(traintrace.json("prepare", trace, "--target", drive.path)["folder"])
        _, used, free = shutil.disk_usage(drive.path)
        sweep = traintrace.json("sweep", trace, "--target", drive.path, "--floor", 0, "--max", 1000)
        assert kept.exists()
    fits = 1 + int(0.9 * free - 0.1 * used) // (4 << 20)  # the first shares what was kept
    assert (sweep["limited_by"], sweep["points"][-1]["accelerators"]) == ("room", fits) and fits > 3


def test_a_sweep_ends_where_its_readers_outgrow_a_folded_data_set(traintrace):
    sweep = traintrace.json("sweep", TRACES / "fork.ttr", "--target", DRIVE, "--dataset-size=2MiB")
    assert sweep["limited_by"] == "room" and "--dataset-size" in " ".join(sweep["warnings"])


def test_a_sweep_that_no_drive_served_gives_no_count(traintrace):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as target:
        sweep = "sweep", TRACES / "fork.ttr", "--target", target, "--steps=3"
        report, text = traintrace.json(*sweep), traintrace.run(*sweep).stdout
    point = report["points"][0]
    assert (report["max_accelerators"], report["limited_by"]) == (0, "not_valid")
    assert "NOT VALID" in text.splitlines()[0]
    assert dict(zip(point["not_valid_codes"], point["not_valid_because"]))["in_memory"] in text


def test_a_drive_that_feeds_none_fails_a_requirement(traintrace):
    sweep = traintrace.json("sweep", TRACE, "--target", "sim:iops=10", "--require", 90, status=3)
    assert sweep["max_accelerators"] == 0


@pytest.mark.parametrize("arguments, cause", [
    (("sweep", TRACE, "--target", "sim:latency=1ms"), "--max"),
    (("replay", TRACES / "tar.ttr", "--target", "sim:", "--workers", 5), "5 workers"),
    (("replay", TRACE, "--target", "sim:", "--pace", "max", "-n", 2), "--pace closed"),
    (("scale", TRACE, "-o", "-"), "-n"),
])
def test_what_cannot_be_asked_is_wrong_usage(traintrace, arguments, cause):
    assert cause in traintrace.run(*arguments, status=2).stderr


def test_a_sweep_goes_by_the_low_end_of_a_range(traintrace, tmp_path):
    """MLPerf's formula leaves out the first batch of each worker, which is much of so few."""
    trace = tmp_path / "unet3d.ttr"
    traintrace.run("synth", "unet3d", "--set", "decode_bytes_per_second=0", "-o", trace)
    sweep = ("sweep", trace, "--steps", 16, "--target", "sim:bandwidth=50GB/s", "--floor", 90)
    report = traintrace.json(*sweep)
    low, high = report["max_accelerators"], report["max_accelerators_at_high_end"]
    verdicts = {point["accelerators"]: point["passed"] for point in report["points"]}
    assert low < high and [verdicts[n] for n in (low, high, high + 1)] == [True, None, False]
    first = traintrace.run(*sweep).stdout.splitlines()[0]
    undecided = next(point for point in report["points"] if point["accelerators"] == low + 1)
    assert re.search(rf" {low} .* {high}\b", first)
    assert undecided["assumptions"][0]["remedy"] in first
    traintrace.run("replay", *sweep[1:-2], "-n", high, "--require", 90, status=3)
