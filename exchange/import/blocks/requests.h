/* Pairing the starts of block requests with their completions, in a window of fixed size. */
#pragma once

#include "../input.h"

struct open_request {
	struct event event; /* of kind 0 once it is written or dropped */
	uint64_t twin;	    /* the serial of the next at the same place, or 0 */
	uint64_t last_twin; /* in the first of them */
	bool issued;
};

/* Zeroed is empty. A request's serial counts from 1. */
struct request_window {
	VECTOR(struct open_request) window;
	uint64_t oldest, newest; /* serials above `oldest` are in the window */
	struct map places;	 /* to the serial of the first request under way there */
	struct map threads;	 /* by pid */
	VECTOR(int64_t) ends_ns; /* by thread */
	uint32_t stray_thread;	 /* for requests that are given up after their thread went on */
	uint64_t uncompleted, queued_only;
	bool issues[IMPORT_MAX_DRIVES + 1]; /* by drive: it shows issues, so queueing is ignored */
};

struct requester {
	uint32_t pid;
	struct word name;
};

/*
 * Acts at the input's present time on a request that was queued (Q), issued (D), put back to be
 * issued again (R) or completed (C). The event gives the kind, drive, range and flags. `status` is
 * a completion's errno, of either sign. A completion without a start is ignored.
 */
int requests_act(struct request_window *requests, struct input *input, int action,
		 const struct event *event, const struct requester *requester, uint16_t status,
		 struct error *err);
int requests_finish(struct request_window *requests, struct input *input, struct error *err);
void requests_release(void *state);
