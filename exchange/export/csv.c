/* Exports a trace as CSV (RFC 4180), one row an event. docs/exchange.md lists the columns. */
#include "csv.h"

#include "base/text.h"
#include "exporter.h"
#include "labels.h"
#include "put.h"

#define CSV_HEADER                                                                                 \
	"end_ns,start_ns,duration_ns,kind,thread,pid,tid,thread_name,offset,length,result,flags,"  \
	"file,path,drive\r\n"
#define put_next(at) put_literal((at), ",")

struct csv {
	FILE *out;
	struct labels threads, paths, drives; /* as their cells */
	char line[LINE_MAX_BYTES];
};

/* Quotes do not stop a spreadsheet from reading a formula; an apostrophe does. */
char *put_cell(char *at, const char *text)
{
	*at++ = '"';
	if (*text && strchr("=+-@ ", *text))
		*at++ = '\'';
	while (*text) {
		uint32_t code;
		size_t length = text_decode(text, &code);

		if (!length || text_is_control(code)) {
			at += sprintf(at, "\\x%02x", (unsigned char)*text++);
			continue;
		}
		if (code == '"')
			*at++ = '"';
		at = mempcpy(at, text, length);
		text += length;
	}
	*at++ = '"';
	return at;
}

static bool csv_define(struct csv *csv, const struct trace_frame *frame)
{
	char *line = csv->line;
	bool done = true;

	for (size_t i = 0; i < frame->drive_count; i++)
		done &= labels_set(&csv->drives, frame->drives[i].id, line,
				   put_cell(line, frame->drives[i].name));
	for (size_t i = 0; i < frame->file_count; i++)
		done &= labels_set(&csv->paths, frame->files[i].id, line,
				   put_cell(line, frame->files[i].path));
	for (size_t i = 0; i < frame->thread_count; i++) {
		const struct trace_thread *thread = &frame->threads[i];
		char *at = line + sprintf(line, "%u,%u,%u,", thread->id, thread->pid, thread->tid);

		done &= labels_set(&csv->threads, thread->id, line, put_cell(at, thread->name));
	}
	return done;
}

static void csv_event(struct csv *csv, const struct event *event)
{
	uint32_t file = event_is_file(event) ? event->object : NO_ID;
	uint32_t drive = event_is_block(event) ? event->object : NO_ID;
	char *at = put_digits(csv->line, event_end_ns(event));

	at = put_digits(put_next(at), event->start_ns);
	at = put_digits(put_next(at), event->duration_ns);
	at = stpcpy(put_next(at), event_kind_name(event->kind));
	at = stpcpy(put_next(at), labels_get(&csv->threads, event->thread, ",,,"));
	at = put_digits(put_next(at), event->offset);
	at = put_digits(put_next(at), event->length);
	at = put_signed(put_next(at), event->result);
	at = put_flag_names(put_next(at), event);
	at = file ? put_digits(put_next(at), file) : put_next(at);
	at = stpcpy(put_next(at), labels_get(&csv->paths, file, ""));
	at = stpcpy(put_next(at), labels_get(&csv->drives, drive, ""));
	fwrite_unlocked(csv->line, 1, put_literal(at, "\r\n") - csv->line, csv->out);
}

static bool csv_frame(void *context, const struct trace_frame *frame)
{
	if (!csv_define(context, frame))
		return false;
	for (size_t i = 0; i < frame->event_count; i++)
		csv_event(context, &frame->events[i]);
	return true;
}

static int csv_write(const struct export_job *job, struct error *err)
{
	struct csv csv = { .out = job->out };
	int rc;

	fputs(CSV_HEADER, job->out);
	rc = export_frames(job, csv_frame, &csv, err);
	labels_free(&csv.threads);
	labels_free(&csv.paths);
	labels_free(&csv.drives);
	return rc;
}

const struct exporter exporter_csv = { "csv", "one row an event, for spreadsheets and data frames",
				       csv_write };
