"""tests/gpu/run, on a CPU: what it keeps, and how it bears a host where things fail."""

import json
import os
import subprocess
import tarfile
import time

import pytest

from gpu import gpu_host
from rig import commands
from rig.judge import judge
from rig.paths import JOB_PYTHON, REPOSITORY
from rig.traces import read_trace

NVIDIA_SMI = """
trap exit INT
while true; do
    date '+%Y/%m/%d %H:%M:%S.%3N, GPU-1a, 37, 1980, 580.1'
    sleep 0.1
done
"""


def script(path, text):
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return path


def run_on_gpu(folder, program, *arguments, status):
    return commands.run(["env", f"TRAINTRACE={program}", f"JOB_PYTHON={JOB_PYTHON}",
                         f"PATH={folder}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES=",
                         REPOSITORY / "tests/gpu/run", *arguments],
                        status=status).stdout


def test_a_failed_case_leaves_the_others_traces_and_truths(root, traintrace, tmp_path):
    script(tmp_path / "nvidia-smi", NVIDIA_SMI)
    program = script(tmp_path / "traintrace", '[[ $* != *compiled* ]] || { echo broken; exit 9; }\n'
                     f'exec {traintrace.path} "$@"')
    printed = run_on_gpu(tmp_path, program, "--device", "cpu", tmp_path / "out",
                         "resnet-eager-fed|transformer-eager-starved|compiled", status=1)
    out = tmp_path / "out"
    assert printed == (out / "report.txt").read_text()
    assert printed.count("failed: the job exited with 9\n    broken") == 4
    assert printed.index("resnet-compiled-fed:") < printed.index("transformer-compiled-starved:")
    assert len(list(out.iterdir())) == 4
    for archive in out.glob("*.tar"):
        with tarfile.open(archive) as tar:
            tar.extractall(tmp_path)
    assert json.loads((tmp_path / "logs/doctor.json").read_text())["can_capture"]

    for name, workers in ("resnet-eager-fed", 4), ("transformer-eager-starved", 1):
        kept = tmp_path / f"traces/cpu-{name}.ttr"
        truth = json.loads(kept.with_suffix(".json").read_text())
        assert f"| {name} | 1 | {workers} | 1 | 96 | 0 | 24 | 4 |" in printed
        assert (truth["steps"], truth["workers_per_rank"]) == (24, workers)
        assert truth["mean_compute_s"] > 0 and 0 < truth["utilization_pct"] <= 100
        assert read_trace(traintrace, kept).header["anonymized"]
        timed = {"mean_compute_s", "utilization_pct"}  # a busy host blurs steps this short
        assert {verdict.measure.key for verdict in judge(traintrace, kept, truth)
                if not verdict.right} <= timed

    # The starved job cannot end before its worker has slept for every batch.
    steps = json.loads((tmp_path / f"logs/{name}.steps").read_text())["steps"]
    assert steps[-1][3] - steps[0][2] > 20 * truth["batch_delay_s"] > 0
    assert f"| {truth['events_busy_pct']:.1f} / 37.0 / no_answer |" in printed
    assert truth["nvidia_smi_busy_pct"] == 37 and set(truth["nvidia_smi_samples"].values()) == {37}


def test_it_says_all_that_is_missing(tmp_path):
    printed = run_on_gpu(tmp_path, tmp_path / "none", tmp_path / "out", status=2)
    assert "missing: a traintrace" in printed and "missing: PyTorch with a GPU" in printed


def test_a_command_that_hangs_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_host, "GRACE_S", 0.1)
    with pytest.raises(subprocess.TimeoutExpired):
        gpu_host.run_until(time.monotonic() + 0.2, ["sleep", 600])
    reader, writer = os.pipe()
    with open(reader) as output:
        with open(writer, "w") as log, gpu_host.started(
                ["bash", "-c", "trap '' TERM; sleep 600 & echo ready; wait"], log, log) as process:
            assert output.readline() == "ready\n"
        assert output.read() == ""  # it ends only once the child is gone too
    assert process.wait() == -9


@pytest.mark.parametrize("uuid, expected", [("1a", [37]), ("3c", []), ("", [])])
def test_samples_are_of_the_jobs_gpu_or_there_are_none(tmp_path, uuid, expected):
    (tmp_path / "log").write_text("".join(
        f"2026/01/02 03:04:05.678, GPU-{gpu}, {busy}, 1980, 580.1\n"
        for gpu, busy in (("1a", 37), ("2b", 99), ("3c", "[N/A]"))) + "2026/01/02 03:0")
    assert list(gpu_host.read_samples(tmp_path / "log", uuid).values()) == expected
