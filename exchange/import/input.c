/* Checks what importers read against the limits, numbers its names, and writes it. */
#include "input.h"

#include <stdarg.h>

#include "base/clock.h"
#include "base/units.h"

/* A time further back than this begins another recording; a lesser step is a late line. */
#define INPUT_RESTART_NS (100 * NS_PER_MS)

/* More than a core can copy or ask for, and than any one drive gives. A short burst shows nothing.
 */
#define MOST_THREAD_BYTES_PER_S 64e9
#define MOST_THREAD_OPS_PER_S 10e6
#define LEAST_PACED_OPS 16

__attribute__((format(printf, 4, 0))) static int input_fail(const struct input *input,
							    struct error *err, int code,
							    const char *format, va_list arguments)
{
	char cause[512];

	vsnprintf(cause, sizeof(cause), format, arguments);
	return fail(err, code, "%s:%lu: %s", input->path, input->line.number, cause);
}

int input_refuse(struct input *input, struct error *err, const char *format, ...)
{
	va_list arguments;
	int rc;

	va_start(arguments, format);
	rc = input_fail(input, err, EBADMSG, format, arguments);
	va_end(arguments);
	return rc;
}

int input_refuse_all(struct input *input, struct error *err, const char *format, ...)
{
	va_list arguments;
	int rc;

	va_start(arguments, format);
	rc = input_fail(input, err, EPROTO, format, arguments);
	va_end(arguments);
	return rc;
}

int input_out_of_range(struct input *input, const char *what, uint64_t limit, const char *unit,
		       struct error *err)
{
	return input_refuse(input, err, "%s is over the limit of %lu%s", what, limit, unit);
}

void import_lose(struct import *import, uint64_t count)
{
	trace_writer_lost(import->writer, count);
}

void input_count_damage(struct input *input, const struct error *cause)
{
	if (!input->import->damaged++)
		input->import->first_damage = *cause;
	import_lose(input->import, 1);
}

int64_t input_time_unit_ns(struct input *input, int64_t usual_ns)
{
	struct import *import = input->import;

	return import->time_unit_ns ?: (import->assumed_unit_ns = usual_ns);
}

void input_check_date(struct input *input, uint64_t count, int64_t unit_ns)
{
	static const char *const units[] = { "s", "ms", "us", "ns" };
	int64_t other_ns = NS_PER_S;

	for (size_t i = 0; i < COUNT_OF(units); i++, count /= 1000, other_ns /= 1000) {
		if (count < IMPORT_LEAST_DATE_S || count > IMPORT_MOST_DATE_S ||
		    other_ns == unit_ns || input->import->time_unit_ns)
			continue;
		warnings_add(
			input->import->warnings,
			"%s:%lu: the time is a date in %s, which is not its format's unit; import "
			"the log again with --time-unit %s, or with the unit that it has",
			input->path, input->line.number, units[i], units[i]);
		import_note_gap(input->import, LOG_GAP_TIME_UNIT);
	}
}

void input_skip(struct input *input)
{
	if (!input->skipped++)
		input->first_skipped = input->line.number;
}

int input_over_limit(struct input *input, const char *what, uint64_t limit, const char *unit,
		     struct error *err)
{
	return fail(err, E2BIG, "%s:%lu: %s is over the limit of %lu%s", input->path,
		    input->line.number, what, limit, unit);
}

int input_set_time(struct input *input, uint64_t count, int64_t unit_ns, struct error *err)
{
	int64_t ns;

	if (__builtin_mul_overflow(count, unit_ns, &ns) || ns > TRACE_MAX_NS - input->base_ns)
		return input_out_of_range(input, "the time", TRACE_MAX_NS / NS_PER_S, " seconds",
					  err);
	input->reversals += input->base_ns + ns < input->now_ns;
	if (input->base_ns + ns < input->now_ns - INPUT_RESTART_NS)
		input->base_ns = input->now_ns - ns;
	input->now_ns = max(input->now_ns, input->base_ns + ns);
	return 0;
}

int input_set_range(struct input *input, struct event *event, uint64_t offset, uint64_t length,
		    uint32_t unit_bytes, struct error *err)
{
	bool moves = event->kind == EVENT_READ || event->kind == EVENT_WRITE ||
		     event->kind == EVENT_BLOCK_READ || event->kind == EVENT_BLOCK_WRITE;
	uint64_t most = moves ? TRACE_MAX_RESULT : TRACE_MAX_BYTES;

	if (__builtin_mul_overflow(length, unit_bytes, &event->length) || event->length > most)
		return input_out_of_range(input, "the length", most, " bytes", err);
	if (__builtin_mul_overflow(offset, unit_bytes, &event->offset) ||
	    event->offset > TRACE_MAX_BYTES - event->length)
		return input_out_of_range(input, "the offset", TRACE_MAX_BYTES, " bytes", err);
	event->result = moves && event_is_file(event) ? (int64_t)event->length : 0;
	return 0;
}

static bool names_match(const struct names *names, uint32_t id, struct word name)
{
	const char *known = names->list.items[id - 1].name;

	return !strncmp(known, name.start, word_length(name)) && !known[word_length(name)];
}

/* Leaves the id in `last`. Gives 1 for a new name. */
static int names_find(struct names *names, struct word name)
{
	uint64_t key = 0, *id;
	char *copy;

	if (names->last && names_match(names, names->last, name))
		return 0;
	for (const char *at = name.start; at < name.end; at++)
		key = (key ^ (unsigned char)*at) * 0x100000001b3ULL;
	while ((id = map_put(&names->ids, key)) && *id && !names_match(names, *id, name))
		key++;
	if (id && *id) {
		names->last = *id;
		return 0;
	}
	if (!id || !vector_reserve(&names->list, names->list.count + 1) ||
	    !(copy = strndup(name.start, word_length(name))))
		return -ENOMEM;
	names->list.items[names->list.count++] = (struct named){ copy };
	names->last = *id = names->list.count;
	return 1;
}

int input_name(struct input *input, struct names *names, struct word name, uint32_t most,
	       struct error *err)
{
	int rc;

	if (word_length(name) >= TRACE_MAX_PATH)
		return input_out_of_range(input, "the name", TRACE_MAX_PATH - 1, " bytes", err);
	rc = names_find(names, name);
	if (names->list.count > most)
		return input_over_limit(input, "the count of files or drives", most, "", err);
	return rc < 0 ? fail_memory(err) : rc;
}

static int import_define_file(struct import *import, uint32_t id, struct error *err)
{
	const struct named *named = &import->files.list.items[id - 1];
	struct trace_file file = {
		.id = id,
		.type = named->type,
		.role = named->read && !named->among_others ? ROLE_DATA : named->role,
		.in_memory = named->in_memory,
		.inode = id,
		.size_bytes = named->extent_bytes,
		.path = named->name,
	};

	return trace_writer_file(import->writer, &file, err);
}

int input_file(struct input *input, struct word path, struct error *err)
{
	struct names *files = &input->import->files;
	int rc = input_name(input, files, path, IMPORT_MAX_FILES, err);

	if (rc > 0)
		rc = import_define_file(input->import, files->last, err);
	return rc ?: (int)files->last;
}

int input_drive(struct input *input, struct word name, uint64_t device, struct error *err)
{
	struct names *drives = &input->import->drives;
	int rc;

	if (!drive_choice_keeps(&input->import->choice, name))
		return 0;
	rc = input_name(input, drives, name, IMPORT_MAX_DRIVES, err);
	if (rc > 0) {
		struct trace_drive drive = {
			.id = drives->last,
			.device = device,
			.name = drives->list.items[drives->last - 1].name,
			.model = "",
			.scheduler = "",
		};

		rc = trace_writer_drive(input->import->writer, &drive, err);
	}
	return rc ?: (int)drives->last;
}

int input_thread(struct input *input, struct word name, uint32_t pid, struct error *err)
{
	uint32_t id = ++input->import->threads;
	char text[64];
	struct trace_thread thread = {
		.id = id, .process = id, .pid = pid, .tid = pid, .name = text
	};

	if (id > IMPORT_MAX_THREADS)
		return input_over_limit(input, "the count of threads", IMPORT_MAX_THREADS, "", err);
	snprintf(text, sizeof(text), "%.*s", WORD_SHOWN(name));
	return trace_writer_thread(input->import->writer, &thread, err) ?: (int)id;
}

static bool import_note_pace(struct import *import, const struct event *event, uint64_t bytes)
{
	struct pace_seen *pace;

	if (!vector_cover(&import->paces, (size_t)event->thread + 1))
		return false;
	pace = &import->paces.items[event->thread];
	pace->first_ns = pace->ops++ ? min(pace->first_ns, event->start_ns) : event->start_ns;
	pace->last_ns = max(pace->last_ns, event_end_ns(event));
	pace->bytes += bytes;
	return true;
}

void import_check_pace(struct import *import)
{
	for (size_t i = 0; import->assumed_unit_ns && i < import->paces.count; i++) {
		const struct pace_seen *pace = &import->paces.items[i];
		double seconds =
			(double)(pace->last_ns - pace->first_ns + import->assumed_unit_ns) /
			NS_PER_S;

		if (pace->ops < LEAST_PACED_OPS || pace->first_ns == pace->last_ns ||
		    ((double)pace->bytes <= MOST_THREAD_BYTES_PER_S * seconds &&
		     (double)pace->ops <= MOST_THREAD_OPS_PER_S * seconds))
			continue;
		warnings_add(import->warnings,
			     "the times cannot be %s: one thread would have moved %.3g GB/s, in %s "
			     "requests per second; import the log again with its unit, as in "
			     "--time-unit ms",
			     import->assumed_unit_ns == NS_PER_US ? "microseconds"
								  : "in the format's unit",
			     (double)pace->bytes / seconds / 1e9,
			     units_count((double)pace->ops / seconds).text);
		import_note_gap(import, LOG_GAP_TIME_UNIT);
		return;
	}
}

int input_event(struct input *input, const struct event *event, struct error *err)
{
	struct import *import = input->import;
	struct totals *totals = event_is_block(event) ? &import->block_io : &import->file_io;
	bool reads = event->kind == EVENT_READ || event->kind == EVENT_BLOCK_READ;
	bool writes = event->kind == EVENT_WRITE || event->kind == EVENT_BLOCK_WRITE;

	import->events++;
	if (event_is_block(event) && event->object)
		import->drives.list.items[event->object - 1].requests++;
	if ((reads || writes) && event->result >= 0) {
		uint64_t bytes = event_is_file(event) ? (uint64_t)event->result : event->length;

		*(reads ? &totals->read_ops : &totals->write_ops) += 1;
		*(reads ? &totals->read_bytes : &totals->write_bytes) += bytes;
		if (!import_note_pace(import, event, bytes))
			return fail_memory(err);
	}
	totals->flush_ops += event_flushes(event);
	totals->trim_ops += event_trims(event);
	totals->trim_bytes +=
		event_trims(event) ? min(event->length, UINT64_MAX - totals->trim_bytes) : 0;
	if ((reads || writes) && event_is_file(event)) {
		struct named *file = &import->files.list.items[event->object - 1];

		if (event->result > 0)
			file->extent_bytes = max(file->extent_bytes, event->offset + event->result);
		file->read |= reads;
	}
	return trace_writer_event(import->writer, event, err);
}

int import_settle_files(struct import *import, struct error *err)
{
	int rc = 0;

	for (uint32_t id = 1; id <= import->files.list.count && !rc; id++)
		rc = import_define_file(import, id, err);
	return rc;
}

void names_free(struct names *names)
{
	for (size_t i = 0; i < names->list.count; i++)
		free(names->list.items[i].name);
	vector_free(&names->list);
	map_free(&names->ids);
}

void import_free(struct import *import)
{
	trace_writer_close(import->writer);
	names_free(&import->files);
	names_free(&import->drives);
	drive_choice_free(&import->choice);
	vector_free(&import->paces);
}
