"""The limits of docs/format.md: a trace at one is read, and one beyond it is refused.

The program has little memory and CPU time here, and the kernel ends it if it wants more time.
"""

import random
import struct
from dataclasses import replace

import pytest

from rig import forging
from rig.forging import drives, files, stats, threads, trace
from rig.paths import TRACES
from rig.traces import edit_header

MIB = 1 << 20
COMMANDS = (("verify",), ("analyze",), ("replay", "--target", "sim:"),
            ("export", "--format", "jsonl", "-o", "/dev/null"))


@pytest.fixture
def capped(traintrace):
    return replace(traintrace, launcher=("prlimit", f"--as={256 * MIB}", "--cpu=5"))


def with_content(size):
    """Of a section that no reader knows."""
    return trace({9: bytes(size - 10)})


def claiming(size):
    """A zstd frame that says that it holds so much."""
    return forging.wrap({}, [b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", size) + b"\1\0\0"])


def with_header(size):
    return forging.wrap({"a": "x" * (size - 9)}, [])


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {}


LIMITS = {
    "header": (with_header, MIB, "1.00 MiB"),
    "nesting": (lambda depth: forging.wrap(nested(depth), []), 32, "deep"),
    "content": (with_content, 16 * MIB, "16.0 MiB"),
    "events": (lambda count: trace(threads(1) | stats(count)), 1 << 16, "65536"),
    "path": (lambda size: trace(files(1, path=b"/" * size)), 4096, "'s path "),
    "drives": (lambda count: trace(drives(count)), 1 << 16, "'s id "),
    "definitions": (lambda count: trace(files(count, path=b"x" * 4032), padding=9000), 4096,
                    "definitions"),
}

BOMBS = {
    "a frame that claims a terabyte": (lambda: claiming(1 << 40), "16.0 MiB"),
    "a large stored frame": (lambda: forging.wrap({}, [random.Random(1).randbytes(16 * MIB + 1)]),
                             "16.0 MiB"),
    "a large record": (lambda: trace({}, padding=2 * MIB), "magic"),
    "frames of zeroes": (lambda: trace(*[{9: bytes(8 * MIB)}] * 4), "expands"),
    "a million files in a kilobyte": (
        lambda: trace(*[files(100_000, 1 + 100_000 * i) for i in range(10)]), "expands"),
    "a file's id": (lambda: trace(files(1, (1 << 30) + 1)), "'s id "),
    "a thread's id": (lambda: trace(threads(1, (1 << 24) + 1)), "'s id "),
    "a leap to the greatest id": (lambda: trace(files(1, 1 << 30)), "order"),
}


def check_refused(program, path, cause):
    assert cause in program.run("verify", path, status=1).stderr
    for command in COMMANDS[1:]:
        result = program.run(*command, path, status=None)
        assert cause in result.stderr
        # The frames before the fault are used, with a warning. These have no I/O to replay.
        used = "at byte" in result.stderr and command[0] != "replay"
        assert result.returncode == (0 if used else 1)


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_where_it_is_said_to_be(capped, out, name):
    make, most, cause = LIMITS[name]
    out.write_bytes(make(most))
    assert capped.json("analyze", out)["complete"]
    out.write_bytes(make(most + 1))
    check_refused(capped, out, cause)


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused(capped, out, name):
    make, cause = BOMBS[name]
    out.write_bytes(make())
    check_refused(capped, out, cause)


@pytest.mark.parametrize("kind", ["clone", "generator"])
def test_the_most_ranks(capped, tmp_path, out, kind):
    maker = ("scale", TRACES / "fork.ttr") if kind == "clone" else ("synth", "resnet50")
    capped.run(*maker, "-n", 1 << 20, "-o", out)
    assert capped.json("analyze", out)["workload"]["ranks"] == 1 << 20
    assert "1048576" in capped.run(*maker, "-n", (1 << 20) + 1, "-o", out,
                                   status=2).stderr.replace(",", "")
    for ranks in (1 << 20) + 1, 1 << 32, 1e300:
        edited = edit_header(out, tmp_path / "edited",
                             lambda header: header["workload"][kind].update(ranks=ranks))
        for command in COMMANDS[1:3]:
            assert kind in capped.run(*command, edited, status=1).stderr


def test_too_many_lanes_are_refused(capped, out):
    capped.run("synth", "resnet50", "-n", 1 << 20, "-o", out)
    assert "--workers" in capped.run(*COMMANDS[2], out, status=1).stderr


def test_too_many_files_to_fold_are_refused(capped, out):
    capped.run("synth", "retinanet", "--set", f"num_files_train={(1 << 27) + 1}", "-o", out)
    assert str(1 << 27) in capped.run(*COMMANDS[2], out, "--dataset-size=1GB", status=1).stderr


@pytest.mark.parametrize("rows", [threads, files])
def test_a_sound_trace_that_does_not_fit_says_so(capped, out, rows):
    out.write_bytes(trace(*[rows(200_000, 1 + 200_000 * i) for i in range(10)], padding=60_000))
    assert capped.json("verify", out)["complete"]
    for command in COMMANDS[1:3]:
        assert "out of memory" in capped.run(*command, out, status=1).stderr
