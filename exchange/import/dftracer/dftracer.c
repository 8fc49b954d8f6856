/* Imports DFTracer's logs: their lines, their times, and the spans that show a job's steps. */
#include "base/clock.h"
#include "base/units.h"
#include "lanes.h"
#include "library.h"

/* No count of microseconds since 1970 is this great. */
#define LEAST_NANOSECONDS 100000000000000000LL
#define NO_SPAN (-1)

/* As DLIO names its functions, or in DFTracer's own terms for training jobs. */
static int record_span(const struct dftracer_record *record)
{
	struct word name = record->name;
	bool pipeline = word_is(record->cat, "pipeline");

	if (name_ends(name, ".compute") || word_is(name, "compute"))
		return MARK_COMPUTE;
	if (name_ends(name, ".__getitem__") ||
	    (word_is(name, "item") && word_is(record->cat, "data")))
		return MARK_SAMPLE;
	if (name_ends(name, "._train") ||
	    (pipeline &&
	     (word_is(name, "train") || word_is(name, "epoch") || word_is(name, "epoch.block"))))
		return MARK_EPOCH;
	if (name_ends(name, "._eval") ||
	    (pipeline && (word_is(name, "evaluate") || word_is(name, "test"))))
		return MARK_EVALUATION;
	if (!pipeline && (name_ends(name, ".iter") || word_is(name, "fetch")))
		return MARK_FETCH;
	return NO_SPAN;
}

static bool record_saves_checkpoint(const struct dftracer_record *record)
{
	return word_is(record->cat, "checkpoint") &&
	       (name_ends(record->name, ".checkpoint") || name_ends(record->name, ".save_state") ||
		name_ends(record->name, ".save_checkpoint") || word_is(record->name, "capture"));
}

static int lane_release(struct input *input, struct dftracer_thread *lane, struct error *err)
{
	struct dftracer *all = input->state;
	struct call sample = lane->sample;

	lane->sample.kind = 0;
	all->samples += sample.kind != 0;
	return sample.kind ? calls_add(input, &sample, err) : 0;
}

static int dftracer_span(struct input *input, const struct dftracer_record *record,
			 struct dftracer_thread *lane, struct call *call, struct error *err)
{
	struct dftracer *all = input->state;
	int span = record_span(record), rc;
	int64_t step = 0;

	if (span == NO_SPAN)
		return 0;
	call->kind = EVENT_MARK;
	call->flags = span;
	all->steps += span == MARK_COMPUTE;
	if (span == MARK_EPOCH) {
		call->turn_ns = call->start_ns;
		call->duration_ns = 0;
	}
	if (span != MARK_SAMPLE)
		return calls_add(input, call, err);
	record_integer(record->args.step, &step);
	call->length = (uint32_t)max(step, 0);
	call->place = input->line.number;
	if (lane->sample.kind && lane->sample.start_ns >= call->start_ns &&
	    lane->sample.turn_ns <= call->turn_ns && call->duration_ns)
		lane->sample.kind = 0;
	rc = lane_release(input, lane, err);
	lane->sample = *call;
	return rc;
}

static int record_times(struct input *input, const struct dftracer_record *record,
			struct call *call, struct error *err)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;
	int64_t count = 0;

	if (!log->unit_ns) {
		record_integer(record->ts, &count);
		log->unit_ns = input_time_unit_ns(input, count > LEAST_NANOSECONDS ? 1 : NS_PER_US);
		input_check_date(input, count, log->unit_ns);
	}
	if (!record_time(record->ts, log->unit_ns, &call->start_ns) ||
	    !record_time(record->dur, log->unit_ns, &call->duration_ns))
		return input_refuse(input, err, "ts and dur must be numbers, and not negative");
	call->turn_ns = min(call->start_ns, CALLS_MAX_NS) + min(call->duration_ns, TRACE_MAX_NS);
	return 0;
}

/* A log may state its unit at its start, or only at its end. */
static int dftracer_unit(struct input *input, struct word text, struct error *err)
{
	static const struct {
		const char *name;
		int64_t ns;
	} units[] = { { "NS", 1 }, { "US", NS_PER_US }, { "MS", NS_PER_MS }, { "SEC", NS_PER_S } };
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;

	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if (!word_is(text, units[i].name) || input->import->time_unit_ns)
			continue;
		if (log->unit_ns && log->unit_ns != units[i].ns)
			return input_refuse_all(
				input, err,
				"the times were in %s, which the log states only after its first "
				"records; give that unit with --time-unit",
				units[i].name);
		log->unit_ns = units[i].ns;
	}
	return 0;
}

static int dftracer_settings(struct input *input, struct word settings, struct error *err)
{
	const char *key = "\"time_metric\":", *at;

	at = memmem(settings.start, word_length(settings), key, strlen(key));
	if (!at)
		return 0;
	at += strlen(key);
	at += strspn(at, " \"");
	return dftracer_unit(input, (struct word){ at, at + strcspn(at, "\"") }, err);
}

static void dftracer_note_stray(struct input *input, const struct dftracer_record *record)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;

	if (library_is_io(record) && !log->strays++)
		log->first_stray = input->line.number;
}

static int dftracer_complete(struct input *input, const struct dftracer_record *record,
			     struct error *err)
{
	struct call call = { .fd = CALL_NO_FD };
	int rc = record_times(input, record, &call, err) ?: lanes_find(input, record, err);
	struct dftracer_thread *lane;

	if (rc < 0)
		return rc;
	lane = &((struct dftracer *)input->state)->log.lanes.items[rc];
	rc = 0;
	call.task = lane->task;
	lanes_note_kin(input, record, lane);
	if (record_is_call(record)) {
		rc = library_call(input, record, &call, err);
		if (!call.kind)
			dftracer_note_stray(input, record);
	} else if (record_saves_checkpoint(record)) {
		call.kind = CALL_CHECKPOINT;
		call.turn_ns = call.start_ns;
	} else if (word_is(record->cat, "dftracer")) {
		call.kind = word_is(record->name, "start") ? EVENT_START : 0;
		call.kind = word_is(record->name, "end") ? EVENT_EXIT : call.kind;
		rc = record->args.cfg.start ? dftracer_settings(input, record->args.cfg, err) : 0;
	} else {
		dftracer_note_stray(input, record);
		return dftracer_span(input, record, lane, &call, err);
	}
	return rc || !call.kind ? rc : calls_add(input, &call, err);
}

static int dftracer_record(struct input *input, const struct dftracer_record *record,
			   struct error *err)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;
	struct word phase = record->ph;

	if (!word_length(record->name))
		return input_refuse(input, err, "a record needs a name");
	if (word_is(record->name, "FH"))
		return calls_begin(input, err) ?: library_define_file(input, record, err);
	if (word_is(phase, "X") || word_is(phase, "1") || (!phase.start && record->dur.start))
		return dftracer_complete(input, record, err);
	if (word_is(record->args.name, "time_metric"))
		return dftracer_unit(input, record->args.value, err);
	log->aggregates += record_is_call(record);
	return 0;
}

static struct word skip_list_marks(struct word text)
{
	text.start += strspn(text.start, "[], \t");
	return text;
}

static bool dftracer_recognizes(const char *line)
{
	struct word text = skip_list_marks(word_of(line));
	struct dftracer_record record;

	if (word_is(text, "\"cat\": \"dftracer\",") || word_is(text, "\"cat\": \"POSIX\","))
		return true;
	return record_take(&text, &record) && record.name.start && record.cat.start &&
	       record.pid.start && (record.ph.start || record.dur.start);
}

/* DFTracer does not escape a file's name, so a line break in one cuts a record in two. */
static bool ends_within_string(struct word text)
{
	bool within = false;

	for (const char *at = text.start; at < text.end; at++) {
		within ^= *at == '"';
		at += *at == '\\';
	}
	return within;
}

/* Adds to the record that is spread over several lines. The text may be a part of that record. */
static int dftracer_hold(struct input *input, struct word text, struct error *err)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;
	size_t count = log->spread.count + word_length(text);

	if (count > LINES_MAX_LONG_BYTES)
		return input_over_limit(input, "the record", LINES_MAX_LONG_BYTES, " bytes", err);
	if (!vector_reserve(&log->spread, count + 1))
		return fail_memory(err);
	memmove(log->spread.items + log->spread.count, text.start, word_length(text));
	log->spread.items[log->spread.count = count] = '\0';
	return 0;
}

static int dftracer_refuse_broken(struct input *input, struct error *err)
{
	return input_refuse(input, err, "the record is not a whole JSON object");
}

static int dftracer_records(struct input *input, struct word text, struct error *err)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;
	struct dftracer_record record;
	int rc = 0;

	for (; word_length(text) && !rc; text = skip_list_marks(text)) {
		struct word rest = text;

		if (record_take(&text, &record)) {
			rc = dftracer_record(input, &record, err);
			/* A log that was made one list may be one line. */
			if (rc == -EBADMSG && word_length(skip_list_marks(text))) {
				input_count_damage(input, err);
				rc = 0;
			}
			input->import->records += word_length(skip_list_marks(text)) > 0;
			continue;
		}
		rc = dftracer_refuse_broken(input, err);
		if (input->line.unended || !ends_within_string(rest))
			return rc;
		log->why_broken = *err;
		log->broken = true;
		return dftracer_hold(input, rest, err);
	}
	return rc;
}

static int dftracer_take_held(struct input *input, struct error *err)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;

	log->spread.count = 0;
	log->broken = false;
	return dftracer_records(input, word_of(log->spread.items), err);
}

/* The line is the rest of the broken record, unless it begins one itself. */
static int dftracer_mend(struct input *input, struct word line, struct error *err)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;
	struct word text = skip_list_marks(line);
	int rc;

	if (word_length(text) && strncmp(text.start, "{\"", 2) != 0) {
		rc = dftracer_hold(input, word_of("\n"), err) ?: dftracer_hold(input, line, err);
		return rc || !strchr(line.start, '"') ? rc : dftracer_take_held(input, err);
	}
	input_count_damage(input, &log->why_broken);
	log->spread.count = 0;
	log->broken = false;
	return dftracer_records(input, text, err);
}

/* A log that was pretty-printed has a line for each field. */
static int dftracer_continue(struct input *input, struct word line, struct error *err)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;
	int rc = dftracer_hold(input, line, err);

	log->depth += (line.end[-1] == '{') - (*line.start == '}');
	return rc || log->depth ? rc : dftracer_take_held(input, err);
}

static int dftracer_line(struct input *input, char *line, struct error *err)
{
	const struct dftracer *all = input->state;
	struct word text = skip_list_marks(word_of(line));

	if (all->log.broken)
		return dftracer_mend(input, word_of(line), err);
	if (all->log.depth || word_is(text, "{"))
		return dftracer_continue(input, all->log.depth ? word_of(line) : text, err);
	if (!word_length(text) || *text.start == '{')
		return dftracer_records(input, text, err);
	input_skip(input);
	return 0;
}

static void log_free(struct dftracer_log *log)
{
	map_free(&log->places);
	vector_free(&log->lanes);
	map_free(&log->heads);
	vector_free(&log->spread);
	*log = (struct dftracer_log){ 0 };
}

static int dftracer_end_file(struct input *input, struct error *err)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;
	int rc = 0;

	for (size_t i = 0; i < log->lanes.count && !rc; i++)
		rc = lane_release(input, &log->lanes.items[i], err);
	if (log->depth || log->broken)
		input_skip(input);
	import_lose(input->import, log->strays);
	if (log->aggregates) {
		import_note_gap(input->import, LOG_GAP_SUMMED_CALLS);
		warnings_add(input->import->warnings,
			     "%s: left out %s records that hold only totals; trace the job without "
			     "aggregation",
			     input->path, units_count((double)log->aggregates).text);
	}
	if (log->strays)
		warnings_add(input->import->warnings,
			     "%s: left out %s call%s of a function or category that is not known, "
			     "from line %lu, so I/O is undercounted",
			     input->path, units_count((double)log->strays).text,
			     log->strays == 1 ? "" : "s", log->first_stray);
	log_free(log);
	return rc;
}

static int dftracer_finish(struct input *input, struct error *err)
{
	const struct dftracer *all = input->state;
	struct import *import = input->import;
	int rc = lanes_find_parents(input, err);
	bool has_workers = false;

	import->has_times = import->has_durations = true;
	for (size_t i = 1; !all->steps && import->calls && i < import->calls->tasks.count; i++)
		has_workers |= calls_get_task(input, i)->parent && calls_get_task(input, i)->reads;
	import->hides_steps |= has_workers;
	if (has_workers)
		warnings_add(
			&import->unknowns,
			"the log has worker processes but no compute spans, so it shows no steps");
	else if (!all->steps)
		warnings_add(&import->unknowns,
			     "the log has no compute spans, so any steps are found from the I/O");
	else if (!all->samples)
		warnings_add(&import->unknowns,
			     "the log has no spans of samples, so batches are found from the I/O, "
			     "and a reader thread's idle time counts as its work");
	warnings_add(&import->unknowns,
		     "DFTracer shows neither page faults nor what reached the drive, and a file "
		     "ends where its last I/O or seek does");
	if (import->calls && import->calls->unnamed > import->calls->aliases.count)
		warnings_add(
			&import->unknowns,
			"no FH record names %s of the files; import all of the run's logs",
			units_count((double)(import->calls->unnamed - import->calls->aliases.count))
				.text);
	return rc;
}

static void dftracer_release(void *state)
{
	struct dftracer *all = state;

	log_free(&all->log);
	vector_free(&all->processes);
	map_free(&all->hosts);
}

const struct importer importer_dftracer = {
	.name = "dftracer",
	.summary = "DFTracer's .pfw logs, with their steps and samples",
	.recognizes = dftracer_recognizes,
	.state_bytes = sizeof(struct dftracer),
	.line = dftracer_line,
	.end_file = dftracer_end_file,
	.finish = dftracer_finish,
	.release = dftracer_release,
	.pooled = true,
	.long_lines = true,
	.takes_time_unit = true,
};
