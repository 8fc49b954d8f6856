/* The fields of a DFTracer record that an import needs. */
#pragma once

#include "../read/words.h"

/* Each is a value's text, without quotes and with its escapes; `start` is NULL if it is absent. */
struct dftracer_record {
	struct word name, cat, ph, pid, tid, ts, dur;
	struct {
		struct word name, value, fname, fhash, hostname, hhash, pathname, pathname_hash;
		struct word fd, ret, count, size, offset, length, whence, flags, mode, ppid, step;
		struct word cfg;
	} args;
};

/* Takes a JSON object off the front. False if there is none, or it is not whole. */
bool record_take(struct word *text, struct dftracer_record *record);
/* A whole number, which may be written with a fraction of zeros. One over 63 bits is the greatest.
 */
bool record_integer(struct word value, int64_t *number);
/* A count of some unit, which may have a fraction or an exponent. INT64_MAX if it is too great. */
bool record_time(struct word value, int64_t unit_ns, int64_t *ns);
/* Without its escapes, in `buffer` if there are any. That many bytes may be only its start. */
struct word record_text(struct word value, char *buffer, size_t size);
