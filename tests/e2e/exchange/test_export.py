"""The CSV and Perfetto exports, against the JSON lines and the analysis of the same trace."""

import csv
import io
import json
import subprocess
from collections import Counter, defaultdict

import pytest

from rig.paths import REPOSITORY, TRACES
from rig.traces import read_trace

GOLDEN = REPOSITORY / "tests" / "golden" / "v1.ttr"
NPZ = TRACES / "pytorch-npz.ttr"


def export(traintrace, trace, form):
    """Through a pipe, which can be read only once."""
    return subprocess.run([traintrace.path, "export", "-", "--format", form, "-o", "-"],
                          input=trace.read_bytes(), check=True, capture_output=True).stdout.decode()


def ns(microseconds):
    return round(1000 * microseconds)


@pytest.mark.parametrize("trace", [GOLDEN, NPZ], ids=["golden", "npz"])
def test_csv_has_a_row_an_event_in_time_order(traintrace, trace):
    text = export(traintrace, trace, "csv")
    rows = list(csv.DictReader(io.StringIO(text, newline=""), strict=True))
    events = read_trace(traintrace, trace).events
    keys = ("kind", "start_ns", "duration_ns", "offset", "length", "result")
    assert [[row[key] for key in keys] for row in rows] == [
        [str(event[key]) for key in keys] for event in events]
    assert all(None not in row and None not in row.values() for row in rows)
    ends = [int(row["end_ns"]) for row in rows]
    assert ends == sorted(ends)
    assert text.count("\r\n") == text.count("\n") == len(events) + 1


@pytest.mark.parametrize("trace", [GOLDEN, NPZ], ids=["golden", "npz"])
def test_perfetto_has_every_event_on_a_named_track_where_it_fits(traintrace, trace):
    items = json.loads(export(traintrace, trace, "perfetto"))["traceEvents"]
    drawn = [item for item in items if item["ph"] in "Xb"]
    assert Counter((item["name"].split()[-1], ns(item["ts"])) for item in drawn
                   if item["cat"] not in ("step", "phase")) == Counter(
        (event["kind"], event["start_ns"]) for event in read_trace(traintrace, trace).events)
    assert {item["pid"] for item in drawn} <= {
        item["pid"] for item in items if item["name"] == "process_name"}
    assert {item["ph"] for item in drawn if item["cat"] == "block"} == {"b"}

    begun, ended = ([item["id2"]["local"] for item in items if item["ph"] == ph] for ph in "be")
    assert begun == ended and len(set(begun)) == len(begun)

    open_ends = defaultdict(list)
    for item in (item for item in drawn if item["ph"] == "X"):
        stack, start = open_ends[item["tid"]], ns(item["ts"])
        while stack and stack[-1] <= start:
            stack.pop()
        stack.append(start + ns(item["dur"]))
        assert stack == sorted(stack, reverse=True)
    assert set(open_ends) <= {item["tid"] for item in items if item["name"] == "thread_name"}


@pytest.mark.parametrize("trace", sorted(TRACES.glob("*.ttr")), ids=lambda path: path.stem)
def test_perfetto_keeps_each_phase_within_its_step(traintrace, trace):
    free = end = 0
    ranks = set()
    for item in json.loads(export(traintrace, trace, "perfetto"))["traceEvents"]:
        if item.get("cat") == "step":
            ranks.add(item["tid"])
            free, end = ns(item["ts"]), ns(item["ts"]) + ns(item["dur"])
        elif item.get("cat") == "phase":
            assert ns(item["ts"]) >= free
            free = ns(item["ts"]) + ns(item["dur"])
            assert free <= end
    assert len(ranks) == (traintrace.json("analyze", trace)["workload"]["ranks"] or 0)


def test_perfetto_shows_the_steps_that_analyze_found(traintrace):
    report = traintrace.json("analyze", NPZ)
    slices = defaultdict(list)
    for item in json.loads(export(traintrace, NPZ, "perfetto"))["traceEvents"]:
        slices[item["name"]].append(item.get("dur"))
    assert len(slices["step"]) == report["workload"]["steps"]
    assert sum(slices["compute"]) / 1e6 / len(slices["step"]) == pytest.approx(
        report["step_compute_s"]["mean"], rel=0.05)
    assert slices["data wait"]
