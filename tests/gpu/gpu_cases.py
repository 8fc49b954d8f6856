"""Captures training jobs on a GPU, and sets what `analyze` finds beside their CUDA events.

Exits with 1 if a case fails or a figure misses, and with 2 if this host cannot run any.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
import traceback
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Optional

import gpu_host
import truth
from gpu_sizes import SIZES, Size
from rig.benchmarks import table
from rig.commands import Argument
from rig.judge import MEASURES, judge
from rig.paths import TRAINTRACE
from rig.program import Report

JOB = Path(__file__).with_name("gpu_job.py")
TRAINING_S = {"cuda": 8, "cpu": 0}  # nvidia-smi's figure may change only once a second
STARVED_PERIOD = 2.5  # in steps of the same job when fed
ASSUMED_STEP_S = 0.06  # if that has not run
JUDGING_S = 15
BUSY_POINTS = 3
ARCHIVE_BYTES = 15 << 20
TITLES = ["Job (true / found)", *(measure.title for measure in MEASURES),
          "Busy, % (CUDA events / nvidia-smi / found)"]


class Case(NamedTuple):
    model: str
    mode: str
    item: str
    feed: str
    workers: int

    @property
    def job(self) -> str:
        return f"{self.model}-{self.mode}"

    @property
    def name(self) -> str:
        return f"{self.job}-{self.feed}"


# The surest come first. A starved job follows its fed twin, whose step time and compiled kernels it
# uses. Two slow workers hand over their batches in pairs; one makes every step wait.
CASES = [Case(model, mode, item, feed, workers)
         for model, mode, item, few in (("resnet", "eager", "epoch", 1),
                                        ("transformer", "eager", "before-backward", 1),
                                        ("transformer", "compiled", "step", 1),
                                        ("resnet", "compiled", "epoch", 2))
         for feed, workers in (("fed", 4), ("starved", few))]


def make_dataset(folder: Path, size: Size) -> None:
    folder.mkdir()
    for index in range(size.steps * size.batch_size):
        (folder / f"{index:05}.bin").write_bytes(os.urandom(size.sample_bytes))


def busy_figures(steps: list[truth.Step], samples: dict[float, int]) -> Report:
    """From the first step's end to the last one's: the time in steps, and nvidia-smi's samples."""
    from_s, to_s = steps[0].end_s, steps[-1].end_s
    within = [busy for time_s, busy in samples.items() if from_s <= time_s <= to_s]
    return {"events_busy_pct": 100 * sum(step.end_s - step.start_s for step in steps[1:])
            / (to_s - from_s),
            "nvidia_smi_busy_pct": fmean(within) if within else None,
            "nvidia_smi_samples": {f"{time_s - from_s:.3f}": busy
                                   for time_s, busy in samples.items() if time_s >= from_s}}


def busy_cell(figures: Report, report: Optional[Report] = None) -> str:
    show = MEASURES[-1].show
    cells = [show(figures["events_busy_pct"]), show(figures["nvidia_smi_busy_pct"])]
    if report:
        cells.append(report["accelerator_busy_unknown_because"]
                     or show(report["accelerator_busy_pct"]))
    return " / ".join(cells)


def counters_agree(figures: Report, report: Report) -> bool:
    """A GPU that nvidia-smi can read must be found, unless it has other users."""
    logged, found = figures["nvidia_smi_busy_pct"], report["accelerator_busy_pct"]
    if logged is None or found is None:
        return found is None and (logged is None
                                  or report["accelerator_busy_unknown_because"] == "shared")
    return bool(abs(found - logged) <= BUSY_POINTS and report["workload"]["accelerators"] == 1)


def pack(folder: Path, archive: Path) -> list[str]:
    """Replaces the archive at one stroke. Returns the files that had no room, the largest."""
    packed, left_out = io.BytesIO(), []
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path in sorted(folder.iterdir(), key=lambda path: path.stat().st_size):
            if packed.tell() + path.stat().st_size > ARCHIVE_BYTES:
                left_out.append(f"{folder.name}/{path.name}")
            else:
                tar.add(path, f"{folder.name}/{path.name}")
    archive.with_suffix(".tmp").write_bytes(packed.getvalue())
    archive.with_suffix(".tmp").replace(archive)
    return left_out


class Run:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.deadline_s = time.monotonic() + args.budget
        self.folders = [scratch / name for name in ("traces", "originals", "logs")]
        self.traces, self.originals, self.logs = self.folders
        for folder in self.folders:
            folder.mkdir()
        self.torch: Report = {}
        self.fed_step_s: dict[str, float] = {}
        self.rows: list[list[str]] = []
        self.left_out: list[str] = []
        (args.output / "report.txt").write_text("")

    def say(self, text: str) -> None:
        print(text, flush=True)
        with (self.args.output / "report.txt").open("a") as report:
            print(text, file=report)

    def save(self) -> None:
        self.left_out = [name for folder in self.folders
                         for name in pack(folder, self.args.output / f"{folder.name}.tar")]

    def program(self) -> gpu_host.TimedTraintrace:
        return gpu_host.TimedTraintrace(
            deadline_s=min(self.deadline_s, time.monotonic() + JUDGING_S))

    def check_host(self) -> bool:
        """Says all that is missing, and whether the cases can run without it."""
        self.say(f"Linux {os.uname().release}, {len(os.sched_getaffinity(0))} cores")
        ready = True
        try:
            can_capture, missing = gpu_host.failed_checks(self.program(), self.logs)
            for check in missing:
                self.say(f"missing: {check}")
            if not can_capture and self.args.capture:
                self.say("missing: BPF, so nothing can be captured. --no-capture still sets "
                         "nvidia-smi beside the CUDA events")
                ready = False
        except Exception as error:
            self.say("missing: a traintrace that runs here. Build the target `static`, "
                     f"or set TRAINTRACE ({error})")
            ready = False
        try:
            self.torch = gpu_host.ask_torch(self.args.device,
                                            time.monotonic() + self.args.budget / 4)
            self.say(f"PyTorch {self.torch['torch']} on {self.torch['device']}")
        except Exception as error:
            wanted = "PyTorch with a GPU" if self.args.device == "cuda" else "PyTorch"
            self.say(f"missing: {wanted}, in {sys.executable}. JOB_PYTHON names another ({error})")
            ready = False
        if not shutil.which("nvidia-smi"):
            self.say("missing: nvidia-smi, so there are no utilization samples")
        return ready

    def train(self, case: Case, limit_s: float) -> Report:
        """Runs the job, and returns its truth."""
        size, data = SIZES[self.args.device][case.model], self.scratch / case.model
        if not data.exists():
            make_dataset(data, size)
        step_s = self.fed_step_s.get(case.job, ASSUMED_STEP_S)
        delay_s = STARVED_PERIOD * step_s * case.workers if case.feed == "starved" else 0
        step_log, smi_log = self.logs / f"{case.name}.steps", self.logs / f"{case.name}.csv"
        command: list[Argument] = [
            sys.executable, "-B", JOB, case.model, data, step_log,
            "--device", self.args.device, "--workers", case.workers, "--item", case.item,
            "--seconds", TRAINING_S[self.args.device], "--batch-delay", delay_s,
            *["--compile"] * (case.mode == "compiled")]
        if self.args.capture:
            command[:0] = [TRAINTRACE, "capture", "-o", self.originals / f"{case.name}.ttr", "--"]
        with (self.logs / f"{case.name}.log").open("a") as log, gpu_host.sampling(smi_log), \
                gpu_host.started(command, log, log) as job:
            try:
                ending = f"exited with {job.wait(limit_s)}"
            except subprocess.TimeoutExpired:
                ending = f"was stopped after {limit_s:.0f} s"
        if not step_log.exists():
            raise RuntimeError(f"the job {ending}")
        if job.returncode != 0:  # it may have hung on its way out, with all its steps in the trace
            self.say(f"{case.name}: trained to the end, but {ending}")
        steps = truth.Log.read([step_log])
        figures: Report = {
            "device": self.torch["device"], "torch": self.torch["torch"], "item": case.item,
            "batch_delay_s": delay_s, "workers_per_rank": case.workers,
            "batch_size": size.batch_size, **truth.of_log(steps),
            **truth.of_dataset(list(data.iterdir()), size.steps * size.batch_size),
            **busy_figures(steps.steps, gpu_host.read_samples(smi_log, self.torch["uuid"]))}
        if case.feed == "fed":
            self.fed_step_s[case.job] = figures["mean_compute_s"]
        elif figures["nvidia_smi_busy_pct"] is None:
            figures["may_be_hidden"] = ["mean_compute_s", "utilization_pct"]
        return figures

    def check(self, case: Case, limit_s: float) -> bool:
        """Adds the case's row, keeps its trace, and returns whether every figure is right."""
        figures = self.train(case, limit_s)
        kept = self.traces / f"{self.args.device}-{case.name}.ttr"
        kept.with_suffix(".json").write_text(json.dumps(figures, indent=2) + "\n")
        if not self.args.capture:
            self.rows.append([case.name, *(measure.show(figures[measure.key])
                                           for measure in MEASURES),
                              busy_cell(figures)])
            return True
        program, original = self.program(), self.originals / f"{case.name}.ttr"
        copy = program.json("anonymize", original, "--exact", "-o", kept,
                            "--path", self.scratch / case.model)
        if not copy["same_analysis"]:
            self.say(f"{case.name}: the anonymized copy differs: {' '.join(copy['warnings'])}")
        report = program.json("analyze", original)
        (self.logs / f"{case.name}.analysis.json").write_text(json.dumps(report, indent=2) + "\n")
        verdicts = judge(program, original, figures)
        agrees = self.args.device == "cpu" or counters_agree(figures, report)
        self.rows.append([case.name, *map(str, verdicts),
                          busy_cell(figures, report) + ("" if agrees else " (a miss)")])
        return agrees and all(verdict.right for verdict in verdicts)

    def attempt(self, case: Case, later: int) -> bool:
        """No case may take the time that the later ones need at the least."""
        began_s, budget_s = time.monotonic(), self.args.budget
        limit_s = min(budget_s * (0.4 if case.mode == "compiled" else 0.2),
                      self.deadline_s - began_s - (later + 0.5) * budget_s / len(CASES) / 2)
        try:
            if limit_s <= 0:
                raise RuntimeError("no time was left for it")
            right = self.check(case, limit_s)
            self.say(f"{case.name}: took {time.monotonic() - began_s:.0f} s")
            return right
        except Exception as error:
            with (self.logs / f"{case.name}.log").open("a+", errors="replace") as log:
                log.seek(0)
                last_lines = [f"    {line[:160]}" for line in log.read().splitlines()[-6:]]
                traceback.print_exc(file=log)
            self.say("\n".join([f"{case.name}: failed: {error}", *last_lines]))
            self.rows.append([case.name, *["failed"] * (len(TITLES) - 1)])
            return False
        finally:
            self.save()

    def attempt_all(self, cases: list[Case]) -> bool:
        waiting, passes = list(cases), []
        while waiting:
            case = waiting.pop(0)
            passes.append(self.attempt(case, len(waiting)))
            if case.job not in self.fed_step_s:  # its twin may well hang too, so that goes last
                waiting.sort(key=lambda other: other.job == case.job)
        return all(passes)

    def finish(self) -> None:
        self.save()
        if self.left_out:
            self.say(f"too large to keep: {', '.join(self.left_out)}")
        if self.rows:
            rule = ["---", *["--:"] * (len(TITLES) - 1)]
            self.say("".join(f"\n| {' | '.join(row)} |" for row in [TITLES, rule, *self.rows]))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/gpu/run", description=__doc__)
    parser.add_argument("output", type=Path, help="a folder for the report and three archives")
    parser.add_argument("--device", choices=SIZES, default="cuda",
                        help="cpu takes the same path with tiny models")
    parser.add_argument("--budget", type=float, default=450, metavar="SECONDS",
                        help="for the whole run (default: %(default)s)")
    parser.add_argument("--no-capture", dest="capture", action="store_false",
                        help="take only the truth, on a host without BPF")
    args = table.parse_arguments(parser, CASES, savable=False)
    args.output.mkdir(parents=True, exist_ok=True)
    with table.scratch_folder() as scratch:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=str(scratch / "inductor"),
                          TRITON_CACHE_DIR=str(scratch / "triton"))
        run = Run(args, scratch)
        try:
            if not run.check_host():
                return 2
            return 0 if run.attempt_all(args.cases) else 1
        finally:
            run.finish()


if __name__ == "__main__":
    table.run(main)
