"""The file formats of the example data sets: how to write samples, and how to load them.

Each format imports its own library, since no interpreter has them all.
"""

import io
import tarfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Callable, Iterator, Optional

import numpy as np
from numpy.typing import NDArray

Sample = NDArray[np.uint8]

CLASSES = 8
CROP_SIDE = 32
CROP_BYTES = CROP_SIDE**2
JPEG_BYTES_PER_PIXEL = 0.6  # of noise, at quality 75
COUNT_PREFIX = "_n"  # a shard's name ends in its number of samples, so counting reads nothing


def noise(size_bytes: int, rng: np.random.Generator) -> Sample:
    return np.frombuffer(rng.bytes(max(size_bytes, CROP_BYTES)), dtype=np.uint8)


def crop(sample: Any) -> Sample:
    return np.array(sample[:CROP_BYTES], dtype=np.uint8)


def samples_in(path: Path) -> int:
    return int(path.stem.partition(COUNT_PREFIX)[2] or 1)


def write_npz(path: Path, sizes: list[int], rng: np.random.Generator) -> None:
    """Writes an uncompressed volume and its label, as MLPerf Storage's unet3d does."""
    np.savez(path, x=noise(sizes[0], rng), y=rng.integers(CLASSES, size=1))


def load_npz(path: Path) -> Sample:
    with np.load(path) as archive:
        return crop(archive["x"])


def write_jpeg(path: Path, sizes: list[int], rng: np.random.Generator) -> None:
    from PIL import Image
    side = max(CROP_SIDE, round((sizes[0] / JPEG_BYTES_PER_PIXEL) ** 0.5))
    Image.frombytes("RGB", (side, side), rng.bytes(3 * side * side)).save(path, quality=75)


def load_jpeg(path: Path) -> Sample:
    from PIL import Image
    with open(path, "rb") as file:
        image = Image.open(file).convert("RGB")
    return np.array(image.crop((0, 0, CROP_SIDE, CROP_SIDE)), dtype=np.uint8)


def write_hdf5(path: Path, sizes: list[int], rng: np.random.Generator) -> None:
    with import_module("h5py").File(path, "w") as file:
        file["records"] = np.stack([noise(size, rng) for size in sizes])


def load_hdf5(path: Path) -> Sample:
    with import_module("h5py").File(path, "r") as file:
        return crop(file["records"][0])


def open_hdf5(path: Path) -> Callable[[int], Sample]:
    records = import_module("h5py").File(path, "r")["records"]
    return lambda index: crop(records[index])


def write_tokens(path: Path, sizes: list[int], rng: np.random.Generator) -> None:
    path.write_bytes(rng.bytes(sizes[0] // 2 * 2 * len(sizes)))


def open_tokens(path: Path) -> Callable[[int], Sample]:
    windows = np.memmap(path, dtype=np.uint16, mode="r").reshape(samples_in(path), -1)
    return lambda index: crop(windows[index].astype(np.int64))


def write_tar(path: Path, sizes: list[int], rng: np.random.Generator) -> None:
    with tarfile.open(path, "w") as archive:
        for index, size in enumerate(sizes):
            member, content = tarfile.TarInfo(f"{index:06}.bin"), noise(size, rng).tobytes()
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def stream_tar(path: Path) -> Iterator[Sample]:
    """Reads as WebDataset does: from end to end, without seeking."""
    with open(path, "rb") as file, tarfile.open(fileobj=file, mode="r|") as archive:
        for member in archive:
            if content := archive.extractfile(member):
                yield crop(np.frombuffer(content.read(), dtype=np.uint8))


def write_tfrecord(path: Path, sizes: list[int], rng: np.random.Generator) -> None:
    with import_module("tensorflow").io.TFRecordWriter(str(path)) as writer:
        for size in sizes:
            writer.write(noise(size, rng).tobytes())


@dataclass(frozen=True)
class Format:
    """Has one way to be read: `load`, `open_records`, `stream`, or else by tf.data."""

    suffix: str
    write: Callable[[Path, list[int], np.random.Generator], None]
    default_sample_bytes: int
    default_files: int = 128
    default_file_samples: int = 1
    load: Optional[Callable[[Path], Sample]] = None
    open_records: Optional[Callable[[Path], Callable[[int], Sample]]] = None
    stream: Optional[Callable[[Path], Iterator[Sample]]] = None
    library: str = "numpy"
    class_folders: bool = False

    def path_of(self, folder: Path, index: int, samples: int) -> Path:
        if self.class_folders:
            folder /= f"class{index % CLASSES}"
        name = f"sample{index:06}" if self.load else f"shard{index:06}{COUNT_PREFIX}{samples}"
        return folder / f"{name}{self.suffix}"

    def files_in(self, folder: Path) -> list[Path]:
        return sorted(folder.rglob(f"*{self.suffix}"))


FORMATS = {
    "npz": Format(".npz", write_npz, 1 << 20, load=load_npz),
    "jpeg": Format(".jpg", write_jpeg, 20_000, load=load_jpeg, library="PIL.Image",
                   class_folders=True),
    "hdf5": Format(".h5", write_hdf5, 512 << 10, load=load_hdf5, library="h5py"),
    "hdf5-records": Format(".hdf5", write_hdf5, 256 << 10, 1, 160, open_records=open_hdf5,
                           library="h5py"),
    "tokens": Format(".bin", write_tokens, 128 << 10, 2, 80, open_records=open_tokens),
    "tar": Format(".tar", write_tar, 150_000, 8, 20, stream=stream_tar),
    "tfrecord": Format(".tfrecord", write_tfrecord, 300_000, 8, 20, library="tensorflow"),
}
