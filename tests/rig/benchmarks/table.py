"""What the accuracy tables share: choosing rows by name, and printing them as Markdown."""

import argparse
import re
import sys
import tempfile
from pathlib import Path
from typing import Callable, ContextManager, Iterable, NoReturn, Protocol, Sequence

from rig import drives, throttle
from rig.benchmarks import figures
from rig.cleanup import managed


class Named(Protocol):
    @property
    def name(self) -> str:
        ...


def parse_arguments(parser: argparse.ArgumentParser, cases: Sequence[Named],
                    savable: bool = True) -> argparse.Namespace:
    """Adds the filter and --save. The chosen rows are the result's `cases`."""
    parser.add_argument("filter", nargs="?", default="",
                        help="a regular expression; runs the rows whose names hold it")
    args = figures.parse_arguments(parser) if savable else parser.parse_args()
    try:
        args.cases = [case for case in cases if re.search(args.filter, case.name)]
    except re.error as error:
        parser.error(f"the filter is no regular expression: {error}")
    if not args.cases:
        parser.error("no row matches; they are:\n" + "\n".join(case.name for case in cases))
    return args


def require_drives() -> None:
    obstacle = drives.why_unavailable() or drives.why_no_latency() or throttle.why_unavailable()
    if obstacle:
        sys.exit(f"{Path(sys.argv[0]).name}: {obstacle}")


def scratch_folder() -> ContextManager[Path]:
    return managed(lambda stack: Path(stack.enter_context(tempfile.TemporaryDirectory())))


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_head(titles: list[str]) -> None:
    print_row(titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def sum_up(passes: list[bool]) -> bool:
    print(f"\n{sum(passes)} of {len(passes)} rows are within tolerance.")
    return all(passes)


def run(main: Callable[[], int]) -> NoReturn:
    try:
        status = main()
    except KeyboardInterrupt:
        sys.exit(130)
    figures.save()
    sys.exit(status)
