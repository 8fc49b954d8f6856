"""Fetches Debian's kernels into a cache, without installing them, and packs a guest's root."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Optional

from rig.commands import run
from rig.guests.machines import MACHINE

CACHE = Path(os.environ.get("GUEST_KERNELS", MACHINE.build / "kernels"))
METAPACKAGES = MACHINE.metapackages


@dataclass(frozen=True)
class Kernel:
    folder: Path
    release: str

    @property
    def image(self) -> Path:
        return self.folder / "boot" / f"vmlinuz-{self.release}"

    def module_files(self, names: Iterable[str]) -> list[Path]:
        """The modules and all that they need, in the order of loading."""
        plan = run(["modprobe", "--all", "--show-depends", "--ignore-install", "--dirname",
                    self.folder, "--set-version", self.release, *names]).stdout
        return [Path(path) for path in dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))]


def _package(series: str) -> Optional[str]:
    if shutil.which("apt-cache") is None:
        return None
    needs = run(["apt-cache", "depends", *METAPACKAGES.values()], status=None).stdout
    found = re.search(rf"Depends: (linux-image-{re.escape(series)}\.\S+)", needs)
    return found[1] if found else None


def why_unavailable(series: str) -> Optional[str]:
    if not (CACHE / series).exists() and _package(series) is None:
        return f"apt knows no Debian kernel of series {series}; on Debian 12, run apt-get update"
    return None


def _release(folder: Path) -> str:
    return next(folder.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")


def fetch(series: str) -> Kernel:
    folder = CACHE / series
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            unpacked = Path(scratch, "unpacked")
            run(["env", "--chdir", scratch, "apt-get", "download", str(_package(series))])
            run(["dpkg", "-x", next(Path(scratch).glob("*.deb")), unpacked])
            run(["depmod", "--basedir", unpacked, _release(unpacked)])
            unpacked.rename(folder)
    return Kernel(folder, _release(folder))


def pack(archive: Path, init: Path, programs: Iterable[Path], modules: Iterable[Path]) -> None:
    """Writes an initramfs: programs in /bin with their libraries, and modules in order."""
    links = {Path("init"): init}
    for program in programs:
        links[Path("bin", program.name)] = program
        links.update(MACHINE.libraries(program))
    for number, module in enumerate(modules):
        links[Path("modules", f"{number:03}-{module.name}")] = module
    with tempfile.TemporaryDirectory() as root:
        for name, source in links.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(source)
        run(["sh", "-c", 'cd "$0" && find . | cpio -o -L -H newc -R 0:0 --quiet >"$1"',
             root, archive])
