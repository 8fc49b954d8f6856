"""A figure that the drive did not make is not valid, and one that it made is."""

import mmap
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from rig import drives
from rig.capturing import cgroup_under, hierarchy, inside
from rig.commands import run
from rig.paths import TRACES

TRACE = TRACES / "fork.ttr"
MIB = 1 << 20
SMALL = "--size=1m", "--threads=1"


def test_a_rate_in_bits_is_shown_as_it_was_taken(traintrace):
    said = traintrace.run("replay", TRACE, "--target", "sim:bandwidth=400Mb/s").stdout
    assert " 50 MB/s" in said and " 0.4 Gbit/s" in said


@pytest.fixture(scope="module")
def slow(latency_drive):
    with latency_drive(0.01, 256 * MIB) as drive:
        yield drive


@contextmanager
def meanwhile(action):
    """Repeats action(wait) on a thread. wait(SECONDS) sleeps until the block ends, at most."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            action(done.wait)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def confined(traintrace, controller):
    """The program in a new cgroup, and that cgroup's folder."""
    parent = hierarchy("cgroup", controller) or hierarchy("cgroup2")
    if not parent:
        pytest.skip("no cgroup hierarchy is writable")
    with cgroup_under(parent) as cgroup:
        yield replace(traintrace, launcher=tuple(map(str, inside(cgroup, [])))), cgroup


@contextmanager
def paused(traintrace, how="signal"):
    """The program, standing still for four fifths of the time."""
    with confined(traintrace, "freezer") as (program, cgroup):
        def hold(held):
            if how == "signal":
                for pid in (cgroup / "cgroup.procs").read_text().split():
                    with suppress(ProcessLookupError):
                        os.kill(int(pid), signal.SIGSTOP if held else signal.SIGCONT)
            elif (cgroup / "freezer.state").exists():
                (cgroup / "freezer.state").write_text("FROZEN" if held else "THAWED")
            else:
                (cgroup / "cgroup.freeze").write_text(str(int(held)))

        def pause(wait):
            hold(True)
            wait(0.06)
            hold(False)
            wait(0.015)

        with meanwhile(pause):
            yield program


@contextmanager
def rationed(traintrace, cores):
    with confined(traintrace, "cpu") as (program, cgroup):
        if (cgroup / "cpu.cfs_quota_us").exists():
            (cgroup / "cpu.cfs_quota_us").write_text(str(round(cores * 100_000)))
        else:
            (cgroup.parent / "cgroup.subtree_control").write_text("+cpu")
            (cgroup / "cpu.max").write_text(f"{round(cores * 100_000)} 100000")
        yield program


@pytest.fixture(scope="module")
def hungry(traintrace, tmp_path_factory):
    """A workload that waits for any drive: 8 MiB in 16 steps of 10 ms, with no decoding."""
    trace = tmp_path_factory.mktemp("validity") / "hungry.ttr"
    settings = ("format=npy", "record_length=512KiB", "steps=16", "batch_size=1", "read_threads=1",
                "computation_time=10ms", "host_time=0", "decode_bytes_per_second=0")
    traintrace.run("synth", "retinanet", "--mlperf=1.0", "-o", trace,
                   *(f"--set={each}" for each in settings))
    return trace


@pytest.mark.parametrize("how", ["signal", "freezer"])
def test_a_pause_is_not_charged_to_storage(traintrace, hungry, slow, how):
    with paused(traintrace, how) as program:
        result = program.json("replay", hungry, "--target", slow.path)
    assert "denied_cpu" in result["not_valid_codes"] and result["denied_cpu_pct"] > 30


def test_a_sweep_blames_the_host_for_a_pause(traintrace, hungry, slow):
    with paused(traintrace) as program:
        sweep = program.json("sweep", hungry, "--target", slow.path, "--max", 1, status=None)
    assert "denied_cpu" in sweep["points"][0]["not_valid_codes"]
    assert sweep["limited_by"] == "host"


def test_a_quota_is_not_charged_to_storage(traintrace, folder):
    replay = "replay", TRACE, "--target", folder, "--pace=max", "--cache=direct"
    traintrace.run(*replay)
    with rationed(traintrace, 0.05) as program:
        assert "denied_cpu" in program.json(*replay, "--duration=0.3s")["not_valid_codes"]


def test_qualify_does_not_grade_a_pause(traintrace, latency_drive):
    with latency_drive(0.005, 64 * MIB) as drive, paused(traintrace) as program:
        report = program.json("qualify", "--target", drive.path, *SMALL)
    assert report["not_valid_codes"] == ["denied_cpu"] and report["repeats"] >= 2


def test_the_event_loops_follow_the_quota(root, traintrace):
    replay = "replay", TRACE, "--target=null", "-n", 4200, "--workers", 2, "--duration=10ms"
    with rationed(traintrace, 1) as program:
        loops = [each.json(*replay)["settings"]["loops"] for each in (traintrace, program)]
    assert loops == [min(len(os.sched_getaffinity(0)), 2), 1]


@contextmanager
def another_program(path, transfer):
    """Calls os.preadv or os.pwritev on the start of a file, directly and without a rest."""
    with mmap.mmap(-1, 8 * MIB) as buffer:
        descriptor = os.open(path, os.O_RDWR | os.O_DIRECT | os.O_CREAT)
        try:
            with meanwhile(lambda _: transfer(descriptor, [buffer], 0)):
                yield
        finally:
            os.close(descriptor)


def busy(drive, kind):
    if kind == "reader":
        return another_program(drive.device, os.preadv)
    return another_program(drive.path / "other", os.pwritev)


@pytest.mark.parametrize("kind", ["reader", "writer"])
def test_another_programs_io_is_not_charged_to_the_drive(traintrace, hungry, slow, kind):
    with busy(slow, kind):
        result = traintrace.json("replay", hungry, "--target", slow.path)
    assert "other_io" in result["not_valid_codes"] and result["other_io_bytes"] > 4 * MIB


def test_another_reader_does_not_hide_a_cached_run(traintrace, hungry, fast_drive, folder):
    replay = "replay", hungry, "--target", folder, "--cache=warm"
    traintrace.run(*replay)
    traintrace.run(*replay)
    with busy(fast_drive, "reader"):
        assert "cache" in traintrace.json(*replay)["not_valid_codes"]


def test_qualify_does_not_grade_a_shared_drive(traintrace, latency_drive):
    with latency_drive(0.005, 64 * MIB) as drive, busy(drive, "reader"):
        report = traintrace.json("qualify", "--target", drive.path, *SMALL)
    assert "other_io" in report["not_valid_codes"]


@contextmanager
def setting_up(drive, folder, read_bytes):
    """Stands in for the kernel's thread on a new ext4. It writes until so much has been read."""
    (folder / "ext4lazyinit").symlink_to(shutil.which("sleep"))
    before = drive.counters()
    with ExitStack() as work:
        thread = work.enter_context(subprocess.Popen([folder / "ext4lazyinit", "600"]))
        work.callback(thread.kill)
        work.enter_context(busy(drive, "writer"))

        def end_in_time(wait):
            if (drive.counters() - before).read_bytes >= read_bytes:
                work.close()
            wait(0.01)

        with meanwhile(end_in_time):
            yield


def test_a_run_that_a_new_ext4_spoils_is_made_again(traintrace, hungry, slow, tmp_path):
    traintrace.run("prepare", hungry, "--target", slow.path)
    before = slow.counters()
    with setting_up(slow, tmp_path, 8 * MIB):
        result = traintrace.json("replay", hungry, "--target", slow.path)
    assert not of_the_drive(result) and result["runs"]["count"] == 1
    assert (slow.counters() - before).read_bytes > 1.9 * result["device_read_bytes"]


def test_pages_that_would_not_leave_the_cache_count_from_3_points(traintrace, hungry, folder):
    data_set = Path(traintrace.json("prepare", hungry, "--target", folder)["folder"])
    with open(next(data_set.glob("*/f*")), "rb") as file, mmap.mmap(
            file.fileno(), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ):
        result = traintrace.json("replay", hungry, "--target", folder)
    assert 0.9 < result["device_read_bytes"] / result["requested_read_bytes"] < 0.97
    assert of_the_drive(result) == {"cache"}


def of_the_drive(result):
    """The codes, less those that a busy host may cause."""
    return set(result["not_valid_codes"]) - {"denied_cpu", "replayer_late", "replayer_cpu",
                                             "stolen_cpu"}


@pytest.mark.parametrize("file_system", ["ext4", "xfs", "btrfs"])
def test_our_own_checkpoints_and_readahead_are_not_anothers(traintrace, loop_devices, file_system):
    if file_system not in Path("/proc/filesystems").read_text():
        pytest.skip(f"this kernel has no {file_system}")
    with drives.fast_drive(file_system=file_system) as drive:
        result = traintrace.json("replay", TRACES / "checkpoints-background.ttr", "-n4",
                                 "--step-time=1ms", "--target", drive.path)
    assert result["device_write_bytes"] > 4 * MIB and result["other_io_bytes"] == 0


@contextmanager
def mounted(path, *command):
    path.mkdir()
    run([*command, path])
    try:
        yield path
    finally:
        run(["umount", path])


def test_where_no_drive_counts_a_pass_needs_evidence(traintrace, hungry, folder, tmp_path):
    if not shutil.which("bindfs") or not os.path.exists("/dev/fuse"):
        pytest.skip("this needs bindfs and FUSE")
    with mounted(tmp_path / "fuse", "bindfs", folder) as target:
        cold, direct = (traintrace.json("replay", hungry, "--target", target, "--cache", cache)
                        for cache in ("cold", "direct"))
        report = traintrace.json("qualify", "--target", target, *SMALL, status=None)
    assert of_the_drive(cold) == {"uncounted_reads"} and cold["passed"] is False
    assert "--cache direct" in cold["not_valid_because"][0]
    assert not of_the_drive(direct)
    assert "uncounted_reads" in report["not_valid_codes"]


def test_an_overlay_that_hides_its_drive_is_judged_by_our_own_reads(traintrace, hungry, folder,
                                                                    tmp_path):
    for name in "lower", "upper", "work":
        (folder / name).mkdir()
    options = ",".join(f"{name}dir={folder / name}" for name in ("lower", "upper", "work"))
    with mounted(tmp_path / "overlay", "mount", "-t", "overlay", "-o", options, "none") as target:
        (folder / "upper").rename(folder / "hidden")
        cold, _, warm = (traintrace.json("replay", hungry, "--target", target, "--cache", cache)
                         for cache in ("cold", "warm", "warm"))
    assert cold["target"]["drives"] == []
    assert (of_the_drive(cold), of_the_drive(warm)) == (set(), {"cache"})


def test_a_drive_without_statistics_is_judged_by_our_own_reads(traintrace, hungry, loop_devices):
    with drives.fast_drive(64 * MIB) as drive, ExitStack() as stack:
        setting = Path("/sys/block", drive.device.name, "queue/iostats")
        stack.callback(setting.write_text, setting.read_text())
        setting.write_text("0")
        cold, _, warm = (traintrace.json("replay", hungry, "--target", drive.path, "--cache", cache)
                         for cache in ("cold", "warm", "warm"))
        report = traintrace.json("qualify", "--target", drive.path, *SMALL)
    assert cold["device_read_bytes"] is None
    assert (of_the_drive(cold), of_the_drive(warm)) == (set(), {"cache"})
    assert not of_the_drive(report)


def test_unaligned_raw_reads_are_not_taken_for_cached(traintrace, loop_devices, load, out):
    load("".join(f"{128166000000000000 + i * 10_000},box,0,Read,{512 + i * 65536},4096,1000\n"
                 for i in range(200)))
    with drives.raw_drive(64 * MIB) as drive:
        result = traintrace.json("replay", out, "--target", drive.device, "--allow-writes",
                                 "--pace=max")
    assert not of_the_drive(result)


@pytest.mark.parametrize("place, word", [("/dev/shm", "memory"), ("/var/tmp", "cached")])
def test_a_loop_device_says_what_it_lies_over(traintrace, hungry, loop_devices, place, word):
    if run(["stat", "--file-system", "--format=%T", place]).stdout.strip() == "tmpfs":
        word = "memory"
    with ExitStack() as stack:
        backing = stack.enter_context(tempfile.NamedTemporaryFile(dir=place))
        backing.truncate(64 * MIB)
        target = drives.format_and_mount(stack, drives.attach(stack, Path(backing.name)))
        said = traintrace.run("prepare", hungry, "--target", target).stdout
    assert any("loop" in line and word in line for line in said.splitlines())
