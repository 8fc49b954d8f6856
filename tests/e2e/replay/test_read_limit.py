"""A replay under a cgroup's limit on reads, which comes in bursts."""

from rig.paths import TRACES

TRACE = TRACES / "tfdata.ttr"
BYTES_PER_S = 20e6


def test_nothing_is_sustained_beyond_the_limit(traintrace, bandwidth_drive):
    with bandwidth_drive(BYTES_PER_S) as drive:
        traintrace.run("prepare", TRACE, "--target", drive.path)
        result = traintrace.on(drive).json("replay", TRACE, "--target", drive.path)
        free = traintrace.json("replay", TRACE, "--target", drive.path, "--pace", "max")
    assert [each["target"]["drives"][0]["read_limit_bytes_per_s"]
            for each in (result, free)] == [BYTES_PER_S, None]
    assert result["sustained_range_pct"]["greatest"] <= (
        100 * BYTES_PER_S / result["needed_read_bytes_per_s"] + 1.5)
