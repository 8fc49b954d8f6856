"""The static program works in a root that has no library, no compiler and no /etc."""

import json

import pytest

from rig.guests.machines import MACHINE

STEPS, SAMPLE_BYTES = 12, 1 << 16
MOUNTS = "proc sys dev mnt"


@pytest.fixture(scope="module")
def bare(guest):
    """bare(SCRIPT) runs there, beside busybox alone, and gives the JSON that it prints."""
    def run(script):
        return json.loads(guest.run(f"chroot /bare /bin/sh -ec 'cd /mnt/static; {script}'").stdout)

    guest.run("mkdir -p /bare/bin /bare/tmp /mnt/static; cp /bin/busybox /bare/bin\n"
              "chroot /bare /bin/busybox --install -s /bin\n"
              f"for each in {MOUNTS}; do mkdir /bare/$each; mount --bind /$each /bare/$each; done")
    guest.put(MACHINE.build / "static/traintrace", "/bare/bin/traintrace")
    yield run
    guest.run(f"cd /bare; umount {MOUNTS}; rm -r /bare /mnt/static")


def test_it_captures_and_analyzes(bare):
    report = bare(f"dd if=/dev/zero of=data bs={SAMPLE_BYTES} count={STEPS} oflag=direct\n"
                  "traintrace capture -o job.ttr -- "
                  f"dd if=data of=/dev/null bs={SAMPLE_BYTES} iflag=direct\n"
                  "traintrace analyze job.ttr --path /mnt/static --json")
    assert report["file_io"]["read_bytes"] == STEPS * SAMPLE_BYTES
    assert report["block_io"]["read_bytes"] == STEPS * SAMPLE_BYTES
    result = bare("traintrace replay job.ttr --path /mnt/static --target . --json")
    assert result["requested_read_bytes"] == STEPS * SAMPLE_BYTES


@pytest.mark.parametrize("engine", ["io_uring", "threads"])
def test_it_synthesizes_and_replays(bare, engine):
    result = bare(f"traintrace synth unet3d -g h100 --force -o unet3d.ttr --set steps={STEPS} "
                  f"--set record_length={SAMPLE_BYTES} --set computation_time=2ms >&2\n"
                  f"traintrace replay unet3d.ttr --target . --engine {engine} --json")
    assert result["steps"] == STEPS
    assert result["requested_read_bytes"] > STEPS * SAMPLE_BYTES
    assert result["device_read_bytes"] == pytest.approx(result["requested_read_bytes"], rel=0.1)
