"""Importing blktrace's files and the block CSVs, packed in every way.

tests/golden/blktrace was recorded by blktrace 1.2.0 on an emulated NVMe drive, under Linux 6.12
with three CPUs. The totals that are expected of it are the kernel's counters for that time.
"""

import bz2
import gzip
import io
import lzma
import random
import re
import shutil
import subprocess
import tarfile
import zipfile

import pytest

from rig.logs import block_logs as logs
from rig.logs.block_logs import COMPLETE, ISSUE, READ, Record
from rig.logs.imports import columns
from rig.paths import REPOSITORY

RECORDING = REPOSITORY / "tests/golden/blktrace"
MSR = """128166372003061629,hm,0,Read,7014609920,24576,41286
128166372003061729,hm,0,Write,1317441536,8192,1963
128166372016382155,hm,1,Read,512,4096,1000
"""
ALIBABA = "12,W,8192,4096,1577808000000626\n7,R,512,1024,1577808000000126\n"
TENCENT = "1538323200,16,8,0,1063\n1538323202,24,128,1,1360\n"
HEADERS = {MSR: "Timestamp,Hostname,DiskNumber,Type,Offset,Size,ResponseTime\n",
           ALIBABA: "device_id,opcode,offset,length,timestamp\n",
           TENCENT: "Timestamp,Offset,Size,IOType,VolumeID\n"}
SHAPE = ("kind", "start_ns", "duration_ns", "offset", "length")


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


def tar(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for index, data in enumerate(members):
            info = tarfile.TarInfo(f"{'long/' * 30}{index}")
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return packed.getvalue()


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    """With the folder, and the second file of attributes, that macOS adds."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        archive.writestr("logs/", b"")
        for index, data in enumerate(members):
            archive.writestr(f"logs/é{index}", data)
            archive.writestr(f"__MACOSX/logs/._{index}", b"Mac OS X")
    return packed.getvalue()


PACKERS = {"gzip": gzip.compress, "zstd": zstd, "xz": lzma.compress, "zip": zipped,
           "bzip2": lambda data: bz2.compress(data, 1), "tar": tar,
           "tgz": lambda data: gzip.compress(tar(data)),
           "tar.xz": lambda data: lzma.compress(tar(data), preset=0)}


@pytest.mark.parametrize("name", ["nvme", "nvme.blktrace", "nvme.blktrace.1", "*"])
def test_any_name_of_a_recording_gives_all_of_it_once(traintrace, out, name):
    report = traintrace.json("import", *(sorted(RECORDING.glob(name)) or [RECORDING / name]),
                             "-o", out)
    assert report["block_io"] == {"read_ops": 12, "read_bytes": 98304,
                                  "write_ops": 7, "write_bytes": 28672,
                                  "flush_ops": 2, "trim_ops": 1, "trim_bytes": 2 << 20}
    assert (report["events"], report["warnings"]) == (22, [])


def test_zeroes_before_the_records_are_no_empty_archive(load):
    report = load(bytes(2048) + b"".join(logs.blktrace(3)), options=["--format", "blktrace"])
    assert report[0]["events"] == 3


def test_a_missing_cpu_is_asked_for(traintrace, tmp_path, out):
    shutil.copy(RECORDING / "nvme.blktrace.1", tmp_path)
    assert "no " + str(tmp_path / "nvme.blktrace.0") in traintrace.json(
        "import", tmp_path / "nvme", "-o", out)["warnings"][0]


def test_the_real_blkparse_agrees(load):
    if not shutil.which("blkparse"):
        pytest.skip("blkparse is not installed")
    text = subprocess.run(["blkparse", "-D", RECORDING, "nvme"], capture_output=True).stdout
    report, events = load(text)
    binary = load(b"".join(path.read_bytes() for path in RECORDING.iterdir()))[1]
    assert not report["warnings"] and len(events) == len(binary) == 22
    for one, other in zip(events, binary):
        for key in "start_ns", "duration_ns":  # blkparse counts from its first note
            assert one.pop(key) == pytest.approx(other.pop(key), abs=100)
        assert one == other


@pytest.mark.parametrize("order, version", [("<", 7), (">", 7), ("<", 8), (">", 8)])
def test_records_of_each_order_and_version(load, order, version):
    write = logs.WRITE | logs.FLUSH | logs.FUA | logs.CGROUP
    records = [
        Record(1, 10_900, 8, 4096, READ | COMPLETE, cpu=1, status=65536 - 5),
        Record(0, 0, 0, 0, logs.NOTIFY | logs.CGROUP, payload=b"cgroupidloader\0"),
        Record(0, 0, 8, 4096, logs.NOTIFY | logs.QUEUE, payload=bytes(8)),
        Record(1, 10_000, 8, 4096, READ | ISSUE),
        Record(2, 10_100, 0, 36, READ | logs.SCSI | ISSUE, payload=bytes(200)),
        Record(3, 10_200, 16, 512, write | ISSUE, payload=bytes(8)),
        Record(4, 10_300, 16, 512, write | logs.REQUEUE, payload=bytes(8)),
        Record(7, 10_400, 16, 512, write | ISSUE, payload=bytes(8))]
    report, events = load(b"".join(record.pack(order, version) for record in records) + bytes(999))
    assert sorted(columns(events, *SHAPE, "result")) == [
        ("block_read", 0, 900, 4096, 4096, -5), ("block_write", 400, 0, 8192, 512, 0)]
    assert [bool(re.match("2 .*sequence", warning)) for warning in report["warnings"]] == [True]


def test_a_cut_record_is_counted_and_damage_refused(load):
    data = b"".join(logs.blktrace(3))
    assert load(data[:-5])[0]["skipped_lines"] == 1
    assert re.search("log0:2: .*magic", load(data[:48] + b"x" + data[48:], status=1))
    assert "version 9" in load(b"\x09" + data[1:], status=1)
    late = Record(9, 1 << 57, 0, 512, READ | ISSUE).pack()
    assert re.search("log0:10: .*time.*limit", load(data + late, status=1))


def test_blkparse_from_a_pipe_is_sorted_and_a_second_recording_follows(load):
    text = ("8,0 1 1 0.5 0 C R 0 + 8 [0]\n8,0 1 2 0.6 7 D R 8 + 8 [a]\n"
            "8,0 0 1 0.1 7 D R 0 + 8 [a]\n")
    first = [(100_000_000, 400_000_000), (600_000_000, 0)]
    assert columns(load(text)[1], "start_ns", "duration_ns") == first
    assert sorted(columns(load(text + "Throughput (R/W): 0\n" + text)[1],
                          "start_ns", "duration_ns")) == \
        first + [(start + 600_000_000, duration) for start, duration in first]


def test_each_csv_has_its_units(load):
    assert [columns(load(text)[1], *SHAPE, "drive") for text in HEADERS] == [
        [("block_write", 10_000, 196_300, 1317441536, 8192, 1),
         ("block_read", 0, 4_128_600, 7014609920, 24576, 1),
         ("block_read", 1_332_052_600, 100_000, 512, 4096, 2)],
        [("block_read", 0, 0, 512, 1024, 2), ("block_write", 500_000, 0, 8192, 4096, 1)],
        [("block_read", 0, 0, 8192, 4096, 1), ("block_write", 2 * 10**9, 0, 12288, 65536, 2)]]


def by_rows(change):
    return lambda text: "".join(",".join(change(line.split(","))) + "\n"
                                for line in text.splitlines())


SAVED = {
    "header": lambda text: text,
    "semicolons": lambda text: "sep=;\r\n" + text.replace(",", ";").replace("\n", ";;\r\n;;;\r\n"),
    "tabs and case": lambda text: text.replace(",", "\t").swapcase(),
    "spaces": lambda text: text.replace(",", "   "),
    "quotes": by_rows(lambda cells: [f' "{cell}"' for cell in cells]),
    "exponents": lambda text: text.replace(",4096,", ",4.096E+03,").replace(",8,", ",8.0,"),
    "other order": by_rows(lambda cells: ["9", *reversed(cells)]),
    "header in a comment": lambda text: "# " + by_rows(reversed)(text),
    "gzip members": lambda text: gzip.compress(text[:70].encode()) + gzip.compress(
        text[70:].encode()) + bytes(9),
    "zstd frames": lambda text: zstd(text[:70].encode()) + zstd(text[70:].encode()),
    "tgz": lambda text: gzip.compress(tar(b"", text.encode("utf-16"))),
    **{name: lambda text, pack=pack: pack(text.encode()) for name, pack in PACKERS.items()},
}


@pytest.mark.parametrize("text", HEADERS, ids=["msr", "alibaba", "tencent"])
def test_the_way_of_saving_changes_nothing(load, text):
    clean = load(text)
    for name, save in SAVED.items():
        assert load(save(HEADERS[text] + text)) == clean, name


def test_rows_in_any_order_and_files_on_one_clock(load):
    rows = list(logs.alibaba(80_000))
    random.Random(1).shuffle(rows)
    report, events = load("".join(rows[:50_000]), "".join(rows[50_000:]),
                          options=["--drives", "0-899"])
    assert report["drives"] == 900
    assert columns(events, "start_ns", "offset") == [
        (i * 9000, logs.sector(i) * 512) for i in range(80_000) if i * 31 % 1000 < 900]


def test_a_volume_is_its_number_however_that_is_spelled(load):
    names = "31", "031", "3.1E+01", "31.0", "3"
    report = load("".join(f"{name},R,0,512,1\n" for name in names))[0]
    assert columns(report["busiest_drives"], "name", "requests") == [("31", 4), ("3", 1)]


def test_drives_are_chosen_by_name(load):
    assert load(MSR)[0]["busiest_drives"][0] == {"name": "hm_0", "requests": 2}
    report, events = load(MSR, options=["--drives", "HM_1,x"])
    assert (len(events), [text.split()[-1] for text in report["warnings"]]) == (1, ["x"])
    assert "hm_0" in load(MSR, options=["--drives", "x"], status=1)
    assert load(b"".join(logs.blktrace(3)), options=["--drives", "259:0"])[0]["events"] == 3


@pytest.mark.parametrize("text, cut, warning", [
    (ALIBABA, "7,R,0,512,157780800000", " 1 line"),
    (MSR, "1281663,hm,1,Re", " 1 line"),
    (TENCENT, "1538323202,24,8,1,13", '"13"')], ids=["time", "cells", "volume"])
def test_a_cut_row_is_told(load, text, cut, warning):
    assert warning in load(text + cut)[0]["warnings"][0]


@pytest.mark.parametrize("packer", sorted(set(PACKERS) - {"tar"}))  # which has no checksum
def test_a_changed_bit_gives_no_other_number(load, packer):
    whole = PACKERS[packer]("".join(logs.tencent(300)).encode())
    at = len(whole) // 2
    load(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:], status=1)


@pytest.mark.parametrize("packer", PACKERS)
def test_a_cut_file_loses_its_last_row(load, packer):
    whole = PACKERS[packer]("".join(logs.tencent(20_000)).encode())
    report, events = load(whole[:len(whole) // 2], options=["--drives", "0-999,1000-1010"])
    assert events and "cut short" in report["warnings"][0]
    assert any(text.endswith(" 0-999") for text in report["warnings"])


def test_a_gigabyte_of_zeroes_after_a_tar_is_not_unpacked(load):
    packed = bz2.compress(tar(TENCENT.encode())) + bz2.compress(bytes(5 << 20)) * 200
    assert "limit" in load(packed, status=1)
    assert "twice" in load(bz2.compress(packed), status=1)


def test_a_file_cut_within_its_first_block_is_not_taken_for_empty(load):
    report, events = load(TENCENT, lzma.compress(TENCENT.encode())[:40])
    assert len(events) == 2 and "cut short" in report["warnings"][0]


@pytest.mark.parametrize("content, cause", [
    (MSR + "1.28166E+17,hm,0,Read,0,512,1\n", r"log0:4: Timestamp .*1\.28166E\+17"),
    (MSR + "#N/A,hm,0,Read,0,512,1\n", "log0:4: Timestamp .*#N/A"),
    ("device_id,opcode,offset,length\n1,R,0,512\n", "log0:2: .* 4 .* 5 "),
    (ALIBABA + "1,R,0,512,\n", 'log0:3: timestamp .*""'),
    (ALIBABA + f"{10**30},R,0,512,1577808000000626\n", "log0:3: .*volume.*limit"),
    (ALIBABA + "1,T,0,512,1577808000000626\n", 'log0:3: opcode .*"T"'),
    (ALIBABA + "1,R,0,4.000,1577808000000626\n", r"log0:3: length .*4\.000"),
    (ALIBABA + "1,R,0,4,096,1577808000000626\n", "log0:3: .* 6 .* 5 "),
    (ALIBABA + "1,R,0,512,1577808000\n", "log0:3: .*time.*limit"),
    ("disk,opcode,length,offset,timestamp\n" + ALIBABA, "log0:1: .*device_id"),
    (TENCENT + "1538323202,0,9999999,1,1\n", "log0:3: .*length.*limit"),
    ("4851300,1,524288,0,16\n", "--format"),
    (tar(MSR.encode(), MSR.encode()), "several files"),
    (zipped(MSR, MSR), "several files"),
    (zipped(MSR, method=zipfile.ZIP_STORED).replace(b"24576", b"24577"), "CRC"),
    (gzip.compress(tar(MSR.encode()), 0).replace(b"24576", b"24577"), "gzip data is damaged"),
    (b"7z\xbc\xaf\x27\x1c\0\4", "nor packed with"),
    (MSR.encode("utf-16-le"), "byte order mark"),
    (b"3.41\0\0\0\0" + (6567223).to_bytes(8, "little"), "darshan-dxt-parser"),
    ((REPOSITORY / "tests/golden/v1.ttr").read_bytes(), "already"),
    (gzip.compress(MSR.encode())[:-8] + bytes(8), "gzip data is damaged"),
    (gzip.compress(MSR.encode() + b"\n#\n,,\n" * 1_400_000), "blank"),
], ids=lambda value: value[:24] if str(value)[0].isalpha() and isinstance(value, str) else "")
def test_bad_input_is_refused_with_its_cause(load, content, cause):
    assert re.search(cause, load(content, status=1))
