"""Step marks from C, C++ and Python."""

import sys

import pytest

from rig import commands
from rig.paths import REPOSITORY
from rig.traces import read_trace

INCLUDE = REPOSITORY / "include"
PROGRAM = """
#include <errno.h>
#include <traintrace.h>
int main(void)
{
    errno = EDOM;
    traintrace_epoch();
    traintrace_step(32);
    traintrace_step_end();
    traintrace_step(-1);
    return errno != EDOM;
}
"""
SCRIPT = """
import traintrace
for batch in traintrace.steps(["ab", "c", "def"], samples=len):
    if batch == "c":
        break
traintrace.step()
traintrace.step(1 << 40)
traintrace.step(-5)
traintrace._send(200)
"""


@pytest.fixture
def marks(root, traintrace, tmp_path):
    def run(*command):
        assert commands.run(command).stderr == ""
        traintrace.run("capture", "-o", tmp_path / "job.ttr", "--no-cuda", "--path", tmp_path,
                       "--", *command)
        trace = read_trace(traintrace, tmp_path / "job.ttr")
        assert all(event["result"] >= 0 for event in trace.select("read"))
        return [(*event["flags"], event.get("length", 0)) for event in trace.select("mark")]
    return run


@pytest.mark.parametrize("compiler, marked", [
    (["cc", "-std=c99", "-static"], True),
    (["clang", "-xc++", "-std=c++11"], True),
    (["cc", "-DTRAINTRACE_DISABLE"], False),
])
def test_marks_from_the_header(marks, tmp_path, compiler, marked):
    (tmp_path / "job.c").write_text(PROGRAM)
    commands.run([*compiler, "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", INCLUDE,
                  "-o", tmp_path / "job", tmp_path / "job.c"])
    wanted = [("epoch", 0), ("step_begin", 32), ("step_end", 0), ("step_begin", 0)]
    assert marks("unshare", "--pid", "--fork", tmp_path / "job") == (wanted if marked else [])


@pytest.mark.parametrize("prelude", ["", "import sys; sys.modules['ctypes'] = None"])
def test_marks_from_python_with_and_without_ctypes(marks, prelude):
    assert marks("env", f"PYTHONPATH={INCLUDE}", sys.executable, "-B", "-c", prelude + SCRIPT) == [
        ("epoch", 0), ("step_begin", 2), ("step_end", 0), ("step_begin", 1), ("step_end", 0),
        ("step_begin", 0), ("step_begin", 1 << 40), ("step_begin", 0)]
