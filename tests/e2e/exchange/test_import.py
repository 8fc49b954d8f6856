"""Importing fio's iologs and blkparse's text, clean, untidy and bad."""

import gzip
import json
import re
import shutil
import subprocess

import pytest

from rig.logs.imports import columns

FIO_V2 = """fio version 2 iolog
/data/a add
/data/b é add
/data/a open
/data/a read 8192 4096
/data/b é write 0 512
/data/a wait 30 0
/data/a datasync 0 0
/data/a close
/data/a read 0 4096
"""
FIO_V3 = """fio version 3 iolog
10 /dev/nvme0n1 add
20 /dev/nvme0n1 open
100 /dev/nvme0n1 read 8192 4096
200 /dev/nvme0n1 trim 0 8589934592
250 /dev/nvme0n1 sync 0 0
300 /dev/nvme0n1 write 0 4096
"""
BLKPARSE = """  8,0    0   1  0.000000000  70  Q  RA 2048 + 8 [data loader]
  8,0    0   2  0.000001000  70  Q  RA 2056 + 8 [data loader]
  8,0    0   3  0.000001500  70  M  RA 2056 + 8 [data loader]
  8,0    0   4  0.000002000  70  P   N [data loader]
  8,0    0   5  0.000010000  70  D  RA 2048 + 16 [data loader]
  8,0    1   1  0.000015000   0  C   W 999 + 8 [0]
  8,0    1   2  0.000020000  71  D WFS 64 + 8 [jbd2]
  8,0    1   3  0.000021000  71  R WFS 64 + 8 [0]
  8,0    1   4  0.000030000  71  D WFS 64 + 8 [jbd2]
  8,0    1   5  0.000035000  72  D   R 36 (12 00 00 00 24 00 ..) [smartd]
  8,0    1   6  0.000040000   0  C WFS 64 + 8 [0]
  8,0    1   7  0.000050000  71  D  FN [jbd2]
  8,0    1   8  0.000070000   0  C  FN 0 [0]
  8,0    0   6  0.000080000  70  D   R 4096 + 8 [data loader]
  8,0    0   7  0.000110000   0  C  RA 2048 + 16 [0]
CPU0 (8,0):
 Reads Queued:           2,        8KiB  Writes Queued:           0,        0KiB
Throughput (R/W): 0KiB/s / 0KiB/s
"""


def test_a_log_of_the_real_fio_has_fios_totals(traintrace, tmp_path, out):
    if not shutil.which("fio"):
        pytest.skip("fio is not installed")
    job = json.loads(subprocess.run(
        ["fio", "--name=job", f"--directory={tmp_path}", "--size=2m", "--nrfiles=4", "--rw=randrw",
         "--bsrange=4k-32k", "--fsync=16", f"--write_iolog={tmp_path}/log", "--output-format=json"],
        check=True, capture_output=True).stdout)["jobs"][0]
    report = traintrace.json("import", tmp_path / "log", "-o", out)
    assert (report["format"], report["files"], report["warnings"]) == ("fio", 4, [])
    for totals in report["file_io"], traintrace.json("analyze", out)["file_io"]:
        for way in "read", "write":
            assert totals[f"{way}_ops"] == job[way]["total_ios"]
            assert totals[f"{way}_bytes"] == job[way]["io_bytes"]


def test_version_2_keeps_its_order_and_waits(load):
    report, events = load(FIO_V2)
    assert columns(events, "kind", "start_ns", "offset", "length") == [
        ("open", 0, 0, 0), ("read", 0, 8192, 4096), ("write", 0, 0, 512),
        ("sync", 30_000_000, 0, 0), ("close", 30_000_000, 0, 0), ("read", 30_000_000, 0, 4096)]
    assert report["files"] == 2 and not report["has_durations"]
    assert any("durations" in note for note in report["notes"])


def test_a_devices_log_becomes_block_requests(load):
    assert columns(load(FIO_V3)[1], "kind", "start_ns", "length") == [
        ("block_read", 100_000, 4096), ("block_trim", 200_000, 8 << 30),
        ("block_flush", 250_000, 0), ("block_write", 300_000, 4096)]
    assert load(FIO_V3.replace("/dev/", "/dev/shm/"))[0]["drives"] == 0


def test_no_durations_give_no_queue_depth(load, traintrace, out):
    load(FIO_V3)
    assert traintrace.json("analyze", out)["queue_depth"] is None


def test_an_appended_run_follows_and_another_file_runs_alongside(load):
    def reads(*logs):
        return [event["start_ns"] for event in load(*logs)[1] if event["kind"] == "block_read"]

    assert reads(FIO_V3 + FIO_V3) == [100_000, 400_000]
    assert reads(FIO_V3, FIO_V3) == [100_000, 100_000]


def test_blkparse_counts_issues_and_times_them_by_completions(load):
    report, events = load(BLKPARSE)
    assert sorted(columns(events, "start_ns", "duration_ns", "kind", "offset", "length")) == [
        (10_000, 100_000, "block_read", 2048 * 512, 8192),
        (30_000, 10_000, "block_write", 64 * 512, 4096),
        (50_000, 20_000, "block_flush", 0, 0),
        (80_000, 0, "block_read", 4096 * 512, 4096)]
    assert report["skipped_lines"] == 0
    assert any(re.match("1 .*completion", note) for note in report["notes"])


@pytest.mark.parametrize("actions", ["Q", "D", "QC", "QDC"])
def test_each_request_counts_once_in_a_log_longer_than_the_window(load, actions):
    count = 40_000
    report, events = load("".join(f"8,0 0 {i} 0.{i:05}{n} 7 {action} R {i % 100 * 8} + 8 [0]\n"
                                  for i in range(count) for n, action in enumerate(actions)))
    assert report["block_io"]["read_ops"] == len(events) == count
    assert {event["duration_ns"] for event in events} == {1000 if "C" in actions else 0}


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "comments": lambda text: "# a note\n\n" + text.replace("\n", " \n\t\n  # more\n"),
    "tabs": lambda text: text.replace(" read ", "\tread\t").replace(" + ", "\t+\t"),
    "case": lambda text: text.replace("fio v", "FIO V").replace(" read ", " READ ").replace(
        "  D  RA", "  d  ra"),
    "unended": lambda text: text.rstrip(),
    "headers": lambda text: text.replace("\n", "\n" + text.split("\n")[0] + "\n")
    if text.startswith("fio") else text,
}


@pytest.mark.parametrize("text", [FIO_V2, FIO_V3, BLKPARSE], ids=["v2", "v3", "blkparse"])
def test_the_way_of_saving_changes_nothing(load, text):
    clean = load(text)
    for name, save in SAVED.items():
        assert load(save(text)) == clean, name


@pytest.mark.parametrize("text, cut", [(FIO_V3, "400 /dev/nvme0n1 read 0 40"),
                                       (FIO_V3, "400 /dev/nvme0n1 re"),
                                       (BLKPARSE, "8,0 0 8 0.1 70 D R 4096 + 12")])
def test_a_title_and_a_cut_line_are_skipped_and_counted(load, text, cut):
    report, events = load("My log\n" + text + cut)
    assert events == load(text)[1]
    assert report["skipped_lines"] == 2 and " 2 lines" in report["warnings"][0]


def test_cut_gzip_is_read_as_far_as_it_goes(load):
    whole = gzip.compress("".join(f"{i} /a read {i * 4096} 4096\n" for i in range(9000)).encode())
    report, events = load(whole[:len(whole) // 2])
    assert 1000 < len(events) < 9000 and {event["length"] for event in events} == {4096}
    assert "cut short" in report["warnings"][0]


@pytest.mark.parametrize("text, cause", [
    ("", "log0 .*empty"),
    ("fio version 2 iolog\n", "log0 .*I/O"),
    ("fio version 4 iolog\n", "log0:1: .*version"),
    (FIO_V3 + "400 /a read 0 4k\n", "log0:8: "),
    (FIO_V3 + "400 /a read 4096\n", "log0:8: read .*length"),
    (FIO_V3 + "400 /a read 0 40fio version 3 iolog\n", "log0:8: .*write_iolog"),
    (FIO_V3 + "400 /a read 0 40410 /b read 0 512\n", "log0:8: .*write_iolog"),
    (FIO_V3 + "/a read 0 4096\n", "log0:8: .*version 3"),
    (FIO_V3 + "400 /a read 0 4294967296\n", "log0:8: .*length.* 2147483648"),
    (FIO_V3 + f"400 /a read {10**30} 1\n", "log0:8: .*offset.*limit"),
    (FIO_V3 + f"{10**18} /a read 0 1\n", "log0:8: .*time.*limit"),
    (FIO_V3 + "x" * 100_000, "log0:8: .*16384"),
    (FIO_V3 + "400 /a\0 read 0 1\n", "log0:8: .*NUL"),
    (BLKPARSE + "8,0 0 8 0,1 70 D R 0 + 8 [a]\n", "log0:19: .*DEVICE"),
    (BLKPARSE + "8,0 0 8 0.1 70 D R 1,024 + 8 [a]\n", "log0:19: .*1,024 .*SECTOR"),
], ids=lambda value: value[-24:])
def test_bad_input_is_refused_with_its_line_and_cause(load, text, cause):
    assert re.search(cause, load(text, status=1))


def test_a_log_that_is_named_twice_counts_once(load, traintrace, tmp_path, out):
    once = load(FIO_V3)[0]
    (tmp_path / "link").symlink_to("log0")
    twice = traintrace.json("import", tmp_path / "log0", tmp_path / "link", "-o", out, "--force")
    assert twice["file_io"] == once["file_io"] and "link" in twice["warnings"][0]


def test_nothing_is_overwritten(traintrace, tmp_path, out):
    log = tmp_path / "log"
    log.write_text(FIO_V2)
    out.write_text("mine")
    assert "--force" in traintrace.run("import", log, "-o", out, status=1).stderr
    traintrace.run("import", log, "-o", log, "--force", status=1)
    traintrace.run("import", log, "--format", "BLKPARSE", "-o", out, "--force", status=1)
    assert "blkparse, " in traintrace.run("import", log, "--format", "x", status=2).stderr
    assert (out.read_text(), log.read_text()) == ("mine", FIO_V2)


def test_logs_without_times_are_replayed_side_by_side(traintrace, tmp_path, out):
    logs = [tmp_path / f"{index}.iolog" for index in range(4)]
    for log in logs:
        log.write_text("fio version 2 iolog\n/data/a add\n" + "/data/a read 0 4096\n" * 10)
    traintrace.run("import", *logs, "-o", out)
    report = traintrace.json("replay", out, "--target", "sim:latency=1ms,readahead=0",
                             "--pace", "max")
    assert report["duration_s"] == pytest.approx(0.01)
