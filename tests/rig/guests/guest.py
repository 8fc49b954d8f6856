"""A Debian kernel in QEMU with emulated NVMe drives. Tests run shell scripts in it."""

import base64
import json
import os
import platform
import select
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ContextManager, Optional, Sequence

from rig.cleanup import managed
from rig.commands import TIMEOUT_S, CommandFailed, Result
from rig.drives import MAKE_EXT4, MOUNT_EXT4, SECTOR_BYTES, Counters
from rig.guests import kernels
from rig.guests.machines import MACHINE
from rig.waiting import eventually

INIT = Path(__file__).with_name("guest_init.sh")
PROGRAMS = ("busybox", "fio", "mkfs.ext4", "mkfs.btrfs", "btrfs", "mdadm", "dmsetup", "bindfs")
MODULES = ("crc32c_generic", "loop", "raid0", "raid1", "dm-mod", "btrfs", "overlay", "fuse",
           "dm-round-robin", "nvme", "ext4", *MACHINE.scsi_modules)


@dataclass(frozen=True)
class Nvme:
    serial: str
    size_bytes: int = 256 << 20  # the image is sparse
    sector_bytes: int = SECTOR_BYTES
    paths: int = 1  # more make it a multipath drive
    bad_offset: Optional[int] = None  # every read of this byte fails
    protected: bool = False  # with protection information, which the kernel verifies

    def qemu_options(self, image: Path) -> list[str]:
        name = self.serial
        node: dict[str, Any] = {"driver": "file", "filename": str(image),
                                "cache": {"no-flush": True}}
        if self.bad_offset is not None:
            node = {"driver": "blkdebug", "image": node, "inject-error": [
                {"event": "read_aio", "iotype": "read", "sector": self.bad_offset // SECTOR_BYTES}]}
        options = ["-blockdev", json.dumps({"driver": "raw", "node-name": name, "file": node})]
        space = (f"drive={name},logical_block_size={self.sector_bytes},"
                 f"physical_block_size={self.sector_bytes}")
        if self.protected:
            return [*options, "-device", f"nvme,id={name},serial={name}",
                    "-device", f"nvme-ns,bus={name},{space},ms=8,pi=1"]
        if self.paths == 1:
            return [*options, "-device", f"nvme,serial={name},{space}"]
        return [*options, "-device", f"nvme-subsys,id={name},nqn={name}",
                *["-device", f"nvme,serial={name},subsys={name}"] * self.paths,
                "-device", f"nvme-ns,{space},shared=on"]


POST = Nvme("post")  # carries files in and out


class Guest:
    def __init__(self, qemu: "subprocess.Popen[bytes]", folder: Path) -> None:
        assert qemu.stdin and qemu.stdout
        self._to, self._from, self._folder = qemu.stdin, qemu.stdout, folder
        self._devices: dict[str, str] = {}
        self._read_line()

    def _read_line(self) -> bytes:
        line = b""
        while not line.endswith(b"\n"):
            ready = select.select([self._from], [], [], TIMEOUT_S)[0]
            more = os.read(self._from.fileno(), 1 << 16) if ready else b""
            if not more:
                self._to.close()  # a late answer must not pass for the next one
                raise RuntimeError(f"the guest does not answer:\n{self.console()[-4000:]}")
            line += more
        return line

    def console(self) -> str:
        return (self._folder / "console").read_text(errors="replace")

    def image(self, serial: str) -> Path:
        """The host's file behind a drive."""
        return self._folder / serial

    def run(self, script: str, status: Optional[int] = 0) -> Result:
        """Runs `sh -e`, and raises unless it exits with `status` (None takes any)."""
        self._to.write(base64.b64encode(script.encode()) + b"\n")
        self._to.flush()
        code, *texts = self._read_line().split(b",")
        output, errors = (base64.b64decode(text).decode(errors="replace") for text in texts)
        result = subprocess.CompletedProcess([script], int(code), output, errors)
        if status is not None and result.returncode != status:
            raise CommandFailed(result)
        return result

    def device(self, serial: str) -> str:
        """A drive's path in the guest, which changes from boot to boot."""
        def found() -> bool:
            for line in self.run("cd /sys/block; grep . nvme*/device/serial").stdout.splitlines():
                name = line.split("/")[0]
                if "c" not in name:  # which would be one hidden path of a multipath drive
                    self._devices[line.split(":")[1].strip()] = f"/dev/{name}"
            return serial in self._devices
        if serial not in self._devices and not eventually(found):
            raise RuntimeError(f"the guest has no drive {serial}:\n{self.console()}")
        return self._devices[serial]

    def counters(self, *serials: str) -> Counters:
        """The sum over the drives. A multipath drive's requests are counted on its paths."""
        names = [Path(self.device(serial)).name for serial in serials]
        stats = self.run("cd /sys/block\n" + "\n".join(
            f"cat {name.replace('n1', 'c*n1')}/stat || cat {name}/stat" for name in names)).stdout
        stat = [sum(map(int, column)) for column in zip(*map(str.split, stats.splitlines()))]
        return Counters.from_stat(stat)

    def mount_ext4(self, device: str, folder: str) -> None:
        """Mounts a new file system."""
        self.run(f"{MAKE_EXT4} -N 256 {device}; mkdir -p {folder}; {MOUNT_EXT4} {device} {folder}")

    def put(self, source: Path, path: str) -> None:
        """Copies a file in, and makes it executable."""
        with open(self.image(POST.serial), "r+b") as post:
            size = post.write(source.read_bytes())
        self.run(f"dd if={self.device(POST.serial)} of={path} bs=1M count={(size >> 20) + 1} "
                 f"iflag=direct; truncate -s {size} {path}; chmod +x {path}")

    def get(self, path: str, destination: Path) -> Path:
        size = self.run(f"dd if={path} of={self.device(POST.serial)} bs=1M conv=fsync\n"
                        f"stat -c %s {path}").stdout
        with open(self.image(POST.serial), "rb") as post:
            destination.write_bytes(post.read(int(size)))
        return destination


def why_unavailable(series: str) -> Optional[str]:
    if platform.machine() != "x86_64":
        return "the guests are made on x86-64"
    for program in (MACHINE.qemu[0], "cpio", "modprobe", *PROGRAMS):
        if shutil.which(program) is None:
            return f"{program} is missing; run cmake/install-packages guest"
    return kernels.why_unavailable(series)


def boot(series: str, drives: Sequence[Nvme]) -> ContextManager[Guest]:
    """A running guest, with the program under test on its PATH. It has no network."""
    kernel = kernels.fetch(series)

    def start(stack: ExitStack) -> Guest:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="traintrace-guest-")))
        programs = [MACHINE.build / "traintrace", *map(MACHINE.program, PROGRAMS)]
        kernels.pack(folder / "root", INIT, programs, kernel.module_files(MODULES))
        command = [*MACHINE.qemu, "-accel", "tcg", "-m", "1536", "-nodefaults", "-nic", "none",
                   "-display", "none", "-no-reboot", "-kernel", str(kernel.image),
                   "-initrd", str(folder / "root"), "-serial", f"file:{folder / 'console'}",
                   "-chardev", "stdio,id=port", *MACHINE.port,
                   "-append", f"{MACHINE.ports} quiet panic=-1 mitigations=off cryptomgr.notests"]
        for drive in (POST, *drives):
            with open(folder / drive.serial, "wb") as image:
                image.truncate(drive.size_bytes)
            command += drive.qemu_options(folder / drive.serial)
        qemu = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        stack.callback(qemu.kill)
        return Guest(qemu, folder)
    return managed(start)
