/* Gathers the numbers that are to be replaced, and ranks them. */
#include "places.h"

#include "../../copy/renumber.h"
#include "base/arith.h"
#include "base/units.h"

/* What a replay keeps together. Within one, addresses keep their distances and alignment. */
#define CHUNK_BYTES (4 * MIB)
/* 128 TiB, in a gigabyte of memory. */
#define MOST_CHUNKS (1U << 25)
/* A drive's first chunk is put at one of so many places. */
#define BASE_CHUNKS (1U << 20)

struct ranked {
	uint64_t key, value;
};

static int compare_ranked(const void *a, const void *b)
{
	const struct ranked *left = a, *right = b;

	return ORDER(left->key, right->key) ?: ORDER(left->value, right->value);
}

/* NULL when memory ran out. */
static struct ranked *map_sorted(const struct map *map, size_t *count)
{
	struct ranked *list = calloc(map->count + 2, sizeof(*list));
	struct map_slot slot;

	*count = 0;
	for (size_t at = 0; list && map_next(map, &at, &slot);)
		list[(*count)++] = (struct ranked){ slot.key, slot.value };
	if (list)
		qsort(list, *count, sizeof(*list), compare_ranked);
	return list;
}

static bool places_rank_channels(struct places *places)
{
	size_t count;
	AUTO_FREE struct ranked *list = map_sorted(&places->channels, &count);

	for (size_t i = 0; i < count; i++)
		*map_find(&places->channels, list[i].key) = i + 1;
	return list;
}

/* Neighbours stay neighbours. Of a gap between touched chunks, only its logarithm is left. */
static bool chunks_pack(struct map *chunks, uint64_t base)
{
	size_t count;
	AUTO_FREE struct ranked *list = map_sorted(chunks, &count);
	uint64_t end = count ? list[0].key : 0, shift = base - end;

	for (size_t i = 0; i < count; i++) {
		uint64_t gap = list[i].key > end ? list[i].key - end : 0;

		shift -= gap ? gap - (64 - __builtin_clzll(gap)) : 0;
		end = max(end, list[i].value);
		*map_find(chunks, list[i].key) = list[i].key + shift;
	}
	return list;
}

static bool places_rank_inodes(struct places *places, const struct analysis *analysis)
{
	uint32_t last = evidence_last_file(analysis), count = 0;
	AUTO_FREE struct ranked *list = calloc((size_t)last + 1, sizeof(*list));

	if (!list || !vector_cover(&places->inodes, (size_t)last + 1))
		return false;
	for (uint32_t id = 1; id <= last; id++) {
		struct file_evidence file = evidence_of_file(analysis, id);

		if (file.kept)
			list[count++] = (struct ranked){ file.inode, id };
	}
	qsort(list, count, sizeof(*list), compare_ranked);
	for (uint32_t i = 0; i < count; i++)
		places->inodes.items[list[i].value] = i + 1;
	return true;
}

static bool places_add_request(struct places *places, const struct event *request)
{
	struct map *chunks;
	uint64_t *end;

	if (!vector_cover(&places->chunks, (size_t)request->object + 1))
		return false;
	chunks = &places->chunks.items[request->object];
	end = map_put(chunks, request->offset / CHUNK_BYTES);
	if (!end)
		return false;
	places->chunk_count += !*end;
	*end = max(*end, divide_up(request->offset + request->length, CHUNK_BYTES));
	return true;
}

static bool places_add(struct places *places, const struct event *event)
{
	if (event_is_block(event))
		return !event->length || places_add_request(places, event);
	if (event_is_file(event) && event->result > 0 &&
	    event->object < places->largest_bytes.count) {
		uint32_t *largest = &places->largest_bytes.items[event->object];

		*largest = max(*largest, (uint32_t)event->result);
	}
	return messages_survey(&places->messages, event) &&
	       (!event_names_channel(event) || map_put(&places->channels, event->offset));
}

int places_survey(struct places *places, struct analysis *analysis, const struct secret *secret,
		  const struct progress *progress, struct error *err)
{
	const struct trace_status *status = analysis_status(analysis);
	bool ok = places_rank_inodes(places, analysis) &&
		  vector_cover(&places->largest_bytes, places->inodes.count);
	struct trace_reader *reader = NULL;
	struct trace_frame frame;
	int rc = evidence_of_pipes(analysis, &places->messages.loader_pipes, err)
			 ?: analysis_reread(analysis, &reader, err);

	while (ok && rc >= 0 && (rc = trace_reader_next(reader, &frame, err)) > 0) {
		if (stop_requested)
			return fail(err, EINTR, "stopped while reading the trace");
		if (places->chunk_count > MOST_CHUNKS)
			return fail(err, E2BIG, "the block requests touch over %s, the limit",
				    units_size((double)MOST_CHUNKS * CHUNK_BYTES).text);
		progress_report(progress, "Renumbering", status->read_bytes, status->size_bytes);
		for (size_t i = 0; i < frame.event_count && ok; i++)
			ok = places_add(places, &frame.events[i]);
	}
	for (size_t id = 0; id < places->chunks.count && ok; id++)
		ok = chunks_pack(&places->chunks.items[id],
				 1 + secret_noise(secret, PURPOSE_BASE, id, 0) % BASE_CHUNKS);
	return ok && places_rank_channels(places) ? rc : fail_memory(err);
}

uint64_t places_channel(const struct places *places, uint64_t channel)
{
	const uint64_t *rank = map_find(&places->channels, channel);

	return rank ? *rank : 0;
}

uint64_t places_address(const struct places *places, const struct event *request)
{
	const uint64_t *chunk = request->length && request->object < places->chunks.count
					? map_find(&places->chunks.items[request->object],
						   request->offset / CHUNK_BYTES)
					: NULL;

	return chunk ? (*chunk * CHUNK_BYTES + request->offset % CHUNK_BYTES) % TRACE_MAX_BYTES : 0;
}

uint64_t places_device(struct places *places, uint64_t device)
{
	uint64_t *number = map_put(&places->devices, device + 1);

	if (number && !*number)
		*number = places->devices.count;
	return number ? *number : 0;
}

void places_free(struct places *places)
{
	for (size_t id = 0; id < places->chunks.count; id++)
		map_free(&places->chunks.items[id]);
	vector_free(&places->chunks);
	vector_free(&places->inodes);
	vector_free(&places->largest_bytes);
	messages_forget(&places->messages);
	map_free(&places->channels);
	map_free(&places->devices);
}
