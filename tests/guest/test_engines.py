"""A known amount, read by fio in each way that it has, is that amount in the trace."""

import pytest

from rig.traces import read_trace

AMOUNT = 4 << 20
ENGINES = ("sync", "psync", "pvsync2", "posixaio", "libaio", "io_uring", "splice", "mmap")


@pytest.fixture(scope="module")
def recording(guest, capture):
    """One trace for all engines, each with a folder of its own, and the drive's own count."""
    jobs = " ".join(f"--name={engine} --ioengine={engine} --filename=/mnt/{engine}/data "
                    f"--direct={int(engine == 'libaio')} --stonewall" for engine in ENGINES)
    guest.run(f"for engine in {' '.join(ENGINES)}; do mkdir /mnt/$engine\n"
              f"dd if=/dev/zero of=/mnt/$engine/data bs={AMOUNT} count=1; done; sync")
    before = guest.counters("data")
    path = capture(f"fio --minimal --rw=read --bs=64k --iodepth=4 --size={AMOUNT} {jobs}")
    return path, guest.counters("data") - before


@pytest.mark.parametrize("engine", ENGINES)
def test_file_bytes_are_the_amount_read(traintrace, recording, engine):
    report = traintrace.json("analyze", recording[0], "--path", f"/mnt/{engine}")
    tolerance = 0.05 if engine == "mmap" else 0
    assert report["file_io"]["read_bytes"] == pytest.approx(AMOUNT, rel=tolerance)
    assert report["lost_events"] == 0


def test_block_bytes_are_the_drives_own_count(traintrace, recording):
    trace, counted = recording
    report = traintrace.json("analyze", trace, "--path", "/mnt")
    assert counted.read_bytes >= AMOUNT * len(ENGINES)
    assert report["block_io"]["read_bytes"] == pytest.approx(counted.read_bytes, rel=0.01)


def test_the_drive_is_described(traintrace, guest, recording):
    trace = read_trace(traintrace, recording[0])
    drive = trace.drives[trace.files_at("/mnt/sync/data")[0]["drive"]]
    assert f"/dev/{drive['name']}" == guest.device("data")
    assert (drive["model"], drive["sector_bytes"]) == ("QEMU NVMe Ctrl", 512)
    queue = guest.run(f"cd /sys/block/{drive['name']}/queue; cat read_ahead_kb scheduler").stdout
    assert drive["readahead_bytes"] == int(queue.split()[0]) << 10
    assert f"[{drive['scheduler']}]" in queue
