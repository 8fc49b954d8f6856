/* Fits the probes to the running kernel's io_uring and page size. */
#pragma once

#include "bpf/record.h"

struct btf;
struct programs;

/* Fills in the programs' path_settings. */
void paths_configure(struct programs *programs, const struct btf *kernel);
