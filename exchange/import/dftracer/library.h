/* The records of calls to the C library, and the names of their files. */
#pragma once

#include "../calls/calls.h"
#include "record.h"

/* Takes in an FH record. */
int library_define_file(struct input *input, const struct record *record, struct error *err);
/* Fills in the call that a POSIX or STDIO record stands for; it has no kind if there is none. */
int library_call(struct input *input, const struct record *record, struct call *call,
		 struct error *err);
