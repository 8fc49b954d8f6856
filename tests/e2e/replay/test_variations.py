"""--steps, --dataset-size and --checkpoint, on traces of real jobs."""

import re

import pytest

from rig.logs.dftracer import Run
from rig.paths import TRACES

NPZ = TRACES / "pytorch-npz.ttr"
SIM = ("--target", "sim:bandwidth=100MB/s")


@pytest.mark.parametrize("name, shuffled", [("pytorch-npz", True), ("hdf5-records", True),
                                            ("tar", False), ("tfdata", False)])
def test_only_independent_batches_get_a_fresh_order(traintrace, name, shuffled):
    once = traintrace.json("replay", TRACES / f"{name}.ttr", *SIM)
    thrice = traintrace.json("replay", TRACES / f"{name}.ttr", *SIM, "--steps", 3 * once["steps"])
    for key in "steps", "epochs", "requested_read_bytes":
        assert thrice[key] == 3 * once[key]
    assert thrice["variation"]["shuffled"] == shuffled


@pytest.mark.parametrize("name", ["pytorch-npz", "hdf5-records", "tar"])
def test_the_least_data_set_asks_the_drive_for_the_same(traintrace, folder, name):
    replay = ("replay", TRACES / f"{name}.ttr", "--target", folder, "--step-time", "1ms")
    refusal = traintrace.run(*replay, "--dataset-size", "1k", status=2).stderr
    least = int(re.search(r"(\d+)MiB", refusal)[1])
    assert not list(folder.iterdir())
    traintrace.run("prepare", *replay[1:4], "--dataset-size", f"{least}MiB")
    folded = traintrace.json(*replay, "--dataset-size", f"{least}MiB")
    whole = traintrace.json(*replay)
    assert folded["data_set"]["written_bytes"] == 0
    assert folded["data_set"]["bytes"] <= least << 20 < whole["data_set"]["bytes"]
    assert folded["requested_read_bytes"] == whole["requested_read_bytes"]
    assert folded["device_read_bytes"] == pytest.approx(whole["device_read_bytes"], rel=0.1)


def test_a_fold_that_is_small_beside_the_readahead_is_not_valid(traintrace):
    def codes(drive, *options):
        return traintrace.json("replay", TRACES / "hdf5-records.ttr", "--step-time=5ms", "--target",
                               f"sim:{drive}", *options)["not_valid_codes"]

    assert codes("bandwidth=50MB/s,readahead=4MiB", "--dataset-size=16MiB") == ["small_fold"]
    assert not codes("bandwidth=50MB/s,readahead=4MiB")
    assert not codes("bandwidth=50MB/s", "--dataset-size=16MiB")
    assert not codes("readahead=4MiB", "--dataset-size=16MiB")


def test_checkpoints_are_offered_and_written(traintrace, folder):
    assert "--checkpoint" in traintrace.run("replay", NPZ, *SIM).stdout
    assert "--checkpoint" not in traintrace.run("replay", TRACES / "checkpoints.ttr", *SIM).stdout
    for every in "4", "4ms":
        result = traintrace.json("replay", NPZ, "--target", folder, "--step-time", "1ms",
                                 "--steps", 9, "--checkpoint", f"2M,{every}")
        assert result["requested_write_bytes"] == 4 << 20
    late = traintrace.json("replay", NPZ, *SIM, "--checkpoint", "1M,1k")
    assert late["checkpoints"]["count"] == 0
    assert any("1,000" in text and "--steps" in text for text in late["warnings"])


@pytest.mark.parametrize("option, value", [
    ("--steps", "2"), ("--steps", "x"), ("--dataset-size", "0"), ("--checkpoint", "1G"),
    ("--checkpoint", "1G,"), ("--checkpoint", ",5"), ("--checkpoint", "1G,0"),
    ("--checkpoint", "1G,2.5"), ("--checkpoint", "1,5G,5")])
def test_a_bad_value_is_wrong_usage(traintrace, option, value):
    assert option in traintrace.run("replay", NPZ, *SIM, option, value, status=2).stderr


def test_short_epochs_are_refused_however_often_they_repeat(traintrace, tmp_path):
    traintrace.run("import", *Run(steps=2).write(tmp_path), "-o", tmp_path / "recorded")
    traintrace.run("synth", "retinanet", "--set", "steps=2", "--set", "record_length=1",
                   "-o", tmp_path / "made")
    for name in "recorded", "made":
        assert "num_files_train" in traintrace.run("replay", tmp_path / name, *SIM, "--duration=1s",
                                                   status=1).stderr
