/* Plays the gathered calls in order: follows the tasks' lives, and who woke whom. */
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "player.h"

#define PLAYER_MAX_DESCRIPTORS (1U << 22)
/* Forks and execs may go over this many descriptors, and so many more for each call. */
#define PLAYER_FREE_WALK (1U << 26)
#define PLAYER_WALK_A_CALL 64
#define PLAYER_TURN_CALLS 1024

/* Forked processes share addresses, but not private futexes. */
static uint64_t player_futex(const struct player *player)
{
	bool private = player->call.traits & CALL_SAME_PROCESS;

	return mix64(mix64(player->call.offset) + (private ? player->life->process : 0)) >> 32;
}

static int player_wait(struct player *player, struct error *err)
{
	const struct call *call = &player->call;
	struct event event = { .kind = EVENT_WAIT, .flags = call->flags, .result = call->result };
	bool woken = call->flags == WAIT_FUTEX ? !call->result
					       : call->flags == WAIT_POLL && call->result > 0;
	struct opening *opening;
	const struct wake *wake;
	int rc = files_opening(player, &opening, err);

	if (rc || (call->traits & CALL_ROUGH))
		return rc;
	event.offset = call->flags == WAIT_FUTEX ? player_futex(player)
		       : opening		 ? opening->inode
						 : 0;
	event.length = woken && opening ? 0 : call->duration_ns;
	wake = player_wake_slot(player, event.offset);
	if (woken && wake->key == event.offset && wake->ns > call->start_ns) {
		event.object = wake->thread;
		event.length = min(wake->ns - call->start_ns, call->duration_ns);
	}
	return player_write(player, event, err);
}

/* Begins a task's life: in `maker`'s process or a new one, and with its descriptors or a copy. */
static int player_begin(struct player *player, uint32_t number, const struct life *maker,
			unsigned traits, struct error *err)
{
	const struct logged_task *task = &player->calls->tasks.items[number];
	struct life *life = &player->lives.items[number];
	struct life made = { .program = task->program ?: maker->program };
	const char *name = made.program ? calls_get_name(player->calls, made.program) : "";
	struct trace_thread thread = {
		.id = ++player->import->threads,
		.parent = maker->thread,
		.host = task->host,
		.tid = task->tid,
		.name = strrchr(name, '/') ? strrchr(name, '/') + 1 : name,
	};

	if (thread.id > IMPORT_MAX_THREADS)
		return input_over_limit(task->input, "the count of threads", IMPORT_MAX_THREADS, "",
					err);
	made.thread = thread.id;
	made.process = thread.process = traits & CALL_SAME_PROCESS ? maker->process : thread.id;
	made.pid = thread.pid = traits & CALL_SAME_PROCESS ? maker->pid : task->pid;
	if (maker->table && (traits & CALL_SHARES_DESCRIPTORS)) {
		made.table = maker->table;
		made.table->users++;
	} else if (!(made.table = descriptors_copy(&player->openings, maker->table))) {
		return fail_memory(err);
	}
	descriptors_release(life->table);
	*life = made;
	return trace_writer_thread(player->import->writer, &thread, err);
}

/* Begins a task whose making the log does not show. */
static int player_meet(struct player *player, uint32_t number, struct error *err)
{
	const struct logged_task *task = &player->calls->tasks.items[number];
	const struct life *maker = &player->lives.items[task->process ?: task->parent];
	const struct life *life = &player->lives.items[number];
	bool joins = task->process && maker->thread;
	int rc = player_begin(player, number, maker,
			      joins ? CALL_SAME_PROCESS | CALL_SHARES_DESCRIPTORS : 0, err);

	if (!rc && task->folder)
		rc = paths_file(player, NO_ID, task->folder, err);
	if (rc > 0 && life->table)
		life->table->folder = rc;
	return min(rc, 0);
}

/* Without their clones, a loader's threads and workers would pass for ranks. */
static int player_meet_stranger(struct player *player, uint32_t number, struct error *err)
{
	uint64_t *founder = map_put(&player->founders, player->calls->tasks.items[number].space);

	if (!founder)
		return fail_memory(err);
	*founder = *founder ?: number;
	if (*founder != number && !player->calls->tasks.items[number].rank) {
		player->import->hides_steps = true;
		warnings_add(&player->import->unknowns,
			     "the log does not show which process started which, so it shows no "
			     "steps; trace the job from its start, with its clone calls");
	}
	return player_meet(player, number, err);
}

static int compare_tasks(const void *a, const void *b, void *context)
{
	const struct logged_task *tasks = context;
	const struct logged_task *left = &tasks[*(const uint32_t *)a],
				 *right = &tasks[*(const uint32_t *)b];

	return ORDER(!!left->process, !!right->process) ?: ORDER(!!left->parent, !!right->parent) ?:
		ORDER(left->rank, right->rank) ?: ORDER(left->tid, right->tid) ?: ORDER(left, right);
}

/* Ids stand for the order of ranks and of workers, which first calls would give only by chance. */
static int player_meet_ranks(struct player *player, struct error *err)
{
	const struct call_log *calls = player->calls;
	AUTO_FREE uint32_t *numbers = calloc(calls->tasks.count, sizeof(*numbers));
	size_t count = 0;
	int rc = 0;

	if (!numbers)
		return fail_memory(err);
	for (uint32_t number = 1; number < calls->tasks.count; number++)
		if (calls->tasks.items[number].rank && !calls->tasks.items[number].ignored)
			numbers[count++] = number;
	qsort_r(numbers, count, sizeof(*numbers), compare_tasks, calls->tasks.items);
	for (size_t i = 0; i < count && !rc; i++)
		rc = player_meet(player, numbers[i], err);
	return rc;
}

static int player_clone(struct player *player, struct error *err)
{
	uint32_t child = player->call.offset;
	int rc = player_begin(player, child, player->life, player->call.traits, err);

	player->life = &player->lives.items[child];
	return rc ?: player_write(player, (struct event){ .kind = EVENT_START }, err);
}

static int player_exec(struct player *player, struct error *err)
{
	struct descriptors *own = descriptors_copy(&player->openings, player->life->table);

	if (!own)
		return fail_memory(err);
	descriptors_release(player->life->table);
	player->life->table = own;
	if (!descriptors_sweep(own, SWEEP_EXEC, 0, UINT64_MAX))
		return fail_memory(err);
	return player_write(player, (struct event){ .kind = EVENT_EXEC }, err);
}

static int player_dispatch(struct player *player, struct error *err)
{
	const struct call *call = &player->call;
	struct event event = { .kind = call->kind, .flags = call->flags, .length = call->length };

	switch (call->kind) {
	case EVENT_WAIT:
		return player_wait(player, err);
	case CALL_WAKE:
		player_wake(player, player_futex(player));
		return 0;
	case CALL_CLONE:
		return player_clone(player, err);
	case EVENT_EXEC:
		return player_exec(player, err);
	case CALL_CHECKPOINT:
		player->life->checkpoint_ns =
			max(player->life->checkpoint_ns, call->start_ns + call->duration_ns);
		return 0;
	case EVENT_EXIT:
		descriptors_release(take_pointer(&player->life->table));
		return player_write(player, event, err);
	case EVENT_START:
	case EVENT_MARK:
	case EVENT_UNMAP:
		return player_write(player, event, err);
	default:
		return files_play(player, err);
	}
}

/* Puts a call on the trace's clock. Those known only to the second are spread evenly over it. */
static void player_set_time(struct player *player)
{
	struct call *call = &player->call;

	call->start_ns -= player->calls->first_ns;
	if (!(call->traits & CALL_ROUGH) || !player->import->has_times)
		return;
	if (player->second_ns != call->turn_ns || !player->in_second) {
		player->second_ns = call->turn_ns;
		player->in_second = 0;
	}
	call->start_ns += (int64_t)(player->in_second++ * NS_PER_S /
				    max(*map_find(&player->calls->seconds, call->turn_ns), 1U));
}

static int player_take(struct player *player, struct error *err)
{
	const struct call *call = &player->call;
	const struct logged_task *task = &player->calls->tasks.items[call->task];
	uint64_t most_walked = PLAYER_FREE_WALK + PLAYER_WALK_A_CALL * player->calls->count;
	int rc;

	player->life = &player->lives.items[call->task];
	player->input = task->input;
	player->input->line.number = call->place % (1ULL << CALL_LINE_BITS);
	if (task->ignored || (!player->life->table && call->kind == EVENT_EXIT))
		return 0;
	player_set_time(player);
	rc = (player->life->table ? 0 : player_meet_stranger(player, call->task, err))
		     ?: player_dispatch(player, err);
	if (!rc && player->openings.descriptors > PLAYER_MAX_DESCRIPTORS)
		return input_over_limit(player->input, "the count of open descriptors",
					PLAYER_MAX_DESCRIPTORS, "", err);
	if (!rc && player->openings.walked > most_walked)
		return input_over_limit(player->input, "the count of descriptors that forks copy",
					most_walked, "", err);
	return rc;
}

static void player_warn(const struct player *player)
{
	struct import *import = player->import;
	uint64_t mapped_bytes = 0;

	for (size_t id = 1; id < player->files.count; id++) {
		const struct named *named = &import->files.list.items[id - 1];

		if (!player->files.items[id].executed && !named->in_memory &&
		    !text_path_under(named->name, "/usr") && !text_path_under(named->name, "/etc"))
			mapped_bytes += player->files.items[id].mapped_bytes;
	}
	if (mapped_bytes > import->file_io.read_bytes / 100) {
		import_note_gap(import, LOG_GAP_MAPPED_FILES);
		warnings_add(import->warnings,
			     "%s of files were mapped; a log of calls does not show what is read "
			     "through a mapping, but traintrace capture does",
			     units_size((double)mapped_bytes).text);
	}
	if (player->unknown_calls) {
		import_note_gap(import, LOG_GAP_UNNAMED_IO);
		warnings_add(
			import->warnings,
			"left out %s reads and writes (%s) on descriptors whose opening the log "
			"does not show; strace -f -y names them",
			units_count((double)player->unknown_calls).text,
			units_size((double)player->unknown_bytes).text);
	}
	if (player->unplaced_calls)
		warnings_add(&import->unknowns,
			     "the log does not show the offsets of %s reads; they are assumed to "
			     "be sequential",
			     units_count((double)player->unplaced_calls).text);
}

static void player_close(struct player *player)
{
	if (!player)
		return;
	for (size_t i = 0; i < player->lives.count; i++)
		descriptors_release(player->lives.items[i].table);
	map_free(&player->founders);
	vector_free(&player->lives);
	vector_free(&player->openings.list);
	vector_free(&player->files_of_names);
	vector_free(&player->files);
	free(player);
}
DEFINE_CLEANUP(player)

int calls_play(struct import *import, const struct progress *progress, struct error *err)
{
	AUTO(player_cleanup) struct player *player = calloc(1, sizeof(*player));
	struct call_log *calls = import->calls;
	int rc;

	if (!calls || !calls->count)
		return 0;
	if (!player || !vector_cover(&player->lives, calls->tasks.count) ||
	    !vector_cover(&player->files_of_names, calls->names.list.count + 1))
		return fail_memory(err);
	player->calls = calls;
	player->import = import;
	rc = player_meet_ranks(player, err);
	for (uint64_t i = 0; !rc && (rc = merge_sort_next(&calls->by_turn, &player->call, err)) > 0;
	     i++) {
		if (i % PLAYER_TURN_CALLS == 0) {
			trace_writer_watermark(
				import->writer,
				min(player->call.start_ns - calls->first_ns, TRACE_MAX_NS));
			progress_report(progress, "Following the calls", i, calls->count);
		}
		rc = stop_requested ? fail(err, EINTR, "stopped before the import was whole")
				    : player_take(player, err);
	}
	if (!rc)
		player_warn(player);
	return rc;
}
