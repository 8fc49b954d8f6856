/* An engine: the scheduler's only view of time and I/O. One engine serves one event loop. */
#pragma once

#include "shared_fds.h"
#include "workload/workload.h"

/* One operation in flight. It belongs to the scheduler, and stays in place until it is reaped. */
struct request {
	struct op op;
	uint32_t lane;	/* below engine_setup.lanes; each lane has its own open files */
	uint32_t rank;	/* whose lane that is */
	uint32_t slot;	/* below engine_setup.requests, and unique among those in flight */
	int64_t result; /* set by the engine: bytes moved, 0, or a negative errno */
	/* Set by the engine: the span that the operation itself took, as nearly as it can tell. */
	int64_t issued_ns, done_ns;
	/* Set by the engine, if it widened a transfer for O_DIRECT: the bytes that this added. */
	uint32_t padding_bytes;
	bool direct; /* set by the engine: it was made with O_DIRECT */
};

struct engine_setup {
	const struct workload *workload;
	uint32_t lanes;
	uint32_t requests; /* the most that will be in flight at once */
	const char
		*engine; /* of a target with a drive: "io_uring", "threads", or NULL for either */
	bool direct;	 /* every read and write is O_DIRECT */
	bool warm;	 /* a modelled page cache keeps its pages from one epoch to the next */
	uint32_t loops;	 /* engines that share the limit on descriptors; 0 counts as 1 */
	struct shared_fds *shared; /* among those; or NULL */
};

struct engine;

struct engine_calls {
	const char *name;
	bool virtual_time;
	int64_t (*now_ns)(struct engine *engine);
	/* Takes a request. It starts no later than the next wait. An I/O error is its result. */
	int (*queue)(struct engine *engine, struct request *request, struct error *err);
	/*
	 * Submits what is queued, and waits until a request completes, the time `until_ns` comes
	 * (INT64_MAX: never), or a signal or a wake arrives. Returns how many it put in `done`.
	 */
	int (*wait)(struct engine *engine, int64_t until_ns, struct request **done, int capacity,
		    struct error *err);
	/* Ends the current or next wait, from any thread. NULL in virtual time. */
	void (*wake)(struct engine *engine);
	/* With nothing in flight: closes every lane's files, as when the job's workers end. */
	void (*rest)(struct engine *engine);
	/* Waits for what is in flight, and releases all. */
	void (*close)(struct engine *engine);
};

struct engine {
	const struct engine_calls *calls;
	int uring_refusal; /* the errno for which the automatic choice passed over io_uring, or 0 */
};
