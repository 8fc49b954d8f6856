"""The architecture of the guests: this machine's, or arm64 under tests/guest/run-arm64."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from rig.commands import run
from rig.paths import TRAINTRACE


@dataclass(frozen=True)
class Machine:
    build: Path
    root: Path  # has its programs and libraries
    triplet: str
    metapackages: dict[str, str]  # each depends on the newest patch level of its series
    qemu: tuple[str, ...]
    port: tuple[str, ...]  # makes the serial port for scripts
    ports: str  # names both on the kernel's command line
    scsi_modules: tuple[str, ...] = ()  # Debian builds scsi_debug for x86-64 only

    @property
    def compiler(self) -> str:
        return f"{self.triplet}-gcc"

    def program(self, name: str) -> Path:
        folders = [str(self.root / folder) for folder in ("usr/bin", "usr/sbin", "bin", "sbin")]
        return Path(str(shutil.which(name, path=os.pathsep.join(folders))))

    def libraries(self, program: Path) -> dict[Path, Path]:
        """Its loader and all that it needs: the file for each path in the guest."""
        found: dict[Path, Path] = {}
        unread = [program]
        while unread:
            text = run(["readelf", "--wide", "--segments", "--dynamic", unread.pop()]).stdout
            folders = [*re.findall(r"r(?:un)?path: \[/([^]:]+)", text), f"lib/{self.triplet}",
                       f"usr/lib/{self.triplet}"]
            paths = [Path(path) for path in re.findall(r"interpreter: /(\S+)\]", text)]
            paths += [next(Path(folder, name) for folder in folders
                           if (self.root / folder / name).exists())
                      for name in re.findall(r"Shared library: \[(\S+)\]", text)]
            unread += [self.root / path for path in paths if path not in found]
            found.update({path: self.root / path for path in paths})
        return found


if _build := os.environ.get("GUEST_ARM64"):
    MACHINE = Machine(Path(_build), Path(_build, "root"), "aarch64-linux-gnu",
                      {"6.1": "linux-image-cloud-arm64", "6.12": "linux-image-6.12-arm64-16k"},
                      ("qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth=off"),
                      ("-device", "pci-serial,chardev=port"), "console=ttyAMA0 port=ttyS0")
else:
    MACHINE = Machine(TRAINTRACE.parent, Path("/"), "x86_64-linux-gnu",
                      {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"},
                      ("qemu-system-x86_64",), ("-serial", "chardev:port"),
                      "console=ttyS0 port=ttyS1", ("sd_mod", "scsi_debug"))
