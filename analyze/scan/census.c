/* Takes the census of a trace. */
#include "census.h"

#include <math.h>

#include "base/arith.h"
#include "base/json.h"
#include "scan.h"

/* Even an empty archive of torch.save is longer. */
#define SAVED_LEAST_BYTES 512

static bool replace_text(char **place, const char *text)
{
	free(*place);
	*place = strdup(text);
	return *place;
}

static bool census_file(struct census *census, const struct trace_file *file)
{
	struct file_facts *facts;

	if (!vector_cover(&census->files, (size_t)file->id + 1))
		return false;
	facts = &census->files.items[file->id];
	if (!facts->path)
		facts->first_size_bytes = file->size_bytes;
	facts->inode = file->inode;
	facts->size_bytes = max(facts->size_bytes, file->size_bytes);
	facts->drive = file->drive;
	facts->type = file->type;
	facts->declared_role = file->traits & TRAIT_ROLE_FOUND ? ROLE_UNDECLARED : file->role;
	facts->named_checkpoint = file->role == ROLE_CHECKPOINT;
	facts->in_memory = file->in_memory;
	facts->path_traits = path_traits_of_file(file);
	return replace_text(&facts->path, file->path);
}

static bool census_thread(struct census *census, const struct trace_thread *thread)
{
	struct thread_facts *facts, *head;

	if (!vector_cover(&census->threads, (size_t)thread->id + 1))
		return false;
	facts = &census->threads.items[thread->id];
	if (facts->process)
		return true;
	*facts = (struct thread_facts){
		.process = thread->id,
		.parent = thread->parent,
		.host = thread->host,
		.pid = thread->pid,
		.python = thread->interpreter || strstr(thread->name, "python") ||
			  strstr(thread->name, "pt_main"),
		.first_ns = INT64_MAX,
	};
	if (thread->process && thread->process < thread->id) {
		facts->process = census_process(census, thread->process);
		head = &census->threads.items[facts->process];
		facts->next_sibling = head->next_sibling;
		head->next_sibling = thread->id;
	}
	return true;
}

static bool census_drive(struct census *census, const struct trace_drive *drive)
{
	if (!vector_cover(&census->drives, (size_t)drive->id + 1))
		return false;
	census->drives.items[drive->id].group = drive->group;
	return replace_text(&census->drives.items[drive->id].name, drive->name) &&
	       replace_text(&census->drives.items[drive->id].model, drive->model);
}

static inline void census_add_to_run(struct census *census, const struct event *event)
{
	bool moves = event_reads_file(event) || event->kind == EVENT_WRITE;

	runs_add(&census->threads.items[event->thread].runs, census->spill, event,
		 moves ? event_moved_bytes(event) : 0);
}

static bool census_keeps_runs(const struct census *census, uint32_t thread)
{
	return !census->threads.items[census_process(census, thread)].without_runs;
}

static void census_drop_runs(struct census *census, uint32_t process)
{
	FOR_EACH_THREAD(id, census, process) {
		table_free(&census->threads.items[id].runs.list);
		census->threads.items[id].runs = (struct runs){ 0 };
	}
	census->threads.items[process].without_runs = true;
}

static void census_file_call(struct census *census, const struct event *event)
{
	struct file_facts *file = &census->files.items[event->object];
	uint64_t bytes = event_moved_bytes(event);

	if (census_keeps_runs(census, event->thread))
		census_add_to_run(census, event);
	if (event->result >= 0 && (!file->found || event->start_ns < file->found_ns))
		file->found_ns = event->start_ns;
	file->found |= event->result >= 0;
	file->changed |= event->result >= 0 && event_changes_file(event);
	if (event_reads_file(event) && bytes) {
		struct read_stamp reading = { event->start_ns, event->thread };

		if (!file->read_bytes || reading.ns < file->first_read.ns)
			file->first_read = reading;
		if (reading.ns >= file->last_read.ns)
			file->last_read = reading;
		file->read_bytes += bytes;
		census->reads_files = true;
		/* A fault maps whole pages, also past the end of the file. */
		file->extent_bytes = max(file->extent_bytes,
					 event->offset + (event->kind == EVENT_READ ? bytes : 1));
		census->threads.items[event->thread].read_bytes += bytes;
	} else if (event->kind == EVENT_WRITE) {
		if (file->last_write_ns)
			file->writing_ns =
				min(file->writing_ns +
					    max(event_end_ns(event) - file->last_write_ns, 0),
				    TRACE_MAX_NS);
		file->last_write_ns = event_end_ns(event);
		file->written_bytes += bytes;
		file->written_extent_bytes = max(file->written_extent_bytes, event->offset + bytes);
		file->writes++;
		file->writer = event->thread;
		file->saved |=
			census->threads.items[event->thread].saving && bytes >= SAVED_LEAST_BYTES;
		census->threads.items[event->thread].saving = false;
	} else if (event->kind == EVENT_OPEN && (event->flags & OPEN_WRITE)) {
		/* Another thread's later reads may come first in a frame. */
		file->created |= (event->flags & (OPEN_CREATE | OPEN_TRUNCATE)) &&
				 (!file->read_bytes || file->first_read.ns > event->start_ns);
		file->last_write_ns = event_end_ns(event);
		file->opens_for_writing++;
	} else if (event->kind == EVENT_MAP) {
		file->mapped = true;
		file->executed |= (event->flags & MAP_FOR_CODE) != 0;
	}
}

static bool census_pipe_use(struct census *census, const struct event *event)
{
	uint64_t *place = map_put(&census->pipe_places, event->offset);
	bool reads = event->kind == EVENT_RECEIVE;
	struct pipe_facts *pipe;
	uint32_t *first;

	if (!place)
		return false;
	if (!*place) {
		if (!vector_push(&census->pipes, (struct pipe_facts){ .inode = event->offset }))
			return false;
		*place = census->pipes.count;
	}
	pipe = &census->pipes.items[*place - 1];
	first = reads ? &pipe->reader : &pipe->writer;
	if (!*first)
		*first = event->thread;
	if (census_process(census, *first) != census_process(census, event->thread))
		*(reads ? &pipe->many_readers : &pipe->many_writers) = true;
	pipe->framed |= reads && event->length == 4 && event->result == 4;
	if (reads)
		pipe->read_until_ns = max(pipe->read_until_ns, event_end_ns(event));
	census->threads.items[event->thread].reads_pipes |= reads;
	census->threads.items[event->thread].writes_pipes |= !reads;
	/* A process that takes orders from an older one is a worker. */
	if (pipe->framed && pipe->writer && census_keeps_runs(census, pipe->reader) &&
	    census_process(census, pipe->writer) < census_process(census, pipe->reader))
		census_drop_runs(census, census_process(census, pipe->reader));
	return true;
}

static void census_poll(struct census *census, const struct event *event)
{
	const uint64_t *place = map_find(&census->pipe_places, event->offset);
	struct pipe_facts *pipe = place ? &census->pipes.items[*place - 1] : NULL;

	if (pipe)
		pipe->read_until_ns = max(pipe->read_until_ns, event_end_ns(event));
}

static void disorder_add(struct disorder *disorder, const struct event *event)
{
	disorder->latest_start_ns = max(disorder->latest_start_ns, event->start_ns);
	disorder->most_ns = max(disorder->most_ns, disorder->latest_start_ns - event->start_ns);
}

static bool census_event(struct census *census, const struct event *event)
{
	struct thread_facts *thread = &census->threads.items[event->thread];
	bool talks = event->kind == EVENT_SEND || event->kind == EVENT_RECEIVE;

	if (event->kind == EVENT_GPU) /* no deed of its thread's */
		return gpus_add(&census->gpus, census->spill, event, thread->process, thread->host);
	thread->first_ns = min(thread->first_ns, event->start_ns);
	thread->last_ns = max(thread->last_ns, event_end_ns(event));
	if (event->kind == EVENT_EXIT || (thread->exit_ns && !event_is_block(event)))
		thread->exit_ns = event_end_ns(event);
	if (event_is_file(event)) {
		if (!thread->end_frame)
			thread->first_frame = census->frames;
		thread->end_frame = census->frames + 1;
		thread->cut_wait = 0;
		disorder_add(&thread->calls, event);
		census_file_call(census, event);
		return true;
	}
	if (event_is_block(event)) {
		disorder_add(&thread->requests, event);
		census->drives.items[event->object].requests++;
		if (!census->reads_files && event->kind == EVENT_BLOCK_READ)
			runs_add(&census->block_runs, census->spill, event,
				 event_moved_bytes(event));
		census->longest_request_ns = max(census->longest_request_ns, event->duration_ns);
		return true;
	}
	if (event->kind == EVENT_CPU) {
		thread->last_cpu =
			(struct cpu_times){ (int64_t)event->offset, (int64_t)event->length };
		if (!thread->first_cpu.running_ns)
			thread->first_cpu = thread->last_cpu;
	}
	census->has_marks |= event->kind == EVENT_MARK;
	census->calls_accelerator |= event->kind == EVENT_ACCELERATOR;
	census->calls_framework |= event->kind == EVENT_FRAMEWORK;
	if (event->kind == EVENT_FRAMEWORK)
		thread->saving = (event->flags & FRAMEWORK_CALL_MASK) == FRAMEWORK_SAVE;
	thread->started |= event->kind == EVENT_START;
	thread->networks |= talks && (event->flags & CHANNEL_NETWORK);
	if (talks && !thread->reads_pipes &&
	    (event->flags & (CHANNEL_SOCKET | CHANNEL_NETWORK)) == CHANNEL_SOCKET)
		return true;
	signs_add(thread, census->spill, *event);
	if (event->kind == EVENT_WAIT && event->flags == WAIT_POLL)
		census_poll(census, event);
	if (talks && !(event->flags & CHANNEL_SOCKET) && event->result > 0)
		return census_pipe_use(census, event);
	return true;
}

static int census_frame(void *context, const struct trace_frame *frame, struct error *err)
{
	struct census *census = context;
	bool ok = true;

	for (size_t i = 0; i < frame->drive_count && ok; i++)
		ok = census_drive(census, &frame->drives[i]);
	for (size_t i = 0; i < frame->file_count && ok; i++)
		ok = census_file(census, &frame->files[i]);
	for (size_t i = 0; i < frame->thread_count && ok; i++)
		ok = census_thread(census, &frame->threads[i]);
	for (size_t i = 0; i < frame->event_count && ok; i++) {
		census_prefetch(census, frame, i);
		ok = census_event(census, &frame->events[i]);
	}
	census->frames++;
	return ok ? spill_check(census->spill, err) : fail_memory(err);
}

static void census_find_libraries(struct census *census, json_object *header)
{
	if (json_get_bool(header, "workload.framework"))
		census->libraries |= LIBRARY_FRAMEWORK;
	if (json_get_bool(header, "workload.driver"))
		census->libraries |= LIBRARY_DRIVER;
	for (size_t id = 1; id < census->files.count; id++)
		if (census->files.items[id].executed)
			census->libraries |= path_library(census->files.items[id].path);
}

int census_take(struct census *census, struct trace_reader *reader, const struct progress *progress,
		struct error *err)
{
	struct scan scan = { "Reading the trace", false, census_frame, census };
	int rc;

	if (!vector_cover(&census->files, 1) || !vector_cover(&census->threads, 1) ||
	    !vector_cover(&census->drives, 1))
		return fail_memory(err);
	census->first_ns = census->threads.items[NO_ID].first_ns = INT64_MAX;
	rc = scan_trace(reader, &scan, progress, err);
	census_find_libraries(census, trace_reader_header(reader));
	gpus_finish(&census->gpus, trace_reader_header(reader));
	census->page_bytes = trace_page_bytes(trace_reader_header(reader));
	runs_flush(&census->block_runs, census->spill);
	for (size_t i = 0; i < census->threads.count; i++) {
		struct thread_facts *thread = &census->threads.items[i];

		runs_flush(&thread->runs, census->spill);
		census->first_ns = min(census->first_ns, thread->first_ns);
		census->last_ns = max(census->last_ns, thread->last_ns);
		thread->last_ns = thread->exit_ns ?: thread->last_ns;
	}
	census->first_ns = min(census->first_ns, census->last_ns);
	return rc;
}

/* A pass for the runs of some processes. */
struct following {
	struct census *census;
	const bool *processes;
	const uint64_t
		*ends; /* by frame: the latest end_frame of their threads that begin by then */
};

static bool following_has(const struct following *following, uint32_t thread)
{
	return following->processes[census_process(following->census, thread)];
}

static bool following_wants_frame(void *context, uint64_t number)
{
	const struct following *following = context;

	return number < following->ends[number];
}

static int following_take_frame(void *context, const struct trace_frame *frame, struct error *err)
{
	const struct following *following = context;

	for (size_t i = 0; i < frame->event_count; i++) {
		const struct event *event = &frame->events[i];

		if (event_is_file(event) && following_has(following, event->thread))
			census_add_to_run(following->census, event);
	}
	return spill_check(following->census->spill, err);
}

int census_need_runs(struct census *census, const bool *processes, struct trace_reader *reader,
		     const struct progress *progress, struct error *err)
{
	AUTO_FREE uint64_t *ends = calloc(census->frames + 1, sizeof(*ends));
	AUTO_FREE bool *lacking = calloc(census->threads.count, sizeof(*lacking));
	struct following following = { census, lacking, ends };
	struct scan scan = { "Following the reads", false, following_take_frame, &following,
			     following_wants_frame };
	int rc;

	if (!ends || !lacking)
		return fail_memory(err);
	for (size_t id = 0; id < census->threads.count; id++) {
		struct thread_facts *thread = &census->threads.items[id];

		lacking[id] = thread->without_runs && (!processes || processes[id]);
		thread->without_runs &= !lacking[id];
		if (following_has(&following, id))
			ends[thread->first_frame] =
				max(ends[thread->first_frame], thread->end_frame);
	}
	if (!memchr(lacking, true, census->threads.count))
		return 0;
	for (uint64_t i = 1; i < census->frames; i++)
		ends[i] = max(ends[i], ends[i - 1]);
	rc = scan_trace(reader, &scan, progress, err);
	for (size_t i = 0; i < census->threads.count; i++)
		runs_flush(&census->threads.items[i].runs, census->spill);
	return rc;
}

double header_cores(json_object *header)
{
	json_object *host = json_get(header, "host");
	double cores = fmin(json_get_number(host, "job_cores"), json_get_number(host, "cpu_quota"));

	return fmax(fmin(cores, json_get_number(host, "cores")), 0);
}

static bool thread_has_sign(const struct thread_facts *thread, uint64_t from, uint16_t kind)
{
	for (uint64_t i = from; i < thread->signs.count; i++)
		if (table_get(&thread->signs, i).kind == kind)
			return true;
	return false;
}

bool census_saw_start(const struct census *census, uint32_t process)
{
	const struct thread_facts *thread = &census->threads.items[process];

	return thread->started || thread_has_sign(thread, 0, EVENT_EXEC);
}

bool census_saw_end(const struct census *census, uint32_t process)
{
	return census->threads.items[process].exit_ns;
}

uint32_t census_busiest(const struct census *census, uint32_t process, uint16_t kind, uint16_t mask,
			uint16_t flags)
{
	uint32_t busiest = NO_ID;
	uint64_t most = 0;

	if (census_process(census, process) != process)
		return NO_ID;
	FOR_EACH_THREAD(id, census, process) {
		const struct thread_facts *thread = &census->threads.items[id];
		uint64_t count = 0;

		for (uint64_t i = 0; i < thread->signs.count; i++) {
			struct event sign = table_get(&thread->signs, i);

			count += sign.kind == kind && (sign.flags & mask) == flags;
		}
		busiest = count > most ? id : busiest;
		most = max(most, count);
	}
	return busiest;
}

const struct pipe_facts *census_pipe(const struct census *census, uint64_t inode)
{
	const uint64_t *place = map_find(&census->pipe_places, inode);

	return place ? &census->pipes.items[*place - 1] : NULL;
}

void census_free(struct census *census)
{
	for (size_t i = 0; i < census->files.count; i++)
		free(census->files.items[i].path);
	for (size_t i = 0; i < census->threads.count; i++) {
		table_free(&census->threads.items[i].signs);
		table_free(&census->threads.items[i].runs.list);
	}
	table_free(&census->block_runs.list);
	for (size_t i = 0; i < census->drives.count; i++) {
		free(census->drives.items[i].name);
		free(census->drives.items[i].model);
	}
	vector_free(&census->files);
	vector_free(&census->threads);
	vector_free(&census->drives);
	vector_free(&census->pipes);
	map_free(&census->pipe_places);
	gpus_free(&census->gpus);
}
