"""Fresh captures of the example job's loaders, against the truth that it logged.

Only what a busy machine cannot change is checked; tests/bench/analysis_accuracy judges timing.
"""

import pytest

from rig.jobs import Dataset, Job
from rig.judge import judge

TIMED = ("mean_compute_s", "utilization_pct")
JOBS = {
    "tar": Job(Dataset("tar", files=4, sample_bytes=150_000, file_samples=16)),
    "hdf5": Job(Dataset("hdf5", files=64, sample_bytes=256 << 10)),
    "tfdata": Job(Dataset("tfrecord", files=8, sample_bytes=600_000, file_samples=16), step_s=0.07),
}


@pytest.mark.parametrize("name", JOBS)
def test_the_counts_are_found(root, traintrace, folder, out, name):
    job = JOBS[name]
    if reason := job.dataset.why_unavailable():
        pytest.skip(reason)
    truth = job.capture(traintrace, job.dataset.make(folder / "data"), out).truth
    counts = {key: value for key, value in truth.items() if key not in TIMED}
    if job.dataset.format == "tfrecord":
        del counts["workers_per_rank"]
    if job.dataset.file_samples > 1:
        counts["may_be_hidden"] = ["batch_size"]
    assert [verdict for verdict in judge(traintrace, out, counts) if not verdict.right] == []
