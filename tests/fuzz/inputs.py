"""What each fuzz target starts from: seeds, and the words that its reader knows."""

import gzip
import io
import re
import shutil
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Iterator

from rig import commands
from rig.logs import block_logs, call_logs
from rig.logs.dftracer import Run
from rig.paths import REPOSITORY, TRACES
from rig.program import Traintrace

SEEDS = Path(__file__).parent / "seeds"
GOLDEN = REPOSITORY / "tests" / "golden"
# What stands between two files in one input.
BETWEEN = b"\n\f\n"

Seeds = Callable[[], Iterable[bytes]]


@dataclass(frozen=True)
class Target:
    made_seeds: Seeds  # beside those in seeds/
    sources: str  # the files whose strings are its words
    max_bytes: int = 16 << 10


def traces() -> Iterator[bytes]:
    yield (GOLDEN / "v1.ttr").read_bytes()
    yield from (path.read_bytes() for path in sorted(TRACES.glob("*.ttr")))
    with tempfile.TemporaryDirectory() as folder:
        out, logs = Path(folder, "out"), Run(workers=2, checkpoint_us=9).write(Path(folder))
        makers: list[list[commands.Argument]] = [["import", *logs],
                                                 ["scale", "-n", 3, TRACES / "tokens.ttr"]]
        for path in sorted(SEEDS.glob("*/*")):
            if path.parent.name != "smi":
                makers.append(["synth" if path.parent.name == "yaml" else "import", path])
        for maker in makers:
            Traintrace().run(*maker, "--force", "-o", out)
            yield out.read_bytes()


def results() -> Iterator[bytes]:
    for command, option in (("replay", "--runs=2"), ("replay", "--checkpoint=1MB,5"),
                            ("replay", "--pace=max"), ("sweep", "--max=3")):
        golden = (GOLDEN / f"v1-{command}.json").read_bytes()
        today = Traintrace().run(command, TRACES / "tokens.ttr", "--target=sim:latency=1ms",
                                 option, "--json").stdout.encode()
        yield from (today, today + BETWEEN + golden, golden + BETWEEN + golden)
    yield Traintrace().run("brief", TRACES / "tokens.ttr", "--target=A=sim:latency=1ms",
                           "--target=B=sim:latency=9ms", "--max=1", "--json").stdout.encode()


def packed(text: bytes) -> Iterator[bytes]:
    archive, member = io.BytesIO(), tarfile.TarInfo("log")
    member.size = len(text)
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(member, io.BytesIO(text))
    raw_zstd = b"\x28\xb5\x2f\xfd\0\x58" + (len(text) << 3 | 1).to_bytes(3, "little") + text
    yield from (text, text + BETWEEN + text, gzip.compress(text, 0, mtime=0), raw_zstd,
                archive.getvalue()[:len(text) + 2048], text.decode().encode("utf-16"))


def log(lines: Callable[[int], Iterable[str]], header: str = "") -> Seeds:
    return lambda: packed((header + "".join(lines(24))).encode())


def table(rows: Callable[[int], Iterable[str]], header: str) -> Seeds:
    quoted = re.sub(r"[^,\n]+", r'"\g<0>"', "".join(rows(6))).replace(",", ";")
    return lambda: [*log(rows)(), *log(rows, header + "\n")(), b"sep=;\r\n" + quoted.encode()]


def blktrace() -> Iterator[bytes]:
    yield b"".join(block_logs.blktrace(20))
    yield b"".join(path.read_bytes() for path in sorted(GOLDEN.glob("blktrace/*")))
    for order, version in ("<", 8), (">", 7):
        yield b"".join(block_logs.Record(i, ns, 8, 4096, block_logs.WRITE | action)
                       .pack(order, version)
                       for i, (ns, action, _) in enumerate(block_logs.stages(3)))


def dftracer() -> Iterator[bytes]:
    for run in (Run(1, 0, 1, 1, 4, 2, checkpoint_us=9), Run(2, 0, 1, 1, 3, 1, old=True),
                Run(1, 2, 1, 1, 6, 1, evaluates=True)):
        with tempfile.TemporaryDirectory() as folder:
            yield b"".join(path.read_bytes() for path in run.write(Path(folder)))


TARGETS = {
    "events": Target(traces, "analyze/scan/path_traits.c", 256 << 10),
    "frames": Target(traces, "format/header.c", 256 << 10),
    "yaml": Target(list, "workload/synth/*.c"),
    "result": Target(results, "exchange/compare/*.c", 64 << 10),
    "profile": Target(lambda: [(GOLDEN / "v1-profile.json").read_bytes()],
                      "replay/target/target_sim.c"),
    "smi": Target(list, "capture/gpu/answers.c"),
    "strace": Target(log(call_logs.strace), "exchange/import/strace/*.c"),
    "dftracer": Target(dftracer, "exchange/import/dftracer/*.c", 32 << 10),
    "dxt": Target(list, "exchange/import/dxt.c"),
    "fio": Target(log(block_logs.fio), "exchange/import/fio.c"),
    "blktrace": Target(blktrace, "exchange/import/read/unpack.c"),
    "blkparse": Target(log(block_logs.blkparse), "exchange/import/blocks/blkparse.c"),
    "msr": Target(table(block_logs.msr, "Timestamp,Hostname,DiskNumber,Type,Offset,Size,"
                        "ResponseTime"), "exchange/import/blocks/csv_formats.c"),
    "alibaba": Target(table(block_logs.alibaba, "device_id,opcode,offset,length,timestamp"),
                      "exchange/import/blocks/csv_formats.c"),
    "tencent": Target(table(block_logs.tencent, "Timestamp,Offset,Size,IOType,VolumeID"),
                      "exchange/import/blocks/csv_formats.c"),
}


def write_seeds(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (SEEDS / name).exists():
        shutil.copytree(SEEDS / name, folder, dirs_exist_ok=True)
    for number, seed in enumerate(TARGETS[name].made_seeds()):
        (folder / f"made{number}").write_bytes(seed)


def write_words(name: str, path: Path) -> None:
    """In the form of libFuzzer's dictionaries."""
    text = "".join(source.read_text() for source in REPOSITORY.glob(TARGETS[name].sources))
    words = {word for word in re.findall(r'"(?:[^"\\\n]|\\.)*"', text)
             if 2 < len(word) < 34 and not re.search(r"[%\\]", word)}
    path.write_text("".join(f"{word}\n" for word in sorted(words | {'"\\x0a\\x0c\\x0a"'})))
