"""What depends on the architecture compiles against arm64's headers."""

from pathlib import Path

import pytest

from rig.commands import run
from rig.paths import REPOSITORY

HEADERS = Path("/usr/aarch64-linux-gnu/include")


@pytest.mark.parametrize("source, options", [
    ("bpf/programs.bpf.c", "-target bpf -mcpu=v2 -D__TARGET_ARCH_arm64 -g"),
    ("capture/kernel/abi.c", "-target aarch64-linux-gnu -D_GNU_SOURCE"),
], ids=["bpf", "abi"])
def test_it_compiles_for_arm64(tmp_path, source, options):
    if not HEADERS.exists():
        pytest.skip("libc6-dev-arm64-cross is not installed")
    run(["clang", *options.split(), "-std=gnu11", "-O2", "-Wall", "-Werror", "-isystem", HEADERS,
         "-I", REPOSITORY / "include", "-c", REPOSITORY / source, "-o", tmp_path / "object"])
    assert (tmp_path / "object").read_bytes().startswith(b"\x7fELF")
