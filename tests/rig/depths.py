"""Holds a drive at a queue depth with fio, and sets the analyzer's figure beside fio's own."""

import json
from pathlib import Path

from rig.drives import Drive
from rig.program import Traintrace

DEPTHS = (1, 2, 4, 8, 16, 32)
# Long, so that a request's time is the drive's and not that of waiting for a core.
LATENCY_S = 0.02
FILE_BYTES = 16 << 20
READS_A_DEPTH = 40


def data_file(drive: Drive) -> Path:
    data = drive.path / "depth"
    if not data.exists():
        data.write_bytes(b"x" * FILE_BYTES)
        drive.chill()
    return data


def measure(program: Traintrace, drive: Drive, depth: int, scratch: Path) -> tuple[float, float]:
    """The mean depth by the analyzer, and fio's rate times its mean latency."""
    data, trace, log = data_file(drive), scratch / f"{depth}.ttr", scratch / f"{depth}.json"
    program.run("capture", "-o", trace, "--", "fio", "--name=depth", f"--filename={data}",
                "--readonly", "--rw=randread", "--bs=4k", "--direct=1", "--ioengine=libaio",
                f"--iodepth={depth}", f"--number_ios={READS_A_DEPTH * depth}",
                "--output-format=json", f"--output={log}")
    reads = json.loads(log.read_text())["jobs"][0]["read"]
    ours = program.json("analyze", trace, "--path", drive.path)["queue_depth"]["mean"]
    return ours, reads["iops"] * reads["lat_ns"]["mean"] / 1e9
