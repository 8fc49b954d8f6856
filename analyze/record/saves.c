/* Finds each rank's saves among the calls on checkpoints' files, and whether the trainer waited. */
#include "saves.h"

#include "../scan/signs.h"
#include "base/units.h"

/* A log gets less in a step. It does so in more steps, or a checkpoint is so many times that. */
#define LOG_MOST_BYTES MIB
#define LOG_LEAST_STEPS 8UL
#define LOG_DWARFED 64
/* A writer in the background may plan for so many steps before its first call. */
#define MOST_PLANNING_STEPS 2
#define NO_RANK UINT32_MAX

static const struct logged_rank *save_rank(const struct recording *recording,
					   const struct save *save)
{
	return &recording->log->ranks.items[save->rank];
}

/* A helper works for the rank that made it, or else the first. A loader's worker saves nothing. */
static uint32_t process_rank(const struct recording *recording, uint32_t process)
{
	const struct step_log *log = recording->log;
	size_t rank = log_rank_of(log, recording->census, process);

	rank = rank < log->ranks.count ? rank : 0;
	if (process != census_process(recording->census, log->ranks.items[rank].trainer) &&
	    process < log->processes.count && log->processes.items[process].spans.count)
		return NO_RANK;
	return rank + 1;
}

static int64_t rank_start_ns(const struct logged_rank *rank)
{
	return table_get(&rank->steps, 0).taken_ns;
}

int saves_take(struct recording *recording, const struct event *event)
{
	const struct census *census = recording->census;
	const struct file_facts *file = &census->files.items[event->object];
	uint32_t process = census_process(census, event->thread), *owner;
	struct saves *saves = recording->saves;

	if (file->role != ROLE_CHECKPOINT && !file->beside_checkpoint &&
	    !call_removes_unnamed(event))
		return 0;
	if ((!saves && !(saves = recording->saves = calloc(1, sizeof(*saves)))) ||
	    !vector_cover(&saves->threads, census->threads.count) ||
	    !vector_cover(&saves->owners, (size_t)process + 1))
		return -1;
	owner = &saves->owners.items[process];
	*owner = *owner ?: process_rank(recording, process);
	if (*owner == NO_RANK)
		return 0;
	if (event->start_ns < rank_start_ns(&recording->log->ranks.items[*owner - 1])
		    ? !file->restored || event_changes_file(event)
		    : event_reads_file(event) || event->kind == EVENT_LIST ||
			      (file->restored && !file->written_bytes))
		return 0;
	table_add(&saves->threads.items[event->thread].list, census->spill, *event);
	return 1;
}

/* Deals the threads' calls to their ranks, in the order of time. */
static bool saves_merge(struct saves *saves, const struct recording *recording)
{
	AUTO_FREE uint64_t *places = calloc(saves->threads.count, sizeof(*places));
	AUTO(heap_free) struct heap starts = { 0 };

	if (!places || !heap_reserve(&starts, saves->threads.count) ||
	    !vector_cover(&saves->ranks, recording->ranks.count))
		return false;
	for (size_t i = 0; i < saves->threads.count; i++)
		if (saves->threads.items[i].list.count)
			heap_push(&starts, table_get(&saves->threads.items[i].list, 0).start_ns, i);
	while (heap_count(&starts)) {
		uint32_t thread = heap_pop(&starts).value;
		uint32_t rank = saves->owners.items[census_process(recording->census, thread)] - 1;
		struct calls *calls = &saves->threads.items[thread];

		table_add(&saves->ranks.items[rank].list, recording->census->spill,
			  table_get(&calls->list, places[thread]));
		if (++places[thread] < calls->list.count)
			heap_push(&starts, table_get(&calls->list, places[thread]).start_ns,
				  thread);
	}
	return true;
}

/* From having its batch until it asks for the next; 0 for a step that is not there. */
static int64_t step_length_ns(const struct logged_rank *rank, int64_t place)
{
	struct logged_step step;

	if (place < 0 || (uint64_t)place >= rank->steps.count)
		return 0;
	step = table_get(&rank->steps, place);
	return step.ended_ns - step.taken_ns;
}

/* Of the two steps before one, the shorter. */
static int64_t usual_length_ns(const struct logged_rank *rank, int64_t place)
{
	return min(step_length_ns(rank, max(place - 1, 0)),
		   step_length_ns(rank, max(place - 2, 0)));
}

struct save_waits {
	int64_t all_ns, longest_ns; /* of the time between the two */
	int64_t first_end_ns;	    /* of one that was under way at the first; or 0 */
};

/* A thread's waits for others between two times. After `polls_until_ns`, a poll is for data. */
static struct save_waits thread_waits(const struct census *census, uint32_t thread, int64_t from_ns,
				      int64_t to_ns, int64_t polls_until_ns)
{
	struct sign_walk walk = { &census->threads.items[thread] };
	struct save_waits waits = { 0 };
	struct event sign;

	sign_walk_seek(&walk, from_ns);
	while (sign_walk_next(&walk, 0, TRACE_MAX_NS, &sign) && sign.start_ns < to_ns) {
		int64_t ns = min(event_end_ns(&sign), to_ns) - max(sign.start_ns, from_ns);
		bool polls = sign.kind == EVENT_RECEIVE ||
			     (sign.kind == EVENT_WAIT && sign.flags == WAIT_POLL);

		if (polls ? sign.start_ns >= polls_until_ns
			  : sign.kind != EVENT_WAIT || sign_sleeps(&sign))
			continue;
		waits.all_ns += ns;
		waits.longest_ns = max(waits.longest_ns, ns);
		if (sign.start_ns <= from_ns)
			waits.first_end_ns = event_end_ns(&sign);
	}
	return waits;
}

/* The save under way, as a rank's calls are walked. */
struct cutter {
	struct recording *recording;
	struct save save; /* empty if there is none */
	uint32_t open_files;
	int64_t last_ns;	  /* the end of its last call, even one that names no file */
	int64_t written_until_ns; /* the last write in the trace to any of its files */
	uint64_t largest_bytes;
	/* Small files begin no save, but may lead up to one: from this place, all in this step. */
	uint64_t loose_from;
	int64_t loose_step;
};

static bool call_writes(const struct event *call)
{
	return call->kind == EVENT_WRITE ||
	       (call->kind == EVENT_OPEN && (call->flags & OPEN_WRITE));
}

static bool call_begins_save(const struct event *call, const struct census *census)
{
	return census->files.items[call->object].role == ROLE_CHECKPOINT && call_writes(call);
}

/* Whether a call, in this step, is one more of the save under way. */
static bool cutter_goes_on(const struct cutter *cutter, const struct event *call, int64_t step)
{
	const struct save *save = &cutter->save;
	const struct census *census = cutter->recording->census;
	const struct logged_rank *rank = save_rank(cutter->recording, save);
	int64_t gap_ns = call->start_ns - save->end_ns, woke_ns;

	if (save->first == save->end || save->restores)
		return false;
	/* A process may end without closing its file. */
	if (cutter->open_files && census->files.items[call->object].role == ROLE_CHECKPOINT &&
	    (call->kind != EVENT_OPEN || call->start_ns <= cutter->written_until_ns))
		return true;
	if (call->start_ns < save->end_ns ||
	    (cutter->open_files && !call_begins_save(call, census) &&
	     call->start_ns <= cutter->written_until_ns))
		return true;
	/* What only looks at a file, or removes one, has to follow at once. */
	if (call->kind == EVENT_UNLINK ||
	    (!call_writes(call) && call->kind != EVENT_SYNC && call->kind != EVENT_RENAME))
		return call->start_ns - cutter->last_ns < usual_length_ns(rank, step) / 4 &&
		       (call->thread != rank->trainer ||
			log_asked_by(rank, call->start_ns) == log_asked_by(rank, save->end_ns));
	if ((uint64_t)step == save->step)
		return true;
	if (call->thread == rank->trainer)
		return false;
	/* A trainer that waited for the last call has begun the next checkpoint. */
	woke_ns = thread_waits(census, rank->trainer, save->end_ns, call->start_ns, 0).first_end_ns;
	if (woke_ns && woke_ns <= call->start_ns && call_begins_save(call, census))
		return false;
	/* Between two files a writer serializes; between two checkpoints it waits. */
	return gap_ns < usual_length_ns(rank, step) / 2 ||
	       (call->thread == save->thread && census->threads.items[call->thread].signs.count &&
		thread_waits(census, call->thread, save->end_ns, call->start_ns, TRACE_MAX_NS)
				.longest_ns < gap_ns / 2 &&
		step <= log_taken_by(rank, save->end_ns) + MOST_PLANNING_STEPS);
}

static void cutter_add(struct cutter *cutter, uint64_t place)
{
	struct save *save = &cutter->save;
	struct event call = save_call(cutter->recording->saves, save, place);
	const struct file_facts *file = &cutter->recording->census->files.items[call.object];
	uint64_t bytes =
		call.kind == EVENT_WRITE || event_reads_file(&call) ? event_moved_bytes(&call) : 0;

	save->end = cutter->loose_from = place + 1;
	cutter->last_ns = max(cutter->last_ns, event_end_ns(&call));
	if (call_removes_unnamed(&call))
		return;
	save->start_ns = min(save->start_ns, call.start_ns);
	save->end_ns = max(save->end_ns, event_end_ns(&call));
	save->bytes += bytes;
	if (file->role != ROLE_CHECKPOINT)
		return;
	save->by_trainer |= bytes && call.thread == save_rank(cutter->recording, save)->trainer;
	if (bytes > cutter->largest_bytes || !save->thread)
		save->thread = call.thread;
	cutter->largest_bytes = max(cutter->largest_bytes, bytes);
	cutter->open_files += call.kind == EVENT_OPEN;
	cutter->open_files -= call.kind == EVENT_CLOSE && cutter->open_files;
	cutter->written_until_ns = max(cutter->written_until_ns, file->last_write_ns);
}

/* A save has all the calls between its first and its last. */
static void cutter_reach(struct cutter *cutter, uint64_t place)
{
	while (cutter->save.end <= place)
		cutter_add(cutter, cutter->save.end);
}

/* Ends the save under way, and begins one in a step, or the restore at -1. */
static bool cutter_cut(struct cutter *cutter, int64_t step)
{
	struct save save = cutter->save;

	cutter->save = (struct save){ save.rank,	   0,
				      cutter->loose_from,  cutter->loose_from,
				      max(step, 0),	   TRACE_MAX_NS,
				      .restores = step < 0 };
	cutter->open_files = cutter->largest_bytes = cutter->written_until_ns = 0;
	return !save.bytes || vector_push(&cutter->recording->saves->list, save);
}

static bool saves_cut(struct recording *recording, uint32_t index)
{
	const struct logged_rank *rank = &recording->log->ranks.items[index];
	struct cutter cutter = { recording, { index, .start_ns = TRACE_MAX_NS, .restores = true } };

	for (uint64_t i = 0; i < recording->saves->ranks.items[index].list.count; i++) {
		struct event call = save_call(recording->saves, &cutter.save, i);
		int64_t step = log_taken_by(rank, call.start_ns);

		if (step != cutter.loose_step)
			cutter.loose_from = i;
		cutter.loose_step = step;
		if (step < 0 || cutter_goes_on(&cutter, &call, step)) {
			cutter_reach(&cutter, i);
		} else if (call_begins_save(&call, recording->census)) {
			if (!cutter_cut(&cutter, step))
				return false;
			cutter_reach(&cutter, i);
		} else if (cutter.loose_from == i && !call_writes(&call)) {
			cutter.loose_from++;
		}
	}
	return cutter_cut(&cutter, 0);
}

/* Whether the trainer stood still for it. `before` is whether it did for the last. */
static bool save_blocks(const struct recording *recording, const struct save *save, bool before)
{
	const struct logged_rank *rank = save_rank(recording, save);
	struct logged_step step = table_get(&rank->steps, save->step), next;
	int64_t ns = save->end_ns - save->start_ns;

	if (save->thread == rank->trainer)
		return true;
	/* After the last step, the trainer waits for either kind. */
	if (save->step + 1 == rank->steps.count)
		return before;
	next = table_get(&rank->steps, save->step + 1);
	if (save->end_ns > next.taken_ns)
		return false;
	/* However it waited, it took no batch for as long as several steps take. */
	if (save->by_trainer ||
	    (!next.starts_epoch && !step.aside_ns && !step.end_unseen &&
	     save->end_ns <= next.asked_ns && ns > 2 * usual_length_ns(rank, (int64_t)save->step)))
		return true;
	return thread_waits(recording->census, rank->trainer, save->start_ns, save->end_ns,
			    next.asked_ns)
		       .all_ns > ns / 2;
}

/*
 * A writer in the background may make its first call once the trainer has gone on. Then the step
 * that began it is the last, or one before that stands out, as it does by copying the state.
 */
static uint64_t save_origin(const struct logged_rank *rank, const struct save *save)
{
	int64_t step = (int64_t)save->step, origin = step - 1;
	struct logged_step own = table_get(&rank->steps, step);

	if (!step || own.starts_epoch ||
	    save->start_ns - own.taken_ns > step_length_ns(rank, origin) / 4 * 3 ||
	    save->start_ns >= own.ended_ns)
		return step;
	for (int64_t i = origin - 1; i >= step - MOST_PLANNING_STEPS && i > 0 &&
				     !table_get(&rank->steps, i + 1).starts_epoch;
	     i--)
		if (step_length_ns(rank, i) > step_length_ns(rank, origin) / 4 * 5 &&
		    !table_get(&rank->steps, i).starts_epoch)
			origin = i;
	return origin;
}

static int compare_starts(const void *a, const void *b)
{
	const struct save *left = a, *right = b;

	return ORDER(left->start_ns, right->start_ns) ?: ORDER(left->rank, right->rank);
}

struct last_save {
	uint64_t end_step; /* the one after its own; 0 before the first */
	bool background;
};

/* The rank's own step for one that all have, if a save in the background may belong to that. */
static uint64_t save_align(const struct logged_rank *rank, uint64_t step, uint64_t shared)
{
	uint64_t other = shared == NO_STEP ? step : table_get(&rank->common, shared);

	return max(other, step) - min(other, step) <= MOST_PLANNING_STEPS ? other : step;
}

/* Gives each save a step of its own, and the shards of one checkpoint the same. */
static bool saves_place(struct saves *saves, struct recording *recording)
{
	AUTO_FREE struct last_save *lasts = calloc(recording->ranks.count, sizeof(*lasts));
	uint64_t shared = NO_STEP;

	for (size_t i = 0; lasts && i < saves->list.count; i++) {
		struct save *save = &saves->list.items[i];
		const struct logged_rank *rank = save_rank(recording, save);
		struct last_save *last = &lasts[save->rank];

		if (save->restores)
			continue;
		save->blocks = save_blocks(recording, save, !last->background);
		if (!save->blocks) {
			uint64_t origin = save_origin(rank, save);
			uint64_t aligned = save_align(rank, origin, shared);

			save->step = aligned >= last->end_step ? aligned : origin;
		}
		save->step = max(save->step, last->end_step);
		if (save->step == rank->steps.count) {
			recording->stray_written_bytes += save->bytes;
			save->step--;
			save->bytes = 0;
		}
		*last = (struct last_save){ save->step + 1, !save->blocks };
		shared = table_get(&rank->steps, save->step).index;
	}
	return lasts;
}

static uint64_t save_key(const struct recording *recording, const struct save *save)
{
	return table_get(&save_rank(recording, save)->steps, save->step).index + 1;
}

/*
 * Small writes are logs or pictures if most steps have them, if checkpoints dwarf them, or if
 * another process makes them.
 */
static bool saves_drop_logs(struct saves *saves, struct recording *recording)
{
	const struct census *census = recording->census;
	AUTO(map_free) struct map steps = { 0 };
	uint64_t small = 0, most_bytes = 0, least_bytes;
	struct map_slot slot;

	for (size_t i = 0; i < saves->list.count; i++) {
		const struct save *save = &saves->list.items[i];
		uint64_t *bytes = map_put(&steps, save_key(recording, save));

		if (!bytes)
			return false;
		*bytes += save->restores ? 0 : save->bytes;
	}
	for (size_t position = 0; map_next(&steps, &position, &slot);) {
		small += slot.value && slot.value < LOG_MOST_BYTES;
		most_bytes = max(most_bytes, slot.value);
	}
	least_bytes = small > max(recording->log->steps / 2, LOG_LEAST_STEPS)
			      ? LOG_MOST_BYTES
			      : min(most_bytes / LOG_DWARFED, LOG_MOST_BYTES);
	for (size_t i = 0; i < saves->list.count; i++) {
		struct save *save = &saves->list.items[i];
		bool helped = census_process(census, save->thread) !=
			      census_process(census, save_rank(recording, save)->trainer);

		if (save->restores || *map_find(&steps, save_key(recording, save)) >=
					      (helped ? LOG_MOST_BYTES : least_bytes))
			continue;
		recording->stray_written_bytes += save->bytes;
		save->bytes = 0;
	}
	return true;
}

bool saves_finish(struct recording *recording)
{
	struct saves *saves = recording->saves;

	if (!saves)
		return true;
	if (!saves_merge(saves, recording))
		return false;
	for (uint32_t i = 0; i < recording->ranks.count; i++)
		if (!saves_cut(recording, i))
			return false;
	vector_sort(&saves->list, compare_starts);
	return saves_place(saves, recording) && saves_drop_logs(saves, recording) &&
	       chains_record(recording, saves);
}

void saves_free(struct saves *saves)
{
	if (!saves)
		return;
	for (size_t i = 0; i < saves->threads.count; i++)
		table_free(&saves->threads.items[i].list);
	for (size_t i = 0; i < saves->ranks.count; i++)
		table_free(&saves->ranks.items[i].list);
	vector_free(&saves->threads);
	vector_free(&saves->ranks);
	vector_free(&saves->owners);
	vector_free(&saves->list);
	free(saves);
}
