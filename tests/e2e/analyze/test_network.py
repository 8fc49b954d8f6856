"""Loaders that read from a slow server on loopback."""

import json

import pytest

from rig.paths import TRACES
from rig.real_jobs import RealJob
from rig.server import SAMPLE_BYTES, slow_server
from rig.traces import read_trace

SAMPLES = 80
DRIVE = ["--target", "sim:bandwidth=1GB/s"]


def stored(name):
    return TRACES / "network" / f"{name}.ttr"


def test_workers_that_read_from_a_slow_server_are_bound_by_it(root, traintrace, tmp_path, out):
    job = RealJob("http", "http_samples", "--steps 8")
    if job.why_unavailable():
        pytest.skip(job.why_unavailable())
    with slow_server(0.1) as port:
        (tmp_path / "port").write_text(str(port))
        job.capture(traintrace, tmp_path, out)
    report = traintrace.json("analyze", out)
    assert report["diagnosis"]["bound_by"] == "network"
    assert report["network_io"]["read_bytes"] == pytest.approx(32 * SAMPLE_BYTES, rel=0.01)
    assert traintrace.json("replay", out, *DRIVE)["not_valid_codes"] == ["network_data"]


@pytest.mark.parametrize("name", ["no-workers", "no-workers-pool", "generator-timeout", "thread",
                                  "thread-pool", "thread-marks-timeout"])
def test_a_job_without_workers_or_files(traintrace, name):
    truth = json.loads(stored(name).with_suffix(".json").read_text())
    report = traintrace.json("analyze", stored(name))
    assert report["utilization_pct"] == pytest.approx(truth["utilization_pct"], abs=3)
    assert report["diagnosis"]["bound_by"] == "network"
    assert report["network_io"]["read_bytes"] == pytest.approx(SAMPLES * SAMPLE_BYTES, rel=0.01)
    assert "network_data" in traintrace.json("replay", stored(name), *DRIVE)["not_valid_codes"]


def test_a_job_that_its_server_keeps_fed_still_tests_no_drive(traintrace):
    assert traintrace.json("analyze", stored("timeout-pool"))["diagnosis"]["bound_by"] == "none"
    result = traintrace.json("replay", stored("timeout-pool"), *DRIVE)
    assert result["not_valid_codes"] == ["network_data"]


def test_beside_files_the_wait_is_replayed_and_takes_no_core(traintrace):
    report = traintrace.json("analyze", stored("mixed"))
    assert report["diagnosis"]["bound_by"] == "network"
    assert report["diagnosis"]["perfect_network_pct"] > 90
    result = traintrace.json("replay", stored("mixed"), *DRIVE, "--cores", 1)
    assert result["valid"] and result["network_wait_pct"] > 80
    assert result["utilization_pct"] == pytest.approx(report["utilization_pct"], abs=3)


@pytest.mark.parametrize("name", ["network/local", "network/thread-local", "torchrun", "nccl",
                                  "mpirun-straggler", "monitor-tfdata", "pin-memory"])
def test_loggers_ranks_and_hand_offs_bring_no_data(traintrace, name):
    assert traintrace.json("analyze", TRACES / f"{name}.ttr")["network_io"]["read_bytes"] == 0


@pytest.mark.parametrize("name, most", [("thread", True), ("mixed", False)])
def test_a_strict_copy_keeps_the_answer_and_hides_the_sizes(traintrace, out, name, most):
    assert traintrace.json("anonymize", stored(name), "-o", out)["same_analysis"]
    assert traintrace.json("analyze", out)["diagnosis"]["bound_by"] == "network"
    original, copy = read_trace(traintrace, stored(name)), read_trace(traintrace, out)
    assert copy.header["anonymized"]["network_data"] is most

    def sizes(trace):
        return {size for event in trace.select("receive") if "network" in event["flags"]
                for size in (event["length"], event["result"]) if size > 4 and size % 64}

    assert sizes(original) and not sizes(original) & sizes(copy)
