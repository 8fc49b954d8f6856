/* From a system call as strace writes it to the calls that it stands for. */
#pragma once

#include "syntax.h"

#define DECODE_MAX_CALLS 2

struct system_call;

struct decoding {
	struct input *input;
	struct call calls[DECODE_MAX_CALLS]; /* without their times, places and task */
	unsigned count;
	bool asynchronous; /* it hands the kernel I/O that the log does not show */
	uint32_t folder;   /* the name that a getcwd gave */
};

/* NULL for one that is of no interest. */
const struct system_call *decode_find(struct word name);
/* -EBADMSG, with no message, where the arguments are not the call's. A clone's offset is a pid. */
int decode_call(struct decoding *decoding, const struct system_call *known,
		const struct syntax *syntax, struct error *err);
