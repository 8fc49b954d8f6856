"""Every way to do file I/O is recorded, in its true amount and place."""

import os
import subprocess
from pathlib import Path

import pytest

from rig.capturing import cold_file, python, spans
from rig.traces import edit_header

pytestmark = pytest.mark.usefixtures("root")
PAGE = os.sysconf("SC_PAGESIZE")
AMOUNT = 16 << 20
QUEUED = "--iodepth=16 --rw=randread"
ENGINES = [
    "sync", "psync", "vsync", "pvsync2 --direct=1", "posixaio --iodepth=4", "splice",
    f"libaio {QUEUED}",
    f"libaio {QUEUED} --direct=1 --iodepth_batch=8",
    f"libaio {QUEUED} --direct=1 --userspace_reap --iodepth_batch_complete_min=0",
    f"io_uring {QUEUED}",
    f"io_uring {QUEUED} --direct=1 --nonvectored=0",
    f"io_uring {QUEUED} --force_async=1",
    f"io_uring {QUEUED} --direct=1 --registerfiles --fixedbufs",
    f"io_uring {QUEUED} --direct=1 --registerfiles --sqthread_poll=1",
    "mmap", "mmap --rw=randread", "mmap --fadvise_hint=0",
]


@pytest.fixture
def data(fast_drive, folder):
    return cold_file(fast_drive, folder, AMOUNT)


def mapped_bytes(trace, path):
    return sum(event["result"] for event in trace.select("fault", path=str(path)))


@pytest.mark.parametrize("engine", ENGINES)
def test_fio_reads_its_amount(traintrace, capture, out, fast_drive, data, engine):
    before = fast_drive.counters()
    capture(["fio", "--name=job", f"--filename={data}", "--bs=16k", "--minimal",
             *f"--ioengine={engine}".split()])
    counted = fast_drive.counters() - before
    report = traintrace.json("analyze", out, "--path", fast_drive.path)
    assert report["file_io"]["read_bytes"] == pytest.approx(
        AMOUNT, rel=0.05 if engine.startswith("mmap") else 0)
    assert counted.read_bytes >= AMOUNT
    assert report["block_io"]["read_bytes"] == pytest.approx(counted.read_bytes, rel=0.01)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("paths") / "job"
    subprocess.run(["cc", "-static", "-D_GNU_SOURCE", "-o", path,
                    Path(__file__).with_name("paths_job.c"), "-luring"], check=True)
    return path


def test_completions_that_overflow_are_recorded_or_lost(traintrace, capture, out, data, program):
    recorded = capture([program, data, 100]).select("read", path=str(data))
    assert len(recorded) + traintrace.json("verify", out)["lost_events"] == 100


def test_a_static_program_with_linked_and_unreaped_requests(capture, data, program):
    events = [event for event in capture([program, data]).events if event.get("path") == str(data)]
    assert [event["kind"] for event in events] == [
        "open", "read", "read", "write", "sync", "advise", "close", "open", "read"]
    assert spans(events[1:4] + events[5:6] + events[8:]) == [
        (0, 100, 100), (100, 30, 30), (7000, 50, 50), (4096, 8192, 0), (9000, 300, 300)]
    assert len({event["thread"] for event in events}) == 1


def test_threads_that_fault_at_once_count_their_own_pages(capture, fast_drive, folder):
    # The threads share a counter, and a few faults at the same instant are miscounted. In a run of
    # milliseconds, one spell of those can be several percent.
    size_bytes = 8 * AMOUNT
    data = cold_file(fast_drive, folder, size_bytes)
    data.read_bytes()
    trace = capture(["fio", "--name=job", f"--filename={data}", "--ioengine=mmap", "--thread",
                     "--numjobs=4", "--invalidate=0", "--minimal"])
    assert mapped_bytes(trace, data) == pytest.approx(4 * size_bytes, rel=0.05)


@pytest.mark.parametrize("access", ["ACCESS_READ", "ACCESS_COPY"])
@pytest.mark.parametrize("cached", [False, True])
def test_faults_of_several_processes_sum_to_what_they_touch(capture, data, access, cached):
    if cached:
        data.read_bytes()
    trace = capture(python(f"""
        child = os.fork()
        memory = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 0, access=mmap.{access})
        memory[::mmap.PAGESIZE]
        child and os.wait()
    """, data))
    assert mapped_bytes(trace, data) == pytest.approx(2 * AMOUNT, rel=0.05)
    assert {event["path"] for event in trace.select("fault") if ".so" in event["path"]} <= {
        "/etc/ld.so.cache"}


def test_faults_cover_the_wait_for_the_drive(capture, latency_drive):
    with latency_drive(0.02) as drive:
        path = cold_file(drive, drive.path, AMOUNT // 4)
        trace = capture(python("""
            memory = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 0, access=mmap.ACCESS_READ)
            memory[::mmap.PAGESIZE]
        """, path))
    faults = trace.select("fault", path=str(path))
    gaps_ns = [later["start_ns"] - earlier["start_ns"] - earlier["duration_ns"]
               for earlier, later in zip(faults, faults[1:])]
    assert sum(event["duration_ns"] for event in faults) > max(20e6, sum(gaps_ns))
    assert min(gaps_ns) >= 0


def test_advice_and_population_are_in_file_offsets(capture, data):
    trace = capture(python("""
        fd, page = os.open(sys.argv[1], os.O_RDONLY), mmap.PAGESIZE
        memory = mmap.mmap(fd, 8 * page, access=mmap.ACCESS_READ, offset=4 * page)
        memory.madvise(mmap.MADV_RANDOM, page, 2 * page)
        memory[page + 5]
        mmap.mmap(fd, 3 * page, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ,
                  offset=64 * page)
    """, data))
    assert spans(trace.select("advise", path=str(data))) == [(5 * PAGE, 2 * PAGE, 0)]
    assert spans(trace.select("fault", path=str(data))) == [
        (5 * PAGE, 0, PAGE), (64 * PAGE, 0, 3 * PAGE)]


@pytest.mark.parametrize("stated_bytes, read_bytes", [(64 << 10, 64 << 10), (1 << 40, PAGE)])
def test_a_replayed_fault_reads_a_page_of_the_captured_host(traintrace, capture, out, fast_drive,
                                                            data, stated_bytes, read_bytes):
    capture(python("""
        memory = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 0, access=mmap.ACCESS_READ)
        memory.madvise(mmap.MADV_RANDOM)
        memory[::128 << 10]
    """, data))
    other = edit_header(out, out.with_name("other.ttr"),
                        lambda header: header["host"].update(page_bytes=stated_bytes))
    faults = AMOUNT // (128 << 10)
    for target in (fast_drive.path, "sim:bandwidth=1GB/s"):
        result = traintrace.json("replay", other, "--path", data.parent, "--target", target,
                                 "--pace", "max")
        assert result["device_read_bytes"] == pytest.approx(faults * read_bytes, rel=0.1)
        assert result["device_read_ops"] == pytest.approx(faults, rel=0.1)


def test_a_mapping_that_only_the_kernel_touches(capture, data):
    trace = capture(python("""
        memory = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 0, access=mmap.ACCESS_READ)
        os.write(os.open(sys.argv[1] + ".copy", os.O_WRONLY | os.O_CREAT), memory)
    """, data))
    assert mapped_bytes(trace, data) == pytest.approx(AMOUNT, rel=0.05)


@pytest.mark.parametrize("moved", [False, True], ids=["mmap", "mremap"])
def test_a_file_that_takes_the_place_of_plain_memory(capture, data, moved):
    trace = capture(python(f"""
        from ctypes import CDLL, c_long, string_at
        libc, FIXED = CDLL(None), 0x10
        PLAIN = mmap.MAP_PRIVATE | mmap.MAP_ANON
        libc.mmap.restype = c_long
        size, fd = c_long({AMOUNT}), os.open(sys.argv[1], os.O_RDONLY)
        file = c_long(libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, fd, None))
        plain = c_long(libc.mmap(None, size, mmap.PROT_READ, PLAIN, -1, None))
        for _ in range(20):  # until nothing else faults in between
            libc.mmap(plain, size, mmap.PROT_READ, PLAIN | FIXED, -1, None)
            string_at(plain.value, 1)
            if {moved}:
                libc.mremap(file, size, size, 3, plain)
            else:
                libc.mmap(plain, size, mmap.PROT_READ, mmap.MAP_SHARED | FIXED, fd, None)
            string_at(plain.value, 1)
            libc.mmap(file, size, mmap.PROT_READ, mmap.MAP_SHARED | FIXED, fd, None)
    """, data))
    assert len(trace.select("fault", path=str(data), offset=0)) >= 20


def test_shared_memory_is_not_data(capture):
    path = f"/dev/shm/traintrace-test-{os.getpid()}"
    trace = capture(python("""
        for fd in os.open(sys.argv[1], os.O_RDWR | os.O_CREAT), os.memfd_create("tensor"):
            os.ftruncate(fd, 1 << 20)
            mmap.mmap(fd, 0).write(bytes(1 << 20))
        os.unlink(sys.argv[1])
    """, path))
    assert trace.select("map", path=path)
    assert not [event for event in trace.select("fault") if trace.files[event["file"]]["in_memory"]]


def test_each_side_of_a_splice_counts_once(capture, data):
    copy = data.with_name("copy")
    trace = capture(python("""
        source = os.open(sys.argv[1], os.O_RDONLY)
        target = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
        os.sendfile(target, source, 500, 100)
        os.copy_file_range(source, target, 200, None, 1000)
        near, far = os.pipe()
        os.splice(source, far, 300)
        os.splice(near, target, 300)
    """, data, copy))
    assert spans(trace.select("read", path=str(data))) == [
        (500, 100, 100), (0, 200, 200), (200, 300, 300)]
    assert spans(trace.select("write", path=str(copy))) == [
        (0, 100, 100), (1000, 200, 200), (100, 300, 300)]


def test_listing_and_changes(capture, folder):
    trace = capture(python("""
        os.chdir(sys.argv[1])
        fd = os.open("draft", os.O_WRONLY | os.O_CREAT)
        os.posix_fallocate(fd, 4096, 8192)
        os.ftruncate(fd, 100)
        os.close(fd)
        os.rename("draft", "final")
        os.truncate("final", 50)
        os.mkdir("other")
        os.rename("other", "another")
        os.rmdir("another")
        os.unlink("final")
        os.listdir(".")
    """, folder))
    assert spans(trace.select("allocate")) == [(4096, 8192, 0)]
    assert spans(trace.select("truncate")) == [(0, 100, 0), (0, 50, 0)]
    [file] = trace.files_at(folder / "final")
    assert [event.get("file") for event in trace.select("rename") + trace.select("unlink")] == [
        file["id"], None, None, file["id"]]
    listings = trace.select("list", path=str(folder))
    assert [event["result"] > 0 for event in listings] == [True, False]


def test_a_wait_that_is_stopped_and_continued_goes_on(capture):
    trace = capture(["sh", "-c", "sleep 0.6 & sleep 0.2; kill -STOP $!; sleep 0.1; kill -CONT $!; "
                    "wait"])
    sleeps = [event for event in trace.select("wait")
              if trace.threads[event["thread"]]["name"] == "sleep"]
    assert sum(event["result"] == 0 for event in sleeps) == 3
