"""Queue depth, against fio's own account of the same run."""

import shutil

import pytest

from rig import depths


@pytest.fixture(scope="module")
def drive(latency_drive):
    if not shutil.which("fio"):
        pytest.skip("fio is not installed")
    # fio counts its own waits for a core, and the trace does not.
    with latency_drive(2 * depths.LATENCY_S) as made:
        yield made


@pytest.mark.parametrize("depth", depths.DEPTHS)
def test_depth_is_fios_rate_times_its_latency(root, traintrace, drive, tmp_path, depth):
    ours, fios = depths.measure(traintrace, drive, depth, tmp_path)
    assert ours == pytest.approx(fios, rel=0.1)
