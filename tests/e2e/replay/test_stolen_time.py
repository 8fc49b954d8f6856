"""Measurements on a machine whose /proc/stat tells of a hypervisor that takes its cores."""

import os
import threading
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import pytest

from rig.paths import TRACES

TRACE = TRACES / "fork.ttr"
WANTED_TICKS = 1_000_000  # between two looks: longer than any run


@contextmanager
def robbed(traintrace, folder, stolen_pct):
    """The program, with a pipe in the place of /proc/stat. Each look gets a pipe of its own."""
    stat, done = folder / "proc" / "stat", threading.Event()
    stat.parent.mkdir()
    (stat.parent / "self").symlink_to(folder / "real" / "self")
    (folder / "real").mkdir()
    os.mkfifo(stat)

    def serve():
        for look in count(1):
            stolen = look * WANTED_TICKS * stolen_pct // 100
            with open(stat, "w") as pipe:
                if done.is_set():
                    return
                stat.unlink()
                os.mkfifo(stat)
                pipe.write(f"cpu  {look * WANTED_TICKS - stolen} 0 0 {look}000000 7 0 0 {stolen}\n")

    server = threading.Thread(target=serve)
    server.start()
    try:
        yield replace(traintrace, launcher=(
            "unshare", "--mount", "sh", "-c",
            'mount --rbind /proc "$0/real" && mount --bind "$0/proc" /proc && exec "$@"',
            str(folder)))
    finally:
        done.set()
        with open(stat):
            server.join()


def doubted(result):
    return "stolen_cpu" in result["not_valid_codes"]


@pytest.mark.parametrize("stolen_pct", [2, 5, 25])
def test_throughput_is_doubted_by_the_share_stolen(root, traintrace, tmp_path, stolen_pct):
    with robbed(traintrace, tmp_path, stolen_pct) as program:
        result = program.json("replay", TRACE, "--target", "null", "--pace", "max")
    assert (result["stolen_cpu_pct"], doubted(result)) == (stolen_pct, stolen_pct > 3)


def test_what_storage_seems_to_cost_is_doubted(latency_drive, traintrace, tmp_path):
    with latency_drive(0.04) as drive, robbed(traintrace, tmp_path, 90) as program:
        result = program.json("replay", TRACE, "--target", drive.path, "--steps", 6)
    assert doubted(result) and not result["passed"]


@pytest.mark.parametrize("target, stolen_pct", [("null", 90), ("sim:iops=300", None)])
def test_a_result_that_it_cannot_have_bent_stands(root, traintrace, tmp_path, target, stolen_pct):
    with robbed(traintrace, tmp_path, 90) as program:
        result = program.json("replay", TRACE, "--target", target, "--steps", 12)
    assert (result["stolen_cpu_pct"], doubted(result)) == (stolen_pct, False)


@pytest.mark.parametrize("stolen_pct", [2, 5])
def test_qualify_does_not_grade_it(traintrace, folder, tmp_path, stolen_pct):
    with robbed(traintrace, tmp_path, stolen_pct) as program:
        report = program.json("qualify", "--target", folder, "--size=1m", "--threads=1")
    assert doubted(report) == (stolen_pct > 3)
