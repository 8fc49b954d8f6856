"""analyze --html, as Chromium renders it; and strange names in every output."""

import csv
import json
import os
import struct
import sys
import zlib

import pytest

from rig import browser
from rig.paths import TRACES

NPZ = TRACES / "pytorch-npz.ttr"
NAMES = [b"<img src=x onerror=a()><script>", b"\"'><iframe>&amp;", b"one\ntwo\x1b[2J",
         b"=1+1", b"bad\xff\xfe"]
TAGS = set("html head meta title style body header footer b h1 h2 p a dl dt dd div span figure "
           "figcaption svg g line path rect text table caption tbody tr th td".split())


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def look(traintrace, page):
    """Writes a trace's page, checks what must hold of any page, and gives what Chromium saw."""
    if not browser.CHROMIUM:
        pytest.skip("chromium is not installed")

    def look_at(trace, *options, width=1000):
        text = traintrace.run("analyze", trace, *options, "--html", page).stdout
        source = page.read_text(encoding="utf-8")
        assert "default-src 'none'" in source and len(source) < 300 << 10
        assert (text + source).replace("\n", "").isprintable()
        seen = browser.inspect(page, width)
        assert set(seen["tags"]) <= TAGS and seen["overflow"] == 0
        assert not [name for name in seen["attributes"] if name.startswith(("on", "src"))]
        assert seen["headline"] == text.splitlines()[0]
        for chart in seen["charts"].values():
            assert chart["width"] > 200 and chart["height"] > 40 and chart["shapes"]
            assert len(chart["labels"]) > 3 and not {"nan", "-nan", "inf"} & set(chart["labels"])
        return seen
    return look_at


@pytest.mark.parametrize("width", [1000, 380])
def test_a_job_gets_every_chart_with_its_labels(look, width):
    charts = look(NPZ, width=width)["charts"]
    for title, label in {
        "Steps and stalls": "rank 0", "Read throughput": "iB/s)",
        "Queue depth": "began (s)", "Samples by size": "iB",
        "File reads by size": "KiB", "Drive reads by size": "KiB",
        "File reads by latency": "Latency", "Drive reads by latency": "Latency",
    }.items():
        assert label in " ".join(charts[title]["labels"])


def test_a_header_with_no_events_stays_text(look, tmp_path):
    mount = "</td><script>a()</script>"
    text = json.dumps({"file_systems": [{"type": "<b>", "mount_point": mount}]}).encode()
    record = struct.pack("<II4sII", 0x184D2A54, 16 + len(text), b"TTRC", 0, 1) + text
    trace = tmp_path / "empty.ttr"
    trace.write_bytes(record + struct.pack("<I", zlib.crc32(record)))
    seen = look(trace)
    assert not seen["charts"] and "nothing to draw" in seen["text"] and mount in seen["text"]


def test_strange_names_stay_text_in_every_output(root, traintrace, look, tmp_path):
    paths = [tmp_path / os.fsdecode(name) for name in NAMES]
    for path in paths:
        path.write_bytes(bytes(5000))
    trace = tmp_path / os.fsdecode(b"".join(NAMES))
    traintrace.run("capture", "-o", tmp_path / "job.ttr", "--", sys.executable, "-c",
                   "import sys\nfor path in sys.argv[1:]: open(path, 'rb').read()", *paths)
    (tmp_path / "job.ttr").rename(trace)

    missing = ("--path", tmp_path, "--path", trace)
    seen = look(trace, *missing)
    assert NAMES[0].decode() + NAMES[1].decode() + "one\\x0atwo" in seen["title"]
    assert "Read throughput" in seen["charts"] and "Steps and stalls" not in seen["charts"]
    assert traintrace.json("analyze", trace, *missing)["file_io"]["read_bytes"] == 25000

    def export(form):
        text = traintrace.run("export", trace, "--format", form, "-o", "-").stdout
        assert text.replace("\r\n", "").replace("\n", "").isprintable()
        return text

    cells = {row["path"] for row in csv.DictReader(export("csv").splitlines())}
    assert {f"{tmp_path}/{name}" for name in (
        NAMES[1].decode(), "one\\x0atwo\\x1b[2J", "=1+1", "bad\\xff\\xfe")} <= cells
    drawn = {item.get("args", {}).get("path")
             for item in json.loads(export("perfetto"))["traceEvents"]}
    assert {f"{tmp_path}/{name.decode(errors='replace')}" for name in NAMES} <= drawn


def test_a_page_replaces_a_page_and_leaves_the_json_alone(traintrace, page):
    traintrace.run("analyze", TRACES / "fork.ttr", "--html", page)
    assert traintrace.json("analyze", NPZ, "--html", page) == traintrace.json("analyze", NPZ)
    assert page.read_text(encoding="utf-8").count(NPZ.name) == 2
    assert os.listdir(page.parent) == [page.name]


def test_a_page_replaces_no_trace_and_no_other_file(traintrace, page):
    page.write_bytes(NPZ.read_bytes())
    link, script = page.with_name("link.html"), page.with_name("train.py")
    link.symlink_to(page)
    script.write_text("mine")
    for trace, out in ((page, page), (NPZ, page), (page, link), (NPZ, script)):
        assert f"{out} " in traintrace.run("analyze", trace, "--html", out, status=1).stderr
    assert (page.read_bytes(), script.read_text()) == (NPZ.read_bytes(), "mine")


def test_a_page_that_cannot_be_written_is_a_failure(traintrace):
    assert "No space" in traintrace.run("analyze", NPZ, "--html", "/dev/full", status=1).stderr
