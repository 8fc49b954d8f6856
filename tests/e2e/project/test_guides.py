"""Runs the commands of docs/guide.md as they are printed there.

The words for the reader's own values get small ones. `docker` and Slurm are stand-ins that lead to
a real job, in namespaces and a cgroup like those that they would make.
"""

import json
import os
import re
import shlex
import socket
from contextlib import ExitStack

import pytest

from rig import drives
from rig.capturing import hierarchy, inside, started
from rig.commands import run
from rig.jobs import Dataset
from rig.paths import JOB_PYTHON, JOBS, REPOSITORY
from rig.waiting import eventually, read_line

SECTIONS = (REPOSITORY / "docs" / "guide.md").read_text().split("\n## ")[1:]
GUIDES = {text.split()[0].lower(): text for text in SECTIONS}  # by its heading's first word
DATASET = Dataset("npz", files=96, sample_bytes=128 << 10)
DRIVE_BYTES = 256 << 20
TRAIN = [JOB_PYTHON, "-B", JOBS / "train.py", "--step-time", "0.03", "--evict"]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def follow(root, traintrace, tmp_path):
    """follow(GUIDE, NAME=VALUE...) runs the guide's commands in tmp_path, and gives the output."""
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "traintrace").symlink_to(traintrace.path)
    # The tests are root already, and the real sudo would not search this folder.
    script(programs / "sudo", '[ "$1" = -E ] && shift\nexec "$@"')

    def run_guide(name, **values):
        blocks = re.findall(r"^```sh\n(.*?)^```", GUIDES[name], re.M | re.S)
        assert blocks
        values["PATH"] = f"{programs}:{os.environ['PATH']}"
        return run(["env", "--chdir", tmp_path, *(f"{k}={v}" for k, v in values.items()),
                    "bash", "-euo", "pipefail", "-c", "".join(blocks)]).stdout
    return run_guide


@pytest.fixture(scope="module")
def dataset(fast_drive):
    return DATASET.make(fast_drive.path / "guides")


@pytest.fixture(scope="module")
def captured(root, traintrace, dataset, tmp_path_factory):
    trace = tmp_path_factory.mktemp("guides") / "job.ttr"
    traintrace.run("capture", "-o", trace, "-g", "a100", "--", *TRAIN, dataset)
    return trace


@pytest.fixture
def candidate(captured, out):
    """The folder of an empty drive; job.ttr is ready beside the guide's commands."""
    out.symlink_to(captured)
    with drives.fast_drive(DRIVE_BYTES) as drive:
        yield drive.path


def result(path):
    return json.loads(path.read_text())


def test_every_guide_has_a_test():
    assert all(f"test_{guide}" in globals() for guide in GUIDES)
    assert len(GUIDES) == len(SECTIONS)


def test_capture(follow, traintrace, dataset, tmp_path):
    parent = hierarchy("cgroup", "freezer") or hierarchy("cgroup2")
    if not parent:
        pytest.skip("no cgroup hierarchy is writable")
    with ExitStack() as stack:
        cgroup = parent / f"job_{os.getpid()}"
        cgroup.mkdir()
        stack.callback(cgroup.rmdir)
        stack.callback(eventually, lambda: not (cgroup / "cgroup.procs").read_text())
        job = stack.enter_context(started(inside(cgroup, [
            "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *TRAIN, dataset,
            "--epochs", 10_000, "--announce"])))
        assert read_line(job.stdout)
        script(tmp_path / "bin" / "docker", f"echo {job.pid}")
        script(tmp_path / "bin" / "python", f"exec {shlex.join(map(str, [*TRAIN, dataset]))}")
        follow("capture", PID=job.pid, CONTAINER="trainer", JOB_ID=os.getpid(), WINDOW="2s")
    for name in ("job", "running", "container", socket.gethostname()):
        workload = traintrace.json("analyze", tmp_path / f"{name}.ttr")["workload"]
        assert (workload["ranks"], workload["workers_per_rank"]) == (1, 2), name
    assert (tmp_path / "job.html").exists()


def test_try(follow, candidate, folder, tmp_path):
    with drives.raw_drive(DRIVE_BYTES) as blank:
        said = follow("try", CANDIDATE=candidate, PRESENT=folder, DEVICE=blank.device,
                      REST="10ms", LONG="1s")
    assert len(re.findall(r"^Utilization: [\d.]+%", said, re.M)) == 3
    assert result(tmp_path / "candidate.json")["target"]["fill_pct"] >= 79
    assert result(tmp_path / "present.json")["runs"]["count"] == 3
    assert [path.name for path in candidate.iterdir()] == ["lost+found"]


def test_scale(follow, traintrace, candidate, tmp_path):
    said = follow("scale", CANDIDATE=candidate, MOST=2)
    assert said.count(" on 4 h100s") == 2
    assert traintrace.json("analyze", tmp_path / "job-64.ttr")["workload"]["ranks"] == 64
    assert (tmp_path / "sweep.html").exists()


def test_share(follow, candidate, dataset, tmp_path):
    follow("share", CANDIDATE=candidate)
    mine, shared, exact, vendor = (result(tmp_path / f"{name}.json")
                                   for name in ("mine", "shared", "exact", "vendor"))
    assert mine["origin"] | {"blurred": True} == shared["origin"] == vendor["origin"]
    assert exact["fingerprint"] == mine["fingerprint"]
    assert exact["utilization_pct"] == pytest.approx(mine["utilization_pct"], abs=0.1)
    assert "job.ttr" not in (tmp_path / "to-send.json").read_text()
    assert str(candidate) not in json.dumps(vendor)
    assert dataset.name not in (tmp_path / "shared.jsonl").read_text()
