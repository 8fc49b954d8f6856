/*
 * Places background reads among the steps, by how much had been read when each step began. A read
 * was not needed by any step that began before it ended, and is needed by the step that its bytes
 * reach in order. Between those bounds lies a buffer that is never ready, as for shuffling.
 */
#include <math.h>

#include "../scan/locks.h"
#include "../scan/signs.h"
#include "base/arith.h"
#include "readers.h"

/* A prefetch of two batches, and one being built. */
#define ASSUMED_LEAD 3

/* The steps and calls from one start of the loader to the next. */
struct reader_epoch {
	const struct readers *readers;
	struct logged_rank *rank;
	const struct census *census;
	uint64_t first_step, steps, first_call, end_call;
	uint64_t first_visit;
	bool by_file; /* amounts are files, not bytes */

	TABLE(double) read; /* the amount when each step had its batch */
	double total;
	double fresh;	 /* of the total: what was read for the first time */
	double stale;	 /* read again before the last of that */
	double early;	 /* read by the first step, of files that were then set aside */
	double awaited;	 /* up to the first of the last call that the first step waited for */
	double per_step; /* what a step consumes */
	double fill;	 /* read but never ready, as in a shuffle buffer */
	double least_fill, most_fill;
	double lead;	       /* the readers' greatest, beyond the fill, in batches */
	bool started, drained; /* its first batch was read in the trace; so was its last */
	bool began;	       /* and the loader's start is in the trace */
	bool starved;	       /* the trainer waited in most steps */
	bool cut;	       /* the trace ends while the trainer is still in it */
};

static void epoch_free(struct reader_epoch *epoch)
{
	table_free(&epoch->read);
}

static struct logged_step epoch_step(const struct reader_epoch *epoch, uint64_t step)
{
	return table_get(&epoch->rank->steps, epoch->first_step + step);
}

static double epoch_read(const struct reader_epoch *epoch, uint64_t step)
{
	return table_get(&epoch->read, step);
}

/* A file counts once it has been read out. */
static double epoch_amount(const struct reader_epoch *epoch, const struct reader_call *call)
{
	if (epoch->by_file)
		return call->reads_out;
	return call_reads(&call->event) ? (double)call->event.result : 0;
}

/* When the loader began on the epoch that has this first step. */
static int64_t epoch_start_ns(const struct reader_epoch *epoch, uint64_t step)
{
	const struct logged_rank *rank = epoch->rank;
	const struct shown *shown = &epoch->readers->log->shown;
	struct logged_step first = table_get(&rank->steps, step), last;

	/* Unless that was measured, it may have been as soon as the last step had ended. */
	if (!step || (shown->epochs && shown->evaluation))
		return first.asked_ns;
	last = table_get(&rank->steps, step - 1);
	return last.end_unseen ? first.asked_ns : min(last.ended_ns, first.asked_ns);
}

/* Finds the extent of the epoch that has its first step and call. */
static void epoch_bound(struct reader_epoch *epoch)
{
	const struct logged_rank *rank = epoch->rank;
	uint64_t end = epoch->first_step + 1, closes = 0;
	int64_t end_ns;

	while (end < rank->steps.count && !table_get(&rank->steps, end).starts_epoch)
		end++;
	epoch->steps = end - epoch->first_step;
	epoch->cut = end == rank->steps.count && epoch->readers->stopped;
	end_ns = table_get(&rank->steps, end - 1).ended_ns;
	if (end < rank->steps.count)
		end_ns = min(end_ns, epoch_start_ns(epoch, end));
	/* What is read between two epochs, as for an evaluation, belongs to neither. */
	while (epoch->first_step && epoch->first_call < rank->calls.count &&
	       table_get(&rank->calls, epoch->first_call).event.start_ns <
		       epoch_start_ns(epoch, epoch->first_step))
		epoch->first_call++;
	for (epoch->end_call = epoch->first_call; epoch->end_call < rank->calls.count;
	     epoch->end_call++) {
		struct event event = table_get(&rank->calls, epoch->end_call).event;

		if (event_end_ns(&event) > end_ns)
			break;
		closes += table_get(&rank->calls, epoch->end_call).reads_out;
	}
	/* Shards that each last for about a step are no samples, and fit no whole number. */
	epoch->by_file = closes >= 4 * epoch->steps ||
			 (closes + 1 >= epoch->steps &&
			  (closes + epoch->steps / 8) % epoch->steps <= epoch->steps / 4 + 4);
}

static bool epoch_add_up(struct reader_epoch *epoch)
{
	AUTO(map_free) struct map seen = { 0 }; /* a file, to its amount so far */

	for (uint64_t i = epoch->first_call; i < epoch->end_call; i++) {
		struct reader_call call = table_get(&epoch->rank->calls, i);
		const struct file_facts *file = &epoch->census->files.items[call.event.object];
		double amount = epoch_amount(epoch, &call);
		uint64_t *so_far = map_put(&seen, call.event.object);

		if (!so_far)
			return false;
		if (call.reads_out && !epoch->total)
			epoch->first_visit = call.visit;
		while (epoch->read.count < epoch->steps &&
		       epoch_step(epoch, epoch->read.count).taken_ns < event_end_ns(&call.event))
			table_add(&epoch->read, epoch->census->spill, epoch->total);
		epoch->total += amount;
		epoch->early += call.early && !epoch->read.count ? amount : 0;
		if (amount > 0 &&
		    *so_far < (epoch->by_file ? 1 : max(file->size_bytes, file->extent_bytes))) {
			epoch->fresh += amount;
			epoch->stale = epoch->total - epoch->fresh;
		}
		*so_far += (uint64_t)amount;
	}
	while (epoch->read.count < epoch->steps)
		table_add(&epoch->read, epoch->census->spill, epoch->total);
	return true;
}

/* Whether the trace holds the start of the loader, as it does unless it began in mid-epoch. */
static bool epoch_start_is_seen(const struct reader_epoch *epoch)
{
	struct reader_call first = table_get(&epoch->rank->calls, epoch->first_call);

	return epoch->first_step || epoch->census->threads.items[first.event.thread].started;
}

/* How many steps began while the readers still had more to read. */
static uint64_t epoch_fed_steps(const struct reader_epoch *epoch)
{
	uint64_t fed = epoch->steps;

	while (fed && epoch_read(epoch, fed - 1) >= epoch->total)
		fed--;
	return fed;
}

/* Whether all that was read in it was used. */
static bool epoch_is_whole(const struct reader_epoch *epoch)
{
	return epoch->started && epoch->drained && !epoch->cut && epoch->steps > 1;
}

/* How far the amount strayed from an even pace, over what it rose; but for the buffers' filling. */
static double epoch_unevenness(const struct reader_epoch *epoch)
{
	uint64_t from = epoch->started ? epoch->steps / 4 : 0;
	double least = INFINITY, most = -INFINITY;

	for (uint64_t i = from; i < epoch->steps; i++) {
		double ahead = epoch_read(epoch, i) / epoch->per_step - (double)i;

		least = fmin(least, ahead);
		most = fmax(most, ahead);
	}
	return most - least > ASSUMED_LEAD ? (most - least) / (double)(epoch->steps - from) : 0;
}

/* `known` is what a step of an earlier, whole epoch consumed, or 0. */
static void epoch_measure_rate(struct reader_epoch *epoch, double known)
{
	uint64_t fed = epoch_fed_steps(epoch), from = fed / 4;
	double steps = (double)epoch->steps, even = epoch->total / steps, slope = even;

	epoch->started = epoch->total > 0 && epoch_read(epoch, 0) >= (known ?: even) / 2;
	epoch->drained = fed < epoch->steps;
	/* The buffers fill in the first steps, so those say little of the pace. */
	if (fed > from + 2)
		slope = (epoch_read(epoch, fed - 1) - epoch_read(epoch, from)) /
			(double)(fed - 1 - from);
	if (!epoch_is_whole(epoch))
		epoch->per_step = known ?: slope > 0 ? slope : even;
	else if (!epoch->by_file)
		epoch->per_step = even;
	else /* The last batch may be short, or have been dropped. */
		epoch->per_step = fmin(fmax(slope, epoch->total / (steps + 1)),
				       (epoch->total - 1) / (steps - 1));
	if (epoch->by_file && epoch_is_whole(epoch) && even == floor(even) &&
	    fabs(epoch->per_step - even) < 1.5)
		epoch->per_step = even;
	if (epoch->by_file)
		epoch->per_step = fmax(round(epoch->per_step), 1);
}

/* The futexes that one reader waited on. It may live through many epochs. */
struct reader_locks {
	uint32_t thread;
	struct map futexes;
};

static void locks_free(struct reader_locks *locks)
{
	map_free(&locks->futexes);
}

static bool locks_turn_to(struct reader_locks *locks, const struct census *census, uint32_t thread)
{
	if (locks->thread == thread)
		return true;
	locks_free(locks);
	*locks = (struct reader_locks){ thread };
	return lock_gather(&locks->futexes, &census->threads.items[thread]);
}

/*
 * A reader wakes the waiting trainer when it has something for it. So the first step needed what
 * that reader had read by then, if the wait was for more than the interpreter's lock.
 */
static bool epoch_measure_awaited(struct reader_epoch *epoch, struct reader_locks *locks)
{
	const struct thread_facts *threads = epoch->census->threads.items;
	struct reader_call first = table_get(&epoch->rank->calls, epoch->first_call);
	struct sign_walk walk = { &threads[epoch->rank->trainer] };
	struct event sign, last = { 0 };
	double amount = 0;

	if (!locks_turn_to(locks, epoch->census, first.event.thread))
		return false;
	sign_walk_seek(&walk, first.event.start_ns);
	while (sign_walk_next(&walk, 0, epoch_step(epoch, 0).taken_ns, &sign))
		if (sign.kind == EVENT_WAIT && sign.object &&
		    !map_find(&locks->futexes, sign.offset))
			last = sign;
	for (uint64_t i = epoch->first_call; i < epoch->end_call; i++) {
		struct reader_call call = table_get(&epoch->rank->calls, i);

		if (event_end_ns(&call.event) > last.start_ns + (int64_t)last.length)
			break;
		if (call.event.thread != last.object || !(epoch_amount(epoch, &call) > 0))
			continue;
		epoch->awaited = amount + 1;
		amount += epoch_amount(epoch, &call);
	}
	return true;
}

/* Sets the fill from the readers' least lead, and their greatest beyond it. */
static void epoch_measure_lead(struct reader_epoch *epoch)
{
	uint64_t fed = epoch_fed_steps(epoch), stalls = 0;
	double least = epoch_read(epoch, 0) - epoch->per_step, most = 0;
	const struct readers *readers = epoch->readers;

	for (uint64_t i = 0; i < epoch->steps; i++) {
		struct logged_step step = epoch_step(epoch, i);
		double ahead = epoch_read(epoch, i) - (double)i * epoch->per_step;

		most = i ? fmax(most, ahead) : ahead - epoch->per_step;
		if (i >= fed)
			continue;
		least = fmin(least, ahead - epoch->per_step);
		stalls += i && logged_wait_ns(&step) > (step.ended_ns - step.taken_ns) / 10;
	}
	epoch->starved = stalls > fed / 2;
	epoch->began = epoch->started && epoch_start_is_seen(epoch);
	/* The first step did not wait for files that were begun early: a fast drive had them done.
	 */
	if (epoch->began)
		epoch->most_fill =
			fmax(fmin(least, epoch_read(epoch, 0) - epoch->per_step - epoch->early), 0);
	/*
	 * Where all was read before the first step, that shows the drive's speed and no buffer. The
	 * program's own threads fill a queue, which shows as one only if it runs empty. And each of
	 * a library's readers may have finished a file that no step had yet asked for.
	 */
	if (epoch->starved)
		epoch->fill = epoch->most_fill;
	else if (fed && !readers->own)
		epoch->fill = fmax(
			epoch->most_fill - epoch->by_file * epoch->rank->readers[BOUND_USED], 0);
	epoch->least_fill = fmin(fmax(epoch->awaited - epoch->per_step, 0), epoch->most_fill);
	epoch->fill = fmax(epoch->fill, epoch->least_fill);
	epoch->lead = fmax((most - (epoch->started ? epoch->fill : least)) / epoch->per_step, 1);
}

/* Readers that never got ahead may be free to; and from mid-epoch, their queue may hold any number.
 */
static bool epoch_hides_lead(const struct reader_epoch *epoch)
{
	return epoch->starved || !epoch->began;
}

/* The step that consumes what lies just beyond an amount. What lies past the end is still read. */
static uint64_t epoch_step_at(const struct reader_epoch *epoch, double amount)
{
	return epoch->first_step +
	       (uint64_t)fmin(fmax(amount, 0) / epoch->per_step, (double)epoch->steps - 1);
}

/* The step whose take the call was seen to come after; or the one before the epoch. */
static int64_t epoch_released(const struct reader_epoch *epoch, const struct reader_call *call)
{
	int64_t place = log_asked_by(epoch->rank, call->event.start_ns);
	struct logged_step step = table_get(&epoch->rank->steps, max(place, 0));

	/* A reader that the trainer is waiting for was not waiting for it. */
	if (call->event.start_ns < step.taken_ns &&
	    (step.starts_epoch || logged_wait_ns(&step) > (step.ended_ns - step.taken_ns) / 10))
		place--;
	return max(place, (int64_t)epoch->first_step - 1);
}

/* Whether the trainer reads all of the file again, and so waits for its pages and not for this. */
static bool epoch_only_warms(const struct reader_epoch *epoch, const struct reader_call *call)
{
	const struct file_facts *file = &epoch->census->files.items[call->event.object];

	return epoch->rank->shape.loader == LOADER_TRAINER &&
	       file->last_read.thread == epoch->rank->trainer &&
	       file->read_bytes / 2 >= max(file->size_bytes, file->extent_bytes);
}

static void epoch_place_call(const struct reader_epoch *epoch, struct reader_call *call,
			     double amount)
{
	uint64_t last = epoch->first_step + epoch->steps - 1;
	uint64_t earliest =
		min(max((uint64_t)(log_taken_by(epoch->rank, event_end_ns(&call->event) - 1) + 1),
			epoch->first_step),
		    last);
	double fills[BOUNDS] = { epoch->fill, epoch->most_fill, epoch->least_fill };
	int64_t seen = epoch_released(epoch, call), released[BOUNDS] = { seen, seen, seen };
	bool in_worker = call->next_batch >= epoch->first_step && call->next_batch <= last;

	if (epoch_hides_lead(epoch) && epoch->rank->shape.loader == LOADER_SHARED) {
		released[BOUND_USED] =
			min(seen, (int64_t)epoch_step_at(epoch, amount - epoch->fill) -
					  llround(fmax(epoch->lead, ASSUMED_LEAD)));
		released[BOUND_GREATEST] = -1;
	}
	for (int form = 0; form < BOUNDS; form++) {
		uint64_t step = max(epoch_step_at(epoch, amount - fills[form]), earliest);

		/* A worker's threads are taken to read no further ahead than they are seen to. */
		if (in_worker)
			step = form == BOUND_GREATEST && !call->certain
				       ? max(step, call->next_batch)
				       : call->next_batch;
		if (epoch_only_warms(epoch, call))
			step = last;
		/* The trace's end came before the steps that were to use it. */
		if (epoch->cut && epoch->began && !in_worker &&
		    amount - epoch->most_fill >= (double)epoch->steps * epoch->per_step)
			continue;
		call->step[form] = step;
		if (in_worker && call->awaited)
			released[form] = (int64_t)call->next_batch - call->lead[form];
		call->lead[form] = min(
			max((int64_t)step - max(released[form], (int64_t)epoch->first_step - 1), 0),
			LOG_MAX_LEAD);
	}
	if (amount / epoch->per_step < (double)epoch->steps)
		call->user = epoch_step_at(epoch, amount);
}

/* Gives the most steps by which the forms differ on when a call is needed. */
static uint64_t epoch_place(const struct reader_epoch *epoch)
{
	uint64_t apart = 0;
	double amount = 0;

	for (uint64_t i = epoch->first_call; i < epoch->end_call; i++) {
		struct reader_call call = table_get(&epoch->rank->calls, i);

		epoch_place_call(epoch, &call,
				 epoch->by_file ? (double)call.visit - (double)epoch->first_visit
						: amount);
		apart = max(apart, call.step[BOUND_GREATEST] -
					   min(call.step[BOUND_LEAST], call.step[BOUND_GREATEST]));
		table_set(&epoch->rank->calls, i, call);
		amount += epoch_amount(epoch, &call);
	}
	return apart;
}

/* A loader that repeats its data set never stops; an epoch then ends when all has been used. */
static bool epoch_split_repeats(const struct reader_epoch *epoch)
{
	double length = epoch->fresh / epoch->per_step;
	uint64_t passes = 1;

	if (!epoch->started || epoch->stale > epoch->fresh / 2 || length < 2 ||
	    epoch->total < 1.1 * epoch->fresh)
		return false;
	for (uint64_t step; (step = llround((double)passes * length)) + 2 < epoch->steps;
	     passes++) {
		struct logged_step record = epoch_step(epoch, step);

		record.starts_epoch = true;
		table_set(&epoch->rank->steps, epoch->first_step + step, record);
	}
	return passes > 1;
}

static void epoch_assume(const struct reader_epoch *epoch, uint64_t apart)
{
	double lead = round(epoch->lead),
	       least = fmax(lead - round((epoch->most_fill - epoch->fill) / epoch->per_step), 0);

	/* A step either way is no more than the doubt about where one batch's bytes end. */
	if (apart > 1)
		log_assume(epoch->readers->log,
			   (struct assumption){
				   "batches_ready",
				   { lead, fmin(least, lead), fmax(least + (double)apart, lead) },
				   "capture the job on a drive that is slow enough to keep it "
				   "waiting, which shows what each step needs" });
	if (epoch_hides_lead(epoch) && epoch->rank->shape.loader == LOADER_SHARED)
		log_assume(epoch->readers->log,
			   (struct assumption){ "prefetch_batches",
						{ fmax(lead, ASSUMED_LEAD), lead,
						  fmax((double)epoch->steps, ASSUMED_LEAD) },
						PREFETCH_REMEDY });
}

/* Numbers the files' turns. A file may be closed long after it has been read out, or never. */
static bool rank_number_visits(struct logged_rank *rank)
{
	AUTO(map_free) struct map later = { 0 }; /* a file, to its turn */
	uint64_t visits = 0;

	for (uint64_t i = rank->calls.count; i--;) {
		struct reader_call call = table_get(&rank->calls, i);

		if (call.event.kind == EVENT_CLOSE)
			map_remove(&later, call.event.object);
		call.reads_out = call_reads(&call.event) && !map_find(&later, call.event.object);
		if (call.reads_out) {
			uint64_t *place = map_put(&later, call.event.object);

			if (!place)
				return false;
			*place = ++visits;
		}
		call.visit = map_find(&later, call.event.object)
				     ? *map_find(&later, call.event.object)
				     : 0;
		table_set(&rank->calls, i, call);
	}
	map_free(&later);
	for (uint64_t i = 0, last = 0; i < rank->calls.count; i++) {
		struct reader_call call = table_get(&rank->calls, i);
		uint64_t *own = map_put(&later, call.event.object);

		if (!own)
			return false;
		/* They were counted from the end. What follows the last read is of the same turn.
		 */
		*own = call.visit ? visits - call.visit + 1 : *own ?: last;
		last = max(last, *own);
		call.visit = *own - (*own > 0);
		table_set(&rank->calls, i, call);
	}
	return true;
}

/*
 * A job that leaves its loop takes a while to exit, which passes for steps on the batches that were
 * ready. So a last epoch whose steps are inferred ran out only if its reader ended with them.
 */
static bool epoch_ran_out(const struct reader_epoch *epoch)
{
	const struct shown *shown = &epoch->readers->log->shown;
	uint32_t reader = table_get(&epoch->rank->calls, epoch->end_call - 1).event.thread;
	int64_t exit_ns = epoch->census->threads.items[reader].exit_ns;
	int64_t last_ns = epoch_step(epoch, epoch->steps - 1).taken_ns;
	int64_t step_ns = (last_ns - epoch_step(epoch, 0).taken_ns) / (int64_t)epoch->steps;

	return epoch->drained && !epoch->cut &&
	       (shown->exactly || shown->evaluation ||
		epoch->first_step + epoch->steps < epoch->rank->steps.count ||
		(exit_ns && exit_ns <= last_ns + 2 * step_ns));
}

/*
 * A loader has started over where the trainer waits for readers that had long been at rest, and
 * they take up a file again. Steps before the first such start had their batches before the trace.
 */
static bool rank_find_restarts(struct logged_rank *rank, struct step_log *log)
{
	AUTO(map_free) struct map read_out = { 0 };
	int64_t rested_since = 0;

	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct reader_call call = table_get(&rank->calls, i);
		int64_t place = log_asked_by(rank, call.event.start_ns);

		if (place > rested_since + ASSUMED_LEAD &&
		    call.event.start_ns < table_get(&rank->steps, place).taken_ns &&
		    (!i || map_find(&read_out, call.event.object))) {
			log_start_epoch(log, rank, place);
			log->partial_epoch |= !i;
			rank->skipped = i ? rank->skipped : (uint64_t)place;
		}
		rested_since = place;
		if (call.reads_out && !map_put(&read_out, call.event.object))
			return false;
	}
	return true;
}

/* A loader may be made for each shard. Where the same threads read on in new data, it is one epoch.
 */
static void rank_join_shards(struct logged_rank *rank, const struct census *census)
{
	uint32_t thread = table_get(&rank->calls, 0).event.thread;
	struct event call = { 0 };
	uint64_t starts = 0;

	for (uint64_t i = 0; i < rank->calls.count; i++) {
		const struct file_facts *file;

		call = table_get(&rank->calls, i).event;
		file = &census->files.items[call.object];
		if (file->read_bytes > 1.5 * (double)max(file->size_bytes, file->extent_bytes) ||
		    census->threads.items[thread].last_ns < call.start_ns)
			return;
	}
	for (int64_t i = 1; i <= log_taken_by(rank, call.start_ns); i++)
		starts += table_get(&rank->steps, i).starts_epoch;
	/* From mid-epoch, a single new epoch may well begin with files that were not seen. */
	for (uint64_t i = 1; i < rank->steps.count && starts > 1; i++) {
		struct logged_step step = table_get(&rank->steps, i);

		step.starts_epoch = false;
		table_set(&rank->steps, i, step);
	}
}

bool readers_place(struct readers *readers)
{
	struct logged_rank *rank = readers->rank;
	struct step_log *log = readers->log;
	bool shared = rank->shape.loader == LOADER_SHARED, known = false;
	AUTO(locks_free) struct reader_locks locks = { 0 };
	struct reader_epoch whole = { 0 };
	double lead = 1, unevenness = 0;

	if (shared)
		rank_join_shards(rank, readers->census);
	if (!rank_number_visits(rank) ||
	    (shared && !log->shown.epochs && !rank_find_restarts(rank, log)))
		return false;
	for (uint64_t step = 0, call = 0; step < rank->steps.count;) {
		AUTO(epoch_free)
		struct reader_epoch epoch = { readers, rank, readers->census, .first_step = step,
					      .first_call = call };
		bool repeats;

		epoch_bound(&epoch);
		step += epoch.steps;
		call = epoch.end_call;
		epoch.by_file = epoch.cut && whole.steps ? whole.by_file : epoch.by_file;
		if (!epoch_add_up(&epoch))
			return false;
		if (epoch.total <= 0)
			continue;
		epoch_measure_rate(&epoch, epoch.cut ? whole.per_step : 0);
		if (!epoch_measure_awaited(&epoch, &locks))
			return false;
		epoch_measure_lead(&epoch);
		epoch_assume(&epoch, epoch_place(&epoch));
		known |= !epoch_hides_lead(&epoch);
		lead = fmax(lead, fmax(epoch.lead, epoch_hides_lead(&epoch) ? ASSUMED_LEAD : 0));
		if (epoch_is_whole(&epoch)) {
			whole = epoch;
		} else if (!epoch.starved) {
			readers->pace_assumed = true;
			unevenness = fmax(unevenness, epoch_unevenness(&epoch));
		}
		if (!shared)
			continue;
		repeats = epoch_split_repeats(&epoch);
		log->mid_epoch |= !epoch_start_is_seen(&epoch);
		log->whole_epoch |= repeats || (epoch.began && epoch_ran_out(&epoch));
	}
	readers->pace_assumed &= !whole.steps;
	log->unevenness = fmax(log->unevenness, whole.steps ? 0 : unevenness);
	if (shared) {
		rank->shape.lead = (uint32_t)fmin(round(lead), LOG_MAX_LEAD);
		rank->prefetch = known ? rank->shape.lead : 0;
	}
	return true;
}
