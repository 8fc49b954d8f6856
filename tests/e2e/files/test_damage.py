"""A thousand cut or bit-flipped traces: none gives a wrong answer that looks whole."""

import json
import os
import random
import re
import struct
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.paths import TRACES

REPLAY = "replay", "--target", "sim:bandwidth=200MB/s"
# Steps from hand-offs and from marks, mapped files, block requests alone, and a generator.
SOURCES = "fork", "marks", "tokens", "blocks-only", None
COPIES = 200


def record_starts(data):
    starts = [0]
    while (at := starts[-1]) < len(data):
        size, kind, _, frame_bytes = struct.unpack_from("<I4sII", data, at + 4)
        starts.append(at + 8 + size + (frame_bytes if kind == b"FRAM" else 0))
    return starts


def harm(data, chance):
    """Gives the harmed bytes, and how many at their start are sound."""
    def place():
        near_a_record = chance.choice(record_starts(data)) + chance.randrange(-8, 32)
        return chance.choice([chance.randrange(len(data)), near_a_record % len(data)])

    if chance.random() < 0.4:
        size = place()
        return data[:size], size
    harmed, places = bytearray(data), {place() for _ in range(chance.choice([1, 1, 2, 8]))}
    for at in places:
        harmed[at] ^= 1 << chance.randrange(8)
    return harmed, min(places)


def figures(report):
    return {key: value for key, value in report.items()
            if key not in ("complete", "warnings")}


@pytest.mark.parametrize("source", SOURCES)
def test_a_harmed_trace_gives_an_error_or_is_marked_incomplete(traintrace, tmp_path, source):
    if source:
        data = (TRACES / f"{source}.ttr").read_bytes()
    else:
        traintrace.run("synth", "cosmoflow", "--set", "steps=20", "-o", tmp_path / "made")
        data = (tmp_path / "made").read_bytes()
    starts = record_starts(data)
    replay = (*REPLAY, "--step-time=20ms") if source == "blocks-only" else REPLAY

    def outcomes(name, content):
        """For each command, its figures, or None for a refusal."""
        path = tmp_path / name / "job.ttr"
        path.parent.mkdir()
        path.write_bytes(content)
        found = []
        for command in ("analyze",), replay:
            result = traintrace.run(*command, path, "--json", status=None)
            if result.returncode:
                assert (result.returncode, result.stdout) == (1, ""), result.stderr
                assert result.stderr.splitlines()[-1].startswith("traintrace: ")
                assert re.search("cut short|damaged|not a trace|is empty", result.stderr)
                found.append(None)
                continue
            report = json.loads(result.stdout.replace(str(path), ""))
            assert report["complete"] == (content == data)
            assert bool(re.search(r"at byte \d", result.stderr)) == (content != data)
            found.append(figures(report))
        return found

    # Whatever the harm, the figures are those of the frames before it.
    expected = {start: outcomes(f"cut{start}", data[:start]) for start in starts}
    assert expected[starts[-2]] == expected[len(data)] and all(expected[len(data)])

    def check(seed):
        harmed, sound = harm(data, random.Random(seed))
        found = outcomes(str(seed), harmed)
        assert found == expected[max(start for start in starts if start <= sound)], seed
        return "refused" if found[1] is None else "marked"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        counts = Counter(pool.map(check, range(COPIES)))
    assert min(counts["refused"], counts["marked"]) > COPIES / 20
