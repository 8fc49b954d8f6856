/*
 * Finds the reads of threads that build no batch themselves. Either the one that does hands them
 * its reads and waits, so they are its pool; or they read ahead in the background.
 */
#include "readers.h"

#include "../scan/feeders.h"
#include "../scan/locks.h"
#include "../scan/reads.h"
#include "../scan/signs.h"

/* Beside a loader that is known, readers of under one part in so many are some other program. */
#define LEAST_PART 10

/* What the other threads of one process read. */
struct helpers {
	uint64_t bytes,
		inside_bytes; /* during the steps; and of those, while a batch was being built */
	uint64_t first_bytes; /* of those: by each batch's first read, which it certainly needed */
	uint64_t spans, last_span; /* that they read in; and the last of those, plus one */
	uint32_t thread;	   /* one of them */
	uint64_t needed_span;	   /* the last that has its first read, plus one */
	int64_t busy_until_ns;
	bool awaited, pool;
};

struct sorting {
	const struct evidence *evidence;
	const struct census *census;
	struct step_log *log;
	uint32_t *places;	 /* by thread: its rank, if its calls are wanted */
	struct calls *calls;	 /* by rank */
	struct helpers *helpers; /* by process */
};

static void sorting_free(struct sorting *sorting)
{
	for (size_t i = 0; sorting->calls && i < sorting->log->ranks.count; i++)
		table_free(&sorting->calls[i].list);
	free(sorting->calls);
	free(sorting->places);
	free(sorting->helpers);
}

static uint64_t process_batches(const struct process_spans *process)
{
	uint64_t count = 0;

	for (uint64_t i = 0; i < process->spans.count; i++) {
		struct span span = table_get(&process->spans, i);

		count += span.step != NO_STEP && !span.amid_compute;
	}
	return count;
}

/* As a compiler does: it comes and goes while the trainer has its batch, and hands nothing on. */
static bool process_passes_by(const struct census *census, const struct logged_rank *rank,
			      uint32_t process)
{
	const struct thread_facts *first = &census->threads.items[process];
	int64_t step = log_taken_by(rank, first->first_ns);

	FOR_EACH_THREAD(id, census, process)
		if (census->threads.items[id].writes_pipes)
			return false;
	return step >= 0 && census_saw_start(census, process) && census_saw_end(census, process) &&
	       first->last_ns < table_get(&rank->steps, step).ended_ns;
}

/* A command that comes and goes while a batch is built, as ffmpeg for a clip, reads for that. */
static void log_find_commands(struct step_log *log, const struct census *census)
{
	for (uint32_t id = 1; id < census->threads.count; id++) {
		const struct thread_facts *command = &census->threads.items[id];
		uint32_t builder = log_builder(log, census, command->parent);
		int64_t place = log_find_span(log, builder, command->first_ns, UINT64_MAX);
		struct span span;

		if (command->process != id || place < 0 || !command->exit_ns ||
		    log->processes.items[id].spans.count)
			continue;
		span = table_get(&log->processes.items[builder].spans, place);
		if (!span.amid_compute && command->exit_ns <= span.end_ns)
			log->processes.items[id].builder = builder;
	}
}

/* Whether any thread's calls are wanted. */
static bool sorting_pick(struct sorting *sorting)
{
	const struct census *census = sorting->census;
	const struct step_log *log = sorting->log;
	bool any = false;

	memset(sorting->places, 0xff, census->threads.count * sizeof(*sorting->places));
	for (uint32_t process = 1; process < census->threads.count; process++) {
		const struct process_spans *spans = &log->processes.items[process];
		size_t rank = census_process(census, process) == process
				      ? log_rank_of(log, census, process)
				      : log->ranks.count;
		bool helped = false, builds;

		if (rank == log->ranks.count)
			continue;
		builds = process_batches(spans);
		FOR_EACH_THREAD(id, census, process)
			helped |= id != spans->owner && id != log->ranks.items[rank].trainer &&
				  (census->threads.items[process].without_runs
					   ? census->threads.items[id].read_bytes
					   : thread_reads_data(census, id, 0, TRACE_MAX_NS));
		if (!helped ||
		    (!builds && (map_find(&sorting->evidence->loaders->workers, process) ||
				 process_passes_by(census, &log->ranks.items[rank], process))))
			continue;
		FOR_EACH_THREAD(id, census, process)
			if (builds || id != log->ranks.items[rank].trainer)
				sorting->places[id] = rank;
		if (spans->builder)
			FOR_EACH_THREAD(id, census, spans->builder)
				sorting->places[id] = rank;
		any = true;
	}
	return any;
}

/* The place of the batch that the call's process was building all through it, or -1. */
static int64_t sorting_span(const struct sorting *sorting, const struct event *call,
			    struct span *span)
{
	uint32_t process = log_builder(sorting->log, sorting->census, call->thread);
	int64_t place = log_find_span(sorting->log, process, call->start_ns,
				      sorting->helpers[process].last_span - 1);

	if (place < 0)
		return -1;
	*span = table_get(&sorting->log->processes.items[process].spans, place);
	return span->amid_compute || event_end_ns(call) > span->end_ns ? -1 : place;
}

static bool sorting_is_helpers(const struct sorting *sorting, const struct event *call)
{
	return call->thread !=
		       sorting->log->processes
			       .items[log_builder(sorting->log, sorting->census, call->thread)]
			       .owner &&
	       call_is_on_data(call, sorting->census);
}

static void sorting_count(struct sorting *sorting, size_t rank)
{
	const struct calls *calls = &sorting->calls[rank];

	for (uint64_t i = 0; i < calls->list.count; i++) {
		struct event call = table_get(&calls->list, i);
		struct helpers *helpers =
			&sorting->helpers[log_builder(sorting->log, sorting->census, call.thread)];
		struct span span;
		int64_t place;

		if (!call_reads(&call) || !sorting_is_helpers(sorting, &call))
			continue;
		place = sorting_span(sorting, &call, &span);
		if (place < 0 && !log_trains_at(&sorting->log->ranks.items[rank], call.start_ns))
			continue;
		helpers->thread = call.thread;
		helpers->bytes += event_moved_bytes(&call);
		if (place < 0)
			continue;
		helpers->inside_bytes += event_moved_bytes(&call);
		if (helpers->last_span != (uint64_t)place + 1) {
			helpers->spans += span.step != NO_STEP;
			helpers->first_bytes += event_moved_bytes(&call);
		}
		helpers->last_span = place + 1;
	}
}

/* In how many of its batches the owner waited for more than a lock; or -1 when memory ran out. */
static int64_t sorting_count_waits(const struct sorting *sorting, uint32_t process)
{
	const struct process_spans *spans = &sorting->log->processes.items[process];
	const struct thread_facts *threads = sorting->census->threads.items;
	struct sign_walk walk = { &threads[spans->owner] };
	AUTO(map_free) struct map locks = { 0 };
	int64_t count = 0;

	if (!lock_gather(&locks, &threads[sorting->helpers[process].thread]))
		return -1;
	/* An imported log shows no waits at all. */
	if (!locks.count)
		return (int64_t)spans->spans.count;
	for (uint64_t i = 0; i < spans->spans.count; i++) {
		struct span span = table_get(&spans->spans, i);
		bool waited = false;
		struct event sign;

		sign_walk_seek(&walk, span.start_ns);
		for (struct sign_walk on = walk; !waited &&
						 sign_walk_next(&on, 0, TRACE_MAX_NS, &sign) &&
						 sign.start_ns < span.end_ns;)
			waited = sign.kind == EVENT_WAIT && sign.object &&
				 !lock_is_awaited(&locks, &sign) &&
				 !sign_receives_message(&sign, sorting->census);
		count += waited && span.step != NO_STEP && !span.amid_compute;
	}
	return count;
}

static bool is_nearly_all(uint64_t part, uint64_t whole)
{
	return part >= whole - whole / 50;
}

/*
 * Reads that come only while a batch is being waited for are a pool's, if most batches have them.
 * Where a few batches have many each, a fast drive may only have let a reader finish its readahead.
 */
static bool sorting_judge(struct sorting *sorting, uint32_t process)
{
	struct helpers *helpers = &sorting->helpers[process];
	int64_t waits = helpers->spans ? sorting_count_waits(sorting, process) : 0;
	uint64_t batches = process_batches(&sorting->log->processes.items[process]);

	helpers->awaited = helpers->spans && is_nearly_all(helpers->inside_bytes, helpers->bytes) &&
			   (uint64_t)waits >= helpers->spans / 2;
	if (sorting->log->shown.own_reads)
		helpers->pool = helpers->spans;
	else if (helpers->awaited)
		helpers->pool = helpers->spans >= batches * 3 / 4 ||
				is_nearly_all(helpers->first_bytes, helpers->bytes);
	return waits >= 0;
}

/* The owner's time while a background reader's call was under way depends on the drive. */
static void sorting_add_idle_time(struct sorting *sorting, const struct event *call, int64_t place)
{
	uint32_t process = log_builder(sorting->log, sorting->census, call->thread);
	struct process_spans *spans = &sorting->log->processes.items[process];
	struct helpers *helpers = &sorting->helpers[process];
	struct span span = table_get(&spans->spans, place);

	span.idle_ns += max(event_end_ns(call) - max(call->start_ns, helpers->busy_until_ns), 0);
	helpers->busy_until_ns = event_end_ns(call);
	table_set(&spans->spans, place, span);
}

/* The training's own readers stand by during an evaluation, once they have topped up. */
static bool rank_evaluates(const struct logged_rank *rank, int64_t ns)
{
	int64_t place = log_taken_by(rank, ns);
	struct logged_step step = table_get(&rank->steps, max(place, 0));

	return log_evaluates_at(rank, ns) ||
	       (place >= 0 && step.aside_ns && ns >= step.ended_ns - step.aside_ns &&
		ns < step.ended_ns);
}

/* The step of the first batch that a worker finished after a time, or NO_STEP. */
static uint64_t worker_next_batch(const struct process_spans *process, int64_t ns)
{
	uint64_t place = table_count_until(&process->spans, end_ns, ns - 1);

	return place < process->spans.count ? table_get(&process->spans, place).step : NO_STEP;
}

static void sorting_add_call(struct sorting *sorting, struct logged_rank *rank,
			     const struct event *event)
{
	uint32_t process = log_builder(sorting->log, sorting->census, event->thread);
	const struct process_spans *spans = &sorting->log->processes.items[process];
	struct helpers *helpers = &sorting->helpers[process];
	struct reader_call call = { *event, .next_batch = NO_STEP, .user = NO_STEP,
				    .step = { NO_STEP, NO_STEP, NO_STEP } };
	struct span span;
	int64_t place = helpers->awaited ? sorting_span(sorting, event, &span) : -1;

	if (place >= 0) {
		call.next_batch = span.step;
		call.awaited = true;
		memcpy(call.lead, span.lead, sizeof(call.lead));
		call.certain = helpers->needed_span != (uint64_t)place + 1;
		helpers->needed_span =
			call_reads(event) ? (uint64_t)place + 1 : helpers->needed_span;
		sorting_add_idle_time(sorting, event, place);
	} else if (spans->owner != rank->trainer) {
		call.next_batch = worker_next_batch(spans, event_end_ns(event));
	}
	table_add(&rank->calls, sorting->census->spill, call);
}

static bool sorting_split(struct sorting *sorting, size_t index)
{
	const struct census *census = sorting->census;
	struct logged_rank *rank = &sorting->log->ranks.items[index];
	const struct calls *calls = &sorting->calls[index];
	AUTO(map_free) struct map training = { 0 }; /* threads that read outside evaluations */

	for (uint64_t i = 0; i < calls->list.count; i++) {
		struct event call = table_get(&calls->list, i);

		if (call_reads(&call) && !rank_evaluates(rank, call.start_ns) &&
		    !map_put(&training, call.thread))
			return false;
	}
	for (uint64_t i = 0; i < calls->list.count; i++) {
		struct event call = table_get(&calls->list, i);
		uint32_t process = log_builder(sorting->log, census, call.thread);

		if (sorting->helpers[process].pool)
			table_add(&sorting->log->processes.items[process].pool.list, census->spill,
				  call);
		else if (sorting_is_helpers(sorting, &call) && !sorting->log->shown.own_reads &&
			 (map_find(&training, call.thread) || !rank_evaluates(rank, call.start_ns)))
			sorting_add_call(sorting, rank, &call);
	}
	return true;
}

/* Beside batches that others build, readers count if they bring a fair part of the job's data. */
static bool rank_has_readers(const struct logged_rank *rank, const struct sorting *sorting)
{
	const struct census *census = sorting->census;
	uint64_t bytes = 0, all_bytes = 0;

	if (rank->shape.loader == LOADER_SHARED)
		return rank->calls.count;
	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct reader_call call = table_get(&rank->calls, i);

		if (call_reads(&call.event) &&
		    !census->files.items[call.event.object].written_bytes &&
		    (call.awaited || call.event.start_ns > table_get(&rank->steps, 0).asked_ns))
			bytes += event_moved_bytes(&call.event);
	}
	for (size_t id = 1; bytes && id < census->files.count; id++)
		all_bytes += census->files.items[id].may_be_sample
				     ? census->files.items[id].read_bytes
				     : 0;
	return bytes && bytes >= all_bytes / sorting->log->ranks.count / LEAST_PART;
}

/* Whether the readers fault their data in, and did so for the last time well before the end. */
static bool rank_outlasts_its_faults(const struct logged_rank *rank)
{
	uint64_t bytes[2] = { 0 };
	int64_t last_ns = 0;

	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct event call = table_get(&rank->calls, i).event;

		if (!call_reads(&call))
			continue;
		bytes[call.kind == EVENT_FAULT] += event_moved_bytes(&call);
		last_ns = call.start_ns;
	}
	return bytes[1] > bytes[0] && log_taken_by(rank, last_ns) < (int64_t)rank->steps.count / 2;
}

/* Whatever the trainer did before its readers began was the job's start-up, and no part of a step.
 */
static void rank_leave_out_start_up(struct logged_rank *rank)
{
	struct logged_step step = table_get(&rank->steps, 0);
	int64_t began_ns = min(table_get(&rank->calls, 0).event.start_ns, step.taken_ns);

	step.host_ns = max(step.host_ns - max(began_ns - step.asked_ns, 0), 0);
	step.head_start_ns = max(step.head_start_ns - max(began_ns - step.asked_ns, 0), 0);
	step.asked_ns = max(step.asked_ns, began_ns);
	table_set(&rank->steps, 0, step);
}

static bool sorting_place_readers(struct sorting *sorting, struct logged_rank *rank)
{
	const struct census *census = sorting->census;
	const struct thread_facts *threads = census->threads.items;
	uint32_t reader = table_get(&rank->calls, rank->calls.count / 2).event.thread;
	int shared = lock_is_shared(&threads[threads[reader].process], &threads[reader]);
	json_object *header = trace_reader_header(sorting->evidence->reader);
	const char *cause = json_get_text(header, "capture_end.cause");
	struct readers readers = { census,
				   sorting->log,
				   rank,
				   header_cores(header),
				   .own = shared > 0 || threads[reader].process == reader,
				   .stopped = cause && strcmp(cause, "job") != 0 };

	if (rank->shape.loader == LOADER_SHARED)
		rank_leave_out_start_up(rank);
	if (shared < 0 || !readers_count(&readers) || !readers_place(&readers) ||
	    !readers_measure_work(&readers) || !readers_deal(&readers))
		return false;
	/* One thread with the interpreter's name is a loader with no workers. TensorFlow's keep
	 * that name too. */
	if (rank->shape.loader == LOADER_SHARED && rank->workers == 1 && threads[reader].python &&
	    threads[reader].process == threads[rank->trainer].process)
		rank->workers = 0;
	if (rank_outlasts_its_faults(rank))
		warnings_add_coded(&sorting->log->not_valid, "mapped_pages",
				   "the job reads through mmap, and in half of its steps the pages "
				   "were already mapped, so those reads are not in the trace; "
				   "capture only the first epoch");
	return true;
}

int join_threads(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	const struct census *census = evidence->census;
	AUTO(sorting_free) struct sorting sorting = { evidence, census, log };
	bool ok = true;
	int rc;

	sorting.places = calloc(census->threads.count, sizeof(*sorting.places));
	sorting.helpers = calloc(census->threads.count, sizeof(*sorting.helpers));
	sorting.calls = calloc(log->ranks.count, sizeof(*sorting.calls));
	if (!sorting.places || !sorting.helpers || !sorting.calls ||
	    !vector_cover(&log->processes, census->threads.count))
		return fail_memory(err);
	log_find_commands(log, census);
	if (!sorting_pick(&sorting))
		return 0;
	rc = calls_collect(sorting.calls, sorting.places, census, evidence->reader,
			   evidence->options->progress, err);
	if (rc)
		return rc;
	for (size_t i = 0; i < log->ranks.count; i++)
		sorting_count(&sorting, i);
	for (uint32_t process = 1; process < census->threads.count && ok; process++)
		ok = !sorting.helpers[process].bytes || sorting_judge(&sorting, process);
	for (size_t i = 0; i < log->ranks.count && ok; i++) {
		struct logged_rank *rank = &log->ranks.items[i];

		ok = sorting_split(&sorting, i);
		if (!rank_has_readers(rank, &sorting))
			rank->calls.count = 0;
		else if (ok)
			ok = sorting_place_readers(&sorting, rank);
	}
	return ok ? spill_check(census->spill, err) : fail_memory(err);
}
