"""Limits the rate at which a command reads a block device, with a cgroup of its own."""

import os
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Optional

from rig.waiting import eventually

CGROUP_V1 = Path("/sys/fs/cgroup/blkio")
CGROUP_V2 = Path("/sys/fs/cgroup")
V1_LIMIT = "blkio.throttle.read_bps_device"


def _hierarchy() -> Optional[Path]:
    if (CGROUP_V1 / V1_LIMIT).exists():
        return CGROUP_V1
    controllers = CGROUP_V2 / "cgroup.controllers"
    if controllers.exists() and "io" in controllers.read_text().split():
        return CGROUP_V2
    return None


def why_unavailable() -> Optional[str]:
    hierarchy = _hierarchy()
    if hierarchy is None or not os.access(hierarchy, os.W_OK):
        return "limiting bandwidth needs a writable blkio (v1) or io (v2) cgroup controller"
    return None


def _remove(cgroup: Path) -> None:
    eventually(lambda: not (cgroup / "cgroup.procs").read_text())
    cgroup.rmdir()


def _number(device: Path) -> str:
    number = device.stat().st_rdev
    return f"{os.major(number)}:{os.minor(number)}"


def limit_reads(stack: ExitStack, device: Path, bytes_per_s: float) -> tuple[str, ...]:
    """Makes the cgroup, and returns the words that run a command in it."""
    hierarchy = _hierarchy()
    if hierarchy is None:
        raise RuntimeError(why_unavailable())
    cgroup = Path(tempfile.mkdtemp(prefix="traintrace-rig-", dir=hierarchy))
    stack.callback(_remove, cgroup)
    disk = _number(device)
    if hierarchy == CGROUP_V1:
        (cgroup / V1_LIMIT).write_text(f"{disk} {round(bytes_per_s)}")
    else:
        (hierarchy / "cgroup.subtree_control").write_text("+io")
        (cgroup / "io.max").write_text(f"{disk} rbps={round(bytes_per_s)}")
    return ("sh", "-c", 'echo $$ >"$0" && exec "$@"', str(cgroup / "cgroup.procs"))


def limit_writes(launcher: tuple[str, ...], device: Path, bytes_per_s: float) -> None:
    """Adds to the cgroup of limit_reads. Under v1, only direct writes are sure to be held to it."""
    cgroup, disk = Path(launcher[-1]).parent, _number(device)
    if _hierarchy() == CGROUP_V1:
        (cgroup / "blkio.throttle.write_bps_device").write_text(f"{disk} {round(bytes_per_s)}")
    else:
        (cgroup / "io.max").write_text(f"{disk} wbps={round(bytes_per_s)}")


def asked_bytes(launcher: tuple[str, ...], device: Path) -> int:
    """What the cgroup of limit_reads was charged for, even if it never reached the device."""
    cgroup, disk = Path(launcher[-1]).parent, _number(device)
    name, pattern = (("blkio.throttle.io_service_bytes", rf"^{disk} Read (\d+)")
                     if _hierarchy() == CGROUP_V1 else ("io.stat", rf"^{disk} .*rbytes=(\d+)"))
    return sum(map(int, re.findall(pattern, (cgroup / name).read_text(), re.MULTILINE)))
