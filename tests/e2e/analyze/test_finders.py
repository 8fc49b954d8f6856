"""Steps in jobs that have no loader processes, and none in jobs that do not train."""

import shlex
import sys

import pytest

from rig.paths import REPOSITORY

FILES = 96
TRAINER = """
import pathlib, sys, time
sys.path.insert(0, sys.argv[3])
import traintrace
files = sorted(pathlib.Path(sys.argv[1]).iterdir())
def batches():
    for first in range(0, len(files), 8):
        yield [path.read_bytes() for path in files[first:first + 8]]
for epoch in range(2):
    for batch in traintrace.steps(batches()) if sys.argv[2] == "marks" else batches():
        time.sleep(0.02)
"""
CHECKSUMS = """
import hashlib, pathlib, sys
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    hashlib.sha512(path.read_bytes() * 8).digest()
"""
FIO = "fio --name=job --filename=$1/0.bin --size=256k --rw=randread --time_based --runtime=500ms"


@pytest.fixture
def analyze(root, traintrace, tmp_path, out):
    data = tmp_path / "data"
    data.mkdir()
    for index in range(FILES):
        (data / f"{index}.bin").write_bytes(bytes([index]) * (256 << 10))

    def run(script):
        traintrace.run("capture", "-o", out, "--", "sh", "-c", script, "sh", data)
        return traintrace.json("analyze", out)["workload"]

    return run


def python(program, *arguments):
    return f"{shlex.join([sys.executable, '-B', '-c', program])} $1 {shlex.join(arguments)}"


@pytest.mark.parametrize("source", ["marks", "trainer_rhythm"])
def test_a_trainer_that_reads_for_itself(analyze, source):
    workload = analyze(python(TRAINER, source, str(REPOSITORY / "include")))
    assert workload["step_source"] == source
    assert (workload["steps"], workload["epochs"], workload["batch_size"]) == (24, 2, 8)
    assert (workload["workers_per_rank"], workload["dataset_files"]) == (0, FILES)


OTHER_JOBS = {
    "cp": "cp -r $1 $1.copy",
    "tar": "tar czf $1.tgz $1",
    "grep": "find $1 -size +1k; grep -r absent $1; true",
    "checksums": python(CHECKSUMS),
    "fio": FIO,
    "fio at a rate": f"{FIO} --rate_iops=100",
    "fio in bursts": f"{FIO} --thinktime=20ms --thinktime_blocks=8",
}


@pytest.mark.parametrize("name", OTHER_JOBS)
def test_other_jobs_have_no_steps(analyze, name):
    assert analyze(OTHER_JOBS[name])["steps"] is None
