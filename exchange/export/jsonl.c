/* Exports a trace as one JSON object a line. docs/exchange.md lists the keys. */
#include <math.h>
#include <string.h>

#include "exporter.h"
#include "flags.h"
#include "labels.h"
#include "put.h"

struct jsonl {
	FILE *out;
	struct labels paths; /* as JSON strings */
	char line[LINE_MAX_BYTES];
};

static char *put_device(char *at, uint64_t device)
{
	return put_count(put_count(at, "major", device >> 32), "minor", (uint32_t)device);
}

static void jsonl_end_line(struct jsonl *jsonl, char *at)
{
	fwrite_unlocked(jsonl->line, 1, put_literal(at, "}\n") - jsonl->line, jsonl->out);
}

static bool print_string(FILE *out, const char *text)
{
	AUTO_FREE char *escaped = malloc(ESCAPED_BYTES(strlen(text)));

	if (escaped)
		fwrite(escaped, 1, put_string(escaped, text) - escaped, out);
	return escaped;
}

static void print_number(FILE *out, double number)
{
	char text[32];

	snprintf(text, sizeof(text), "%.15g", number);
	if (strtod(text, NULL) != number)
		snprintf(text, sizeof(text), "%.17g", number);
	fputs(isfinite(number) ? text : "null", out);
}

/* json-c would pass on a stranger's stray bytes, control characters and NaNs. */
static bool print_json(FILE *out, json_object *value) /* NOLINT(misc-no-recursion): depth limit */
{
	const char *separator = "";
	bool done = true;

	switch (json_object_get_type(value)) {
	case json_type_object:
		fputc('{', out);
		json_object_object_foreach(value, key, member) {
			fputs(separator, out);
			done &= print_string(out, key);
			fputc(':', out);
			done &= print_json(out, member);
			separator = ",";
		}
		fputc('}', out);
		return done;
	case json_type_array:
		fputc('[', out);
		for (size_t i = 0; i < json_object_array_length(value); i++) {
			fputs(i ? "," : "", out);
			done &= print_json(out, json_object_array_get_idx(value, i));
		}
		fputc(']', out);
		return done;
	case json_type_string:
		return print_string(out, json_object_get_string(value));
	case json_type_double:
		print_number(out, json_object_get_double(value));
		return true;
	default:
		fputs(json_object_to_json_string(value), out);
		return true;
	}
}

static void jsonl_drive(struct jsonl *jsonl, const struct trace_drive *drive)
{
	char *at = put_literal(jsonl->line, "{\"type\":\"drive\"");

	at = put_count(at, "id", drive->id);
	at = put_text(at, "name", drive->name);
	at = put_text(at, "model", drive->model);
	at = put_text(at, "scheduler", drive->scheduler);
	at = put_id(at, "group", drive->group);
	at = put_device(at, drive->device);
	at = put_count(at, "size_bytes", drive->size_bytes);
	at = put_count(at, "sector_bytes", drive->sector_bytes);
	jsonl_end_line(jsonl, put_count(at, "readahead_bytes", drive->readahead_bytes));
}

static void jsonl_thread(struct jsonl *jsonl, const struct trace_thread *thread)
{
	char *at = put_literal(jsonl->line, "{\"type\":\"thread\"");

	at = put_count(at, "id", thread->id);
	at = put_text(at, "name", thread->name);
	at = put_count(at, "process", thread->process);
	at = put_id(at, "parent", thread->parent);
	at = put_count(at, "host", thread->host);
	if (thread->interpreter)
		at = put_literal(at, ",\"interpreter\":true");
	at = put_count(at, "pid", thread->pid);
	jsonl_end_line(jsonl, put_count(at, "tid", thread->tid));
}

static bool jsonl_file(struct jsonl *jsonl, const struct trace_file *file)
{
	static const char *const types[] = { "regular", "folder", "device" };
	static const char *const roles[] = { "undeclared", "data", "checkpoint", "other" };
	char *at;

	if (!labels_set(&jsonl->paths, file->id, jsonl->line, put_string(jsonl->line, file->path)))
		return false;
	at = put_literal(jsonl->line, "{\"type\":\"file\"");
	at = put_count(at, "id", file->id);
	at = stpcpy(put_literal(at, ",\"path\":"), labels_get(&jsonl->paths, file->id, "null"));
	at = put_text(at, "file_type", types[file->type]);
	at = put_text(at, "role", roles[file->role]);
	at = put_count(at, "size_bytes", file->size_bytes);
	at = put_id(at, "drive", file->drive);
	at = stpcpy(put_literal(at, ",\"in_memory\":"), file->in_memory ? "true" : "false");
	if (file->traits)
		at = put_count(put_count(at, "traits", file->traits), "family", file->family);
	at = put_device(at, file->device);
	jsonl_end_line(jsonl, put_count(at, "inode", file->inode));
	return true;
}

static char *put_flags(char *at, const struct event *event)
{
	const char *names[FLAG_NAMES_MAX];
	size_t count = flags_name(event, names);

	at = put_literal(at, ",\"flags\":[");
	for (size_t i = 0; i < count; i++)
		at = put_literal(stpcpy(stpcpy(at, i ? ",\"" : "\""), names[i]), "\"");
	return put_count(put_literal(at, "]"), "flag_bits", event->flags);
}

static void jsonl_event(struct jsonl *jsonl, const struct event *event)
{
	char *at = put_literal(jsonl->line, "{\"type\":\"event\",\"kind\":\"");

	at = put_literal(stpcpy(at, event_kind_name(event->kind)), "\"");
	at = put_count(at, "start_ns", event->start_ns);
	at = put_count(at, "duration_ns", event->duration_ns);
	at = put_id(at, "thread", event->thread);
	at = put_count(at, "offset", event->offset);
	at = put_count(at, "length", event->length);
	at = put_flags(put_signed(put_literal(at, ",\"result\":"), event->result), event);
	if (event_is_file(event)) {
		at = put_literal(put_id(at, "file", event->object), ",\"path\":");
		at = stpcpy(at, labels_get(&jsonl->paths, event->object, "null"));
	} else if (event_is_block(event)) {
		at = put_id(at, "drive", event->object);
	} else if (event->kind == EVENT_WAIT) {
		at = put_id(at, "waker", event->object);
	}
	jsonl_end_line(jsonl, at);
}

static void jsonl_end(struct jsonl *jsonl, const struct trace_status *status)
{
	char *at = put_literal(jsonl->line, "{\"type\":\"end\"");

	at = put_count(at, "events", status->events);
	at = put_count(at, "lost_events", status->lost_events);
	if (status->complete)
		at = put_literal(at, ",\"complete\":true,\"damage\":null");
	else
		at = put_text(put_literal(at, ",\"complete\":false"), "damage", status->damage);
	jsonl_end_line(jsonl, at);
}

/* Notes may come at the very end, so the first line takes a pass of its own. */
static int jsonl_header(const struct export_job *job, struct error *err)
{
	struct trace_frame frame;
	int rc;

	while ((rc = trace_reader_next(job->reader, &frame, err)) > 0)
		if ((rc = export_check(job, "Reading", err)))
			return rc;
	if (rc)
		return rc;
	fprintf(job->out, "{\"type\":\"header\",\"schema\":1,\"version\":%u,\"header\":",
		trace_reader_status(job->reader)->version);
	if (!print_json(job->out, trace_reader_header(job->reader)))
		return fail_memory(err);
	fputs("}\n", job->out);
	return trace_reader_rewind(job->reader, err);
}

static bool jsonl_frame(void *context, const struct trace_frame *frame)
{
	struct jsonl *jsonl = context;

	for (size_t i = 0; i < frame->drive_count; i++)
		jsonl_drive(jsonl, &frame->drives[i]);
	for (size_t i = 0; i < frame->thread_count; i++)
		jsonl_thread(jsonl, &frame->threads[i]);
	for (size_t i = 0; i < frame->file_count; i++)
		if (!jsonl_file(jsonl, &frame->files[i]))
			return false;
	for (size_t i = 0; i < frame->event_count; i++)
		jsonl_event(jsonl, &frame->events[i]);
	return true;
}

static int jsonl_write(const struct export_job *job, struct error *err)
{
	struct jsonl jsonl = { .out = job->out };
	int rc = jsonl_header(job, err);

	if (!rc)
		rc = export_frames(job, jsonl_frame, &jsonl, err);
	if (!rc)
		jsonl_end(&jsonl, trace_reader_status(job->reader));
	labels_free(&jsonl.paths);
	return rc;
}

const struct exporter exporter_jsonl = {
	"jsonl",
	"every definition and event, one JSON object a line",
	jsonl_write,
};
