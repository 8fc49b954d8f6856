"""Passes of evaluation in a replay."""

import json

import pytest

from rig import hosts
from rig.paths import TRACES

LIGHTNING, TOKENS, WORKERS = (TRACES / "libraries" / f"{name}.ttr"
                              for name in ("lightning-fit", "token-memmap", "eval-workers"))
FAST, SLOW = "sim:latency=100us", "sim:latency=20ms"


def replay(traintrace, trace, *options, target=FAST):
    return traintrace.json("replay", trace, "--target", target, *options)


@pytest.mark.parametrize("trace", [LIGHTNING, TOKENS, WORKERS], ids=lambda path: path.stem)
def test_every_pass_of_the_job_is_replayed(traintrace, trace):
    truth, result = json.loads(trace.with_suffix(".json").read_text()), replay(traintrace, trace)
    assert result["valid"] and result["evaluation"]["passes"] == truth["evaluation_passes"]
    assert result["steps"] == truth["steps"]
    assert result["utilization_pct"] == pytest.approx(truth["utilization_pct"], abs=3)


@pytest.mark.parametrize("level", ["file", "block"])
@pytest.mark.parametrize("name", ["libraries/eval-workers", "libraries/token-memmap",
                                  "evaluation-mid-epoch", "evaluation-thread",
                                  "evaluation-tfdata-mid-epoch"])
def test_the_drive_gives_what_it_gave_the_job(traintrace, name, level):
    result = replay(traintrace, TRACES / f"{name}.ttr", "--level", level)
    assert result["device_read_bytes"] == pytest.approx(result["captured"]["device_read_bytes"],
                                                        rel=0.01)


def test_a_pass_takes_the_time_that_the_drive_makes_it(traintrace):
    """Two workers read 32 files each, in two requests a file. 16 batches compute for 14 ms."""
    fast, slow = (replay(traintrace, WORKERS, target=target) for target in (FAST, SLOW))
    assert fast["evaluation"]["duration_s"] == pytest.approx(2 * 16 * 0.014, abs=0.15)
    assert slow["evaluation"]["duration_s"] == pytest.approx(2 * 32 * 2 * 0.02, abs=0.3)


def test_it_counts_in_the_overall_figure_alone(traintrace):
    result = replay(traintrace, TOKENS, target=SLOW)
    compute_s = result["steps"] * result["mean_step_compute_s"]
    training_s = result["duration_s"] - result["evaluation"]["duration_s"]
    assert result["overall_utilization_pct"] == pytest.approx(
        100 * compute_s / result["duration_s"], rel=0.02)
    assert result["utilization_pct"] == pytest.approx(100 * compute_s / training_s, rel=0.02)
    assert result["read_bytes_per_s"] == pytest.approx(
        result["needed_read_bytes_per_s"] * result["sustained_utilization_pct"] / 100, rel=0.02)
    assert result["overall_read_bytes_per_s"] == pytest.approx(
        result["requested_read_bytes"] / result["duration_s"])
    assert training_s < 0.95 * result["duration_s"]


@pytest.mark.parametrize("options, passes, copies", [
    (["--steps", 27], 1, 1), (["--steps", 28], 2, 1), (["--steps", 140], 6, 1), (["-n", 3], 3, 3),
    (["--duration", "2s"], 2, 1), (["--dataset-size", "1MiB"], 3, 1), (["--workers", 4], 3, 1),
    (["--step-time", "1ms"], 3, 1)])
def test_a_variation_has_the_passes_that_fall_due(traintrace, options, passes, copies):
    """A sanity check, and a pass after each 28 steps. All read the same files."""
    pass_bytes = replay(traintrace, LIGHTNING)["evaluation"]["requested_read_bytes"] / 3
    evaluation = replay(traintrace, LIGHTNING, *options)["evaluation"]
    assert evaluation["passes"] == passes
    assert evaluation["requested_read_bytes"] == passes * copies * pass_bytes


@pytest.mark.parametrize("memory, cold_passes", [("2MiB", 2), ("1GiB", 1)])
def test_it_has_the_memory_that_the_training_leaves(traintrace, memory, cold_passes):
    fast_s, cold_s = (replay(traintrace, WORKERS, target=target)["evaluation"]["duration_s"] / 2
                      for target in (FAST, SLOW))
    evaluation = replay(traintrace, WORKERS, "--memory", memory, target=SLOW)["evaluation"]
    assert evaluation["duration_s"] == pytest.approx(
        cold_passes * cold_s + (2 - cold_passes) * fast_s, rel=0.05)


@pytest.mark.parametrize("name, known", [("lightning-fit", False), ("hdf5-saves", True)])
def test_a_sweep_gives_no_figure_of_the_whole_run_that_lacks_it(traintrace, name, known):
    point = traintrace.json("sweep", TRACES / "libraries" / f"{name}.ttr", "--max", 1,
                            "--target", "sim:capacity=1GB")["points"][0]
    assert [figure is not None for figure in (
        point["overall_utilization_pct"], point["drive_writes_per_day"],
        point["checkpoints"]["time_pct"])] == [known] * 3


def test_wear_and_the_cost_of_checkpoints_are_over_its_time_too(traintrace):
    result = replay(traintrace, LIGHTNING, target="sim:bandwidth=20MB/s,capacity=1GB")
    saves, whole_s = result["checkpoints"], result["duration_s"]
    assert result["drive_writes_per_day"] == pytest.approx(
        result["requested_write_bytes"] / 1e9 * 86400 / whole_s, rel=0.01)
    assert saves["time_pct"] == pytest.approx(
        100 * saves["count"] * saves["mean_duration_s"] / whole_s, rel=0.01)


def test_needs_gives_the_figures_of_a_replay_that_has_it(traintrace):
    needs = traintrace.json("needs", LIGHTNING)
    edge, perfect = (replay(traintrace, LIGHTNING, target=target) for target in (
        f"sim:bandwidth={needs['least_bandwidth_bytes_per_s']:.0f}", "sim:"))
    assert needs["overall_utilization_pct"] == pytest.approx(edge["overall_utilization_pct"])
    assert needs["write_bytes_per_day"] == pytest.approx(
        perfect["device_write_bytes"] * 86400 / perfect["duration_s"])


def test_the_drives_that_are_needed_hold_its_files_too(traintrace):
    both_bytes = replay(traintrace, WORKERS, "--steps", 26)["device_read_bytes"]
    needs = traintrace.json("needs", WORKERS, "--target", f"sim:capacity={both_bytes // 19}")
    assert (needs["drives_needed"], needs["drives_limited_by"]) == (20, "capacity")


def test_a_job_without_it_has_none(traintrace):
    assert replay(traintrace, TRACES / "fork.ttr")["evaluation"] is None


def test_a_strict_copy_keeps_it(traintrace, out):
    traintrace.run("anonymize", WORKERS, "-o", out)
    assert replay(traintrace, out)["evaluation"] == pytest.approx(
        replay(traintrace, WORKERS)["evaluation"], rel=0.05)


def test_its_files_are_a_data_set_of_their_own(traintrace, tmp_path):
    plan = traintrace.json("prepare", WORKERS, "--target", tmp_path, "--dry-run")
    prepared = traintrace.json("prepare", WORKERS, "--target", tmp_path)
    assert plan["write_bytes"] == prepared["bytes"] + prepared["evaluation_data_set"]["bytes"]
    truth = json.loads(WORKERS.with_suffix(".json").read_text())
    assert (prepared["files"], prepared["evaluation_data_set"]["files"]) == \
        (truth["dataset_files"], 64)
    result = replay(traintrace, WORKERS, "--steps", 26, "--step-time", "1ms", target=tmp_path)
    assert result["data_set"]["written_bytes"] == 0
    assert result["evaluation_data_set"]["written_bytes"] == 0
    assert result["evaluation"]["requested_read_bytes"] == prepared["evaluation_data_set"]["bytes"]
    traintrace.run("clean", "--target", tmp_path)
    assert not list(tmp_path.iterdir())


def test_where_it_cannot_be_prepared_the_training_still_has_its_result(traintrace, tmp_path):
    prepared = traintrace.json("prepare", WORKERS, "--target", tmp_path)
    folder = prepared["evaluation_data_set"]["folder"]
    (tmp_path / folder).rename(tmp_path / "moved")
    (tmp_path / folder).write_text("in the way")
    result = replay(traintrace, WORKERS, "--steps", 26, "--step-time", "1ms", target=tmp_path)
    assert result["steps"] == 26 and result["utilization_pct"] > 0
    assert result["evaluation"] is result["overall_utilization_pct"] is None


def test_hosts_share_it(traintrace):
    if not hosts.TRAINTRACE_MPI.exists():
        pytest.skip("traintrace-mpi is not built; install libopenmpi-dev and build again")
    words = ("replay", LIGHTNING, "--target", SLOW, "-n", 3)
    assert hosts.report([words] * 2)["evaluation"] == pytest.approx(
        traintrace.json(*words)["evaluation"], rel=0.01)
