/* Drains the rings, and turns records into events. */
#include "recorder.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/arith.h"
#include "base/clock.h"

#define FLUSH_PERIOD_NS NS_PER_S
/* The kernel's fast clock, which BPF reads, may differ from ours by a little. */
#define CLOCK_MARGIN_NS (10 * NS_PER_US)
#define CLOCK_TRIES 5

/* Hosts' traces are placed by it. The quickest of a few tries was not preempted. */
static int64_t wall_clock_at(int64_t ns)
{
	int64_t least_ns = INT64_MAX, wall_ns = 0;

	for (int i = 0; i < CLOCK_TRIES; i++) {
		int64_t before_ns = clock_now_ns(), read_ns = clock_read_ns(CLOCK_REALTIME);
		int64_t took_ns = clock_now_ns() - before_ns;

		if (took_ns < least_ns) {
			least_ns = took_ns;
			wall_ns = read_ns - (before_ns + took_ns / 2 - ns);
		}
	}
	return wall_ns;
}

static int recorder_drain_events(struct recorder *recorder, ring_handler *take, struct error *err)
{
	int rc = 0;

	for (uint32_t i = DEFINITIONS_RING + 1; i < recorder->tracer->ring_count && !rc; i++)
		rc = ring_drain(&recorder->tracer->rings[i], take, recorder, err);
	return rc;
}

/* That a process has its probes is still so when the trace begins. */
static bool record_announces(const struct record *record)
{
	return record->kind == EVENT_FRAMEWORK &&
	       (record->flags & FRAMEWORK_CALL_MASK) == FRAMEWORK_PROBED;
}

static int recorder_take_early(void *context, const void *data, size_t bytes, struct error *err)
{
	struct recorder *recorder = context;
	const struct record *record = data;

	(void)bytes;
	if (record_announces(record) && !vector_push(&recorder->announcements, *record))
		return fail_memory(err);
	return 0;
}

int recorder_skip(struct recorder *recorder, struct error *err)
{
	const struct tracer *tracer = recorder->tracer;
	int rc = recorder_drain_events(recorder, recorder_take_early, err);
	uint64_t lost = tracer_lost_events(tracer);

	/* A thread that could not be followed is missing from the trace too. */
	recorder->lost_by_probes = lost - min(tracer->tallies->lost_threads, lost);
	return rc;
}

int recorder_open(struct recorder *recorder, int fd, const char *name, json_object *header,
		  struct error *err)
{
	int rc;

	recorder->origin_ns = clock_now_ns();
	recorder->flush_due_ns = FLUSH_PERIOD_NS;
	json_set_count(header, "started_unix_ns", wall_clock_at(recorder->origin_ns));
	rc = trace_writer_open(&recorder->writer, fd, name, header, err);
	recorder->catalog.writer = recorder->catalog.drives.writer = recorder->writer;
	return rc;
}

int recorder_keep_drives(struct recorder *recorder, int folder_fd, struct error *err)
{
	struct stat st;
	uint32_t id;

	recorder->filters_drives = true;
	if (fstat(folder_fd, &st) < 0)
		return fail(err, errno, "cannot examine a folder of --path: %m");
	return drive_list_under(&recorder->catalog.drives,
				major(st.st_dev) << KERNEL_MINOR_BITS | minor(st.st_dev), NULL, &id,
				err);
}

static int recorder_drain_definitions(struct recorder *recorder, struct error *err)
{
	return ring_drain(&recorder->tracer->rings[DEFINITIONS_RING], catalog_define,
			  &recorder->catalog, err);
}

/* A definition that is not known yet was sent before its key was used, so it is in the ring. */
static int recorder_resolve(struct recorder *recorder, const struct map *ids, uint64_t key,
			    uint32_t *id, struct error *err)
{
	int rc;

	*id = key ? catalog_id(ids, key) : NO_ID;
	if (*id || !key)
		return 0;
	rc = recorder_drain_definitions(recorder, err);
	*id = catalog_id(ids, key);
	return rc;
}

static int recorder_resolve_ids(struct recorder *recorder, const struct record *record,
				struct event *event, struct error *err)
{
	struct catalog *catalog = &recorder->catalog;
	int rc = recorder_resolve(recorder, &catalog->thread_ids, record->thread, &event->thread,
				  err);

	if (rc)
		return rc;
	if (event_is_block(event))
		return drive_list_find(&catalog->drives, record->object, &event->object, err);
	return recorder_resolve(recorder,
				event_is_file(event) ? &catalog->file_ids : &catalog->thread_ids,
				record->object, &event->object, err);
}

/* Two CPUs that complete one thread's requests at once may read the clock in the other order. */
static void recorder_set_times(struct recorder *recorder, const struct record *record,
			       struct event *event)
{
	int64_t *last_end_ns =
		&recorder->catalog.threads.items[event->thread].last_end_ns[event_is_block(event)];
	int64_t origin_ns = recorder->origin_ns - recorder->tracer->clock_lead_ns;
	int64_t end_ns = max(record->end_ns - origin_ns, recorder->watermark_ns);

	*last_end_ns = end_ns = max(end_ns, *last_end_ns);
	event->start_ns = end_ns;
	if (record->start_ns)
		event->start_ns = min(max(record->start_ns - origin_ns, 0), end_ns);
	event->duration_ns = end_ns - event->start_ns;
}

void recorder_count_lost(struct recorder *recorder, uint64_t count)
{
	recorder->lost_events += count;
	trace_writer_lost(recorder->writer, count);
}

static bool recorder_filters_out(const struct recorder *recorder, const struct event *event)
{
	return recorder->filters_drives && event_is_block(event) &&
	       !recorder->catalog.drives.known.items[event->object - 1].holds_files;
}

static int recorder_write(struct recorder *recorder, const struct event *event, struct error *err)
{
	int rc = trace_writer_event(recorder->writer, event, err);

	if (rc)
		return rc;
	recorder->events++;
	survivors_note(&recorder->survivors, event);
	if (event->kind == EVENT_EXIT)
		recorder->catalog.threads.items[event->thread].exit_ns = event->start_ns;
	if (event->kind == EVENT_READ || event->kind == EVENT_WRITE || event->kind == EVENT_FAULT) {
		recorder->file_transfers++;
		recorder->moved_bytes += max(event->result, 0);
	}
	return 0;
}

int recorder_add_moment(struct recorder *recorder, struct event event, struct error *err)
{
	int rc;

	event.start_ns = max(recorder->watermark_ns,
			     recorder->catalog.threads.items[event.thread].last_end_ns[0]);
	if (recorder->cut_ns && event.start_ns > recorder->cut_ns)
		return 0;
	rc = trace_writer_event(recorder->writer, &event, err);
	recorder->events += !rc;
	return rc;
}

/* Numbers tf.data's iterators from 1, in place of their keys. */
static int recorder_number_iterator(struct recorder *recorder, struct event *event,
				    struct error *err)
{
	uint64_t *number = map_put(&recorder->iterators, event->offset);

	if (!number)
		return fail_memory(err);
	event->offset = *number = *number ?: recorder->iterators.count;
	return 0;
}

static int recorder_take(void *context, const void *data, size_t bytes, struct error *err)
{
	struct recorder *recorder = context;
	const struct record *record = data;
	/* A job may pass any number to a call that then fails. */
	struct event event = {
		.offset = record->offset,
		.length = min(record->length, TRACE_MAX_BYTES),
		.result = record->result,
		.kind = record->kind,
		.flags = record->flags,
	};
	int rc = recorder_resolve_ids(recorder, record, &event, err);

	(void)bytes;
	if (!rc && recorder_filters_out(recorder, &event)) /* its file may be yet to come */
		rc = recorder_drain_definitions(recorder, err);
	if (rc || recorder_filters_out(recorder, &event))
		return rc;
	if (!event.thread || (event_is_file(&event) && record->object && !event.object)) {
		recorder_count_lost(recorder, 1);
		return 0;
	}
	if (event_is_file(&event))
		event.offset = min(event.offset, TRACE_MAX_BYTES);
	if (event.kind == EVENT_FRAMEWORK && event.offset)
		rc = recorder_number_iterator(recorder, &event, err);
	recorder_set_times(recorder, record, &event);
	return rc ? rc : recorder_write(recorder, &event, err);
}

/*
 * A call that was under way when the trace began has no whole duration in it. And after its end the
 * probes go one by one, which can take seconds, in which only some of the job's events would show.
 */
static int recorder_take_timely(void *context, const void *data, size_t bytes, struct error *err)
{
	const struct recorder *recorder = context;
	const struct record *record = data;
	int64_t start_ns = (record->start_ns ?: record->end_ns) + recorder->tracer->clock_lead_ns;

	if (start_ns < recorder->origin_ns - CLOCK_MARGIN_NS && !record_announces(record))
		return 0;
	if (recorder->cut_ns &&
	    record->end_ns + recorder->tracer->clock_lead_ns - recorder->origin_ns >
		    recorder->cut_ns)
		return 0;
	return recorder_take(context, data, bytes, err);
}

static void recorder_collect_lost(struct recorder *recorder)
{
	uint64_t lost = max(tracer_lost_events(recorder->tracer), recorder->lost_by_probes);

	recorder_count_lost(recorder, lost - recorder->lost_by_probes);
	recorder->lost_by_probes = lost;
}

int recorder_drain(struct recorder *recorder, struct error *err)
{
	int64_t began_ns = clock_now_ns() - recorder->origin_ns;
	int rc = recorder_drain_definitions(recorder, err);

	for (size_t i = 0; i < recorder->announcements.count && !rc; i++)
		rc = recorder_take(recorder, &recorder->announcements.items[i],
				   sizeof(struct record), err);
	recorder->announcements.count = 0;
	if (!rc)
		rc = recorder_drain_events(recorder, recorder_take_timely, err);
	if (rc)
		return rc;
	recorder->watermark_ns = max(began_ns - CLOCK_MARGIN_NS, recorder->watermark_ns);
	trace_writer_watermark(recorder->writer, recorder->watermark_ns);
	if (began_ns < recorder->flush_due_ns)
		return 0;
	recorder->flush_due_ns = began_ns + FLUSH_PERIOD_NS;
	recorder_collect_lost(recorder);
	return trace_writer_flush(recorder->writer, err);
}

/* With no duration, and as early as the trace can still hold them. */
static int recorder_take_unfinished(struct recorder *recorder, struct error *err)
{
	struct record record;
	int rc = 0;

	while (!rc && tracer_take_request(recorder->tracer, &record)) {
		bool overdue =
			record.start_ns + recorder->tracer->clock_lead_ns < recorder->ended_ns;

		record.start_ns = 0;
		if (overdue)
			rc = recorder_take(recorder, &record, sizeof(record), err);
	}
	return rc;
}

int recorder_finish(struct recorder *recorder, struct error *err)
{
	int rc = 0;

	tracer_detach(recorder->tracer);
	if (!trace_writer_full(recorder->writer))
		rc = recorder_take_unfinished(recorder, err) ?: recorder_drain(recorder, err);
	if (rc && !trace_writer_full(recorder->writer))
		return rc;
	recorder_collect_lost(recorder);
	return trace_writer_finish(recorder->writer, err);
}

void recorder_close(struct recorder *recorder)
{
	trace_writer_close(recorder->writer);
	map_free(&recorder->iterators);
	vector_free(&recorder->announcements);
	survivors_free(&recorder->survivors);
	catalog_free(&recorder->catalog);
	*recorder = (struct recorder){ 0 };
}
