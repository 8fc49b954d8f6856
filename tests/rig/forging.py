"""Writes traces byte by byte from docs/format.md, with true checksums around any content."""

import json
import struct
import subprocess
import zlib
from typing import Any, Iterable

Sections = dict[int, bytes]
DRIVES, THREADS, FILES = 16, 32, 48


def record(kind: bytes, number: int, body: bytes) -> bytes:
    head = struct.pack("<II4sI", 0x184D2A54, len(body) + 12, kind, number) + body
    return head + struct.pack("<I", zlib.crc32(head))


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def compress(content: bytes) -> bytes:
    return subprocess.run(["zstd", "-1", f"--stream-size={len(content)}"], input=content,
                          capture_output=True, check=True).stdout


def content(number: int, sections: Sections) -> bytes:
    return b"".join(varint(id) + varint(len(data)) + data for id, data in
                    sorted(({0: varint(number) + bytes(2)} | sections).items()))


def wrap(header: Any, frames: Iterable[bytes], events: int = 0, padding: int = 0) -> bytes:
    """A trace of these zstd frames. Padding keeps it within the limit on expansion."""
    records = [record(b"TTRC", 0, struct.pack("<I", 1) + json.dumps(header).encode())]
    data = records[0]
    for frame in frames:
        body = struct.pack("<II", len(frame), zlib.crc32(frame)) + bytes(padding)
        records.append(record(b"FRAM", len(records), body))
        data += records[-1] + frame
    digest = zlib.crc32(b"".join(each[-4:] for each in records))
    return data + record(b"TEND", len(records),
                         struct.pack("<4QI", len(records) - 1, events, 0, 0, digest))


def trace(*frames: Sections, padding: int = 0) -> bytes:
    return wrap({}, (compress(content(*each)) for each in enumerate(frames)),
                sum(len(sections.get(3, b"")) for sections in frames), padding)


def table(first_section: int, count: int, first_id: int, numbers: int, texts: int,
          text: bytes = b"") -> Sections:
    """Rows with rising ids, whose other numbers are 0 and whose texts are all the same."""
    columns = [varint(2 * first_id) + b"\2" * (count - 1), *[bytes(count)] * numbers,
               *[b"\0" + text + b"\0" + (varint(len(text)) + b"\0") * (count - 1)] * texts]
    return dict(enumerate(columns, first_section))


def drives(count: int, first_id: int = 1) -> Sections:
    return table(DRIVES, count, first_id, 4, 3)


def threads(count: int, first_id: int = 1) -> Sections:
    """Each is a process of its own."""
    sections = table(THREADS, count, first_id, 5, 1)
    return sections | {THREADS + 1: sections[THREADS]}


def files(count: int, first_id: int = 1, path: bytes = b"/a") -> Sections:
    return table(FILES, count, first_id, 7, 1, path)


def stats(count: int) -> Sections:
    """Calls of thread 1, a tick apart."""
    columns = 256 + 16 * 5
    return {2: b"\2" + varint(count) + b"\0", 3: b"\5" * count, columns: bytes(count),
            columns + 1: b"\1" * count, columns + 3: bytes(count)}
