/* Serves streams as a workload: one step of one rank, with a part for each lane. */
#include <pthread.h>

#include "../record/file_list.h"
#include "base/arith.h"
#include "streams.h"

enum streamed_state {
	STATE_LEG, /* plus one; 0 at the end */
	STATE_WORD,
	STATE_SHAPE,
};

/* One thread's turn on a lane. */
struct leg {
	const struct stream *stream;
	int64_t lead_in_ns; /* from the lane's last issue, or the start, to this thread's first */
	uint32_t next;	    /* on the same lane, plus one */
};

struct streamed {
	struct workload workload;
	const struct streams *streams;
	pthread_mutex_t *lock; /* the tables share one cache */
	struct file_list files;
	VECTOR(struct leg) legs;
	VECTOR(uint32_t) lanes; /* the first leg of each */
};

static const struct streamed *streamed_of(const struct workload *workload)
{
	return (const struct streamed *)workload;
}

static void streamed_file(const struct workload *workload, uint32_t index,
			  struct workload_file *file)
{
	const struct streamed *streamed = streamed_of(workload);

	*file = workload->level == LEVEL_FILE ? streamed->files.files.items[index]
					      : streamed->streams->addresses.files.items[index];
}

static void streamed_rank(const struct workload *workload, uint32_t index,
			  struct workload_rank *rank)
{
	uint32_t lanes = streamed_of(workload)->lanes.count;

	(void)index;
	*rank = (struct workload_rank){ LOADER_SHARED, lanes, lanes, .lead = 1 };
}

static int streamed_step(const struct workload *workload, uint32_t rank, uint64_t index,
			 struct step *step)
{
	(void)rank;
	(void)index;
	*step = (struct step){ .parts = streamed_of(workload)->lanes.count, .starts_epoch = true };
	return 0;
}

static int streamed_open_part(const struct workload *workload, uint32_t rank, uint64_t step,
			      uint32_t part, struct cursor *cursor)
{
	const struct streamed *streamed = streamed_of(workload);

	(void)rank;
	(void)step;
	cursor->tail_ns = 0;
	cursor->state[STATE_LEG] =
		part < streamed->lanes.count ? streamed->lanes.items[part] + 1 : 0;
	cursor->state[STATE_WORD] = 0;
	return 0;
}

static struct op streamed_read(const struct streamed *streamed, uint64_t *state)
{
	const struct leg *leg = &streamed->legs.items[state[STATE_LEG] - 1];
	const struct stream *stream = leg->stream;
	uint64_t at = state[STATE_WORD];
	uint64_t head = table_get(&stream->words, at), offset = table_get(&stream->words, at + 1);
	int64_t gap_ns = at ? (int64_t)(head & ~STREAM_NEW_SHAPE) : leg->lead_in_ns;
	struct op op;

	at += 2;
	for (int i = 0; i < STREAM_SHAPE_WORDS && (head & STREAM_NEW_SHAPE); i++)
		state[STATE_SHAPE + i] = table_get(&stream->words, at++);
	op = stream_unpack_shape(&state[STATE_SHAPE]);
	op.offset = offset;
	op.think_ns = streamed->workload.pace == PACE_RECORDED ? gap_ns : 0;
	state[STATE_WORD] = at < stream->words.count ? at : 0;
	if (!state[STATE_WORD])
		state[STATE_LEG] = leg->next;
	return op;
}

static int streamed_fill(const struct workload *workload, struct cursor *cursor)
{
	const struct streamed *streamed = streamed_of(workload);
	struct error ignored;
	int rc;

	pthread_mutex_lock(streamed->lock);
	while (cursor->count < CURSOR_OPS && cursor->state[STATE_LEG])
		cursor->ops[cursor->count++] = streamed_read(streamed, cursor->state);
	rc = spill_check(streamed->streams->census->spill, &ignored);
	pthread_mutex_unlock(streamed->lock);
	for (struct op *op = cursor->ops; op < cursor->ops + cursor->count && !rc; op++) {
		if (workload->level == LEVEL_FILE)
			op->file = streamed->files.indexes[op->file];
		else
			addresses_place(&streamed->streams->addresses, op);
	}
	return rc;
}

static void streamed_close(struct workload *workload)
{
	struct streamed *streamed = (struct streamed *)workload;

	file_list_free(&streamed->files);
	vector_free(&streamed->legs);
	vector_free(&streamed->lanes);
	free(streamed->lock);
	free(streamed);
}

static const struct workload_source streamed_source = {
	streamed_file,	    streamed_rank, streamed_step,
	streamed_open_part, streamed_fill, streamed_close,
};

static int compare_legs(const void *a, const void *b)
{
	const struct stream *left = ((const struct leg *)a)->stream;
	const struct stream *right = ((const struct leg *)b)->stream;

	return ORDER(left->first_ns, right->first_ns) ?: ORDER(left, right);
}

/*
 * A thread that begins after another has ended takes over its lane. Without gaps, the workers of
 * all epochs would otherwise run at once.
 */
static bool streamed_make_lanes(struct streamed *streamed)
{
	AUTO(heap_free) struct heap ends = { 0 }; /* of each lane's last leg */
	struct leg *legs;

	for (size_t i = 0; i < streamed->streams->list.count; i++) {
		const struct stream *stream = &streamed->streams->list.items[i];

		if (stream->words.count && !vector_push(&streamed->legs, (struct leg){ stream }))
			return false;
	}
	vector_sort(&streamed->legs, compare_legs);
	legs = streamed->legs.items;
	for (uint32_t i = 0; i < streamed->legs.count; i++) {
		const struct stream *stream = legs[i].stream;
		int64_t from_ns = legs[0].stream->first_ns;

		/* In logs without times, all threads begin and end together. */
		if (heap_first(&ends) < stream->first_ns) {
			struct leg *before = &legs[heap_pop(&ends).value];

			before->next = i + 1;
			from_ns = before->stream->last_ns;
		} else if (!vector_push(&streamed->lanes, i)) {
			return false;
		}
		legs[i].lead_in_ns = stream->first_ns - from_ns;
		streamed->workload.most_in_flight =
			max(streamed->workload.most_in_flight, stream->sequencer.most_in_flight);
		if (!heap_push(&ends, stream->sequencer.free_ns, i))
			return false;
	}
	return true;
}

int streamed_open(struct workload **out, const struct streams *streams, uint64_t epoch_bytes,
		  struct error *err)
{
	struct streamed *streamed = calloc(1, sizeof(*streamed));
	AUTO(workload_cleanup) struct workload *workload = (struct workload *)streamed;

	if (!streamed)
		return fail_memory(err);
	*workload = (struct workload){
		.source = &streamed_source,
		.pace = streams->pace,
		.level = streams->level,
		.ranks = 1,
		.files = streams->addresses.files.count,
		.steps = 1,
		.largest_op_bytes = streams->largest_op_bytes,
		.cold_bytes = max(footprint_bytes(&streams->cold),
				  streams->level == LEVEL_FILE ? epoch_bytes : 0),
		.fingerprint = streams->fingerprint,
	};
	if (!streams->transfers)
		return fail(err, ENODATA,
			    "the trace has no %s-level reads or writes to replay; check --level "
			    "and --path with traintrace analyze",
			    level_names[streams->level]);
	streamed->streams = streams;
	streamed->lock = malloc(sizeof(pthread_mutex_t));
	if (!streamed->lock || pthread_mutex_init(streamed->lock, NULL) ||
	    !streamed_make_lanes(streamed) ||
	    (streams->level == LEVEL_FILE &&
	     !file_list_make(&streamed->files, streams->census, workload)))
		return fail_memory(err);
	*out = take_pointer(&workload);
	return 0;
}
