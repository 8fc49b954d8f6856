"""A trace's times, on the wall clock by which merge places it."""

import os
from dataclasses import replace

from rig.capturing import python


def test_a_slow_start_does_not_move_the_wall_clock(capture, traintrace, tmp_path):
    slowed = replace(traintrace, launcher=(
        "strace", "-E", f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0",
        "-o", os.devnull, "--trace=uname", "--inject=uname:delay_exit=50ms"))
    path = tmp_path / "times"
    trace = capture(python("""
        import time
        with open(sys.argv[1], "wb", buffering=0) as file:
            before = time.time_ns()
            file.write(b" ")
            file.write(b"%d %d" % (before, time.time_ns()))
        """, path), "--path", tmp_path, program=slowed)
    before_ns, after_ns = map(int, path.read_text().split())
    wall_ns = trace.header["started_unix_ns"] + trace.select("write")[0]["start_ns"]
    assert before_ns - 1_000_000 < wall_ns < after_ns + 1_000_000
