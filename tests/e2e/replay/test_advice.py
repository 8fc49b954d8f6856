"""A replay's advice, on stored traces: replaying with it must reach the floor."""

import json

import pytest

from rig.paths import TRACES

TRACE = TRACES / "pytorch-npz.ttr"
OPTIONS = {"prefetch": "--prefetch", "workers": "--workers", "cores": "--cores",
           "memory_bytes": "--memory"}


def drive(mb_per_s, ms, speedup=1):
    return f"sim:bandwidth={mb_per_s * speedup}MB/s,latency={ms / speedup}ms"


@pytest.mark.parametrize("trace, limits, options, change", [
    ("pytorch-npz", (5000, 6), (), "workers"),
    ("no-workers", (5000, 3), (), "workers"),
    ("pytorch-npz", (5000, 0), ("--cores", 0.05), "cores"),
    ("pytorch-npz", (50, 0), ("--steps", 300), "memory"),
    ("pytorch-npz", (50, 0), (), "drive"),
    ("pytorch-npz", (3200, 0.08), ("-n", 64), "drive"),
    ("tar", (5000, 70), (), "drive"),  # its workers stream, so more cannot be tried
    ("tfdata", (20, 0), (), "drive"),
])
def test_the_advice_reaches_the_floor(traintrace, trace, limits, options, change):
    replay = ("replay", TRACES / f"{trace}.ttr", *options)
    advice = traintrace.json(*replay, "--target", drive(*limits))["advice"]
    assert advice["change"] == change
    changed = traintrace.json(
        *replay, "--target", drive(*limits, advice["drive_speedup"] or 1),
        *(word for key, option in OPTIONS.items() if advice[key] for word in (option, advice[key])))
    assert changed["sustained_utilization_pct"] >= 90
    assert changed["sustained_utilization_pct"] == pytest.approx(
        advice["utilization_pct"], abs=3 if advice["trial"]["ranks"] < changed["ranks"] else 1.5)


def gil_replay(traintrace, name, *options):
    return traintrace.json("replay", TRACES / "gil" / f"{name}.ttr", "--target", "sim:", *options)


def gil_truth_pct(name):
    return json.loads((TRACES / "gil" / f"{name}.json").read_text())["utilization_pct"]


@pytest.mark.parametrize("trace, options, job", [("prefetch-5", ("--prefetch", 1), "prefetch-1"),
                                                 ("prefetch-5", ("--prefetch", 5), "prefetch-5"),
                                                 ("one-core", ("--cores", 2), "two-cores")])
def test_waits_for_the_gil_are_found_anew(traintrace, trace, options, job):
    result = gil_replay(traintrace, trace, *options)
    assert result["utilization_pct"] == pytest.approx(gil_truth_pct(job), abs=3)
    assert not result["assumptions"]


def test_a_capture_in_which_none_wanted_the_gil_leaves_it_open(traintrace):
    result = gil_replay(traintrace, "prefetch-1", "--prefetch", 5)
    assert [(each["quantity"], each["least"], each["greatest"])
            for each in result["assumptions"]] == [("gil_held_share", 0, 1)]
    assert result["mlperf_range_pct"]["least"] == pytest.approx(gil_truth_pct("prefetch-5"), abs=3)
    assert result["passed"] is None


@pytest.mark.parametrize("trace, change", [("prefetch-1", "workers"), ("prefetch-5", "workers"),
                                           ("released", "prefetch"), ("one-core", "cores")])
def test_the_advice_holds_if_the_workers_may_keep_the_gil(traintrace, trace, change):
    advice = gil_replay(traintrace, trace)["advice"]
    assert advice["change"] == change and advice["least_pct"] >= 90
    assert gil_replay(traintrace, trace, OPTIONS[change], advice[change])["passed"]


def test_it_holds_at_the_low_end_of_any_range(traintrace):
    replay = ("replay", TRACES / "pytorch-npz.ttr", "--target", "sim:", "-n", 4)
    short = traintrace.json(*replay, "--cores", 0.2)
    assert [each["quantity"] for each in short["assumptions"]] == ["exchange_cores"]
    assert traintrace.json(*replay, "--cores", short["advice"]["cores"])["passed"]


def test_a_part_of_an_epoch_says_nothing_of_memory(traintrace):
    advice = traintrace.json("replay", TRACES / "mid-epoch.ttr", "--steps", 1000,
                             "--target", drive(0.5, 0))["advice"]
    assert (advice["change"], advice["later_epochs_memory_bytes"]) == ("drive", None)


def test_it_is_the_last_line_of_text_and_page(traintrace, tmp_path):
    page = tmp_path / "replay.html"
    last = traintrace.run("replay", TRACE, "--target", drive(5000, 6),
                          "--html", page).stdout.splitlines()[-1]
    assert last.startswith("Advice: 4 workers") and last in page.read_text()


def test_there_is_none_without_a_valid_utilization_or_in_a_sweep(traintrace):
    for options in ("--cache", "warm"), ("--pace", "max"):
        result = traintrace.json("replay", TRACE, "--target", drive(50, 0), *options)
        assert result["advice"] is None
    points = traintrace.json("sweep", TRACE, "--target", drive(200, 0))["points"]
    assert [point["advice"] for point in points] == [None] * len(points)


def test_a_real_drive_is_not_read_for_it(traintrace, latency_drive):
    with latency_drive(0.004) as slow:
        replay = (TRACES / "no-workers.ttr", "--target", slow.path)
        traintrace.run("prepare", *replay)
        slow.chill()
        before = slow.counters()
        result = traintrace.json("replay", *replay, "--steps", 16)
        assert (slow.counters() - before).read_bytes == pytest.approx(
            result["device_read_bytes"], rel=0.02)
    if not result["valid"]:
        pytest.skip("the host was too busy for a valid result")
    assert result["advice"]["trial"]["utilization_pct"] == pytest.approx(
        result["sustained_utilization_pct"], abs=5)
