/*
 * A PyTorch loader, as its pipes show it. The trainer sends each worker an order for a batch on a
 * pipe of the worker's own, and all workers reply on one pipe. Only sizes and times are known.
 */
#pragma once

#include "../loaders.h"

/* The pickle of None, which tells a worker to end. */
#define FINAL_ORDER_BYTES 4

/* A message on a pipe, at the end that wrote or read it. */
struct message {
	/* Reading: when the reader began to wait for it. Writing: when it was queued. */
	int64_t wanted_ns;
	int64_t start_ns, end_ns;
	int64_t blocked_ns; /* reading: asleep until it came */
	int64_t handled_ns; /* reading: the end of the exchange that passes its shared memory */
	int64_t next_ns;    /* reading: when the reader next turned to the pipe, or ended */
	uint64_t bytes;
	uint32_t waker;	 /* writing: the thread that queued it, if known */
	uint32_t sender; /* of a receipt: its worker's process, if known */
	struct dialogue dialogue;
};

struct messages {
	TABLE(struct message) list;
};

/* Each appends a thread's messages on a pipe. The pipe was not in use before `from_ns`. */
void messages_read(const struct census *census, uint32_t thread, uint64_t pipe, int64_t from_ns,
		   struct messages *messages);
void messages_written(const struct census *census, uint32_t thread, uint64_t pipe,
		      struct messages *messages);
void messages_free(struct messages *messages);

enum order_kind {
	ORDER_UNANSWERED, /* skipped, or cut off by the end of the trace */
	ORDER_BATCH,
	ORDER_EXHAUSTED, /* an iterable data set had no more */
	ORDER_BOUNDARY,	 /* to end, or to begin another epoch */
};

struct order {
	int64_t sent_ns; /* or UNSEEN */
	int64_t received_ns, done_ns;
	int64_t lead_in_ns; /* from when it could have been received until it was */
	int64_t deliver_ns;
	int64_t receipt; /* its reply's place among the receipts, or UNSEEN */
	uint32_t bytes, epoch;
	enum order_kind kind;
};

struct loader_worker {
	uint32_t thread, feeder; /* the feeder is the trainer's thread that writes its orders */
	uint64_t order_pipe, reply_pipe;
	bool idled;
	bool greeted; /* its first order asked for its state, and is of no epoch */
	TABLE(struct order) orders;
	uint64_t cursor; /* the first order of an epoch not yet planned */
};

struct loader_workers {
	VECTOR(struct loader_worker) list;
};

/* Finds the workers, and sorts them by loader. */
int loader_workers_find(struct loader_workers *workers, const struct census *census,
			struct error *err);

struct torch_loader {
	struct loader_worker *workers;
	uint32_t worker_count;
	uint32_t trainer, receiver; /* threads; the receiver reads the replies */
	bool began;		    /* within the trace */
	bool receipts_exact;	    /* which reply each receipt was is certain */
	uint32_t epochs;
	struct messages receipts;
};

/* Reads a loader's pipes, and pairs each order with its sending, its reply and the receipt. */
int loader_read(struct torch_loader *loader, const struct census *census, struct error *err);
void loader_free(struct torch_loader *loader);

/* One epoch of a loader, while its pass is being worked out. */
struct epoch {
	const struct torch_loader *loader;
	struct loader_pass pass;
	TABLE(int64_t) receipts; /* of each batch, as its order has it */
	TABLE(int64_t) refills;	 /* when each order after the first wave was sent */
	TABLE(struct take) takes;
	uint64_t first_receipt, end_receipt;
	struct map exhaustions; /* the receipts that say that a worker has no more */
};

/* Adds the epoch's batches to the loaders'. Epochs must be asked for in order, and start zeroed. */
int epoch_gather(struct epoch *epoch, struct torch_loader *loader, uint32_t number,
		 struct loaders *loaders, const struct census *census, struct error *err);
void epoch_free(struct epoch *epoch);

void takes_find(struct epoch *epoch, const struct census *census);
/* The same where another thread receives the batches, as with pin_memory. */
void takes_find_staged(struct epoch *epoch, const struct census *census);
