/*
 * Makes a chain of parts of each save. Each thread has a lane. A round ends where one thread goes
 * on after all the others have made their last calls, as it does when it has waited for them.
 */
#include "chains.h"

#include "file_list.h"
#include "parts.h"

struct chain_lane {
	uint32_t thread;
	uint64_t last_call; /* its place */
};

struct chains {
	struct recording *recording;
	const struct saves *saves;
	size_t first_strand;
	uint32_t oldest;  /* no file before this is left to remove */
	struct map names; /* a path's key, to the last checkpoint's file that had it */
	struct map lasts; /* a thread of the save, to the place of its last call */
	/* Of the save in hand. */
	const struct save *save;
	struct chain chain;
	struct chain_lane lanes[CHAIN_MOST_LANES];
	uint32_t lane_count, open_files;
	int64_t round_ns; /* when the round began */
};

static void chains_free(struct chains *chains)
{
	map_free(&chains->names);
	map_free(&chains->lasts);
}

static struct strand *chains_strand(const struct chains *chains, uint32_t lane)
{
	return &chains->recording->strands.items[chains->first_strand + lane];
}

static void chains_end_round(struct chains *chains)
{
	struct recording *recording = chains->recording;

	for (uint32_t lane = 0; lane < chains->lane_count; lane++) {
		struct strand *strand = chains_strand(chains, lane);

		strand->part.step[BOUND_USED] = NO_STEP;
		strand->part.place[BOUND_USED].lane = lane;
		table_add(&recording->parts, recording->census->spill, strand->part);
		chains->round_ns = max(chains->round_ns, strand->sequencer.free_ns);
	}
	recording->chain_lanes = max(recording->chain_lanes, chains->lane_count);
	chains->chain.parts += chains->lane_count;
	chains->lane_count = 0;
}

/* The thread's lane in this round, or the count of lanes. */
static uint32_t chains_find_lane(const struct chains *chains, uint32_t thread)
{
	uint32_t lane = 0;

	while (lane < chains->lane_count && chains->lanes[lane].thread != thread)
		lane++;
	return lane;
}

/* A lane has open files of its own, so a thread moves to the first only without any. */
static bool chains_join(const struct chains *chains, const struct event *call, uint64_t place)
{
	uint32_t own = chains_find_lane(chains, call->thread);

	for (uint32_t lane = 0; lane < chains->lane_count; lane++)
		if (lane != own &&
		    (chains->lanes[lane].last_call > place ||
		     chains_strand(chains, lane)->sequencer.free_ns > call->start_ns))
			return false;
	return own == chains->lane_count ||
	       (chains->lane_count > 1 && (!own || !chains->open_files));
}

/*
 * When the work before a call began, with no file open, at the earliest. A wait for other ranks to
 * finish their shards came from the drive, and what a job does between loading two files is no
 * part of loading them.
 */
static int64_t chains_work_from_ns(const struct chains *chains, const struct event *call)
{
	const struct saves *saves = chains->saves;
	size_t own = chains->save - saves->list.items, ranks = chains->recording->ranks.count;
	int64_t from_ns = 0;

	if (chains->open_files || call->kind == EVENT_FAULT)
		return 0;
	if (chains->save->restores)
		return call->start_ns;
	for (size_t i = own - min(own, ranks); i < min(own + ranks, saves->list.count); i++)
		if (saves->list.items[i].end_ns <= call->start_ns && i != own)
			from_ns = max(from_ns, saves->list.items[i].end_ns);
	return from_ns;
}

/* Jobs remove their oldest checkpoints. NO_ID if the trace has none left. */
static uint32_t chains_take_oldest(struct chains *chains)
{
	const struct census *census = chains->recording->census;

	for (; chains->oldest < census->files.count; chains->oldest++) {
		const struct file_facts *file = &census->files.items[chains->oldest];

		if (file->found_ns >= chains->save->start_ns && file->role == ROLE_CHECKPOINT)
			break;
		if (file->role == ROLE_CHECKPOINT && file->created && file->used &&
		    file->last_write_ns < chains->save->start_ns)
			return chains->oldest++;
	}
	return NO_ID;
}

static uint64_t file_name_key(const struct file_facts *file)
{
	return file_list_path_key(file->path, strlen(file->path));
}

/*
 * A file's path is its last. Where several had it, each took the place of the one before; and the
 * first stands where the last will when the trace is repeated.
 */
static bool chains_find_names(struct chains *chains)
{
	const struct census *census = chains->recording->census;

	for (uint32_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];
		uint64_t *last;

		if (!file->created || (file->role != ROLE_CHECKPOINT && !file->beside_checkpoint))
			continue;
		if (!(last = map_put(&chains->names, file_name_key(file))))
			return false;
		*last = id;
	}
	return true;
}

/* Makes the strand's last operation, a rename, one over the file that had the name. */
static void chains_note_rename(struct chains *chains, struct strand *strand, uint32_t id)
{
	struct file_facts *files = chains->recording->census->files.items;
	uint64_t *holder = map_find(&chains->names, file_name_key(&files[id]));
	struct op op;

	if (!holder || !strand->replayed || !chains->recording->keep_ops)
		return;
	op = table_get(&strand->ops, strand->ops.count - 1);
	op.replaces = *holder != id;
	op.offset = op.replaces ? *holder : 0;
	files[*holder].used = true;
	table_set(&strand->ops, strand->ops.count - 1, op);
	*holder = id;
}

static bool chains_add_call(struct chains *chains, struct event call, uint64_t place)
{
	struct recording *recording = chains->recording;
	const struct save *save = chains->save;
	struct file_facts *file = &recording->census->files.items[call.object];
	int64_t from_ns = chains_work_from_ns(chains, &call);
	struct strand *strand;
	uint32_t lane;

	if (chains->chain.parts + 2 * CHAIN_MOST_LANES <= CHAIN_MOST_PARTS &&
	    chains_join(chains, &call, place))
		chains_end_round(chains);
	lane = chains_find_lane(chains, call.thread);
	if (lane == CHAIN_MOST_LANES) {
		lane = call.thread % CHAIN_MOST_LANES;
	} else if (lane == chains->lane_count) {
		chains->lanes[chains->lane_count++] = (struct chain_lane){ call.thread };
		strand_begin_part(recording, chains_strand(chains, lane),
				  (struct span){ chains->round_ns, 0, save->step, save->rank });
	}
	chains->lanes[lane].last_call =
		max(chains->lanes[lane].last_call, *map_find(&chains->lasts, call.thread));
	strand = chains_strand(chains, lane);
	if (chains->lane_count == 1 && from_ns > strand->sequencer.free_ns)
		sequencer_restart(&strand->sequencer, from_ns);
	chains->open_files += call.kind == EVENT_OPEN;
	chains->open_files -= call.kind == EVENT_CLOSE && chains->open_files;
	if (file->type == FILE_REGULAR)
		file->role = ROLE_CHECKPOINT;
	if (!strand_add_op(recording, strand, &call))
		return false;
	if (call.kind == EVENT_RENAME)
		chains_note_rename(chains, strand, call.object);
	return true;
}

/* Of removals that name no file, it takes those by its own threads. */
static bool chains_find_lasts(struct chains *chains)
{
	map_free(&chains->lasts);
	for (uint64_t i = chains->save->first; i < chains->save->end; i++) {
		struct event call = save_call(chains->saves, chains->save, i);
		uint32_t trainer = chains->recording->log->ranks.items[chains->save->rank].trainer;
		uint64_t *last;

		if (call_removes_unnamed(&call) && !map_find(&chains->lasts, call.thread) &&
		    !(chains->save->blocks && call.thread == trainer))
			continue;
		if (!(last = map_put(&chains->lasts, call.thread)))
			return false;
		*last = i;
	}
	return true;
}

static bool chains_make(struct chains *chains, const struct save *save)
{
	chains->save = save;
	chains->chain = (struct chain){ chains->recording->parts.count };
	chains->round_ns = save->start_ns;
	chains->open_files = 0;
	if (!chains_find_lasts(chains))
		return false;
	for (uint64_t i = save->first; i < save->end; i++) {
		struct event call = save_call(chains->saves, save, i);

		if (call_removes_unnamed(&call) && (!map_find(&chains->lasts, call.thread) ||
						    !(call.object = chains_take_oldest(chains))))
			continue;
		if (!chains_add_call(chains, call, i))
			return false;
	}
	chains_end_round(chains);
	return true;
}

static bool chains_add_save(struct chains *chains, const struct save *save)
{
	struct recorded_rank *rank = &chains->recording->ranks.items[save->rank];
	struct step_io io;

	if (!chains_make(chains, save))
		return false;
	io = table_get(&rank->steps, save->step);
	io.checkpoint = chains->chain;
	io.checkpoint_start_ns = save->start_ns;
	io.checkpoint_end_ns = chains->round_ns;
	io.checkpoint_bytes = save->bytes;
	io.checkpoint_blocks = save->blocks;
	table_set(&rank->steps, save->step, io);
	return true;
}

/* Block requests are replayed step by step, and so without a restore. */
static bool chains_add_restore(struct chains *chains, struct save *save)
{
	struct recording *recording = chains->recording;

	recording->ranks_restored_bytes += save->bytes;
	if (recording->keep_times)
		return true;
	save->step = table_get(&recording->log->ranks.items[save->rank].common, 0);
	if (!chains_make(chains, save))
		return false;
	recording->ranks.items[save->rank].restore = chains->chain;
	return true;
}

bool chains_record(struct recording *recording, const struct saves *saves)
{
	AUTO(chains_free) struct chains chains = { recording, saves, recording->strands.count };
	const struct census *census = recording->census;

	if (!vector_cover(&recording->strands, chains.first_strand + CHAIN_MOST_LANES) ||
	    !chains_find_names(&chains))
		return false;
	for (struct save *save = saves->list.items; save < saves->list.items + saves->list.count;
	     save++)
		if (save->bytes && !(save->restores ? chains_add_restore(&chains, save)
						    : chains_add_save(&chains, save)))
			return false;
	for (size_t id = 1; recording->ranks_restored_bytes && id < census->files.count; id++)
		if (census->files.items[id].restored)
			recording->restored_bytes += min(census->files.items[id].read_bytes,
							 max(census->files.items[id].extent_bytes,
							     census->files.items[id].size_bytes));
	return true;
}
