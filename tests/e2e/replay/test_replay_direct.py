"""Reads of a block device that are too long for one of its requests."""

import pytest

from rig import throttle

READS, READ_BYTES = 16, 1 << 20


def test_a_read_that_must_be_split_is_sent_once(traintrace, bandwidth_drive, load, out):
    load("".join(f"{128166372003061629 + offset},host,0,Read,{offset},{READ_BYTES},10\n"
                 for offset in range(0, READS * READ_BYTES, READ_BYTES)))
    with bandwidth_drive(1e9, raw=True) as drive:
        traintrace.run("prepare", out, "--target", drive.device, "--allow-writes")
        asked = {}
        for engine in ("threads", "io_uring"):
            before = throttle.asked_bytes(drive.launcher, drive.device)
            traintrace.on(drive).run("replay", out, "--target", drive.device, "--engine", engine,
                                     "--pace", "max")
            asked[engine] = throttle.asked_bytes(drive.launcher, drive.device) - before
    assert asked["io_uring"] == pytest.approx(asked["threads"], rel=0.1)
    assert asked["threads"] >= READS * READ_BYTES
