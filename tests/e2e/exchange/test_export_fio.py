"""Exporting for fio, whose real program replays each log."""

import json
import shutil
import subprocess

import pytest

from rig.paths import REPOSITORY

pytestmark = pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
TOTALS = ("read_ops", "read_bytes", "write_ops", "write_bytes")


@pytest.fixture
def replay(traintrace, tmp_path):
    """replay(TRACE, OPTION...) checks fio's totals, and gives the report and the log."""
    def run(trace, *options, folder="target", form="fio"):
        (tmp_path / folder).mkdir(exist_ok=True)
        log = tmp_path / "it's: a log"
        report = traintrace.json("export", trace, "--format", form, "--target", tmp_path / folder,
                                 "-o", log, "--force", *options)
        job = json.loads(subprocess.run(
            ["sh", "-c", f"ulimit -n 1024; {report['command']} --output-format=json "
             "--replay_no_stall=1"], check=True, capture_output=True).stdout)["jobs"][0]
        assert [job[way][key] for way in ("read", "write") for key in ("total_ios", "io_bytes")] \
            == [report[key] for key in TOTALS]
        return report, log.read_text()
    return run


@pytest.fixture
def from_log(traintrace, tmp_path, out):
    def run(text):
        (tmp_path / "source").write_text("fio version 3 iolog\n" + text)
        return traintrace.json("import", tmp_path / "source", "-o", out)
    return run


def test_more_files_than_descriptors_and_no_name_of_the_traces(replay, from_log, out):
    source = from_log("".join(f"{i} /secret/{i % 1100} read {i} 100\n" for i in range(2200))
                      + "3000 /secret/../x write 0 5000\n3001 /secret/../x sync 0 0\n")
    report, log = replay(out, folder="a 'target'")
    assert [report[key] for key in TOTALS] == [source["file_io"][key] for key in TOTALS]
    assert "secret" not in log and " sync 0 0\n" in log and report["files"] == 1101


def test_both_versions_keep_the_times(replay, from_log, traintrace, tmp_path, out):
    from_log("500 /a read 0 10\n20500 /a read 10 10\n")
    assert [line.split()[0] for line in replay(out)[1].splitlines() if " read " in line] \
        == ["1", "20001"]
    assert " wait 20 0\n" in replay(out, form="fio-v2")[1]
    assert " wait " not in replay(out, "--pace", "max", form="fio-v2")[1]


def test_a_block_trace_becomes_a_file(replay, traintrace, out):
    source = traintrace.json("import", REPOSITORY / "tests/golden/blktrace/nvme", "-o", out)
    report, log = replay(out)
    assert [report[key] for key in TOTALS] == [source["block_io"][key] for key in TOTALS]
    assert "--direct=1" in report["command"] and log.count(" datasync ") == 2
    assert "--iodepth" in report["queued_options"] and "1 trim" in "".join(report["warnings"])


@pytest.mark.parametrize("name", ["checkpoints", "tokens"])
def test_a_job_moves_the_bytes_of_its_replay(replay, traintrace, name):
    """The first has short reads at the ends of its files, and the second has page faults."""
    trace = REPOSITORY / "traces" / f"{name}.ttr"
    report, _ = replay(trace)
    result = traintrace.json("replay", trace, "--target", "sim:", "--pace", "recorded")
    assert report["read_bytes"] + report["left_out_bytes"] == result["requested_read_bytes"]
    assert report["left_out_bytes"] < report["read_bytes"] / 100
    assert bool(report["write_bytes"]) == (name == "checkpoints")


def test_a_scaled_trace_is_timed_by_its_steps(traintrace, tmp_path, out):
    def export(trace, *options):
        return traintrace.json("export", trace, "--format", "fio", "-o", "/dev/null", *options)

    trace = REPOSITORY / "traces/checkpoints.ttr"
    traintrace.run("scale", trace, "-n", 3, "-o", out)
    one, three = export(trace, "--pace", "closed"), export(out)
    assert three["read_bytes"] == 3 * one["read_bytes"] == 3 * traintrace.json(
        "replay", trace, "--target", "sim:")["requested_read_bytes"]
    assert three["duration_s"] == pytest.approx(one["duration_s"], rel=0.1)
    assert one["write_bytes"] and "--target" in "".join(three["warnings"])


def test_wrong_usage(traintrace, tmp_path):
    command = ("export", REPOSITORY / "traces/tokens.ttr", "-o", tmp_path / "log", "--format")
    assert "--target" in traintrace.run(*command, "fio", "--target", "null", status=2).stderr
    assert "csv" in traintrace.run(*command, "csv", "--target", tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())
