"""compare: its verdicts, what it flags, and files from strangers."""

import json
import random
import re

import pytest

from rig import browser
from rig.paths import REPOSITORY, TRACES

NPZ = TRACES / "pytorch-npz.ttr"
GOLDEN = {kind: REPOSITORY / f"tests/golden/v1-{kind}.json" for kind in ("replay", "sweep")}
HOSTILE = "<img src=x onerror=a()>\x1b[2J\u202e\"'&"


@pytest.fixture
def run(traintrace, tmp_path):
    """run(NAME, COMMAND, BANDWIDTH, OPTION...) saves a result on a modelled drive."""
    def save(name, command, bandwidth, *options):
        path = tmp_path / f"{name}.json"
        path.write_text(traintrace.run(command, NPZ, "--json", "-g", "h100", "--target",
                                       f"sim:bandwidth={bandwidth}MB/s", *options).stdout)
        return path
    return save


@pytest.fixture
def edited(tmp_path):
    """edited(NAME, {PATH: VALUE}) saves a golden result with those changes."""
    def save(name, changes, kind="replay"):
        result = json.loads(GOLDEN[kind].read_text())
        for path, value in changes.items():
            *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
            member = result
            for key in parents:
                member = member[key]
            member[last] = value
        path = tmp_path / f"{name}.json"
        path.write_text(json.dumps(result))
        return path
    return save


def each(report, key):
    return [result[key] for result in report["results"]]


@pytest.mark.parametrize("kind", GOLDEN)
def test_golden_results_open_and_are_like_todays(traintrace, run, kind):
    today = run("today", kind, 200, "--steps=12")
    report = traintrace.json("compare", GOLDEN[kind], today)
    assert each(report, "kind") == [kind, kind] and each(report, "accelerators") == [1, 1]
    assert each(report, "utilization_pct")[0] == pytest.approx(94.4, abs=0.5)
    assert report["like_for_like"] and report["tie"]


def test_replays_are_ranked_and_held_against_a_baseline(traintrace, run):
    slow, fast, local = run("slow", "replay", 100), run("fast", "replay", 1000), run(
        "local", "replay", 7000)
    report = traintrace.json("compare", slow, fast, "--baseline", local)
    assert each(report, "rank") == [3, 1, 1] and not report["all_pass"]
    tests = each(report, "baseline")
    assert [test and test["passed"] for test in tests] == [False, True, None]
    durations = [json.loads(path.read_text())["duration_s"] for path in (slow, local)]
    assert tests[0]["extra_time_pct"] == pytest.approx(100 * (durations[0] / durations[1] - 1))
    text = traintrace.run("compare", slow, fast, "--baseline", fast).stdout
    assert re.match(r"fast .*94\.4%", text) and "slow FAILS" in text

    headroom = each(traintrace.json("compare", fast, local), "headroom")
    assert headroom[0]["points"] == pytest.approx(4.4, abs=0.1)
    assert [one["read_time_ratio"] for one in headroom] == pytest.approx([7, 1], rel=0.2)


def test_checkpoints_count_though_the_judged_utilization_leaves_them_out(traintrace, run):
    results = [run(str(rate), "replay", rate, "--checkpoint=100MB,20") for rate in (1000, 2000)]
    assert traintrace.json("compare", *results)["best"] == ["2000"]


def test_a_sweep_that_ended_early_is_not_beaten(traintrace, run):
    small, large = run("small", "sweep", 500), run("large", "sweep", 1000)
    capped = run("capped", "sweep", 7000, "--max=4")
    assert traintrace.json("compare", small, large)["best"] == ["large"]
    assert re.match("large .* 6 h100s", traintrace.run("compare", small, large).stdout)
    assert traintrace.json("compare", small, capped)["best"] == ["capped"]
    report = traintrace.json("compare", capped, small, "--baseline", large)
    assert report["undecided"] and not report["tie"]
    assert "best" not in traintrace.run("compare", capped, large).stdout
    assert [test["passed"] for test in each(report, "baseline")[:2]] == [None, False]


@pytest.mark.parametrize("pct, least, most, count, tie", [
    (80, 79.9, 80.1, 3, False), (80, 70, 94.5, 3, True), (88, 84, 92, 3, True),
    (93, 93, 93, 1, True), (93, 92.9, 93.1, 3, False), (91, 91, 91, 1, False)])
def test_a_gap_within_the_spread_is_a_tie(traintrace, edited, pct, least, most, count, tie):
    other = edited("other", {
        "sustained_utilization_pct": pct, "runs.count": count, "target.kind": "folder",
        "runs.sustained_utilization_pct": {"mean": pct, "min": least, "max": most}})
    assert traintrace.json("compare", GOLDEN["replay"], other)["tie"] == tie


def test_a_sweep_whose_next_point_passed_in_one_run_ties_with_one_more(traintrace, edited):
    def sweep(name, count, next_most_pct):
        return edited(name, {"max_accelerators": count, "points.0.accelerators": count,
                             "points.1.accelerators": count + 1,
                             "points.1.runs.sustained_utilization_pct.max": next_most_pct}, "sweep")
    nine = sweep("nine", 9, 80)
    assert traintrace.json("compare", nine, sweep("near", 8, 91))["tie"]
    assert not traintrace.json("compare", nine, sweep("short", 8, 89))["tie"]


@pytest.mark.parametrize("options, key", [
    ("-g a100", "accelerator_type"), ("-n 2", "accelerators"), ("--cache direct", "cache"),
    ("--metric mlperf", "metric"), ("--require 10", "floor_pct"), ("--workers 4", "workers"),
    ("--prefetch 1", "prefetch"), ("--step-time 26ms", "step_time_s"), ("--steps 9", "steps"),
    ("--speedup 1.95", "speedup"), ("--pace max", "pace"), ("--level block", "level"),
    ("--checkpoint 1MB,9", "fingerprint"), ("--duration 1s", "duration_s")])
def test_an_option_that_changes_the_work_is_flagged_and_stops_the_ranking(traintrace, run, options,
                                                                          key):
    report = traintrace.json("compare", run("b", "replay", 2000, *options.split()),
                             "--baseline", run("a", "replay", 100))
    assert key in [difference["key"] for difference in report["differences"]]
    assert not report["like_for_like"] and report["best"] == [] and report["warnings"]
    assert report["results"][0]["baseline"]["passed"] is None


@pytest.mark.parametrize("path, one, other, alike, ranked", [
    ("hosts", None, [{}, {}], False, False),
    ("variation.folded", False, True, False, False),
    ("target.fill_pct", 5, 80, False, True), ("target.fill_pct", 5, 9, True, True),
    ("target.drives", [{"readahead_bytes": 131072}], [{"readahead_bytes": 0}], False, True),
    ("target.file_system", "ext4", "xfs", True, True), ("valid", True, False, False, True)])
def test_the_state_of_the_target_is_flagged(traintrace, edited, path, one, other, alike, ranked):
    files = edited("a", {path: one}), edited("b", {path: other})
    report = traintrace.json("compare", *files)
    assert (report["like_for_like"], report["comparable"]) == (alike, ranked)
    assert ("b" in report["best"]) == (ranked and path != "valid")
    assert ("NOT " in traintrace.run("compare", *files).stdout) != alike


def test_the_metric_picks_the_figure_in_any_case_and_is_not_guessed(traintrace, edited):
    files = [edited(str(metric), {"metric": metric, "utilization_pct": 50})
             for metric in ("mlperf", "MLPerf", None)]
    report = traintrace.json("compare", *files[:2])
    assert each(report, "utilization_pct") == [50, 50] and report["tie"]
    assert not traintrace.json("compare", *files[1:])["comparable"]


def test_results_of_qualify_and_files_of_one_name(traintrace, folder, tmp_path):
    text = json.dumps(traintrace.json("qualify", "--target", folder, "--size=1m", "--threads=1"))
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "result.json").write_text(text)
    report = traintrace.json("compare", *sorted(tmp_path.glob("*/result.json")))
    assert report["best"] == ["a/result", "b/result"] and all(each(report, "write_bytes_per_s"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(traintrace, tmp_path, encoding):
    path = tmp_path / GOLDEN["replay"].name
    path.write_text(json.dumps(json.loads(GOLDEN["replay"].read_text()), indent=2),
                    encoding=encoding, newline="\r\n")
    assert traintrace.run("compare", path).stdout == traintrace.run("compare",
                                                                    GOLDEN["replay"]).stdout


@pytest.mark.parametrize("content, words", [
    (b"", "empty"), (b"Utilization: 54.9%", "JSON"), (NPZ.read_bytes(), " trace"),
    (b'{"events": 3}', "summary.json"), (b'{\n"a": ]', "bad.json:2"),
    (b'{"schema": 2}', "schema"), (GOLDEN["replay"].read_bytes() * 2, "more"),
    (b'{"valid": true, "sustained_utilization_pct": "99"}', "numbers"),
    (b'{"max_accelerators": 99, "points": []}', "figures")], ids=range(9))
def test_a_file_that_is_no_result_is_named(traintrace, tmp_path, content, words):
    (tmp_path / "bad.json").write_bytes(content)
    failed = traintrace.run("compare", GOLDEN["replay"], tmp_path / "bad.json", status=1)
    assert words in failed.stderr and "bad.json" in failed.stderr and not failed.stdout


def test_an_endless_file_ends(traintrace):
    assert "32.0 MiB" in traintrace.run("compare", "/dev/zero", status=1).stderr


def test_members_of_any_type_do_no_harm(traintrace, tmp_path):
    choices = random.Random(1)
    strange = [None, True, -1, 0, 1e308, 1e-320, 1e17, float("nan"), HOSTILE * 99, [], [[]], {}]

    def spoil(value):
        if choices.random() < 0.08:
            return choices.choice(strange)
        if isinstance(value, dict):
            return {key: spoil(member) for key, member in value.items()}
        return [spoil(member) for member in value] if isinstance(value, list) else value

    files, page, statuses = [tmp_path / "a.json", tmp_path / "b.json"], tmp_path / "p.html", []
    for kind in list(GOLDEN) * 40:
        for path in files:
            path.write_text(json.dumps(spoil(json.loads(GOLDEN[kind].read_text()))))
        done = traintrace.run("compare", "--baseline", *files, "--html", page, status=None)
        statuses.append(done.returncode)
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
        assert "nan" not in done.stdout and "(null)" not in done.stdout
        assert done.returncode or "<img" not in page.read_text()
    assert set(statuses) == {0, 1}


def test_the_page_has_a_bar_for_each_result_whatever_its_name(traintrace, edited, tmp_path):
    if not browser.CHROMIUM:
        pytest.skip("chromium is not installed")
    files = [edited(HOSTILE + "W" * 20 + str(i), {"points.0.target.path": HOSTILE}, "sweep")
             for i in range(10)]
    text = traintrace.run("compare", *files, "--html", tmp_path / "page.html").stdout
    seen = browser.inspect(tmp_path / "page.html", 380)
    assert seen["headline"] == text.splitlines()[0] and seen["overflow"] == 0
    assert "img" not in seen["tags"] and "onerror" not in seen["attributes"]
    for title in ("Accelerators", "Read throughput", "Samples per second"):
        assert seen["charts"][title]["shapes"] == 10


def test_a_range_is_ranked_by_its_low_end_and_shown(traintrace, edited):
    wide = edited("wide", {"sustained_utilization_pct": 97, "passed": None,
                           "utilization_range_pct": {"least": 70, "greatest": 99}})
    report = traintrace.json("compare", wide, GOLDEN["replay"])
    assert each(report, "rank") == [2, 1] and each(report, "passed") == [None, True]
    assert each(report, "utilization_range_pct")[0] == {"least": 70, "greatest": 99}
    text = traintrace.run("compare", wide, GOLDEN["replay"]).stdout
    assert "70.0%" in text.splitlines()[0] and re.search(r"70\.0%.* 99\.0%.*undecided", text)


def dlio_summary(path, accelerators, metric, **more):
    path.write_text(json.dumps({"num_accelerators": accelerators, "num_hosts": 1, "metric": metric,
                                "num_samples_per_file": 1, "potential_caching": [0], **more}))
    return path


def dlio_training(path, accelerators, pct, step_s=0.0035, **more):
    samples_per_s = accelerators * pct / 100 / step_s
    return dlio_summary(path, accelerators, {
        "train_au_mean_percentage": pct, "train_throughput_mean_samples_per_second": samples_per_s,
        "train_au_meet_expectation": "success" if pct >= 70 else "fail",
        "train_io_mean_MB_per_second": samples_per_s * 2_828_486 / 2**20}, **more)


def test_dlios_summaries_are_ranked_by_throughput(traintrace, tmp_path):
    files = [dlio_training(tmp_path / "a.json", 20, 75), dlio_training(tmp_path / "b.json", 26, 72),
             dlio_training(tmp_path / "low.json", 40, 60),
             dlio_training(tmp_path / "cached.json", 40, 90, potential_caching=[0, 1])]
    report = traintrace.json("compare", *files, "--html", tmp_path / "page.html")
    assert each(report, "rank") == [2, 1, None, None]
    assert each(report, "accelerators") == [20, 26, 40, 40]
    assert each(report, "utilization_pct") == [75, 72, 60, 90]
    assert report["results"][1]["read_bytes_per_s"] == pytest.approx(26 * 0.72 / 0.0035 * 2_828_486)
    slower = dlio_training(tmp_path / "a100.json", 20, 75, step_s=0.00551)
    assert not traintrace.json("compare", files[0], slower)["comparable"]

    beside = traintrace.json("compare", files[0], GOLDEN["replay"])
    assert each(beside, "kind") == ["dlio", "replay"] and each(beside, "rank") == [None, None]
    assert "75.0%" in traintrace.run("compare", files[0], GOLDEN["replay"]).stdout


def test_dlios_checkpoints_may_be_only_read(traintrace, tmp_path):
    files = [dlio_summary(tmp_path / f"{rate}.json", 8, {
        "save_checkpoint_io_mean_GB_per_second": float("nan"), "checkpoint_size_GB": 143.7,
        "load_checkpoint_io_mean_GB_per_second": rate}, potential_caching=[1]) for rate in (7, 13)]
    report = traintrace.json("compare", *files)
    assert (report["best"], each(report, "read_bytes_per_s")) == (["13"], [7 << 30, 13 << 30])
    generated = dlio_summary(tmp_path / "datagen.json", 8, {})
    assert "generated" in traintrace.run("compare", files[0], generated, status=None).stderr
