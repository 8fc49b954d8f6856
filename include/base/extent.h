/* A range of a file's bytes or pages. */
#pragma once

#include <stdint.h>

struct extent {
	uint64_t start, end; /* the end is the first past it */
};
