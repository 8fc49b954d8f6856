"""A real PyTorch job, captured with no marks, against the truth that it logged.

Only what a busy machine cannot change is checked here; tests/bench/accuracy judges timing.
"""

import pytest

WORKLOAD_COUNTS = ("ranks", "workers_per_rank", "prefetch_batches", "batch_size", "steps",
                   "epochs", "dataset_files", "dataset_bytes")


@pytest.fixture(scope="module", params=["npz_capture", "jpeg_capture"])
def capture(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def analysis(traintrace, capture):
    return traintrace.json("analyze", capture.trace)


def bytes_trained_on(truth):
    return truth["dataset_bytes"] * truth["epochs"]


def test_the_trace_is_whole(traintrace, capture, analysis):
    traintrace.run("verify", capture.trace)
    assert analysis["complete"]
    assert analysis["lost_events"] == 0


def test_the_workload_is_found_exactly(capture, analysis):
    found = {key: analysis["workload"][key] for key in WORKLOAD_COUNTS}
    assert found == {key: capture.truth[key] for key in WORKLOAD_COUNTS}


def test_sample_sizes(capture, analysis):
    sizes = analysis["sample_bytes"]
    assert sizes["mean"] == pytest.approx(capture.truth["mean_sample_bytes"], rel=0.03)
    assert sizes["min"] < sizes["mean"] < sizes["max"]


def test_both_layers_saw_every_epoch(traintrace, capture, fast_drive):
    analysis = traintrace.json("analyze", capture.trace, "--path", fast_drive.path)
    assert analysis["file_io"]["read_bytes"] >= 0.97 * bytes_trained_on(capture.truth)
    assert analysis["block_io"]["read_bytes"] >= bytes_trained_on(capture.truth)


def test_a_narrow_modelled_drive_sets_the_pace(traintrace, capture, analysis):
    # The drive takes ten times a step's period to deliver a batch, so nothing else matters.
    batch_s = 10 * analysis["step_period_s"]["mean"]
    batch_bytes = bytes_trained_on(capture.truth) / capture.truth["steps"]
    target = f"sim:bandwidth={batch_bytes / batch_s / 1e6:.6f}MB/s"
    result = traintrace.json("replay", capture.trace, "--target", target)
    # Loose, since the uncounted first step leaves other workers' batches nearly read.
    expected_pct = 100 * analysis["step_compute_s"]["mean"] / batch_s
    assert result["utilization_pct"] == pytest.approx(expected_pct, rel=0.25)
    assert result["ceiling_pct"] > result["utilization_pct"]


def test_a_replay_reads_from_the_drive_what_the_job_did(traintrace, capture, fast_drive, folder):
    captured = traintrace.json("analyze", capture.trace, "--path", fast_drive.path)
    traintrace.run("prepare", capture.trace, "--target", folder)
    before = fast_drive.counters()
    result = traintrace.json("replay", capture.trace, "--target", folder)
    read_bytes = (fast_drive.counters() - before).read_bytes

    assert read_bytes == pytest.approx(captured["block_io"]["read_bytes"], rel=0.05)
    assert result["device_read_bytes"] == pytest.approx(read_bytes, rel=0.05)
    assert 0 < result["utilization_pct"] <= 100

    traintrace.run("clean", "--target", folder)
    assert not any(folder.iterdir())
