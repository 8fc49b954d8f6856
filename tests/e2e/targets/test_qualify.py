"""qualify: what reaches the drive, what it leaves behind, and what it refuses."""

import json
import signal
import subprocess
import tempfile
import zlib

import pytest

from rig import browser
from rig.commands import run
from rig.waiting import PATIENCE_S, eventually

MIB = 1 << 20
SMALL = ["--size=4m", "--threads=2"]


def test_cold_tests_reach_the_drive_and_rereads_say_that_they_did_not(traintrace, fast_drive,
                                                                      folder):
    (folder / "mine").write_text("kept")
    before = fast_drive.counters()
    report = traintrace.json("qualify", "--target", folder, *SMALL)
    moved = fast_drive.counters() - before
    assert report["valid"] and len(report["tests"]) == len(report["points"]) == 40
    for point in report["points"]:
        cached = point["mode"] == "buffered" and "reread" in point["test"]
        assert point["bytes"] == 4 * MIB
        assert point["cache_pct"] == pytest.approx(100 * cached, abs=5)
    assert 0.95 * 24 <= moved.read_bytes / (4 * MIB) <= 1.05 * 24 + report["repeats"]
    assert moved.write_bytes >= 8 * 4 * MIB
    assert [test["target_bytes_per_s"] / MIB for test in report["tests"][:5]] == [
        512, 1024, 1536, 256, 1536]
    assert any("--size" in text for text in report["warnings"]) == any(
        point["duration_s"] < 1 for point in report["points"])
    assert [path.name for path in folder.iterdir()] == ["mine"]


def test_a_read_that_runs_out_of_time_is_reread_only_that_far(traintrace, latency_drive):
    with latency_drive(0.01, 64 * MIB) as drive:
        report = traintrace.json("qualify", "--target", drive.path, "--size=8m", "--threads=1",
                                 "--duration=30ms")
    cold, again = report["points"][3:5]
    assert again["bytes"] <= cold["bytes"] <= 3 * (128 << 10) and again["cache_pct"] > 90
    assert report["tests"][3]["grade"] == "poor" and report["passed"] is False


def test_memory_is_no_drive_and_the_page_says_so(traintrace, tmp_path):
    page = tmp_path / "page.html"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as target:
        text = traintrace.run("qualify", "--target", target, *SMALL, "--html", page,
                              status=None).stdout
    assert "NOT VALID" in text and "memory" in text.split("\n\n")[0]
    if not browser.CHROMIUM:
        pytest.skip("chromium is not installed")
    seen = browser.inspect(page, 380)
    assert seen["headline"] == text.splitlines()[0] and seen["overflow"] == 0
    assert seen["charts"]["One thread, buffered 128 KiB"]["shapes"] == 5


def test_a_file_system_without_direct_io_keeps_its_buffered_rates(traintrace, loop_devices,
                                                                  tmp_path):
    run(["mount", "-t", "ramfs", "none", tmp_path])
    try:
        report = traintrace.json("qualify", "--target", tmp_path, *SMALL, status=1)
        assert not list(tmp_path.iterdir())
    finally:
        run(["umount", tmp_path])
    assert "O_DIRECT" in report["error"] and not report["passed"]
    assert [point["mode"] for point in report["points"]] == ["buffered"] * 20


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_run_reports_and_a_killed_one_is_cleaned(traintrace, latency_drive, number):
    with latency_drive(0.05, 64 * MIB) as drive:
        data = drive.path / "traintrace-data/qualify/d0/f0"
        written = drive.counters().write_bytes + 8 * MIB
        with subprocess.Popen([traintrace.path, "qualify", "--json", "--target", drive.path,
                               "--size=8m", "--threads=1"], stdout=subprocess.PIPE) as process:
            assert eventually(lambda: drive.counters().write_bytes >= written)
            second = traintrace.run("qualify", "--target", drive.path, *SMALL, status=1)
            process.send_signal(number)
            output = process.communicate(timeout=PATIENCE_S)[0]
        assert "another" in second.stderr and str(drive.path) in second.stderr
        if number != signal.SIGKILL:
            report = json.loads(output)
            assert process.returncode == 1 and "stopped" in report["error"]
            assert "ended_early" in report["not_valid_codes"] and len(report["points"]) < 20
            assert not report["valid"] and not report["passed"]
        else:
            drive.set_latency(0)
            content = data.read_bytes()
            assert len(zlib.compress(content, 1)) > len(content) == 8 * MIB
            assert len({content[at:at + 512] for at in range(0, 8 * MIB, 512)}) == 8 * MIB // 512
            assert traintrace.json("clean", "--target", drive.path)["removed_files"] == 1
        assert not (drive.path / "traintrace-data").exists()


@pytest.mark.parametrize("options, status, words", [
    (["--size=900TiB"], 1, "900 TiB"),
    (["--size=1m", "--threads=4"], 2, "4 MiB"),
    (["--threads=2,,3"], 2, "--threads"),
    (["--threads=9999"], 2, "512"),
    (["--target=null"], 2, "null"),
    (["--target=/no/such/folder"], 1, "/no/such/folder"),
])
def test_bad_input_is_named_and_nothing_is_written(traintrace, tmp_path, options, status, words):
    assert words in traintrace.run("qualify", "--target", tmp_path, *options, status=status).stderr
    assert not list(tmp_path.iterdir())
