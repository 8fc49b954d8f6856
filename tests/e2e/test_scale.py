"""More accelerators than a trace has: -n, scale and sweep."""

import pytest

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


def test_a_sweep_runs_both_sides_of_the_edge(traintrace, tmp_path):
    page = tmp_path / "sweep.html"
    sweep = traintrace.json("sweep", TRACE, "--target", DRIVE, "--html", page)
    most, points = sweep["max_accelerators"], {p["accelerators"]: p for p in sweep["points"]}
    assert points[most]["passed"] and not points[most + 1]["passed"]
    assert most == pytest.approx(1e9 / 0.9 / points[1]["needed_read_bytes_per_s"], abs=1.5)
    assert sweep["limited_by"] == "storage" and page.read_text().count("<svg") >= 2


def test_a_drive_that_feeds_none_fails_a_requirement(traintrace):
    sweep = traintrace.json("sweep", TRACE, "--target", "sim:iops=10", "--require", 90, status=3)
    assert sweep["max_accelerators"] == 0


@pytest.mark.parametrize("arguments, cause", [
    (("sweep", TRACE, "--target", "sim:latency=1ms"), "--max"),
    (("replay", TRACES / "tar.ttr", "--target", "sim:", "--workers", 5), "streams its own files"),
    (("replay", TRACE, "--target", "sim:", "--pace", "max", "-n", 2), "closed loop"),
    (("scale", TRACE, "-o", "-"), "-n"),
])
def test_what_cannot_be_asked_is_wrong_usage(traintrace, arguments, cause):
    assert cause in traintrace.run(*arguments, status=2).stderr
