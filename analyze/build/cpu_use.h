/* How the job used its cores, by the kernel's count of each thread's time on one and waiting. */
#pragma once

#include "../timing/timing.h"

/*
 * Gives each part of the recording its think_shares, and each step its contended share. `use` stays
 * zeroed where the trace has no such counts. False when memory ran out.
 */
bool cpu_use_measure(struct cpu_use *use, struct recording *recording, struct timing *timing,
		     double cores);
