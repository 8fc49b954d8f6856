/* The table of importers, and the run that merges their inputs by time. */
#include "base/heap.h"
#include "base/units.h"
#include "calls/calls.h"
#include "input.h"
#include "siblings.h"

/* An input is read for this many lines before the earliest is chosen again. */
#define IMPORT_TURN_LINES 1024
#define IMPORT_BUSIEST_DRIVES 5

const struct importer *const importers[] = {
	&importer_fio,	    &importer_blktrace,
	&importer_blkparse, &importer_msr,
	&importer_alibaba,  &importer_tencent,
	&importer_strace,   &importer_dxt,
	&importer_dftracer, NULL,
};

struct inputs {
	VECTOR(struct input) list;
	struct heap turns; /* those not finished, by settled_ns */
	uint64_t size_bytes;
};

struct format_names {
	char text[256];
};

static struct format_names importer_names(void)
{
	struct format_names names = { "" };

	for (size_t i = 0, used = 0; importers[i]; i++)
		used += snprintf(names.text + used, sizeof(names.text) - used, "%s%s",
				 i ? ", " : "", importers[i]->name);
	return names;
}

int importer_find(const struct importer **importer, const char *name, struct error *err)
{
	for (size_t i = 0; (*importer = importers[i]); i++)
		if (strcasecmp(name, importers[i]->name) == 0)
			return 0;
	return fail(err, EINVAL, "there is no such format; choose from: %s", importer_names().text);
}

static void input_close(struct input *input)
{
	lines_close(take_pointer(&input->lines));
	unpack_close(take_pointer(&input->bytes));
}

static void inputs_free(struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->list.count; i++) {
		struct input *input = &inputs->list.items[i];

		if (input->state && input->importer->release)
			input->importer->release(input->state);
		free(input->state);
		input_close(input);
	}
	vector_free(&inputs->list);
	heap_free(&inputs->turns);
}

/* 0 for an empty file, else 1. */
static int input_open(struct input *input, struct error *err)
{
	const char *start = "";
	int count = unpack_open(&input->bytes, input->path, err)
			    ?: unpack_view(input->bytes, UNPACK_VIEW_BYTES, &start, err);
	int rc;

	if (count <= 0)
		return count;
	/* A blktrace that was killed leaves zeroes for an idle CPU. */
	if (!*start && siblings_named(input->path))
		input->importer = &importer_blktrace;
	for (size_t i = 0; importers[i] && !input->importer; i++)
		if (importers[i]->record && importers[i]->recognizes_start(start, count))
			input->importer = importers[i];
	if (input->importer && input->importer->record)
		return 1;
	rc = lines_open(&input->lines, input->bytes, input->path, err);
	if (rc)
		return rc;
	for (size_t i = 0; importers[i] && !input->importer; i++)
		if (importers[i]->line &&
		    lines_any(input->lines, importers[i]->recognizes, importers[i]->takes_comments))
			input->importer = importers[i];
	if (!input->importer)
		return fail(err, EINVAL,
			    "%s begins \"%.*s\", and is of no known format (%s); if it is one of "
			    "these, name it with --format, to hear what is wrong with it",
			    input->path, WORD_SHOWN(lines_first(input->lines)),
			    importer_names().text);
	if (input->importer->takes_comments)
		lines_keep_comments(input->lines);
	if (input->importer->long_lines)
		lines_allow_long(input->lines);
	return 1;
}

/* Gives the input a turn, or a place at the end of its pool. */
static int inputs_enlist(struct inputs *inputs, struct input *input, struct error *err)
{
	struct input *before = input;

	while (input->importer->pooled && before-- > inputs->list.items) {
		if (before->importer != input->importer)
			continue;
		before->next = input;
		/* It is opened again when its turn comes, which a pipe cannot be. */
		if (unpack_size_bytes(input->bytes) && strcmp(input->path, "-") != 0)
			input_close(input);
		return 0;
	}
	if (heap_count(&inputs->turns) == IMPORT_MAX_OPEN)
		return fail(err, E2BIG, "an import takes at most %d files of the %s format",
			    IMPORT_MAX_OPEN, input->importer->name);
	input->state = calloc(1, input->importer->state_bytes);
	return input->state && heap_push(&inputs->turns, 0, input - inputs->list.items)
		       ? 0
		       : fail_memory(err);
}

static int inputs_open(struct inputs *inputs, struct import *import, const struct paths *paths,
		       const struct importer *importer, struct error *err)
{
	if (!vector_reserve(&inputs->list, paths->list.count))
		return fail_memory(err);
	for (size_t i = 0; i < paths->list.count; i++) {
		struct input *input = &inputs->list.items[inputs->list.count++];
		int rc;

		*input = (struct input){ import, importer, .path = paths->list.items[i] };
		rc = input_open(input, err);
		if (rc > 0) {
			inputs->size_bytes += unpack_size_bytes(input->bytes);
			rc = inputs_enlist(inputs, input, err);
		} else if (!rc) {
			/* An idle CPU's file is empty. */
			if (!siblings_named(input->path) || unpack_cut(input->bytes))
				warnings_add(import->warnings, "%s is empty", input->path);
			input_close(input);
			inputs->list.count--;
		}
		if (rc)
			return rc;
	}
	return inputs->list.count ? 0
				  : fail(err, ENODATA, "%s is empty, so it is of no known format",
					 paths->list.items[0]);
}

static void input_warn(const struct input *input)
{
	struct warnings *warnings = input->import->warnings;

	if (unpack_cut(input->bytes))
		warnings_add(warnings, "%s: its packed data is cut short; read as far as %s %lu",
			     input->path, input->lines ? "line" : "record", input->line.number);
	if (input->skipped)
		warnings_add(warnings,
			     "%s: skipped %s %s%s cut short or not of the format, from %s %lu",
			     input->path, units_count((double)input->skipped).text,
			     input->lines ? "line" : "record", input->skipped == 1 ? "" : "s",
			     input->lines ? "line" : "record", input->first_skipped);
	if (input->reversals)
		warnings_add(warnings,
			     "%s: the time goes back on %s of its lines; they keep their order",
			     input->path, units_count((double)input->reversals).text);
}

/* Each of these gives 1 while there is more. */
static int input_take_line(struct input *input, struct error *err)
{
	int rc = lines_next(input->lines, &input->line, err);

	if (rc <= 0)
		return rc;
	rc = input->line.unended && unpack_cut(input->bytes)
		     ? -EBADMSG
		     : input->importer->line(input, input->line.text, err);
	if (rc == -EBADMSG && input->line.unended)
		input_skip(input);
	else if (rc)
		return rc;
	return 1;
}

static int input_take_turn(struct input *input, uint64_t *done_bytes, struct error *err)
{
	uint64_t before = input->line.number ? unpack_read_bytes(input->bytes) : 0;
	int rc = 1;

	for (int i = 0; i < IMPORT_TURN_LINES && rc > 0; i++)
		rc = input->lines ? input_take_line(input, err)
				  : input->importer->record(input, err);
	*done_bytes += unpack_read_bytes(input->bytes) - before;
	if (rc >= 0 && input->skipped > IMPORT_MAX_SKIPPED)
		return input_over_limit(input, "the count of lines not of the format",
					IMPORT_MAX_SKIPPED, "", err);
	if (!rc && input->importer->end_file)
		rc = input->importer->end_file(input, err);
	if (rc)
		return rc;
	input_warn(input);
	input_close(input);
	return 1;
}

static int inputs_merge(struct inputs *inputs, const struct progress *progress, struct error *err)
{
	uint64_t done_bytes = 0;

	while (heap_count(&inputs->turns)) {
		struct heap_item turn = heap_pop(&inputs->turns);
		struct input *input = &inputs->list.items[turn.value];
		int rc;

		trace_writer_watermark(input->import->writer, turn.key);
		if (input->bytes) {
			rc = input_take_turn(input, &done_bytes, err);
		} else if (input->next) {
			input->next->state = take_pointer(&input->state);
			input = input->next;
			rc = input->bytes ? 1 : input_open(input, err);
			rc = rc ?: fail(err, ENODATA, "%s was emptied meanwhile", input->path);
		} else {
			rc = input->importer->finish ? input->importer->finish(input, err) : 0;
		}
		if (stop_requested)
			return fail(err, EINTR, "stopped before the import was whole");
		if (rc < 0)
			return rc;
		if (rc)
			heap_push(&inputs->turns, input->settled_ns, input - inputs->list.items);
		progress_report(progress, "Importing", done_bytes, inputs->size_bytes);
	}
	return 0;
}

static void drives_write_busiest(const struct names *drives, json_object *list)
{
	struct heap_item order[IMPORT_BUSIEST_DRIVES + 1];
	size_t count = 0;

	for (size_t id = 0; id < drives->list.count; id++) {
		struct heap_item item = { (int64_t)drives->list.items[id].requests, id };
		size_t at = count;

		for (; at && order[at - 1].key < item.key; at--)
			order[at] = order[at - 1];
		order[at] = item;
		count += count < IMPORT_BUSIEST_DRIVES;
	}
	for (size_t i = 0; i < count; i++) {
		json_object *drive = json_object_new_object();

		json_set_text(drive, "name", drives->list.items[order[i].value].name);
		json_set_count(drive, "requests", order[i].key);
		json_object_array_add(list, drive);
	}
}

static void totals_write(const struct totals *totals, json_object *object)
{
	json_set_count(object, "read_ops", totals->read_ops);
	json_set_count(object, "read_bytes", totals->read_bytes);
	json_set_count(object, "write_ops", totals->write_ops);
	json_set_count(object, "write_bytes", totals->write_bytes);
}

/* The keys that the report and the trace's header share. */
static void import_describe(const struct import *import, const struct inputs *inputs,
			    json_object *object)
{
	const char *format = inputs->list.items[0].importer->name;
	uint64_t skipped = 0;

	for (size_t i = 0; i < inputs->list.count; i++) {
		skipped += inputs->list.items[i].skipped;
		if (inputs->list.items[i].importer != inputs->list.items[0].importer)
			format = "mixed";
	}
	json_set_text(object, "format", format);
	json_set_count(object, "skipped_lines", skipped);
	json_set_bool(object, "has_times", import->has_times);
	json_set_bool(object, "has_durations", import->has_durations);
	json_set_bool(object, "hides_steps", import->hides_steps);
}

static int import_finish(struct import *import, const struct inputs *inputs, json_object *report,
			 struct error *err)
{
	AUTO_JSON json_object *note = json_object_new_object();
	const struct input *first = &inputs->list.items[0];
	int rc = choice_check(&import->choice, import->warnings, err);

	if (rc)
		return rc;
	if (!import->events)
		return fail(err, ENODATA, "%s holds no I/O in the %s format%s", first->path,
			    first->importer->name,
			    inputs->list.count > 1 ? ", nor do the others" : "");
	import_describe(import, inputs, json_set_object(note, "import"));
	import_describe(import, inputs, report);
	json_set_count(report, "events", import->events);
	json_set_count(report, "files", import->files.list.count);
	json_set_count(report, "drives", import->drives.list.count);
	drives_write_busiest(&import->drives, json_set_list(report, "busiest_drives"));
	totals_write(&import->file_io, json_set_object(report, "file_io"));
	totals_write(&import->block_io, json_set_object(report, "block_io"));
	json_set_warnings(report, "notes", &import->unknowns);
	return import_settle_files(import, err) ?: trace_writer_note(import->writer, note, err) ?:
		trace_writer_finish(import->writer, err);
}

int import_run(const struct import_job *job, json_object *report, struct warnings *warnings,
	       struct error *err)
{
	AUTO(import_free) struct import import = { .warnings = warnings };
	AUTO(paths_free) struct paths paths = { 0 };
	AUTO(inputs_free) struct inputs inputs = { 0 };
	AUTO_JSON json_object *header = json_object_new_object();
	AUTO_FD int fd = job->fd;
	int rc = choice_read(&import.choice, job->drives, err)
			 ?: siblings_gather(&paths, job, warnings, &import.unknowns, err);

	if (!rc)
		rc = inputs_open(&inputs, &import, &paths, job->importer, err);
	import.input_count = inputs.list.count;
	json_set_text(header, "program", "traintrace " TRAINTRACE_VERSION);
	json_set_text(header, "source", "import");
	if (!rc)
		rc = trace_writer_open(&import.writer, take_fd(&fd), job->out_name, header, err);
	if (!rc)
		rc = inputs_merge(&inputs, job->progress, err)
			     ?: calls_play(&import, job->progress, err);
	calls_close(import.calls);
	return rc ?: import_finish(&import, &inputs, report, err);
}
