"""The ways of reading whose probes differ most between kernels."""

import pytest

from rig.traces import read_trace

AMOUNT = 4 << 20
WAYS = {
    "polled": "io_uring --iodepth=4 --direct=1 --registerfiles --fixedbufs --sqthread_poll=1",
    "workers": "io_uring --iodepth=4 --force_async=1 --nonvectored=0",
    "reaped": "libaio --iodepth=4 --direct=1 --userspace_reap --iodepth_batch_complete_min=0",
    "random": "mmap --rw=randread",
    "cached": "mmap --invalidate=0",
}


def test_each_way_reads_its_amount(traintrace, guest, capture):
    guest.run(f"mkdir /mnt/ways; cd /mnt/ways; for way in {' '.join(WAYS)}; do\n"
              f"dd if=/dev/zero of=$way bs={AMOUNT} count=1; done; sync")
    jobs = " ".join(f"--name={way} --filename={way} --ioengine={options} --stonewall"
                    for way, options in WAYS.items())
    trace = read_trace(traintrace, capture(
        f"cd /mnt/ways; fio --minimal --bs=64k {jobs}\necho a >b; sed -i s/a/b/ b"))
    for way, options in WAYS.items():
        maps = options.startswith("mmap")
        events = trace.select("fault" if maps else "read", path=f"/mnt/ways/{way}")
        assert sum(event["result"] for event in events) == pytest.approx(
            AMOUNT, rel=0.05 if maps else 0), way
    assert trace.files[trace.select("rename")[-1]["file"]]["path"] == "/mnt/ways/b"
