/* What a file's path alone says of it. */
#pragma once

#include "format/trace.h"

struct path_traits {
	/* Files of one kind: the same extension but for digits, and all or none the system's. */
	uint32_t family;
	bool code;
	bool system;   /* it lies where the system or the interpreter keeps its own files */
	bool declared; /* by the trace, in place of the path */
	uint8_t held_out_words; /* if declared; see path_held_out_words */
};

enum library_kind {
	LIBRARY_FRAMEWORK = 1 << 0, /* of machine learning, or a driver */
	LIBRARY_DRIVER = 1 << 1,    /* of an accelerator */
};

struct path_traits path_traits_of(const char *path);
/* Those that its definition declares, or else those of its path. */
struct path_traits path_traits_of_file(const struct trace_file *file);
/* As a definition declares them. */
uint32_t path_traits_pack(const struct path_traits *traits, const char *path);
/* How many words of a path name data that are held out of training. */
unsigned path_held_out_words(const struct path_traits *traits, const char *path);
/* The bits of enum library_kind, for a file that was mapped as code. */
unsigned path_library(const char *path);
