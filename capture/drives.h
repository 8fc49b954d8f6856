/* What sysfs says of block devices. Devices are major << 32 | minor, as in a trace. */
#pragma once

#include "format/trace.h"

#define DRIVE_TEXT_BYTES 128

/* The definition's strings point into the same struct. */
struct drive_facts {
	struct trace_drive drive;
	char name[DRIVE_TEXT_BYTES], model[DRIVE_TEXT_BYTES], scheduler[DRIVE_TEXT_BYTES];
};

/* The first whole drive under a partition or a stacked device, or itself. 0 if it is none. */
uint64_t drive_under(uint64_t device);
/* Fills in all but the id. What sysfs does not show stays 0 or empty. */
void drive_describe(uint64_t device, struct drive_facts *facts);
