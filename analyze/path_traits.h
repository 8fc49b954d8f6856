/* What a file's path alone says of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct path_traits {
	/* Files of one kind: the same extension but for digits, and all or none the system's. */
	uint32_t family;
	bool code;
	bool system; /* it lies where the system or the interpreter keeps its own files */
};

struct path_traits path_traits_of(const char *path);
