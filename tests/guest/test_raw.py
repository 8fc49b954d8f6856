"""Raw replay on emulated NVMe drives: the run, each refusal, and a read error."""

import json

import pytest

from rig.drives import MAKE_EXT4, ONE_PARTITION
from rig.paths import TRACES

REPLAY = "traintrace replay /tmp/raw.ttr --json --step-time 2ms --target"


@pytest.fixture(scope="module", autouse=True)
def trace(guest):
    guest.put(TRACES / "tar.ttr", "/tmp/raw.ttr")


def test_replays_on_a_namespace_and_describes_it(guest):
    result = json.loads(guest.run(f"{REPLAY} {guest.device('raw')} --allow-writes").stdout)
    drive = result["target"]["drives"][0]
    assert result["device_read_bytes"] >= result["requested_read_bytes"] > 16 << 20
    assert (result["raw"]["sector_bytes"], result["raw"]["blank_blocks"]) == (4096, 0)
    assert drive["model"] == "QEMU NVMe Ctrl" and drive["firmware"]
    has_sensors = bool(guest.run("ls /sys/class/hwmon", status=None).stdout)
    assert bool(drive["temperature_before_c"]) == bool(drive["temperature_after_c"]) == has_sensors


def test_reads_in_flight_pass_their_protection_checks(guest):
    device = guest.device("protected")
    assert guest.run(f"cat /sys/block/{device[5:]}/integrity/read_verify").stdout.strip() == "1"
    run = guest.run(f"{REPLAY} {device} --allow-writes --loops 1", status=None)
    result = json.loads(run.stdout)
    assert result["error"] is None and result["queue_depth"]["max"] > 1


@pytest.fixture(scope="module")
def partitioned(guest):
    with open(guest.image("taken"), "r+b") as image:
        image.write(ONE_PARTITION)
    disk = guest.device("taken")
    guest.run(f"blockdev --rereadpt {disk}; {MAKE_EXT4} -N 16 {disk}p1 1024; mkdir -p /tmp/taken")
    return disk


MOUNT = "mount -t ext4 -o ro $part /tmp/taken"


@pytest.mark.parametrize("spoil, mend, target, found", [
    (":", ":", "$disk", "(dos)"),
    (":", ":", "$part", "(ext4)"),
    (MOUNT, "umount /tmp/taken", "$part", "it is mounted at /tmp/taken"),
    (MOUNT, "umount /tmp/taken", "$disk", "p1 is mounted at /tmp/taken"),
    ('dmsetup create taken --table "0 8 linear $part 0"', "dmsetup remove taken", "$part",
     " dm-"),
    ("loop=$(losetup -f); losetup $loop $disk", "losetup -d $loop", "$part", "part of is held"),
    ("mkswap $part; swapon $part", "swapoff $part", "$part", "in use as swap"),  # erases ext4
], ids=["table", "signature", "mounted", "partition", "held", "parent", "swap"])
def test_refuses_to_write(guest, partitioned, spoil, mend, target, found):
    written = f"awk '{{print $7}}' /sys/block/{partitioned[5:]}/stat"
    result = guest.run(f"disk={partitioned}; part={partitioned}p1; {spoil}; sync; {written}\n"
                       f"{REPLAY} {target} --allow-writes || status=$?\n"
                       f"sync; {written}; {mend}; exit $status", status=1)
    before, after = result.stdout.split()[-2:]
    assert found in result.stderr and "wipefs" in result.stderr
    assert before == after


def test_a_read_error_ends_the_run_with_its_cause(guest):
    run = guest.run(f"{REPLAY} {guest.device('raw_failing')}", status=1)
    result = json.loads(run.stdout)
    assert not result["valid"]
    assert "medium error" in result["error"]
