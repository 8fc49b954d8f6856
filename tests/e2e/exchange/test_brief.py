"""brief: its cells are sweeps, it resumes, and it claims no more than they show."""

import csv
import json
import shutil
import signal
import subprocess

import pytest

from rig.paths import REPOSITORY, TRACES

FORK = TRACES / "fork.ttr"
MODELS = {"fast": "sim:bandwidth=20MB/s", "slow": "sim:bandwidth=10MB/s"}
DRIVES = [word for name, model in MODELS.items() for word in ("--target", f"{name}={model}")]
JOB = [FORK, *DRIVES, "--floor", 70]
KEYS = ("target", "workload", "accelerator_type", "max_accelerators", "read_bytes_per_s",
        "samples_per_s", "limited_by")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells(brief, *keys):
    return [tuple(cell[key] for key in keys or KEYS) for cell in brief["cells"]]


def save(path, result):
    path.write_text(json.dumps(result))
    return path


def test_each_cell_is_that_sweep(traintrace, tmp_path):
    drives = {"A": "sim:bandwidth=400MB/s", "B": "sim:bandwidth=900MB/s"}
    npz, options = TRACES / "pytorch-npz.ttr", ["--steps", 100, "--floor", 80]
    brief = traintrace.json("brief", npz, "cosmoflow", "-g", "a100,H100", *options,
                            "--price", "A=600", "--watts", "B=12",
                            *(f"--target={name}={model}" for name, model in drives.items()))
    assert brief["simulated"] and len(brief["cells"]) == 8 and not list(tmp_path.iterdir())
    for cell in brief["cells"]:
        trace, kind = npz, cell["accelerator_type"]
        if cell["workload"] == "cosmoflow":
            trace = tmp_path / "made.ttr"
            traintrace.run("synth", "cosmoflow", "-g", kind, "-o", trace, "--force")
        sweep = traintrace.json("sweep", trace, "-g", kind, *options,
                                "--target", drives[cell["target"]])
        count = sweep["max_accelerators"]
        point = next((each for each in sweep["points"] if each["accelerators"] == count), {})
        assert [cell[key] for key in KEYS[3:]] == [
            count, point.get("read_bytes_per_s"), point.get("samples_per_s"), sweep["limited_by"]]
        for key, name, given in ("price", "A", 600), ("watts", "B", 12):
            assert cell[f"{key}_per_accelerator"] == (
                pytest.approx(given / count) if count and cell["target"] == name else None)


def test_only_the_same_sweep_is_kept(traintrace, tmp_path):
    trace, kept = shutil.copy(FORK, tmp_path / "job.ttr"), tmp_path / "kept"

    def dates(*options):
        return cells(traintrace.json("brief", trace, "--results", kept, *options), "date")

    dates(*JOB[1:])
    for path in kept.iterdir():
        result = json.loads(path.read_text())
        result["brief"]["date"] = "earlier"
        save(path, result)
    assert dates(*JOB[1:]) == [("earlier",)] * 2
    assert ("earlier",) not in dates(*DRIVES, "--floor", 71)
    assert ("earlier",) not in dates("--target", "fast=sim:bandwidth=21MB/s", "--floor", 70)
    shutil.copy(TRACES / "spawn.ttr", trace)
    assert ("earlier",) not in dates(*JOB[1:])


def test_a_stopped_brief_goes_on(traintrace, tmp_path):
    """A perfect drive runs in real time, after the models."""
    job = ["brief", FORK, *DRIVES[:2], "--target", "none=null", "--max", 1, "--floor", 10,
           "--steps", 4, "--step-time", "300ms"]
    with subprocess.Popen([traintrace.path, *map(str, job)], stderr=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, text=True) as process:
        assert any(line.startswith("2 of 2") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.stderr.read()
    assert process.returncode == 1
    kept, = (tmp_path / "traintrace-brief.part").iterdir()
    save(kept, json.loads(kept.read_text()) | {"brief": {"target": "fast", "date": "earlier"}})
    assert traintrace.json(*job)["cells"][0]["date"] == "earlier"
    assert not list(tmp_path.iterdir())


def test_earlier_results_give_the_same_cells(traintrace, tmp_path):
    brief = traintrace.json("brief", *JOB, "--price", "fast=100")
    again = traintrace.json("brief", save(tmp_path / "brief.json", brief))
    assert (again["cells"], again["finding"]) == (brief["cells"], brief["finding"])
    for name, model in MODELS.items():
        (tmp_path / name).write_text(traintrace.run(
            "sweep", FORK, "--target", model, "--floor", 70, "--json").stdout, encoding="utf-16")
    assert cells(traintrace.json("brief", "fast=fast", "slow=slow")) == cells(brief)
    assert cells(traintrace.json("brief", "fast=fast", FORK, *JOB[3:])) == cells(brief)
    traintrace.run("brief", "one=fast", "one=slow", status=1)
    old = REPOSITORY / "tests" / "golden" / "v1-sweep.json"
    assert cells(traintrace.json("brief", old), "max_accelerators") == [
        (json.loads(old.read_text())["max_accelerators"],)]


def test_dlios_runs_are_lower_bounds(traintrace, tmp_path):
    for name, pct in ("a", 75), ("b", 60):
        save(tmp_path / f"{name}.json", {"num_accelerators": 20, "metric": {
            "train_au_mean_percentage": pct, "train_io_mean_MB_per_second": 1000,
            "train_throughput_mean_samples_per_second": 400,
            "train_au_meet_expectation": "success" if pct > 70 else "fail"}})
    brief = traintrace.json("brief", "A,cosmoflow,h100=a.json", "B,cosmoflow,h100=b.json",
                            "--html", "page.html")
    assert cells(brief) == [("A", "cosmoflow", "h100", 20, 1000 * 2**20, 400, "maximum"),
                            ("B", "cosmoflow", "h100", None, None, None, "not_valid")]
    assert brief["cells"][0]["lower_bound"] and not brief["simulated"]


def test_a_drive_leads_only_where_that_is_shown(traintrace, tmp_path):
    def finding(*options):
        save(tmp_path / "b.json",
             traintrace.json("sweep", FORK, "--target", MODELS["slow"], *options))
        return traintrace.json("brief", "FAST=a.json", "SLOW=b.json")["finding"]

    save(tmp_path / "a.json",
         traintrace.json("sweep", FORK, "--target", MODELS["fast"], "--floor", 70))
    assert finding("--floor", 70).startswith("FAST ")
    assert "FAST" not in finding("--floor", 70, "--max", 1)
    assert "FAST" not in finding("--floor", 75)
    assert "FAST" not in finding("--floor", 70, "--cache", "warm", "--dataset-size", "1MB")


def test_names_become_no_formula_markup_or_escape(traintrace, tmp_path):
    name = '=1+1,"<script>\x1b[2J'
    result = traintrace.json("sweep", FORK, "--target", MODELS["slow"], "--floor", 70)
    result["brief"] = dict.fromkeys(("target", "workload", "accelerator_type", "date"), name)
    text = traintrace.run("brief", save(tmp_path / "theirs.json", result), "--title", name,
                          "--csv", "out.csv", "--html", "out.html").stdout
    page = (tmp_path / "out.html").read_text()
    assert "<script" not in page.lower() and "\x1b" not in page + text
    row, = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert row["target"].startswith("'=1+1,\"") and not any(x.startswith("=") for x in row.values())
    assert int(row["max_accelerators"]) == result["max_accelerators"]


def test_a_sweep_that_fails_leaves_the_others(traintrace):
    brief = traintrace.json("brief", *JOB, "--target", "tiny=sim:capacity=4KiB", status=1)
    assert cells(brief, "valid") == [(True,), (True,), (False,)]
    assert brief["cells"][2]["max_accelerators"] is None


def test_a_dry_run_writes_nothing_and_one_data_set_stays(traintrace, folder, tmp_path):
    options = ["--target", folder, "--max", 1, "--steps", 4, "--step-time", "1ms"]
    traces = FORK, TRACES / "queue.ttr"
    plans = [traintrace.json("sweep", trace, *options, "--dry-run") for trace in traces]
    plan = traintrace.json("brief", *traces, *options, "--dry-run", "--results", "kept")
    assert plan["fits"] and plan["write_bytes"] == sum(each["write_bytes"] for each in plans) > 0
    assert not list(folder.iterdir()) and not (tmp_path / "kept").exists()
    traintrace.run("brief", *traces, *options)
    assert [traintrace.json("sweep", trace, *options, "--dry-run")["write_bytes"]
            for trace in traces] == [plans[0]["write_bytes"], 0]


@pytest.mark.parametrize("words, status", [
    ([], 2), ([FORK], 2), ([*JOB, "--price", "other=1"], 2), ([*JOB, *DRIVES], 2),
    ([*JOB, "-g", "a100,nothing"], 2), ([*JOB, "nothing"], 2), ([*JOB, "--max", "x"], 2),
    ([*JOB, "absent.ttr"], 1), ([*JOB, "--csv", "absent/out.csv"], 1)])
def test_a_mistake_ends_it_before_any_result(traintrace, tmp_path, words, status):
    assert not traintrace.run("brief", *words, status=status).stdout
    assert not list(tmp_path.iterdir())
