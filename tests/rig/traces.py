"""Reads a trace's definitions and events, through `export --format jsonl`."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rig.program import Report, Traintrace


@dataclass
class Trace:
    """Definitions are by id, and as they were last given."""

    header: Report = field(default_factory=dict)
    files: dict[int, Report] = field(default_factory=dict)
    threads: dict[int, Report] = field(default_factory=dict)
    drives: dict[int, Report] = field(default_factory=dict)
    events: list[Report] = field(default_factory=list)

    def select(self, kind: str, **wanted: Any) -> list[Report]:
        """The events of a kind whose fields have these values."""
        return [event for event in self.events if event["kind"] == kind
                and all(event.get(key) == value for key, value in wanted.items())]

    def files_at(self, path: Path) -> list[Report]:
        return [file for file in self.files.values() if file["path"] == str(path)]


def read_trace(program: Traintrace, path: Path) -> Trace:
    trace = Trace()
    tables = {"file": trace.files, "thread": trace.threads, "drive": trace.drives}
    for text in program.run("export", path, "--format", "jsonl", "-o", "-").stdout.splitlines():
        line = json.loads(text)
        if line["type"] == "event":
            trace.events.append(line)
        elif line["type"] == "header":
            trace.header = line["header"]
        elif line["type"] in tables:
            tables[line["type"]][line["id"]] = line
    return trace
