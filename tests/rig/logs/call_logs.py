"""Logs of calls of any length: eight processes that read a thousand files, four reads each."""

from typing import Iterator

PROCESSES = 8
FILES = 1000
FILE_READS = 4
START_US = 1_700_000_000_000_000


def visits(reads: int) -> Iterator[tuple[int, int, int]]:
    """Each is a pid, a file's number and a time in microseconds."""
    for i in range(reads // FILE_READS):
        yield 4000 + i % PROCESSES, i * 7919 % FILES, START_US + 500 * i


def path(file: int) -> str:
    return f"/mnt/data/imagenet/train/sample{file:06}.npz"


def strace(reads: int) -> Iterator[str]:
    """As with -f -ttt -T -y. One read in four is written in two parts."""
    buffer = r'"PK\3\4\24\0\0\0\0\0\0\0!\0:\4>a\300x\3\0\300x\3\0\5\0\24\0x."..., 65536) = 65536'
    for pid, file, now in visits(reads):
        fd = f"5<{path(file)}>"
        calls = [f'openat(AT_FDCWD</home/job>, "{path(file)}", O_RDONLY|O_CLOEXEC) = {fd}',
                 f'newfstatat({fd}, "", {{st_mode=S_IFREG|0644, st_size=262144, ...}}, '
                 "AT_EMPTY_PATH) = 0",
                 f"lseek({fd}, 0, SEEK_CUR) = 0",
                 f"read({fd},  <unfinished ...>", f"<... read resumed>{buffer}",
                 *[f"read({fd}, {buffer}"] * (FILE_READS - 1), f"close({fd}) = 0"]
        for i, call in enumerate(calls):
            seconds, us = divmod(now + 50 * i, 1_000_000)
            yield f"{pid} {seconds}.{us:06} {call}{'' if '...>' in call else ' <0.000021>'}\n"


def dxt(reads: int) -> Iterator[str]:
    """Block after block, each of which spans the whole run."""
    rows = reads // FILES
    for file in range(FILES):
        yield f"# DXT, file_id: {file}, file_name: {path(file)}\n"
        yield f"# DXT, write_count: 0, read_count: {rows}\n"
        for i in range(rows):
            start = (i * FILES + file * 7919 % FILES) / 5000
            yield (f" X_POSIX {file % PROCESSES:7}   read {i:8} {i * 65536:15} {65536:15} "
                   f"{start:11.4f} {start + 0.0001:11.4f}\n")


def dftracer(reads: int) -> Iterator[str]:
    def line(pid: int, cat: str, name: str, start: int, duration: int, args: str) -> str:
        return (f'{{"id":1,"name":"{name}","cat":"{cat}","pid":{pid},"tid":{pid},"ts":{start},'
                f'"dur":{duration},"ph":"X","args":{{"hhash":9509357668201227806,"p_idx":8,'
                f'"level":11,{args}}}}}\n')

    yield "[\n"
    for file in range(FILES):
        yield (f'{{"name":"FH","cat":"dftracer","pid":4000,"tid":4000,"ph":"M",'
               f'"args":{{"name":"{path(file)}","value":{2**63 + file}}}}}\n')
    for pid, file, now in visits(reads):
        named = f'"fhash":{2**63 + file}'
        yield line(pid, "POSIX", "open64", now, 20, f'{named},"flags":524288,"ret":5')
        for i in range(FILE_READS):
            yield line(pid, "POSIX", "read", now + 50 * (i + 1), 40,
                       f'{named},"fd":5,"count":65536,"ret":65536')
        yield line(pid, "POSIX", "close", now + 300, 5, f'{named},"fd":5,"ret":0')
        yield line(pid, "data_loader", "TorchDataset.__getitem__", now, 400, '"step":"1"')
