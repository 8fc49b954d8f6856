"""What capture records of PyTorch's and tf.data's calls, and what becomes of it."""

import ast
import shutil
import textwrap
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from rig import commands
from rig.capturing import attached, cgroup_under, hierarchy, inside, waiting
from rig.paths import JOB_PYTHON, JOBS, LIBRARIES_PYTHON, TENSORFLOW_PYTHON, TRAINTRACE
from rig.traces import edit_header, read_trace
from rig.waiting import eventually

pytestmark = pytest.mark.usefixtures("root")
STANDIN = TRAINTRACE.parent / "standin" / "libframework.so.0"
PYTORCH = Path(LIBRARIES_PYTHON).parents[1] / "lib" / "libtorch_cpu.so"
SINGLE = ("env", "TRAINTRACE_SINGLE_UPROBES=1")
SECRET = "a_name_of_the_job"

# Jobs wait for their probes, so that a busy machine cannot fail a test. The benchmark does not.
PRELUDE = f"""
import ctypes, os, sys, threading, time
sys.path[0] = {str(JOBS)!r}
from standin import await_probes, is_probed
SAVE = "_ZN6caffe29serialize19PyTorchStreamWriter14writeEndOfFileEv"
EXECUTE = "_ZN5torch8autograd6Engine7executeE"
def await_library(name, function):
    path = next(line.split()[-1] for line in open("/proc/self/maps") if name in line)
    await_probes(ctypes.CDLL(path)[function])
def cue():
    print("ready", flush=True)
    os.read(0, 1)
"""
TORCH = PRELUDE + """
import io, torch
from torch.utils.data import DataLoader
await_library("libtorch_cpu", SAVE)
model = torch.nn.Linear(4, 4)
samples = [torch.ones(4) for _ in range(11)]
def train(**options):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for batch in DataLoader(samples, batch_size=6, **options):
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
def save():
    torch.save(model, io.BytesIO())
"""
# Each case ends with a save, since PyTorch takes seconds to start.
CASES = {
    "plain": "train()",
    "forked": "train(num_workers=2, worker_init_fn=lambda _: await_probes())",
    "passes": """
        from torch.utils.checkpoint import checkpoint
        x = torch.ones(4, requires_grad=True)
        def deeper(levels):
            return list(map(deeper, [levels - 1])) if levels else model(x).sum().backward()
        for levels in 0, 1, 2, 5, 0:
            deeper(levels)
        twice = lambda x: checkpoint(model, x, use_reentrant=True) + 1
        checkpoint(twice, twice(x), use_reentrant=True).sum().backward()
        loss = model(x).sum()
        torch.autograd.grad(loss, x, retain_graph=True)
        loss.backward(retain_graph=True)
        list(map(lambda _: loss.backward(), [0]))
    """,
    "ranges": f"""
        class Batches(torch.utils.data.IterableDataset):
            def __iter__(self):
                for batch in DataLoader(samples[:2], batch_size=2):
                    with torch.profiler.record_function("{SECRET}"):
                        pass
                    yield batch
        with torch.profiler.record_function("{SECRET}"):
            next(iter(DataLoader(Batches(), batch_size=None)))
    """,
    "distributed": """
        torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0,
                                             world_size=1)
        torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))(samples[0])
        torch.distributed.destroy_process_group()
    """,
    "compiled": """
        eager, model = model, torch.compile(model, backend="aot_eager", fullgraph=True)
        train(drop_last=True)
        train(drop_last=True)
        model = eager
    """,
    "flood": """
        for i in range(20_000):
            torch.stack(samples[:3] if i % 1000 else samples)
    """,
}
STEP = ["zero_grad", "backward", "optimizer", "optimizer_end"]
EPOCH = ["fetch", "collate 6", "fetch_end", *STEP, "fetch", "collate 5", "fetch_end", *STEP,
         "fetch", "fetch_end"]
STANDIN_STEP = ["fetch workers", "collate 7", "fetch_end", "backward", *["backward nested"] * 3]


def job(source, *arguments, python=LIBRARIES_PYTHON, prelude=TORCH):
    return ["env", "GLOO_SOCKET_IFNAME=lo", python, "-B", "-c", prelude + textwrap.dedent(source),
            *arguments]


def standin_job(source):
    return job(source, python=JOB_PYTHON,
               prelude=PRELUDE + f"library = ctypes.CDLL({str(STANDIN)!r})\n")


def words(event):
    return " ".join([*event["flags"], *(str(event[key]) for key in ("length", "offset")
                                        if event[key])])


def calls(trace):
    events = sorted(trace.select("framework"), key=lambda event: event["start_ns"])
    return [words(event) for event in events if "probed" not in event["flags"]]


@pytest.fixture(scope="module")
def tour(traintrace, root, tmp_path_factory):
    path = tmp_path_factory.mktemp("frameworks") / "tour.ttr"
    source = "".join(textwrap.dedent(case) + "\nsave()\n" for case in CASES.values())
    traintrace.run("capture", "-o", path, "--", *job(source))
    return path


@pytest.fixture(scope="module")
def toured(traintrace, tour):
    return read_trace(traintrace, tour)


@pytest.fixture(scope="module")
def cases(toured):
    *parts, rest = ",".join(calls(toured)).split("save")
    assert len(parts) == len(CASES) and not rest
    return {name: part.strip(",").split(",") for name, part in zip(CASES, parts)}


def test_each_call_of_a_loop_is_one_event(cases, toured):
    assert cases["plain"] == EPOCH
    assert cases["distributed"] == ["forward"]
    assert {event["duration_ns"] for event in toured.select("framework")} == {0}
    probes = toured.header["framework_probes"]
    assert probes["pytorch"] == {"fetches": True, "fetch_ends": True} and "tensorflow" not in probes
    assert [(each["name"], each["missing"]) for each in probes["libraries"]] == [
        ("libtorch_cpu.so", [])]


def test_forked_workers_collate_after_they_are_said_to_be_probed(cases, toured):
    assert [call for call in cases["forked"] if "collate" not in call] == [
        "fetch workers", "fetch_end", *STEP] * 2 + ["fetch workers", "fetch_end"]
    by_thread = {}
    for event in toured.select("framework"):
        by_thread.setdefault(event["thread"], []).append(words(event))
    trainer, *others = by_thread.values()
    assert trainer[0] == "probed" and "probed" not in trainer[1:]
    assert sorted(seen for seen in others if seen != ["probed"]) == [
        ["probed", "collate 5"], ["probed", "collate 6"]]


def test_a_pass_is_nested_only_while_another_runs(cases):
    assert cases["passes"] == ["backward"] * 6 + ["backward nested"] * 3 + [
        "backward grad_only", "backward", "backward"]


def test_ranges_nest_and_unknown_ones_leave_nothing(cases, tour):
    assert cases["ranges"] == ["fetch", "fetch nested", "collate 2", "fetch_end nested",
                               "fetch_end"]
    assert commands.run(["sh", "-c", 'zstd -dc "$0" | cat - "$0" | grep -ac "$1"; :', tour,
                         SECRET]).stdout == "0\n"


def test_a_compiled_model_has_one_pass_a_step(cases):
    assert [call for call in cases["compiled"] if call != "backward grad_only"] == [
        "fetch", "collate 6", "fetch_end", *STEP, "fetch", "fetch_end"] * 2


def test_a_flood_of_stacks_is_thinned_and_spares_other_lengths(cases, toured):
    counts = Counter(cases["flood"])
    times = [event["start_ns"] for event in toured.select("framework", length=3)]
    assert counts["collate 11"] == 20
    assert 128 <= counts["collate 3"] <= 128 * (2 + (times[-1] - times[0]) // 100_000_000)
    assert counts.total() + toured.header["framework_probes"]["skipped_collations"] == 20_000


@pytest.mark.parametrize("options", [(), ("--exact",)])
def test_anonymize_keeps_the_calls(traintrace, tour, toured, out, options):
    traintrace.run("anonymize", tour, "-o", out, *options)
    copy, probes = read_trace(traintrace, out), toured.header["framework_probes"]
    assert list(map(words, copy.select("framework"))) == list(
        map(words, toured.select("framework")))
    assert copy.header["framework_probes"] == probes | {"libraries": [
        {key: probes["libraries"][0][key] for key in ("framework", "found", "missing")}]}


def test_anonymize_copies_no_text_of_the_probes(traintrace, tmp_path, out):
    traintrace.run("capture", "-o", out, "--no-framework", "--", "true")
    edit_header(out, out, lambda header: header.update(framework_probes={SECRET: 1, "libraries": [
        {"name": SECRET, "framework": SECRET, "found": [SECRET, "save", 1], "missing": SECRET}]}))
    traintrace.run("anonymize", out, "-o", tmp_path / "copy.ttr")
    assert read_trace(traintrace, tmp_path / "copy.ttr").header["framework_probes"] == {
        "libraries": [{"framework": None, "found": ["save"], "missing": []}]}


@pytest.mark.parametrize("options", [(), ("--no-framework",)])
def test_merge_keeps_the_calls_and_claims_what_all_hosts_saw(traintrace, tmp_path, out, options):
    parts = [tmp_path / "a.ttr", tmp_path / "b.ttr"]
    source = "await_probes(library[EXECUTE]); library.standin_train(7)"
    traintrace.run("capture", "-o", parts[0], "--", *standin_job(source))
    traintrace.run("capture", "-o", parts[1], *options, "--",
                   *standin_job("" if options else source))
    traintrace.run("merge", *parts, "-o", out, "--wall-clock")
    merged = read_trace(traintrace, out)
    assert Counter(calls(merged)) == Counter(STANDIN_STEP * (1 if options else 2))
    assert merged.header["framework_probes"] == read_trace(
        traintrace, parts[0]).header["framework_probes"] | {
            "pytorch": {"fetches": not options, "fetch_ends": not options}}


def test_a_stripped_library_gives_all_but_the_ends(capture, traintrace, tmp_path):
    stripped = tmp_path / PYTORCH.name
    commands.run(["strip", "-o", stripped, PYTORCH])
    try:
        trace = capture(["env", f"LD_LIBRARY_PATH={PYTORCH.parent}", f"LD_PRELOAD={stripped}",
                         *job("train()")])
        check = traintrace.json("doctor", "--library", stripped)["capture"][-1]
    finally:
        stripped.unlink()
    assert calls(trace) == [call for call in EPOCH if "_end" not in call]
    probes = trace.header["framework_probes"]
    assert probes["pytorch"] == {"fetches": True, "fetch_ends": False}
    assert probes["libraries"][0]["missing"] == ["fetch_end", "optimizer_end"]
    assert not check["ok"] and check["detail"].endswith("lacks fetch_end, optimizer_end")


def test_debians_pytorch_gives_passes_and_batches_of_spawned_workers(capture):
    trace = capture(job("""
        train(num_workers=1, multiprocessing_context="spawn")
        save()
    """, python="/usr/bin/python3"))
    assert Counter(calls(trace)) == {"collate 6": 1, "collate 5": 1, "backward": 2, "save": 1}
    probes = trace.header["framework_probes"]
    assert probes["pytorch"] == {"fetches": False, "fetch_ends": False}
    assert probes["libraries"][0]["found"] == ["backward", "collate", "save"]


def test_tf_data_numbers_its_iterators(capture):
    trace = capture(job("""
        import tensorflow as tf
        await_library("libtensorflow_cc", "_ZN10tensorflow4data16IteratorResource22SetIterator"
                      "FromDatasetEPNS_15OpKernelContextEPKNS0_11DatasetBaseE")
        batches = tf.data.Dataset.range(4).batch(2)
        list(zip(batches, batches))
    """, python=TENSORFLOW_PYTHON, prelude=PRELUDE))
    assert calls(trace) == ["iterator tensorflow 1", "iterator tensorflow 2"] + [
        f"{call} tensorflow {number}" for number in (1, 2, 1, 2, 1)
        for call in ("fetch", "fetch_end")]
    assert trace.header["framework_probes"]["tensorflow"] == {"fetches": True, "fetch_ends": True}


def test_an_iterator_is_told_where_a_status_comes_in_a_register(capture, tmp_path):
    name = "_ZN10tensorflow4data16IteratorResource7GetNextE"
    (tmp_path / "tf.c").write_text(f"long {name}(void *iterator, void *context) {{ return 0; }}")
    commands.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "tf.so", tmp_path / "tf.c"])
    trace = capture(standin_job(f"""
        get_next = ctypes.CDLL({str(tmp_path / "tf.so")!r})["{name}"]
        await_probes(get_next)
        for context, iterator in enumerate([800, 900, 800]):
            get_next(iterator, context)
    """))
    assert calls(trace) == [f"fetch tensorflow {number}" for number in (1, 2, 1)]


def test_an_old_pytorch_with_its_symbols_gives_its_ranges(capture, tmp_path):
    folder = JOBS.parent / "standin"
    source = (folder / "framework.c").read_text()
    for new, old in (("25record_function_enter_new", "L28record_function_enter_legacy"),
                     ("L24record_function_exit_new", "L27record_function_exit_legacy"),
                     ("28scaled_dot", "29_scaled_dot")):
        source = source.replace(new, old)
    (tmp_path / "old.c").write_text(source)
    commands.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-I", folder, "-o",
                  tmp_path / "old.so", tmp_path / "old.c"])
    trace = capture(job("""
        library = ctypes.CDLL(sys.argv[1])
        await_probes(library[EXECUTE])
        library.standin_train(7)
    """, tmp_path / "old.so", python=JOB_PYTHON, prelude=PRELUDE))
    assert calls(trace) == STANDIN_STEP


def test_a_library_with_no_known_function_is_stated(capture, tmp_path):
    shutil.copy(STANDIN.with_name("libcufile.so.0"), tmp_path / PYTORCH.name)
    trace = capture(job("ctypes.CDLL(sys.argv[2]).cuInit(0)\n"
                        "await_probes(ctypes.CDLL(sys.argv[1]).cuFileRead)",
                        tmp_path / PYTORCH.name, STANDIN.with_name("libcuda.so.1"),
                        python=JOB_PYTHON, prelude=PRELUDE))
    [library] = trace.header["framework_probes"]["libraries"]
    assert not trace.select("framework") and not library["found"] and len(library["missing"]) == 9


def test_no_framework_leaves_the_library_alone(capture):
    trace = capture(standin_job("""
        from standin import Accelerator
        Accelerator(probed=True)
        assert not is_probed(library[EXECUTE])
        library.standin_train(7)
    """), "--no-framework")
    assert not trace.select("framework") and "framework_probes" not in trace.header


# It loads CUDA's libraries as a lazy import would, and a file of code after them. Once that has its
# probe, CUDA's would be there too.
WORKER = f"""
cuda = ctypes.CDLL({str(STANDIN.with_name("libcuda.so.1"))!r})
nccl = ctypes.CDLL({str(STANDIN.with_name("libnccl.so.2"))!r})
await_probes(ctypes.CDLL(sys.argv[1])[EXECUTE], library[EXECUTE])
library.standin_train(7)
cuda.cuCtxSynchronize()
os._exit(is_probed(nccl.ncclAllReduce))
"""


@pytest.mark.parametrize("launcher", [(), SINGLE], ids=["multi", "single"])
def test_workers_get_the_frameworks_probes_alone(traintrace, capture, tmp_path, launcher):
    trainer = standin_job("""
        import subprocess
        from standin import Accelerator
        def fork():
            os.fork() or exec(sys.argv[2])
            assert not os.wait()[1]
        gpu = Accelerator(probed=True)
        fork()
        gpu.copy_out(1)
        fork()
        subprocess.run(sys.argv[3:], check=True)
    """)
    late = shutil.copy(STANDIN, tmp_path)
    trace = capture([*trainer, late, WORKER, *standin_job(WORKER), late],
                    program=replace(traintrace, launcher=launcher))
    assert calls(trace) == STANDIN_STEP * 3
    assert [event["length"] for event in trace.select("accelerator")] == [1]


def test_a_running_jobs_worker_gets_the_frameworks_probes_alone(traintrace, out, tmp_path):
    with waiting([*standin_job("""
        from standin import Accelerator
        gpu = Accelerator()
        os.fork() or cue() or exec(sys.argv[2])
        assert not os.wait()[1]
        gpu.copy_out(1)
    """), shutil.copy(STANDIN, tmp_path), WORKER]) as process, \
            attached(traintrace, out, "--pid", process.pid) as tracer:
        process.finish()
        tracer.finish()
    trace = read_trace(traintrace, out)
    assert calls(trace) == STANDIN_STEP
    assert [event["length"] for event in trace.select("accelerator")] == [1]


@pytest.mark.parametrize("scope", ["--pid", "--cgroup"])
def test_a_running_job_is_probed_and_its_neighbour_is_not(traintrace, out, scope):
    with cgroup_under(hierarchy("cgroup2")) as cgroup, \
            waiting(standin_job("cue(); assert not is_probed(library[EXECUTE])")) as neighbour, \
            waiting(inside(cgroup, standin_job("""
                cue()
                await_probes(library[EXECUTE])
                library.standin_train(7)
                cue()
                assert not is_probed(library[EXECUTE])
            """))) as process, \
            attached(traintrace, out, scope, process.pid if scope == "--pid" else cgroup) as tracer:
        process.go()
        process.ready()
        neighbour.finish()
        tracer.finish(send=15)
        eventually(lambda: not holders(out))
        process.finish()
    trace = read_trace(traintrace, out)
    assert calls(trace) == STANDIN_STEP and len(trace.select("framework", flags=["probed"])) == 1


@pytest.mark.parametrize("scope, workers", [("--pid", 0), ("--cgroup", 2)])
def test_a_running_job_has_every_step_of_the_window(traintrace, out, tmp_path, scope, workers):
    data = tmp_path / "data"
    data.write_bytes(bytes(16))
    source = f"""
        import select, torch
        class Samples:
            def __len__(self):
                return 10**6
            def __getitem__(self, _):
                return torch.tensor(list(os.pread(file, 4, 0)), dtype=torch.float)
        file, model, times = os.open(sys.argv[1], os.O_RDONLY), torch.nn.Linear(4, 4), []
        for batch in torch.utils.data.DataLoader(Samples(), batch_size=6, num_workers={workers}):
            loss, before_ns = model(batch).sum(), time.time_ns()
            loss.backward()
            times.append((before_ns, time.time_ns()))
            if len(times) == 3:
                print("ready", flush=True)
            if select.select([0], [], [], 0.01)[0]:
                break
        open(sys.argv[1] + ".log", "w").write(str(times))
    """
    with cgroup_under(hierarchy("cgroup2")) as cgroup, \
            waiting(inside(cgroup, job(source, data, prelude=PRELUDE))) as process:
        traintrace.run("capture", "-o", out, "--duration", "500ms",
                       scope, process.pid if scope == "--pid" else cgroup)
        process.finish()
    trace = read_trace(traintrace, out)
    origin_ns, window_ns = trace.header["started_unix_ns"], 500_000_000
    logged = [(before - origin_ns, after - origin_ns)
              for before, after in ast.literal_eval((tmp_path / "data.log").read_text())]
    passes = [event["start_ns"] for event in trace.select("framework", flags=["backward"])]
    inside_window = [span for span in logged if 0 <= span[0] and span[1] < window_ns]
    assert inside_window
    assert [sum(before <= ns <= after for ns in passes) for before, after in inside_window] == [
        1] * len(inside_window)
    assert all(any(before <= ns <= after for before, after in logged) for ns in passes)
    probed = trace.select("framework", flags=["probed"])
    assert [event["start_ns"] for event in probed] == [0] * (1 + workers)
    assert trace.select("read", file=trace.files_at(data)[0]["id"])


def holders(trace):
    """The tracer of this trace, and the process that it may leave to remove its probes."""
    return commands.run(["sh", "-c", 'pgrep -f "^[^ ]*traintrace capture -o $0"; :', trace]).stdout


@pytest.mark.parametrize("launcher", [(), SINGLE])
def test_many_workers_are_probed_and_no_process_stays_behind(traintrace, out, launcher):
    program = replace(traintrace, launcher=launcher)
    with waiting([*program.launcher, program.path, "capture", "-o", out, "--", *standin_job("""
        await_probes(library[EXECUTE])
        gate, opener = os.pipe()
        done, report = os.pipe()
        for _ in range(16):
            if not os.fork():
                os.close(opener)
                await_probes()
                library.standin_train(7)
                os.write(report, b"x")
                os.read(gate, 1)
                os._exit(0)
            os.read(done, 1)
        cue()
    """)]) as tracer:
        tracer.finish()
    eventually(lambda: not holders(out), timeout_s=120)
    assert calls(read_trace(traintrace, out)) == STANDIN_STEP * 16


@pytest.mark.parametrize("workers", [0, 2])
def test_debians_pytorch_has_its_steps_found(traintrace, root, tmp_path, workers):
    for index in range(96):
        (tmp_path / f"{index}.bin").write_bytes(bytes(50_000))
    traintrace.run("capture", "-o", tmp_path / "old.ttr", "--", *job("""
        from torch.utils.checkpoint import checkpoint
        class Files:
            def __len__(self):
                return 96
            def __getitem__(self, index):
                with open(f"{sys.argv[1]}/{index}.bin", "rb") as file:
                    return torch.tensor(list(file.read()[:4]), dtype=torch.float)
        loader = DataLoader(Files(), 4, shuffle=True, num_workers=int(sys.argv[2]),
                            worker_init_fn=lambda _: await_probes())
        for _ in range(2):
            for batch in loader:
                time.sleep(0.02)
                branches = [checkpoint(model, model(batch)) for _ in range(3)]
                torch.stack(branches).sum().backward()
    """, tmp_path, str(workers), python="/usr/bin/python3"))
    found = traintrace.json("analyze", tmp_path / "old.ttr")["workload"]
    keys = ("step_source", "steps", "epochs", "batch_size", "workers_per_rank")
    assert [found[key] for key in keys] == ["framework", 48, 2, 4, workers]
