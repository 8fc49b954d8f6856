/* Putting a system call's argument into a call. A bad one gives -EBADMSG, with no message. */
#pragma once

#include "syntax.h"

/*
 * A role is: f a descriptor, p a path, n a length, o an offset, v a list of buffers, s a file's
 * status, O flags, or _ nothing.
 */
int argument_read(struct input *input, char role, struct word text, struct call *call,
		  struct error *err);
int argument_descriptor(struct input *input, struct word text, struct call *call,
			struct error *err);
void argument_flags(struct word text, struct call *call);
