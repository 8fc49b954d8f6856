"""What sweeps and prepare write on a real target, and what their reports say of it."""

import json
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest

from rig import drives
from rig.commands import run
from rig.paths import TRACES

MIB = 1 << 20


@pytest.fixture
def trace(idle_job):
    """Four files of about 1 MiB for each accelerator, no two alike in size."""
    return idle_job("1MiB", "record_length_stdev=100KiB", "num_subfolders_train=3")


def data_files(folder):
    return [path.stat() for path in Path(folder).glob("**/d*/f*")]


def written_by_children():
    return 512 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock


def full_pct(path):
    _, used, free = shutil.disk_usage(path)
    return 100 * used / (used + free)


def test_a_sweep_writes_its_largest_data_set_once(traintrace, trace, folder):
    command = ("sweep", trace, "--target", folder, "--floor", 0, "--max", 8)
    planned = traintrace.json(*command, "--dry-run")
    assert not os.listdir(folder)
    before = written_by_children()
    largest = traintrace.json(*command)["points"][-1]["data_set"]
    written = written_by_children() - before
    assert largest["bytes"] == planned["write_bytes"] <= written <= 1.2 * largest["bytes"]
    assert traintrace.json(*command, "--dry-run")["write_bytes"] == 0
    later = traintrace.json("replay", trace, "--target", folder, "-n", 5, "--step-time", "9ms")
    own = data_files(later["data_set"]["folder"])
    assert later["data_set"]["written_bytes"] == 0 and len({st.st_ino for st in own}) == 20
    assert traintrace.json("clean", "--target", folder)["removed_bytes"] == largest["bytes"]


def test_the_counts_of_a_sweep_share_one_fold(traintrace, folder, tmp_path):
    """The first count would fit as it is, and each other would have stand-ins of its own."""
    trace = tmp_path / "uneven.ttr"
    traintrace.run("synth", "retinanet", "--set", "record_length=256KiB", "--set", "steps=4",
                   "--set", "record_length_stdev=40KiB", "--set", "batch_size=48",
                   "--set", "read_threads=2", "--set", "computation_time=30ms", "-o", trace)
    command = ("sweep", trace, "--target", folder, "--floor", 0, "--max", 6,
               "--dataset-size", "64MiB")
    planned = traintrace.json(*command, "--dry-run")["write_bytes"]
    points = traintrace.json(*command)["points"]
    # On a busy host a run may be spoilt, which ends a sweep early.
    points += [point for count in (3, 6)
               for point in traintrace.json(*command, "-n", count)["points"]]
    sets = [point["data_set"] for point in points]
    largest = max(each["bytes"] for each in sets)
    assert planned == largest <= 64 * MIB
    assert largest <= sum(each["written_bytes"] for each in sets) <= 1.2 * largest


def test_clones_add_only_their_own_files(traintrace, folder):
    prepare = ("prepare", TRACES / "fork.ttr", "--target", folder, "-n")
    two, three = traintrace.json(*prepare, 2), traintrace.json(*prepare, 3)
    assert three["written_bytes"] == three["bytes"] - two["bytes"]
    assert sum(st.st_size for st in data_files(two["folder"])) == two["bytes"]


def test_a_damaged_file_is_not_shared(traintrace, trace, folder):
    prepare = ("prepare", trace, "--target", folder, "-n")
    one = traintrace.json(*prepare, 1)
    holed = next(Path(one["folder"]).glob("d*/f1"))
    size = holed.stat().st_size
    os.truncate(holed, 0)
    os.truncate(holed, size)
    two = traintrace.json(*prepare, 2)
    assert two["written_bytes"] == two["bytes"] - one["bytes"] + size


def test_writers_that_were_killed_side_by_side_resume(traintrace, tmp_path, folder):
    trace = tmp_path / "large.ttr"
    traintrace.run("synth", "retinanet", "--set", "record_length=25000001", "--set", "steps=4",
                   "--set", "batch_size=1", "-o", trace)
    prepare = ("prepare", trace, "--target", folder)
    run(["strace", "-f", "-o", os.devnull, "--trace=pwrite64",
         "--inject=pwrite64:signal=KILL:when=3", traintrace.path, *prepare], status=-signal.SIGKILL)
    kept = sum(st.st_size for st in data_files(folder))
    report = traintrace.json(*prepare)
    assert 0 < kept == report["bytes"] - report["written_bytes"]
    starts = [data[at:at + 16] for data in map(Path.read_bytes, Path(folder).glob("**/d*/f*"))
              for at in range(0, len(data) - 16, 4096)]
    assert len(set(starts)) == len(starts) > report["bytes"] / 4096


def test_ballast_gives_way_to_data(traintrace, trace, loop_devices):
    with drives.fast_drive(64 * MIB) as drive:
        prepare = ("prepare", trace, "--target", drive.path, "-n")
        planned = traintrace.json(*prepare, 1, "--fill", 85, "--dry-run")
        first = traintrace.json(*prepare, 1, "--fill", 85)
        assert first["written_bytes"] == pytest.approx(planned["write_bytes"], rel=0.02)
        for more in ((4, "--fill", 85), (8,)):
            traintrace.run(*prepare, *more)
            assert full_pct(drive.path) == pytest.approx(85, abs=1)
        assert not traintrace.json(*prepare, 100, "--dry-run", status=1)["fits"]
        traintrace.run(*prepare, 100, status=1)
        assert full_pct(drive.path) == pytest.approx(85, abs=1)
        most = traintrace.json("sweep", *prepare[1:-1], "--dry-run")["accelerators"]
        traintrace.run(*prepare, most - 1)
        traintrace.run(*prepare, most + 2, status=1)


def test_where_hard_links_are_refused_files_are_written(traintrace, trace, folder):
    prepare = ("prepare", trace, "--target", folder, "--json", "-n")
    traintrace.run(*prepare, 1)
    two = json.loads(run(["strace", "-o", os.devnull, "-E", "ASAN_OPTIONS=detect_leaks=0",
                          "--trace=linkat", "--inject=linkat:error=EPERM",
                          traintrace.path, *prepare, 2]).stdout)
    assert two["written_bytes"] == two["bytes"]
    assert sum(st.st_size for st in data_files(two["folder"])) == two["bytes"]


def test_an_answer_names_what_was_tested(traintrace, folder):
    text = traintrace.run("sweep", TRACES / "fork.ttr", "--target", folder, "--max", 1,
                          "--step-time=1ms", "--dataset-size=2MiB").stdout
    answer = text.split("\n\n")[0]
    assert "fork.ttr" in answer and str(folder) in answer
    assert "folded" in answer and "1%" in answer


@pytest.mark.parametrize("metric, key", [("sustained", "sustained_utilization_pct"),
                                         ("mlperf", "utilization_pct")])
def test_throughput_is_of_the_judged_steps(traintrace, tmp_path, metric, key):
    trace = tmp_path / "unet3d.ttr"
    traintrace.run("synth", "unet3d", "--set", "record_length=1MB",
                   "--set", "record_length_stdev=0", "-o", trace)
    result = traintrace.json("replay", trace, "--steps", 200, "--metric", metric,
                             "--checkpoint", "200MB,50", "--target", "sim:bandwidth=7MB/s")
    assert result["workload_name"] == "unet3d"
    assert 100 * result["read_bytes_per_s"] / result["needed_read_bytes_per_s"] == pytest.approx(
        result[key], abs=1)
    assert result["overall_read_bytes_per_s"] < 0.8 * result["read_bytes_per_s"]


def test_waiting_for_a_rank_that_storage_stalled_is_storage(traintrace):
    result = traintrace.json("replay", TRACES / "pytorch-npz.ttr", "-n", 8, "--step-time=50ms",
                             "--target", "sim:bandwidth=20MB/s")
    assert result["stall_s"]["barrier"] < 0.01 * result["stall_s"]["storage"]


def test_sweeps_do_not_differ_in_the_fill_that_they_made(traintrace, tmp_path):
    page = tmp_path / "sweep.html"
    sweep = traintrace.json("sweep", TRACES / "fork.ttr", "--target", "sim:bandwidth=50MB/s",
                            "--html", page)
    assert len(re.findall("<circle", page.read_text())) == 3 * len(sweep["points"])

    def saved(name, others_pct, pct_each):
        for point in sweep["points"]:
            own_pct = pct_each * point["accelerators"]
            point["data_set"]["bytes"] = own_pct * 1e6
            point["target"].update(capacity_bytes=1e8, fill_pct=others_pct + own_pct)
        (tmp_path / name).write_text(json.dumps(sweep))
        return tmp_path / name

    def differences(*files):
        return [each["key"] for each in traintrace.json("compare", *files)["differences"]]

    small = saved("small.json", 2, 70 / sweep["max_accelerators"])
    assert differences(small, saved("large.json", 2, 0.01)) == []
    assert differences(small, saved("used.json", 60, 0.01)) == ["fill_pct"]
    assert "--runs" not in traintrace.run("compare", small, tmp_path / "large.json").stdout
