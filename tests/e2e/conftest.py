"""Fixtures of the end-to-end tests. One that cannot be had skips its test, and says why."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from rig import drives, throttle
from rig.jobs import Dataset, Job
from rig.program import Traintrace
from rig.traces import read_trace

NPZ_JOB = Job(Dataset("npz", files=64, sample_bytes=512 << 10),
              workers=2, prefetch=2, batch_size=4, epochs=2)
JPEG_JOB = Job(Dataset("jpeg", files=240, sample_bytes=20_000),
               workers=3, prefetch=1, batch_size=8)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"root", "loop_devices"} & set(item.fixturenames):
            item.add_marker("privileged")


def skip_if(reason):
    if reason:
        pytest.skip(reason)


@pytest.fixture(scope="session")
def traintrace():
    """The program: traintrace.run(ARGUMENT..., status=0) and traintrace.json(COMMAND, ...)."""
    program = Traintrace()
    if not program.path.exists():
        pytest.fail(f"{program.path} is not built; run tests/run, or set TRAINTRACE")
    return program


@pytest.fixture(scope="session")
def root():
    """For tests that load BPF programs."""
    if os.geteuid() != 0:
        pytest.skip("capturing needs root")


@pytest.fixture(scope="session")
def loop_devices():
    """For tests that make drives of their own with rig.drives."""
    skip_if(drives.why_unavailable())


@pytest.fixture(scope="session")
def bandwidth_drive(loop_devices):
    """rig.drives.bandwidth_drive, where it can work."""
    skip_if(throttle.why_unavailable())
    return drives.bandwidth_drive


@pytest.fixture(scope="session")
def latency_drive(loop_devices):
    """rig.drives.latency_drive, where it can work."""
    skip_if(drives.why_no_latency())
    return drives.latency_drive


@pytest.fixture(scope="session")
def fast_drive(loop_devices):
    """A drive that only the tests use, so its counters are theirs alone."""
    with drives.fast_drive() as drive:
        yield drive


@pytest.fixture
def out(tmp_path):
    """Where to write a trace."""
    return tmp_path / "job.ttr"


@pytest.fixture
def idle_job(traintrace, tmp_path):
    """idle_job(SIZE, SETTING...) makes a workload of four such files for each accelerator.

    Its replays are valid however busy the host is. A perfect drive gives it 1%, so no delay can
    cost the points of utilization that make a result not valid. Sweep it with --floor 0.
    """
    def make(size, *more):
        trace = tmp_path / f"{size}.ttr"
        settings = (f"record_length={size}", "steps=4", "batch_size=1", "computation_time=0.2ms",
                    "host_time=20ms", *more)
        traintrace.run("synth", "retinanet", "-o", trace, *(f"--set={each}" for each in settings))
        return trace
    return make


@pytest.fixture
def load(traintrace, tmp_path, out):
    """load(CONTENT..., status=0) imports logs; gives the report and the events, or the error."""
    def run(*contents, options=(), status=0):
        paths = [tmp_path / f"log{i}" for i in range(len(contents))]
        for path, content in zip(paths, contents):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        out.unlink(missing_ok=True)
        result = traintrace.run("import", *paths, "-o", out, "--json", *options, status=status)
        if status:
            assert not out.exists()
            return result.stderr
        text = traintrace.run("export", out, "--format", "jsonl", "-o", "-").stdout
        return json.loads(result.stdout), [row for row in map(json.loads, text.splitlines())
                                           if "start_ns" in row]
    return run


@pytest.fixture
def capture(root, traintrace, out):
    """capture(COMMAND, OPTION..., status=0) records a job at `out`, and reads the whole trace."""
    def run(command, *options, status=0, program=traintrace):
        program.run("capture", "-o", out, *options, "--", *command, status=status)
        assert traintrace.json("verify", out)["complete"]
        return read_trace(traintrace, out)
    return run


@pytest.fixture
def folder(fast_drive):
    """An empty folder on the fast drive."""
    path = Path(tempfile.mkdtemp(dir=fast_drive.path))
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def npz_dataset(fast_drive):
    """The folder of NPZ_JOB's data set."""
    return NPZ_JOB.dataset.make(fast_drive.path / "npz")


@pytest.fixture(scope="session")
def jpeg_dataset(fast_drive):
    """The folder of JPEG_JOB's data set."""
    return JPEG_JOB.dataset.make(fast_drive.path / "jpeg")


@pytest.fixture(scope="session")
def npz_capture(root, traintrace, npz_dataset, tmp_path_factory):
    """The .trace and .truth of NPZ_JOB, captured as running on an A100."""
    trace = tmp_path_factory.mktemp("capture") / "npz.ttr"
    return NPZ_JOB.capture(traintrace, npz_dataset, trace, "-g", "a100")


@pytest.fixture(scope="session")
def jpeg_capture(root, traintrace, jpeg_dataset, tmp_path_factory):
    """The .trace and .truth of JPEG_JOB, captured with no accelerator named."""
    trace = tmp_path_factory.mktemp("capture") / "jpeg.ttr"
    return JPEG_JOB.capture(traintrace, jpeg_dataset, trace)
