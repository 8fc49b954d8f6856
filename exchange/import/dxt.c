/* Imports the text that darshan-dxt-parser prints. */
#include "base/clock.h"
#include "base/units.h"
#include "calls/calls.h"

enum dxt_module {
	DXT_POSIX,
	DXT_MPIIO,
	DXT_MODULES,
};

struct dxt_log {
	int64_t start_ns; /* of the job */
	uint32_t name;	  /* of the block's file */
	uint32_t first_task, last_task;
	uint64_t rows[DXT_MODULES];
	uint64_t promised, short_rows, short_line; /* of a block, by its counts */
	uint64_t block_line;
	bool incomplete[DXT_MODULES]; /* by the log's own word */
};

/* Module Rank Wt/Rd Segment Offset Length Start(s) End(s), and maybe more. */
struct dxt_row {
	enum dxt_module module;
	uint64_t rank;
	struct word start, end;
	struct call call;
};

static struct word dxt_take_field(struct word *rest, char separator)
{
	struct word field = *rest;
	const char *end = separator ? memchr(rest->start, separator, word_length(*rest)) : NULL;

	if (!separator)
		return word_take_first(rest);
	field.end = end ?: rest->end;
	rest->start = field.end + !!end;
	while (field.start < field.end && strchr(" \t\"", *field.start))
		field.start++;
	while (field.start < field.end && strchr(" \t\"", field.end[-1]))
		field.end--;
	return field;
}

/* 1 for a row, 0 for another line, and -1 for a row that cannot be read. */
static int dxt_split(const char *line, struct dxt_row *row)
{
	struct word rest = word_of(line), way, offset;
	char separator = line[strcspn(line, " \t,;|")];
	struct word module = dxt_take_field(&rest, word_is_space(separator) ? 0 : separator);
	struct call *call = &row->call;
	uint64_t segment;
	int64_t end_ns;

	if (!word_is(module, "X_POSIX") && !word_is(module, "X_MPIIO"))
		return 0;
	if (word_is_space(separator))
		separator = '\0';
	*row = (struct dxt_row){ word_is(module, "X_POSIX") ? DXT_POSIX : DXT_MPIIO };
	if (!word_number(dxt_take_field(&rest, separator), &row->rank) || row->rank >= INT32_MAX)
		return -1;
	way = dxt_take_field(&rest, separator);
	call->kind = word_is(way, "read") ? EVENT_READ : word_is(way, "write") ? EVENT_WRITE : 0;
	if (!call->kind || !word_number(dxt_take_field(&rest, separator), &segment))
		return -1;
	offset = dxt_take_field(&rest, separator);
	call->traits = word_is(offset, "-1") ? CALL_AT_POSITION : 0;
	if ((!call->traits && !word_number(offset, &call->offset)) ||
	    !word_number(dxt_take_field(&rest, separator), &call->length) ||
	    !calls_seconds(row->start = dxt_take_field(&rest, separator), &call->start_ns) ||
	    !calls_seconds(row->end = dxt_take_field(&rest, separator), &end_ns))
		return -1;
	call->duration_ns = end_ns - call->start_ns;
	return call->duration_ns < 0 ? -1 : 1;
}

/* What follows a key, or NULL. */
static const char *dxt_value(const char *line, const char *key)
{
	const char *at = strcasestr(line, key);

	return at ? at + strlen(key) + strspn(at + strlen(key), " \t") : NULL;
}

static bool dxt_recognizes(const char *line)
{
	struct dxt_row row;

	return *line == '#'
		       ? dxt_value(line, "darshan log version:") || dxt_value(line, "DXT, file_id:")
		       : dxt_split(line, &row) > 0;
}

static void dxt_end_block(struct dxt_log *log)
{
	log->short_line = log->short_line ?: log->promised ? log->block_line : 0;
	log->short_rows += log->promised;
	log->promised = 0;
}

static uint64_t dxt_count(const char *line, const char *key, uint64_t most)
{
	const char *value = dxt_value(line, key);

	return value ? min((uint64_t)strtoull(value, NULL, 10), most) : 0;
}

static int dxt_comment(struct input *input, const char *line, struct error *err)
{
	struct dxt_log *log = input->state;
	const char *name = dxt_value(line, "file_name:");
	int rc;

	if (name) {
		dxt_end_block(log);
		log->block_line = input->line.number;
		rc = calls_name(input, word_of(name), err);
		log->name = max(rc, 0);
		return min(rc, 0);
	}
	if (dxt_value(line, "write_count:"))
		log->promised = dxt_count(line, "write_count:", UINT32_MAX) +
				dxt_count(line, "read_count:", UINT32_MAX);
	else if (dxt_value(line, "start_time:") && !dxt_value(line, "exe:"))
		log->start_ns = (int64_t)dxt_count(line, "start_time:", UINT32_MAX) * NS_PER_S;
	else if (dxt_value(line, "incomplete data"))
		log->incomplete[dxt_value(line, "MPIIO") ? DXT_MPIIO : DXT_POSIX] = true;
	return 0;
}

static size_t dxt_decimals(struct word time)
{
	const char *point = memchr(time.start, '.', word_length(time));

	return point ? time.end - point : 0;
}

static int dxt_add(struct input *input, struct dxt_row *row, struct error *err)
{
	struct dxt_log *log = input->state;
	struct call *call = &row->call;
	int task = calls_task(input, (uintptr_t)input + row->module, row->rank, err);

	if (task < 0)
		return task;
	calls_get_task(input, task)->rank = row->rank + 1;
	log->first_task = log->first_task ?: (uint32_t)task;
	log->last_task = max(log->last_task, (uint32_t)task);
	log->rows[row->module]++;
	call->task = task;
	call->fd = call_fd_of_name(log->name);
	call->subject = SUBJECT_FILE;
	call->label = log->name;
	call->flags = call->traits ? IO_PLAIN : IO_POSITIONED;
	call->result = (int64_t)min(call->length, (uint64_t)INT64_MAX);
	call->start_ns += log->start_ns;
	call->turn_ns = call->start_ns + call->duration_ns;
	return calls_add(input, call, err);
}

static int dxt_line(struct input *input, char *line, struct error *err)
{
	struct dxt_log *log = input->state;
	struct dxt_row row;
	int rc = *line == '#' ? 0 : dxt_split(line, &row);

	if (*line == '#')
		return dxt_comment(input, line, err);
	if (!rc) {
		input_skip(input);
		return 0;
	}
	log->promised -= log->promised > 0;
	if (rc < 0 || (input->line.unended && dxt_decimals(row.end) < dxt_decimals(row.start)))
		return input_refuse(input, err,
				    "a row is MODULE RANK read|write SEGMENT OFFSET LENGTH START "
				    "END, in whole bytes and rising seconds");
	if (!log->name)
		return input_refuse(input, err,
				    "no \"# DXT, file_id: N, file_name: PATH\" line names this "
				    "row's file; keep darshan-dxt-parser's comments");
	return dxt_add(input, &row, err);
}

static int dxt_end_file(struct input *input, struct error *err)
{
	struct warnings *unknowns = &input->import->unknowns;
	struct dxt_log *log = input->state;

	dxt_end_block(log);
	if (!log->rows[DXT_POSIX] && !log->rows[DXT_MPIIO] && !input->next &&
	    !(input->import->calls && input->import->calls->count) && !input->import->events &&
	    !input->import->damaged)
		return fail(err, ENODATA,
			    "%s holds no I/O in DXT's rows. darshan-parser prints only totals: run "
			    "the job with "
			    "DXT_ENABLE_IO_TRACE=1, and print its log with darshan-dxt-parser",
			    input->path);
	if (log->incomplete[DXT_POSIX] || (log->incomplete[DXT_MPIIO] && !log->rows[DXT_POSIX])) {
		warnings_add(
			input->import->warnings,
			"%s: Darshan ran out of memory and dropped calls, so I/O is undercounted",
			input->path);
		import_note_gap(input->import, LOG_GAP_DROPPED_CALLS);
	}
	import_lose(input->import, log->short_rows);
	if (log->short_rows)
		warnings_add(input->import->warnings,
			     "%s: its blocks lack %s of the rows that they count, from line %lu",
			     input->path, units_count((double)log->short_rows).text,
			     log->short_line);
	for (uint32_t id = log->first_task; log->rows[DXT_POSIX] && id <= log->last_task; id++)
		calls_get_task(input, id)->ignored =
			calls_get_task(input, id)->space == (uintptr_t)input + DXT_MPIIO;
	if (log->rows[DXT_MPIIO])
		warnings_add(
			unknowns,
			log->rows[DXT_POSIX]
				? "MPI-IO rows are left out, since the POSIX rows hold the same I/O"
				: "the log has MPI-IO rows alone, which stand in for the calls "
				  "that MPI made of them");
	warnings_add(unknowns, "DXT has no opens, syncs, threads or file sizes: I/O is assumed to "
			       "be buffered, and a file ends where its last I/O does");
	input->import->has_times = input->import->has_durations = true;
	*log = (struct dxt_log){ 0 };
	return 0;
}

const struct importer importer_dxt = {
	.name = "dxt",
	.summary = "the text of darshan-dxt-parser",
	.recognizes = dxt_recognizes,
	.state_bytes = sizeof(struct dxt_log),
	.line = dxt_line,
	.end_file = dxt_end_file,
	.pooled = true,
	.takes_comments = true,
};
