"""What capture records of small jobs whose I/O is known exactly, and how it treats the job."""

import errno
import os
import signal
import subprocess
import time

import pytest

from rig import commands, drives
from rig.capturing import cold_file, python, spans, waiting
from rig.traces import read_trace
from rig.waiting import eventually

pytestmark = pytest.mark.usefixtures("root")
MIB = 1 << 20


def running(traintrace, out, source):
    """The tracer of a job that has reached its cue."""
    return waiting([traintrace.path, "capture", "-o", out, "--", *python(source)])


def test_reads_have_true_offsets(capture, fast_drive, folder):
    path = cold_file(fast_drive, folder, 10_000)
    trace = capture(python("""
        fd = os.open(sys.argv[1], os.O_RDONLY)
        os.read(fd, 100)
        os.pread(fd, 50, 7000)
        os.readv(fd, [bytearray(10), bytearray(20)])
        os.preadv(fd, [bytearray(5), bytearray(6)], 300)
        os.preadv(fd, [bytearray(8)], -1, os.RWF_HIPRI)
        os.lseek(fd, 9990, os.SEEK_SET)
        os.read(fd, 4096)
    """, path))
    assert spans(trace.select("read", path=str(path))) == [
        (0, 100, 100), (7000, 50, 50), (100, 30, 30), (300, 11, 11), (130, 8, 8), (9990, 4096, 10)]
    [file] = trace.files_at(path)
    assert (file["size_bytes"], file["inode"]) == (10_000, path.stat().st_ino)
    assert trace.drives[file["drive"]]["name"] == fast_drive.device.name


def test_appends_land_at_the_end_and_the_file_grows(capture, folder):
    path = folder / "log"
    path.write_bytes(b"x" * 1000)
    trace = capture(python("""
        fd = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND)
        os.write(fd, b"a" * 10)
        os.pwrite(fd, b"b" * 20, 0)
        os.writev(fd, [b"c", b"dd"])
        os.close(fd)
    """, path))
    assert spans(trace.select("write", path=str(path))) == [
        (1000, 10, 10), (1010, 20, 20), (1030, 3, 3)]
    assert [file["size_bytes"] for file in trace.files_at(path)] == [1033]


def test_calls_that_move_no_data(capture, folder):
    path = folder / "file"
    trace = capture(python("""
        fd = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT)
        os.ftruncate(fd, 8192)
        os.fstat(fd)
        os.fdatasync(fd)
        os.posix_fadvise(fd, 4096, 100, os.POSIX_FADV_WILLNEED)
        mapping = mmap.mmap(fd, 4096, offset=4096)
        os.close(fd)
        os.open(sys.argv[1] + ".absent", os.O_WRONLY)
    """, path), status=1)
    [file] = trace.files_at(path)
    first = {kind: trace.select(kind, file=file["id"])[0]
             for kind in ("open", "stat", "sync", "advise", "map", "close")}
    assert first["open"]["flags"] == ["read", "write", "create"]
    assert first["sync"]["flags"] == ["data_only"]
    assert spans([first["advise"], first["map"]]) == [(4096, 100, 0), (4096, 4096, 0)]
    assert len(trace.select("open", file=None, flags=["write"], result=-errno.ENOENT)) == 1


def test_children_and_threads_share_an_inherited_descriptor(capture, fast_drive, folder):
    path = cold_file(fast_drive, folder, MIB)
    trace = capture(["sh", "-c", 'exec "$@" 7<"$0"', path, *python("""
        def read(part):
            for block in range(64):
                os.pread(7, 4096, (part * 64 + block) * 4096)
        child = os.fork()
        thread = threading.Thread(target=read, args=(0 if child else 1,))
        thread.start()
        read(2 if child else 3)
        thread.join()
        os.wait() if child else os.kill(os.getpid(), signal.SIGKILL)
    """)])
    reads = trace.select("read", path=str(path))
    assert sorted(spans(reads)) == [(at, 4096, 4096) for at in range(0, MIB, 4096)]
    family = sorted((thread["process"], thread["parent"] or 0) for thread in trace.threads.values())
    child = family[-1][0]
    assert family == [(1, 0), (1, 1), (child, 1), (child, child)]
    for kind in ("start", "read", "cpu", "exit"):
        assert {event["thread"] for event in trace.select(kind)} == set(trace.threads)


def test_a_reused_inode_is_another_file_and_a_renamed_one_is_not(capture, folder):
    trace = capture(["sh", "-c", 'cd "$0"; echo 1 >a; rm a; echo 22 >b; mv b c; cat c', folder])
    assert [len(trace.files_at(folder / name)) for name in "abc"] == [1, 0, 1]


def test_pseudo_files_are_left_out_and_memory_is_marked(capture):
    trace = capture(python("""
        open("/proc/self/status").read()
        open("/dev/zero", "rb").read(1)
        os.write(os.memfd_create("scratch"), b"x")
    """))
    assert not [file for file in trace.files.values() if file["path"].startswith(("/proc", "/dev"))]
    assert [file["in_memory"] for file in trace.files_at("/memfd:scratch")] == [True]


def test_a_path_that_is_too_long_keeps_its_end(capture, folder):
    trace = capture(python("""
        os.chdir(sys.argv[1])
        for _ in range(30):
            os.mkdir("d" * 200)
            os.chdir("d" * 200)
        open("leaf", "w").close()
    """, folder))
    [path] = [file["path"] for file in trace.files.values() if file["path"].endswith("d/leaf")]
    assert path.startswith(".../ddd")


def assert_block_reads_match(capture, drive, program, *dd_options):
    path = cold_file(drive, drive.path, 8 * MIB)
    before = drive.counters()
    trace = capture(["dd", f"if={path}", "of=/dev/null", "bs=4M", *dd_options], program=program)
    counted = drive.counters() - before
    [file] = trace.files_at(path)
    reads = trace.select("block_read", drive=file["drive"])
    assert counted.read_bytes >= 8 * MIB
    assert sum(read["length"] for read in reads) == counted.read_bytes
    assert len(reads) == counted.read_ops


@pytest.mark.parametrize("options", [(), ("iflag=direct",)], ids=["buffered", "direct"])
class TestBlockReadsMatchTheDrivesCounter:
    def test_on_a_fast_drive(self, capture, traintrace, loop_devices, options):
        with drives.fast_drive(64 * MIB) as drive:
            assert_block_reads_match(capture, drive, traintrace, *options)

    def test_when_a_cgroup_holds_them_back(self, capture, traintrace, bandwidth_drive, options):
        with bandwidth_drive(20 * MIB, 64 * MIB) as drive:
            assert_block_reads_match(capture, drive, traintrace.on(drive), *options)


def test_a_request_that_is_not_seen_to_complete_still_counts(capture, latency_drive):
    with latency_drive(0, 8 * MIB) as drive:
        path = cold_file(drive, drive.path, 65536)
        drive.set_latency(2)
        trace = capture(python("""
            os.posix_fadvise(os.open(sys.argv[1], os.O_RDONLY), 0, 0, os.POSIX_FADV_WILLNEED)
        """, path))
        drive.set_latency(0)
    reads = trace.select("block_read", drive=trace.files_at(path)[0]["drive"])
    assert sum(read["length"] for read in reads if "metadata" not in read["flags"]) == 65536


def test_synced_writes_reach_the_drive_with_a_flush(capture, fast_drive, folder):
    path = folder / "out"
    trace = capture(["dd", "if=/dev/zero", f"of={path}", "bs=1M", "count=2", "conv=fsync"])
    drive = trace.files_at(path)[0]["drive"]
    writes = trace.select("block_write", drive=drive)
    assert sum(write["length"] for write in writes if "metadata" not in write["flags"]) >= 2 * MIB
    assert trace.select("block_flush", drive=drive)


def test_a_loop_devices_backing_reads_are_not_the_jobs(capture, fast_drive, folder):
    backing = cold_file(fast_drive, folder, 4 * MIB)
    device = commands.run(["losetup", "-f", "--show", "--direct-io=on", backing]).stdout.strip()
    try:
        trace = capture(["dd", f"if={device}", "of=/dev/null", "bs=1M", "iflag=direct"])
    finally:
        commands.run(["losetup", "--detach", device])
    [file] = trace.files_at(device)
    assert (file["file_type"], file["size_bytes"]) == ("device", 4 * MIB)
    reads = trace.select("block_read", drive=file["drive"])
    assert sum(read["length"] for read in reads) == 4 * MIB
    assert fast_drive.device.name not in [drive["name"] for drive in trace.drives.values()]


AWAIT_SLEEP = """
        def await_sleep(tid, function):
            while function not in open(f"/proc/{tid}/wchan").read():
                pass
"""


def test_a_hand_off_has_its_pipe_its_lengths_and_its_waker(capture):
    trace = capture(python(AWAIT_SLEEP + """
        out, into = os.pipe()
        if not os.fork():
            await_sleep(os.getppid(), "poll")
            os.write(into, b"x" * 104)
            os._exit(0)
        poll = select.poll()
        poll.register(out, select.POLLIN)
        poll.poll()
        os.read(out, 4)
        os.read(out, 500)
        poll.poll(0)
        os.wait()
    """))
    [send] = trace.select("send", thread=2)
    pipe = send["offset"]
    assert spans([send, *trace.select("receive")]) == [
        (pipe, 104, 104), (pipe, 4, 4), (pipe, 500, 100)]
    slept, idle = trace.select("wait", offset=pipe, flags=["poll"])
    assert (slept["waker"], slept["result"]) == (2, 1)
    assert 0 < slept["length"] <= slept["duration_ns"] + 200
    assert (idle["waker"], idle["length"], idle["result"]) == (None, 0, 0)


def test_socket_traffic_counts_each_byte_once(capture):
    trace = capture(python("""
        left, right = socket.socketpair()
        left.sendmsg([b"abc", b"de"])
        right.recv(5, socket.MSG_PEEK)
        right.recv(2)
        right.recvmsg(64)
    """))
    assert [span[1:] for span in spans(trace.select("send") + trace.select("receive"))] == [
        (5, 5), (2, 2), (64, 3)]


def test_empty_polls_of_a_socket_are_no_events_but_a_wait_that_gave_up_is(capture):
    trace = capture(python("""
        import contextlib, struct
        left, right = socket.socketpair()
        def tries(*calls):
            for call in calls:
                with contextlib.suppress(BlockingIOError):
                    call()
        tries(lambda: right.recv(1, socket.MSG_DONTWAIT),
              lambda: right.recvmsg(2, 0, socket.MSG_DONTWAIT))
        right.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 1000))
        tries(lambda: right.recv(3))
        right.setblocking(False)
        tries(lambda: right.recv(4), lambda: os.read(right.fileno(), 5))
        left.send(bytes(1 << 24), socket.MSG_DONTWAIT)
        tries(lambda: left.send(b"x", socket.MSG_DONTWAIT),
              lambda: left.sendmsg([b"x"], [], socket.MSG_DONTWAIT))
        right.recv(6, socket.MSG_DONTWAIT)
    """))
    assert [span[1:] for span in spans(trace.select("receive"))] == [(3, -errno.EAGAIN), (6, 6)]
    assert [event["length"] for event in trace.select("send")] == [1 << 24]


def test_a_lock_has_a_waker_and_a_timer_that_interrupts_the_job_has_none(capture):
    trace = capture(python(AWAIT_SLEEP + """
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        spinner = os.fork()
        while not spinner:
            pass
        for _ in range(20):
            time.sleep(0.001)
        os.kill(spinner, signal.SIGKILL)
        lock = threading.Lock()
        lock.acquire()
        waiter = threading.Thread(target=lock.acquire)
        waiter.start()
        await_sleep(waiter.native_id, "futex")
        lock.release()
        waiter.join()
    """))
    assert [sleep["waker"] for sleep in trace.select("wait", flags=["sleep"])] == [None] * 20
    futexes = trace.select("wait", flags=["futex"])
    assert (3, 1) in [(wait["thread"], wait["waker"]) for wait in futexes]
    assert all(wait["length"] > 0 and wait["offset"] < 1 << 32 for wait in futexes)


def test_recorded_and_lost_cover_what_a_tiny_ring_was_sent(capture, traintrace, out, folder):
    trace = capture(python("""
        for size in range(1, 301):
            fd = os.open(f"{sys.argv[1]}/{size}", os.O_RDWR | os.O_CREAT)
            for _ in range(100):
                os.pread(fd, size, 0)
            os.close(fd)
            time.sleep(0.001)
    """, folder), "--ring-size", "4k")
    reads = [read for read in trace.select("read") if read["path"].startswith(str(folder))]
    assert 0 < len(reads) < 30_000 <= len(reads) + traintrace.json("verify", out)["lost_events"]
    assert all(read["path"] == f"{folder}/{read['length']}" for read in reads)


def test_the_header_names_the_job_but_not_its_arguments(capture):
    header = capture(["/bin/true", "hunter2"], "-g", "A100").header
    assert (header["source"], header["command"], header["accelerator"]) == (
        "capture", "true", "a100")
    assert "sys_enter" in header["capture"]["probes"] and "hunter2" not in str(header)


def test_ids_are_those_of_the_tracers_pid_namespace(traintrace, out):
    job = commands.run(["unshare", "--pid", "--fork", "--mount-proc", traintrace.path, "capture",
                        "-o", out, "--", "sh", "-c", "echo $$"])
    assert read_trace(traintrace, out).threads[1]["pid"] == int(job.stdout)


def test_the_job_starts_as_it_would_have(traintrace, out):
    job = ["sh", "-c", "grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; env"]
    assert traintrace.run("capture", "-o", out, "--", *job).stdout == commands.run(job).stdout


@pytest.mark.parametrize("script, status", [("exit 42", 42), ("kill -KILL $$", 137),
                                            ("ulimit -c 0; kill -SEGV $$", 139)])
def test_the_jobs_status_is_ours_and_its_trace_is_whole(capture, script, status):
    assert capture(["sh", "-c", script], status=status).select("exit")


@pytest.mark.parametrize("command, status", [("/no/such/program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_leaves_no_trace(traintrace, out, command, status):
    result = traintrace.run("capture", "-o", out, "--", command, status=status)
    assert str(command) in result.stderr and not out.exists()


COUNT_SIGNALS = """
        signal.pthread_sigmask(signal.SIG_BLOCK, [{number}])
        print("ready", flush=True)
        signal.sigwait([{number}])
        sys.exit(8 if signal.sigtimedwait([{number}], 0.1) else 7)
    """


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_job_once(traintrace, out, send, number):
    with running(traintrace, out, COUNT_SIGNALS.format(number=number)) as tracer:
        send(tracer.pid, number)
        assert tracer.popen.wait(timeout=60) == 7
    assert traintrace.json("verify", out)["complete"]


def test_a_signal_reaches_the_job_once_after_a_write_error(traintrace, out):
    os.mkfifo(out)
    with subprocess.Popen(["head", "-c1", out], stdout=subprocess.DEVNULL) as reader, \
            running(traintrace, out, COUNT_SIGNALS.format(number=signal.SIGINT)) as tracer:
        reader.wait()
        time.sleep(1.5)  # a frame is due each second
        os.killpg(tracer.pid, signal.SIGINT)
        assert tracer.popen.wait(timeout=60) == 7


def test_a_killed_tracer_leaves_the_job_running_and_its_frames(traintrace, out):
    with running(traintrace, out, """
        print("ready", flush=True)
        print(sys.stdin.read())
    """) as tracer:
        assert eventually(lambda: read_trace(traintrace, out).select("send"))
        tracer.popen.kill()
        assert tracer.popen.communicate("alive")[0] == "alive\n"
    assert not traintrace.json("verify", out, status=None)["complete"]


def test_a_write_error_does_not_harm_the_job(traintrace, out):
    result = commands.run(["prlimit", "--fsize=1000", traintrace.path, "capture", "-o", out, "--",
                           "sh", "-c", "ls -R /usr/include >/dev/null; sleep 1.2; echo done"])
    assert result.stdout == "done\n" and "cut short" in result.stderr and out.exists()


def test_an_output_is_replaced_only_with_force(traintrace, capture, out):
    out.write_text("mine")
    result = traintrace.run("capture", "-o", out, "--", "echo", "ran", status=1)
    assert (result.stdout, out.read_text()) == ("", "mine") and "--force" in result.stderr
    assert capture(["true"], "--force").events


def test_a_trace_on_standard_output_is_kept_apart_from_the_jobs(traintrace, out):
    result = commands.run(["sh", "-c", '"$0" capture -o - -- echo hello >"$1"',
                           traintrace.path, out])
    assert result.stderr.startswith("hello\n") and traintrace.json("verify", out)["complete"]


def test_no_privilege_is_explained_before_the_job_starts(traintrace, out):
    result = commands.run(["setpriv", "--bounding-set=-all", "--inh-caps=-all", traintrace.path,
                           "capture", "-o", out, "--", "echo", "ran"], status=1)
    assert all(word in result.stderr for word in ("CAP_BPF", "CAP_PERFMON", "sudo"))
    assert result.stdout == "" and not out.exists()


def test_a_pytorch_jobs_workers_read_the_whole_data_set(traintrace, npz_capture, npz_dataset):
    trace = read_trace(traintrace, npz_capture.trace)
    reads = [read for read in trace.select("read") if read["path"].endswith(".npz")]
    assert {read["path"] for read in reads} == {str(path) for path in npz_dataset.rglob("*.npz")}
    assert all(trace.threads[read["thread"]]["process"] != 1 for read in reads)


def test_freeing_shared_memory_is_recorded_to_its_last_page(capture):
    trace = capture(python("""
        fd = os.memfd_create("batch")
        os.write(fd, bytes(32 << 20))
        mapping = mmap.mmap(fd, 32 << 20)
        os.close(fd)
        mapping.close()
    """))
    unmaps = trace.select("unmap")
    call = [event for event in unmaps if event["length"] == 32 * MIB][-1]
    [pages] = [event for event in unmaps if event["length"] == 0]
    assert pages["start_ns"] == call["start_ns"] and pages["duration_ns"] > call["duration_ns"]
