"""Where the rig finds the things that it runs."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
JOBS = REPOSITORY / "tests" / "jobs"
TRACES = REPOSITORY / "traces"
FIGURES = REPOSITORY / "docs" / "figures"

TRAINTRACE = Path(os.environ.get("TRAINTRACE", REPOSITORY / "build" / "traintrace")).absolute()
SLOWFILE = TRAINTRACE.parent / "slowfile"
BENCH_PROGRAMS = TRAINTRACE.parent / "bench"

# The interpreter of the example jobs; name another to try another PyTorch.
JOB_PYTHON = os.environ.get("JOB_PYTHON", "/usr/bin/python3")

# Those of the tf.data jobs and of the others in jobs/real; tests/install-libraries makes both.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "traintrace"
TENSORFLOW_PYTHON = os.environ.get("TENSORFLOW_PYTHON") or str(CACHE / "tensorflow/bin/python")
LIBRARIES_PYTHON = os.environ.get("LIBRARIES_PYTHON") or str(CACHE / "libraries/bin/python")
