"""traintrace-mpi, with processes of this machine as its hosts."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from rig import drives, hosts
from rig.commands import run
from rig.paths import TRACES
from rig.waiting import PATIENCE_S, eventually

TRACE = TRACES / "fork.ttr"
QUICK = ("--step-time", "2ms", "--steps", 8)


@pytest.fixture(autouse=True)
def mpi():
    if not hosts.TRAINTRACE_MPI.exists():
        pytest.skip("traintrace-mpi is not built; install libopenmpi-dev and build again")


def messages(stderr):
    return [line for line in stderr.splitlines() if line.startswith("traintrace")]


def test_a_shared_folder_gives_one_result_and_is_counted_once(traintrace, folder, tmp_path):
    replay = ("replay", TRACE, "--target", folder, "-n", 3, *QUICK)
    result = hosts.report([(*replay, "--html", tmp_path / "page.html")] * 2)
    alone = traintrace.json(*replay)
    assert alone["hosts"] is None and "Hosts" in (tmp_path / "page.html").read_text()
    assert [(host["accelerators"], host["storage_host"]) for host in result["hosts"]] == \
        [(2, 0), (1, 0)]
    assert result["requested_read_bytes"] == alone["requested_read_bytes"] == \
        sum(host["requested_read_bytes"] for host in result["hosts"])
    assert result["device_read_bytes"] == pytest.approx(alone["device_read_bytes"], rel=0.05)
    assert result["data_set"]["written_bytes"] == alone["data_set"]["bytes"]
    assert alone["data_set"]["written_bytes"] == 0 and len(result["target"]["drives"]) == 1


def test_hosts_on_one_drive_are_not_each_others_other_programs(fast_drive, folder):
    fast_drive.chill()
    result = hosts.report([("replay", TRACES / "tar.ttr", "--target", folder, "-n", 2,
                            "--step-time", "1ms", "--checkpoint", "16MB,16")] * 2)
    assert min(result["device_read_bytes"], result["device_write_bytes"]) > 16e6
    assert result["other_io_bytes"] == 0 and "cache" not in result["not_valid_codes"]
    report = hosts.report([("qualify", "--target", folder, "--size=8m", "--threads=1")] * 2)
    assert not {"other_io", "cache"} & set(report["not_valid_codes"])


def test_folded_data_sets_are_each_hosts_own_and_one_clean_removes_them(traintrace, folder):
    replay = ("replay", TRACE, "--target", folder, "-n", 2, *QUICK, "--dataset-size", "8MB")
    result = hosts.report([replay] * 2)
    assert result["variation"]["folded"] and (folder / "traintrace-host-1").exists()
    assert traintrace.json("clean", "--target", folder)["removed_bytes"] == \
        result["data_set"]["bytes"]
    assert not os.listdir(folder)


def test_sharded_checkpoints_are_written_and_read_back_by_all_hosts(traintrace, folder, out):
    traintrace.run("synth", "llama3-8b", "--set", "total_bytes=8MB", "-o", out,
                   "--set", "num_checkpoints_write=2", "--set", "num_checkpoints_read=2")
    result = hosts.report([("replay", out, "--target", folder, "--step-time", "1ms")] * 2)
    assert result["checkpoints"]["count"] == result["checkpoints"]["restores"] == 2
    assert result["device_read_bytes"] == pytest.approx(result["requested_write_bytes"], rel=0.1)
    assert all(host["requested_write_bytes"] for host in result["hosts"])
    assert not list(folder.rglob("f[0-9]*"))


def test_separate_drives_hold_only_their_own_hosts_files(folder):
    with drives.fast_drive() as drive:
        targets = [("--target", folder), ("--target", drive.path)]
        result = hosts.report([("replay", TRACE, "-n", 2, *QUICK, "--checkpoint", "1MB,4", *each)
                               for each in targets])
        for host, (_, path) in zip(result["hosts"], targets):
            assert host["storage_host"] == host["counting_host"] == host["host"]
            assert host["device_read_bytes"] == pytest.approx(result["device_read_bytes"] / 2,
                                                              rel=0.05)
            assert sum(file.stat().st_size for file in path.rglob("f[0-9]*")) == \
                host["data_set_bytes"] <= 0.55 * result["data_set"]["bytes"]
        assert result["checkpoints"]["count"] == len(result["target"]["drives"]) == 2
        cleaned = hosts.report([("clean", *each) for each in targets])
        assert cleaned["removed_bytes"] == result["data_set"]["bytes"]
        assert not [*folder.glob("traintrace*"), *drive.path.glob("traintrace*")]


def test_a_sweep_goes_below_the_number_of_hosts(traintrace):
    sweep = ("sweep", TRACES / "pytorch-npz.ttr", "--target", "sim:bandwidth=200MB/s")
    result = hosts.report([sweep] * 3)
    assert result["max_accelerators"] == traintrace.json(*sweep)["max_accelerators"] == 2
    assert all(len(point["hosts"]) == 3 for point in result["points"])


def test_qualify_sums_the_hosts(folder):
    result = hosts.report([("qualify", "--target", folder, "--size", "1MiB", "--threads", 1)] * 2)
    assert len(result["hosts"]) == 2 and result["points"][0]["bytes"] == 2 << 20
    assert not os.listdir(folder)


def test_room_is_checked_for_all_hosts_that_share_it(traintrace, loop_devices):
    size = traintrace.json("analyze", TRACE)["workload"]["dataset_bytes"]
    with drives.fast_drive(round(size * 3 / 4096) * 4096) as drive:
        result = run(hosts.command([("prepare", TRACE, "-n", 4, "--target", drive.path)] * 2),
                     status=1)
        assert "--dataset-size" in messages(result.stderr)[0]
        assert not list(drive.path.glob("traintrace*"))


GOOD = ("replay", TRACE, "--target", "sim:", "-n", 2)


@pytest.mark.parametrize("arguments, status, cause", [
    ([GOOD] * 3, 1, "-n 3"),
    ([GOOD, (*GOOD, "--steps", 9)], 2, "options"),
    ([GOOD, ("replay", TRACES / "tar.ttr", *GOOD[2:])], 1, " trace "),
    ([GOOD, ("replay", "absent.ttr", *GOOD[2:])], 1, "absent.ttr"),
    ([(*GOOD, "--cache", "hot")] * 2, 2, "--cache"),
], ids=["ranks", "options", "trace", "missing", "usage"])
def test_a_mistake_ends_every_host_with_one_message(arguments, status, cause):
    result = run(hosts.command(arguments), status=status, timeout_s=60)
    (message,) = messages(result.stderr)
    assert cause in message and not result.stdout


def running_host(mpirun, index):
    """Its process, once it has begun to replay: it then has the null engine's timer slack."""
    for child in Path(f"/proc/{mpirun.pid}/task/{mpirun.pid}/children").read_text().split():
        with suppress(OSError):
            if (f"_RANK={index}\0".encode() in Path(f"/proc/{child}/environ").read_bytes()
                    and Path(f"/proc/{child}/timerslack_ns").read_text() == "1\n"):
                return int(child)
    return None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGSTOP,
                                    signal.SIGKILL],
                         ids=lambda number: number.name)
def test_a_host_that_is_stopped_freezes_or_dies_ends_the_run(root, number):
    replay = ("replay", TRACE, "--target", "null", "-n", 2, "--duration", "10m", "--json",
              "--host-timeout", "2s" if number == signal.SIGSTOP else "10m")
    with subprocess.Popen(hosts.command([replay] * 2), stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as mpirun:
        try:
            assert eventually(lambda: running_host(mpirun, 1), timeout_s=60)
            os.kill(running_host(mpirun, 1), number)
            output, errors = mpirun.communicate(timeout=PATIENCE_S)
        finally:
            mpirun.terminate()
    assert mpirun.returncode != 0
    if number in (signal.SIGINT, signal.SIGHUP):
        assert json.loads(output)["error"].startswith("host 1 ")
    elif number == signal.SIGSTOP:
        (message,) = messages(errors)
        assert message.startswith("traintrace: host 1 ") and "--host-timeout" in message
