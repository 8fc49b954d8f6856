"""What the benchmarks share: what a process cost, and a table of figures against their targets."""

import argparse
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Optional, Sequence

from rig.benchmarks import figures
from rig.cleanup import managed
from rig.commands import Argument, CommandFailed

SAMPLE_PERIOD_S = 0.05


@dataclass(frozen=True)
class Usage:
    output: str
    wall_s: float
    cpu_s: float  # with the children that it waited for
    memory_mib: list[float]  # its own peak so far, sampled as it ran

    @property
    def peak_mib(self) -> float:
        return max(self.memory_mib)


def peak_so_far_mib(pid: int) -> float:
    # Not ru_maxrss: that starts from the size of this interpreter, which forked it.
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def measure(command: Sequence[Argument]) -> Usage:
    """Runs a command, which must succeed."""
    words = [str(word) for word in command]
    memory_mib = [0.0]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output,
                              stderr=errors) as process:
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                memory_mib.append(max(peak_so_far_mib(process.pid), memory_mib[-1]))
                time.sleep(min(SAMPLE_PERIOD_S, (time.monotonic() - start) / 100))
            process.returncode = os.waitstatus_to_exitcode(ended[1])
        wall_s = time.monotonic() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise CommandFailed(
                subprocess.CompletedProcess(words, process.returncode, "", errors.read()))
        return Usage(output.read(), wall_s, ended[2].ru_utime + ended[2].ru_stime, memory_mib)


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_most: Optional[float] = None
    at_least: Optional[float] = None
    detail: str = ""

    @property
    def met(self) -> bool:
        return ((self.at_most is None or self.value <= self.at_most)
                and (self.at_least is None or self.value >= self.at_least))

    def row(self) -> str:
        bounds = [f"{word} {bound:,g}" for word, bound
                  in (("at least", self.at_least), ("at most", self.at_most)) if bound is not None]
        value = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        cells = [self.name, f"{value} {self.unit}".strip() + ("" if self.met else " **miss**"),
                 ", ".join(bounds), self.detail]
        return "| " + " | ".join(cells) + " |"


Part = Callable[[Path], Iterable[Figure]]


def main(description: Optional[str], parts: Sequence[Part]) -> int:
    """Runs each part in a scratch folder of its own, and gives the exit status."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("filter", nargs="?", default="",
                        help="runs the parts whose names hold this regular expression: "
                        + ", ".join(part.__name__ for part in parts))
    pattern = figures.parse_arguments(parser).filter
    chosen = [part for part in parts if re.search(pattern, part.__name__)]
    if not chosen:
        parser.error("no part matches")
    print("| Figure | Measured | Target | From |\n|---|--:|---|---|", flush=True)
    met = True
    for part in chosen:
        with managed(lambda stack: Path(stack.enter_context(
                tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/var/tmp"))))) as scratch:
            for figure in part(scratch):
                print(figure.row(), flush=True)
                met &= figure.met
    figures.save()
    return 0 if met else 1
