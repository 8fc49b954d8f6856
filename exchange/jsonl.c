/* Exports a trace as one JSON object a line. docs/export.md lists the keys. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/vector.h"
#include "exporters.h"
#include "flags.h"

/*
 * Lines are put together by hand, since json-c and printf are each several times slower. Every
 * put_ function returns the end of what it wrote.
 */
#define ESCAPED_BYTES(length) (6 * (size_t)(length) + 3)
#define LINE_MAX_BYTES (3 * ESCAPED_BYTES(TRACE_MAX_PATH) + 1024)
#define put_literal(at, text) ((char *)mempcpy((at), (text), sizeof(text) - 1))
#define put_count(at, key, value) put_digits(put_literal((at), ",\"" key "\":"), (value))
#define put_text(at, key, text) put_string(put_literal((at), ",\"" key "\":"), (text))
#define put_id(at, key, id) put_known(put_literal((at), ",\"" key "\":"), (id))

struct jsonl {
	FILE *out;
	VECTOR(char *) paths; /* by file id, as JSON strings */
	char line[LINE_MAX_BYTES];
};

static char *put_digits(char *at, uint64_t value)
{
	char digits[20];
	size_t first = sizeof(digits);

	do {
		digits[--first] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	return mempcpy(at, digits + first, sizeof(digits) - first);
}

static char *put_known(char *at, uint64_t value)
{
	return value ? put_digits(at, value) : put_literal(at, "null");
}

static char *put_string(char *at, const char *text)
{
	*at++ = '"';
	while (*text) {
		uint32_t code;
		size_t length = text_decode(text, &code);

		if (!length)
			at = put_literal(at, "\\ufffd");
		else if (text_is_control(code))
			at += sprintf(at, "\\u%04x", code);
		else if (code == '"' || code == '\\')
			at += sprintf(at, "\\%c", *text);
		else
			at = mempcpy(at, text, length);
		text += length ? length : 1;
	}
	*at++ = '"';
	return at;
}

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
	at = put_count(at, "pid", thread->pid);
	jsonl_end_line(jsonl, put_count(at, "tid", thread->tid));
}

static bool jsonl_file(struct jsonl *jsonl, const struct trace_file *file)
{
	static const char *const types[] = { "regular", "folder", "device" };
	static const char *const roles[] = { "undeclared", "data", "checkpoint", "other" };
	char *path = strndup(jsonl->line, put_string(jsonl->line, file->path) - jsonl->line);
	char *at = put_literal(jsonl->line, "{\"type\":\"file\"");

	if (!path || !vector_cover(&jsonl->paths, (size_t)file->id + 1)) {
		free(path);
		return false;
	}
	free(jsonl->paths.items[file->id]);
	jsonl->paths.items[file->id] = path;
	at = put_count(at, "id", file->id);
	at = stpcpy(put_literal(at, ",\"path\":"), path);
	at = put_text(at, "file_type", types[file->type]);
	at = put_text(at, "role", roles[file->role]);
	at = put_count(at, "size_bytes", file->size_bytes);
	at = put_id(at, "drive", file->drive);
	at = stpcpy(put_literal(at, ",\"in_memory\":"), file->in_memory ? "true" : "false");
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
	at = stpcpy(at, event->result < 0 ? ",\"result\":-" : ",\"result\":");
	at = put_flags(put_digits(at, llabs(event->result)), event);
	if (event_is_file(event)) {
		at = put_literal(put_id(at, "file", event->object), ",\"path\":");
		at = stpcpy(at, event->object ? jsonl->paths.items[event->object] : "null");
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

static int jsonl_frames(struct jsonl *jsonl, const struct export_job *job, struct error *err)
{
	AUTO(trace_sorter_cleanup) struct trace_sorter *sorter = NULL;
	struct trace_frame frame;
	int rc = trace_sorter_open(&sorter, job->reader, err);

	while (!rc && (rc = trace_sorter_next(sorter, &frame, err)) > 0) {
		for (size_t i = 0; i < frame.drive_count; i++)
			jsonl_drive(jsonl, &frame.drives[i]);
		for (size_t i = 0; i < frame.thread_count; i++)
			jsonl_thread(jsonl, &frame.threads[i]);
		for (size_t i = 0; i < frame.file_count; i++)
			if (!jsonl_file(jsonl, &frame.files[i]))
				return fail_memory(err);
		for (size_t i = 0; i < frame.event_count; i++)
			jsonl_event(jsonl, &frame.events[i]);
		rc = export_check(job, "Exporting", err);
	}
	return rc;
}

static int jsonl_write(const struct export_job *job, struct error *err)
{
	struct jsonl jsonl = { .out = job->out };
	int rc = jsonl_header(job, err);

	if (!rc)
		rc = jsonl_frames(&jsonl, job, err);
	if (!rc)
		jsonl_end(&jsonl, trace_reader_status(job->reader));
	for (size_t id = 0; id < jsonl.paths.count; id++)
		free(jsonl.paths.items[id]);
	vector_free(&jsonl.paths);
	return rc;
}

const struct exporter exporter_jsonl = {
	"jsonl",
	"every definition and event, one JSON object a line",
	jsonl_write,
};
