/* What a loader's thread loses by sleeping: its next work finds the core's caches cold. */
#pragma once

#include "../record/recording.h"

/* Sets how much longer a sample then takes, if the recording shows it. False without memory. */
bool cold_work_measure(int64_t *cold_ns, const struct recording *recording);
