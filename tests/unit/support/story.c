/* Collects a test's events, and takes them through the real writer and the analyzer. */
#include "story.h"

#include <fcntl.h>
#include <stdarg.h>

#include "check.h"
#include "replay/replay.h"
#include "script.h"

int64_t story_add(struct story *story, struct event event)
{
	REQUIRE(vector_push(&story->events, event));
	return event_end_ns(&event);
}

uint32_t story_thread(struct story *story, uint32_t process, uint32_t parent, int64_t start_ns)
{
	uint32_t id = story->threads.count + 1;

	REQUIRE(vector_push(&story->threads,
			    (struct trace_thread){ .id = id,
						   .process = process ? process : id,
						   .parent = parent,
						   .name = "python" }));
	story_add(story, (struct event){ .kind = EVENT_START, .thread = id, .start_ns = start_ns });
	return id;
}

uint32_t story_file(struct story *story, uint64_t size_bytes, const char *format, ...)
{
	uint32_t id = story->files.count + 1;
	va_list args;
	char *path;

	va_start(args, format);
	REQUIRE(vasprintf(&path, format, args) >= 0);
	va_end(args);
	REQUIRE(vector_push(&story->files, (struct trace_file){ .id = id,
								.drive = 1,
								.inode = id,
								.size_bytes = size_bytes,
								.path = path }));
	return id;
}

int64_t story_read(struct story *story, uint32_t thread, uint32_t file, uint64_t offset,
		   uint64_t bytes, int64_t start_ns, int64_t duration_ns)
{
	struct event call = { .start_ns = start_ns, .thread = thread, .object = file };

	call.kind = EVENT_OPEN;
	call.flags = OPEN_READ;
	story_add(story, call);
	call.start_ns =
		story_add(story, (struct event){ start_ns, duration_ns, offset, bytes,
						 (int64_t)bytes, thread, file, EVENT_READ });
	call.kind = EVENT_CLOSE;
	call.flags = 0;
	return story_add(story, call);
}

/* By end, and then as they were added. */
static int compare_ends(const void *a, const void *b)
{
	const struct event *left = *(const struct event *const *)a;
	const struct event *right = *(const struct event *const *)b;
	int order = ORDER(event_end_ns(left), event_end_ns(right));

	return order ? order : ORDER(left, right);
}

static void story_write_events(const struct story *story, struct trace_writer *writer)
{
	AUTO_FREE const void **sorted = calloc(story->events.count + 1, sizeof(*sorted));
	struct error err;

	REQUIRE(sorted);
	for (size_t i = 0; i < story->events.count; i++)
		sorted[i] = &story->events.items[i];
	qsort(sorted, story->events.count, sizeof(*sorted), compare_ends);
	for (size_t i = 0; i < story->events.count; i++) {
		const struct event *event = sorted[i];

		if (event->start_ns < story->from_ns ||
		    (story->to_ns && event_end_ns(event) > story->to_ns))
			continue;
		trace_writer_watermark(writer, event_end_ns(event));
		CHECK_OK(trace_writer_event(writer, event, &err), &err);
	}
}

static void story_write(const struct story *story, const char *path)
{
	AUTO(trace_writer_cleanup) struct trace_writer *writer = NULL;
	AUTO_JSON json_object *header = json_object_get(story->header) ?: json_object_new_object();
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct error err;

	CHECK_OK(trace_writer_open(&writer, fd, path, header, &err), &err);
	for (uint32_t id = 1; id <= 2; id++) {
		struct trace_drive drive = { .id = id, .name = "sd", .model = "", .scheduler = "" };

		CHECK_OK(trace_writer_drive(writer, &drive, &err), &err);
	}
	for (size_t i = 0; i < story->files.count; i++)
		CHECK_OK(trace_writer_file(writer, &story->files.items[i], &err), &err);
	for (size_t i = 0; i < story->threads.count; i++)
		CHECK_OK(trace_writer_thread(writer, &story->threads.items[i], &err), &err);
	story_write_events(story, writer);
	trace_writer_lost(writer, story->lost);
	CHECK_OK(trace_writer_finish(writer, &err), &err);
}

json_object *story_analyze(struct story *story)
{
	const char *path = check_path("story.ttr");
	struct error err;

	analysis_close(take_pointer(&story->analysis));
	json_object_put(story->report);
	story->report = json_object_new_object();
	story->warnings.count = 0;
	story->options.for_replay = true;
	story->options.fit_model = replay_fit_model;
	story_write(story, path);
	CHECK_OK(analysis_open(&story->analysis, path, &story->options, &story->warnings, &err),
		 &err);
	analysis_write(story->analysis, story->report);
	return story->report;
}

json_object *story_replay(struct story *story, const char *target)
{
	struct replay_settings settings = { .compute = COMPUTE_AS_CAPTURED };
	AUTO(workload_cleanup) struct workload *workload = NULL;
	struct error err;

	story_analyze(story);
	analysis_check_validity(story->analysis, &settings.not_valid);
	CHECK_OK(analysis_workload(story->analysis, &workload, &err), &err);
	return check_replay(workload, &settings, target);
}

void story_free(struct story *story)
{
	for (size_t i = 0; i < story->files.count; i++)
		free((char *)story->files.items[i].path);
	json_object_put(story->header);
	vector_free(&story->events);
	vector_free(&story->files);
	vector_free(&story->threads);
	analysis_close(story->analysis);
	json_object_put(story->report);
}
