"""Programs that read a folder's files, some with a rhythm, and are not training."""

import argparse
import hashlib
import multiprocessing
import subprocess
import tempfile
import time
from pathlib import Path

REST_S = 0.01


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def copy(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        subprocess.run(["cp", "-r", "--reflink=never", folder, scratch], check=True)


def tar(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        subprocess.run(["tar", "-cf", Path(scratch, "all.tar"), "-C", folder, "."], check=True)


def checksum(folder: Path) -> None:
    for path in files_in(folder):
        print(digest(path))
        time.sleep(REST_S)


def pool(folder: Path) -> None:
    with multiprocessing.Pool(2) as workers:
        for line in workers.imap(digest, files_in(folder), chunksize=4):
            print(line)


def fio(folder: Path) -> None:
    subprocess.run(["fio", "--name=paced", f"--opendir={folder}", "--readonly", "--rw=randread",
                    "--bs=64k", "--direct=1", "--rate_iops=100", "--time_based", "--runtime=2",
                    "--minimal"], check=True)


PROGRAMS = {program.__name__: program for program in (copy, tar, checksum, pool, fio)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="such as a data set from make_dataset.py")
    parser.add_argument("program", choices=PROGRAMS)
    args = parser.parse_args()
    PROGRAMS[args.program](args.folder)


if __name__ == "__main__":
    main()
