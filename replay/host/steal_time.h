/* The CPU time that a hypervisor kept from this machine's cores while they had work. */
#pragma once

#include <stdint.h>

#define CODE_STOLEN "stolen_cpu"
#define STOLEN_REMEDY "run again, or on bare metal"

/* Summed over all cores. */
struct core_times {
	int64_t busy_ns, stolen_ns;
};

/* Adds the times since boot, or with a sign of -1 takes them away. Adds nothing without /proc. */
void core_times_add_now(struct core_times *sum, int sign);
/* Of the time that the cores wanted to work; or of the run, where they wanted less than that. */
double core_times_stolen_share(struct core_times times, int64_t ran_ns);
