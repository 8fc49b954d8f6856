/* Changes a trace's header, definitions and events, and writes it again as a sound trace. */
#include <stddef.h>
#include <string.h>

#include "base/vector.h"
#include "format/trace.h"
#include "fuzz.h"

#define MAX_EVENTS 20000

struct story {
	json_object *header;
	VECTOR(struct trace_drive) drives;
	VECTOR(struct trace_thread) threads;
	VECTOR(struct trace_file) files;
	VECTOR(struct event) events;
	VECTOR(char *) texts;
};

struct field {
	size_t offset, size;
};

#define FIELD(type, name)                                                                          \
	{                                                                                          \
		offsetof(struct type, name), sizeof(((struct type *)0)->name)                      \
	}

static const struct field event_fields[] = {
	FIELD(event, start_ns), FIELD(event, duration_ns), FIELD(event, offset),
	FIELD(event, length),	FIELD(event, result),	   FIELD(event, thread),
	FIELD(event, object),	FIELD(event, kind),	   FIELD(event, flags),
};
static const struct field file_fields[] = {
	FIELD(trace_file, drive),  FIELD(trace_file, type),  FIELD(trace_file, role),
	FIELD(trace_file, device), FIELD(trace_file, inode), FIELD(trace_file, size_bytes),
};
static const struct field thread_fields[] = {
	FIELD(trace_thread, process), FIELD(trace_thread, parent), FIELD(trace_thread, host),
	FIELD(trace_thread, pid),     FIELD(trace_thread, tid),
};
static const struct field drive_fields[] = {
	FIELD(trace_drive, sector_bytes),    FIELD(trace_drive, group),
	FIELD(trace_drive, device),	     FIELD(trace_drive, size_bytes),
	FIELD(trace_drive, readahead_bytes),
};

static void story_free(struct story *story)
{
	for (size_t i = 0; i < story->texts.count; i++)
		free(story->texts.items[i]);
	json_object_put(story->header);
	vector_free(&story->drives);
	vector_free(&story->threads);
	vector_free(&story->files);
	vector_free(&story->events);
	vector_free(&story->texts);
}

static void story_keep(struct story *story, const char **text)
{
	char *copy = strdup(*text);

	if (!copy || !vector_push(&story->texts, copy))
		abort();
	*text = copy;
}

#define APPEND(vector, item)                                                                       \
	(vector_push(vector, item) ? (void)0 : abort(), &(vector)->items[(vector)->count - 1])

static void story_add(struct story *story, const struct trace_frame *frame)
{
	for (size_t i = 0; i < frame->drive_count; i++) {
		struct trace_drive *drive = APPEND(&story->drives, frame->drives[i]);

		story_keep(story, &drive->name);
		drive->model = drive->scheduler = drive->name;
	}
	for (size_t i = 0; i < frame->thread_count; i++)
		story_keep(story, &APPEND(&story->threads, frame->threads[i])->name);
	for (size_t i = 0; i < frame->file_count; i++)
		story_keep(story, &APPEND(&story->files, frame->files[i])->path);
	for (size_t i = 0; i < frame->event_count; i++)
		(void)APPEND(&story->events, frame->events[i]);
}

static int by_end(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	/* Unsigned, since a changed time may be anything. */
	return ORDER((uint64_t)a->start_ns + a->duration_ns,
		     (uint64_t)b->start_ns + b->duration_ns);
}

static bool story_read(struct story *story, const char *path)
{
	AUTO(trace_reader_cleanup) struct trace_reader *reader = NULL;
	struct trace_frame frame;
	struct error err;

	if (trace_reader_open(&reader, path, &err))
		return false;
	while (trace_reader_next(reader, &frame, &err) > 0)
		story_add(story, &frame);
	story->header = json_object_get(trace_reader_header(reader));
	vector_sort(&story->events, by_end);
	return true;
}

/* The writer refuses what no reader would take, and goes on. */
static bool story_write(struct story *story, const char *name)
{
	AUTO(trace_writer_cleanup) struct trace_writer *writer = NULL;
	struct error err;

	if (trace_writer_open(&writer, fuzz_create(name), name, story->header, &err))
		return false;
	for (size_t i = 0; i < story->drives.count; i++)
		trace_writer_drive(writer, &story->drives.items[i], &err);
	for (size_t i = 0; i < story->threads.count; i++)
		trace_writer_thread(writer, &story->threads.items[i], &err);
	for (size_t i = 0; i < story->files.count; i++)
		trace_writer_file(writer, &story->files.items[i], &err);
	vector_sort(&story->events, by_end);
	for (size_t i = 0; i < min(story->events.count, (size_t)MAX_EVENTS); i++)
		trace_writer_event(writer, &story->events.items[i], &err);
	return !trace_writer_finish(writer, &err);
}

/* Equal seeds change equal values alike, so that a pattern can survive. Little-endian. */
static void mutate_field(void *item, struct field field, uint64_t seed)
{
	uint64_t value = 0;

	memcpy(&value, (char *)item + field.offset, field.size);
	value = mutate_number(value, &seed);
	memcpy((char *)item + field.offset, &value, field.size);
}

/* A span of a list, as likely to be short as long. */
static size_t pick_span(size_t count, size_t *first, uint64_t *random)
{
	size_t length = count ? 1 + (random_below(random, count) >> random_below(random, 12)) : 0;

	if (!random_below(random, 4))
		length = count;
	*first = random_below(random, count - length + 1);
	return *first + length;
}

static void mutate_rows(void *rows, size_t count, size_t size, struct field field, uint64_t *random)
{
	size_t first, end = pick_span(count, &first, random);

	for (size_t i = first; i < end; i++)
		mutate_field((char *)rows + i * size, field, *random);
}

#define MUTATE_ROWS(vector, fields, random)                                                        \
	mutate_rows((vector).items, (vector).count, sizeof(*(vector).items),                       \
		    random_item(random, fields), random)

static void mutate_name(struct story *story, const char **name)
{
	char text[TRACE_MAX_PATH + 1];
	size_t length = strlen(*name);

	memcpy(text, *name, length);
	text[LLVMFuzzerMutate((uint8_t *)text, length, TRACE_MAX_PATH)] = 0;
	*name = text;
	story_keep(story, name);
}

enum change {
	CHANGE_FIELD,
	CHANGE_BOTH_SIZES,
	SCATTER,
	DELAY,
	REPEAT,
	DROP,
	CHANGES
};

/* Changes a span's events, or those among them that share a kind or a thread with one. */
static void mutate_span(struct story *story, uint64_t *random)
{
	size_t first, end = pick_span(story->events.count, &first, random);
	struct event like = story->events.items[first + random_below(random, end - first)];
	bool any_kind = !random_below(random, 3), any_thread = random_below(random, 2);
	struct field field = random_item(random, event_fields);
	uint64_t delay_ns = mutate_number(like.duration_ns, random) % TRACE_MAX_NS;
	enum change change = random_below(random, 3) ? random_below(random, CHANGES) : CHANGE_FIELD;

	for (size_t i = first; i < end; i++) {
		struct event old = story->events.items[i], *event = &story->events.items[i];

		if ((!any_kind && old.kind != like.kind) ||
		    (!any_thread && old.thread != like.thread))
			continue;
		if (change == CHANGE_FIELD || change == SCATTER) {
			mutate_field(event, field, *random + (change == SCATTER ? i : 0));
		} else if (change == CHANGE_BOTH_SIZES) {
			mutate_field(event, (struct field)FIELD(event, length), *random);
			event->result = (int64_t)min(event->length, (uint64_t)TRACE_MAX_RESULT);
		} else if (change == DROP) {
			event->kind = 0;
		} else {
			event->start_ns = (int64_t)(event->start_ns + delay_ns);
			if (change == REPEAT)
				(void)APPEND(&story->events, old);
		}
	}
}

static void story_mutate(struct story *story, uint64_t *random)
{
	switch (story->events.count ? random_below(random, 16) : 0) {
	case 0:
		mutate_json(story->header, random);
		break;
	case 1:
		MUTATE_ROWS(story->files, file_fields, random);
		break;
	case 2:
		MUTATE_ROWS(story->threads, thread_fields, random);
		break;
	case 3:
		MUTATE_ROWS(story->drives, drive_fields, random);
		break;
	case 4:
		if (story->files.count)
			mutate_name(
				story,
				&story->files.items[random_below(random, story->files.count)].path);
		break;
	case 5:
		story->events.count -= random_below(random, story->events.count);
		break;
	default:
		mutate_span(story, random);
	}
}

size_t mutate_events(uint8_t *bytes, size_t size, size_t room, uint64_t *random)
{
	AUTO(story_free) struct story story = { 0 };

	fuzz_save("parent", bytes, size);
	if (!story_read(&story, fuzz_path("parent")))
		return 0;
	for (uint64_t count = 1 + random_below(random, 3); count; count--)
		story_mutate(&story, random);
	if (!json_get(story.header, FUZZ_SEED_KEY) || random_below(random, 2))
		json_set_count(story.header, FUZZ_SEED_KEY,
			       100000000 + random_below(random, 1U << 28));
	return story_write(&story, "mutant") ? fuzz_load("mutant", bytes, room) : size;
}
