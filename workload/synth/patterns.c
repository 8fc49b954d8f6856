/* Which samples make up a batch, and the calls by which each kind of loader reads them. */
#include <math.h>

#include "../vary/wrapper.h"
#include "cursor.h"
#include "interleave.h"

#define MOST_PROBES 5
#define PAGE_BYTES 4096
/* Linux's default. */
#define READAHEAD_BYTES (128 * KIB)
/* After a short first read, the first window is so many times as long. The next ones double. */
#define FIRST_WINDOW_READS 4

/* A small read before the data. A negative offset counts from the file's end. */
struct header_read {
	int offset, length;
};

static const struct access {
	struct header_read probes[MOST_PROBES + 1];
	uint64_t piece_bytes; /* the data is read in pieces, and 0 is all that a visit takes */
	uint64_t head_bytes;  /* the first piece's start is a read of its own */
	bool every_head;      /* and so is every piece's */
	bool whole_file;      /* for any one of its samples */
	bool reads_end;	      /* until a read gives nothing */
} accesses[] = {
	[PATTERN_NPZ] = { { { 0, 4096 }, { -22, 23 }, { -42, 4096 }, { -124, 4096 } },
			  256 * KIB,
			  4 * KIB,
			  .every_head = true,
			  .whole_file = true },
	[PATTERN_NPY] = { { { 0, 4096 } }, SYNTHETIC_OP_BYTES, 4 * KIB, .whole_file = true },
	[PATTERN_IMAGE] = { { { 0 } }, 64 * KIB, 4 * KIB, .whole_file = true, .reads_end = true },
	[PATTERN_TEXT] = { { { 0 } }, 256 * KIB, .whole_file = true, .reads_end = true },
	[PATTERN_HDF5] = { { { 0, 8 }, { 0, 96 }, { 96, 512 }, { 680, 512 }, { 800, 512 } } },
	[PATTERN_RECORD] = { { { 0 } } },
	/* Unbuffered, a record's length and checksum are read before it. */
	[PATTERN_STREAM] = { .head_bytes = 12, .every_head = true, .reads_end = true },
	[PATTERN_WHOLE] = { .whole_file = true, .reads_end = true },
	[PATTERN_GROUPS] = { { { 0 } } },
};

enum visit_stage {
	STAGE_OPEN,
	STAGE_STAT,
	STAGE_PROBE,
	STAGE_DATA = STAGE_PROBE + MOST_PROBES,
	STAGE_END,
	STAGE_CLOSE,
	STAGE_DONE,
};

/* Some samples that lie together in a file. */
struct sample_visit {
	uint32_t file;
	uint64_t samples, sample_bytes, file_bytes, from, to;
	bool opens, closes;
	bool as_cached;	       /* it has the page cache's requests in place of the loader's reads */
	uint64_t window_bytes; /* of those, where readahead makes them; else 0 */
};

static bool streams(const struct generator *generator)
{
	return generator->pattern == PATTERN_STREAM;
}

/* The threads that are dealt groups of samples in turn; 0 if nothing is read that way. */
static uint64_t pool_threads(const struct generator *generator)
{
	return interleave_reads_whole(generator) ? generator_readers(generator)
						 : generator->pool_threads;
}

static uint64_t group_samples(const struct generator *generator)
{
	return streams(generator) ? generator->samples_per_file : generator->group_samples;
}

/* Those that each have a range of a rank's samples. */
static uint64_t range_readers(const struct generator *generator)
{
	return generator->own_files || (streams(generator) && !pool_threads(generator))
		       ? generator_readers(generator)
		       : 1;
}

bool batch_rereads_files(const struct generator *generator)
{
	return accesses[generator->pattern].whole_file && !generator->own_files;
}

/* That one read takes, where the loader reads in no pieces of its own. */
static uint64_t samples_at_once(const struct generator *generator)
{
	return accesses[generator->pattern].whole_file ? generator->samples_per_file
	       : generator->pool_threads	       ? generator->group_samples
						       : 1;
}

/*
 * DLIO draws two sides, each with half the relative deviation; their product has 0.71 of it. In a
 * data set of fixed size, which may be small, four scattered files share a draw and differ in its
 * signs, so that the mean is the stated one.
 */
uint64_t batch_sample_bytes(const struct generator *generator, uint32_t file)
{
	double bytes = generator->sample_bytes;
	double spread = generator->sample_deviation_bytes / bytes / 2;
	uint64_t draw = file, signs = 0;

	if (spread > 0 && generator->fixed_files) {
		draw = order_shuffle(file, generator->files, generator->seed);
		signs = draw % 4;
		draw /= 4;
	}
	for (int side = 0; side < 2 && spread > 0; side++)
		bytes *= fmax(1 + (signs >> side & 1 ? -spread : spread) *
					      generator_noise(generator, side, draw),
			      0);
	return (uint64_t)fmax(bytes + 0.5, 1);
}

/* A file that is read in pieces has windows as long as its reads, or else as the setting. */
uint64_t batch_window_bytes(const struct generator *generator, enum level level)
{
	const struct access *access = &accesses[generator->pattern];
	uint64_t read_bytes = streams(generator)   ? generator->transfer_bytes
			      : access->every_head ? access->head_bytes
						   : access->piece_bytes;

	if (level != LEVEL_BLOCK || generator->direct || !(read_bytes || streams(generator)) ||
	    read_bytes >= SYNTHETIC_OP_BYTES)
		return 0;
	return max(read_bytes, READAHEAD_BYTES);
}

uint64_t batch_largest_op_bytes(const struct generator *generator)
{
	double spread = generator->sample_deviation_bytes / generator->sample_bytes / 2;
	double most = generator->sample_bytes * (1 + 3.5 * spread) * (1 + 3.5 * spread) + 1;
	uint64_t piece = streams(generator) ? generator->transfer_bytes
					    : accesses[generator->pattern].piece_bytes;

	return (uint64_t)fmin(
		fmax(piece ? (double)piece : most * (double)samples_at_once(generator), 4 * KIB),
		SYNTHETIC_OP_BYTES);
}

static uint64_t epoch_key(const struct generator *generator, uint64_t epoch)
{
	return mix64(mix64(generator->seed) + (generator->same_order ? 0 : epoch));
}

/* Where the sample at a place in the epoch's order lies, among all samples. */
static uint64_t sample_at(const struct generator *generator, uint64_t epoch, uint64_t place)
{
	uint64_t each = generator->samples_per_file, key = epoch_key(generator, epoch);
	uint64_t file = place / each, within = place % each;

	if (generator->shuffle_samples && !streams(generator) && !generator->own_files)
		return order_shuffle(place, generator->files * each, key);
	if (generator->shuffle_files)
		file = order_shuffle(file, generator->files, key);
	if (generator->shuffle_samples && generator->own_files && !generator->pool_threads)
		within = order_shuffle(within, each, key + file);
	return file * each + within;
}

/* A pool reads groups of samples, which are numbered through all files. */
static uint64_t groups_per_file(const struct generator *generator)
{
	return divide_up(generator->samples_per_file, group_samples(generator));
}

static uint64_t group_of(const struct generator *generator, uint64_t place)
{
	return place / generator->samples_per_file * groups_per_file(generator) +
	       place % generator->samples_per_file / group_samples(generator);
}

static uint64_t group_place(const struct generator *generator, uint64_t group)
{
	return group / groups_per_file(generator) * generator->samples_per_file +
	       group % groups_per_file(generator) * group_samples(generator);
}

/* What a cursor reads next. */
static struct sample_visit visit_at(const struct generator *generator, enum level level,
				    const uint64_t *at)
{
	uint64_t each = generator->samples_per_file;
	uint64_t place =
		pool_threads(generator) ? group_place(generator, at[AT_NEXT]) : at[AT_NEXT];
	uint64_t sample = sample_at(generator, at[AT_TASK] >> TASK_BITS, place);
	struct sample_visit visit = { sample / each,
				      1,
				      .opens = true,
				      .closes = true,
				      .as_cached = level == LEVEL_BLOCK && !generator->direct,
				      .window_bytes = batch_window_bytes(generator, level) };

	if (streams(generator) || generator->pool_threads)
		visit.samples =
			min(pool_threads(generator) ? group_samples(generator) : at[AT_END] - place,
			    each - place % each);
	if (streams(generator) || (generator->own_files && !generator->pool_threads)) {
		visit.opens = place % each == 0 || place == at[AT_FIRST];
		visit.closes = place % each + visit.samples == each;
	}
	visit.sample_bytes = batch_sample_bytes(generator, visit.file);
	visit.file_bytes = visit.sample_bytes * each;
	if (accesses[generator->pattern].whole_file) {
		visit.to = visit.opens ? visit.file_bytes : 0;
	} else {
		visit.from = sample % each * visit.sample_bytes;
		visit.to = visit.from + visit.samples * visit.sample_bytes;
	}
	return visit;
}

/* Divides `count` places into shares of at least `least`, which begin with a file if they can. */
static uint64_t share_of(const struct generator *generator, uint64_t count, uint64_t shares,
			 uint64_t least)
{
	uint64_t files = round_down(count / shares, generator->samples_per_file);

	return files >= least ? files : count / shares;
}

/* Places in the epoch's order, or a pool's groups: those of one batch, within its reader's. */
struct order_span {
	uint64_t first, from, to, end;
};

/*
 * A rank has a range of places for each epoch. Its streams each have a part of that, and take turns
 * to give a sample. So do workers with files of their own, to give a batch.
 */
static struct order_span span_of(const struct generator *generator, uint32_t rank, uint64_t step,
				 uint32_t stream)
{
	uint64_t readers = range_readers(generator);
	uint64_t turn_samples = streams(generator) ? 1 : generator->batch_size;
	uint64_t step_turns = generator->batch_size / turn_samples;
	uint64_t turns = generator->steps * step_turns, turn = step % generator->steps * step_turns;
	uint64_t reader = (streams(generator) ? stream : turn) % readers,
		 later = readers - 1 - reader;
	uint64_t most = divide_up(turns, readers) * turn_samples;
	uint64_t range = share_of(generator, generator->files * generator->samples_per_file,
				  generator->ranks, turns * turn_samples);
	uint64_t share = share_of(generator, range, readers, most);
	uint64_t first =
		rank * range +
		(share >= most ? reader * share
			       : (reader * (turns / readers) + min(reader, turns % readers)) *
					 turn_samples);

	return (struct order_span){ first, first + (turn + later) / readers * turn_samples,
				    first + (turn + step_turns + later) / readers * turn_samples,
				    first + (turns + later) / readers * turn_samples };
}

/* How far a reader must have read before it gives out the samples below `place`. */
static uint64_t span_reach(const struct generator *generator, const struct order_span *span,
			   uint64_t place, bool begun)
{
	uint64_t first, reach;

	/* What a stream holds is read for the first batch, and drained by the last. */
	if (begun) {
		place = min(place + generator->shuffle_buffer / range_readers(generator),
			    span->end);
		place += interleave_early_samples(generator, span->end - place);
	}
	if (!pool_threads(generator))
		return place;
	first = group_of(generator, span->first);
	reach = place > span->first ? group_of(generator, place - 1) + 1 - first : 0;
	if (streams(generator))
		reach = max(reach, interleave_files_needed(generator, place - span->first));
	/* A pool hands on whole files a window at a time. */
	else if (generator->pattern != PATTERN_GROUPS)
		reach = round_up(reach, generator->pool_window);
	return min(first + reach, group_of(generator, span->end - 1) + 1);
}

/* What a step is the first to need. */
static struct order_span span_read(const struct generator *generator, uint32_t rank, uint64_t step,
				   uint32_t stream)
{
	struct order_span span = span_of(generator, rank, step, stream);

	span.from = span_reach(generator, &span, span.from, step % generator->steps);
	span.to = span_reach(generator, &span, span.to, true);
	return span;
}

uint32_t batch_parts(const struct generator *generator, uint32_t rank, uint64_t step)
{
	struct order_span span;

	if (!pool_threads(generator))
		return streams(generator) ? generator_readers(generator) : 1;
	span = span_read(generator, rank, step, 0);
	return min(span.to - span.from, pool_threads(generator));
}

/* A worker deals its groups to its pool's threads in turn. */
void batch_place(const struct generator *generator, uint32_t rank, uint64_t step, uint32_t part,
		 bool paced, struct part_place *place)
{
	uint64_t threads = pool_threads(generator), within = step % generator->steps, file;
	struct order_span span;

	if (!threads)
		return;
	span = span_read(generator, rank, step, 0);
	place->worker = within % range_readers(generator) * threads + (span.from + part) % threads;
	if (!streams(generator) || !paced)
		return;
	file = span.from + part - group_of(generator, span.first);
	place->lead = min(interleave_file_lead(generator, file, within), (uint64_t)place->lead);
}

void batch_open(const struct generator *generator, uint32_t rank, uint64_t step, uint32_t part,
		struct cursor *cursor)
{
	struct order_span span = span_read(generator, rank, step, part);
	uint64_t *at = cursor->state;

	at[AT_FIRST] = span.first;
	at[AT_NEXT] = span.from + (pool_threads(generator) ? part : 0);
	at[AT_END] = span.to;
	at[AT_TASK] = step / generator->steps << TASK_BITS | TASK_BATCH;
	at[AT_STAGE] = STAGE_OPEN;
}

uint64_t batch_bytes(const struct generator *generator, uint32_t rank, uint64_t step)
{
	uint64_t each = generator->samples_per_file, bytes = 0;
	uint64_t reads = batch_rereads_files(generator) ? each : 1;
	bool together = streams(generator) || generator->own_files || !generator->shuffle_samples;

	if (!generator->sample_deviation_bytes)
		return generator->batch_size * batch_sample_bytes(generator, 0) * reads;
	for (uint32_t part = 0; part < (streams(generator) ? range_readers(generator) : 1);
	     part++) {
		struct order_span span = span_of(generator, rank, step, part);

		for (uint64_t count; span.from < span.to; span.from += count) {
			uint64_t sample = sample_at(generator, step / generator->steps, span.from);

			count = together ? min(span.to - span.from, each - span.from % each) : 1;
			bytes += count * reads * batch_sample_bytes(generator, sample / each);
		}
	}
	return bytes;
}

static void visit_call(const struct sample_visit *visit, struct cursor *cursor, uint8_t kind,
		       uint16_t flags)
{
	cursor->ops[cursor->count++] =
		(struct op){ .file = visit->file, .flags = flags, .kind = kind };
}

static void visit_read(const struct generator *generator, const struct sample_visit *visit,
		       struct cursor *cursor, uint64_t offset, uint64_t length)
{
	cursor->ops[cursor->count++] = (struct op){
		.offset = offset,
		.length = length,
		.moved_bytes = min(length, visit->file_bytes - offset),
		.file = visit->file,
		.flags = (streams(generator) ? IO_POSITIONED : IO_PLAIN) |
			 (generator->direct ? IO_DIRECT : 0),
		.kind = EVENT_READ,
	};
}

/* What a stream asks for at a time; 0 for none. */
static uint64_t visit_buffer_bytes(const struct generator *generator,
				   const struct sample_visit *visit)
{
	return streams(generator) ? visit->window_bytes ?: generator->transfer_bytes : 0;
}

/* Reads on from the cursor's offset while there is room. True once the visit's data is read. */
static bool visit_read_data(const struct generator *generator, const struct sample_visit *visit,
			    struct cursor *cursor)
{
	const struct access *access = &accesses[generator->pattern];
	uint64_t buffer = visit_buffer_bytes(generator, visit), window = visit->window_bytes;
	uint64_t piece = buffer ?: access->piece_bytes ?: visit->sample_bytes * samples_at_once(generator);
	uint64_t head = buffer ? 0 : min(access->head_bytes, piece);
	uint64_t first_window = FIRST_WINDOW_READS * head ?: window;
	uint64_t offset = cursor->state[AT_OFFSET], within = offset % piece;

	while (offset < visit->to && cursor->count < CURSOR_OPS) {
		bool heads = head && !within && (access->every_head || !offset);
		uint64_t length = window  ? min(offset + first_window, window)
				  : heads ? head
					  : min(piece - within, SYNTHETIC_OP_BYTES);
		struct op *op = &cursor->ops[cursor->count];

		visit_read(generator, visit, cursor, offset, length);
		/* The next window starts as the reader comes to the one before. */
		op->overlap =
			window && offset > FIRST_WINDOW_READS * head ? READAHEAD_WINDOWS - 1 : 0;
		if (generator->decode_bytes_per_s >= 1)
			op->think_ns =
				llround(op->moved_bytes * 1e9 / generator->decode_bytes_per_s);
		offset += length;
		within = within + length == piece ? 0 : within + length;
	}
	cursor->state[AT_OFFSET] = offset;
	return offset >= visit->to;
}

/* A stream stays open from batch to batch, and has the rest of its last read in its buffer. */
static void visit_begin(const struct generator *generator, const struct sample_visit *visit,
			struct cursor *cursor)
{
	uint64_t *at = cursor->state, buffer = max(visit_buffer_bytes(generator, visit), 1UL);

	at[AT_STAGE] = visit->opens && !streams(generator) ? STAGE_STAT : STAGE_DATA;
	at[AT_OFFSET] = !streams(generator) ? visit->from
			: visit->opens	    ? round_down(visit->from, buffer)
					    : round_up(visit->from, buffer);
	if (visit->opens)
		visit_call(visit, cursor, EVENT_OPEN,
			   OPEN_READ | (generator->direct ? OPEN_DIRECT : 0));
}

static int64_t probe_offset(const struct header_read *probe, const struct sample_visit *visit)
{
	return probe->offset + (probe->offset < 0 ? (int64_t)visit->file_bytes : 0);
}

static void visit_probe(const struct generator *generator, const struct sample_visit *visit,
			struct cursor *cursor, uint64_t index)
{
	const struct header_read *probe = &accesses[generator->pattern].probes[index];
	int64_t offset = probe_offset(probe, visit);
	bool cached = visit->as_cached &&
		      (index ? offset / PAGE_BYTES == probe_offset(probe - 1, visit) / PAGE_BYTES
			     : accesses[generator->pattern].whole_file);

	if (probe->length && !cached && offset >= 0 && (uint64_t)offset < visit->file_bytes)
		visit_read(generator, visit, cursor, offset, probe->length);
}

/* Adds the calls of the visit's next stage, or as many of them as fit. */
static void visit_advance(const struct generator *generator, const struct sample_visit *visit,
			  struct cursor *cursor)
{
	const struct access *access = &accesses[generator->pattern];
	const uint64_t *at = cursor->state;
	uint64_t stage = cursor->state[AT_STAGE]++;

	if (stage == STAGE_OPEN) {
		visit_begin(generator, visit, cursor);
	} else if (stage == STAGE_STAT) {
		visit_call(visit, cursor, EVENT_STAT, STAT_OPEN_FILE);
	} else if (stage < STAGE_DATA) {
		visit_probe(generator, visit, cursor, stage - STAGE_PROBE);
	} else if (stage == STAGE_DATA) {
		cursor->state[AT_STAGE] -= !visit_read_data(generator, visit, cursor);
	} else if (stage == STAGE_END && access->reads_end && visit->to == visit->file_bytes) {
		/* A direct reader asks for the size that it was told, and no more. */
		if (!generator->direct || generator->pattern != PATTERN_WHOLE)
			visit_read(generator, visit, cursor, visit->file_bytes, 4 * KIB);
	} else if (stage == STAGE_CLOSE && (visit->closes || generator->think_s > 0)) {
		visit_call(visit, cursor, visit->closes ? EVENT_CLOSE : OP_THINK, 0);
		cursor->ops[cursor->count - 1].think_ns =
			generator_think_ns(generator, at[AT_TASK] >> TASK_BITS, at[AT_NEXT]);
	}
}

void batch_fill(const struct generator *generator, enum level level, struct cursor *cursor)
{
	uint64_t *at = cursor->state;

	while (at[AT_NEXT] < at[AT_END] && cursor->count < CURSOR_OPS) {
		struct sample_visit visit = visit_at(generator, level, at);

		while (at[AT_STAGE] != STAGE_DONE && cursor->count < CURSOR_OPS)
			visit_advance(generator, &visit, cursor);
		if (at[AT_STAGE] == STAGE_DONE) {
			at[AT_NEXT] += pool_threads(generator) ?: visit.samples;
			at[AT_STAGE] = STAGE_OPEN;
		}
	}
}
