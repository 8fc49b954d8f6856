/* Gives a rank's batches to its workers, no further ahead than the job's prefetch allowed. */
#include "feed.h"

static uint32_t feed_slots(const struct feed *feed)
{
	return max(feed->shape.lead, 1U);
}

static struct batch *feed_batch(const struct feed *feed, uint64_t index)
{
	return &feed->batches[index % feed_slots(feed)];
}

static bool feed_is_shared(const struct feed *feed)
{
	return feed->shape.loader == LOADER_SHARED;
}

static uint32_t lanes_per_worker(const struct workload_rank *shape)
{
	return shape->loader == LOADER_SHARED ? 1 : max(shape->max_parts, 1U);
}

uint64_t feed_lanes(const struct workload *workload, uint32_t rank)
{
	struct workload_rank shape;

	workload_rank(workload, rank, &shape);
	return (uint64_t)shape.workers * lanes_per_worker(&shape);
}

bool feed_init(struct feed *feed, const struct workload *workload, uint32_t rank, uint64_t *lanes)
{
	*feed = (struct feed){ .workload = workload, .rank = rank, .first_lane = *lanes };
	workload_rank(workload, rank, &feed->shape);
	feed->lanes_per_worker = lanes_per_worker(&feed->shape);
	*lanes += (uint64_t)feed->shape.workers * feed->lanes_per_worker;
	feed->batches = calloc(feed_slots(feed), sizeof(*feed->batches));
	feed->workers = calloc(feed->shape.workers, sizeof(*feed->workers));
	return feed->batches && feed->workers;
}

void feed_begin_epoch(struct feed *feed, uint64_t first, uint64_t end)
{
	uint32_t wave = feed_is_shared(feed) ? 1 : feed->shape.workers;
	uint32_t opening = feed_is_shared(feed) ? 1 : max(feed->shape.lead / wave, 1U) * wave;

	feed->first = feed->released = first;
	feed->busy = (struct moment){ 0 };
	feed->busy_batches = feed->employed = 0;
	/* A worker's first batches hold its start-up, and are left out where there are enough. */
	opening = end - first >= 3ULL * opening ? opening : wave;
	feed->busy_from = first + (end - first >= 3ULL * opening ? opening : 0);
	/* A last wave that lacks some workers has more of the drive for each. */
	feed->busy_to = end - (end - first > wave ? (end - first) % wave : 0);
	for (uint32_t i = 0; i < feed->shape.workers; i++)
		feed->workers[i] = (struct worker){ .next = first };
}

/* Starts an idle worker on its next batch, if that has been released. */
static void feed_employ(struct feed *feed, uint32_t index, struct task_list *out)
{
	struct worker *worker = &feed->workers[index];
	bool shared = feed_is_shared(feed);
	const struct batch *batch;

	if (worker->parts_left)
		return;
	/* Batches that have left the ring were built, so none of them is this worker's. */
	if (feed->released - worker->next > feed_slots(feed))
		worker->next = feed->released - feed_slots(feed);
	while (worker->next < feed->released && !shared &&
	       feed_batch(feed, worker->next)->step.worker != index)
		worker->next++;
	if (worker->next == feed->released)
		return;
	batch = feed_batch(feed, worker->next);
	feed->employed += !worker->employed;
	worker->employed = true;
	worker->started = worker->free = moment_later(worker->free, batch->released);
	worker->parts_left = shared ? 1 : batch->step.parts;
	for (uint32_t part = 0; part < worker->parts_left; part++)
		out->tasks.items[out->tasks.count++] = (struct task){
			.lane = feed->first_lane + index * feed->lanes_per_worker + part,
			.rank = feed->rank,
			.part = shared ? index : part,
			.step = worker->next,
			.start_ns = worker->started.on[TIMELINE_REAL],
		};
}

int feed_release(struct feed *feed, struct moment when, struct task_list *out, struct error *err)
{
	struct batch *batch = feed_batch(feed, feed->released);
	int rc = workload_step(feed->workload, feed->rank, feed->released, &batch->step, err);

	if (rc)
		return rc;
	feed->released++;
	batch->released = batch->built = when;
	batch->busy = (struct moment){ 0 };
	if (feed_is_shared(feed)) {
		batch->builders = feed->shape.workers;
		for (uint32_t i = 0; i < feed->shape.workers; i++)
			feed_employ(feed, i, out);
		return 0;
	}
	if (batch->step.worker >= feed->shape.workers || !batch->step.parts ||
	    batch->step.parts > feed->lanes_per_worker)
		return fail(err, EPROTO, "a batch of rank %u does not fit that rank's loader",
			    feed->rank);
	batch->builders = 1;
	feed_employ(feed, batch->step.worker, out);
	return 0;
}

void feed_finish_part(struct feed *feed, uint32_t lane, struct moment span, struct task_list *out)
{
	uint32_t index = (lane - feed->first_lane) / feed->lanes_per_worker;
	struct worker *worker = &feed->workers[index];
	struct batch *batch = feed_batch(feed, worker->next);

	worker->free = moment_later(worker->free, moment_plus(worker->started, span));
	if (--worker->parts_left)
		return;
	batch->built = moment_later(batch->built, worker->free);
	batch->builders--;
	batch->busy = moment_plus(batch->busy, moment_minus(worker->free, worker->started));
	worker->next++;
	feed_employ(feed, index, out);
}

void feed_count(struct feed *feed, uint64_t index, struct moment busy, bool checkpoint)
{
	if (index >= feed->busy_from && index < feed->busy_to) {
		feed->busy = moment_plus(feed->busy, busy);
		feed->busy_batches++;
	}
	/* The next ones share the drive with it, in time that utilization leaves out. */
	if (checkpoint)
		feed->busy_from = max(feed->busy_from, index + 1 + feed->shape.lead);
}

const struct batch *feed_built(const struct feed *feed, uint64_t index)
{
	if (index >= feed->released || feed_batch(feed, index)->builders)
		return NULL;
	return feed_batch(feed, index);
}

struct moment feed_period(const struct feed *feed)
{
	struct moment period = { 0 };

	for (int i = 0; i < TIMELINES && feed->busy_batches; i++)
		period.on[i] = feed->busy.on[i] / (int64_t)(feed->busy_batches * feed->employed);
	return period;
}

void feed_free(struct feed *feed)
{
	free(feed->batches);
	free(feed->workers);
}
