/* What the accelerator probes and the tracer tell each other. Private to one build. */
#pragma once

#include "format/event.h"

/* How a probed function's parameters are read. */
enum cuda_shape {
	SHAPE_PLAIN,	  /* not at all */
	SHAPE_BYTES,	  /* one is a count of bytes */
	SHAPE_BYTES_32,	  /* the same, in 32 bits */
	SHAPE_COPY_2D,	  /* the first points to a CUDA_MEMCPY2D */
	SHAPE_ELEMENTS,	  /* one is a count, and the next its ncclDataType_t */
	SHAPE_FILE_READ,  /* handle, buffer, size, offset */
	SHAPE_FILE_WRITE, /* the same */
	SHAPE_REGISTER,	  /* where to put the handle, and a CUfileDescr_t */
	SHAPE_DEREGISTER, /* handle */
};

/* What a probe is told of its function. */
union cuda_cookie {
	struct {
		uint8_t shape;	   /* enum cuda_shape */
		uint8_t parameter; /* the one that the shape speaks of, from 0 */
		uint16_t flags;	   /* of its EVENT_ACCELERATOR */
	};
	uint64_t value;
};

#define CUDA_PARAMETERS 5

/* Fixed before the programs are loaded. Offsets are in struct pt_regs. */
struct cuda_settings {
	uint32_t parameter_offsets[CUDA_PARAMETERS];
	uint32_t result_offset;
	uint8_t enabled, returns;
};

struct cuda_tallies {
	uint64_t file_calls;
	uint64_t unknown_handles; /* calls of cuFile whose file could not be told */
	uint64_t lost_notices;
};
