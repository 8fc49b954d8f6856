"""Reads a trace's definitions and events through `export --format jsonl`, and edits its header."""

import json
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

from rig.forging import record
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


def edit_header(source: Path, target: Path, edit: Callable[[Report], object]) -> Path:
    """Copies a whole trace under a changed header, and without its index."""
    data, at, pieces = source.read_bytes(), 0, []
    crcs = b""
    while at < len(data):
        size, kind = struct.unpack_from("<I4s", data, at + 4)
        body, at = data[at + 16:at + 4 + size], at + 8 + size
        frame_bytes = struct.unpack_from("<I", body)[0] if kind == b"FRAM" else 0
        if kind == b"TTRC":
            header = json.loads(body[4:])
            edit(header)
            body = body[:4] + json.dumps(header).encode()
        elif kind == b"TEND":
            body = body[:24] + struct.pack("<QI", 0, zlib.crc32(crcs))
        if kind != b"INDX":
            made = record(kind, len(crcs) // 4, body)
            pieces += [made, data[at:at + frame_bytes]]
            crcs += made[-4:]
        at += frame_bytes
    target.write_bytes(b"".join(pieces))
    return target
