/* A steady load of direct I/O, as a workload: random reads of one file, and streams into another.
 */
#pragma once

#include "workload/workload.h"

#define LOAD_LARGEST_BYTES (1U << 20)

struct load_shape {
	uint32_t bytes;		   /* of a request */
	uint32_t readers, writers; /* each has one request in flight */
};

struct steady_load {
	struct workload workload;
	struct load_shape shape;
	uint64_t size_bytes; /* of the file that is read */
	uint64_t lane_ops;
	uint64_t span_bytes; /* if not 0, the readers go round so much of it, in order */
	bool writes;	     /* the other file is there, so that all shapes have one data set */
};

/* It outlasts `ns` on any real drive. There is nothing to close. */
struct steady_load steady_load_make(struct load_shape shape, uint64_t size_bytes, bool writes,
				    enum level level, int64_t ns);
