/* Fits the probes of io_uring and of page faults to the running kernel. */
#pragma once

#include "base/error.h"
#include "bpf/record.h"

struct btf;
struct programs;

/* Fills in the programs' path_settings, and leaves out those that this kernel has no use for. */
void paths_configure(struct programs *programs, const struct btf *kernel,
		     struct warnings *warnings);
