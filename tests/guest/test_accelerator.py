"""Accelerator probes and marks, on a kernel with each way of attaching uprobes."""

import pytest

from rig import commands
from rig.guests.machines import MACHINE
from rig.paths import REPOSITORY
from rig.traces import read_trace

JOB = """
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <standin.h>
#include <stdio.h>
#include <traintrace.h>
#include <unistd.h>

#ifdef __aarch64__
#define BREAKPOINT 0xa0
#else
#define BREAKPOINT 0xcc
#endif

static void *train(void *unused)
{
    CUfileDescr_t description = { 1, { open("/tmp/job", O_RDONLY) } };
    CUfileHandle_t handle;
    char buffer[100];

    traintrace_step(8);
    standin_route_files(STANDIN_FALLBACK);
    cuFileHandleRegister(&handle, &description);
    cuFileRead(handle, buffer, sizeof(buffer), 7, 0);
    cuMemcpyDtoH_v2(buffer, 0, 4);
    return unused;
}

static int is_asleep(const char *path)
{
    FILE *file = fopen(path, "r");
    char state = 0;

    fscanf(file, "%*[^)]) %c", &state);
    fclose(file);
    return state == 'S';
}

int main(void)
{
    pthread_t thread;
    char pattern[64];
    glob_t tracer;

    alarm(200);
    while (*(volatile unsigned char *)cuFileRead != BREAKPOINT ||
           *(volatile unsigned char *)cuMemcpyDtoH_v2 != BREAKPOINT)
        usleep(10000);
    /* The rest may come one by one, and the tracer sleeps only once they are made. */
    sprintf(pattern, "/proc/%d/task/*/stat", getppid());
    if (glob(pattern, 0, NULL, &tracer))
        return 1;
    for (size_t i = 0; i < tracer.gl_pathc; i++)
        while (!is_asleep(tracer.gl_pathv[i]))
            usleep(10000);
    return pthread_create(&thread, NULL, train, NULL) || pthread_join(thread, NULL);
}
"""


@pytest.mark.parametrize("option", ["", "--cuda-returns"])
def test_calls_of_a_second_thread_are_recorded(guest, traintrace, tmp_path, option):
    libraries = [MACHINE.build / "standin" / name
                 for name in ("libcuda.so.1", "libcufile.so.0")]
    (tmp_path / "job.c").write_text(JOB)
    commands.run([MACHINE.compiler, "-fPIE", "-pie", "-I", REPOSITORY / "include", "-I",
                  REPOSITORY / "tests/standin", "-o", tmp_path / "job", tmp_path / "job.c",
                  *libraries, "-Wl,-rpath,/tmp"])
    for path in (*libraries, tmp_path / "job"):
        guest.put(path, f"/tmp/{path.name}")
    guest.run(f"traintrace capture --force -o /tmp/job.ttr {option} -- /tmp/job")
    trace = read_trace(traintrace, guest.get("/tmp/job.ttr", tmp_path / "job.ttr"))
    assert [event["length"] for event in trace.select("mark") + trace.select("accelerator")] == [
        8, 4]
    assert [(event["offset"], event["result"], event["flags"])
            for event in trace.select("read", path="/tmp/job")] == [(7, 100, ["cufile", "direct"])]
