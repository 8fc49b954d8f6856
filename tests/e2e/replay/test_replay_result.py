"""The options that say how a replay is run and judged, and what a fault leaves of its result."""

import contextlib
import json
import os
import select
import signal
import subprocess
from dataclasses import replace

import pytest

from rig import drives
from rig.paths import TRACES
from rig.waiting import eventually

TRACE = TRACES / "fork.ttr"
QUICKLY = ("--step-time", "1ms")


@pytest.mark.parametrize("target, status", [("sim:", 0), ("sim:bandwidth=500kB/s", 3)])
def test_require_sets_the_exit_status(traintrace, target, status):
    result = traintrace.json("replay", TRACE, "--target", target, "--require", "80", status=status)
    assert (result["floor_pct"], result["passed"]) == (80, status == 0)


def test_a_result_holds_what_it_takes_to_repeat_it(traintrace):
    first = traintrace.json("replay", TRACE, "--target", "sim:iops=300", "--runs", "2", *QUICKLY)
    again = json.loads(traintrace.run("replay", *first["settings"]["arguments"]).stdout)
    assert again == first
    assert first["runs"]["count"] == 2 and first["runs"]["utilization_pct"]["stdev"] == 0


def test_a_duration_goes_through_the_trace_again(traintrace):
    result = traintrace.json("replay", TRACE, "--target", "sim:", "--duration", "1m")
    assert result["duration_s"] == 60 and result["epochs"] > 20 and result["valid"]


def test_a_duration_of_passes_that_take_no_time_ends(traintrace):
    result = traintrace.json("replay", TRACE, "--target", "sim:", "--pace", "max",
                             "--duration", "1s", status=1)
    assert "--duration" in result["error"]


def test_a_replay_of_decades_ends(traintrace):
    result = traintrace.json("replay", TRACE, "--target", "sim:latency=10000h", "--steps", 1000,
                             status=1)
    assert "decades" in result["error"]


def test_the_stub_of_an_epoch_does_not_flatter_the_drive(traintrace):
    replay = ("replay", TRACE, "--target", "sim:latency=30ms")
    whole = traintrace.json(*replay)
    longer = traintrace.json(*replay, "--steps", whole["steps"] + 2)
    assert whole["utilization_pct"] < 60
    assert longer["utilization_pct"] == pytest.approx(whole["utilization_pct"], abs=3)


def test_require_needs_a_utilization(traintrace):
    assert "--pace closed" in traintrace.run("replay", TRACE, "--target", "sim:", "--pace", "max",
                                             "--require", "80", status=2).stderr


SHORT_EPOCH = """
framework: pytorch
dataset: {format: npy, num_files_train: 48, record_length_bytes: 50000000}
reader: {data_loader: pytorch, batch_size: 2, read_threads: 4}
train: {epochs: 3, computation_time: 0.1}
"""


@pytest.mark.parametrize("workload", ["short.yaml", "unet3d"])
def test_an_epoch_that_is_prefetched_whole_does_not_pass(traintrace, tmp_path, monkeypatch,
                                                         workload):
    """Eight ranks have three steps an epoch, and four workers each."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.yaml").write_text(SHORT_EPOCH)
    few = ["--set", "num_files_train=168"] if workload == "unet3d" else []
    traintrace.run("synth", workload, *few, "-n", 8, "-o", "short.ttr")
    result = traintrace.json("replay", "short.ttr", "--target", "sim:bandwidth=100MB/s",
                             "--require", 90, status=3)
    fed_pct = 100 * 100e6 / result["needed_read_bytes_per_s"]
    samples = 8 * (7 if few else 2) / result["mean_step_compute_s"] * fed_pct / 100
    assert result["not_valid_codes"] == ["untimed_reads"]
    assert result["sustained_utilization_pct"] == pytest.approx(fed_pct, rel=0.1)
    assert result["utilization_range_pct"]["least"] == pytest.approx(fed_pct, rel=0.1)
    assert result["samples_per_s"] == pytest.approx(samples, rel=0.1)


def test_a_replay_gives_its_model_beside_the_captured_job(traintrace):
    captured = traintrace.json("replay", TRACES / "fork-slow.ttr", "--target", "sim:", "-n", 3,
                               "--speedup", 2)["captured"]
    assert captured["utilization_pct"] < 80
    assert captured["model_utilization_pct"] == pytest.approx(captured["utilization_pct"], abs=3)


def test_a_step_time_cuts_a_trace_without_steps_as_in_analyze(traintrace, folder):
    trace = TRACES / "not-training-checksum.ttr"
    given = ("--step-time", "5ms", "--batch-size", 4)
    target = ("--target", "sim:bandwidth=2GB/s")
    assert "--step-time" in traintrace.run("replay", trace, *target).stdout.splitlines()[0]
    steps = traintrace.json("analyze", trace, *given)["workload"]["steps"]
    result = traintrace.json("replay", trace, *target, *given)
    assert (result["steps"], result["mean_step_compute_s"]) == (steps, 0.005)
    assert result["samples_per_s"] == pytest.approx(4 / 0.005 * result["utilization_pct"] / 100)
    assert traintrace.json("sweep", trace, *target, *given)["points"][0]["steps"] == steps
    traintrace.run("prepare", trace, "--target", folder, *given)
    prepared = traintrace.json("replay", trace, "--target", folder, *given)["data_set"]
    assert prepared["written_bytes"] == 0


def test_a_step_time_does_not_change_what_the_model_is_checked_with(traintrace):
    replay = ("replay", TRACES / "fork-slow.ttr", "--target", "sim:")
    plain, quick = traintrace.json(*replay), traintrace.json(*replay, *QUICKLY, "-g", "h100")
    assert quick["captured"] == plain["captured"] and plain["captured"]["model_utilization_pct"]
    assert quick["mean_step_compute_s"] == 0.001 and quick["valid"]


def test_the_model_is_checked_however_the_trace_comes(traintrace, out):
    trace, target = TRACES / "fork-slow.ttr", ("--target", "sim:")
    traintrace.run("scale", trace, "-o", out, "-n", 2, "--speedup", 2)
    piped = replace(traintrace, launcher=("sh", "-c", 'cat "$0" | "$@"', str(trace)))
    plain = traintrace.json("replay", trace, *target)["captured"]
    for result in (piped.json("replay", "-", *target, *QUICKLY),
                   traintrace.json("replay", out, *target),
                   traintrace.json("replay", trace, *target, "--level=block")):
        assert result["captured"] == plain


@pytest.mark.parametrize("name, given", [
    ("not-training-checksum", ("--batch-size=4", "--step-time=3ms")),
    ("blocks-only", ("--step-time=20ms",))])
def test_a_prefetch_that_nothing_shows_is_a_range(traintrace, name, given):
    replay = ("replay", TRACES / f"{name}.ttr", "--target", "sim:latency=1ms", *given)
    unknown = traintrace.json(*replay)
    told = traintrace.json(*replay, "--workers=1", "--prefetch=1")
    ends = unknown["utilization_range_pct"]
    assert [each["quantity"] for each in unknown["assumptions"]] == ["prefetch_batches"]
    assert ends["least"] + 3 < told["sustained_utilization_pct"] < ends["greatest"] + 0.5
    assert not told["assumptions"]


def test_a_step_time_does_not_fit_steps_that_are_several_batches(traintrace):
    replay = ("replay", TRACES / "queue-slow-compute.ttr", "--target", "sim:")
    assert "ambiguous_steps" in traintrace.json(*replay, *QUICKLY)["not_valid_codes"]


def test_a_replay_without_utilization_says_so_first(traintrace):
    text = traintrace.run("replay", TRACE, "--target", "sim:iops=300", "--pace", "max").stdout
    assert "%" not in text.splitlines()[0] and "--pace closed" in text.splitlines()[0]


def test_a_given_step_time_is_not_asked_for(traintrace):
    replay = ("replay", TRACES / "blocks-only.ttr", "--target", "sim:")
    assert "--step-time" in traintrace.run(*replay, status=1).stderr
    assert "--step-time" not in traintrace.run(*replay, *QUICKLY).stderr


def test_every_result_has_the_same_keys(traintrace, folder):
    first, *others = (traintrace.json("replay", TRACE, *QUICKLY, "--target", *words) for words in (
        ["sim:"], ["null", "--pace", "max"], ["sim:", "--pace", "recorded", "--level", "block"],
        [folder, "--steps", 5, "--checkpoint", "1M,2", "--dataset-size", "1G", "--runs", 2]))
    for other in others:
        assert other.keys() == first.keys()
        for key, member in first.items():
            # A target has the keys of its kind.
            if isinstance(member, dict) and other[key] is not None and key != "target":
                assert other[key].keys() == member.keys(), key


def test_a_warm_cache_is_not_taken_for_the_drive(traintrace, folder):
    replay = ("replay", TRACE, "--target", folder, *QUICKLY, "--cache")
    direct = traintrace.json(*replay, "direct")
    assert direct["device_read_bytes"] >= direct["requested_read_bytes"]
    traintrace.run(*replay, "warm")
    warm = traintrace.json(*replay, "warm", "--require", "0", status=3)
    assert "cache" in dict(zip(warm["not_valid_codes"], warm["not_valid_because"]))["cache"]
    cold = traintrace.json(*replay, "cold")
    assert cold["device_read_bytes"] >= 0.9 * cold["requested_read_bytes"]


def interfered_with(traintrace, drive, interfere, *options):
    """The result of a long replay, to which something happens once it is reading."""
    traintrace.run("prepare", TRACE, "--target", drive.path)
    before = drive.counters()
    command = [traintrace.path, "replay", TRACE, "--target", drive.path, "--duration", "2m",
               "--step-time", "10ms", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as replay:
        eventually(lambda: (drive.counters() - before).read_bytes > 3 << 20)
        interfere(replay)
        result = json.loads(replay.communicate()[0])
    assert replay.returncode == 1
    assert not result["valid"] and not result["passed"] and result["steps"] > 0
    return result


def test_ctrl_c_reports_what_was_measured(traintrace, loop_devices):
    with drives.fast_drive() as drive:
        result = interfered_with(traintrace, drive, lambda job: job.send_signal(signal.SIGINT))
    assert "stopped" in result["error"] and result["utilization_pct"] > 0


def test_a_data_set_that_shrinks_ends_the_run_with_the_cause(traintrace, loop_devices):
    def shrink(_):
        for path in drive.path.glob("traintrace-data/*/*/*"):
            os.truncate(path, 1)

    with drives.fast_drive() as drive:
        assert "traintrace clean" in interfered_with(traintrace, drive, shrink)["error"]


def test_a_target_that_fills_ends_the_run_with_the_cause(traintrace, loop_devices):
    def fill(replay):
        # To its end, since it frees each checkpoint's room for the next.
        with open(drive.path / "filler", "wb", buffering=0) as file:
            while not select.select([replay.stdout], [], [], 0.005)[0]:
                with contextlib.suppress(OSError):
                    file.write(bytes(1 << 20))

    with drives.fast_drive(64 << 20) as drive:
        result = interfered_with(traintrace, drive, fill, "--checkpoint", "16M,200")
    assert "No space left" in result["error"] or "full" in result["error"]


@pytest.mark.parametrize("options", [("--checkpoint", "1G,2"),
                                     ("--checkpoint", "16M,2", "--fill", "95")])
def test_room_for_a_checkpoint_is_checked_first(traintrace, loop_devices, options):
    with drives.fast_drive(64 << 20) as drive:
        refusal = traintrace.run("replay", TRACE, "--target", drive.path, *options, status=1)
    assert "--checkpoint" in refusal.stderr and not refusal.stdout


def test_ctrl_c_keeps_the_runs_that_were_whole(traintrace, loop_devices):
    with drives.fast_drive() as drive:
        once = traintrace.json("replay", TRACE, "--target", drive.path, *QUICKLY)
        before = drive.counters()
        command = [traintrace.path, "replay", TRACE, "--target", drive.path, "--runs", "1000",
                   "--json", *QUICKLY]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as replay:
            eventually(lambda: (drive.counters() - before).read_bytes
                       > 1.5 * once["device_read_bytes"])
            replay.send_signal(signal.SIGINT)
            result = json.loads(replay.communicate()[0])
    assert not result["valid"] and result["ops"] == once["ops"]


def test_the_page_holds_the_answer_and_its_charts(traintrace, tmp_path):
    page = tmp_path / "result.html"
    text = traintrace.run("replay", TRACE, "--target", "sim:bandwidth=1MB/s", "--html", page).stdout
    assert text.split()[1] in page.read_text() and page.read_text().count("<svg") >= 4
