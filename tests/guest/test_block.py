"""Block events agree with the drives' own counters, whatever is stacked on the drives."""

import errno

import pytest

from rig.capturing import spans
from rig.guests.machines import MACHINE
from rig.traces import read_trace

MIB = 1 << 20
AMOUNT = 4 * MIB
PAIR = ("left", "right")
PARTITION_START = 63 * 2048 * 512
MD = "mdadm --create /dev/md0 --run --assume-clean --raid-devices=2 $A $B --level="
MD_STOP = "mdadm --stop /dev/md0; mdadm --zero-superblock $A $B"

# The drives, what builds the stack on $A and $B, its device, and what takes it down.
STACKS = {
    "large_sectors": (("large_sectors",), "", "$A", ""),
    "multipath": (("multipath",), "", "$A", ""),
    "partition": (("left",), rf"printf 'o\nn\np\n1\n{PARTITION_START // 512}\n\nw\n' | fdisk -u $A",
                  "${A}p1", "dd if=/dev/zero of=$A count=1 conv=fsync; blockdev --rereadpt $A"),
    "raid0": (PAIR, MD + "0 --chunk=64", "/dev/md0", MD_STOP),
    "raid1": (PAIR, MD + "1", "/dev/md0", MD_STOP),
    "dm": (PAIR, 'dmsetup create x --table "0 262144 striped 2 128 $A 0 $B 0"', "/dev/dm-0",
           "dmsetup remove x"),
    "btrfs": (PAIR, "mkfs.btrfs -q -f -K -d raid0 -m raid0 $A $B; btrfs device scan $A $B\n"
              "mount -t btrfs -o noatime,nodiscard $A /stack", None, ""),
}


@pytest.fixture
def stack(request, guest):
    """A file system at /stack. Yields the serials of its drives."""
    serials, build, device, undo = STACKS[request.param]
    names = "".join(f"{name}={guest.device(serial)}\n" for name, serial in zip("AB", serials))
    guest.run(f"{names}mkdir -p /stack\n{build}")
    if device:
        guest.mount_ext4(guest.run(f"{names}echo -n {device}").stdout, "/stack")
    guest.run("sync")
    yield serials
    guest.run(f"{names}umount /stack\n{undo}")


def total(events):
    return sum(event["length"] for event in events)


@pytest.mark.parametrize("stack", STACKS, indirect=True)
def test_a_stack_is_counted_once_and_on_all_its_drives(request, traintrace, guest, capture, stack):
    # Kernel workers write the first file. The second is split, and the reads are merged.
    before = guest.counters(*stack)
    path = capture(f"dd if=/dev/zero of=/stack/a bs={AMOUNT} count=1; sync\n"
                   f"dd if=/dev/zero of=/stack/b bs={AMOUNT} count=1 oflag=direct conv=fsync\n"
                   "echo 1 >/proc/sys/vm/drop_caches; dd if=/stack/a of=/dev/null bs=64k\n"
                   f"dd if=/stack/b of=/dev/null bs={AMOUNT} iflag=direct")
    counted = guest.counters(*stack) - before
    report = traintrace.json("analyze", path, "--path", "/stack")
    assert counted.read_bytes >= 2 * AMOUNT and counted.write_bytes >= 2 * AMOUNT
    assert report["block_io"]["read_bytes"] == pytest.approx(counted.read_bytes, rel=0.01)
    # A kernel worker reads the file system's bitmaps for itself.
    assert counted.read_ops - 3 <= report["block_io"]["read_ops"] <= counted.read_ops
    assert not any("block I/O" in warning for warning in report["warnings"])

    trace = read_trace(traintrace, path)
    first = trace.drives[trace.files_at("/stack/a")[0]["drive"]]
    group = [drive for drive in trace.drives.values()
             if (first["group"] or first["id"]) in (drive["id"], drive["group"])]
    assert sorted(f"/dev/{drive['name']}" for drive in group) == sorted(map(guest.device, stack))
    assert first["sector_bytes"] == (4096 if "large_sectors" in stack else 512)
    assert all(trace.select("block_flush", drive=drive["id"]) for drive in group)
    if request.node.callspec.params["stack"] == "partition":
        reads = trace.select("block_read", drive=first["id"])
        assert min(event["offset"] for event in reads) >= PARTITION_START
    assert report["block_io"]["write_bytes"] == pytest.approx(counted.write_bytes, rel=0.01)


def test_dm_multipath_is_one_drive(traintrace, guest, capture):
    guest.run('dmsetup create x --table "0 262144 multipath 0 0 1 1 round-robin 0 1 1 '
              f'{guest.device("left")} 1"')
    path = capture("dd if=/dev/dm-0 of=/dev/null bs=1M count=4 iflag=direct")
    guest.run("dmsetup remove x")
    assert traintrace.json("analyze", path, "--path", "/dev")["block_io"]["read_bytes"] == AMOUNT


@pytest.fixture(scope="module")
def trace(traintrace, guest, capture):
    """One capture for the tests below, each of which has a drive to itself."""
    if MACHINE.scsi_modules:
        guest.run("cd /sys/bus/pseudo/drivers/scsi_debug; echo 0x100 >opts; echo 2 >every_nth")
    guest.run("mkfifo /tmp/go /tmp/done\n"
              "(read x </tmp/go; dd if=/dev/zero of=/mnt/theirs bs=1M count=8; sync\n"
              "dd if=/mnt/theirs of=/dev/null bs=1M iflag=direct; echo >/tmp/done) 2>/dev/null &")
    return read_trace(traintrace, capture(
        f"dd if={guest.device('failing')} of=/dev/null bs=64k skip=127 iflag=direct || true\n"
        "dd if=/dev/sda of=/dev/null bs=64k count=4 iflag=direct || true\n"
        f"dd if=/dev/zero of=/mnt/ours bs={AMOUNT} count=1; echo >/tmp/go; read x </tmp/done"))


def reads_under(trace, path):
    """On the drive that holds a file."""
    return trace.select("block_read", drive=trace.files_at(path)[0]["drive"])


def test_a_read_that_is_retried_and_fails_is_one_event(guest, trace):
    assert spans(reads_under(trace, guest.device("failing"))) == [
        (8 * MIB - 65536, 65536, 0), (8 * MIB, 65536, -errno.EIO)]


@pytest.mark.skipif(not MACHINE.scsi_modules, reason="these kernels lack scsi_debug")
def test_a_request_that_completes_in_parts_counts_each_byte_once(trace):
    """The kernel's mock SCSI disk moves only half of every other request."""
    reads = reads_under(trace, "/dev/sda")
    assert len(reads) > 4
    assert [event["offset"] for event in reads] == [total(reads[:i]) for i in range(len(reads))]
    assert total(reads) == 4 * 65536


def test_only_the_jobs_own_reads_and_writeback_are_recorded(trace):
    writes = [event for event in trace.select("block_write") if "metadata" not in event["flags"]]
    assert total(writes) == AMOUNT
    assert {trace.threads[event["thread"]]["name"] for event in writes} == {"dd"}
    assert total(trace.select("block_read")) < MIB
