"""Puts a word in every place where a job can put one, and then runs train.py.

Usage: secretive.py WORD FOLDER [train.py's other arguments]
"""

import ctypes
import os
import runpy
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

PR_SET_NAME = 15


def name_thread(name: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())


def plant(word: str, folder: Path) -> None:
    def path(purpose: str) -> Path:
        return folder.with_name(f"{word}-{purpose}.{word[:7]}")

    path("written").write_text(word)
    path("written").rename(path("renamed"))
    path("link").symlink_to(path("renamed"))
    path("link").read_text()
    with suppress(FileNotFoundError):
        path("missing").read_text()
    path("folder").mkdir()
    os.listdir(path("folder"))
    for memory in (os.memfd_create(word), os.open(f"/dev/shm/{word}", os.O_CREAT | os.O_RDWR)):
        os.write(memory, word.encode())
    os.unlink(f"/dev/shm/{word}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as own:
        own.bind(str(path("socket")))
        own.sendto(word.encode(), str(path("socket")))
        own.recv(99)
    shutil.copy("/bin/true", path("program"))
    subprocess.run([path("program"), word], env={word: word}, check=True)
    shutil.copy(sys.modules["_ctypes"].__file__ or "", path("library.so"))
    ctypes.CDLL(str(path("library.so")))

    def in_thread() -> None:
        name_thread(word)
        path("renamed").read_text()

    thread = threading.Thread(target=in_thread, name=word)
    thread.start()
    thread.join()
    name_thread(word)


if __name__ == "__main__":
    plant(sys.argv.pop(1), Path(sys.argv[1]))
    runpy.run_path(str(Path(__file__).with_name("train.py")), run_name="__main__")
