/* The table of importers, and the run that merges their inputs by time. */
#include "base/clock.h"
#include "base/heap.h"
#include "base/units.h"
#include "blocks/cpu_files.h"
#include "calls/calls.h"
#include "input.h"

/* An input is read for this many lines before the earliest is chosen again. */
#define IMPORT_TURN_LINES 1024
#define IMPORT_BUSIEST_DRIVES 5
/* More bad records than one in so many are no accident: the log was rewritten, or is misread. */
#define IMPORT_RECORDS_A_DAMAGED 20
/* So many are borne before the end, since they may all lie in one stretch. */
#define IMPORT_EARLY_DAMAGED 65536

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

int import_parse_time_unit(const char *text, int64_t *ns, struct error *err)
{
	char one[32];

	snprintf(one, sizeof(one), "%s%s", *text >= '0' && *text <= '9' ? "" : "1", text);
	if (!*text || units_parse_time(one, ns, err) || *ns < 1 || *ns > NS_PER_S)
		return fail(err, EINVAL,
			    "give ns, us, ms or s, or a time up to a second such as 100ns");
	return 0;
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
	struct word first;
	int rc;

	if (count <= 0)
		return count;
	/* A blktrace that was killed leaves zeroes for an idle CPU. */
	if (!*start && cpu_files_named(input->path))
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
	first = lines_first(input->lines);
	if (!input->importer && memchr(first.start, '\0', word_length(first)))
		return fail(err, EINVAL,
			    "%s is of no known format: it is not blktrace's, nor text in UTF-8 or "
			    "in UTF-16 with a byte order mark, nor packed with gzip, zstd, xz, "
			    "bzip2, tar or zip",
			    input->path);
	if (!input->importer)
		return fail(err, EINVAL,
			    "%s begins \"%.*s\", and is of no known format (%s); if it is one of "
			    "these, name it with --format to see why it was not recognized",
			    input->path, WORD_SHOWN(first), importer_names().text);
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

	if (input->import->time_unit_ns && !input->importer->takes_time_unit)
		return fail(
			err, EINVAL,
			"%s is of the %s format, whose times have one unit; leave out --time-unit",
			input->path, input->importer->name);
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
			if (unpack_cut(input->bytes)) {
				warnings_add(import->warnings,
					     "%s: its packed data is cut short, and none of it can "
					     "be read",
					     input->path);
				import_note_gap(import, LOG_GAP_CUT_SHORT);
			} else if (!cpu_files_named(input->path)) { /* an idle CPU's is empty */
				warnings_add(import->warnings, "%s is empty", input->path);
			}
			input_close(input);
			inputs->list.count--;
		}
		if (rc)
			return rc;
	}
	return inputs->list.count
		       ? 0
		       : fail(err, ENODATA, "%s has nothing to read, so it is of no known format",
			      paths->list.items[0]);
}

static void input_warn(const struct input *input)
{
	struct warnings *warnings = input->import->warnings;

	if (unpack_cut(input->bytes)) {
		warnings_add(warnings, "%s: its packed data is cut short; read as far as %s %lu",
			     input->path, input->lines ? "line" : "record", input->line.number);
		import_note_gap(input->import, LOG_GAP_CUT_SHORT);
	}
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

static int import_check_damage(const struct import *import, uint64_t borne, struct error *err)
{
	if (import->damaged <= borne ||
	    import->damaged <= import->records / IMPORT_RECORDS_A_DAMAGED)
		return 0;
	return fail(err, EBADMSG,
		    "%s (%s of %s records cannot be read, and up to 1 in %d would be skipped)",
		    import->first_damage.message, units_count((double)import->damaged).text,
		    units_count((double)import->records).text, IMPORT_RECORDS_A_DAMAGED);
}

/* Each of these gives 1 while there is more. */
static int input_take_line(struct input *input, struct error *err)
{
	int rc = lines_next(input->lines, &input->line, err);

	if (rc <= 0)
		return rc;
	if (input->line.unended && unpack_cut(input->bytes))
		return -EBADMSG;
	if (input->line.binary)
		return input_refuse(input, err, "the line holds a NUL byte, so it is not text");
	return input->importer->line(input, input->line.text, err) ?: 1;
}

static int input_take(struct input *input, struct error *err)
{
	uint64_t number = input->line.number;
	int rc = input->lines ? input_take_line(input, err) : input->importer->record(input, err);

	input->import->records += rc != 0;
	/* Where no record came, it is the file itself that cannot be read. */
	if (rc != -EBADMSG || input->line.number == number)
		return rc;
	if (input->line.unended) {
		input_skip(input);
		return 1;
	}
	input_count_damage(input, err);
	return import_check_damage(input->import, IMPORT_EARLY_DAMAGED, err) ?: 1;
}

static int input_take_turn(struct input *input, uint64_t *done_bytes, struct error *err)
{
	uint64_t before = input->line.number ? unpack_read_bytes(input->bytes) : 0;
	int rc = 1;

	for (int i = 0; i < IMPORT_TURN_LINES && rc > 0; i++)
		rc = input_take(input, err);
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
	json_set_count(object, "flush_ops", totals->flush_ops);
	json_set_count(object, "trim_ops", totals->trim_ops);
	json_set_count(object, "trim_bytes", totals->trim_bytes);
}

/* The keys that the report and the trace's header share. */
static void import_describe(const struct import *import, const struct inputs *inputs,
			    json_object *object)
{
	const char *format = inputs->list.items[0].importer->name;
	uint64_t skipped = import->damaged;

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
	int rc = drive_choice_check(&import->choice, import->warnings, err);

	if (rc)
		return rc;
	if (import->damaged)
		warnings_add(import->warnings, "skipped %s record%s that cannot be read, from %s",
			     units_count((double)import->damaged).text,
			     import->damaged == 1 ? "" : "s", import->first_damage.message);
	import_check_pace(import);
	if (!import->events)
		return fail(err, ENODATA, "%s holds no I/O in the %s format%s", first->path,
			    first->importer->name,
			    inputs->list.count > 1 ? ", nor do the others" : "");
	import_describe(import, inputs, json_set_object(note, "import"));
	log_gaps_write(import->gaps, note);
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
	AUTO(import_free)
	struct import import = { .warnings = warnings, .time_unit_ns = job->time_unit_ns };
	AUTO(paths_free) struct paths paths = { 0 };
	AUTO(inputs_free) struct inputs inputs = { 0 };
	AUTO_JSON json_object *header = json_object_new_object();
	AUTO_FD int fd = job->fd;
	int rc = drive_choice_read(&import.choice, job->drives, err)
			 ?: cpu_files_gather(&paths, job, warnings, &import.unknowns, err);

	if (!rc)
		rc = inputs_open(&inputs, &import, &paths, job->importer, err);
	if (paths.lacks_cpu)
		import_note_gap(&import, LOG_GAP_MISSING_CPU);
	import.input_count = inputs.list.count;
	json_set_text(header, "program", "traintrace " TRAINTRACE_VERSION);
	json_set_text(header, "source", "import");
	if (!rc)
		rc = trace_writer_open(&import.writer, take_fd(&fd), job->out_name, header, err);
	if (!rc)
		rc = inputs_merge(&inputs, job->progress, err)
			     ?: import_check_damage(&import, 0, err) ?: calls_play(&import, job->progress, err);
	calls_close(import.calls);
	return rc ?: import_finish(&import, &inputs, report, err);
}
