"""The file formats of the example data sets: how to write a sample, and how to load one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Sample = NDArray[np.uint8]

CLASSES = 8
CROP_SIDE = 32
JPEG_BYTES_PER_PIXEL = 0.6  # of noise, at quality 75


def write_npz(path: Path, size_bytes: int, rng: np.random.Generator) -> None:
    """Writes an uncompressed volume and its label, as MLPerf Storage's unet3d does."""
    volume = np.frombuffer(rng.bytes(max(size_bytes, CROP_SIDE**2)), dtype=np.uint8)
    np.savez(path, x=volume, y=rng.integers(CLASSES, size=1))


def load_npz(path: Path) -> Sample:
    with np.load(path) as archive:
        return np.array(archive["x"][:CROP_SIDE**2], dtype=np.uint8)


def write_jpeg(path: Path, size_bytes: int, rng: np.random.Generator) -> None:
    side = max(CROP_SIDE, round((size_bytes / JPEG_BYTES_PER_PIXEL) ** 0.5))
    Image.frombytes("RGB", (side, side), rng.bytes(3 * side * side)).save(path, quality=75)


def load_jpeg(path: Path) -> Sample:
    with open(path, "rb") as file:
        image = Image.open(file).convert("RGB")
    return np.array(image.crop((0, 0, CROP_SIDE, CROP_SIDE)), dtype=np.uint8)


@dataclass(frozen=True)
class Format:
    """A format that holds one sample a file."""

    suffix: str
    class_folders: bool
    default_sample_bytes: int
    write: Callable[[Path, int, np.random.Generator], None]
    load: Callable[[Path], Sample]

    def path_of(self, folder: Path, index: int) -> Path:
        if self.class_folders:
            folder /= f"class{index % CLASSES}"
        return folder / f"sample{index:06}{self.suffix}"

    def files_in(self, folder: Path) -> list[Path]:
        return sorted(folder.rglob(f"*{self.suffix}"))


FORMATS = {
    "npz": Format(".npz", False, 1 << 20, write_npz, load_npz),
    "jpeg": Format(".jpg", True, 20_000, write_jpeg, load_jpeg),
}
