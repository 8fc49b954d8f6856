"""Capturing jobs that run already, in cgroups and namespaces, in part, and under sudo."""

import os
import pwd
import shutil
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from rig import drives
from rig.capturing import attached, cgroup_under, hierarchy, inside, python, read_sizes, waiting
from rig.program import Traintrace
from rig.traces import read_trace
from rig.waiting import eventually, read_line

pytestmark = pytest.mark.usefixtures("root")

READ_ON_CUE = """
    fd = os.open(sys.argv[1], os.O_RDONLY)
    cue()
    os.read(fd, int(sys.argv[2]))
"""
NAMESPACES = ("unshare", "--pid", "--fork", "--mount-proc")


@pytest.fixture
def data(folder):
    (folder / "data").write_bytes(bytes(10_000))
    return folder / "data"


@pytest.fixture(params=[("cgroup2", "rw"), ("cgroup", "pids")], ids=["v2", "v1"])
def cgroup(request):
    with cgroup_under(mounted(*request.param)) as made:
        yield made


def mounted(kind, controller):
    return hierarchy(kind, controller) or pytest.skip(f"no {kind} hierarchy has {controller}")


def test_a_running_process_is_followed_with_its_family_and_its_files(traintrace, out, data):
    with waiting(python("""
        fd = os.open(sys.argv[1], os.O_RDONLY)
        os.read(fd, 1000)
        gate, opener = os.pipe()
        born, announce = os.pipe()
        def member(size):
            os.write(announce, b"x")
            os.read(gate, 1)
            os.pread(fd, size, 0)
        if not os.fork():
            if not os.fork():
                member(3)
                os._exit(0)
            member(2)
            os.wait()
            os._exit(0)
        thread = threading.Thread(target=member, args=[4])
        thread.start()
        for _ in range(3):
            os.read(born, 1)
        cue()
        os.read(fd, 1)
        os.write(opener, b"xxx")
        os.wait()
        thread.join()
        if not os.fork():
            os.pread(fd, 5, 0)
            os._exit(0)
        os.wait()
    """, data)) as job, waiting(python(READ_ON_CUE, data, 99)) as other, \
            attached(traintrace, out, "--pid", job.pid) as tracer:
        other.finish()
        job.finish()
        tracer.finish()
    trace = read_trace(traintrace, out)
    assert read_sizes(trace, data) == [1, 2, 3, 4, 5]
    reads = {read["result"]: read for read in trace.select("read", path=str(data))}
    main, child, grandchild, thread, late = (trace.threads[reads[n]["thread"]] for n in range(1, 6))
    assert (reads[1]["offset"], main["pid"], main["parent"]) == (1000, job.pid, None)
    assert [(member["parent"], member["process"]) for member in (child, grandchild, thread)] == [
        (main["id"], child["id"]), (child["id"], grandchild["id"]), (main["id"], main["id"])]
    assert [start["thread"] for start in trace.select("start")] == [late["id"]]
    assert trace.header["capture"]["attached"] and trace.header["capture_end"]["cause"] == "job"


def test_no_fork_slips_past_the_attachment(traintrace, out, data):
    with waiting(python("""
        fd = os.open(sys.argv[1], os.O_RDONLY)
        os.write(1, b"ready\\n")
        gate, opener = os.pipe()
        forks = 0
        while forks < 2000 and not select.select([0], [], [], 0.001)[0]:
            forks += 1
            if not os.fork():
                os.close(opener)
                os.read(gate, 1)
                os.pread(fd, 7, 0)
                os._exit(0)
        os.read(0, 1)
        os.close(opener)
        for _ in range(forks):
            os.wait()
        print(forks, file=sys.stderr)
    """, data)) as job, attached(traintrace, out, "--pid", job.pid) as tracer:
        forks = int(job.finish())
        tracer.finish()
    assert read_sizes(read_trace(traintrace, out), data) == [7] * forks


def test_a_wait_that_began_earlier_has_no_duration_invented(traintrace, out):
    with waiting(python("""
        os.write(1, b"ready\\n")
        select.select([0], [], [])
        os.read(0, 44)
    """)) as job:
        assert eventually(lambda: Path(f"/proc/{job.pid}/stat").read_text().split()[2] == "S")
        with attached(traintrace, out, "--pid", job.pid) as tracer:
            job.go()
            job.finish()
            tracer.finish()
    trace = read_trace(traintrace, out)
    assert [(event["length"], event["result"]) for event in trace.select("receive")] == [(44, 1)]
    assert not trace.select("wait")


@pytest.mark.parametrize("options, send, cause", [
    (["--duration", "50ms"], None, "duration"), ([], signal.SIGINT, "signal"),
    ([], signal.SIGTERM, "signal")])
def test_a_capture_ends_and_the_job_does_not(traintrace, out, options, send, cause):
    with waiting(python("cue()")) as job, \
            attached(traintrace, out, "--pid", job.pid, *options) as tracer:
        tracer.finish(send=send)
        job.finish()
    assert traintrace.json("verify", out)["complete"]
    assert read_trace(traintrace, out).header["capture_end"]["cause"] == cause


def test_nothing_is_recorded_while_the_probes_are_removed(traintrace, out, data):
    """They go one by one, and a job would meanwhile seem to make steps and read nothing."""
    with waiting(python("""
        fd = os.open(sys.argv[1], os.O_RDONLY)
        print("ready", flush=True)
        while True:
            os.pread(fd, 1, 0)
            time.sleep(0.0001)
    """, data)) as job:
        traintrace.run("capture", "-o", out, "--pid", job.pid, "--duration", "200ms")
    last = read_trace(traintrace, out).select("read")[-1]
    assert last["start_ns"] + last["duration_ns"] <= 200e6


def test_a_command_outlives_its_duration_and_keeps_its_status(traintrace, out, data):
    with waiting([traintrace.path, "capture", "-o", out, "--duration", "0.1", "--",
                  *python(READ_ON_CUE + "    sys.exit(9)", data, 5)]) as tracer:
        assert "events" in read_line(tracer.stderr)
        assert traintrace.json("verify", out)["complete"]
        tracer.finish(status=9)
    assert read_sizes(read_trace(traintrace, out), data) == []


def test_the_tracer_is_never_part_of_the_job(traintrace, out):
    replace(traintrace, launcher=("sh", "-c", '"$@" --pid $$; true', "sh")).run(
        "capture", "-o", out, "--duration", "50ms")
    assert [thread["name"] for thread in read_trace(traintrace, out).threads.values()] == ["sh"]


def test_a_cgroup_holds_those_in_it_below_it_and_those_that_enter(traintrace, out, data, cgroup):
    threaded = python("""
        fd = os.open(sys.argv[1], os.O_RDONLY)
        threading.Thread(target=lambda: (cue(), os.read(fd, 4))).start()
    """, data)
    with cgroup_under(cgroup) as below, \
            waiting(inside(cgroup, python(READ_ON_CUE, data, 1))) as member, \
            waiting(inside(below, python(READ_ON_CUE, data, 2))) as lower, \
            waiting(python(READ_ON_CUE, data, 99)) as outsider, waiting(threaded) as mover, \
            attached(traintrace, out, "--cgroup", cgroup) as tracer:
        (below / "cgroup.procs").write_text(str(mover.pid))
        assert eventually(lambda: [thread["pid"] for thread in read_trace(
            traintrace, out).threads.values()].count(mover.pid) == 2)
        with waiting(inside(cgroup, python(READ_ON_CUE, data, 3))) as late:
            for job in (member, lower, outsider, mover, late):
                job.finish()
        below.rmdir()
        cgroup.rmdir()
        tracer.finish()
    assert read_sizes(read_trace(traintrace, out), data) == [1, 2, 3, 4]


def test_an_empty_cgroup_is_named_as_the_cause(traintrace, out, cgroup):
    result = traintrace.run("capture", "-o", out, "--cgroup", cgroup, "--duration", "20ms")
    assert "/proc/PID/cgroup" in result.stderr


def test_the_header_has_the_jobs_cores_and_the_limits_above_it(traintrace, out):
    version_1 = hierarchy("cgroup", "cpu")
    with cgroup_under(version_1 or mounted("cgroup2", "rw")) as outer, cgroup_under(outer) as inner:
        limit = outer / ("cpu.cfs_quota_us" if version_1 else "cpu.max")
        if not limit.exists():
            pytest.skip("the cpu controller is not enabled")
        limit.write_text("50000")
        core = min(os.sched_getaffinity(0))
        with waiting(inside(inner, ["taskset", "-c", core, *python("cue()")])) as job:
            traintrace.run("capture", "-o", out, "--pid", job.pid, "--duration", "1ms")
    host = read_trace(traintrace, out).header["host"]
    assert (host["cpu_quota"], host["job_cores"], host["cores"], host["architecture"]) == (
        0.5, 1, os.cpu_count(), os.uname().machine)


@pytest.mark.parametrize("options, status, words", [
    (["--pid", "0"], 2, "--pid"), (["--pid", "1x"], 2, "--pid"), ([], 2, "--cgroup"),
    (["--pid", "2147483647"], 1, "2147483647"), (["--pid", "2147483647", "true"], 2, "--cgroup"),
    (["--cgroup", "/tmp"], 1, "/tmp"), (["--duration", "0", "true"], 2, "--duration"),
    (["--max-size", "1k", "true"], 2, "--max-size"), (["--path", "/no/such", "true"], 1, "--path")])
def test_a_wrong_option_leaves_no_trace(traintrace, out, options, status, words):
    assert words in traintrace.run("capture", "-o", out, *options, status=status).stderr
    assert not out.exists()


def test_a_path_keeps_its_files_and_its_drive(traintrace, out, folder, fast_drive):
    with drives.fast_drive() as other:
        paths = [folder / "set" / "deep" / "a", folder / "more" / "b", folder / "set2" / "c",
                 other.path / "d"]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.urandom(8192))
        (folder / "link").symlink_to("set")
        fast_drive.chill()
        other.chill()
        traintrace.run("capture", "-o", out, "--path", folder / "link", "--path", folder / "more",
                       "--", "sh", "-c", 'cat "$@" | wc -c', "sh", *paths)
    trace = read_trace(traintrace, out)
    assert {file["path"] for file in trace.files.values()} == {str(path) for path in paths[:2]}
    assert all(event["path"] for event in trace.select("open") + trace.select("stat"))
    [held] = {file["drive"] for file in trace.files.values()}
    assert {request["drive"] for request in trace.select("block_read")} == {held}
    assert trace.select("send") and trace.select("wait")
    assert trace.header["capture"]["paths"] == [str(folder / "set"), str(folder / "more")]
    assert traintrace.json("verify", out)["lost_events"] == 0


@pytest.mark.parametrize("as_the_job_sees_it", [True, False])
def test_a_job_in_a_container_is_followed_from_outside(traintrace, out, data, tmp_path,
                                                       as_the_job_sees_it):
    view = tmp_path / "view"
    view.mkdir()
    enter = 'mount -t tmpfs none "$1" && mkdir "$1/set" && mount --bind "$0" "$1/set" && shift'
    with waiting([*NAMESPACES, "sh", "-c", enter + ' && exec "$@"', data.parent, view,
                  *python(READ_ON_CUE, view / "set" / "data", 6)]) as job, \
            attached(traintrace, out, "--pid", job.pid, "--path",
                     view / "set" if as_the_job_sees_it else data.parent) as tracer:
        job.finish()
        tracer.finish()
    trace = read_trace(traintrace, out)
    assert read_sizes(trace, view / "set" / "data") == [6]
    assert all(thread["pid"] > 1 for thread in trace.threads.values())


def test_a_tracer_in_a_container_takes_its_ids(traintrace, out, data):
    script = 'exec 3<&0; "$@" <&3 & read -r _ <"$0.gate"; "$0.program" capture -o "$0" --pid $!'
    os.mkfifo(f"{out}.gate")
    Path(f"{out}.program").symlink_to(traintrace.path)
    with waiting([*NAMESPACES, "sh", "-c", script, out, *python(READ_ON_CUE, data, 8)]) as both:
        Path(f"{out}.gate").write_text("\n")
        assert "recording" in read_line(both.stderr)
        both.finish()
    trace = read_trace(traintrace, out)
    assert read_sizes(trace, data) == [8] and trace.threads[1]["pid"] == 2


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_totals_hold_however_workers_begin_and_end(traintrace, out, data, tmp_path, method):
    script = tmp_path / "job.py"
    script.write_text(f"""
import multiprocessing, os
def work(size):
    os.read(os.open({str(data)!r}, os.O_RDONLY), size)
    [int, lambda: os._exit(0), lambda: os.kill(os.getpid(), 9)][size % 3]()
if __name__ == "__main__":
    for size in (1, 2, 3):
        worker = multiprocessing.get_context({method!r}).Process(target=work, args=[size])
        worker.start()
        worker.join()
""")
    traintrace.run("capture", "-o", out, "--", *NAMESPACES, sys.executable, script)
    assert read_sizes(read_trace(traintrace, out), data) == [1, 2, 3]


@pytest.fixture
def nobody():
    return pwd.getpwnam("nobody")


@pytest.fixture
def sudo(traintrace, nobody):
    """The program as sudo starts it."""
    return replace(traintrace, launcher=("env", f"SUDO_UID={nobody.pw_uid}",
                                         f"SUDO_GID={nobody.pw_gid}"))


@pytest.fixture
def home(nobody):
    path = Path(tempfile.mkdtemp(dir="/tmp"))
    os.chown(path, nobody.pw_uid, nobody.pw_gid)
    yield path
    shutil.rmtree(path)


def test_under_sudo_the_job_and_the_trace_are_the_callers(sudo, nobody, home):
    script = 'id -u; id -G; echo "$HOME $USER $LOGNAME"; grep CapPrm /proc/self/status'
    for options in ([], ["--force"]):
        result = sudo.run("capture", "-o", home / "t", *options, "--", "sh", "-c", script)
        assert result.stdout.split() == [str(nobody.pw_uid), str(nobody.pw_gid), nobody.pw_dir,
                                         "nobody", "nobody", "CapPrm:", "0" * 16]
        assert [(path.name, path.stat().st_uid) for path in home.iterdir()] == [
            ("t", nobody.pw_uid)]


def test_sudo_itself_says_who_called_it(traintrace, nobody, home):
    """The rule that lets this user in is in a mount namespace of the test's own."""
    if not shutil.which("sudo"):
        pytest.skip("sudo is missing; run cmake/install-packages test")
    program = shutil.copy(traintrace.path, home)
    rules = home / "sudoers"
    rules.write_text(f"Defaults !fqdn\nnobody ALL=(root) NOPASSWD: {program}\n")
    rules.chmod(0o440)
    sudo = Traintrace(Path(program), (
        "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/sudoers && exec "$@"', rules,
        "setpriv", "--reuid=nobody", f"--regid={nobody.pw_gid}", "--clear-groups", "sudo", "-n"))
    result = sudo.run("capture", "-o", home / "t", "--", "sh", "-c", "id -un; exit 3", status=3)
    assert (result.stdout, (home / "t").stat().st_uid) == ("nobody\n", nobody.pw_uid)
    assert traintrace.json("verify", home / "t")["complete"]


@pytest.mark.parametrize("name", ["new", "kept"])
def test_under_sudo_the_trace_goes_only_where_the_caller_may_write(sudo, home, name):
    roots = home / "roots"
    roots.mkdir(mode=0o775)
    (roots / "kept").write_text("root's")
    result = sudo.run("capture", "-o", roots / name, "--force", "--", "echo", "ran", status=1)
    assert "Permission denied" in result.stderr and result.stdout == ""
    assert [path.read_text() for path in roots.iterdir()] == ["root's"]
