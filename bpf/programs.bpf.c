/*
 * The kernel side of capture: one object, made of a header for each topic.
 *
 * The verifier follows a loop through every round, but a global function only once. So the body of
 * a long loop is a global function, or a capture would take seconds to start.
 */
#include "async/uring.h"
#include "block/requests.h"
#include "calls/waits.h"
#include "job/adoption.h"
#include "job/tasks.h"
#include "kernel/interrupts.h"
#include "syscalls.h"
#include "uprobes/cuda.h"
#include "uprobes/frameworks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
