/*
 * A workload on a smaller data set. A file borrows the stand-in of its size that has rested
 * longest, at the moment its lane comes to it, so lanes do not meet whatever their order or number.
 * Pages that another file, or another part of this one, left in the cache are dropped first.
 */
#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "base/units.h"
#include "layout.h"

/* The kernel drops only folios that a range covers whole, so ranges are coarse. */
#define LEAST_CHUNK_BYTES (256 * KIB)
#define MOST_CHUNKS (1U << 21)

struct stand_in {
	TAILQ_ENTRY(stand_in) link;
	uint32_t holder;  /* the inner file, plus one */
	bool read, stale; /* it may have cached pages; and they are an earlier holder's */
	uint32_t *laps;	  /* by chunk: which lap of a longer file last read it, plus one */
};

TAILQ_HEAD(rest_queue, stand_in);

struct fold {
	struct wrapper wrapper;
	struct layout layout;
	uint64_t chunk_bytes;
	pthread_mutex_t lock;	    /* of the loans: what follows, and the layout's placements */
	struct stand_in *stand_ins; /* by the layout's file */
	struct rest_queue *queues;  /* by class, longest at rest first */
};

static void fold_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	*file = ((const struct fold *)workload)->layout.files.items[index];
}

static int fold_open(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		     struct cursor *cursor)
{
	cursor->folded.at = cursor->folded.count = 0;
	cursor->folded.drop.kind = 0;
	return wrapper_open(workload, rank, step, part, cursor);
}

static void fold_lend(struct fold *fold, uint32_t file)
{
	struct placement *placement = &fold->layout.placements.items[file];
	struct rest_queue *queue = &fold->queues[placement->size_class];
	struct stand_in *stand_in = &fold->stand_ins[placement->file];

	if (stand_in->holder != file + 1) {
		stand_in = TAILQ_FIRST(queue);
		stand_in->holder = file + 1;
		stand_in->stale = stand_in->read;
		placement->file = stand_in - fold->stand_ins;
	}
	TAILQ_REMOVE(queue, stand_in, link);
	TAILQ_INSERT_TAIL(queue, stand_in, link);
}

/*
 * Claims the chunks under a read for its lap. Where another lap had one, all that lap's chunks from
 * there on are to be dropped, which clears the way for a stream's readahead.
 */
static bool fold_claim(const struct fold *fold, const struct op *op, uint32_t lap, struct op *drop)
{
	uint32_t *laps = fold->stand_ins[op->file].laps;
	uint64_t chunks =
		divide_up(fold->layout.files.items[op->file].size_bytes, fold->chunk_bytes);
	uint64_t end = min(divide_up(op->offset + op->moved_bytes, fold->chunk_bytes), chunks);
	uint64_t from = 0, to = 0;

	for (uint64_t at = op->offset / fold->chunk_bytes; at < end; at++) {
		uint32_t other = laps[at];

		if (other && other != lap) {
			from = to ? from : at;
			for (to = at; to < chunks && laps[to] == other; to++)
				laps[to] = 0;
		}
		laps[at] = lap;
	}
	drop->offset = from * fold->chunk_bytes;
	drop->length = (to - from) * fold->chunk_bytes;
	return to;
}

/* Whether something must be dropped before the operation, and what. */
static bool fold_must_drop(const struct fold *fold, const struct op *op, uint32_t lap,
			   struct op *drop)
{
	struct stand_in *stand_in = &fold->stand_ins[op->file];
	uint64_t size_bytes = fold->layout.files.items[op->file].size_bytes;
	bool reads =
		op->kind == EVENT_FAULT || (op->kind == EVENT_READ && !(op->flags & IO_DIRECT));
	bool stale = stand_in->stale;

	if (reads ? !op->moved_bytes : op->kind != EVENT_ADVISE && op->kind != EVENT_MAP)
		return false;
	*drop = (struct op){ .file = op->file, .kind = EVENT_ADVISE, .flags = ADVICE_DONT_NEED };
	stand_in->read = true;
	stand_in->stale = false;
	if (stale && stand_in->laps)
		memset(stand_in->laps, 0,
		       divide_up(size_bytes, fold->chunk_bytes) * sizeof(uint32_t));
	return (reads && stand_in->laps && fold_claim(fold, op, lap, drop)) || stale;
}

/* Puts the operation within its stand-in. Gives how many of its bytes that took. */
static uint64_t fold_range(struct op *op, uint64_t size_bytes)
{
	bool moves = op->kind != EVENT_FAULT && (op_reads(op) || op->kind == EVENT_BLOCK_WRITE);

	if (op->kind == EVENT_MAP && op->offset + op->length > size_bytes) {
		op->offset = 0;
		op->length = size_bytes;
	}
	op->offset %= size_bytes;
	op->length = min(moves ? op->moved_bytes : op->length, size_bytes - op->offset);
	if (moves)
		op->moved_bytes = op->length;
	return moves ? op->length : op->moved_bytes;
}

/* Hands out a drop, or as much of `next` as lies before the stand-in's end. True once all is out.
 */
static bool fold_serve(struct fold *fold, struct cursor *cursor, struct op *next)
{
	const struct placement *placement = &fold->layout.placements.items[next->file];
	struct op op = *next, drop, *out = cursor->ops;
	uint64_t size_bytes, taken;

	if (placement->size_class != LAYOUT_KEPT && op.kind != EVENT_STAT && op.kind != EVENT_CLOSE)
		fold_lend(fold, op.file);
	op.file = placement->file;
	if (op.replaces)
		op.offset = fold->layout.placements.items[op.offset].file;
	if (placement->size_class == LAYOUT_KEPT) {
		*out = op;
		return true;
	}
	size_bytes = fold->layout.files.items[op.file].size_bytes;
	taken = fold_range(&op, size_bytes);
	if (fold_must_drop(fold, &op, next->offset / size_bytes + 1, &drop)) {
		*out = drop;
		out->think_ns = op.think_ns;
		out->overlap = op.overlap;
		next->think_ns = next->overlap = 0;
		/* Pages that are mapped stay in the cache, so they are unmapped first. */
		if (op.kind == EVENT_FAULT || op.kind == EVENT_MAP) {
			out->flags |= ADVICE_ON_MAPPING;
			cursor->folded.drop = drop;
		}
		return false;
	}
	*out = op;
	next->think_ns = 0;
	next->offset += taken;
	next->moved_bytes -= taken;
	return !next->moved_bytes;
}

/* One operation at a time, so that a stand-in is lent when it is needed and no sooner. */
static int fold_fill(const struct workload *workload, struct cursor *cursor)
{
	struct fold *fold = (struct fold *)workload;
	struct op *next;

	if (cursor->folded.drop.kind) {
		cursor->ops[cursor->count++] = cursor->folded.drop;
		cursor->folded.drop.kind = 0;
		return 0;
	}
	if (cursor->folded.at == cursor->folded.count) {
		int rc = wrapper_fill(workload, cursor);

		if (rc || !cursor->count)
			return rc;
		cursor->folded.at = 0;
		cursor->folded.count = cursor->count;
		cursor->folded.first = cursor->ops[0];
	}
	next = cursor->folded.at ? &cursor->ops[cursor->folded.at] : &cursor->folded.first;
	cursor->count = 1;
	if (next->kind == OP_THINK) {
		cursor->ops[0] = *next;
		cursor->folded.at++;
		return 0;
	}
	pthread_mutex_lock(&fold->lock);
	cursor->folded.at += fold_serve(fold, cursor, next);
	pthread_mutex_unlock(&fold->lock);
	return 0;
}

static void fold_close(struct workload *workload)
{
	struct fold *fold = (struct fold *)workload;

	for (size_t i = 0; fold->stand_ins && i < fold->layout.files.count; i++)
		free(fold->stand_ins[i].laps);
	free(fold->stand_ins);
	free(fold->queues);
	layout_free(&fold->layout);
	wrapper_close(workload);
}

static const struct workload_source fold_source = {
	.file = fold_file,
	.rank = wrapper_rank,
	.step = wrapper_step,
	.open = fold_open,
	.fill = fold_fill,
	.close = fold_close,
	.place = wrapper_place,
};

/* Stand-ins queue in a shuffled order: as laid out, they would make random reads sequential. */
static bool fold_queue_class(struct fold *fold, uint32_t index)
{
	const struct size_class *class = &fold->layout.classes.items[index];
	uint64_t chunks =
		divide_up(fold->layout.files.items[class->first].size_bytes, fold->chunk_bytes);

	TAILQ_INIT(&fold->queues[index]);
	for (uint32_t i = 0; i < class->count; i++) {
		struct stand_in *stand_in = &fold->stand_ins[class->first + i];

		if (i)
			TAILQ_INSERT_AFTER(&fold->queues[index],
					   &fold->stand_ins[class->first + mix64(i) % i], stand_in,
					   link);
		else
			TAILQ_INSERT_HEAD(&fold->queues[index], stand_in, link);
		if (class->wraps && !(stand_in->laps = calloc(chunks, sizeof(uint32_t))))
			return false;
	}
	return true;
}

static uint64_t layout_wrap_room(const struct layout *layout)
{
	uint64_t least = 0;

	for (size_t i = 0; i < layout->classes.count; i++) {
		const struct size_class *class = &layout->classes.items[i];
		uint64_t bytes = class->count * layout->files.items[class->first].size_bytes;

		if (class->wraps && (!least || bytes < least))
			least = bytes;
	}
	return least;
}

int fold_wrap(struct workload **workload, const struct variation *variation,
	      const struct stream_survey *survey, json_object *facts, struct error *err)
{
	AUTO(layout_free) struct layout layout = { 0 };
	int rc = layout_plan(&layout, *workload, variation, survey, err);
	struct fold *fold;
	bool ok;

	json_set_count(facts, "unfolded_bytes", layout.whole_bytes);
	json_set_bool(facts, "folded", layout.classes.count);
	if (rc || !layout.classes.count)
		return rc;
	fold = wrapper_new(workload, sizeof(*fold), &fold_source);
	if (!fold)
		return fail_memory(err);
	fold->layout = layout;
	layout = (struct layout){ 0 };
	(*workload)->files = fold->layout.files.count;
	(*workload)->roams = (*workload)->lends_files = true;
	(*workload)->files_in_use = fold->layout.in_use;
	(*workload)->wrap_room_bytes = layout_wrap_room(&fold->layout);
	fold->chunk_bytes = round_up(fold->layout.bytes / MOST_CHUNKS + 1, LEAST_CHUNK_BYTES);
	fold->stand_ins = calloc(fold->layout.files.count, sizeof(*fold->stand_ins));
	fold->queues = calloc(fold->layout.classes.count, sizeof(*fold->queues));
	ok = fold->stand_ins && fold->queues && !pthread_mutex_init(&fold->lock, NULL);
	for (uint32_t i = 0; ok && i < fold->layout.classes.count; i++)
		ok = fold_queue_class(fold, i);
	return ok ? 0 : fail_memory(err);
}
