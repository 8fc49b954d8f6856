/* Which stand-ins a data set is folded into. */
#pragma once

#include "base/vector.h"
#include "wrapper.h"

#define LAYOUT_KEPT UINT32_MAX

/* Files of like size, and the stand-ins that they share. */
struct size_class {
	uint32_t first, count; /* of the layout's files */
	bool wraps;	       /* some of its files are longer than a stand-in */
};

struct placement {
	uint32_t size_class; /* or LAYOUT_KEPT, for a file that stands for itself */
	uint32_t file;	     /* of the layout's: that one, or any stand-in of the class */
};

/* Zeroed is empty. */
struct layout {
	VECTOR(struct workload_file) files;
	VECTOR(struct size_class) classes;
	VECTOR(struct placement) placements; /* by the workload's file */
	uint64_t whole_bytes, bytes;	     /* before and after */
	uint64_t in_use;		     /* stand-ins of a class at once */
};

/* Leaves it without files where the data set fits as it is. Too few bytes are -EINVAL. */
int layout_plan(struct layout *layout, const struct workload *workload,
		const struct variation *variation, const struct stream_survey *survey,
		struct error *err);
void layout_free(struct layout *layout);
