"""A mapped file is captured and replayed, whatever the kernel shows of faults, and its pages."""

import json
from pathlib import Path

import pytest

from rig import commands
from rig.guests.machines import MACHINE
from rig.paths import REPOSITORY
from rig.traces import read_trace

FILE_BYTES, STEPS = 8 << 20, 16
TOKENS, TOUCHED = "/mnt/mapped/tokens", "/mnt/touched"


@pytest.fixture(scope="module")
def recording(guest, capture, tmp_path_factory):
    """One trace of both of the job's modes, which stays in the guest too."""
    job = tmp_path_factory.mktemp("faults") / "job"
    commands.run([MACHINE.compiler, "-O1", "-I", REPOSITORY / "include", "-o", job,
                  Path(__file__).with_name("faults_job.c")])
    guest.put(job, "/tmp/faults_job")
    guest.run(f"mkdir /mnt/mapped; for file in {TOKENS} {TOUCHED}; do\n"
              f"dd if=/dev/zero of=$file bs={FILE_BYTES} count=1 oflag=direct; done")
    yield capture(f"/tmp/faults_job train {TOKENS}; /tmp/faults_job touch {TOUCHED} >/tmp/expected")
    guest.run(f"rm -r /mnt/mapped {TOUCHED}")


@pytest.fixture(scope="module")
def page_bytes(guest):
    return int(guest.run("grep -m1 KernelPageSize /proc/self/smaps").stdout.split()[1]) << 10


def test_each_page_counts_once_and_no_lock_is_traced(traintrace, recording, page_bytes):
    trace = read_trace(traintrace, recording)
    faults = trace.select("fault", path=TOKENS)
    assert sum(event["result"] for event in faults) == FILE_BYTES
    assert {flag for event in faults for flag in event["flags"]} == {"major"}
    assert trace.header["host"]["page_bytes"] == page_bytes
    assert not trace.header["capture"]["faults_unseen"]
    assert not [name for name in trace.header["capture"]["probes"] if "mmap_lock" in name]


def test_reads_are_told_from_writes(guest, traintrace, recording, page_bytes):
    events = {"read": (False, page_bytes), "write": (True, page_bytes), "dirty": (True, 0)}
    expected = map(str.split, guest.run("cat /tmp/expected").stdout.splitlines())
    assert [(event["offset"], "write" in event["flags"], event["result"])
            for event in read_trace(traintrace, recording).select("fault", path=TOUCHED)] == [
        (int(offset), *events[kind]) for offset, *kinds in expected for kind in kinds]


@pytest.mark.usefixtures("recording")
@pytest.mark.parametrize("option", ["--cache=cold", "--cache=direct", "--level=block"])
def test_a_replay_reads_the_file_once(guest, option):
    result = json.loads(guest.run("traintrace replay /tmp/job.ttr --path /mnt/mapped "
                                  f"--target /mnt/mapped --json {option}").stdout)
    assert result["steps"] == STEPS
    assert result["device_read_bytes"] == pytest.approx(FILE_BYTES, rel=0.07)


def test_a_strict_copy_keeps_whole_pages(traintrace, recording, tmp_path, page_bytes):
    traintrace.run("anonymize", recording, "--strict", "-o", tmp_path / "copy.ttr")
    copy = read_trace(traintrace, tmp_path / "copy.ttr")
    assert copy.header["host"]["page_bytes"] == page_bytes
    assert {(event["offset"] | event["result"]) % page_bytes
            for event in copy.select("fault")} == {0}
