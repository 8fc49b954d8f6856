"""Importing logs of calls: strace, Darshan DXT and DFTracer."""

import gzip
import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from rig.jobs import Dataset, Job
from rig.logs.dftracer import SAMPLE_BYTES, Run
from rig.logs.imports import columns
from rig.paths import JOB_PYTHON, JOBS

needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")

ODD = 'sub/é "a>b" (c) = 1, \\d'
# What tests/jobs/calls.py does, in order.
KNOWN_CALLS = [
    ("write", "data", 0, 9000), ("write", "data", 9000, 1000), ("read", "data", 100, 200),
    ("read", "data", 300, 100), ("read", "data", 9000, 1000), ("read", "data", 400, 600),
    ("read", "data", 1000, 50), ("read", "data", 4096, 4096), ("write", "sub/copy", 0, 4096),
    ("read", "data", 8192, 1808), ("write", "sub/copy", 4096, 1808), ("read", "data", 1050, 10),
    ("read", "data", 2000, 500), ("write", ODD, 0, 500), ("write", ODD, 500, 25)]

STRACE = """7 1700000000.000000 openat(AT_FDCWD, "/d/a", O_RDONLY|O_DIRECT) = 3 <0.000010>
7 1700000000.000100 fstat(3, {st_mode=S_IFREG|0644, st_size=99999, ...}) = 0 <0.000010>
7 1700000000.000200 clone(child_stack=0x7f, flags=CLONE_FILES|CLONE_THREAD <unfinished ...>
8 1700000000.000300 read(3,  <unfinished ...>
7 1700000000.000400 <... clone resumed>) = 8 <0.000200>
7 1700000000.000500 futex(0x10, FUTEX_WAIT_PRIVATE, 0, NULL <unfinished ...>
8 1700000000.001300 <... read resumed>"a, b)"..., 8192) = 4096 <0.001000>
8 1700000000.001400 futex(0x10, FUTEX_WAKE_PRIVATE, 1) = 1 <0.000010>
7 1700000000.001500 <... futex resumed>) = 0 <0.001000>
7 1700000000.001600 --- SIGCHLD {si_signo=SIGCHLD} ---
7 1700000000.001700 read(3, "b", 4096) = 4096 <0.000100>
7 1700000000.001900 +++ exited with 0 +++
"""
DXT = """# darshan log version: 3.41
# DXT, file_id: 1, file_name: /d/é b
# DXT, write_count: 1, read_count: 2
# Module    Rank  Wt/Rd  Segment          Offset       Length    Start(s)      End(s)  [OST]
 X_POSIX       1  write        0            8192          100      0.3000      0.3100  [ 7]
 X_POSIX       1   read        0               0         4096      0.1000      0.1500  [ 7]
 X_POSIX       1   read        1            4096         4096      0.4000      0.4001  [ 7]
# DXT, file_id: 1, file_name: /d/é b
 X_MPIIO       1   read        0              -1         4000      0.0900      0.1600
 X_MPIIO       1   read        1              -1         4000      0.3900      0.4100
"""


def moves(events):
    return [(event["kind"], event.get("offset", 0), event["result"])
            for event in sorted(events, key=lambda event: event["start_ns"])
            if event["kind"] in ("read", "write")]


def exported(traintrace, trace):
    text = traintrace.run("export", trace, "--format", "jsonl", "-o", "-").stdout
    return [row for row in map(json.loads, text.splitlines()) if "start_ns" in row]


@needs_strace
@pytest.mark.parametrize("options", [
    "-f -ttt -T -y -o log", "-f -ttt -T -o log", "-f -o log", "-f -t -T -yy -o log",
    "-f -r -s 100000 -xx -y -o log", "-ff -tt -T -o log", "-ff -ttt -qq -y -o log",
    "-f -tt", "-f -q -T -y -i", "-f -ttt -y -v -e trace=%file,%desc -o log"])
def test_the_real_strace_gives_the_programs_calls(traintrace, tmp_path, out, options):
    work = tmp_path / "work"
    work.mkdir()
    log = subprocess.run(["strace", *options.split(), JOB_PYTHON, "-BS", JOBS / "calls.py", work],
                         cwd=tmp_path, check=True, capture_output=True).stderr
    if "-o" not in options:
        (tmp_path / "log").write_bytes(log)
    report = traintrace.json("import", *tmp_path.glob("log*"), "-o", out)
    assert (report["format"], report["skipped_lines"], report["warnings"]) == ("strace", 0, [])
    found = [(event["kind"], event["path"].removeprefix(f"{work}/"), event.get("offset", 0),
              event["result"]) for event in exported(traintrace, out)
             if event["kind"] in ("read", "write") and event.get("result")
             and event["path"].startswith(str(work))]
    # A log without the forks cannot show that positions are shared.
    keep = slice(None, None, 3) if "trace=" in options else slice(None)
    assert sorted(call[keep] for call in found) == sorted(call[keep] for call in KNOWN_CALLS)


@needs_strace
def test_a_pytorch_job_under_strace_gives_its_steps(traintrace, tmp_path, out):
    job = Job(Dataset("npz", 40, 50_000), evict=False)
    folder = job.dataset.make(tmp_path / "data")
    truth = job.run(folder, ["strace", "-f", "-ttt", "-T", "-o", tmp_path / "log"])
    assert traintrace.json("import", tmp_path / "log", "-o", out)["skipped_lines"] == 0
    workload = traintrace.json("analyze", out)["workload"]
    keys = "ranks", "workers_per_rank", "batch_size", "steps", "dataset_files", "dataset_bytes"
    assert {key: workload[key] for key in keys} == {key: truth[key] for key in keys}
    assert workload["step_source"] == "loader_handoffs"


def test_straces_parts_are_joined_and_its_waits_have_their_wakers(load):
    events = load(STRACE)[1]
    reads = [event for event in events if event["kind"] == "read"]
    assert sorted(columns(reads, "start_ns", "duration_ns", "offset", "length", "result")) == [
        (300_000, 1_000_000, 0, 8192, 4096), (1_700_000, 100_000, 4096, 4096, 4096)]
    assert all("direct" in event["flags"] for event in reads)
    assert columns([event for event in events if event["kind"] == "wait"], "waker", "length") == [
        (2, 900_000)]


@pytest.mark.parametrize("prefixes, steps", [
    (["7 {:.6f}"], 19), (["7 {:.0f}"], None), (["7 {:.6f}", "8 {:.6f}"], None)])
def test_rough_times_or_unrelated_tasks_give_no_false_steps(load, traintrace, out, prefixes, steps):
    # The log ends with its 20th batch, so no compute shows a 20th step.
    report = load("".join(
        f"{prefix.format(1.7e9 + i // 4 * 5 + i % 4 / 100 + j / 1e4)} {call} <0.000001>\n"
        for i in range(80) for who, prefix in enumerate(prefixes)
        for j, call in enumerate([f'open("/d/{who}_{i}.jpg", O_RDONLY) = 3',
                                  'read(3, "", 99999) = 50000'])))[0]
    assert report["hides_steps"] == (not steps)
    assert traintrace.json("analyze", out)["workload"]["steps"] == steps


def test_a_time_of_day_passes_midnight(load):
    events = load('23:59:59.900000 pread64(3</a>, "", 9, 0) = 9\n'
                  '00:00:00.100000 pread64(3</a>, "", 9, 9) = 9\n')[1]
    assert columns(events, "start_ns") == [(0,), (200_000_000,)]


@pytest.mark.parametrize("line, warning", [
    ('7 1700000000.002000 read(3, "b", 4096) = 40', " 1 line"),
    ("Epoch 1: loss 0.5\n", " 1 line"),
    ('9 1700000000.002000 read(5, "b", 10) = 10 <0.000001>\n', " 1 reads"),
    ("9 1700000000.002000 io_submit(0x1, 1, []) = 1 <0.000001>\n", "Linux AIO"),
    ("9 1700000000.002000 mmap(NULL, 9999, PROT_READ, MAP_SHARED, 4</d/b>, 0) = 0x7f <0.000001>\n",
     "mapped")])
def test_what_strace_does_not_show_is_reported(load, line, warning):
    report, events = load(STRACE + line)
    assert moves(events) == moves(load(STRACE)[1])
    assert warning in " ".join(report["warnings"])


def test_a_long_log_out_of_order_is_sorted(load):
    rows = [f"X_POSIX 0 read 0 {i * 7919 % 70000} 1 {i * 7919 % 70000} {i * 7919 % 70000}.5\n"
            for i in range(70000)]
    events = load("# DXT, file_id: 1, file_name: /a\n" + "".join(rows))[1]
    assert [event.get("offset", 0) for event in events] == list(range(70000))


def test_dxt_counts_posix_rows_alone_in_the_order_of_time(load):
    report, events = load(DXT)
    assert columns(events, "kind", "start_ns", "duration_ns", "offset", "result") == [
        ("read", 10_000_000, 50_000_000, 0, 4096), ("write", 210_000_000, 10_000_000, 8192, 100),
        ("read", 310_000_000, 100_000, 4096, 4096)]
    assert (report["format"], report["files"], report["warnings"]) == ("dxt", 1, [])


def test_dxt_takes_mpi_rows_where_there_are_no_others(load):
    report, events = load("".join(row for row in DXT.splitlines(True) if "X_POSIX" not in row))
    assert moves(events) == [("read", 0, 4000), ("read", 4000, 4000)]
    assert re.search(" 3 .*rows", report["warnings"][0])


def pfw(*records):
    return "".join(json.dumps({"name": name, "cat": cat, "pid": 1, "tid": 1, "ts": i, "dur": 1,
                               "ph": 1, "args": args}) + "\n"
                   for i, (cat, name, args) in enumerate(records))


def test_dftracers_positions_follow_seeks_streams_and_late_names(load):
    report, events = load(pfw(
        ("POSIX", "open", {"fhash": "a1", "flags": 0o40000}),
        ("POSIX", "lseek64", {"fhash": "a1", "fd": 4, "offset": 512, "whence": 0, "ret": 512}),
        ("POSIX", "read", {"fhash": "a1", "fd": 4, "count": 1024, "ret": 512}),
        ("dftracer", "FH", {"name": "/d/é😀", "value": "a1"}),
        ("STDIO", "fopen", {"fhash": "a1", "mode": "rb"}),
        ("STDIO", "fseek", {"fhash": "a1", "offset": 8, "whence": 1, "ret": 0}),
        ("STDIO", "fread", {"fhash": "a1", "size": 4, "count": 10, "ret": 9}),
        ("POSIX", "read", {"fhash": "a1", "fd": 4, "count": 512, "ret": 512})))
    assert moves(events) == [("read", 512, 512), ("read", 8, 36), ("read", 1024, 512)]
    assert {event["path"] for event in events} == {"/d/é😀"} and report["files"] == 1
    assert "direct" in events[-1]["flags"]


@pytest.mark.parametrize("cat, name, told", [
    ("POSIX", "sendfile", True), ("STDIO", "fgets", True), ("IO", "pread64", True),
    ("IO", "opendir", True), ("POSIX", "readlink", False), ("reader", "NPZ.read_index", False)])
def test_io_that_is_left_out_of_a_dftracer_log_is_reported(load, cat, name, told):
    report, events = load(pfw((" POSIX ", "read ", {"fname": "/a", "ret": 7}),
                              (cat, name, {"fhash": "a1"})))
    assert moves(events) == [("read", 0, 7)]
    assert [" 1 call" in text and "line 2" in text
            for text in report["warnings"]] == [True] * told


@pytest.mark.parametrize("log, filler, count", [
    (DXT, "#\n", 420), (pfw(("POSIX", "close", {})), ",\n", 420), (STRACE, " " * 999 + "\n", 27)],
    ids=["comments", "commas", "spaces"])
def test_endless_lines_that_say_nothing_are_refused(load, log, filler, count):
    packed = gzip.compress(log.encode()) + gzip.compress(filler.encode() * 10_000) * count
    assert "blank" in load(packed, status=1)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_dftracer_log_that_was_made_one_list_is_the_same(load, indent):
    log = pfw(("POSIX", "read", {"fname": "/a{", "ret": 7, "list": [{"ret": 1}, {}]}),
              ("POSIX", "write", {"fname": "/b", "ret": 9}))
    assert load(json.dumps(list(map(json.loads, log.splitlines())), indent=indent)) == load(log)


@pytest.mark.parametrize("log, cause", [
    (STRACE.replace("= 4096 <0.0001", "= 99999999999 <0.0001"), ":11: .*length.*limit"),
    (STRACE.replace("st_size=99999", f"st_size={2**62}"), ":2: .*size.*limit"),
    (STRACE.replace("1700000000.0017", "9" * 30 + ".0"), ":11: .*time.*limit"),
    (STRACE + 'read(3, "", 1) = 1\n', ":13: .*time"),
    (DXT.replace("8192", "8k"), ":5: .*LENGTH"),
    (DXT.replace("8192", "9" * 30), ":5: .*offset.*limit"),
    (DXT.replace("file_name", "x"), ":5: .*file_name"),
    (pfw(("POSIX", "read", {})), ":1: .*DFTRACER_INC_METADATA"),
    (pfw(("POSIX", "read", {"fname": "a", "ret": "4k"})), ":1: read "),
    (pfw(("POSIX", "read", {"fname": "a", "ret": 2**64})), ":1: .*length.*limit"),
    (pfw(("POSIX", "close", {})) + '{"name": "read"\n', ":2: .*JSON")])
def test_bad_logs_are_refused_with_the_line_and_cause(load, log, cause):
    assert re.search(cause, load(log, status=1))


RUNS = {
    "no workers": Run(),
    "the old dialect": Run(old=True, evaluates=True),
    "no fetches": Run(fetches=False, checkpoint_us=10_000),
    "fed workers": Run(workers=2, prefetch=3, steps=20, evaluates=True),
    "starved workers": Run(workers=3, read_us=80_000, steps=30, checkpoint_us=80_000),
    "one worker": Run(workers=1, prefetch=4, steps=30, fetches=False, old=True),
    "stopped early": Run(workers=4, batch_size=4, steps=10, stops_early=True),
    "stopped early on a turn": Run(workers=2, batch_size=16, read_us=2_000, steps=8,
                                   stops_early=True),
    "one worker stopped early": Run(workers=1, prefetch=4, steps=50, stops_early=True),
    "starved and stopped early": Run(workers=3, read_us=80_000, steps=30, stops_early=True),
}


def replayed_pct(traintrace, trace, read_us):
    # The modelled drive's latencies overlap, as the made-up run's do.
    result = traintrace.json("replay", trace, "--target", f"sim:latency={read_us}us,readahead=0")
    assert result["valid"]
    return result["utilization_pct"]


@pytest.mark.parametrize("name", RUNS)
def test_a_dlio_run_keeps_its_steps_and_replays_as_it_ran(traintrace, tmp_path, out, name):
    run = RUNS[name]
    report = traintrace.json("import", *run.write(tmp_path), "-o", out)
    assert (report["format"], report["warnings"]) == ("dftracer", [])
    analysis = traintrace.json("analyze", out)
    expected = {"ranks": run.ranks, "workers_per_rank": run.workers, "batch_size": run.batch_size,
                "steps": run.steps * run.epochs, "epochs": run.epochs,
                "prefetch_batches": run.prefetch if run.workers and "starved" not in name else None,
                "evaluation_passes": run.epochs * run.evaluates,
                "dataset_files": run.ranks * run.steps * run.batch_size}
    assert {key: analysis["workload"][key] for key in expected} == expected
    assert analysis["sample_bytes"]["mean"] == SAMPLE_BYTES
    assert analysis["step_compute_s"]["mean"] == pytest.approx(run.compute_us / 1e6)
    assert analysis["checkpoints"]["count"] == (run.epochs if run.checkpoint_us else 0)
    assert analysis["utilization_pct"] == pytest.approx(run.utilization_pct, abs=0.1)
    assert replayed_pct(traintrace, out, run.read_us) == pytest.approx(run.utilization_pct, abs=0.5)


@pytest.mark.parametrize("workers", [1, 3])
def test_a_short_last_batch_does_not_shorten_the_others(traintrace, tmp_path, out, workers):
    run = Run(workers=workers, batch_size=32, last_batch_size=3, read_us=500, decode_us=100)
    traintrace.run("import", *run.write(tmp_path), "-o", out)
    assert traintrace.json("analyze", out)["workload"]["batch_size"] == 32


@pytest.mark.parametrize("slow", [
    Run(read_us=90_000, skew_us=30_000), Run(read_us=90_000, skew_us=30_000, fetches=False),
    Run(read_us=90_000, skew_us=30_000, workers=2, decode_us=30_000)])
def test_the_sources_waits_are_no_input(traintrace, tmp_path, out, slow):
    fast = replace(slow, read_us=8_000, skew_us=0, logs={}, shares=[])
    fast.write(tmp_path)
    traintrace.run("import", *slow.write(tmp_path), "-o", out)
    assert slow.utilization_pct < fast.utilization_pct / 2
    assert replayed_pct(traintrace, out, 8_000) == pytest.approx(fast.utilization_pct, abs=0.5)


def test_a_wait_for_another_ranks_checkpoint_is_no_input(traintrace, tmp_path, out):
    def overall_pct(checkpoint_us):
        traintrace.run("import", *Run(last_checkpoint_us=checkpoint_us).write(tmp_path), "-o", out,
                       "--force")
        result = traintrace.json("replay", out, "--target", "sim:latency=1ms")
        return result["overall_utilization_pct"]

    assert overall_pct(5_000_000) == pytest.approx(overall_pct(1_000), abs=0.1)


@pytest.mark.parametrize("span, steps", [("compute", None), ("__getitem__", 24)])
def test_workers_without_one_kind_of_span(traintrace, tmp_path, out, span, steps):
    logs = Run(workers=2).write(tmp_path)
    for log in logs:
        log.write_text(log.read_text().replace(span, "other"))
    assert "spans" in traintrace.json("import", *logs, "-o", out)["notes"][0]
    assert traintrace.json("analyze", out)["workload"]["steps"] == steps


def test_a_run_without_some_workers_logs_is_not_valid(traintrace, tmp_path, out):
    logs = [log for log in Run(workers=2).write(tmp_path) if not log.name.startswith("trace-20")
            or log.name.startswith("trace-200")]
    traintrace.run("import", *logs, "-o", out)
    result = traintrace.json("replay", out, "--target", "sim:latency=1ms")
    assert not result["valid"] and "unmatched_batches" in result["not_valid_codes"]
