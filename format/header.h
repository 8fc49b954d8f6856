/* The JSON of a trace's header and notes. */
#pragma once

#include "base/json.h"
#include "base/units.h"

/* The first two are for the header and all notes together. */
#define HEADER_MAX_BYTES MIB
#define HEADER_MAX_BRACKETS 32768 /* json-c spends most of a KiB on each object */
#define HEADER_MAX_DEPTH 32

struct header_use {
	size_t bytes, brackets;
};

/*
 * Parses a header or a note into a new object, and counts it in `use`. -EBADMSG says how it is
 * wrong, and -ENOTSUP which feature it requires that this version lacks.
 */
int header_parse(json_object **keys, const char *text, size_t length, struct header_use *use,
		 struct error *err);
/* The text of `keys`, which lasts as long as they do; NULL if a reader would refuse it. */
const char *header_print(json_object *keys, struct header_use *use, struct error *err);
/* Adds each of `keys` to the header, or replaces it there. */
void header_merge(json_object *header, json_object *keys);
