"""A benchmark's --save: keeps what it prints in docs/figures, with its method and its host."""

import argparse
import io
import os
import platform
import re
import sys
from pathlib import Path
from typing import Optional, TextIO

from rig.paths import FIGURES


class Recording(io.StringIO):
    """Stands in for standard output, and passes everything on."""

    def __init__(self, shown: TextIO, method: Optional[str]) -> None:
        super().__init__()
        self.shown = shown
        self.method = (method or "").strip()

    def write(self, text: str) -> int:
        print(text, end="", file=self.shown, flush=True)
        return super().write(text)


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The parser must have a filter. With --save, the recording begins."""
    parser.add_argument("--save", action="store_true",
                        help="also write the whole table to its file in docs/figures")
    args = parser.parse_args()
    if args.save and args.filter:
        parser.error("--save would drop the other rows; give no filter")
    if args.save:
        sys.stdout = Recording(sys.stdout, parser.description)
    return args


def host() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    kernel = ".".join(platform.release().split(".")[:2])
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
            f"with Linux {kernel}.")


def save() -> None:
    """For a run that came to its end; one that failed leaves the earlier figures."""
    recording = sys.stdout
    if isinstance(recording, Recording):
        sys.stdout = recording.shown
        name = Path(sys.argv[0]).name
        (FIGURES / f"{name}.md").write_text(
            f"# tests/bench/{name}\n\n{recording.method}\n\n## Measured\n\n{host()}\n\n"
            + recording.getvalue())
