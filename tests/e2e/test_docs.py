"""The manual's links lead somewhere, and the README shows what the program prints."""

import re
import shlex

from rig.paths import REPOSITORY

PAGES = [REPOSITORY / "README.md", REPOSITORY / "traces" / "README.md",
         *sorted((REPOSITORY / "docs").rglob("*.md"))]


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
    assert [page.name for page in PAGES[2:] if page not in named] == []


def test_the_readme_shows_real_output(traintrace, monkeypatch):
    example = re.search(r"```console\n\$ (.*?)\n(.*?)```", PAGES[0].read_text(), re.S)
    command, shown = example.groups()
    monkeypatch.chdir(REPOSITORY)
    assert traintrace.run(*shlex.split(command)[1:]).stdout.startswith(shown)
