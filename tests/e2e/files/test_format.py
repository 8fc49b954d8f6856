"""verify and export, on the golden trace and on bad input."""

import gzip
import json
import os
import struct
import subprocess
import zlib

import pytest

from rig.paths import REPOSITORY

GOLDEN = REPOSITORY / "tests" / "golden" / "v1.ttr"
EXPECTED = GOLDEN.with_suffix(".jsonl").read_text(encoding="utf-8")
JSONL = ("--format", "jsonl")


@pytest.fixture
def trace(tmp_path):
    path = tmp_path / "trace.ttr"
    path.write_bytes(GOLDEN.read_bytes())
    return path


def parse(text):
    return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]


def test_verify_passes_a_whole_trace(traintrace):
    report = traintrace.json("verify", GOLDEN)
    events = sum(line["type"] == "event" for line in parse(EXPECTED))
    assert (report["complete"], report["damage"]) == (True, None)
    assert (report["version"], report["frames"], report["lost_events"]) == (1, 3, 12)
    assert (report["events"], report["bytes"]) == (events, GOLDEN.stat().st_size)
    assert report["bytes_per_event"] == pytest.approx(report["bytes"] / events)
    assert "whole" in traintrace.run("verify", GOLDEN).stdout.splitlines()[0]


def test_the_golden_trace_exports_as_it_always_did(traintrace, tmp_path):
    traintrace.run("export", GOLDEN, "--format", "JSONL", "-o", tmp_path / "out")
    assert (tmp_path / "out").read_text(encoding="utf-8") == EXPECTED
    lines = parse(EXPECTED)
    ends = [line["start_ns"] + line["duration_ns"] for line in lines if line["type"] == "event"]
    assert ends == sorted(ends)
    assert lines[0]["header"]["accelerator"] == "a100"  # from a note in the last frame
    assert EXPECTED.replace("\n", "").isprintable()


def test_zstd_accepts_a_trace():
    assert subprocess.run(["zstd", "-dc", GOLDEN], check=True, capture_output=True).stdout


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_trace_may_come_on_a_pipe(traintrace, name):
    result = subprocess.run([traintrace.path, "export", name, *JSONL, "-o", "-"],
                            input=GOLDEN.read_bytes(), check=True, capture_output=True)
    assert result.stdout.decode() == EXPECTED


def test_a_strange_header_exports_as_valid_json(traintrace, trace):
    text = b'{"k\xff\x7f":[NaN,1e999,0.1,"\xc2\x9b",18446744073709551615,null]}'
    record = struct.pack("<II4sII", 0x184D2A54, 16 + len(text), b"TTRC", 0, 1) + text
    trace.write_bytes(record + struct.pack("<I", zlib.crc32(record)))
    output = traintrace.run("export", trace, *JSONL, "-o", "-").stdout
    assert output.replace("\n", "").isprintable()
    assert parse(output)[0]["header"] == {"k\ufffd\x7f": [None, None, 0.1, "\x9b", 2**64 - 1, None]}


@pytest.mark.parametrize("harm, cause", [
    (lambda data: data[:-150], "cut short"),
    (lambda data: data[:-150] + bytes(150), "damaged"),
    (lambda data: data + data, "after"),
])
def test_a_harmed_trace_is_read_as_far_as_it_is_whole(traintrace, trace, harm, cause):
    trace.write_bytes(harm(trace.read_bytes()))
    report = traintrace.json("verify", trace, status=1)
    assert not report["complete"] and cause in report["damage"] and report["events"] > 0
    assert cause in traintrace.run("verify", trace, status=1).stdout
    result = traintrace.run("export", trace, *JSONL, "-o", "-")
    end = parse(result.stdout)[-1]
    assert cause in result.stderr
    assert (end["complete"], end["events"]) == (False, report["events"])


@pytest.mark.parametrize("make, cause", [
    (lambda path: None, "No such file"),
    (lambda path: path.mkdir(), "folder"),
    (lambda path: path.write_bytes(b""), "empty"),
    (lambda path: path.write_text(EXPECTED, encoding="utf-8"), "text"),
    (lambda path: path.write_bytes(bytes(4096)), "signature"),
    (lambda path: path.symlink_to("/dev/zero"), "signature"),
    (lambda path: path.write_bytes(gzip.compress(GOLDEN.read_bytes())), "gunzip"),
    (lambda path: subprocess.run(["zstd", "-q", GOLDEN, "-o", path], check=True), "unzstd"),
    (lambda path: path.write_bytes(GOLDEN.read_bytes()[:30]), "header"),
])
def test_a_foreign_file_is_named_for_what_it_is(traintrace, tmp_path, make, cause):
    path = tmp_path / "input"
    make(path)
    for command in (["verify"], ["export", *JSONL, "-o", tmp_path / "out"]):
        result = traintrace.run(*command, path, status=1)
        assert cause in result.stderr.replace(str(path), "") and not result.stdout
    assert not (tmp_path / "out").exists()


def test_export_replaces_only_with_force(traintrace, tmp_path):
    out = tmp_path / "out"
    out.write_text("mine")
    assert "--force" in traintrace.run("export", GOLDEN, *JSONL, "-o", out, status=1).stderr
    assert out.read_text() == "mine"
    traintrace.run("export", GOLDEN, *JSONL, "-o", out, "--force")
    assert out.read_text(encoding="utf-8") == EXPECTED
    assert os.listdir(tmp_path) == ["out"]


def test_export_never_replaces_its_input(traintrace, trace):
    link = trace.with_name("link")
    link.symlink_to(trace)
    for source, out in ((trace, trace), (link, trace), (trace, link)):
        result = traintrace.run("export", source, *JSONL, "-o", out, "--force", status=1)
        assert "itself" in result.stderr
    assert trace.read_bytes() == GOLDEN.read_bytes()


def test_export_reports_a_full_disk(traintrace):
    result = traintrace.run("export", GOLDEN, *JSONL, "-o", "/dev/full", status=1)
    assert "No space left" in result.stderr


@pytest.mark.parametrize("arguments, hint", [
    (["verify"], "name a trace"),
    (["export", GOLDEN, "-o", "-"], "--format"),
    (["export", GOLDEN, *JSONL], "-o FILE"),
    (["export", GOLDEN, "--format", "xml", "-o", "-"], "jsonl"),
])
def test_wrong_usage_exits_with_2(traintrace, arguments, hint):
    assert hint in traintrace.run(*arguments, status=2).stderr
