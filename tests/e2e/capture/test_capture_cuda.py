"""What capture records of calls to the stand-in accelerator, and how the stand-in behaves."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from rig import capturing, commands
from rig.paths import JOBS, TRAINTRACE
from rig.traces import read_trace
from rig.waiting import eventually, read_line

pytestmark = pytest.mark.usefixtures("root")
STANDIN = TRAINTRACE.parent / "standin"


def job(source, *arguments):
    prelude = (f"import ctypes, json, os, sys, threading, time\nsys.path[0] = {str(JOBS)!r}\n"
               "from pathlib import Path\nfrom standin import *\n")
    return [sys.executable, "-B", "-S", "-c", prelude + textwrap.dedent(source), *arguments]


@contextmanager
def started(source):
    """A process that has printed a line, and goes on when it is sent one."""
    with subprocess.Popen(job(source), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        read_line(process.stdout)
        yield process


@pytest.fixture
def record(traintrace, tmp_path):
    def run(*arguments, launcher=()):
        path = tmp_path / "job.ttr"
        result = replace(traintrace, launcher=launcher).run("capture", "-o", path, *arguments)
        return read_trace(traintrace, path), result.stderr
    return run


def calls(trace):
    return [(" ".join(event["flags"]), event.get("length", 0))
            for event in trace.select("accelerator")]


@pytest.mark.parametrize("launcher", [(), ("env", "TRAINTRACE_SINGLE_UPROBES=1")])
def test_each_call_is_one_event_with_its_direction_and_bytes(record, launcher):
    trace, _ = record("--", *job("""
        gpu = Accelerator(probed=True)
        await_probes(gpu.cuda.cuMemcpy2D_v2, gpu.cuda.cuMemcpyHtoDAsync_v2_ptsz)
        gpu.join(str(os.getpid()), 0, 1)
        gpu.copy_in(5 << 30)
        gpu.cuda.cuMemcpyHtoDAsync_v2_ptsz(None, None, 7, None)
        gpu.launch(0.001)
        gpu.all_reduce(100)
        gpu.wait(gpu.record())
        gpu.cuda.cuStreamSynchronize_ptsz(None)
        gpu.cuda.cuMemcpy2D_v2((c_int64 * 16)(0, 0, 2, *[0] * 6, 1, 0, 0, 0, 0, 30, 5))
        gpu.copy_out(4)
        threading.Thread(target=gpu.cuda.cuCtxSynchronize).start()
    """), launcher=launcher)
    assert calls(trace) == [
        ("copy_in queued", 5 << 30), ("copy_in queued", 7), ("collective", 400),
        ("synchronize event", 0), ("synchronize stream", 0), ("copy_out", 150), ("copy_out", 4),
        ("synchronize", 0)]
    assert {event["duration_ns"] for event in trace.select("accelerator")} == {0}
    libraries = trace.header["accelerator_probes"]["libraries"]
    assert [library["name"] for library in libraries] == ["libcuda.so.1", "libnccl.so.2"]
    assert libraries[1]["functions"] == ["ncclAllReduce"]


@pytest.mark.parametrize("found_by", ["RUNPATH", "LD_LIBRARY_PATH"])
def test_a_linked_program_that_calls_at_once_loses_nothing(record, tmp_path, found_by):
    (tmp_path / "lib").symlink_to(STANDIN)
    (tmp_path / "job.c").write_text("""
        #include <standin.h>
        #include <unistd.h>
        int main(void)
        {
            char buffer[8];
            return cuMemcpyDtoH_v2(buffer, 0, 1) || usleep(200000) || cuMemcpyDtoH_v2(buffer, 0, 2);
        }
    """)
    runpath = ["-Wl,-rpath,/absent:$ORIGIN/lib"] if found_by == "RUNPATH" else []
    commands.run(["cc", "-I", JOBS.parent / "standin", "-o", tmp_path / "job", tmp_path / "job.c",
                  STANDIN / "libcuda.so.1", *runpath])
    trace, _ = record("--", tmp_path / "job",
                      launcher=() if runpath else ("env", f"LD_LIBRARY_PATH={STANDIN}"))
    assert calls(trace) == [("copy_out", 1), ("copy_out", 2)]


def test_launches_and_returns_on_request(record):
    trace, _ = record("--cuda-launches", "--cuda-returns", "--", *job("""
        gpu = Accelerator(probed=True, sleeps=True)
        await_probes(gpu.cuda.cuLaunchKernel, gpu.cuda.cuMemcpy2D_v2)
        gpu.launch(0.2)
        gpu.synchronize()
        gpu.cuda.cuMemcpy2D_v2(None)
    """))
    launch, wait, failed = trace.select("accelerator")
    assert launch["flags"] == ["launch"] and wait["duration_ns"] > 0
    assert wait["start_ns"] + wait["duration_ns"] >= launch["start_ns"] + 199_000_000
    assert wait.get("result", 0) == 0 and failed["result"] < 0


def test_no_cuda_leaves_the_library_alone(record):
    trace, _ = record("--no-cuda", "--", *job("""
        gpu = Accelerator()
        time.sleep(0.2)
        gpu.synchronize()
        assert not is_probed(gpu.cuda.cuStreamSynchronize)
    """))
    assert not calls(trace) and "accelerator_probes" not in trace.header


def test_ranks_forked_after_the_library_was_loaded(record):
    trace, _ = record("--", *job("""
        Accelerator(probed=True)
        name, rank = str(os.getpid()), int(os.fork() == 0)
        gpu = Accelerator(probed=True, sleeps=True)
        gpu.join(name, rank, 2)
        gpu.all_reduce(1 + rank)
        gpu.copy_out(10 + rank)
        rank or os.wait()
    """))
    assert sorted(calls(trace)) == [
        ("collective", 4), ("collective", 8), ("copy_out", 10), ("copy_out", 11)]


def test_a_running_job_is_probed_and_its_neighbour_is_not(traintrace, tmp_path):
    with started("""
        gpu = Accelerator()
        print(flush=True)
        while not is_probed(gpu.cuda.cuMemcpyDtoH_v2) and os.getppid() > 1:
            gpu.copy_out(1)
            time.sleep(0.001)
    """) as neighbour, started("""
        gpu = Accelerator()
        print(flush=True)
        input()
        gpu.copy_out(2)
    """) as process:
        try:
            with capturing.attached(traintrace, tmp_path / "t.ttr", "--pid", process.pid) as tracer:
                process.communicate("\n")
                tracer.finish()
            assert neighbour.poll() is None
        finally:
            neighbour.kill()
    assert calls(read_trace(traintrace, tmp_path / "t.ttr")) == [("copy_out", 2)]


def test_probes_of_ended_processes_go_while_others_keep_starting(traintrace, out):
    def count_probes():
        with suppress(FileNotFoundError):  # a descriptor was closed meanwhile
            return sum(bool(re.search(r"link_type:\s*(uprobe_multi|perf)", path.read_text()))
                       for path in Path(f"/proc/{tracer.pid}/fdinfo").iterdir())
        return None

    with capturing.waiting([traintrace.path, "capture", "-o", out, "--", *job("""
        if not os.fork():
            Accelerator(probed=True)
            print("ready", flush=True)
            os.read(0, 1)
            os._exit(0)
        while True:
            os.fork() or time.sleep(0.1) or os._exit(0)
            time.sleep(0.005)
            os.waitpid(-1, os.WNOHANG)
    """)]) as tracer:
        assert eventually(count_probes)
        tracer.go()
        assert eventually(lambda: count_probes() == 0, timeout_s=60)


def test_a_library_that_only_the_job_can_see(record, tmp_path):
    (tmp_path / "lib").mkdir()
    trace, _ = record("--", "unshare", "--mount", "--pid", "--fork", "sh", "-c",
                      'mount -t tmpfs none "$0" && cp "$1"/lib* "$0" && shift && exec "$@"',
                      tmp_path / "lib", STANDIN,
                      *job("Accelerator(probed=True, folder=Path(sys.argv[1])).copy_out(3)",
                           tmp_path / "lib"))
    assert calls(trace) == [("copy_out", 3)]


def test_a_library_that_forwards_to_the_driver_is_left_alone(record, tmp_path):
    shutil.copy(STANDIN / "libcuda.so.1", tmp_path / "libshim.so")
    trace, _ = record("--", *job("""
        gpu = Accelerator(probed=True)
        shim = ctypes.CDLL(sys.argv[1])
        Storage(probed=True)
        shim.cuCtxSynchronize()
        gpu.copy_out(1)
    """, tmp_path / "libshim.so"))
    assert calls(trace) == [("copy_out", 1)]


def test_nccl_hidden_inside_another_library(record, tmp_path):
    source, library = tmp_path / "torch.c", tmp_path / "libtorch_cuda.so"
    source.write_text("static int ncclSend(void *from, long count, int type) { return 0; }\n"
                      "void *hidden(void) { return ncclSend; }\n")
    commands.run(["cc", "-shared", "-fPIC", "-o", library, source])
    trace, _ = record("--", *job("""
        Accelerator()
        hidden = ctypes.CDLL(sys.argv[1]).hidden
        hidden.restype = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t, c_int)
        await_probes(hidden())
        hidden()(None, 50, 9)
    """, library))
    assert calls(trace) == [("collective", 100)]


def test_damaged_libraries_do_not_stop_the_capture(record, tmp_path):
    whole, chance = (STANDIN / "libnccl.so.2").read_bytes(), random.Random(1)
    for number in range(150):
        data = bytearray(whole)
        for _ in range(40):
            data[chance.choice([1, -1]) * chance.randrange(5, 2500)] = chance.randrange(256)
        size = chance.randrange(1, len(data)) if number % 4 == 0 else len(data)
        (tmp_path / f"cuda{number}.so").write_bytes(data[:size])
    trace, _ = record("--", *job("""
        import mmap
        maps = [mmap.mmap(os.open(path, os.O_RDONLY), 0, mmap.MAP_PRIVATE,
                          mmap.PROT_READ | mmap.PROT_EXEC)
                for path in Path(sys.argv[1]).glob("*.so")]
        Accelerator(probed=True).copy_out(1)
    """, tmp_path))
    assert calls(trace) == [("copy_out", 1)]


def test_without_the_privilege_for_uprobes_capture_goes_on(record):
    trace, messages = record("--", *job("""
        gpu = Accelerator()
        time.sleep(1)
        gpu.copy_out(1)
    """), launcher=("env", "TRAINTRACE_SINGLE_UPROBES=1", "setpriv", "--bounding-set",
                    "-sys_admin,-checkpoint_restore"))
    assert trace.select("read")
    # Some kernels ask only for CAP_PERFMON.
    assert calls(trace) == ([] if "CAP_SYS_ADMIN" in messages else [("copy_out", 1)])


@pytest.mark.parametrize("options", [(), ("--cuda-returns",)])
@pytest.mark.parametrize("route", ["DIRECT", "FALLBACK", "POOL"])
def test_cufile_calls_count_once_on_the_right_file(record, tmp_path, route, options):
    paths = [tmp_path / name for name in "abc"]
    for path in paths:
        path.write_bytes(bytes(300_000))
    trace, messages = record(*options, "--", *job(f"""
        storage = Storage({route}, probed=True)
        fds = [os.open(path, os.O_RDWR) for path in sys.argv[1:]]
        a, b = storage.register(fds[0]), storage.register(fds[1])
        storage.read(b, 200_000, 4096)
        storage.read(a, 200_000, 200_000)
        os.pread(fds[0], 10, 0)
        storage.deregister(a)
        c = c_void_p(storage.register(fds[2]).value)
        storage.write(c, 70_000, 100)
    """, *paths))
    moves = [(event["kind"], event["path"][-1], event["offset"], event["result"], event["flags"])
             for event in trace.events
             if event["kind"] in ("read", "write") and event["path"] in map(str, paths)]
    flags = ["cufile", "direct"]
    assert moves == [("read", "b", 4096, 200_000, flags), ("read", "a", 200_000, 100_000, flags),
                     ("read", "a", 0, 10, ["positioned"]), ("write", "c", 100, 70_000, flags)]
    assert ("--cuda-returns" in messages) == (not options)


@pytest.mark.parametrize("models, stated, wanted, warns", [
    (["NVIDIA A100-SXM4-80GB"] * 2, None, "a100", False),
    (["NVIDIA H100 80GB HBM3"], "a100", "a100", True),
    (["Tesla V100-PCIE-32GB"], "V100", "v100", False),
    (["NVIDIA RTX A1000"], None, None, False),
    (["NVIDIA B200", "NVIDIA H100", "NVIDIA H100"], None, None, False),
])
def test_the_model_comes_from_the_host(record, tmp_path, models, stated, wanted, warns):
    for number, model in enumerate(models):
        folder = tmp_path / f"proc/driver/nvidia/gpus/0000:0{number}:00.0"
        folder.mkdir(parents=True)
        (folder / "information").write_text(f"Model: \t\t {model}\nIRQ:   \t\t 42\n")
    trace, messages = record(*(["-g", stated] if stated else []), "--", "true",
                             launcher=("env", f"TRAINTRACE_GPU_ROOT={tmp_path}"))
    assert trace.header["host"]["accelerators"] == models
    assert trace.header.get("accelerator") == wanted
    assert ("warning: -g " in messages) == warns


def test_the_standin_queues_meets_and_blocks():
    output = commands.run(job("""
        rank = int(os.fork() == 0)
        gpu = Accelerator(sleeps=True, queue_depth=3)
        gpu.join(sys.argv[1], rank, 2)
        for _ in range(3):
            gpu.launch(0.05 if rank else 0.01)
            gpu.all_reduce()
        os.write(1, json.dumps([rank, time.monotonic(), gpu.busy()]).encode() + b"\\n")
        rank or os.wait()
    """, str(os.getpid()))).stdout
    (_, _, quick), (_, queued_s, slow) = sorted(map(json.loads, output.splitlines()))
    assert [end - start for start, end in slow] == pytest.approx([0.05] * 3, abs=1e-6)
    assert quick[1][0] >= slow[0][1] and quick[2][0] >= slow[1][1]
    assert queued_s >= slow[1][1]


def test_the_standins_counters_take_a_wait_for_a_peer_as_work(tmp_path):
    output = commands.run(["env", f"STANDIN_GPUS={tmp_path}", *job("""
        rank = int(os.fork() == 0)
        gpu = Accelerator(sleeps=True, gpu=rank)
        gpu.join(sys.argv[1], rank, 2)
        gpu.launch(0.02, kernels=2000)
        gpu.launch(0.5 - 0.4 * rank)
        gpu.all_reduce()
        gpu.launch(0.01)
        kernels, counters = gpu.busy(), Counters()
        assert len(kernels) == 2002 and counters.users(rank) == [os.getpid()]
        assert counters.users(2) == []
        start_s, end_s = kernels[-2][0], kernels[-1][1]
        os.write(1, b"%f\\n" % (counters.busy_s(rank, start_s, end_s + 1) / (end_s - start_s)))
        rank or os.wait()
    """, str(os.getpid()))]).stdout
    assert list(map(float, output.split())) == pytest.approx([1, 1], abs=0.02)
