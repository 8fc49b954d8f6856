/* Gives a rank's parts to its workers and readers, each no sooner than the job would have. */
#include "feed.h"

#include <math.h>
#include <string.h>

/* Far above a real loader's; it keeps a stranger's trace from taking all memory. */
#define FEED_MAX_HELD (1U << 24)

static struct batch *feed_batch(const struct feed *feed, uint64_t index)
{
	return &feed->batches[index % feed->window];
}

static struct round *feed_round(const struct feed *feed, uint32_t link)
{
	return &feed->rounds.items[link - 1];
}

static struct spending *feed_spent(const struct feed *feed, uint64_t index)
{
	return &feed->spent[index % feed->unended * feed->group_count];
}

static uint32_t feed_group(const struct feed *feed, uint32_t worker)
{
	return worker < feed->turn_takers ? worker / feed->shape.workers : feed->group_count - 1;
}

static uint32_t feed_most_lead(const struct feed *feed)
{
	return max(feed->shape.lead, feed->shape.most_lead);
}

bool feed_init(struct feed *feed, const struct workload *workload, uint32_t rank, uint64_t *lanes)
{
	const struct workload_rank *shape = &feed->shape;

	*feed = (struct feed){ .workload = workload, .rank = rank, .first_lane = *lanes };
	workload_rank(workload, rank, &feed->shape);
	feed->turn_takers = rank_turn_takers(shape);
	feed->worker_count = feed->turn_takers + rank_readers(shape);
	feed->group_count =
		(feed->turn_takers ? shape->more_loaders + 1 : 0) + !!rank_readers(shape);
	feed->lanes_per_worker = max(shape->max_parts, 1U);
	*lanes += rank_lanes(shape);
	feed->workers = calloc(feed->worker_count + 1ULL, sizeof(*feed->workers));
	feed->groups = calloc(feed->group_count + 1ULL, sizeof(*feed->groups));
	return feed->workers && feed->groups;
}

/* When the trainer took the batch `lead` before this one, which it has; or when the epoch began. */
static struct moment feed_released(const struct feed *feed, uint64_t index, uint32_t lead)
{
	return feed_batch(feed, index + feed->window - min(lead, feed->window))->entered;
}

/* Starts an idle worker on its next round, or lists it as waiting for that round's release. */
static void feed_employ(struct feed *feed, uint32_t index, struct task_list *out)
{
	struct worker *worker = &feed->workers[index];
	const struct round *round = feed_round(feed, worker->head);
	uint32_t turn_takers = min(index, feed->turn_takers);
	uint32_t lane =
		feed->first_lane + turn_takers * feed->lanes_per_worker + index - turn_takers;

	if (round->step >= (round->lead ? feed->taken + round->lead : feed->asked)) {
		struct batch *batch = feed_batch(feed, round->step - round->lead);
		uint32_t *list = round->lead ? &batch->awaits_taking : &batch->awaits_asking;

		worker->next_waiting = *list;
		*list = index + 1;
		return;
	}
	feed->groups[feed_group(feed, index)].employed += !worker->employed;
	worker->employed = true;
	worker->started = worker->free = moment_later(
		worker->free,
		round->lead ? feed_released(feed, round->step, round->lead) : feed->asked_at);
	worker->parts_left = round->parts;
	for (uint32_t i = 0; i < round->parts; i++)
		out->tasks.items[out->tasks.count++] = (struct task){
			.lane = lane + i,
			.rank = feed->rank,
			.part = round->first_part + i,
			.step = round->step,
			.start_ns = worker->started.on[TIMELINE_REAL],
		};
}

static void feed_wake(struct feed *feed, uint32_t list, struct task_list *out)
{
	while (list) {
		uint32_t index = list - 1;

		list = feed->workers[index].next_waiting;
		feed_employ(feed, index, out);
	}
}

static int feed_too_large(const struct feed *feed, struct error *err)
{
	return fail(err, E2BIG, "rank %u would have over %u parts of batches in flight, the limit",
		    feed->rank, FEED_MAX_HELD);
}

static int feed_queue(struct feed *feed, uint32_t index, struct round round, struct task_list *out,
		      struct error *err)
{
	struct worker *worker = &feed->workers[index];
	struct round *last = worker->head ? feed_round(feed, worker->tail) : NULL;
	uint32_t link = feed->spare_rounds;

	feed_batch(feed, round.step)->rounds++;
	if (last && last->step + last->steps == round.step &&
	    last->first_part == round.first_part && last->parts == round.parts &&
	    last->lead == round.lead) {
		last->steps++;
		return 0;
	}
	if (link)
		feed->spare_rounds = feed_round(feed, link)->next;
	else if (feed->rounds.count == FEED_MAX_HELD)
		return feed_too_large(feed, err);
	else if (!vector_cover(&feed->rounds, link = feed->rounds.count + 1))
		return fail_memory(err);
	*feed_round(feed, link) = round;
	*(worker->head ? &feed_round(feed, worker->tail)->next : &worker->head) = link;
	worker->tail = link;
	if (worker->head == link)
		feed_employ(feed, index, out);
	return 0;
}

/* Whose a round is; `worker_count` if the rank has no such worker. */
static uint32_t feed_owner(const struct feed *feed, const struct step *step,
			   const struct part_place *place)
{
	const struct workload_rank *shape = &feed->shape;

	if (place->reader)
		return min((uint64_t)feed->turn_takers + place->worker, feed->worker_count);
	if (step->worker >= shape->workers || place->loader > shape->more_loaders)
		return feed->worker_count;
	return place->loader * shape->workers + place_turn(place, shape, step);
}

/* Deals a batch's rounds to their workers. */
static int feed_deal(struct feed *feed, uint64_t index, struct task_list *out, struct error *err)
{
	const struct step *step = &feed_batch(feed, index)->step;
	struct round round = { 0 };
	uint32_t owner = 0;

	for (uint32_t part = 0; part < step->parts; part++) {
		struct part_place place;
		int rc = workload_place(feed->workload, feed->rank, &feed->shape, index, part,
					&place, err);

		if (!rc && !place.lane && round.parts)
			rc = feed_queue(feed, owner, round, out, err);
		if (rc)
			return rc;
		if (!place.lane) {
			round = (struct round){ index, 1, part, .lead = place.lead };
			owner = feed_owner(feed, step, &place);
		}
		if (owner == feed->worker_count || round.lead > feed_most_lead(feed) ||
		    place.lane != round.parts++ ||
		    round.parts > (owner < feed->turn_takers ? feed->lanes_per_worker : 1))
			return fail(err, EPROTO,
				    "a batch of rank %u does not fit that rank's loader",
				    feed->rank);
	}
	return round.parts ? feed_queue(feed, owner, round, out, err) : 0;
}

/* A place beyond the epoch's end has no batch, and only keeps the moment. */
static int feed_enter(struct feed *feed, uint64_t index, struct moment when, struct task_list *out,
		      struct error *err)
{
	struct batch *batch = feed_batch(feed, index);

	*batch = (struct batch){ .entered = when };
	if (index >= feed->end)
		return 0;
	memset(feed_spent(feed, index), 0, feed->group_count * sizeof(struct spending));
	return workload_step(feed->workload, feed->rank, index, &batch->step, err)
		       ?: feed_deal(feed, index, out, err);
}

static void feed_choose_counted(struct feed *feed, uint64_t first, uint64_t end)
{
	bool shared = feed->shape.loader == LOADER_SHARED;
	uint32_t wave = shared ? 1 : max(feed->shape.workers, 1U);
	uint32_t opening = shared ? 1 : max(feed->shape.lead / wave, 1U) * wave;

	feed->first = feed->ended = first;
	feed->busy_batches = 0;
	feed->bytes = feed->opened_bytes = feed->timed_io_ns = 0;
	feed->timed_from_ns = MOMENT_MAX_NS;
	/* A worker's first batches hold its start-up, and are left out where there are enough. */
	opening = end - first >= 3ULL * opening ? opening : wave;
	feed->opened = feed->busy_from = first + (end - first >= 3ULL * opening ? opening : 0);
	/* A last wave that lacks some workers has more of the drive for each. */
	feed->busy_to = end - (end - first > wave ? (end - first) % wave : 0);
}

int feed_begin_epoch(struct feed *feed, uint64_t first, uint64_t end, uint64_t queued,
		     struct moment when, struct task_list *out, struct error *err)
{
	int rc = 0;

	feed->taken = feed->asked = first;
	feed->end = end;
	feed->window = min(max(feed_most_lead(feed), 1U), end - first);
	feed->unended = min(feed->window + queued, end - first);
	if (feed->unended * max(feed->group_count, 1U) > FEED_MAX_HELD)
		return feed_too_large(feed, err);
	free(feed->batches);
	free(feed->spent);
	feed->batches = calloc(feed->window, sizeof(*feed->batches));
	feed->spent = calloc(feed->unended * max(feed->group_count, 1U), sizeof(*feed->spent));
	if (!feed->batches || !feed->spent)
		return fail_memory(err);
	feed->rounds.count = feed->spare_rounds = 0;
	memset(feed->workers, 0, feed->worker_count * sizeof(*feed->workers));
	memset(feed->groups, 0, feed->group_count * sizeof(*feed->groups));
	feed_choose_counted(feed, first, end);
	/* A round with a short lead looks for its release beyond its own batch. */
	for (uint32_t i = 0; i < feed->window; i++)
		feed->batches[i].entered = when;
	for (uint32_t i = 0; i < feed->window && !rc; i++)
		rc = feed_enter(feed, first + i, when, out, err);
	return rc;
}

const struct batch *feed_ask(struct feed *feed, struct moment when, struct task_list *out)
{
	struct batch *batch = feed_batch(feed, feed->taken);

	if (feed->asked == feed->taken) {
		feed->asked++;
		feed->asked_at = when;
		feed_wake(feed, batch->awaits_asking, out);
		/* With nothing to read, a batch is there as early as the rank's batches may be. */
		if (!batch->step.parts)
			batch->built = feed->shape.lead
					       ? feed_released(feed, feed->taken, feed->shape.lead)
					       : when;
	}
	return batch->rounds ? NULL : batch;
}

int feed_take(struct feed *feed, struct moment when, struct task_list *out, struct error *err)
{
	uint32_t waiting = feed_batch(feed, feed->taken)->awaits_taking;
	int rc = feed_enter(feed, feed->taken++ + feed->window, when, out, err);

	if (!rc)
		feed_wake(feed, waiting, out);
	return rc;
}

static double busy_io_ns(struct moment busy)
{
	return (double)(busy.on[TIMELINE_PUNCTUAL] - busy.on[TIMELINE_PERFECT]);
}

/* A round's I/O is taken to be spread evenly over it. */
static void feed_spend(const struct feed *feed, const struct worker *worker, struct spending *spent)
{
	struct moment busy = moment_minus(worker->free, worker->started);
	int64_t timed_ns =
		min(worker->free.on[TIMELINE_REAL] - feed->timed_from_ns, busy.on[TIMELINE_REAL]);

	spent->busy = moment_plus(spent->busy, busy);
	if (timed_ns > 0)
		spent->timed_io_ns +=
			busy_io_ns(busy) * (double)timed_ns / (double)busy.on[TIMELINE_REAL];
}

static uint32_t feed_lane_worker(const struct feed *feed, uint32_t lane)
{
	uint32_t at = lane - feed->first_lane;
	uint32_t turn_takers = min(at / feed->lanes_per_worker, feed->turn_takers);

	return turn_takers < feed->turn_takers ? turn_takers
					       : at - turn_takers * (feed->lanes_per_worker - 1);
}

struct moment feed_started(const struct feed *feed, uint32_t lane)
{
	return feed->workers[feed_lane_worker(feed, lane)].started;
}

void feed_finish_part(struct feed *feed, uint32_t lane, struct moment span, uint64_t read_bytes,
		      struct task_list *out)
{
	uint32_t index = feed_lane_worker(feed, lane);
	struct worker *worker = &feed->workers[index];
	uint32_t link = worker->head;
	struct round *round = feed_round(feed, link);
	struct batch *batch = feed_batch(feed, round->step);
	struct spending *spent = &feed_spent(feed, round->step)[feed_group(feed, index)];

	worker->free = moment_later(worker->free, moment_plus(worker->started, span));
	spent->bytes += (double)read_bytes;
	if (--worker->parts_left)
		return;
	batch->built = moment_later(batch->built, worker->free);
	batch->rounds--;
	feed_spend(feed, worker, spent);
	round->step++;
	if (!--round->steps) {
		worker->head = round->next;
		round->next = feed->spare_rounds;
		feed->spare_rounds = link;
	}
	if (worker->head)
		feed_employ(feed, index, out);
}

void feed_count(struct feed *feed, uint64_t index, int64_t ended_ns, bool checkpoint)
{
	bool counts = index >= feed->busy_from && index < feed->busy_to;

	feed->ended = index + 1;
	feed->timed_from_ns = min(feed->timed_from_ns, ended_ns);
	feed->busy_batches += counts;
	for (uint32_t i = 0; i < feed->group_count; i++) {
		const struct spending *spent = &feed_spent(feed, index)[i];
		struct group *group = &feed->groups[i];

		if (counts)
			group->busy = moment_plus(group->busy, spent->busy);
		group->io_ns += busy_io_ns(spent->busy);
		feed->timed_io_ns += spent->timed_io_ns;
		feed->bytes += spent->bytes;
		feed->opened_bytes +=
			index >= feed->opened && index < feed->busy_to ? spent->bytes : 0;
	}
	/* The next ones share the drive with it, in time that utilization leaves out. */
	if (checkpoint)
		feed->busy_from = max(feed->busy_from, index + 1 + feed->shape.lead);
}

static struct load group_load(const struct feed *feed, uint32_t index)
{
	const struct group *group = &feed->groups[index];
	int64_t turns = (int64_t)(feed->busy_batches * group->employed);
	bool serial = feed->shape.loader == LOADER_TRAINER ? index <= feed->shape.more_loaders
							   : !feed_most_lead(feed);
	struct load load = { .all_io_ns = group->io_ns };

	for (int t = 0; t < TIMELINES && turns; t++)
		load.period.on[t] = group->busy.on[t] / turns;
	load.io_ns = group->io_ns / fmax((double)(feed->ended - feed->first) * group->employed, 1);
	load.loaded_ns = (double)load.period.on[TIMELINE_REAL] + load.io_ns;
	load.serial_io_ns = serial ? load.io_ns : 0;
	return load;
}

void feed_add_load(const struct feed *feed, struct load *load)
{
	uint64_t opened_to = min(feed->busy_to, feed->ended);
	double step_bytes = feed->bytes / fmax((double)(feed->ended - feed->first), 1);

	for (uint32_t i = 0; i < feed->group_count; i++) {
		struct load part = group_load(feed, i);

		load_merge(load, &part);
	}
	load->step_bytes += step_bytes;
	if (opened_to > feed->opened)
		load->period_step_bytes += feed->opened_bytes / (double)(opened_to - feed->opened);
	load->timed_io_ns += feed->timed_io_ns;
}

void feed_free(struct feed *feed)
{
	free(feed->batches);
	vector_free(&feed->rounds);
	free(feed->spent);
	free(feed->workers);
	free(feed->groups);
}
