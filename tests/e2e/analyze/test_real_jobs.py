"""Jobs on current libraries, captured live, against what they logged."""

import pytest

from rig.real_jobs import REAL_JOBS, WINDOW_S


def place(job, folder):
    if job.why_unavailable():
        pytest.skip(job.why_unavailable())
    return job.make(folder / "data")


def check(report, truth):
    workload = report["workload"]
    assert workload["step_source"] == "framework"
    assert workload["batch_size"] == truth["batch_size"]
    assert report["step_compute_s"]["mean"] == pytest.approx(truth["mean_compute_s"], rel=0.03)


@pytest.mark.parametrize("name", ["webloader", "token-memmap"])
def test_a_launched_job_has_exactly_its_steps(root, traintrace, folder, out, name):
    """One batches again after its workers. The other has no loader, and evaluates in mid-epoch."""
    job = REAL_JOBS[name]
    truth = job.capture(traintrace, place(job, folder), out).truth
    report = traintrace.json("analyze", out)
    check(report, truth)
    for key in "steps", "epochs", "ranks":
        assert report["workload"][key] == truth[key], key


def test_a_trainer_without_workers_is_understood_from_mid_run(root, traintrace, folder, out):
    job = REAL_JOBS["hf-trainer"].attached
    truth = job.capture_window(traintrace, place(job, folder), out, WINDOW_S).truth
    report = traintrace.json("analyze", out)
    check(report, truth)
    # Each end of the window can cut a step.
    assert report["workload"]["steps"] == pytest.approx(truth["steps"], abs=1)
    assert report["workload"]["whole_epoch"] is False
