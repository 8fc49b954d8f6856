"""A real job's closed loop at block level, on modelled drives."""

import pytest


def replay(traintrace, capture, level, target):
    return traintrace.json("replay", capture.trace, "--level", level, "--target", target)


@pytest.fixture(params=["npz_capture", "jpeg_capture"])
def capture(request):
    return request.getfixturevalue(request.param)


def test_the_steps_ask_for_what_the_drive_gave(traintrace, capture, fast_drive):
    given = traintrace.json("analyze", capture.trace, "--path", fast_drive.path)["block_io"]
    result = replay(traintrace, capture, "block", "sim:latency=1ms")
    assert result["valid"]
    assert result["captured_hit_pct"] < 2  # eviction is advice, and can leave pages that are busy
    assert result["steps"] == capture.truth["steps"]
    assert result["requested_read_bytes"] == pytest.approx(given["read_bytes"], rel=0.02)
    assert result["ops"] == pytest.approx(given["read_ops"], rel=0.05)


def test_a_narrow_drive_limits_both_levels_alike(traintrace, capture):
    by_file, by_block = (replay(traintrace, capture, level, "sim:bandwidth=0.1MB/s,readahead=0")
                         for level in ("file", "block"))
    assert by_block["overall_read_bytes_per_s"] == pytest.approx(
        by_file["overall_read_bytes_per_s"], rel=0.05)
