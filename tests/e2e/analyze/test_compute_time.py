"""Compute time behind a GPU's launch queue, and what a replay makes of it."""

import json

import pytest

from rig.gpus import with_counters
from rig.jobs import Dataset, Job
from rig.judge import COMPUTE, judge_figure
from rig.paths import TRACES


def replay(traintrace, trace, target, *options):
    return traintrace.json("replay", trace, "--target", target, *options)


def assumed(result):
    return {each["quantity"]: each for each in result["assumptions"]}


def test_a_fed_job_is_not_bound_by_its_loader(traintrace):
    report = traintrace.json("analyze", TRACES / "gpu-fed.ttr")
    assert report["step_compute_s"]["mean"] == pytest.approx(0.12, rel=0.01)
    assert report["diagnosis"]["bound_by"] == "none"


@pytest.mark.parametrize("name", ["gpu-fed", "gpu-full-queue", "gpu-starved-partly",
                                  "gpu-seldom-item", "gpu-ranks-counted"])
def test_the_model_gives_what_the_job_got(traintrace, name):
    truth = json.loads((TRACES / f"{name}.json").read_text())
    result = replay(traintrace, TRACES / f"{name}.ttr", "sim:")
    assert result["valid"] and "step_compute_s" not in assumed(result)
    assert result["captured"]["model_utilization_pct"] == pytest.approx(truth["utilization_pct"],
                                                                        abs=3)


def test_a_faster_gpu_shortens_the_waits_for_its_queue_too(traintrace):
    result = replay(traintrace, TRACES / "gpu-full-queue.ttr", "sim:", "--speedup", 2)
    assert result["mean_step_compute_s"] == pytest.approx(0.05, rel=0.01)
    assert result["utilization_pct"] > 97


def test_bounds_become_a_range_that_a_step_time_settles(traintrace):
    trace, target = TRACES / "gpu-deep-queue.ttr", "sim:latency=60ms"
    result = replay(traintrace, trace, target)
    told = replay(traintrace, trace, target, "--step-time", "100ms")
    bounds, span = assumed(result)["step_compute_s"], result["utilization_range_pct"]
    assert bounds["least"] < 0.1 < bounds["greatest"] and result["passed"] is None
    assert "step_compute_s" not in assumed(told) and told["passed"] is False
    assert span["least"] < told["utilization_pct"] < span["greatest"]


def test_scaling_a_trace_scales_its_bounds(traintrace, out):
    trace = TRACES / "gpu-starved-item.ttr"
    traintrace.run("scale", trace, "-n", 1, "--speedup", 2, "-o", out)
    before, after = (traintrace.json("analyze", each) for each in (trace, out))
    assert after["step_compute_s"] is None
    assert after["step_compute_bounds_s"] == pytest.approx(
        {end: bound_s / 2 for end, bound_s in before["step_compute_bounds_s"].items()}, rel=0.01)


def test_the_counters_give_a_starved_jobs_compute_time(root, traintrace, latency_drive, out):
    job = Job(Dataset("jpeg", 128, sample_bytes=8000), step_s=0.1, options="--kernels 100")
    with latency_drive(0.08) as drive, with_counters(traintrace) as program:
        folder = job.dataset.make(drive.path / "data")
        drive.chill()
        truth = job.capture(program, folder, out).truth | {"may_be_hidden": [COMPUTE.key]}
    report = traintrace.json("analyze", out)
    assert judge_figure(COMPUTE, truth, report).right
    # A host that stands still leaves bounds. Without the counters, they begin at a launch's time.
    assert report["step_compute_s"] or report["step_compute_bounds_s"]["least"] > 0.08
