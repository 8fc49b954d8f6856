"""The frameworks' probes, on a kernel with each way of attaching uprobes."""

from rig import commands
from rig.guests.machines import MACHINE
from rig.paths import REPOSITORY
from rig.traces import read_trace

STANDIN = REPOSITORY / "tests/standin"
JOB = """
#include <framework.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    pid_t child;

    standin_train(7);
    child = fork();
    if (child)
        return waitpid(child, NULL, 0) != child;
    for (int i = 0; i < 50; i++) {
        usleep(100000);
        standin_train(9);
    }
    return 0;
}
"""
STEP = [["fetch", "workers"], ["collate"], ["fetch_end"], ["backward"],
        *[["backward", "nested"]] * 3]


def test_a_linked_program_loses_nothing_nor_its_fork_once_probed(guest, traintrace, tmp_path):
    (tmp_path / "job.c").write_text(JOB)
    # Under its usual name, a library is probed before its program starts.
    commands.run([MACHINE.compiler, "-shared", "-fPIC", "-D_GNU_SOURCE", "-o",
                  tmp_path / "libtorch_cpu.so", STANDIN / "framework.c"])
    commands.run([MACHINE.compiler, "-I", STANDIN, "-o", tmp_path / "job", tmp_path / "job.c",
                  "-L", tmp_path, "-ltorch_cpu", "-Wl,-rpath,/tmp"])
    for name in ("libtorch_cpu.so", "job"):
        guest.put(tmp_path / name, f"/tmp/{name}")
    guest.run("traintrace capture --force -o /tmp/job.ttr -- /tmp/job")
    trace = read_trace(traintrace, guest.get("/tmp/job.ttr", tmp_path / "job.ttr"))
    events = sorted(trace.select("framework"), key=lambda event: event["start_ns"])
    calls = [event for event in events if event["flags"] != ["probed"]]
    assert len(events) - len(calls) == 2
    for step, samples in (calls[:len(STEP)], 7), (calls[-len(STEP):], 9):
        assert [event["flags"] for event in step] == STEP and step[1]["length"] == samples
