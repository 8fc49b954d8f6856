"""Real TensorFlow jobs with no marks, and threaded programs that do not train.

Only what a busy machine cannot change is checked here; tests/bench judges timing.
"""

import shutil
import sys

import pytest

from rig.jobs import Dataset, Job

SHARDS = Dataset("tfrecord", files=8, sample_bytes=300_000, file_samples=12)
CHECKSUMS = """
import concurrent.futures, hashlib, pathlib, sys
files = sorted(pathlib.Path(sys.argv[1]).iterdir())
def digest(path):
    return hashlib.sha512(path.read_bytes() * 8).digest()
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    for first in range(0, len(files), int(sys.argv[2])):
        list(pool.map(digest, files[first:first + int(sys.argv[2])]))
"""


@pytest.fixture(scope="module")
def shards(fast_drive):
    if SHARDS.why_unavailable():
        pytest.skip(SHARDS.why_unavailable())
    folder = SHARDS.make(fast_drive.path / "shards")
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("options", ["", "--keras"])
def test_a_tf_data_job_is_found_and_replayed(root, traintrace, shards, out, options):
    job = Job(SHARDS, step_s=0.04, epochs=2, options=options)
    truth = job.capture(traintrace, shards, out).truth
    workload = traintrace.json("analyze", out)["workload"]
    assert workload["step_source"] == "framework"
    assert workload["steps"] == pytest.approx(truth["steps"], abs=1)
    for key in ("ranks", "epochs", "dataset_files", "dataset_bytes"):
        assert workload[key] == truth[key]
    # A batch takes the drive 0.4 s. The last few are read ahead, into the first step.
    result = traintrace.json("replay", out, "--target", "sim:bandwidth=3MB/s")
    assert 0.8 < result["utilization_pct"] / (100 * truth["mean_compute_s"] / 0.4) < 1.6


@pytest.mark.parametrize("files_at_once", [4, 96])
def test_a_pool_that_checksums_files_has_no_steps(root, traintrace, tmp_path, out, files_at_once):
    data = tmp_path / "data"
    data.mkdir()
    for index in range(96):
        (data / f"{index}.bin").write_bytes(bytes([index]) * (256 << 10))
    traintrace.run("capture", "-o", out, "--", sys.executable, "-c", CHECKSUMS, data, files_at_once)
    assert traintrace.json("analyze", out)["workload"]["steps"] is None
