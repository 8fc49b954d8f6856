"""replay --memory: later epochs find in the page cache what Linux would have left there."""

import math
import os
import threading

import pytest

from rig.paths import TRACES

TRACE = TRACES / "pytorch-npz.ttr"  # two shuffled epochs
SLOW = "sim:bandwidth=50MB/s"


@pytest.fixture(scope="module")
def data_bytes(traintrace):
    return traintrace.json("replay", TRACE, "--target", "sim")["device_read_bytes"] // 2


def replay(traintrace, size, *options, trace=TRACE, target=SLOW, status=0):
    return traintrace.json("replay", trace, "--target", target, "--memory", size, *options,
                           status=status)


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75, 2])
def test_a_shuffled_second_epoch_hits_as_theory_says(traintrace, data_bytes, share):
    """A page is still there if less than the cache's size was read since, in either epoch."""
    hits = 1 if share >= 1 else share + (1 - share) * math.log(1 - share)
    result = replay(traintrace, int(share * data_bytes))
    assert result["valid"]
    assert result["memory_hit_pct"] == pytest.approx(50 * hits, abs=3)
    assert result["device_read_bytes"] == pytest.approx(
        2 * data_bytes * (1 - result["memory_hit_pct"] / 100), rel=0.01)


def test_epochs_from_memory_run_as_on_a_perfect_drive(traintrace):
    cold = traintrace.json("replay", TRACE, "--target", SLOW)
    held = replay(traintrace, "1GB")
    assert cold["memory_hit_pct"] is None and held["settings"]["page_cache_bytes"] == 10**9
    assert held["utilization_pct"] == pytest.approx(
        (cold["utilization_pct"] + cold["ceiling_pct"]) / 2, abs=1)
    assert held["assumptions"] == []


def test_clones_share_the_memory(traintrace, data_bytes):
    assert replay(traintrace, 5 * data_bytes, "-n", 4)["memory_hit_pct"] == 50
    assert replay(traintrace, 2 * data_bytes, "-n", 4)["memory_hit_pct"] < 12


def test_mapped_data_is_held_too(traintrace):
    result = replay(traintrace, "1GB", trace=TRACES / "mapped-persistent.ttr")
    cold = traintrace.json("replay", TRACES / "mapped-persistent.ttr", "--target", SLOW)
    assert result["valid"]
    assert result["device_read_bytes"] == pytest.approx(
        cold["device_read_bytes"] / cold["epochs"], rel=0.05)


@pytest.mark.parametrize("share", [0.5, 2])
def test_a_folder_gives_what_is_due(traintrace, folder, data_bytes, share):
    size = int(share * data_bytes)
    real = replay(traintrace, size, "--speedup", 20, target=folder)
    assert not {"cache", "memory_short", "other_io"} & set(real["not_valid_codes"])
    assert real["device_read_bytes"] == pytest.approx(
        replay(traintrace, size)["device_read_bytes"], rel=0.02)


def test_a_host_that_drops_the_pages_is_noticed(traintrace, latency_drive):
    def drop(paths, done):
        while not done.is_set():
            for path in paths:
                with open(path, "rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            done.wait(0.02)

    with latency_drive(0.001) as drive:
        traintrace.run("prepare", TRACE, "--target", drive.path)
        done = threading.Event()
        dropper = threading.Thread(
            target=drop, args=([path for path in drive.path.rglob("*") if path.is_file()], done))
        dropper.start()
        try:
            result = replay(traintrace, "1GB", "--speedup", 20, "--workers", 8, target=drive.path)
        finally:
            done.set()
            dropper.join()
    assert "memory_short" in result["not_valid_codes"]


@pytest.mark.parametrize("trace, size, options, code", [
    ("mid-epoch", "1GB", ("--steps", 500), "memory_repeats"),
    ("tar", "9MB", ("--steps", 500), "memory_repeats"),
    ("pytorch-npz", "1GB", ("--dataset-size", "64MiB"), "folded_warm_cache"),
    ("pool-map-records", "256KiB", (), "memory_rereads"),
])
def test_what_it_cannot_tell_is_not_valid(traintrace, trace, size, options, code):
    assert code in replay(traintrace, size, *options,
                          trace=TRACES / f"{trace}.ttr")["not_valid_codes"]


@pytest.mark.parametrize("options", [("--cache", "warm"), ("--cache", "direct"),
                                     ("--pace", "max"), ("--level", "block")])
def test_it_needs_epochs_and_a_page_cache(traintrace, options):
    refused = traintrace.run("replay", TRACE, "--target", SLOW, "--memory", "1GB", *options,
                             status=2)
    assert "--memory" in refused.stderr
