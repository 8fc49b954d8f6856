"""The traces of jobs on real libraries, against all that those jobs logged."""

import json
import re

import pytest

from rig.judge import judge
from rig.paths import TRACES
from rig.real_jobs import REAL_JOBS
from rig.traces import read_trace

FOLDER = TRACES / "libraries"
NAMES = sorted(path.stem for path in FOLDER.glob("*.ttr"))
LAUNCHED = [name for name in NAMES if name in REAL_JOBS]


def trace(name):
    return FOLDER / f"{name}.ttr"


def truth(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def replay(traintrace, name, target):
    done = traintrace.run("replay", trace(name), "--target", target, "--json", status=None)
    return json.loads(done.stdout)


def test_every_job_has_a_trace():
    assert set(LAUNCHED) == set(REAL_JOBS)


@pytest.mark.parametrize("name", NAMES)
def test_the_analysis_agrees_with_the_job(traintrace, name):
    verdicts = judge(traintrace, trace(name), truth(name))
    assert verdicts
    assert not {verdict.measure.key: str(verdict) for verdict in verdicts if not verdict.right}


@pytest.mark.parametrize("name", NAMES)
def test_measured_steps_are_exact(traintrace, name):
    report, logged = traintrace.json("analyze", trace(name)), truth(name)
    assert (report["workload"]["step_source"] == "framework") == (
        name not in ("jax-queue", "eval-workers-marked"))
    assert report["step_compute_s"]["mean"] == pytest.approx(logged["mean_compute_s"], rel=0.03)
    if name in LAUNCHED:
        assert report["workload"]["steps"] == logged["steps"]
        assert report["workload"]["dataset_bytes"] == logged["dataset_bytes"]


@pytest.mark.parametrize("name, whole", [("hf-trainer", False), ("token-memmap", False),
                                         ("segmentation", False), ("zarr-attached", False),
                                         ("zarr", True), ("webloader", True), ("pool-imap", True)])
def test_a_job_that_stops_early_or_draws_again_has_not_seen_its_data_set(traintrace, name, whole):
    assert traintrace.json("analyze", trace(name))["workload"]["whole_epoch"] is whole


@pytest.mark.parametrize("name", NAMES)
def test_no_job_passes_on_a_drive_that_is_far_too_slow(traintrace, name):
    result = replay(traintrace, name, "sim:bandwidth=100kB/s")
    assert result["passed"] is False
    assert result["not_valid_codes"] == ["untimed_reads"] * (name == "hf-all-at-once")


def test_a_shard_that_the_trainer_waited_for_is_needed_whole(traintrace):
    [drive] = [each for each in truth("shard-by-shard")["slow_drives"] if "latency_s" not in each]
    result = replay(traintrace, "shard-by-shard", f"sim:bandwidth={drive['bandwidth_bytes_per_s']}")
    assert "batches_ready" not in [each["quantity"] for each in result["assumptions"]]
    assert result["utilization_pct"] == pytest.approx(drive["utilization_pct"], abs=3)


@pytest.mark.parametrize("name", ["zarr", "worker-threads", "torchdata-nodes", "hf-streaming",
                                  "webloader", "jsonl-packing", "hdf5-saves", "shard-by-shard",
                                  "keras-fit", "worker-commands", "asyncio-reads", "arrow-scanner",
                                  "retrieval"])
def test_a_fast_capture_predicts_the_job_where_reads_take_far_longer_than_calls(traintrace, name):
    """The model has no time for system calls, which count on drives of a few milliseconds."""
    [drive] = [each for each in truth(name)["slow_drives"] if "latency_s" in each]
    result = replay(traintrace, name, f"sim:latency={drive['latency_s'] * 1e6:.0f}us")
    assert result["valid"]
    assert result["utilization_pct"] == pytest.approx(drive["utilization_pct"], abs=3)


def test_one_late_close_does_not_make_streams_of_files_that_are_read_at_once(traintrace):
    name = "hf-small-shards-late-close"
    [drive] = [each for each in truth(name)["slow_drives"] if "latency_s" in each]
    result = replay(traintrace, name, f"sim:latency={drive['latency_s']}s")
    ends = result["mlperf_range_pct"]
    assert ends["least"] < drive["utilization_pct"] < ends["greatest"]


def test_workers_that_inherit_a_mapping_share_its_readahead(traintrace):
    """With an open file each, they would be 14 points too fast."""
    [drive] = [each for each in truth("inherited-memmap")["slow_drives"] if "latency_s" in each]
    result = replay(traintrace, "inherited-memmap", f"sim:latency={drive['latency_s'] * 1e6:.0f}us")
    assert result["utilization_pct"] == pytest.approx(drive["utilization_pct"], abs=4)


@pytest.mark.parametrize("name", NAMES)
def test_every_trace_is_anonymized(traintrace, name):
    found = read_trace(traintrace, trace(name))
    assert found.header["anonymized"] and "name" not in found.header["host"]
    assert all(re.fullmatch(r"(/?[0-9a-f]{16})*/?", file["path"]) for file in found.files.values())


def test_pages_that_were_mapped_before_a_window_widen_its_range(traintrace):
    [drive] = [each for each in truth("hf-trainer")["slow_drives"] if "latency_s" in each]
    launched, attached = (replay(traintrace, name, f"sim:latency={drive['latency_s'] * 1e6:.0f}us")
                          for name in ("hf-trainer", "hf-trainer-attached"))
    assert [each["quantity"] for each in attached["assumptions"]] == ["unseen_read_share"]
    assert attached["mlperf_range_pct"]["least"] < drive["utilization_pct"]
    assert not launched["assumptions"]
