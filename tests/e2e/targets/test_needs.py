"""needs: each figure lies on the edge between a modelled drive that passes and one that fails."""

import pytest

from rig.paths import TRACES

MODELS = {"least_bandwidth_bytes_per_s": lambda value, better: f"bandwidth={value * better:.0f}",
          "least_iops": lambda value, better: f"iops={value * better:.0f}",
          "greatest_latency_s": lambda value, better: f"latency={value / better * 1e9:.0f}ns"}
FORK = TRACES / "fork.ttr"


def pcts(traintrace, job, model):
    result = traintrace.json("replay", *job, "--target", f"sim:{model}")
    assert result["valid"]
    return result["utilization_range_pct"]


@pytest.mark.parametrize("name, options", [
    ("fork", ["-n", 4]), ("pytorch-npz", ["-g", "h100"]), ("tfdata", ["-n", 4]),
    ("tokens", []), ("checkpoints", []), ("queue", [])])
def test_5_percent_better_passes_and_5_percent_worse_fails(traintrace, name, options):
    job = [TRACES / f"{name}.ttr", *options]
    needs = traintrace.json("needs", *job, "--floor", 80)
    assert needs["valid"] and needs["attainable"] and needs["simulated"]
    for end, figures in ("least", needs), ("greatest", needs["at_high_end"]):
        for key, model in MODELS.items():
            if end == "least" or figures[key] != needs[key]:
                better, same, worse = (pcts(traintrace, job, model(figures[key], by))[end]
                                       for by in (1.05, 1, 0.95))
                assert min(better, same) >= 80 > worse, (end, key)


def test_a_synthetic_workload_needs_its_floors_share_of_its_demand(traintrace, out):
    traintrace.run("synth", "resnet50", "-g", "h100", "-o", out)
    needs = traintrace.json("needs", out, "--steps", 100)
    assert needs["least_bandwidth_bytes_per_s"] == pytest.approx(0.9 * 400 * 114660 / 0.224,
                                                                 rel=0.05)
    assert (needs["metric"], needs["write_bytes_per_day"]) == ("mlperf", 0)


def test_drives_are_counted_for_speed_and_for_room(traintrace):
    job = [FORK, "-n", 8]
    drive = "bandwidth=4MB/s,latency=1ms"
    needs = traintrace.json("needs", *job, "--floor", 80, "--target", f"sim:drives=2,{drive}")
    count = needs["drives_needed"]
    assert needs["drives_limited_by"] == "speed"
    assert (pcts(traintrace, job, f"{drive},drives={count}")["least"] >= 80 >
            pcts(traintrace, job, f"{drive},drives={count - 1}")["least"])
    needs = traintrace.json("needs", *job, "--floor", 80, "--target", "sim:capacity=4MB")
    assert needs["drives_limited_by"] == "capacity"
    for fewer in 0, 1:
        traintrace.run("replay", *job, "--target",
                       f"sim:capacity=4MB,drives={needs['drives_needed'] - fewer}", status=fewer)


def test_no_number_of_slow_drives_hides_their_latency(traintrace):
    needs = traintrace.json("needs", FORK, "--floor", 80, "--target", "sim:latency=1s")
    assert needs["drives_needed"] is None and needs["greatest_latency_s"] < 1


def test_writes_a_day_follow_the_checkpoints(traintrace):
    needs = traintrace.json("needs", FORK, "--floor", 50, "--steps", 200, "--step-time", "100ms",
                            "--checkpoint", "10MB,10")
    checkpoints, seconds = needs["perfect"]["checkpoints"]["count"], needs["perfect"]["duration_s"]
    assert checkpoints in (19, 20) and 20 < seconds < 25
    assert needs["write_bytes_per_day"] == pytest.approx(checkpoints * 10e6 / seconds * 86400,
                                                         rel=0.01)
    assert needs["overall_utilization_pct"] < 50


def test_no_drive_would_do_where_the_loader_is_the_limit(traintrace):
    job = ["needs", FORK, "--speedup", 1000, "--target", "sim:bandwidth=1GB/s"]
    needs = traintrace.json(*job)
    assert needs["valid"] and needs["attainable"] is False
    assert [needs[key] for key in (*MODELS, "drives_needed")] == [None] * 4
    assert "(simulated)" in traintrace.run(*job).stdout.splitlines()[0]


def test_a_result_that_is_not_valid_gives_no_figure(traintrace):
    needs = traintrace.json("needs", FORK, "--floor", 50, "--cache", "warm",
                            "--dataset-size", "1MB")
    assert not needs["valid"] and "folded_warm_cache" in needs["not_valid_codes"]
    assert [needs[key] for key in (*MODELS, "attainable", "write_bytes_per_day")] == [None] * 5


@pytest.mark.parametrize("options", [["--target", "null"], ["--target", "sim:x=1"], ["--floor", 0]])
def test_wrong_usage(traintrace, options):
    assert not traintrace.run("needs", FORK, *options, status=2).stdout


def test_the_option_that_it_names_for_a_trace_without_steps_is_its_own(traintrace):
    trace = TRACES / "not-training-copy.ttr"
    assert "--step-time" in traintrace.run("needs", trace, status=1).stderr
    assert traintrace.json("needs", trace, "--step-time", "10ms")["perfect"]["steps"] > 0


def test_a_report_on_a_strict_copy_does_not_give_the_path_of_a_profile(traintrace, tmp_path):
    profile, copy = tmp_path / "secret.json", tmp_path / "copy.ttr"
    profile.write_bytes((TRACES.parent / "tests/golden/v1-profile.json").read_bytes())
    traintrace.run("anonymize", FORK, "-o", copy)
    for form in (), ("--json",):
        report = traintrace.run("needs", copy, "--target", f"sim:profile={profile}", *form).stdout
        assert "secret" not in report and "iops=499570" in report
