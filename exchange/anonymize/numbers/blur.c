/*
 * A size is drawn anew from the interval that it lies in, so its low bits are gone even for one who
 * has the key. Scaling would not do: a read of 131,072 bytes would give the factor away.
 */
#include "blur.h"

#include <math.h>

#include "base/arith.h"
#include "base/units.h"

/* The smallest page, whose edges are also those of sectors and of larger pages. */
#define PAGE_BYTES 4096
/* The interval is up to this share of a size. Data's must leave utilization within 2 points. */
#define DATA_SHARES 64
#define OTHER_SHARES 32
#define LEAST_INTERVAL_BYTES 64
/* Many files' errors cancel, so each may be further off: its share for the root of their count. */
#define SPREAD_A_ROOT 0.001
#define MOST_SPREAD 0.0625
/* What lies this close to a file's end, such as a zip's directory, moves with it. */
#define TRAILER_BYTES 1024
/* A block request's end moves by up to this share of its length, and so many pages. */
#define REQUEST_SHARES 8
#define MOST_MOVED_PAGES 16UL

uint64_t blur_round(uint64_t value, unsigned bits)
{
	uint64_t unit = round_down_to_power(value) >> (bits - 1);

	return unit && value < TRACE_MAX_BYTES ? round_down(value + unit / 2, unit) : value;
}

uint64_t blur_declared_size(uint64_t bytes)
{
	return blur_round(bytes, 7);
}

/* From -most to most. */
static int64_t noise_within(uint64_t noise, uint64_t most)
{
	return (int64_t)(noise % (2 * most + 1)) - (int64_t)most;
}

/* A few large files among many small ones count as few. */
static double data_spread(const struct analysis *analysis)
{
	double sum = 0, squares = 0;

	for (uint32_t id = 1; id <= evidence_last_file(analysis); id++) {
		struct file_evidence file = evidence_of_file(analysis, id);
		double bytes = file.role == ROLE_DATA ? (double)file.read_bytes : 0;

		sum += bytes;
		squares += bytes * bytes;
	}
	return sum ? fmin(SPREAD_A_ROOT * sum / sqrt(squares), MOST_SPREAD) : 0;
}

/* `most_bytes` bounds the move. */
static uint64_t blur_draw_size(const struct blur *blur, const struct blurred_file *file,
			       unsigned shares, double spread, uint64_t most_bytes)
{
	uint64_t size = file->true_bytes;
	uint64_t interval = round_down_to_power(
		max(min(size / shares, most_bytes), min(size, (uint64_t)LEAST_INTERVAL_BYTES)));
	uint64_t start = round_down(size - 1, interval);
	uint64_t drawn =
		start + 1 + secret_noise(blur->secret, PURPOSE_SIZE, file->seed, start) % interval;

	drawn += noise_within(secret_noise(blur->secret, PURPOSE_SPREAD, file->seed, start),
			      min((uint64_t)(spread * (double)start), most_bytes / 2));
	return min(drawn + (drawn == size), TRACE_MAX_BYTES);
}

/* A block-level replay waits only for the requests that lie within what a call read. */
static void blur_keep_last_page(struct blurred_file *file)
{
	uint64_t page = round_down(file->true_bytes - 1, PAGE_BYTES);

	if (file->bytes > page)
		return;
	file->bytes = page + 1 + file->bytes % PAGE_BYTES;
	file->bytes += file->bytes == file->true_bytes;
}

bool blur_start(struct blur *blur, const struct analysis *analysis, const struct places *places,
		const struct secret *secret, bool has_steps, bool short_epochs)
{
	double spread = short_epochs ? 0 : data_spread(analysis);

	blur->secret = secret;
	blur->page_bytes = trace_page_bytes(analysis_header(analysis));
	if (!vector_cover(&blur->files, places->inodes.count) ||
	    !vector_cover(&blur->edges, BLUR_EDGES))
		return false;
	for (uint32_t id = 1; id < blur->files.count; id++) {
		struct file_evidence facts = evidence_of_file(analysis, id);
		struct blurred_file *file = &blur->files.items[id];
		bool evened = has_steps && facts.role == ROLE_CHECKPOINT && facts.writes;
		bool replayed = !has_steps || facts.role == ROLE_DATA;
		/* No call is added or dropped, so an end that calls reach moves by less than one.
		 */
		bool reached = !evened && facts.extent_bytes > facts.size_bytes / 8 * 7;

		*file = (struct blurred_file){ facts.size_bytes, 0,
					       secret_digest(secret, facts.path) };
		if (!facts.size_bytes)
			continue;
		file->bytes =
			blur_draw_size(blur, file, replayed ? DATA_SHARES : OTHER_SHARES,
				       facts.role == ROLE_DATA ? spread : 0,
				       reached ? places->largest_bytes.items[id] : UINT64_MAX);
		if (facts.from_drive && facts.role == ROLE_DATA)
			blur_keep_last_page(file);
		if (evened)
			file->write_bytes =
				(uint64_t)fmin(ceil((double)facts.written_bytes / facts.writes *
						    (double)file->bytes / (double)file->true_bytes),
					       TRACE_MAX_RESULT);
	}
	return true;
}

/* Pages keep their edges, and so calls their alignment. Records' edges move within their page. */
static uint64_t blur_offset(const struct blur *blur, const struct blurred_file *file,
			    uint64_t offset)
{
	const uint64_t half = PAGE_BYTES / 2;
	uint64_t within = offset % PAGE_BYTES, page = offset - within, knot;

	if (offset >= file->true_bytes)
		return file->bytes;
	if (!within)
		return min(offset, file->bytes - 1);
	if (file->true_bytes - offset <= min(file->bytes / 4, (uint64_t)TRAILER_BYTES))
		return file->bytes - (file->true_bytes - offset);
	knot = half +
	       noise_within(secret_noise(blur->secret, PURPOSE_PAGE, file->seed, page), half / 2);
	within = within < half ? within * knot / half
			       : knot + (within - half) * (PAGE_BYTES - knot) / half;
	return min(page + within, file->bytes - 1);
}

uint64_t blur_file_size(const struct blur *blur, uint32_t file, uint64_t bytes)
{
	const struct blurred_file *blurred = &blur->files.items[file];

	return bytes && bytes < blurred->true_bytes ? min(blur_round(bytes, 2), blurred->bytes)
	       : bytes				    ? blurred->bytes
						    : 0;
}

static void blur_transfer(const struct blur *blur, const struct blurred_file *file,
			  struct event *event)
{
	uint64_t moved = max(event->result, 0L), asked = event->length;
	/* Any other length may have been worked out from the file's size. */
	uint64_t buffer_bytes = asked == round_down_to_power(asked) ? asked : 0;
	uint64_t from = blur_offset(blur, file, event->offset);
	uint64_t to = blur_offset(blur, file, event->offset + moved), bytes;

	if (event->flags & IO_DIRECT) {
		from = min(event->offset, round_down(file->bytes, PAGE_BYTES));
		to = event->offset + moved >= file->true_bytes ? file->bytes
							       : min(from + moved, file->bytes);
	}
	bytes = moved ? min(to > from ? to - from : 1, (uint64_t)TRACE_MAX_RESULT) : 0;
	event->offset = from;
	event->result = moved ? (int64_t)bytes : event->result;
	if ((event->flags & IO_DIRECT) && bytes == moved && moved == asked)
		event->length = asked;
	else if (event->flags & IO_DIRECT)
		event->length = max(buffer_bytes, round_up(max(bytes, 1UL), PAGE_BYTES));
	else if (moved == asked)
		event->length = bytes;
	else if (asked % PAGE_BYTES)
		event->length = bytes + 1;
	else
		event->length = max(buffer_bytes, round_up(bytes + 1, PAGE_BYTES));
}

/* The fault that maps the last page maps the new last page, and none goes beyond it. */
static void blur_fault(const struct blur *blur, const struct blurred_file *file,
		       struct event *event)
{
	uint64_t end = event->offset + max(event->result, 0L);
	uint64_t last = round_down(file->bytes - 1, blur->page_bytes);

	end = end >= file->true_bytes ? last + blur->page_bytes : min(end, last + blur->page_bytes);
	event->offset = min(event->offset, last);
	if (event->result > 0)
		event->result = (int64_t)min(end - event->offset, (uint64_t)TRACE_MAX_RESULT);
}

/* A write for each tensor would draw the model. */
static void blur_checkpoint_write(struct blurred_file *file, struct event *event)
{
	event->length = event->flags & IO_DIRECT ? round_up(file->write_bytes, PAGE_BYTES)
						 : file->write_bytes;
	event->offset = file->written_to;
	if (event->result <= 0)
		return;
	event->result = (int64_t)event->length;
	file->written_to += event->length;
	if (file->written_to >= file->bytes + file->write_bytes)
		file->written_to = 0;
}

static void blur_call(struct blur *blur, struct event *event)
{
	struct blurred_file *file = &blur->files.items[event->object];
	uint64_t end = event->offset + event->length;

	if (event->kind == EVENT_OPEN && (event->flags & OPEN_WRITE) &&
	    !(event->flags & OPEN_APPEND))
		file->written_to = 0;
	if (event->kind == EVENT_OPEN)
		blur->shifts_bytes[event->thread % BLUR_THREADS] =
			PAGE_BYTES *
			noise_within(secret_noise(blur->secret, PURPOSE_SHIFT, file->seed, 0),
				     MOST_MOVED_PAGES);
	if (event->kind == EVENT_LIST) {
		event->result = event->result > 0 ? (int64_t)round_down_to_power(event->result)
						  : event->result;
	} else if (!file->bytes) {
		event->offset = blur_round(event->offset, 2);
		event->length = blur_round(event->length, 2);
		if (event->result > 0)
			event->result = (int64_t)blur_round(event->result, 2);
	} else if (event->kind == EVENT_TRUNCATE) {
		event->length = blur_file_size(blur, event->object, event->length);
	} else if (event->kind == EVENT_WRITE && file->write_bytes) {
		blur_checkpoint_write(file, event);
	} else if (event->kind == EVENT_READ || event->kind == EVENT_WRITE) {
		blur_transfer(blur, file, event);
	} else if (event->kind == EVENT_FAULT) {
		blur_fault(blur, file, event);
	} else {
		event->offset = blur_offset(blur, file, event->offset);
		if (event->kind == EVENT_MAP)
			event->offset = round_down(event->offset, blur->page_bytes);
		if (event->length)
			event->length = max(blur_offset(blur, file, end), event->offset + 1) -
					event->offset;
	}
}

/* The excess at an edge, if a recent request met it. */
static const struct edge *blur_find_edge(const struct blur *blur, uint64_t key)
{
	const struct edge *edge = &blur->edges.items[key % BLUR_EDGES];

	return edge->key == key ? edge : NULL;
}

/*
 * Requests that met still meet, and those for each file are shifted apart from the others. Else the
 * next one's address would give this one's length.
 */
static void blur_request(struct blur *blur, struct event *event)
{
	uint64_t start_key = mix64(mix64(event->object) + event->offset);
	uint64_t end_key = mix64(mix64(event->object) + event->offset + event->length);
	const struct edge *before = blur_find_edge(blur, start_key);
	const struct edge *after = blur_find_edge(blur, end_key);
	uint64_t pages = event->length / PAGE_BYTES;
	int64_t start_bytes = before ? before->excess_bytes : after ? after->excess_bytes : 0;
	int64_t end_bytes = start_bytes;

	/* A power of two is the kernel's choice, and says nothing of the file. */
	if (!after && pages != round_down_to_power(pages))
		end_bytes = max(PAGE_BYTES *
					noise_within(secret_noise(blur->secret, PURPOSE_REQUEST,
								  end_key, 0),
						     min(pages / REQUEST_SHARES, MOST_MOVED_PAGES)),
				start_bytes - (int64_t)pages / 2 * PAGE_BYTES);
	blur->edges.items[start_key % BLUR_EDGES] = (struct edge){ start_key, start_bytes };
	blur->edges.items[end_key % BLUR_EDGES] = (struct edge){ end_key, end_bytes };
	event->offset += blur->shifts_bytes[event->thread % BLUR_THREADS] + start_bytes;
	event->offset %= TRACE_MAX_BYTES;
	event->length = min(event->length + end_bytes - start_bytes, TRACE_MAX_BYTES);
}

void blur_event(struct blur *blur, struct event *event)
{
	if (event_is_file(event)) {
		blur_call(blur, event);
	} else if (event_is_block(event) && event->length) {
		blur_request(blur, event);
	} else if (event->kind == EVENT_ACCELERATOR || event->kind == EVENT_UNMAP) {
		/* These are the sizes of tensors. */
		event->length = blur_round(event->length, 2);
	}
}

void blur_free(struct blur *blur)
{
	vector_free(&blur->files);
	vector_free(&blur->edges);
}
