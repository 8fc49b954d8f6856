"""Checks that the includes of a source tree, by default this one, follow the design's arrows, and
that no rooms or files use each other in a circle."""

import graphlib
import os
import re
import sys
from pathlib import Path
from typing import Callable, Iterator, Optional

# What each folder may use beside its own files: a folder's headers in include/, or one of them.
ARROWS: dict[str, set[str]] = {
    "base": set(),
    "bpf": {"format/event.h"},
    "format": {"base"},
    "capture": {"base", "bpf", "format"},
    "workload": {"base", "format"},
    "analyze": {"base", "format", "workload"},
    "replay": {"base", "format", "workload"},
    "exchange": {"base", "format", "workload", "analyze"},
    "cli": {"base", "bpf", "format", "capture", "workload", "analyze", "replay", "exchange"},
}
MARKS = Path("include/traintrace.h")  # for jobs, and so on its own
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
NOT_CODE = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
# As clang-format lays them out: a function or a variable that starts in the first column.
DEFINITION = re.compile(r"^(?=\w)([^(){}=;#]*?)(\w+)(?:\([^;{}]*\)\n\{|(?:\[\w*\])* =)", re.M)
BODY = re.compile(r"^\{$.*?^\}$|^#define(?:\\\n|[^\n])*", re.M | re.S)
NAME = re.compile(r"(?<![.\w])(?<!->)(?<!struct )(?<!enum )\w+")


def owner(path: Path) -> str:
    """The folder that a file belongs to: include/replay/ is replay's."""
    return path.parts[1] if path.parts[0] == "include" else path.parts[0]


def resolve(root: Path, source: Path, name: str, quoted: bool) -> Optional[Path]:
    """As the compiler looks for it. None for the system's headers, and for generated ones."""
    for folder in [source.parent] * quoted + [Path("include")]:
        if (root / folder / name).is_file():
            return Path(os.path.relpath(root / folder / name, root))
    return None


def fault(source: Path, name: str, header: Path) -> Optional[str]:
    user, used = owner(source), owner(header)
    if header.parts[0] != "include":
        if source.parts[0] == "include" or user != used:
            return f"{header} is private to {used}/"
        return None
    if header != Path("include", name):
        return f'write "{header.relative_to("include")}"'
    if user != used and not {used, name} & ARROWS.get(user, set()):
        return f"{user}/ may not use {name}"
    return None


def room(path: Path) -> Optional[Path]:
    """The first two folders of a private file. None for the files at the top of a folder."""
    return Path(*path.parts[:2]) if len(path.parts) > 2 and path.parts[0] != "include" else None


def module(path: Path) -> Path:
    """A .c and the .h beside it are one."""
    return path.with_suffix("")


def calls(root: Path, sources: list[Path]) -> dict[Path, set[Path]]:
    """For each file, those that define what it names. One header may declare for many of them."""
    code = {source: NOT_CODE.sub("", (root / source).read_text()) for source in sources}
    # A program's main.c may replace a library's function, for that program alone.
    homes = {name: source for source in sources if source.suffix == ".c" and source.stem != "main"
             for words, name in DEFINITION.findall(code[source]) if "static" not in words.split()}
    found = {}
    for source, text in code.items():
        own = {name for _, name in DEFINITION.findall(text)}
        if source.suffix == ".h":  # whose prototypes are no uses
            text = "".join(BODY.findall(text))
        found[source] = {homes[name] for name in set(NAME.findall(text)) - own
                         if name in homes and owner(homes[name]) == owner(source)
                         and (source.suffix == ".c" or homes[name].stem != source.stem)}
    return found


def circles(uses: dict[Path, set[Path]], group: Callable[[Path], Optional[Path]]) -> Iterator[str]:
    """A circle among groups of files, if there is one."""
    groups: dict[Path, set[Path]] = {}
    for source, others in uses.items():
        if user := group(source):
            groups.setdefault(user, set()).update(
                used for other in others if (used := group(other)) and used != user)
    try:
        graphlib.TopologicalSorter(groups).prepare()
    except graphlib.CycleError as error:
        yield " uses ".join(map(str, reversed(error.args[1])))


def faults(root: Path) -> Iterator[str]:
    sources = sorted(path.relative_to(root) for folder in (*ARROWS, "include")
                     for path in (root / folder).rglob("*") if path.suffix in (".c", ".h"))
    uses: dict[Path, set[Path]] = {source: set() for source in sources}
    for source in sources:
        if owner(source) not in ARROWS and source != MARKS:
            yield f"{source}: belongs to no folder"
        for number, line in enumerate((root / source).read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (header := resolve(root, source, match[2], match[1] == '"')):
                uses[source].add(header)
                if why := fault(source, match[2], header):
                    yield f"{source}:{number}: {why}"

    called = calls(root, sources)
    yield from (f"a circle of rooms: {circle}" for circle in circles(uses, room))
    yield from (f"a circle of files: {circle}" for circle in circles(
        {source: uses[source] | called[source] for source in sources}, module))
    crossing = [header for source in sources for header in uses[source]
                if owner(header) != owner(source)]
    for header in crossing:  # which grows: what a crossing header includes crosses with it
        crossing += uses.get(header, set()) - set(crossing)
    for source in sources:
        if source.parts[0] == "include" and source != MARKS and source not in crossing:
            yield f"{source}: no other folder uses it; move it to {owner(source)}/"


def main() -> int:
    found = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
    for line in found:
        print(line, file=sys.stderr)
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
