"""A trainer's waits for its loader's threads, which a slow drive takes out of its steps."""

import json

import pytest

from rig.paths import TRACES

THREADS = TRACES / "libraries" / "torchdata-nodes-contended.ttr"


def spared_pct(result):
    """By how much of the job's compute time the replay's steps were shorter."""
    busy_share = result["utilization_pct"] / 100
    compute_s = sum(result["stall_s"].values()) * busy_share / (1 - busy_share)
    return 100 * (1 - compute_s / (result["steps"] - 1) / result["mean_step_compute_s"])


@pytest.mark.parametrize("key, limit", [("bandwidth", "bandwidth_bytes_per_s"),
                                        ("latency", "latency_s")])
def test_a_capture_whose_threads_held_each_other_up_predicts_the_job(traintrace, key, limit):
    drives = json.loads(THREADS.with_suffix(".json").read_text())["slow_drives"]
    [drive] = [each for each in drives if limit in each]
    result = traintrace.json("replay", THREADS, "--target",
                             f"sim:{key}={drive[limit]}{'s' * (key == 'latency')}")
    assert result["not_valid_codes"] == []
    assert result["utilization_pct"] == pytest.approx(drive["utilization_pct"], abs=2)
    assert spared_pct(result) > 5


def test_the_drive_does_not_make_two_results_unlike(traintrace):
    fast, slow = (traintrace.json("replay", THREADS, "--target", f"sim:bandwidth={rate}")
                  for rate in ("1GB/s", "2MB/s"))
    assert fast["mean_step_compute_s"] == slow["mean_step_compute_s"]


@pytest.mark.parametrize("name", ["libraries/lmdb", "libraries/keras-sequence"])
def test_waits_that_did_not_lengthen_a_step_do_not_shorten_it(traintrace, name):
    """The first trainer polls until a time, and TensorFlow's threads do the second one's work."""
    result = traintrace.json("replay", TRACES / f"{name}.ttr", "--target", "sim:bandwidth=2MB/s")
    assert spared_pct(result) == pytest.approx(0, abs=0.5)


def test_waits_that_other_programs_caused_stay(traintrace):
    """This trainer waited for a core half of the time, and its loader ran for 3% of it."""
    result = traintrace.json("replay", TRACES / "futures.ttr", "--target", "sim:bandwidth=10MB/s")
    assert spared_pct(result) < 3.5


@pytest.mark.parametrize("target", ["sim:bandwidth=3MB/s", "sim:latency=22ms"])
def test_the_ends_of_a_speed_up_are_spared_as_that_speed_up_is(traintrace, target):
    replay = ("replay", THREADS, "--target", target)
    ends = traintrace.json(*replay, "-g", "a100", "--captured-on", "h100")["speedup_range"]
    fastest = traintrace.json(*replay, "--speedup", ends["greatest"])
    assert ends["sustained_pct_at_greatest"] == pytest.approx(
        fastest["sustained_utilization_pct"], abs=3)


@pytest.mark.parametrize("name", ["retrieval", "torchdata-nodes-contended", "zarr"])
def test_the_ceiling_does_not_depend_on_the_drive(traintrace, name):
    trace = TRACES / "libraries" / f"{name}.ttr"
    perfect, slow = (traintrace.json("replay", trace, "--target", sim)
                     for sim in ("sim:", "sim:bandwidth=2MB/s"))
    assert slow["ceiling_pct"] == pytest.approx(perfect["utilization_pct"], abs=1)
