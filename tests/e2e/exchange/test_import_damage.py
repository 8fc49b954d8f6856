"""Logs with bad records, with gaps, and with times in another unit, in every format."""

import gzip
import json

import pytest

from rig import drives
from rig.logs import block_logs
from rig.logs.imports import columns

COUNT = 300
START_US = 1_700_000_000_000_000


def pfw(i, name="/d/a", unit_us=1):
    return json.dumps({"name": "pread", "cat": "POSIX", "pid": 1, "tid": 1, "ph": "X",
                       "ts": (START_US + i * 5000) // unit_us, "dur": 1000 // unit_us,
                       "args": {"fname": name, "ret": 4096, "count": 4096, "offset": i * 4096}})


# What each log begins with, and its read number I.
FORMATS = {
    "fio": ("fio version 3 iolog\n", lambda i: f"{i * 5000} /d/a read {i * 4096} 4096"),
    "blkparse": ("", lambda i: f"8,0 0 {i + 1} {i / 200:.9f} 7 D R {i * 8} + 4096 [a]"),
    "msr": ("", lambda i: f"{128166372003061629 + i * 50000},hm,0,Read,{i * 8192},4096,900"),
    "alibaba": ("", lambda i: f"7,R,{i * 8192},4096,{START_US + i * 5000}"),
    "tencent": ("", lambda i: f"{1538323200 + i},{i * 8},4096,0,1063"),
    "strace": ("", lambda i: f'7 {1.7e9 + i:.6f} pread64(3</d/a>, "", 4096, 0) = 4096 <0.001000>'),
    "dxt": ("# DXT, file_id: 1, file_name: /d/a\n",
            lambda i: f"X_POSIX 0 read {i} {i * 8192} 4096 {i}.0000 {i}.0010"),
    "dftracer": ("[\n", pfw),
}
DAMAGES = {
    "cut": lambda line: line[:len(line) * 2 // 3 - 2],
    "huge": lambda line: line.replace("4096", "9" * 25),
    "zeroes": lambda line: "\0" * 50 + line[20:],
}


def log(name, damage=str, damaged=()):
    head, line = FORMATS[name]
    return head + "".join((damage(line(i)) if i in damaged else line(i)) + "\n"
                          for i in range(COUNT))


def replayed(traintrace, trace, *options):
    return traintrace.json("replay", trace, "--target", "sim:latency=1ms", *options)


def reads(report):
    return report["file_io"]["read_ops"] + report["block_io"]["read_ops"]


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", FORMATS)
def test_one_bad_record_is_counted_and_the_rest_is_read(load, traintrace, out, name, damage):
    report = load(log(name, DAMAGES[damage], [100]))[0]
    assert (report["format"], reads(report), report["skipped_lines"]) == (name, COUNT - 1, 1)
    assert str(101 + len(FORMATS[name][0].splitlines())) in report["warnings"][0]
    result = replayed(traintrace, out)
    assert (result["lost_events"], result["valid"]) == (1, True)


@pytest.mark.parametrize("name", FORMATS)
def test_more_bad_records_spoil_a_replay_and_many_refuse_the_log(load, traintrace, out, name):
    load(log(name, DAMAGES["huge"], range(100, 110)))
    assert replayed(traintrace, out)["not_valid_codes"] == ["lost_events"]
    assert "log0:10" in load(log(name, DAMAGES["huge"], range(100, 120)), status=1)


def test_blktrace_goes_on_after_damaged_bytes(load):
    records = list(block_logs.blktrace(COUNT))
    whole = load(b"".join(records))[0]
    report = load(b"".join(records[:99] + [b"\1\2\3\0\0junk" * 5] + records[99:]))[0]
    assert (report["block_io"], report["skipped_lines"]) == (whole["block_io"], 1)


@pytest.mark.parametrize("name", ["/dev/shm/table_0\n", "/d/a\nb\nc", "/d/\n{x}"])
def test_a_line_break_in_a_dftracer_name_is_part_of_it(load, name):
    report, events = load("[\n" + pfw(0, name).replace("\\n", "\n") + "\n" + pfw(1) + "\n")
    assert columns(events, "path", "result") == [(name, 4096), ("/d/a", 4096)]
    assert (report["skipped_lines"], report["warnings"]) == (0, [])


INCOMPLETE = "# *WARNING*: The DXT_POSIX module contains incomplete data!\n"
GAPS = {
    "dropped": (INCOMPLETE + log("dxt"), ["incomplete_log"]),
    "unused module": (INCOMPLETE.replace("POSIX", "MPIIO") + log("dxt"), []),
    "short block": (log("dxt").replace("\n", "\n# DXT, write_count: 0, read_count: 400\n", 1),
                    ["lost_events"]),
    "skips": (log("blkparse") + "Skips: 2 forward (1,024 -  77.3%)\n", ["lost_events"]),
    "no skips": (log("blkparse") + "Skips: 0 forward (0 -   0.0%)\n", []),
    "sums": (log("dftracer") + pfw(0).replace('"X"', '"C"') + "\n", ["incomplete_log"]),
    "aio": (log("strace") + "7 1800000000.000000 io_submit(0x1, 1, []) = 1 <0.000001>\n",
            ["incomplete_log"]),
}


@pytest.mark.parametrize("name", GAPS)
def test_what_a_log_lacks_stays_with_its_trace(load, traintrace, tmp_path, out, name):
    text, codes = GAPS[name]
    load(text)
    traintrace.run("anonymize", out, "-o", tmp_path / "copy.ttr")
    for trace in out, tmp_path / "copy.ttr":
        assert replayed(traintrace, trace)["not_valid_codes"] == codes
        warnings = " ".join(traintrace.json("analyze", trace)["warnings"])
        assert ("imported log" in warnings or "lost" in warnings) == bool(codes)


def test_a_merged_trace_has_the_gaps_of_all(load, traintrace, tmp_path, out):
    load(gzip.compress(log("dxt").encode())[:-200])
    cut = out.rename(tmp_path / "cut.ttr")
    load(INCOMPLETE + log("dxt"))
    traintrace.run("merge", cut, out, "-o", tmp_path / "all.ttr")
    text = traintrace.run("export", tmp_path / "all.ttr", "--format", "jsonl", "-o", "-").stdout
    assert '"gaps":{"dropped_calls":true,"cut_short":true}' in text.replace(" ", "")


def test_darshans_totals_are_told_from_its_trace(load):
    assert "darshan-dxt-parser" in load(
        "# darshan log version: 3.41\n#<module>\t<rank>\t<record id>\t<counter>\t<value>\n"
        "POSIX\t0\t1\tPOSIX_READS\t2\t/data/a.bin\t/data\txfs\n", status=1)


IN_MILLISECONDS = {
    "fio": "fio version 3 iolog\n" + "".join(f"{i * 5} /dev/sdx read {i << 20} 1048576\n"
                                             for i in range(21)),
    "alibaba": "".join(f"7,R,{i << 20},1048576,{START_US // 1000 + i * 5}\n" for i in range(21)),
    "tencent": "Timestamp,Offset,Size,IOType,VolumeID\n" + "".join(
        f"{START_US // 1000 + i * 5},{i * 8},8,0,1\n" for i in range(21)),
    "dftracer": "".join(pfw(i, unit_us=1000) + "\n" for i in range(21)),
}


@pytest.mark.parametrize("name", IN_MILLISECONDS)
def test_times_in_another_unit_are_told_and_can_be_named(load, traintrace, out, name):
    assert "--time-unit" in load(IN_MILLISECONDS[name])[0]["warnings"][0]
    assert "--time-unit" in traintrace.json("analyze", out)["warnings"][0]
    assert replayed(traintrace, out, "--pace", "recorded")["not_valid_codes"] == ["time_unit"]
    assert replayed(traintrace, out, "--pace", "max")["valid"]
    report, events = load(IN_MILLISECONDS[name], options=["--time-unit", "ms"])
    assert (report["warnings"], events[-1]["start_ns"]) == ([], 100_000_000)


def test_a_unit_is_refused_where_it_means_nothing(load):
    assert "--time-unit" in load(log("strace"), options=["--time-unit", "ms"], status=1)
    for unit in "", "0", "h", "parsec":
        assert "--time-unit" in load(log("fio"), options=["--time-unit", unit], status=2)


@pytest.mark.parametrize("path, layer", [("/dev/sdx", "block_io"), ("/d/a", "file_io")])
def test_trims_and_flushes_are_reported(load, traintrace, out, path, layer):
    imported = load(f"fio version 3 iolog\n10 {path} trim 0 1073741824\n20 {path} write 0 4096\n"
                    f"30 {path} sync 0 0\n")[0]
    for report in imported, traintrace.json("analyze", out):
        assert columns([report[layer]], "write_ops", "trim_ops", "trim_bytes", "flush_ops") == [
            (1, 1, 1 << 30, 1)]
    assert "1.00 GiB in 1 trim, 1 flush" in traintrace.run("analyze", out).stdout


def test_long_writes_reach_a_device_whole(root, load, traintrace, out):
    load("fio version 3 iolog\n" + "".join(f"{i * 5000} /dev/sdx write {i << 21} 1048576\n"
                                           for i in range(20)))
    with drives.raw_drive(128 << 20) as drive:
        result = traintrace.json("replay", out, "--target", drive.device, "--allow-writes")
    assert (result["device_write_ops"], result["device_write_bytes"]) == (20, 20 << 20)
