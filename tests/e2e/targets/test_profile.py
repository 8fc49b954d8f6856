"""A drive's profile, and replays on the model that it holds."""

import json
import random

import pytest

from rig import drives
from rig.paths import REPOSITORY, TRACES

GOLDEN = REPOSITORY / "tests/golden/v1-profile.json"
QUICK = "--duration", "50ms", "--size", "64MiB"


def sustained_pct(traintrace, name, target):
    result = traintrace.json("replay", TRACES / f"{name}.ttr", "-n", 64, "--target", target)
    assert result["valid"] and result["simulated"]
    return result["sustained_utilization_pct"]


def codes(traintrace, name, profile):
    return traintrace.json("replay", TRACES / f"{name}.ttr", "--target",
                           f"sim:profile={profile}")["not_valid_codes"]


@pytest.mark.parametrize("seed", range(4))
def test_the_profile_of_a_model_gives_that_model_back(traintrace, tmp_path, seed):
    draw, profile = random.Random(seed).uniform, tmp_path / "drive.json"
    true = {"bandwidth": draw(1e9, 3e9), "iops": draw(5e4, 2e5), "latency": draw(5e4, 2e5),
            "write_bandwidth": draw(5e8, 1e9), "write_latency": draw(1e4, 5e4),
            "request_bandwidth": draw(5e8, 2e9)}
    units = {"bandwidth": "B/s", "iops": "", "latency": "ns"}
    target = "sim:" + ",".join(f"{key}={value:.0f}{units[key.rpartition('_')[2]]}"
                               for key, value in true.items())
    traintrace.run("profile", "--target", target, "--duration", "200ms", "-o", profile)
    found = dict(pair.split("=") for pair in json.loads(profile.read_text())["model"].split(","))
    for key, value in true.items():
        assert float(found[key].rstrip("B/sn")) == pytest.approx(value, rel=0.05), key
    assert sustained_pct(traintrace, "pytorch-npz", f"sim:profile={profile}") == pytest.approx(
        sustained_pct(traintrace, "pytorch-npz", target), abs=2)


@pytest.mark.parametrize("overlap", [0, 100])
def test_the_mix_shows_whether_writes_hold_reads_up(traintrace, tmp_path, overlap):
    report = traintrace.json("profile", "--target", f"sim:bandwidth=2GB/s,write_overlap={overlap}",
                             *QUICK, "-o", tmp_path / "drive.json")
    assert int(report["model"].split("write_overlap=")[1].split(",")[0]) == pytest.approx(
        overlap, abs=8)


def test_a_profile_finds_a_burst_and_the_time_of_calls(traintrace, tmp_path):
    def model(keys):
        report = traintrace.json("profile", "--target", f"sim:bandwidth=20MB/s,{keys}", "--force",
                                 "--size", "64MiB", "-o", tmp_path / "drive.json")
        assert report["valid"] and not report["warnings"]
        pairs = [pair.split("=") for pair in report["model"].split(",")]
        return {key: float(value.rstrip("B/sn")) for key, value in pairs}

    found = model("burst=100ms,burst_bandwidth=1GB/s,write_burst=0,call_time=5us,"
                  "copy_bandwidth=2GB/s")
    true = {"burst": 1e8, "burst_bandwidth": 1e9, "write_burst": 0, "call_time": 5e3,
            "copy_bandwidth": 2e9}
    assert {key: found[key] for key in true} == pytest.approx(true, rel=0.04)
    assert found["bandwidth"] == pytest.approx(20e6, rel=0.01)
    assert not true.keys() & model("latency=1ms").keys()


def test_keys_beside_a_profile_take_the_place_of_its_own(traintrace):
    def target(keys):
        return traintrace.json("replay", TRACES / "fork.ttr", "--target", f"sim:{keys}")["target"]

    own = target(f"profile={GOLDEN}")
    for keys in f"latency=1ms,drives=2,profile={GOLDEN}", f"profile={GOLDEN},Latency=1ms,drives=2":
        changed = target(keys)
        assert changed["latency_s"] == 1e-3 != own["latency_s"]
        assert changed["bandwidth_bytes_per_s"] == 2 * own["bandwidth_bytes_per_s"]
    assert GOLDEN.name not in own["path"] and target(own["path"][4:]) == own


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_profile_opens_as_an_editor_saved_it(traintrace, tmp_path, encoding):
    saved = tmp_path / "my drive.json"
    saved.write_text(GOLDEN.read_text().replace("\n", "\r\n"), encoding)
    assert sustained_pct(traintrace, "fork", f"sim:profile={saved}") == sustained_pct(
        traintrace, "fork", f"sim:profile={GOLDEN}")


@pytest.mark.parametrize("change", [{"kind": "replay"}, {"schema": 2}, {"model": ""},
                                    {"model": "bandwidth=1GB/s,speed=high"},
                                    {"model": "bandwidth=\x1b[2J"}])
def test_a_file_that_is_no_profile_is_refused(traintrace, tmp_path, change):
    path = tmp_path / "drive.json"
    path.write_text(json.dumps(json.loads(GOLDEN.read_text()) | change))
    done = traintrace.run("replay", TRACES / "fork.ttr", "--target", f"sim:profile={path}",
                          status=2)
    assert str(path) in done.stderr and "\x1b" not in done.stderr


def test_a_folder_is_left_as_it_was_and_is_not_named(traintrace, latency_drive, tmp_path):
    profile = tmp_path / "drive.json"
    with latency_drive(0.01) as drive:
        report = traintrace.json("profile", "--target", drive.path, *QUICK, "-o", profile)
        assert sum(path.stat().st_size for path in drive.path.rglob("*") if path.is_file()) < 4096
    assert report["latency_s"] > 0.009 and report["write_bytes_per_s"] > 0
    assert report["target"]["readahead_bytes"] == drives.READAHEAD_BYTES
    assert all(path.name not in profile.read_text() for path in (drive.path, drive.device))
    assert not traintrace.json("anonymize", profile, "-o", tmp_path / "copy")["left_out_keys"]


def test_a_device_is_only_read_unless_writes_are_allowed(traintrace, loop_devices, tmp_path):
    profile = tmp_path / "drive.json"
    with drives.raw_drive(256 << 20) as drive:
        report = traintrace.json("profile", "--target", drive.device, *QUICK, "-o", profile)
        assert drive.backing.stat().st_blocks == 0 and report["write_bytes_per_s"] is None
    assert drive.device.name not in profile.read_text()
    assert "unwritten_blocks" in report["not_valid_codes"]
    assert codes(traintrace, "fork", profile) == ["profile_not_valid"]
    profile.write_text(json.dumps(report | {"valid": True}))
    assert codes(traintrace, "fork", profile) == []
    assert codes(traintrace, "checkpoints", profile) == ["profile_not_valid"]


def test_an_output_that_exists_is_refused_before_the_drive_is_touched(traintrace, tmp_path):
    (tmp_path / "drive.json").write_text("mine")
    traintrace.run("profile", "--target", tmp_path, "-o", tmp_path / "drive.json", status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
