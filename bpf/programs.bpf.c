/* The kernel side of capture: one object, made of a header for each topic. */
#include "adoption.h"
#include "block.h"
#include "cuda.h"
#include "interrupts.h"
#include "syscalls.h"
#include "tasks.h"
#include "uring.h"
#include "waits.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
