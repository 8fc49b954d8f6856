"""The manual's links lead somewhere, and the README shows what the program prints."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from rig.commands import TIMEOUT_S
from rig.paths import FIGURES, REPOSITORY

PAGES = [REPOSITORY / "README.md", REPOSITORY / "traces" / "README.md",
         *sorted((REPOSITORY / "docs").rglob("*.md"))]
BENCHMARKS = REPOSITORY / "tests" / "bench"
TOY = """'Its method.'
import argparse, os, pathlib
from rig.benchmarks import bench, figures, table
figures.FIGURES = pathlib.Path("{folder}")

def part(scratch):
    yield bench.Figure("speed", 42 / int(os.environ["DIVISOR"]))

def main():
    table.parse_arguments(argparse.ArgumentParser(description=__doc__), [bench.Figure("part", 0)])
    print(next(part(None)).row())
    return 0

{call}
"""


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Each link's file, and the heading that it names or else nothing."""
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, heading


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def test_every_link_leads_somewhere():
    assert [(page.name, path.name, heading) for page in PAGES for path, heading in links(page)
            if not path.exists() or heading and heading not in anchors(path)] == []


def test_the_readme_names_every_page():
    named = {path for path, _ in links(PAGES[0])}
    assert [page.name for page in PAGES[2:] if page not in named and page.parent != FIGURES] == []


def test_each_benchmark_has_figures_that_the_manual_names():
    benchmarks = {FIGURES / f"{path.name}.md" for path in BENCHMARKS.iterdir()
                  if path.is_file() and os.access(path, os.X_OK) and path.name != "run"}
    named = {path for path, _ in links(REPOSITORY / "docs" / "accuracy.md")}
    assert benchmarks == set(FIGURES.iterdir()) and benchmarks <= named


@pytest.mark.parametrize("call", ["bench.main(__doc__, [part])", "table.run(main)"])
def test_a_benchmark_saves_only_a_whole_table(tmp_path, call):
    (tmp_path / "toy").write_text(TOY.format(folder=tmp_path, call=call))

    def toy(*arguments, divisor=1):
        return subprocess.run([sys.executable, "-B", tmp_path / "toy", *arguments], text=True,
                              env={"PYTHONPATH": str(BENCHMARKS.parent), "DIVISOR": str(divisor)},
                              capture_output=True, timeout=TIMEOUT_S, check=False)

    assert [toy().returncode, toy("--save", "part").returncode,
            toy("--save", divisor=0).returncode] == [0, 2, 1]
    assert not (tmp_path / "toy.md").exists()
    shown = toy("--save").stdout
    saved = (tmp_path / "toy.md").read_text()
    assert "| speed | 42 |" in shown and saved.endswith(shown) and "Its method." in saved


def test_the_readme_shows_real_output(traintrace, monkeypatch):
    example = re.search(r"```console\n\$ (.*?)\n(.*?)```", PAGES[0].read_text(), re.S)
    command, shown = example.groups()
    monkeypatch.chdir(REPOSITORY)
    assert traintrace.run(*shlex.split(command)[1:]).stdout.startswith(shown)
