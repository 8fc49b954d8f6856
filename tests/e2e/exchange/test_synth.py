"""Synthetic traces: the built-ins, DLIO's YAML, and the other commands on them."""

import pytest

from rig import drives
from rig.traces import edit_header

SMALL = ("--set", "record_length=300k", "--set", "steps=12", "--set", "computation_time=2ms")

OLD_LAYOUT = """\
model: mine
workflow: {generate_data: False, train: True, checkpoint: yes}
dataset:
  data_folder: ${oc.env:DATA}/mine
  format: hdf5
  num_files_train: 10
  num_samples_per_file: 40
  record_length: 1_000_000
data_reader: {batch_size: 4, read_threads: 3, prefetch_size: 7, file_shuffle: off}
train: {epochs: 2, computation_time: 5e-2}
checkpoint: {model_size: 4096, steps_between_checkpoints: 25}
"""
NEW_LAYOUT = """\
\ufeff# @package _global_
defaults: [_self_, {override hydra/job_logging: disabled}]
hydra: {run: {dir: out}}
workload:
  model: {name: mine, model_size_bytes: 4096}
  workflow: {checkpoint: true}
  dataset:
    <<: {format: HDF5, num_files_train: 99}
    num_files_train: "10"
    num_samples_per_file: 40
    record_dims: [500, 500]
    record_element_type: float32
  reader: {batch_size: 4, read_threads: 3, prefetch_size: 7, transfer_size: null}
  train:
    epochs: 2
    total_training_steps: -1
    computation_time: {mean: "${workload.evaluation.eval_time}", stdev: 0}
  evaluation: {eval_time: 0.05}
  checkpoint: {steps_between_checkpoints: 25}
""".replace("\n", "\r\n")


@pytest.fixture
def synth(traintrace, tmp_path):
    def make(*arguments):
        traintrace.run("synth", *arguments, "-o", tmp_path / "synth.ttr", "--force")
        return tmp_path / "synth.ttr"
    return make


@pytest.mark.parametrize("name, accelerator, sample, batch, workers, step_s", [
    ("unet3d", "a100", 146_600_628, 7, 4, 0.636), ("ResNet50", "H100", 114_660, 400, 8, 0.224),
    ("cosmoflow", "h100", 2_828_486, 1, 4, 0.0035),
    ("retinanet", "mi355", 322_957, 36, 8, 0.071325),
    ("dlrm", "b200", 761, 12_288, 0, 0.000375)])
def test_a_built_in_has_its_published_figures(traintrace, synth, name, accelerator, sample, batch,
                                              workers, step_s):
    trace = synth(name, "-g", accelerator, "-n", 10_000)
    report = traintrace.json("analyze", trace)
    job = report["workload"]
    assert trace.stat().st_size < 2000 and traintrace.json("verify", trace)["complete"]
    assert [job[key] for key in ("ranks", "steps", "epochs", "batch_size", "workers_per_rank")] == [
        10_000, 500, 1, batch, workers]
    assert report["sample_bytes"]["mean"] == pytest.approx(sample, rel=0.002)
    assert report["step_compute_s"]["mean"] == pytest.approx(step_s)
    assert report["file_io"]["read_bytes"] == pytest.approx(5e6 * batch * sample, rel=0.02)


@pytest.mark.parametrize("name, ranks, gib, subset_gib", [
    ("llama3-8b", 8, 105, 105), ("llama3_70b", 64, 912, 114), ("llama3-405b", 512, 5288, 98.545),
    ("llama3-1t", 1024, 15_426.59, 143.724)])
def test_checkpoints_have_their_published_size(traintrace, synth, name, ranks, gib, subset_gib):
    """Those with decimals are from the summaries in mlcommons/storage_results_v2.0."""
    for mode, expected in ("default", (ranks, gib)), ("subset", (8, subset_gib)):
        report = traintrace.json("analyze", synth(name, "--set", f"mode={mode}"))
        assert (report["workload"]["ranks"], report["checkpoints"]["count"]) == (expected[0], 10)
        assert report["checkpoints"]["bytes"] == pytest.approx(10 * expected[1] * 2**30, rel=0.003)


def test_both_of_dlios_layouts_give_one_trace(traintrace, tmp_path):
    traces = []
    for i, text in enumerate((OLD_LAYOUT, NEW_LAYOUT)):
        (tmp_path / "job.yaml").write_bytes(text.encode())
        traces.append(tmp_path / f"{i}.ttr")
        assert not traintrace.run("synth", tmp_path / "job.yaml", "-n", 2, "-o", traces[i]).stderr
    assert traces[0].read_bytes() == traces[1].read_bytes()
    report = traintrace.json("analyze", traces[0], "--html", tmp_path / "job.html")
    job = report["workload"]
    assert (job["steps"], job["prefetch_batches"], job["dataset_bytes"]) == (100, 3, 400_000_000)
    assert (report["checkpoints"]["count"], report["checkpoints"]["bytes"]) == (4, 4 * 4096)
    assert "Synthetic workload: mine" in (tmp_path / "job.html").read_text()


def test_a_replay_goes_by_the_workloads_own_times_floor_and_rules(traintrace, synth, tmp_path):
    trace, drive = synth("cosmoflow"), ("--target", "sim:bandwidth=800MB/s")
    result = traintrace.json("replay", trace, *drive, "-g", "a100", "-n", 2)
    assert (result["metric"], result["floor_pct"], result["passed"]) == ("mlperf", 70, True)
    assert result["mean_step_compute_s"] == pytest.approx(0.00551)
    assert result["utilization_pct"] == pytest.approx(100 * 8e8 * 0.00551 / 2 / 2_828_486, abs=1)
    traintrace.run("scale", trace, "-g", "a100", "-n", 2, "-o", tmp_path / "scaled.ttr")
    scaled = traintrace.json("replay", tmp_path / "scaled.ttr", *drive)
    assert scaled["utilization_pct"] == pytest.approx(result["utilization_pct"])

    longer = traintrace.json("replay", trace, *drive, "--steps", 2500, "--runs", 5)
    names = ("dataset_size", "steps", "epochs", "runs")
    assert [result["rules"][name]["met"] for name in names] == [False, True, False, False]
    assert [longer["rules"][name]["met"] for name in names] == [False, True, True, True]
    assert "epochs: not met" in traintrace.run("replay", trace, *drive).stdout


def test_more_streams_hide_latency(traintrace, synth):
    replay = ("replay", synth("cosmoflow"), "--target", "sim:latency=15ms,readahead=0")
    four, eight = traintrace.json(*replay), traintrace.json(*replay, "--workers", 8)
    # Three cycles of files are open. The next waits for the steps whose samples the queue lacks
    # room for: all of a cycle's but 3.
    for threads, result in (4, four), (8, eight):
        cycle_ms = 11.15 * 15 + (threads - 3) * (3.5 + 1.2)
        assert result["utilization_pct"] == pytest.approx(100 * 3.5 * 3 * threads / cycle_ms, abs=1)


def test_a_sweep_gives_a_published_count(traintrace, synth):
    sweep = traintrace.json("sweep", synth("resnet50", "--set", "read_threads=4"),
                            "--target", "sim:bandwidth=6664MiB/s")
    assert sweep["max_accelerators"] == 37 and len(sweep["points"]) <= 4


@pytest.mark.parametrize("name", ["unet3d", "cosmoflow"])
def test_a_prepared_data_set_is_read_from_the_drive(traintrace, synth, folder, name):
    trace = synth(name, *SMALL, "-n", 2)
    prepared = traintrace.json("prepare", trace, "--target", folder)
    assert prepared["bytes"] == traintrace.json("analyze", trace)["workload"]["dataset_bytes"]
    result = traintrace.json("replay", trace, "--target", folder)
    assert result["data_set"]["written_bytes"] == 0 and result["error"] is None
    assert result["device_read_bytes"] == pytest.approx(prepared["bytes"], rel=0.05)


def test_a_blank_device_takes_the_files_in_order(traintrace, synth, loop_devices):
    with drives.raw_drive(64 << 20) as drive:
        trace, target = synth("unet3d", *SMALL), ("--target", drive.device)
        dataset_bytes = traintrace.json("analyze", trace)["workload"]["dataset_bytes"]
        result = traintrace.json("replay", trace, *target, "--allow-writes")
        for size in (result["raw"]["span_bytes"], result["device_read_bytes"]):
            assert size == pytest.approx(dataset_bytes, rel=0.06)
        assert result["error"] is None and "readahead" in result["warnings"][0]

        trace = synth("llama3-8b", "--set", "total_bytes=8MiB", "--set", "num_checkpoints_write=2",
                      "--set", "time_between_checkpoints=0")
        assert "--allow-writes" in traintrace.run("replay", trace, *target, status=1).stderr
        result = traintrace.json("replay", trace, *target, "--allow-writes")
        assert result["raw"]["span_bytes"] in (16 << 20, 17 << 20)
        assert min(result["device_read_bytes"], result["device_write_bytes"]) >= 16 << 20


@pytest.mark.parametrize("workload", [
    ("unet3d", "--set=record_length=20M"), ("resnet50", "--set=computation_time=20ms"),
    ("resnet50", "--set=computation_time=40ms", "--set=transfer_size=0"),
    ("cosmoflow", "--set=steps=500", "--set=computation_time=1ms", "--set=host_time=0")])
def test_block_level_has_the_page_caches_readahead(traintrace, synth, workload):
    replay = ("replay", synth("--set=steps=40", *workload), "--target", "sim:latency=5ms")
    files, blocks = traintrace.json(*replay), traintrace.json(*replay, "--level", "block")
    assert files["utilization_pct"] < 60
    assert blocks["utilization_pct"] == pytest.approx(files["utilization_pct"], abs=2)
    for key in "device_read_ops", "device_read_bytes":
        assert blocks[key] == pytest.approx(files[key], rel=0.02)


@pytest.mark.parametrize("name", ["unet3d", "resnet50"])
def test_the_maximum_pace_keeps_every_worker_reading(traintrace, synth, name):
    trace = synth(name, "--set", "steps=80", "--set", "read_threads=4", "-n", 2)
    result = traintrace.json("replay", trace, "--target", "sim:latency=1us", "--pace", "max",
                             "--level", "block", "--step-time", "1s")
    # Each of the 8 workers has two windows of readahead in flight.
    assert result["reads_per_s"] == pytest.approx(16e6, rel=0.07)
    assert result["utilization_pct"] is None


def test_checkpoints_are_written_and_read_back_cold(traintrace, synth, folder):
    refusal = traintrace.run("replay", synth("llama3-1t"), "--target", folder, status=1)
    assert "151 TiB" in refusal.stderr
    trace = synth("llama3-8b", "--set", "total_bytes=8MiB", "--set", "num_checkpoints_write=2",
                  "--set", "time_between_checkpoints=0")
    result = traintrace.json("replay", trace, "--target", folder)
    assert min(result["device_read_bytes"], result["device_write_bytes"]) >= 16 << 20
    assert result["checkpoints"]["read_bytes_per_s"] > 0 and not result["rules"]["all_met"]
    assert " checkpoints" in traintrace.run("sweep", trace, "--target", "null", status=2).stderr


def test_checkpoint_results_are_compared_by_their_rate(traintrace, synth, tmp_path):
    for rate in (1, 2):
        (tmp_path / f"{rate}.json").write_text(traintrace.run(
            "replay", synth("llama3-8b"), "--target", f"sim:bandwidth={rate}GB/s", "--json").stdout)
    results = traintrace.json("compare", tmp_path / "1.json", tmp_path / "2.json")["results"]
    assert [(entry["rank"], entry["write_bytes_per_s"]) for entry in results] == [
        (2, pytest.approx(1e9)), (1, pytest.approx(2e9))]


@pytest.mark.parametrize("arguments, told", [
    (("bert",), "resnet50"), (("unet3d", "-g", "tpu"), "h100"),
    (("retinanet", "-g", "a100"), "b200"), (("unet3d", "--set", "threads=2"), "read_threads"),
    (("unet3d", "--set", "reader.read_threads=-2"), "from 0"),
    (("unet3d", "--set", "format=zip"), "tfrecord"), (("unet3d", "--set", "epochs"), "KEY=VALUE")])
def test_a_wrong_name_lists_the_known_ones(traintrace, tmp_path, arguments, told):
    assert told in traintrace.run("synth", *arguments, "-o", tmp_path / "t", status=2).stderr
    assert not (tmp_path / "t").exists()


@pytest.mark.parametrize("text, told", [
    ("", "no dataset"), ("- a\n", "sections"), ("a: 1\n\tb: 2\n", "line 2"),
    ("dataset: {format: npz}\n", "computation_time"), ("train: {epochs: 1, epochs: 2}", "twice"),
    ("reader:\n  batch_size: 1,5\n", "line 2: reader.batch_size"), ("a: &a {b: *a}", "deep"),
    ("defaults: [unet3d_h100]", "unet3d_h100"), ("a: 1\n---\na: 2\n", "document"),
    ("[" * 60_000, "large")], ids=range(10))
def test_a_bad_file_is_refused_with_its_cause(traintrace, tmp_path, text, told):
    (tmp_path / "bad.yaml").write_text(text)
    assert told in traintrace.run("synth", tmp_path / "bad.yaml", "-o", tmp_path / "t",
                                  status=1).stderr


@pytest.mark.parametrize("change", [
    {"files": 3}, {"steps": 0}, {"ranks": 1.5}, {"pattern": "x"}, {"pattern": "none"},
    {"pattern": "groups"}, {"pool_threads": 2}, {"approximations": {"new": ["a"]}},
    {"workers": 0}, {"compute_s": -1}, {"batch_size": "7"}, {"sample_bytes": 1e12, "files": 2**31}])
def test_an_unsound_generator_is_refused(traintrace, synth, tmp_path, change):
    trace = edit_header(synth("resnet50"), tmp_path / "edited.ttr",
                        lambda header: header["workload"]["generator"].update(change))
    assert " generator " in traintrace.run("analyze", trace, status=1).stderr
    assert " generator " in traintrace.run("verify", trace, status=1).stderr
