/* The table of importers, and the run that merges their inputs by time. */
#include "base/heap.h"
#include "base/units.h"
#include "input.h"

/* An input is read for this many lines before the earliest is chosen again. */
#define IMPORT_TURN_LINES 1024

const struct importer *const importers[] = { &importer_fio, &importer_blkparse, NULL };

struct inputs {
	VECTOR(struct input) list;
	struct heap turns; /* those not finished, by settled_ns */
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

static void inputs_free(struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->list.count; i++) {
		struct input *input = &inputs->list.items[i];

		if (input->state && input->importer->release)
			input->importer->release(input->state);
		free(input->state);
		lines_close(input->lines);
	}
	vector_free(&inputs->list);
	heap_free(&inputs->turns);
}

static int input_open(struct input *input, struct error *err)
{
	int rc = lines_open(&input->lines, input->path, err);

	if (rc)
		return rc;
	for (size_t i = 0; importers[i] && !input->importer; i++)
		if (lines_any(input->lines, importers[i]->recognizes))
			input->importer = importers[i];
	if (!input->importer)
		return fail(err, EINVAL,
			    "%s: its first lines are empty or of no known format (%s); if it is "
			    "one of these, name it with --format",
			    input->path, importer_names().text);
	input->state = calloc(1, input->importer->state_bytes);
	return input->state ? 0 : fail_memory(err);
}

static int input_finish(struct input *input, struct error *err)
{
	struct warnings *warnings = input->import->warnings;

	if (lines_cut(input->lines))
		warnings_add(warnings, "%s: its gzip data is cut short; read as far as line %lu",
			     input->path, input->line.number);
	if (input->skipped)
		warnings_add(warnings,
			     "%s: skipped %s line%s cut short or not of the format, from line %lu",
			     input->path, units_count((double)input->skipped).text,
			     input->skipped == 1 ? "" : "s", input->first_skipped);
	if (input->reversals)
		warnings_add(warnings,
			     "%s: the time goes back on %s of its lines; they keep their order",
			     input->path, units_count((double)input->reversals).text);
	return input->importer->finish(input, err);
}

/* 1 while there is more. */
static int input_take_turn(struct input *input, struct error *err)
{
	for (int i = 0; i < IMPORT_TURN_LINES; i++) {
		int rc = lines_next(input->lines, &input->line, err);

		if (rc <= 0)
			return rc ?: input_finish(input, err);
		rc = input->importer->line(input, input->line.text, err);
		if (rc == -EBADMSG && input->line.unended)
			input_skip(input);
		else if (rc)
			return rc;
	}
	return 1;
}

static int inputs_merge(struct inputs *inputs, const struct progress *progress, struct error *err)
{
	uint64_t done = 0, total = 0;

	for (size_t i = 0; i < inputs->list.count; i++) {
		if (!heap_push(&inputs->turns, 0, i))
			return fail_memory(err);
		done += lines_read_bytes(inputs->list.items[i].lines);
		total += lines_size_bytes(inputs->list.items[i].lines);
	}
	while (heap_count(&inputs->turns)) {
		struct heap_item turn = heap_pop(&inputs->turns);
		struct input *input = &inputs->list.items[turn.value];
		int rc;

		trace_writer_watermark(input->import->writer, turn.key);
		done -= lines_read_bytes(input->lines);
		rc = input_take_turn(input, err);
		done += lines_read_bytes(input->lines);
		if (stop_requested)
			return fail(err, EINTR, "stopped before the import was whole");
		if (rc < 0)
			return rc;
		if (rc)
			heap_push(&inputs->turns, input->settled_ns, turn.value);
		progress_report(progress, "Importing", done, total);
	}
	return 0;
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
}

static int import_finish(struct import *import, const struct inputs *inputs, json_object *report,
			 struct error *err)
{
	AUTO_JSON json_object *note = json_object_new_object();
	const struct input *first = &inputs->list.items[0];

	if (!import->events)
		return fail(err, ENODATA, "%s holds no I/O in the %s format%s", first->path,
			    first->importer->name,
			    inputs->list.count > 1 ? ", nor do the others" : "");
	import_describe(import, inputs, json_set_object(note, "import"));
	import_describe(import, inputs, report);
	json_set_count(report, "events", import->events);
	json_set_count(report, "files", import->files.list.count);
	json_set_count(report, "drives", import->drives.list.count);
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
	AUTO(inputs_free) struct inputs inputs = { 0 };
	AUTO_JSON json_object *header = json_object_new_object();
	AUTO_FD int fd = job->fd;
	int rc = 0;

	if (!job->path_count || job->path_count > IMPORT_MAX_INPUTS)
		return fail(err, E2BIG, "an import takes from 1 to %d files", IMPORT_MAX_INPUTS);
	if (!vector_cover(&inputs.list, job->path_count))
		return fail_memory(err);
	for (size_t i = 0; i < job->path_count && !rc; i++) {
		inputs.list.items[i] =
			(struct input){ &import, job->importer, .path = job->paths[i] };
		rc = input_open(&inputs.list.items[i], err);
	}
	json_set_text(header, "program", "traintrace " TRAINTRACE_VERSION);
	json_set_text(header, "source", "import");
	if (!rc)
		rc = trace_writer_open(&import.writer, take_fd(&fd), job->out_name, header, err);
	if (!rc)
		rc = inputs_merge(&inputs, job->progress, err);
	return rc ?: import_finish(&import, &inputs, report, err);
}
