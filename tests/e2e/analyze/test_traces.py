"""The traces in traces/, against the truth that their jobs logged."""

import json
import re

import pytest

from rig.judge import judge
from rig.paths import TRACES
from rig.traces import read_trace

TRUTHS = sorted(TRACES.glob("*.json"))


def misses(traintrace, trace, truth):
    verdicts = judge(traintrace, trace, truth)
    assert verdicts
    return {verdict.measure.key: str(verdict) for verdict in verdicts if not verdict.right}


@pytest.mark.parametrize("truth", TRUTHS, ids=lambda path: path.stem)
def test_the_analysis_agrees_with_the_job(traintrace, truth):
    assert not misses(traintrace, truth.with_suffix(".ttr"), json.loads(truth.read_text()))


@pytest.mark.parametrize("key, factor", [("steps", 1.1), ("batch_size", 2), ("ranks", 2),
                                         ("mean_sample_bytes", 1.07), ("mean_compute_s", 1.11),
                                         ("utilization_pct", 0.9)])
def test_the_judge_refuses_a_wrong_figure_even_where_null_would_do(traintrace, key, factor):
    truth = json.loads((TRACES / "fork.json").read_text())
    truth |= {key: truth[key] * factor, "may_be_hidden": [key]}
    assert list(misses(traintrace, TRACES / "fork.ttr", truth)) == [key]


def test_tf_data_on_a_fast_drive_predicts_the_job_on_a_slow_one(traintrace):
    truth = json.loads((TRACES / "tfdata-slow.json").read_text())
    result = traintrace.json("replay", TRACES / "tfdata.ttr", "--target", "sim:bandwidth=22MB/s")
    assert result["utilization_pct"] == pytest.approx(truth["utilization_pct"], abs=3)


@pytest.mark.parametrize("name", ["tfdata-slow", "signals-tfdata", "monitor-tfdata"])
def test_tf_data_on_a_slow_drive_is_bound_by_it(traintrace, name):
    assert traintrace.json("analyze", TRACES / f"{name}.ttr")["diagnosis"]["bound_by"] == "storage"


def test_a_shuffle_buffer_leaves_only_the_mean_sample_size(traintrace):
    report = traintrace.json("analyze", TRACES / "idle-worker.ttr", "--batch-size", 16)
    sizes = report["sample_bytes"]
    assert sizes["min"] == sizes["max"] == pytest.approx(36800, rel=0.01)


def test_steps_that_empty_a_shuffle_buffer_are_said_to_be_missing(traintrace):
    assert "shuffle" in traintrace.run("analyze", TRACES / "shards-no-workers.ttr").stderr


@pytest.mark.parametrize("job, expected", [("tar", None), ("checksum", 0)])
def test_without_steps_large_writes_leave_checkpoints_unknown(traintrace, job, expected):
    found = traintrace.json("analyze", TRACES / f"not-training-{job}.ttr")["checkpoints"]
    assert found["count"] == found["bytes"] == expected


def test_serializing_a_checkpoint_is_not_compute(traintrace):
    report = traintrace.json("analyze", TRACES / "tfdata-compute-checkpoints.ttr")
    assert report["step_compute_s"]["max"] < 2 * report["step_compute_s"]["p50"]


def test_zipped_loaders_are_both_replayed(traintrace):
    result = traintrace.json("replay", TRACES / "zipped.ttr", "--target", "sim:")
    assert result["valid"] and result["requested_read_bytes"] == 2 * 256 * (100_000 + 40_000)


@pytest.mark.parametrize("name, whole", [("zipped", True), ("zipped-longer", False)])
def test_an_epoch_is_whole_only_if_every_zipped_loader_ends(traintrace, name, whole):
    assert traintrace.json("analyze", TRACES / f"{name}.ttr")["workload"]["whole_epoch"] == whole


@pytest.mark.parametrize("name, whole", [("no-workers", True), ("mid-epoch", False)])
def test_the_text_says_when_the_working_set_is_only_the_files_drawn_from(traintrace, name, whole):
    trace = TRACES / f"{name}.ttr"
    assert traintrace.json("analyze", trace)["working_set"]["lower_bound"] != whole
    demand = traintrace.run("analyze", trace).stdout.split("\n\n")[2]
    assert ("epoch" in demand) != whole


def test_zipped_loaders_of_unlike_shapes_are_both_replayed(traintrace):
    report = traintrace.json("analyze", TRACES / "zipped-unlike.ttr")
    result = traintrace.json("replay", TRACES / "zipped-unlike.ttr", "--target", "sim:")
    assert result["valid"] and result["requested_read_bytes"] == 2 * 256 * (100_000 + 40_000)
    assert result["utilization_pct"] == pytest.approx(report["utilization_pct"], abs=3)


@pytest.mark.parametrize("name", ["tfdata-cache", "tfdata-cache-file", "tfdata-checkpoints",
                                  "evaluation-tfdata"])
def test_epochs_from_a_cache_are_said_to_be_missing(traintrace, name):
    warnings = traintrace.run("analyze", TRACES / f"{name}.ttr").stderr
    assert ("cache()" in warnings) == ("cache" in name)


@pytest.mark.parametrize("name", ["mapped-persistent", "mapped-no-workers"])
def test_epochs_whose_pages_were_mapped_already_are_read_again(traintrace, name):
    trace, truth = TRACES / f"{name}.ttr", json.loads((TRACES / f"{name}.json").read_text())
    result = traintrace.json("replay", trace, "--target", "sim:")
    assert result["requested_read_bytes"] == pytest.approx(truth["epochs"] * 230 * 200_000, 0.04)
    done = traintrace.run("replay", trace, "--target", "sim:", "--level", "block", "--json",
                          status=None)
    assert not json.loads(done.stdout)["valid"]


@pytest.mark.parametrize("name", ["file-system-sharing", "queue", "large-log", "idle-persistent",
                                  "workers-evaluate-thread"])
def test_half_the_bandwidth_that_a_job_needs_gives_half_the_utilization(traintrace, name):
    truth = json.loads((TRACES / f"{name}.json").read_text())
    samples = truth["dataset_files"] * truth["epochs"] / truth["steps"]
    needed = samples * truth["mean_sample_bytes"] / truth["mean_compute_s"]
    result = traintrace.json("replay", TRACES / f"{name}.ttr", "--target",
                             f"sim:bandwidth={needed / 2:.0f}B/s,readahead=0")
    assert result["valid"] and result["sustained_utilization_pct"] == pytest.approx(50, abs=4)


@pytest.mark.parametrize("name", ["pool-map", "pool-map-records"])
def test_a_pool_shares_out_its_samples_on_a_slow_drive(traintrace, name):
    """Each of four threads reads two, beside a step of 30 ms and 2 ms of the pool's work."""
    result = traintrace.json("replay", TRACES / f"{name}.ttr", "--target", "sim:latency=10ms")
    assert result["requested_read_bytes"] == 2 * 230 * 100_000
    assert result["utilization_pct"] == pytest.approx(100 * 30 / (30 + 2 + 2 * 10), abs=2)


@pytest.mark.parametrize("name", ["queue-decoding", "uneven-quick-start"])
def test_a_perfect_drive_does_not_help_a_job_that_decodes(traintrace, name):
    captured = traintrace.json("analyze", TRACES / f"{name}.ttr")["utilization_pct"]
    result = traintrace.json("replay", TRACES / f"{name}.ttr", "--target", "sim:")
    assert result["utilization_pct"] == pytest.approx(captured, abs=4)


@pytest.mark.parametrize("name", ["futures-one-ahead", "queue-locked"])
def test_threads_that_never_read_at_once_are_replayed_as_one(traintrace, name):
    """Eight reads of 5 ms, one after another, for each step of 20 ms."""
    result = traintrace.json("replay", TRACES / f"{name}.ttr", "--target", "sim:latency=5ms")
    assert result["sustained_utilization_pct"] == pytest.approx(50, abs=3)
    readers = result["assumptions"][0]
    assert (readers["quantity"], readers["least"], readers["used"]) == ("readers", 1, 1)
    assert result["utilization_range_pct"]["greatest"] > 90 and result["passed"] is None


def test_ending_a_pool_is_no_step(traintrace):
    assert traintrace.json("analyze", TRACES / "futures.ttr")["step_compute_s"]["max"] < 0.06


@pytest.mark.parametrize("name", ["queue-slow-compute", "queue-slow", "futures"])
def test_batches_that_come_together_are_said_to_merge(traintrace, name):
    trace, merged = TRACES / f"{name}.ttr", name == "queue-slow-compute"
    assert ("together" in traintrace.run("analyze", trace).stderr) == merged
    result = traintrace.json("replay", trace, "--target", "sim:", "--step-time", "10ms")
    assert ("ambiguous_steps" in result["not_valid_codes"]) == merged


@pytest.mark.parametrize("name, code", [("workers-evaluate-once", "may_evaluate"),
                                        ("queue-mapped", "mapped_pages")])
def test_steps_or_reads_in_doubt_give_no_valid_result(traintrace, name, code):
    result = traintrace.json("replay", TRACES / f"{name}.ttr", "--target", "sim:")
    assert not result["valid"] and code in result["not_valid_codes"]


def test_a_sweep_that_no_drive_could_pass_says_so(traintrace):
    sweep = "sweep", TRACES / "lightning-no-workers.ttr", "--target", "sim:", "--max", 2
    report = traintrace.json(*sweep)
    assert (report["max_accelerators"], report["limited_by"]) == (0, "loader")
    assert "--floor" in traintrace.run(*sweep).stdout


def test_every_trace_is_described():
    notes = (TRACES / "README.md").read_text()
    assert [path.name for path in TRACES.glob("*.ttr") if f"`{path.name}`" not in notes] == []
    assert sorted(path.with_suffix(".json") for path in TRACES.glob("*.ttr")) == TRUTHS


@pytest.mark.parametrize("truth", TRUTHS, ids=lambda path: path.stem)
def test_every_trace_is_anonymized(traintrace, truth):
    trace = read_trace(traintrace, truth.with_suffix(".ttr"))
    assert trace.header["anonymized"] and "name" not in trace.header["host"]
    assert all(re.fullmatch(r"(/?[0-9a-f]{16})*/?", file["path"]) for file in trace.files.values())
