"""A replay on several event loops. tests/sanitize runs these under TSan too."""

import json
import os
import signal
import subprocess

import pytest

from rig.commands import TIMEOUT_S
from rig.paths import TRACES
from rig.waiting import eventually

REPLAY = "replay", TRACES / "checkpoints-background.ttr", "-n4", "--step-time=1ms"


@pytest.mark.parametrize("engine", ["auto", "threads"])
def test_the_number_of_loops_does_not_change_the_work(traintrace, tmp_path, engine):
    one, four = (traintrace.json(*REPLAY, "--target", tmp_path, "--cache=warm", "--steps=12",
                                 "--engine", engine, "--loops", loops) for loops in (1, 4))
    for key in "steps", "requested_read_bytes", "requested_write_bytes":
        assert one[key] == four[key] > 0


def test_ctrl_c_stops_every_loop(traintrace):
    with subprocess.Popen([traintrace.path, *REPLAY, "--target=null", "--loops=4", "--json",
                           "--duration=5m"], stdout=subprocess.PIPE) as replay:
        threaded = eventually(lambda: len(os.listdir(f"/proc/{replay.pid}/task")) >= 4, TIMEOUT_S)
        replay.send_signal(signal.SIGINT)
        result = json.loads(replay.communicate()[0])
    assert threaded and replay.returncode == 1 and "stopped" in result["error"]
    assert result["not_valid_codes"] == ["ended_early"]
