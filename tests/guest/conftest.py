"""Fixtures of the guest tests. Each kernel boots once, and its tests run one after another."""

import pytest

from rig.guests import guest as guests
from rig.guests import kernels
from rig.guests.guest import Nvme
from rig.program import Traintrace

DRIVES = (
    Nvme("data"),  # ext4, at /mnt
    Nvme("left"),  # these two are for any test, which leaves them unused again
    Nvme("right"),
    Nvme("large_sectors", sector_bytes=4096),
    Nvme("multipath", paths=2),
    Nvme("raw", sector_bytes=4096),
    Nvme("protected", sector_bytes=4096, protected=True),
    Nvme("taken"),  # gets a partition table
    Nvme("raw_failing", bad_offset=18 << 20),  # amid the range that a raw replay reads
    Nvme("failing", bad_offset=8 << 20),
)


@pytest.fixture(scope="session", params=kernels.METAPACKAGES, ids="linux-{}".format)
def guest(request):
    reason = guests.why_unavailable(request.param)
    if reason:
        pytest.skip(reason)
    with guests.boot(request.param, DRIVES) as booted:
        booted.mount_ext4(booted.device("data"), "/mnt")
        yield booted


@pytest.fixture(scope="session")
def traintrace():
    """The program on the host, which reads what the guests recorded."""
    return Traintrace()


@pytest.fixture(scope="session")
def capture(guest, tmp_path_factory):
    """capture(SCRIPT) records a shell script in the guest, and returns the trace's path here."""
    def record(script):
        guest.run(f"cat >/tmp/job <<'END'\n{script}\nEND\n"
                  "traintrace capture --force -o /tmp/job.ttr -- sh -e /tmp/job")
        return guest.get("/tmp/job.ttr", tmp_path_factory.mktemp("capture") / "job.ttr")
    return record
