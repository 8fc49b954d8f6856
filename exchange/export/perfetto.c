/* Exports a trace as Chrome's JSON trace events, which ui.perfetto.dev opens. */
#include "base/arith.h"
#include "exporter.h"
#include "labels.h"
#include "put.h"

/*
 * Tracks go by the trace's ids, since pids repeat between hosts and over time. Those that are no
 * thread of the job are numbered above them.
 */
#define DRIVES_PROCESS (TRACE_MAX_THREADS + 1)
#define RANKS_PROCESS (TRACE_MAX_THREADS + 2)
#define RANK_THREAD(rank) (RANKS_PROCESS + 1 + (rank))

struct track {
	uint32_t process, thread;
	int64_t free_ns; /* its last slice ended */
};

struct perfetto {
	FILE *out;
	struct labels paths, drives; /* as JSON strings; a drive's lacks its closing quote */
	VECTOR(struct track) tracks; /* by thread */
	uint64_t last_id;
	char line[LINE_MAX_BYTES];
};

static char *put_microseconds(char *at, int64_t ns)
{
	at = put_literal(put_digits(at, ns / 1000), ".");
	for (int64_t place = 100; place; place /= 10)
		*at++ = (char)('0' + ns / place % 10);
	return at;
}

static char *perfetto_begin(struct perfetto *perfetto, char phase, const struct track *track,
			    int64_t ns)
{
	char *at = put_literal(perfetto->line, ",\n{\"ph\":\"");

	*at++ = phase;
	at = put_count(put_literal(at, "\""), "pid", track->process);
	at = put_count(at, "tid", track->thread);
	return put_microseconds(put_literal(at, ",\"ts\":"), ns);
}

static char *perfetto_slice(struct perfetto *perfetto, const struct track *track, int64_t from_ns,
			    int64_t to_ns)
{
	char *at = perfetto_begin(perfetto, 'X', track, from_ns);

	return put_microseconds(put_literal(at, ",\"dur\":"), to_ns - from_ns);
}

static void perfetto_end(struct perfetto *perfetto, char *at)
{
	fwrite_unlocked(perfetto->line, 1, put_literal(at, "}") - perfetto->line, perfetto->out);
}

static void perfetto_name(struct perfetto *perfetto, const struct track *track, const char *name)
{
	for (int whole = 0; whole <= (track->thread == track->process); whole++) {
		char *at = perfetto_begin(perfetto, 'M', track, 0);

		at = put_text(at, "name", whole ? "process_name" : "thread_name");
		at = put_string(put_literal(at, ",\"args\":{\"name\":"), name);
		perfetto_end(perfetto, put_literal(at, "}"));
	}
}

static bool perfetto_thread(struct perfetto *perfetto, const struct trace_thread *thread)
{
	char name[TRACE_MAX_PATH + 32];
	struct track *track;

	if (!vector_cover(&perfetto->tracks, (size_t)thread->id + 1))
		return false;
	track = &perfetto->tracks.items[thread->id];
	track->process = thread->process;
	track->thread = thread->id;
	snprintf(name, sizeof(name), "%s (%u)", thread->name, thread->tid);
	perfetto_name(perfetto, track, name);
	return true;
}

/* Overlapping slices of one name share a track, so a drive's requests bear its name. */
static char *put_title(char *at, const struct perfetto *perfetto, const struct event *event)
{
	bool block = event_is_block(event);
	const char *category = event_is_file(event) ? "file" : "thread";

	at = put_literal(put_text(at, "cat", block ? "block" : category), ",\"name\":");
	if (block)
		at = put_literal(stpcpy(at, labels_get(&perfetto->drives, event->object, "\"")),
				 " ");
	else
		at = put_literal(at, "\"");
	return put_literal(stpcpy(at, event_kind_name(event->kind)), "\"");
}

static char *put_arguments(char *at, const struct perfetto *perfetto, const struct event *event)
{
	at = put_signed(put_literal(at, ",\"args\":{\"result\":"), event->result);
	at = put_count(put_count(at, "offset", event->offset), "length", event->length);
	at = put_literal(put_flag_names(put_literal(at, ",\"flags\":\""), event), "\"");
	if (event_is_file(event) && event->object)
		at = stpcpy(put_literal(at, ",\"path\":"),
			    labels_get(&perfetto->paths, event->object, "null"));
	return put_literal(at, "}");
}

static void perfetto_overlapping(struct perfetto *perfetto, const struct track *track,
				 const struct event *event)
{
	perfetto->last_id++;
	for (int end = 0; end <= 1; end++) {
		char *at = end ? perfetto_begin(perfetto, 'e', track, event_end_ns(event))
			       : perfetto_begin(perfetto, 'b', track, event->start_ns);

		at = put_literal(put_title(at, perfetto, event), ",\"id2\":{\"local\":\"0x");
		at = put_literal(put_digits(at, perfetto->last_id), "\"}");
		perfetto_end(perfetto, end ? at : put_arguments(at, perfetto, event));
	}
}

static bool event_is_asynchronous(const struct event *event)
{
	unsigned method = event->flags & IO_METHOD_MASK;

	return (event->kind == EVENT_READ || event->kind == EVENT_WRITE) &&
	       (method == IO_URING || method == IO_AIO);
}

/* As a counter of its process. As a slice it would cut across the thread's waits. */
static void perfetto_gpu(struct perfetto *perfetto, const struct track *track,
			 const struct event *event)
{
	char *at = perfetto_begin(perfetto, 'C', track, event->start_ns);

	at = put_digits(put_literal(at, ",\"name\":\"GPU "), event->offset);
	at = put_digits(put_literal(at, "\",\"args\":{\"busy_pct\":"), event->length);
	if (!(event->flags & GPU_UNSUPPORTED))
		perfetto_end(perfetto, put_literal(at, "}"));
}

static void perfetto_event(struct perfetto *perfetto, const struct event *event)
{
	static const struct track drives = { DRIVES_PROCESS, DRIVES_PROCESS };
	struct track *track;
	char *at;

	if (event_is_block(event)) {
		perfetto_overlapping(perfetto, &drives, event);
		return;
	}
	track = &perfetto->tracks.items[event->thread];
	if (event->kind == EVENT_GPU) {
		perfetto_gpu(perfetto, track, event);
		return;
	}
	/* The viewer drops a slice that crosses another on a thread's own track. */
	if (event_is_asynchronous(event) || event->start_ns < track->free_ns) {
		perfetto_overlapping(perfetto, track, event);
		return;
	}
	track->free_ns = event_end_ns(event);
	at = perfetto_slice(perfetto, track, event->start_ns, track->free_ns);
	perfetto_end(perfetto, put_arguments(put_title(at, perfetto, event), perfetto, event));
}

static bool perfetto_frame(void *context, const struct trace_frame *frame)
{
	struct perfetto *perfetto = context;
	char *line = perfetto->line;
	bool done = true;

	for (size_t i = 0; i < frame->thread_count; i++)
		done &= perfetto_thread(perfetto, &frame->threads[i]);
	for (size_t i = 0; i < frame->drive_count; i++)
		done &= labels_set(&perfetto->drives, frame->drives[i].id, line,
				   put_string(line, frame->drives[i].name) - 1);
	for (size_t i = 0; i < frame->file_count; i++)
		done &= labels_set(&perfetto->paths, frame->files[i].id, line,
				   put_string(line, frame->files[i].path));
	for (size_t i = 0; done && i < frame->event_count; i++)
		perfetto_event(perfetto, &frame->events[i]);
	return done;
}

/* Whatever of it comes after the track's last slice. */
static void perfetto_phase(struct perfetto *perfetto, struct track *track, const char *name,
			   int64_t from_ns, int64_t to_ns)
{
	char *at;

	from_ns = max(from_ns, track->free_ns);
	if (to_ns <= from_ns)
		return;
	track->free_ns = to_ns;
	at = perfetto_slice(perfetto, track, from_ns, to_ns);
	perfetto_end(perfetto, put_text(put_text(at, "cat", "phase"), "name", name));
}

/* A barrier's length is known and its place is not, so it stands at the end of the compute. */
static void perfetto_step(struct perfetto *perfetto, struct track *track,
			  const struct captured_step *step)
{
	int64_t from_ns = max(step->asked_ns, track->free_ns);
	int64_t to_ns = max(max(step->ended_ns, step->checkpoint_end_ns), from_ns);
	int64_t saving_ns = step->checkpoint_end_ns ? step->checkpoint_start_ns : step->ended_ns;
	int64_t after_ns = max(step->ended_ns - max(step->checkpoint_end_ns, saving_ns), 0);
	int64_t late_barrier_ns = min(step->barrier_ns, after_ns);
	int64_t stop_ns = min(saving_ns, step->ended_ns);
	int64_t barrier_ns = stop_ns - (step->barrier_ns - late_barrier_ns);
	char *at = perfetto_slice(perfetto, track, from_ns, to_ns);

	at = put_literal(at, ",\"cat\":\"step\",\"name\":\"step\",\"args\":{\"step\":");
	at = put_count(put_digits(at, step->index), "epoch", step->epoch);
	perfetto_end(perfetto, put_literal(put_count(at, "bytes", step->bytes), "}"));
	track->free_ns = from_ns;
	perfetto_phase(perfetto, track, "data wait", from_ns, min(step->ready_ns, to_ns));
	perfetto_phase(perfetto, track, "compute", step->started_ns, barrier_ns);
	perfetto_phase(perfetto, track, "barrier", barrier_ns, stop_ns);
	perfetto_phase(perfetto, track, "checkpoint", saving_ns, step->checkpoint_end_ns);
	perfetto_phase(perfetto, track, "compute", stop_ns, step->ended_ns - late_barrier_ns);
	perfetto_phase(perfetto, track, "barrier", step->ended_ns - late_barrier_ns,
		       step->ended_ns);
	track->free_ns = to_ns;
}

static void perfetto_steps(struct perfetto *perfetto, const struct analysis *analysis)
{
	struct track track = { RANKS_PROCESS, RANKS_PROCESS };
	struct step_position position = { 0 };
	struct captured_step step;

	while (!stop_requested && analysis_next_step(analysis, &position, &step)) {
		if (track.thread == RANKS_PROCESS)
			perfetto_name(perfetto, &track, "Steps");
		if (!step.index) {
			char name[32];

			track = (struct track){ RANKS_PROCESS, RANK_THREAD(step.rank) };
			snprintf(name, sizeof(name), "rank %u", step.rank);
			perfetto_name(perfetto, &track, name);
		}
		perfetto_step(perfetto, &track, &step);
	}
}

static int perfetto_write(const struct export_job *job, struct error *err)
{
	struct perfetto perfetto = { .out = job->out };
	int rc;

	fprintf(job->out,
		"{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"ts\":0,"
		"\"name\":\"process_name\",\"args\":{\"name\":\"Drives\"}}",
		DRIVES_PROCESS, DRIVES_PROCESS);
	perfetto_steps(&perfetto, job->analysis);
	rc = export_check(job, "Exporting", err);
	if (!rc)
		rc = export_frames(job, perfetto_frame, &perfetto, err);
	if (!rc)
		fputs("\n],\"displayTimeUnit\":\"ns\"}\n", job->out);
	labels_free(&perfetto.paths);
	labels_free(&perfetto.drives);
	vector_free(&perfetto.tracks);
	return rc;
}

const struct exporter exporter_perfetto = {
	"perfetto",
	"a timeline of steps, calls and requests, for ui.perfetto.dev",
	perfetto_write,
	.needs_analysis = true,
};
