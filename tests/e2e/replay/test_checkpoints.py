"""The traces of tests/jobs/real/saves.py against what it logged, and --checkpoint's forms."""

import json

import pytest

from rig.judge import judge
from rig.paths import TRACES
from rig.real_jobs import SAVING_JOBS

FOLDER = TRACES / "checkpoints"
NAMES = [job.name for job in SAVING_JOBS]
NPZ = TRACES / "pytorch-npz.ttr"
SLOW = ("--target", "sim:bandwidth=50MB/s,write_bandwidth=20MB/s")  # as tests/bench/checkpointing


def truth_of(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_count_and_bytes_are_exact(traintrace, name):
    trace, truth = FOLDER / f"{name}.ttr", truth_of(name)
    assert all(verdict.right for verdict in judge(traintrace, trace, truth))
    found = traintrace.json("analyze", trace)["checkpoints"]
    assert found["bytes"] == truth["checkpoint_bytes"]
    assert found["blocking"] == ("--background" not in SAVING_JOBS[NAMES.index(name)].options)
    assert found["restored_bytes"] == pytest.approx(2**24 * ("restore_s" in truth), rel=0.01)


# A model has no file system that acts on a rename.
@pytest.mark.parametrize("name", [name for name in NAMES if name != "renamed"])
def test_a_capture_on_a_fast_drive_predicts_the_job_on_a_slow_one(traintrace, name):
    result = traintrace.json("replay", FOLDER / f"{name}.ttr", *SLOW)
    slow = truth_of(name)["on_slow_drive"]
    assert result["valid"]
    assert result["checkpoints"]["mean_save_s"] == pytest.approx(slow["save_s"], rel=0.1)
    assert result["checkpoints"]["mean_restore_s"] == pytest.approx(slow.get("restore_s"), rel=0.1)
    assert result["overall_utilization_pct"] == pytest.approx(slow["overall_utilization_pct"],
                                                              abs=3)


@pytest.mark.parametrize("ranks", [1, 3, 8])
@pytest.mark.parametrize("name", ["dcp-ranks", "dcp-async", "helper"])
def test_a_checkpoint_keeps_its_size_on_any_number_of_ranks(traintrace, name, ranks):
    result = traintrace.json("replay", FOLDER / f"{name}.ttr", *SLOW, "-n", ranks)
    assert result["checkpoints"]["count"] == truth_of(name)["checkpoints"]
    assert result["requested_write_bytes"] == truth_of(name)["checkpoint_bytes"]


def test_shards_are_spread_over_all_ranks_and_a_lone_writer_is_not(traintrace):
    def writes(name, ranks):
        return traintrace.json("replay", FOLDER / f"{name}.ttr", "--target", "sim:readahead=0",
                               "-n", ranks)["device_write_ops"]

    assert writes("dcp-ranks", 8) > 3 * writes("dcp-ranks", 2)
    assert writes("helper", 8) == writes("helper", 1)


@pytest.mark.parametrize("name, options", [("renamed", ()), ("dcp-ranks", ("-n", 3)),
                                           ("safetensors", ())])
def test_they_reach_a_real_drive_and_leave_nothing(traintrace, folder, name, options):
    """Without a sync, only ext4's writing at a rename gets them there."""
    result = traintrace.json("replay", FOLDER / f"{name}.ttr", "--target", folder, *options,
                             "--step-time", "1ms")
    assert result["error"] is None
    assert result["device_write_bytes"] >= 0.7 * truth_of(name)["checkpoint_bytes"]
    assert result["checkpoints"]["synced"] == (name != "renamed")
    assert result["checkpoints"]["restores"] == ("restore_s" in truth_of(name))
    traintrace.run("clean", "--target", folder)
    assert not list(folder.iterdir())


def test_added_shards_are_written_side_by_side(traintrace):
    def saves(how):
        return traintrace.json("replay", NPZ, "--target", "sim:latency=10ms", "-n", 3, "--cache",
                               "direct", "--checkpoint", f"96MiB,16{how}")

    alone, sharded = saves(""), saves(",sharded")
    assert alone["requested_write_bytes"] == sharded["requested_write_bytes"] == 4 * 96 * 2**20
    assert sharded["checkpoints"]["mean_save_s"] < alone["checkpoints"]["mean_save_s"] / 2


@pytest.mark.parametrize("how", ["", ",background", ",background,sharded"])
def test_at_the_shortest_interval_checkpoints_take_one_percent(traintrace, how):
    def replay(every):
        return traintrace.json("replay", NPZ, "--target", "sim:write_bandwidth=100MB/s", "--steps",
                               4000, "--checkpoint", f"50MB,{every}{how}")["checkpoints"]

    interval_s = replay(250)["shortest_interval_s"]
    assert 0.5 < replay(f"{interval_s:.3f}s")["time_pct"] <= 1.1


def test_the_first_line_has_the_share_of_costly_checkpoints(traintrace):
    replay = ("replay", NPZ, "--target", "sim:write_bandwidth=100MB/s", "--checkpoint", "2GB,16")
    result = traintrace.json(*replay)
    assert result["passed"] and result["checkpoints"]["time_pct"] > 95
    first = traintrace.run(*replay).stdout.splitlines()[0]
    assert f"{result['checkpoints']['time_pct']:.1f}%" in first


@pytest.mark.parametrize("text", ["1GB,5,shards", "1GB,5,", "1GB,,sharded", "1GB,sharded"])
def test_another_word_is_wrong_usage(traintrace, text):
    assert "--checkpoint" in traintrace.run("replay", NPZ, *SLOW, "--checkpoint", text,
                                            status=2).stderr


@pytest.mark.parametrize("seconds", [4, 6, 12, 20])
def test_a_checkpoint_that_the_duration_cuts_off_keeps_its_time(traintrace, seconds):
    """It takes 10 s, from 2.8 s on. Its time is not the reads', and is part of the whole run."""
    options = ("replay", NPZ, "--target", "sim:bandwidth=100MB/s", "--checkpoint", "1GB,50")
    cut = traintrace.json(*options, "--duration", f"{seconds}s")
    whole = traintrace.json(*options, "--steps", cut["steps"])
    assert cut["valid"]
    assert cut["sustained_utilization_pct"] == pytest.approx(whole["sustained_utilization_pct"],
                                                             abs=3)
    computed_pct = 100 * cut["steps"] * cut["mean_step_compute_s"] / seconds
    assert cut["overall_utilization_pct"] == pytest.approx(computed_pct, abs=2)


def test_the_wait_for_a_background_checkpoint_that_is_cut_off_keeps_its_time(traintrace):
    result = traintrace.json("replay", NPZ, "--target",
                             "sim:write_bandwidth=1MB/s,write_overlap=100",
                             "--checkpoint", "1GB,5,background", "--duration", "20s")
    assert result["steps"] == 9
    assert result["overall_utilization_pct"] == pytest.approx(100 * 9 * 0.05 / 20, abs=0.1)
    assert result["checkpoints"]["time_pct"] > 85


def test_a_run_that_ends_in_a_long_stall_beside_a_checkpoint_is_not_valid(traintrace):
    options = ("replay", NPZ, "--target", "sim:bandwidth=100MB/s", "--checkpoint",
               "1GB,50,background", "--duration")
    cut, longer = traintrace.json(*options, "10s"), traintrace.json(*options, "30s")
    assert cut["not_valid_codes"] == ["too_few_steps"]
    assert cut["overall_utilization_pct"] == pytest.approx(100 * cut["steps"] * 0.05 / 10, abs=1)
    assert longer["valid"] and longer["sustained_utilization_pct"] < 25
