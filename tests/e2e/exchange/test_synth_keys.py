"""DLIO's keys: each is obeyed, changes no I/O, or is named in every result."""

import json

import pytest

from rig.paths import REPOSITORY

FILES = REPOSITORY / "tests/golden/dlio"
SIM = ("--target", "sim:bandwidth=10GB/s")
PLAIN = {"framework": "pytorch", "dataset.format": "npz", "dataset.num_files_train": 400,
         "dataset.record_length_bytes": 10_000, "reader.read_threads": 2, "reader.batch_size": 2,
         "train.computation_time": 0.05}
HDF5, PARQUET = {"dataset.format": "hdf5"}, {"dataset.format": "parquet",
                                             "dataset.parquet.row_group_size": 1}
SAVES = {"workflow.checkpoint": True}


@pytest.fixture
def synth(traintrace, tmp_path):
    """synth(WORKLOAD, OPTION...) gives the trace. A workload may also be a dict of dotted keys."""
    def make(workload, *options):
        if isinstance(workload, dict):
            nested = {}
            for path, value in workload.items():
                *sections, key = path.split(".")
                section = nested
                for name in sections:
                    section = section.setdefault(name, {})
                section[key] = value
            workload = tmp_path / "job.yaml"
            workload.write_text(json.dumps(nested, indent=1))
        make.said = traintrace.run("synth", workload, *options, "--force",
                                   "-o", tmp_path / "job.ttr").stderr
        return tmp_path / "job.ttr"
    return make


@pytest.mark.parametrize("key, value, context, code, valid", [
    ("reader.batchsize", 8, {}, "unknown_key", True),
    ("read_threads", 8, {}, "unknown_key", True),
    ("storage.storage_options.new", 8, {}, "unknown_key", True),
    ("workflow.evaluation", True, {"dataset.num_files_eval": 9}, "evaluation", True),
    ("reader.read_threads", 1, PARQUET, "cores", True),
    ("reader.sample_shuffle", "seed", {**HDF5, "dataset.num_samples_per_file": 2}, "round", True),
    ("dataset.parquet.row_group_size", None, PARQUET, "row_group", True),
    ("output.metric.exclude_end_steps", 2, {}, "few_steps", True),
    ("output.metric.exclude_start_steps", 50, {}, "many_steps", False),
    ("storage.storage_type", "s3", {}, "object_store", False),
    ("reader.data_loader", "dali", {}, "other_code", False),
    ("reader.reader_classname", "my.Reader", {}, "other_code", False),
    ("reader.data_loader_classname", "my.Loader", {}, "other_code", False),
    ("checkpoint.checkpoint_mechanism_classname", "my.Saver", SAVES, "other_code", False),
    ("dataset.format", "mmap_indexed_binary", {}, "other_code", False),
    ("storage.storage_options.columns", ["a"], PARQUET, "other_code", False),
    ("dataset.compression", "zip", {}, "compression", False),
    ("dataset.enable_chunking", True, HDF5, "layout", False),
    ("dataset.parquet.columns", [{"dtype": "string"}], PARQUET, "layout", False),
    ("reader.read_type", "memory", {}, "in_memory", False)])
def test_a_key_that_is_not_obeyed_is_named_in_every_result(traintrace, synth, key, value, context,
                                                           code, valid):
    trace = synth({**PLAIN, **context, key: value})
    report, result = traintrace.json("analyze", trace), traintrace.json("replay", trace, *SIM)
    assert report["generator"]["approximations"] == {code: [key]}
    assert result["not_valid_codes"] == ([] if valid else ["approximated"])
    told = result["warnings" if valid else "not_valid_because"]
    for text in synth.said, report["warnings"], told:
        assert key in str(text)


def test_what_is_named_outlasts_scale_and_anonymize_without_the_users_words(traintrace, synth,
                                                                            tmp_path):
    strangers = {f"reader.secret{'x' * 40}\x1b{i}": 1 for i in range(30)}
    trace = synth({**PLAIN, **strangers, "storage.storage_type": "secret"})
    assert "\x1b" not in synth.said and "secretxxx" in synth.said and "..." in synth.said
    traintrace.run("scale", trace, "-n", 2, "-o", tmp_path / "scaled.ttr")
    traintrace.run("anonymize", tmp_path / "scaled.ttr", "-o", tmp_path / "copy.ttr")
    assert b"secret" not in (tmp_path / "copy.ttr").read_bytes()
    sweep = traintrace.json("sweep", tmp_path / "copy.ttr", *SIM)
    assert (sweep["max_accelerators"], sweep["limited_by"]) == (0, "not_valid")
    assert "storage.storage_type" in sweep["points"][0]["not_valid_because"][0]


def test_keys_that_change_no_io_change_no_trace(synth):
    plain = synth(PLAIN).read_bytes()
    assert synth({**PLAIN, "dataset.data_folder": "${oc.env:DATA}", "dataset.compression": "gzip",
                  "dataset.enable_chunking": True, "dataset.record_length_bytes_resize": 9,
                  "dataset.num_files_eval": 9, "reader.read_type": "on_demand",
                  "reader.pin_memory": False, "storage.storage_type": "local_fs",
                  "storage.storage_options": None, "checkpoint.ksm.await_time": 1,
                  "checkpoint.checkpoint_mechanism_classname": "unused"}).read_bytes() == plain
    assert not synth.said


def test_set_applies_before_a_value_is_judged(synth):
    plain = synth(PLAIN).read_bytes()
    assert synth({**PLAIN, "dataset.format": "tiff", "dataset.num_files_train": "???",
                  "reader.read_threads": "${oc.env:THREADS}", "storage.storage_type": "s3",
                  "dataset.record_length": 7,
                  "reader.batch_size": "${workload.reader.read_threads}",
                  "train.computation_time": {"type": "uniform", "min": 1, "max": 2}},
                 *(f"--set={each}" for each in (
                     "format=npz", "num_files_train=400", "read_threads=2", "~storage_type",
                     "computation_time=0.05", "record_length=10000"))).read_bytes() == plain


@pytest.mark.parametrize("text, line", [
    ((FILES / "no-space.yaml").read_text(), 4), ("a: 1\nreader: {batch_size:8}", 2),
    ("reader:\n  - batch_size: 8", 2), ("reader:\n  batch_size=8", 2), ("\ntrain: 5", 2),
    ("model:\n  name:mine", 2), ("reader:\n  batch_size:\n    read_threads: 4", 3),
    ("reader:\n  batch_size: [4, 8]", 2), ("reader:\n  batch_size: ${oc.env:B}", 2),
    ("dataset:\n  record_length: 1\n  record_length_bytes: 2", 3),
    ("dataset: {format: npz}\ntrain:\n  computation_time: {type: uniform, mean: 1}", 3),
    ("- workload=unet3d_h100\n- ++workload.reader.batch_size=x", 2)], ids=range(12))
def test_a_malformed_file_is_refused_with_its_line(traintrace, tmp_path, text, line):
    (tmp_path / "bad.yaml").write_text(text)
    assert f"line {line}:" in traintrace.run("synth", tmp_path / "bad.yaml", "-o", tmp_path / "t",
                                             status=1).stderr


@pytest.mark.parametrize("workload, told", [
    (FILES / "datagen.yaml", "workflow.train=true"), ("unet3d_datagen", "workflow.train=true"),
    (FILES / "datagen-config.yaml", "generates data"),
    (FILES / "subset-no-data.yaml", "model.parallelism.data")], ids=range(4))
def test_what_cannot_be_run_says_what_it_lacks(traintrace, tmp_path, workload, told):
    assert told in traintrace.run("synth", workload, "-n", 8, "-o", tmp_path / "t", status=1).stderr


def test_a_file_that_generates_data_can_be_trained_on(traintrace, synth):
    trace = synth(FILES / "datagen-config.yaml", "--set", "workflow.train=true")
    assert traintrace.json("analyze", trace)["workload"]["steps"] == 400


def test_overrides_change_the_built_in(synth):
    assert (synth(FILES / "overrides.yaml").read_bytes() ==
            synth("unet3d", "-g", "h100", "--set", "read_threads=8").read_bytes())


def test_parquet_is_read_by_row_group(traintrace, synth):
    result = traintrace.json("replay", synth(FILES / "row-groups.yaml"), *SIM, "--steps", 50)
    assert (result["read_ops"], result["requested_read_bytes"]) == (100, 100 * 4096 * 800)
    assert result["utilization_pct"] > 99 and result["mlperf_version"] == "3.0"


def test_columns_give_a_rows_size(traintrace, synth):
    columns = [{"name": "a", "dtype": "float16", "size": 100, "read": False}, {"name": "b"}, "c"]
    trace = synth({**PLAIN, **PARQUET, "dataset.parquet.columns": columns})
    assert traintrace.json("analyze", trace)["sample_bytes"]["mean"] == 208


def test_tf_data_reads_an_npz_once(traintrace, synth):
    result = traintrace.json("replay", synth(FILES / "tf-npz.yaml"), *SIM)
    assert result["requested_read_bytes"] == pytest.approx(40 * 16 * 65536, rel=0.01)


def test_direct_fs_goes_past_the_cache(traintrace, synth, folder):
    trace = synth(FILES / "direct-fs.yaml", "--set", "record_length=16KiB",
                  "--set", "computation_time=1ms")
    assert traintrace.json("analyze", trace)["working_set"]["bypasses_cache"]
    result = traintrace.json("replay", trace, "--target", folder, "--cache", "warm")
    assert result["read_ops"] == 400 and result["device_read_bytes"] >= 400 * 16384


def test_checkpoints_can_be_read_and_never_written(traintrace, synth, folder, tmp_path):
    trace = synth(FILES / "read-only.yaml", "--set", "total_bytes=4MiB")
    result = traintrace.json("replay", trace, "--target", folder)
    assert (result["checkpoints"]["count"], result["checkpoints"]["restores"]) == (0, 3)
    assert result["requested_write_bytes"] == 0 and result["device_read_bytes"] >= 12 << 20
    for rate in 1, 2:
        (tmp_path / f"{rate}.json").write_text(traintrace.run(
            "replay", trace, "--target", f"sim:bandwidth={rate}MB/s", "--json").stdout)
    assert traintrace.json("compare", tmp_path / "1.json", tmp_path / "2.json")["best"] == ["2"]


@pytest.mark.parametrize("storage", ["local_fs", "direct_fs"])
def test_3_0_streams_its_checkpoints(traintrace, synth, folder, storage):
    trace = synth("llama3-8b", "--mlperf", "3.0", "-n", 1, *(f"--set={each}" for each in (
        "total_bytes=42MB", "num_checkpoints_write=1", "time_between_checkpoints=0",
        f"storage_type={storage}")))
    result = traintrace.json("replay", trace, "--target", folder)
    assert min(result["device_read_bytes"], result["device_write_bytes"]) >= 42e6
    assert result["error"] is None and result["requested_read_bytes"] == 42e6


def test_evaluation_is_counted_or_run_alone(traintrace, synth):
    keys = {**PLAIN, "workflow.evaluation": True, "train.epochs": 6, "dataset.num_files_eval": 90,
            "reader.batch_size_eval": 3, "evaluation.eval_time": 0.02,
            "evaluation.eval_after_epoch": 2, "evaluation.epochs_between_evals": 2}
    assert traintrace.json("analyze", synth(keys))["workload"]["evaluation_passes"] == 3
    result = traintrace.json("replay", synth(keys, "--set", "workflow.train=false"), *SIM)
    assert (result["steps"], result["mean_step_compute_s"]) == (6 * 30, 0.02)


def test_num_files_train_is_a_total_for_any_ranks(traintrace, synth, tmp_path):
    trace = synth(PLAIN)
    traintrace.run("scale", trace, "-n", 8, "-o", tmp_path / "scaled.ttr")
    results = [traintrace.json("replay", trace, *SIM, "-n", 8),
               traintrace.json("replay", tmp_path / "scaled.ttr", *SIM),
               traintrace.json("replay", synth(PLAIN, "-n", 8), *SIM)]
    assert {(each["steps"], each["fingerprint"]) for each in results} == {
        (25, results[0]["fingerprint"])}
    assert "num_files_train" in traintrace.run("replay", trace, *SIM, "-n", 201, status=1).stderr
    sweep = traintrace.json("sweep", trace, *SIM)
    assert sweep["limited_by"] == "room" and "num_files_train" in str(sweep["warnings"])


def test_a_short_epoch_does_not_pass(traintrace, synth):
    result = traintrace.json("replay", synth(FILES / "short-epoch.yaml", "-n", 8), "--target",
                             "sim:bandwidth=100MB/s", "--require", 90, status=3)
    assert result["sustained_utilization_pct"] == pytest.approx(0.9, abs=0.1)


@pytest.mark.parametrize("options, version, admitted, epochs, runs, reads", [
    (("unet3d",), "1.0", True, 5, 5, 6), (("unet3d", "--mlperf", "2.0"), "2.0", True, 5, 6, 6),
    (("unet3d", "--mlperf", "3.0"), "3.0", False, 5, 6, 2),
    (("unet3d", "-g", "b200"), "3.0", True, 5, 6, 2), (("retinanet",), "3.0", True, 8, 6, 2),
    (("flux", "--set=num_samples_per_file=1"), "3.0", False, 5, 6, 1)])
def test_a_round_has_its_readers_and_rules(traintrace, synth, options, version, admitted, epochs,
                                           runs, reads):
    result = traintrace.json("replay", synth(*options, *(f"--set={each}" for each in (
        "record_length=100k", "record_length_stdev=0", "batch_size=1", "steps=8",
        "epochs=5"))), *SIM)
    rules = result["rules"]
    assert (result["mlperf_version"], rules["admitted"]["met"]) == (version, admitted)
    assert (rules["epochs"]["least"], rules["runs"]["least"]) == (epochs, runs)
    assert result["read_ops"] == 40 * reads
    assert result["checkpoints"]["count"] == (version != "3.0")


def test_from_2_0_a_sleeps_overrun_counts_as_compute(traintrace, synth):
    for options, step_s in ((("1.0",), 0.0035), (("2.0",), 0.00358),
                            (("2.0", "--set=host_time=0"), 0.0035)):
        trace = synth("cosmoflow", "--set=steps=5000", "--mlperf", *options)
        assert traintrace.json("analyze", trace)["step_compute_s"]["mean"] == 0.0035
        result = traintrace.json("replay", trace, "--target", "sim:bandwidth=400MB/s")
        assert result["utilization_pct"] == pytest.approx(100 * step_s * 4e8 / 2_828_486, abs=0.4)


def test_dlios_own_time_lowers_the_ceiling(traintrace, synth):
    def ceiling(*options):
        return traintrace.json("replay", synth(*options), *SIM)["ceiling_pct"]

    assert ceiling("cosmoflow", "--set", "host_time=1.5ms") == pytest.approx(70, abs=0.1)
    assert ceiling("cosmoflow") < 95 and ceiling("cosmoflow", "--set", "host_time=0") > 99.9
    assert ceiling(PLAIN, "--set", "decode_bytes_per_second=100kB",
                   "--set", "host_time=0") == pytest.approx(50, abs=1)


@pytest.mark.parametrize("samples, valid", [(1, True), (6, False), (250, True)])
def test_tfrecords_that_are_largely_read_before_their_turn_give_no_valid_result(
        traintrace, tmp_path, samples, valid):
    trace = tmp_path / "job.ttr"
    traintrace.run("synth", "cosmoflow", "-g", "h100", "-o", trace, "--set", "num_files_train=200",
                   "--set", f"num_samples_per_file={samples}")
    result = traintrace.json("replay", trace, "--target", "sim:latency=1ms", "--steps", 200)
    assert ("approximated" in result["not_valid_codes"]) is not valid
