"""What capture asks of nvidia-smi, and the GPUs that are counted from it."""

import json
import os
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from rig.capturing import attached, cgroup_under, hierarchy, inside, python, waiting
from rig.gpus import SMI
from rig.paths import JOBS
from rig.traces import edit_header, read_trace
from rig.waiting import eventually

pytestmark = pytest.mark.usefixtures("root")
FIRST_PID_NAMESPACE = "pid:[4026531836]"
HOLD_A_GPU = f"""
    sys.path.insert(0, {str(JOBS)!r})
    import standin
    standin.Accelerator(gpu=int(sys.argv[1]))
    cue()
"""


@pytest.fixture(autouse=True)
def standin_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("STANDIN_GPUS", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PATH", f"{tmp_path}:{SMI}:{os.environ['PATH']}")


def replace_smi(folder, script):
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nvidia-smi").chmod(0o755)


def await_readings(traintrace, out, flags=()):
    """A capture writes a frame every second."""
    def readings():
        rows = traintrace.run("export", out, "--format", "jsonl", "-o", "-", status=None).stdout
        return [row for row in rows.splitlines()
                if '"kind":"gpu"' in row and all(flag in row for flag in flags)]
    assert eventually(readings)


def test_a_running_jobs_gpu_is_read_and_a_stranger_on_it_shows(traintrace, out, monkeypatch):
    monkeypatch.setenv("STANDIN_SMI_MODEL", "NVIDIA H200")
    with waiting(python(HOLD_A_GPU, 3)) as job, waiting(python(HOLD_A_GPU, 4)), \
            attached(traintrace, out, "--pid", job.pid) as tracer:
        await_readings(traintrace, out)
        with waiting(python(HOLD_A_GPU, 3)):
            await_readings(traintrace, out, ["shared"])
        job.finish()
        tracer.finish()
    trace = read_trace(traintrace, out)
    readings = trace.select("gpu")
    assert {trace.threads[reading["thread"]]["tid"] for reading in readings} == {job.pid}
    assert len({reading["offset"] for reading in readings}) == 1 and readings[0]["flags"] == []
    assert trace.header["gpu_counters"] == {"models": ["NVIDIA H200"], "gap": "none"}
    assert trace.header["accelerator"] == "h200"


def test_the_samplers_own_io_is_not_the_cgroups(traintrace, out, tmp_path):
    replace_smi(tmp_path, f'while sleep 0.1; do {SMI}/nvidia-smi "$1" "$2"; done')
    with cgroup_under(hierarchy("cgroup2") or pytest.skip("no cgroup2")) as cgroup:
        program = replace(traintrace, launcher=tuple(inside(cgroup, [])))
        with waiting(inside(cgroup, python(HOLD_A_GPU, 0))) as job, \
                attached(program, out, "--cgroup", cgroup) as tracer:
            await_readings(traintrace, out)
            tracer.finish(send=signal.SIGINT)
    assert {thread["pid"] for thread in read_trace(traintrace, out).threads.values()} == {job.pid}


@pytest.mark.parametrize("driver_gives", ["host", "container"])
def test_a_containers_processes_are_found_by_either_id(traintrace, out, tmp_path, driver_gives):
    if driver_gives == "host" and os.readlink("/proc/self/ns/pid") != FIRST_PID_NAMESPACE:
        pytest.skip("the host's process ids cannot be seen from here")
    listed = tmp_path / "listed"
    replace_smi(tmp_path, f"""while sleep 0.1; do case $1 in
        *apps*) cat {listed};;
        *) echo 'GPU-1, [N/A], NVIDIA A30'; echo 'GPU-2, 9, NVIDIA L4';;
        esac; done""")
    with waiting(["unshare", "--pid", "--fork", "--mount-proc", traintrace.path, "capture",
                  "-o", out, "--", *python("cue()")]) as tracer:
        job = Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text().split()[0]
        job = Path(f"/proc/{job}/task/{job}/children").read_text().split()[0]
        ids = next(line.split()[1:] for line in Path(f"/proc/{job}/status").open()
                   if line.startswith("NSpid"))
        listed.write_text(f"GPU-1, {ids[0 if driver_gives == 'host' else -1]}\nGPU-2, [N/A]\n")
        await_readings(traintrace, out)
        tracer.finish()
    trace = read_trace(traintrace, out)
    assert {tuple(reading["flags"]) for reading in trace.select("gpu")} == {("unsupported",)}
    assert trace.header["gpu_counters"]["models"] == ["NVIDIA A30"]


@pytest.mark.parametrize("gap, script", [
    ("no_driver", None),
    ("query_failed", "echo NVIDIA-SMI has failed; touch $0$1; exit 9"),
    ("no_answer", "trap '' TERM HUP; touch $0$1; sleep 600"),
    ("no_answer", "touch $0$1; exec yes GPU-"),
    ("not_listed", f'{SMI}/nvidia-smi "$1" "$2"; touch $0$1; sleep 600'),
])
def test_a_query_that_gives_nothing_says_why_and_holds_nothing(traintrace, out, tmp_path,
                                                               monkeypatch, gap, script):
    if script:
        replace_smi(tmp_path, script)
    else:
        monkeypatch.setenv("PATH", str(tmp_path))
    with waiting([traintrace.path, "capture", "-o", out, "--", *python("cue()")]) as tracer:
        def settled():
            states = [Path(f"/proc/{pid}/stat").read_text().split()[2] for pid in helpers]
            return (states.count("Z") == 2 if gap in ("no_driver", "query_failed")
                    else len(list(tmp_path.glob("nvidia-smi--*"))) == 2)
        helpers = Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text().split()[1:]
        assert eventually(settled)
        tracer.finish()
    assert len(helpers) == 2 and not any(Path(f"/proc/{pid}").exists() for pid in helpers)
    assert read_trace(traintrace, out).header["gpu_counters"] == {"models": [], "gap": gap}


def capture_parallel(traintrace, out, tmp_path, *options):
    """Gives the share of time in which the job says that its GPUs ran."""
    data = tmp_path / "data"
    data.mkdir()
    for step in range(40):
        with (data / f"0-{step}.bin").open("w") as file:
            file.truncate(1 << 20)
    return float(traintrace.run("capture", "-o", out, "--", sys.executable, "-S",
                                JOBS / "model_parallel.py", data, *options).stdout)


@pytest.mark.parametrize("layout", ["--idle 5", "--processes 2"])
def test_two_gpus_to_each_reader_are_counted_and_swept(traintrace, out, tmp_path, layout):
    # It outlasts three periods of the slowest counter that its readings could be taken for.
    busy = capture_parallel(traintrace, out, tmp_path, *layout.split(), "--step-time", 0.05,
                            "--pause", 0.04)
    report = traintrace.json("analyze", out)
    assert [report["workload"][key] for key in ("accelerators", "ranks", "accelerator_source")
            ] == [2, 1, "counters"]
    assert report["accelerator_busy_pct"] == pytest.approx(100 * busy, abs=10)

    # A reader waits 0.1 s for each batch of each reader, so four keep 71% and five 67%.
    drive = ["--target", "sim:bandwidth=10MiB/s", "--step-time", "1s"]
    sweep = traintrace.json("sweep", out, *drive, "--floor", 69)
    assert (sweep["max_accelerators"], sweep["accelerator_group"]) == (8, 2)
    assert all(point["requested_read_bytes"] == point["accelerators"] * 20 << 20
               for point in sweep["points"])
    traintrace.run("replay", out, *drive, "-n", 3, status=2)
    traintrace.run("sweep", out, *drive, "--max", 1, status=2)
    traintrace.run("scale", out, "-n", 3, "-o", tmp_path / "scaled", status=1)

    traintrace.run("scale", out, "-n", 6, "-g", "h200", "-o", tmp_path / "scaled")
    assert traintrace.json("analyze", tmp_path / "scaled")["workload"]["accelerators"] == 6
    result = traintrace.json("replay", tmp_path / "scaled", "--target", "sim:")
    assert [result[key] for key in ("accelerators", "requested_read_bytes", "speedup_estimated")
            ] == [6, 3 * 40 << 20, True]

    copy = tmp_path / "copy"
    traintrace.run("anonymize", out, "-o", copy)
    trace, found = read_trace(traintrace, copy), traintrace.json("analyze", copy)
    assert found["accelerator_busy_pct"] == report["accelerator_busy_pct"]
    assert found["workload"]["accelerators"] == 2
    assert {reading["offset"] for reading in trace.select("gpu")} <= {1, 2, 3}
    assert (trace.header["gpu_counters"], trace.header["accelerator"]) == ({"gap": "none"}, "h100")

    timeline = traintrace.run("export", copy, "--format", "perfetto", "-o", "-").stdout
    assert sorted(each["args"]["busy_pct"] for each in json.loads(timeline)["traceEvents"]
                  if each["ph"] == "C") == sorted(each["length"] for each in trace.select("gpu"))

    other = edit_header(out, tmp_path / "other", lambda header: header["host"].update(name="other"))
    traintrace.run("merge", out, other, "-o", tmp_path / "merged")
    found = traintrace.json("analyze", tmp_path / "merged")
    assert found["workload"]["accelerators"] == 4
    assert found["accelerator_busy_pct"] == pytest.approx(report["accelerator_busy_pct"], abs=1)

    text = traintrace.run("analyze", out, "--html", tmp_path / "page").stdout
    assert re.search(r"Accelerators +2 .*\d%", text)
    assert "GPUs busy" in (tmp_path / "page").read_text()
