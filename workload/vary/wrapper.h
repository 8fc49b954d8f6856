/* What the variations share: a workload around another, and the survey that guides them. */
#pragma once

#include "base/arith.h"
#include "base/vector.h"
#include "workload/vary.h"

/* The first member of each variation. */
struct wrapper {
	struct workload workload;
	struct workload *inner;
	struct workload_source source;	/* without `place` around a plain loader */
	struct assumptions assumptions; /* where it is the first to have any */
};

static inline const struct workload *wrapper_inner(const struct workload *workload)
{
	return ((const struct wrapper *)workload)->inner;
}

/* Puts a zeroed block of `bytes` around *workload, with its summary. NULL when memory ran out. */
void *wrapper_new(struct workload **workload, size_t bytes, const struct workload_source *source);
/* Adds an assumption, or replaces that of the same quantity. A settled one is not added. */
void wrapper_assume(struct wrapper *wrapper, struct assumption assumption);

/* Members of a source that leave things as they are. */
void wrapper_file(const struct workload *workload, uint32_t index, struct workload_file *file);
void wrapper_rank(const struct workload *workload, uint32_t index, struct workload_rank *rank);
int wrapper_step(const struct workload *workload, uint32_t rank, uint64_t index, struct step *step);
int wrapper_open(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		 struct cursor *cursor);
int wrapper_fill(const struct workload *workload, struct cursor *cursor);
int wrapper_place(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		  struct part_place *place);
void wrapper_close(struct workload *workload);

/* A stream is a file in which a batch reads on from where an earlier batch stopped. */
struct stream_survey {
	bool streamed;	     /* many batches read streams */
	bool keeps_order;    /* so their order must stay; or a rank says so */
	uint64_t streams;    /* the most that are under way at once */
	uint64_t cold_bytes; /* as a workload's */
};

/* Reads the steps from `first`, which begins an epoch, up to `end`. */
int survey_take(struct stream_survey *survey, const struct workload *workload, uint64_t first,
		uint64_t end, struct error *err);

/* A seeded permutation of the numbers below `count`. */
uint64_t order_shuffle(uint64_t index, uint64_t count, uint64_t key);

/* Zeroed keeps the order. */
struct batch_order {
	uint64_t seed;
	VECTOR(uint64_t) epochs; /* where each begins, then the end */
};

int order_find_epochs(struct batch_order *order, const struct workload *workload,
		      struct error *err);
/* The step whose batch is read at step `at`, in one of the orders. Variant 0 is the workload's own.
 */
uint64_t order_batch(const struct batch_order *order, const struct workload *workload,
		     uint32_t rank, uint64_t at, uint64_t variant);
/* An inner step with another's batch: the worker's turn, the trainer's times and checkpoints stay.
 */
int order_step(const struct workload *wrapper, uint32_t rank, uint64_t at, uint64_t from,
	       struct step *step);

/* Whether a trace's workers hold Python's GIL while they work. */
struct gil_use {
	bool hands_over; /* else it does not matter */
	bool known;
	double share; /* of their long stretches of work; if not known, the likelier of 0 and 1 */
};

/* Of a workload that has not been varied. */
int gil_measure(struct gil_use *use, const struct workload *workload, struct error *err);
int gil_wrap(struct workload **workload, const struct gil_use *use,
	     const struct compute_scale *scale, struct error *err);

/* Each is as workload_vary, and adds its keys to `facts`. */
int repeat_wrap(struct workload **workload, const struct variation *variation,
		const struct stream_survey *survey, json_object *facts, struct error *err);
int loader_wrap(struct workload **workload, const struct variation *variation,
		const struct stream_survey *survey, json_object *facts, struct error *err);
/* Also makes the survey that of the clones. */
int clones_wrap(struct workload **workload, const struct variation *variation,
		struct stream_survey *survey, json_object *facts, struct error *err);
int fold_wrap(struct workload **workload, const struct variation *variation,
	      const struct stream_survey *survey, json_object *facts, struct error *err);
int checkpoints_wrap(struct workload **workload, const struct variation *variation,
		     uint64_t every_steps, struct error *err);
