"""With capabilities in place of sudo, a job gets its whole environment and no privilege."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from rig import commands
from rig.capturing import waiting
from rig.paths import TRACES
from rig.program import Traintrace

NOBODY = 65534
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
CAP_IPC_LOCK = 14
HIDDEN = ("LD_LIBRARY_PATH=/opt/cuda/lib64", "LD_PRELOAD=libm.so.6", "TMPDIR=/var/tmp",
          "GCONV_PATH=/opt/a", "LOCPATH=/opt/b", "TZDIR=/opt/c", "MALLOC_ARENA_MAX=2",
          "GLIBC_TUNABLES=glibc.malloc.check=0:glibc.malloc.mmap_max=9:glibc.rtld.nns=2",
          "EMPTY=", "LINES_OF_TEXT=one\ntwo=2")


@pytest.fixture
def home(root):
    """Outside the checkout, which other users may not be able to reach."""
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        os.chown(path, NOBODY, NOBODY)
        yield Path(path)


@pytest.fixture
def capable(traintrace, home):
    program = shutil.copy(traintrace.path, home)
    commands.run(["setcap", "cap_bpf,cap_perfmon+ep", program])
    return Traintrace(Path(program), AS_NOBODY)


def capabilities(program, home):
    text = program.run("capture", "-o", home / "t", "--", "grep", "^Cap[IPEA]",
                       "/proc/self/status").stdout
    return [int(line.split()[1], 16) for line in text.splitlines()]


def test_the_environment_arrives_whole_and_the_privilege_does_not(traintrace, capable, home):
    program = replace(capable, launcher=(*AS_NOBODY, "env", "-i", *HIDDEN))
    result = program.run("capture", "-o", home / "env", "--", "/usr/bin/env", "-0")
    assert tuple(result.stdout.split("\0")[:-1]) == HIDDEN
    assert traintrace.json("verify", home / "env")["events"]
    assert capabilities(capable, home) == [0] * 4


def test_a_library_is_preloaded_into_the_job_and_not_the_tracer(capable, home):
    program = replace(capable, launcher=(*AS_NOBODY, "env", f"LD_PRELOAD={home}/libmine.so"))
    shutil.copy(commands.run(["cc", "-print-file-name=libanl.so.1"]).stdout.strip(),
                home / "libmine.so")
    with_maps = ["sh", "-c", "grep -q libmine /proc/self/maps && echo ready || exit; read -r _"]
    with waiting([*program.launcher, program.path, "capture", "-o", home / "t", "--",
                  *with_maps]) as tracer:
        assert "libmine" not in Path(f"/proc/{tracer.pid}/maps").read_text()


def test_the_stack_limit_is_the_shells(capable, home):
    script = 'ulimit -Ss 65536; "$@"; exit'
    shell = replace(capable, launcher=(*AS_NOBODY, "sh", "-c", script, "sh"))
    result = shell.run("capture", "-o", home / "t", "--", "sh", "-c", "ulimit -s")
    assert result.stdout == "65536\n"


def test_other_commands_keep_their_files_in_tmpdir(capable, home):
    trace = shutil.copy(TRACES / "fork.ttr", home)
    piped = replace(capable, launcher=(*AS_NOBODY, "env", f"TMPDIR={home}/absent",
                                       "sh", "-c", 'cat "$0" | "$@"', trace))
    assert f"{home}/absent" in piped.run("analyze", "-", status=1).stderr


def test_of_ambient_capabilities_the_job_keeps_only_its_own(traintrace, home):
    given = "+bpf,+perfmon,+sys_admin,+ipc_lock"
    program = Traintrace(Path(shutil.copy(traintrace.path, home)),
                         (*AS_NOBODY, f"--inh-caps={given}", f"--ambient-caps={given}"))
    assert capabilities(program, home) == [1 << CAP_IPC_LOCK] * 4
