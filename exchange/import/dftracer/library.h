/* The records of calls to the C library, and the names of their files. */
#pragma once

#include "../calls/calls.h"
#include "record.h"

static inline bool record_is_call(const struct dftracer_record *record)
{
	return word_is(record->cat, "POSIX") || word_is(record->cat, "STDIO");
}

/* Takes in an FH record. */
int library_define_file(struct input *input, const struct dftracer_record *record,
			struct error *err);
/* Whether a record that became no call tells of I/O, which the trace then lacks. */
bool library_is_io(const struct dftracer_record *record);
/* Fills in the call that a POSIX or STDIO record stands for; it has no kind if there is none. */
int library_call(struct input *input, const struct dftracer_record *record, struct call *call,
		 struct error *err);
