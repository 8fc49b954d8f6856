"""Makes a known sequence of file calls in the folder that it is given, for strace to log."""

import os
import sys
import threading

ODD_NAME = 'é "a>b" (c) = 1, \\d'


def in_child(fd: int) -> None:
    os.read(fd, 50)
    os.chdir("sub")
    os.execv("/bin/dd", ["dd", "if=../data", "of=copy", "bs=4096", "skip=1", "status=none"])


def main() -> None:
    os.chdir(sys.argv[1])
    os.mkdir("sub")
    fd = os.open("data", os.O_RDWR | os.O_CREAT)
    os.write(fd, b'x") = 7 <' * 1000)
    os.writev(fd, [b"iov_len=5" * 100, b"y" * 100])
    os.fsync(fd)
    os.lseek(fd, 100, os.SEEK_SET)
    os.read(fd, 200)
    other = os.dup(fd)
    os.close(fd)
    os.readv(other, [bytearray(30), bytearray(70)])
    os.pread(other, 4096, 9000)
    thread = threading.Thread(target=os.read, args=(other, 600))
    thread.start()
    thread.join()
    child = os.fork()
    if not child:
        in_child(other)
    os.waitpid(child, 0)
    os.read(other, 10)
    os.posix_fadvise(other, 0, 0, os.POSIX_FADV_DONTNEED)
    odd = os.open(ODD_NAME, os.O_WRONLY | os.O_CREAT, dir_fd=os.open("sub", os.O_RDONLY))
    os.sendfile(odd, other, 2000, 500)
    os.write(os.open(f"sub/../sub/{ODD_NAME}", os.O_WRONLY | os.O_APPEND), b"z" * 25)
    os.write(2, b"done (or nearly\n")


if __name__ == "__main__":
    main()
