/* The ranks of a replay: taking batches, computing, meeting at the barrier and checkpointing. */
#include "pipeline.h"

#include <math.h>

#include "feed.h"

/* Far above a real host's; it keeps a stranger's trace from taking all memory. */
#define PIPELINE_MAX_LANES (1U << 22)
/* One that comes after the start-up. */
#define USUAL_STEP 16U

/* A step that a trainer has handed to its accelerator. */
struct queued_step {
	struct moment taken, compute;
	int64_t snapshot_ns;
	uint64_t bytes;
	uint32_t samples;
	bool checkpoint, background_checkpoint, restores;
};

/* A rank's checkpoint: rounds of parts, each round side by side on the rank's last lanes. */
struct rank_save {
	uint64_t step;
	uint32_t next_part; /* the first of the next round, or 0 */
	uint32_t busy;	    /* lanes */
	bool background;    /* it is under way, and the trainer goes on */
	bool deferred;	/* it follows an epoch's last step, and is written beside the next epoch */
	bool outlasted; /* its epoch, so its end was written with no reads beside it */
	int64_t snapshot_ns;
	struct moment begun, written; /* the round; and the last part that has ended */
};

struct rank {
	struct feed feed;
	struct cores *cores; /* NULL where there are enough for all */
	uint32_t save_lane;  /* the first */
	uint64_t next;	     /* the batch that it takes next */
	uint64_t must_end;   /* it takes no more until this many steps have ended */
	struct moment staged, taken;
	struct rank_save save;
	struct queued_step *queue; /* a ring of pipeline.depth */
};

/* One step of all ranks together. */
struct joint_step {
	uint32_t arrived;
	struct moment resumed; /* after the barrier and any checkpoint */
};

struct pipeline {
	const struct workload *workload;
	struct compute_scale scale;
	struct share share;
	struct tally *tally, *own;
	struct rank *ranks; /* those that run here */
	uint32_t rank_count;
	struct cores *hosts; /* the cores of each that has too few */
	uint32_t host_count;
	uint32_t *lane_ranks;
	uint32_t lanes;
	size_t depth;
	struct joint_step *joint_steps; /* a ring of `depth` */
	struct task_list ready;
	uint64_t first, ended, end; /* steps of this epoch: those below `ended` are over */
	uint32_t checkpointing;	    /* ranks that the others wait for */
	uint32_t writing;	    /* and those with a checkpoint in the background */
	int64_t writing_from_ns;    /* when the first of those began */
	struct moment met, resumed; /* the last barrier, and when the accelerators were next free */
	bool held;		    /* all ranks wait for a checkpoint, and meet again after it */
	bool barrier_open, barrier_due; /* with the other hosts; and it is yet to be handed out */
	struct barrier barrier, own_barrier;
};

static const struct queued_step *pipeline_queued(const struct pipeline *pipeline,
						 const struct rank *rank)
{
	return &rank->queue[pipeline->ended % pipeline->depth];
}

/* Checkpoints: who waits for whom, and the rounds of their writers. */

static bool step_saves(const struct queued_step *step)
{
	return step->checkpoint || step->background_checkpoint;
}

/* Whether a checkpoint after the next step has to wait for one that is still being written. */
static bool saves_await_writer(const struct pipeline *pipeline)
{
	for (uint32_t i = 0; i < pipeline->rank_count && pipeline->writing; i++)
		if (pipeline->ranks[i].save.background &&
		    step_saves(pipeline_queued(pipeline, &pipeline->ranks[i])))
			return true;
	return false;
}

/* Adds to a barrier the checkpoint, if any, that follows a rank's next step. */
static void save_announce(const struct pipeline *pipeline, const struct rank *rank,
			  struct barrier *barrier)
{
	const struct queued_step *step = pipeline_queued(pipeline, rank);

	if (rank->save.background ||
	    rank->save.written.on[TIMELINE_REAL] > pipeline->resumed.on[TIMELINE_REAL])
		*(rank->save.outlasted ? &barrier->outcome.spared_save
				       : &barrier->outcome.beside_save) = true;
	if (!step_saves(step))
		return;
	barrier->saves = true;
	barrier->holds |= step->checkpoint;
	barrier->outcome.restores |= step->restores;
	barrier->written = moment_later(barrier->written, rank->save.written);
	barrier->snapshot_ns = max(barrier->snapshot_ns, step->snapshot_ns);
}

static int save_start_round(struct pipeline *pipeline, struct rank *rank, struct error *err)
{
	struct rank_save *save = &rank->save;
	struct cursor cursor;

	save->begun = save->written;
	do {
		int rc = workload_open(pipeline->workload, rank->feed.rank, save->step,
				       save->next_part, &cursor, err);

		if (rc)
			return rc;
		pipeline->ready.tasks.items[pipeline->ready.tasks.count++] = (struct task){
			rank->save_lane + save->busy++,
			rank->feed.rank,
			save->next_part,
			save->step,
			save->begun.on[TIMELINE_REAL],
		};
		save->next_part = cursor.next_part;
	} while (cursor.next_beside && save->busy < pipeline->workload->chain_lanes);
	return 0;
}

static int save_start(struct pipeline *pipeline, struct rank *rank, struct error *err)
{
	rank->save.deferred = false;
	if (!rank->save.background)
		pipeline->checkpointing++;
	else if (!pipeline->writing++)
		pipeline->writing_from_ns =
			pipeline->resumed.on[TIMELINE_REAL] - rank->save.snapshot_ns;
	return save_start_round(pipeline, rank, err);
}

/* Starts those checkpoints, once the ranks have met. */
static int saves_start(struct pipeline *pipeline, struct error *err)
{
	int rc = 0;

	for (uint32_t i = 0; i < pipeline->rank_count && !rc; i++) {
		struct rank *rank = &pipeline->ranks[i];
		const struct queued_step *step = pipeline_queued(pipeline, rank);
		struct moment begun;

		if (!step_saves(step))
			continue;
		begun = moment_later(rank->save.written, pipeline->met);
		rank->save =
			(struct rank_save){ pipeline->ended, PART_CHECKPOINT,
					    .background = !step->checkpoint,
					    .written = moment_after(begun, step->snapshot_ns) };
		rank->save.snapshot_ns = step->snapshot_ns;
		rank->save.deferred = !step->checkpoint && pipeline->ended + 1 == pipeline->end &&
				      pipeline->end < pipeline->workload->steps;
		if (!rank->save.deferred)
			rc = save_start(pipeline, rank, err);
	}
	return rc;
}

/* One of a rank's lanes has ended its part, which took `span`. */
static int save_finish_part(struct pipeline *pipeline, struct rank *rank, struct moment span,
			    struct error *err)
{
	struct rank_save *save = &rank->save;

	save->written = moment_later(save->written, moment_plus(save->begun, span));
	if (--save->busy)
		return 0;
	if (save->next_part)
		return save_start_round(pipeline, rank, err);
	if (!save->background) {
		pipeline->resumed = moment_later(pipeline->resumed, save->written);
		pipeline->checkpointing--;
	} else if (!--pipeline->writing) {
		pipeline->tally->background_writes++;
		pipeline->tally->background_ns +=
			(double)max(save->written.on[TIMELINE_REAL] - pipeline->writing_from_ns, 0);
	}
	save->background = false;
	return 0;
}

/* Steps: taking batches, computing, and meeting at the barrier. */

static struct joint_step *pipeline_joint(const struct pipeline *pipeline, uint64_t step)
{
	return &pipeline->joint_steps[step % pipeline->depth];
}

/*
 * The most that a step gains from a loader that the drive holds back: what it waited for the drive,
 * and no more than lets it end as soon as with a perfect one. A queue of steps hides all that.
 */
static struct moment rank_drive_wait(const struct rank *rank, struct moment asked)
{
	struct moment waited = moment_minus(moment_later(rank->staged, asked), asked), wait = { 0 };

	for (int i = 0; i < TIMELINES && !rank->feed.shape.run_ahead; i++) {
		int64_t ns = waited.on[i] - waited.on[TIMELINE_PERFECT];

		/* The fastest accelerator is the low end, and this run may not show its waits. */
		if (i == TIMELINE_FASTEST)
			ns = MOMENT_MAX_NS;
		else if (i != TIMELINE_SLOWEST)
			ns = min(ns, rank->taken.on[i] - rank->taken.on[TIMELINE_PERFECT]);
		wait.on[i] = max(ns, 0);
	}
	return wait;
}

static struct moment pipeline_compute(const struct pipeline *pipeline, const struct step *step,
				      struct moment drive_wait)
{
	const struct compute_scale *scale = &pipeline->scale;
	struct moment span = { 0 };

	for (int i = 0; i < TIMELINES && pipeline->workload->pace == PACE_CLOSED; i++) {
		double speedup = i == TIMELINE_SLOWEST	 ? scale->least_speedup
				 : i == TIMELINE_FASTEST ? scale->greatest_speedup
							 : scale->speedup;
		double ns = (double)(scale->step_ns ? scale->step_ns : step->compute_ns) / speedup;

		if (!scale->step_ns)
			ns -= fmin(ns * step->contended_share, (double)drive_wait.on[i]);
		span.on[i] = llround(fmin(ns, MOMENT_MAX_NS));
	}
	return span;
}

/* How long before the end of the step that it waits for a trainer goes on. */
static struct moment pipeline_share_of_step(const struct pipeline *pipeline,
					    const struct rank *rank)
{
	const struct queued_step *step = &rank->queue[(rank->must_end - 1) % pipeline->depth];
	double share = step->checkpoint ? 0 : fmod(rank->feed.shape.run_ahead, 1);
	struct moment span = { 0 };

	for (int i = 0; share && i < TIMELINES; i++)
		span.on[i] = (int64_t)(share * (double)step->compute.on[i]);
	return span;
}

/* Lets a rank take every batch that it can. */
static int pipeline_take(struct pipeline *pipeline, struct rank *rank, struct error *err)
{
	struct feed *feed = &rank->feed;
	int rc = 0;

	while (!rc && rank->next < pipeline->end && rank->must_end <= pipeline->ended) {
		struct moment asked = rank->taken, refilled;
		const struct batch *batch;
		const struct step *step;

		if (rank->must_end > pipeline->first)
			asked = moment_later(
				asked,
				moment_minus(pipeline_joint(pipeline, rank->must_end - 1)->resumed,
					     pipeline_share_of_step(pipeline, rank)));
		batch = feed_ask(feed, asked, &pipeline->ready);
		if (!batch)
			break;
		step = &batch->step;
		rank->staged =
			moment_later(rank->staged, moment_after(batch->built, step->deliver_ns));
		rank->staged = moment_after(rank->staged, step->stage_ns);
		rank->taken = moment_after(moment_later(asked, rank->staged), step->host_ns);
		refilled = rank->taken;
		rank->taken = moment_after(rank->taken, step->tidy_ns);
		rank->queue[rank->next % pipeline->depth] = (struct queued_step){
			rank->taken,
			pipeline_compute(pipeline, step, rank_drive_wait(rank, asked)),
			step->snapshot_ns,
			step->bytes,
			step->samples,
			step->checkpoint,
			step->background_checkpoint,
			step->restores,
		};
		pipeline_joint(pipeline, rank->next++)->arrived++;
		if (step->checkpoint)
			rank->must_end = rank->next;
		else if (rank->next > rank->must_end + (uint64_t)feed->shape.run_ahead)
			rank->must_end = rank->next - (uint64_t)feed->shape.run_ahead;
		rc = feed_take(feed, refilled, &pipeline->ready, err);
	}
	return rc;
}

/* All ranks here have their batches for the next step: they compute, and come to the barrier. */
static int pipeline_arrive(struct pipeline *pipeline, struct error *err)
{
	struct barrier *own = &pipeline->own_barrier, *all = &pipeline->barrier;

	*own = *all = (struct barrier){ .met = pipeline->resumed, .outcome.samples_known = true };
	for (uint32_t i = 0; i < pipeline->rank_count; i++) {
		const struct rank *rank = &pipeline->ranks[i];
		const struct queued_step *step = pipeline_queued(pipeline, rank);
		struct barrier *barrier = share_has(pipeline->share, rank->feed.rank) ? own : all;
		struct moment begun = moment_later(step->taken, pipeline->resumed);
		struct moment compute = step->compute;

		if (rank->cores &&
		    !cores_add_step(rank->cores, begun.on[TIMELINE_REAL], compute.on[TIMELINE_REAL],
				    workload_trainer_cores(pipeline->workload)))
			return fail_memory(err);
		barrier_add(barrier, pipeline->resumed, begun, compute);
		barrier->outcome.bytes += step->bytes;
		barrier->outcome.samples += step->samples;
		barrier->outcome.samples_known &= step->samples != 0;
		save_announce(pipeline, rank, barrier);
	}
	barrier_merge(all, own);
	return 0;
}

/* All hosts' ranks have met: after a step, or after the checkpoint that held them. */
static int pipeline_meet(struct pipeline *pipeline, const struct barrier *barrier,
			 struct error *err)
{
	uint32_t ranks = pipeline->workload->ranks, own_ranks = share_ranks(pipeline->share, ranks);
	struct moment span = moment_minus(barrier->met, pipeline->resumed);
	bool background = !pipeline->held;
	int64_t held_ns;
	int rc = 0;

	pipeline->resumed =
		moment_after(moment_later(barrier->met, barrier->written), barrier->snapshot_ns);
	if (!pipeline->held) {
		barrier_tally(barrier, ranks, span, pipeline->tally);
		barrier_tally(&pipeline->own_barrier, max(own_ranks, 1U), span, pipeline->own);
		pipeline->met = barrier->met;
		pipeline_joint(pipeline, pipeline->ended)->arrived = 0;
		for (uint32_t i = 0; i < pipeline->rank_count; i++)
			feed_count(&pipeline->ranks[i].feed, pipeline->ended,
				   barrier->met.on[TIMELINE_REAL], barrier->holds);
		rc = saves_start(pipeline, err);
	}
	pipeline->held = barrier->holds;
	if (rc || pipeline->held)
		return rc;
	held_ns = pipeline->resumed.on[TIMELINE_REAL] - pipeline->met.on[TIMELINE_REAL];
	if (barrier->saves) {
		tally_checkpoint(pipeline->tally, held_ns, background, barrier->snapshot_ns);
		tally_checkpoint(pipeline->own, held_ns, background, barrier->snapshot_ns);
	}
	pipeline_joint(pipeline, pipeline->ended++)->resumed = pipeline->resumed;
	for (uint32_t i = 0; i < pipeline->rank_count && !rc; i++)
		rc = pipeline_take(pipeline, &pipeline->ranks[i], err);
	return rc;
}

/* Ends every step for which all ranks have their batches, or leaves it to a barrier of hosts. */
static int pipeline_advance(struct pipeline *pipeline, struct error *err)
{
	int rc = 0;

	while (!rc && !pipeline->barrier_open && !pipeline->checkpointing &&
	       pipeline->ended < pipeline->end) {
		if (pipeline->held)
			pipeline->barrier = (struct barrier){ pipeline->resumed, .saves = true };
		else if (pipeline_joint(pipeline, pipeline->ended)->arrived ==
				 pipeline->rank_count &&
			 !saves_await_writer(pipeline))
			rc = pipeline_arrive(pipeline, err);
		else
			break;
		if (rc)
			break;
		if (share_is_part(pipeline->share))
			pipeline->barrier_open = pipeline->barrier_due = true;
		else
			rc = pipeline_meet(pipeline, &pipeline->barrier, err);
	}
	return rc;
}

bool pipeline_next_barrier(struct pipeline *pipeline, struct barrier *barrier)
{
	if (!pipeline->barrier_due)
		return false;
	pipeline->barrier_due = false;
	*barrier = pipeline->barrier;
	return true;
}

int pipeline_finish_barrier(struct pipeline *pipeline, const struct barrier *barrier,
			    struct error *err)
{
	pipeline->barrier_open = false;
	return pipeline_meet(pipeline, barrier, err) ?: pipeline_advance(pipeline, err);
}

struct load pipeline_load(const struct pipeline *pipeline)
{
	struct load load = { 0 };

	for (uint32_t i = 0; i < pipeline->rank_count; i++)
		if (share_has(pipeline->share, pipeline->ranks[i].feed.rank))
			feed_add_load(&pipeline->ranks[i].feed, &load);
	return load;
}

void pipeline_cut_save(struct pipeline *pipeline, int64_t ran_ns)
{
	struct tally *tally = pipeline->tally;
	double held_ns = 0, writing_ns = 0;

	if (pipeline->writing)
		writing_ns = (double)(ran_ns - pipeline->writing_from_ns);
	if (pipeline->held) {
		held_ns = (double)(ran_ns - pipeline->met.on[TIMELINE_REAL]);
	} else if (pipeline->writing && pipeline->ended < pipeline->end) {
		bool fed =
			pipeline_joint(pipeline, pipeline->ended)->arrived == pipeline->rank_count;

		/* The step under way waits for the writer to end, or for reads beside it. */
		held_ns = (double)(ran_ns - pipeline->resumed.on[TIMELINE_REAL]) -
			  tally->all.compute_ns[TIMELINE_REAL] / (double)tally->all.steps;
		tally->cut_starved_ns = fed ? 0 : fmax(held_ns, 0);
	}
	tally->cut_held_ns = pipeline->own->cut_held_ns = fmax(held_ns, 0);
	tally->cut_writing_ns = fmax(tally->cut_held_ns, writing_ns);
}

void pipeline_end_epoch(struct pipeline *pipeline, const struct load *load)
{
	tally_end_epoch(pipeline->tally, load, pipeline->workload->unreplayed_share);
	tally_end_epoch(pipeline->own, load, pipeline->workload->unreplayed_share);
}

static int pipeline_begin_rank(struct pipeline *pipeline, struct rank *rank, struct error *err)
{
	struct feed *feed = &rank->feed;
	struct step step;
	int rc = workload_step(pipeline->workload, feed->rank, pipeline->first, &step, err);

	if (!rc && rank->save.deferred)
		rc = save_start(pipeline, rank, err);
	if (rc)
		return rc;
	rank->next = rank->must_end = pipeline->first;
	rank->staged = moment_after((struct moment){ 0 }, step.pause_ns);
	rank->taken = moment_after(rank->staged, step.head_start_ns);
	return feed_begin_epoch(feed, pipeline->first, pipeline->end, pipeline->depth, rank->staged,
				&pipeline->ready, err)
		       ?: pipeline_take(pipeline, rank, err);
}

int pipeline_begin_epoch(struct pipeline *pipeline, struct error *err)
{
	const struct workload *workload = pipeline->workload;
	struct workload_rank shape;
	uint32_t wave;
	int rc = 0;

	if (pipeline->end == workload->steps)
		return 0;
	pipeline->first = pipeline->end++;
	for (struct step step; pipeline->end < workload->steps; pipeline->end++) {
		rc = workload_step(workload, 0, pipeline->end, &step, err);
		if (rc || step.starts_epoch)
			break;
	}
	/* A checkpoint that outlasted the last epoch still holds the next one for that long. */
	for (uint32_t i = 0; i < pipeline->rank_count; i++) {
		struct rank_save *save = &pipeline->ranks[i].save;

		save->outlasted = !save->deferred;
		save->written = moment_later(moment_minus(save->written, pipeline->resumed),
					     (struct moment){ 0 });
	}
	pipeline->resumed = (struct moment){ 0 };
	for (uint32_t i = 0; i < pipeline->host_count; i++)
		if (!cores_begin_epoch(&pipeline->hosts[i]))
			return fail_memory(err);
	workload_rank(workload, 0, &shape);
	wave = shape.loader == LOADER_WORKERS ? max(shape.workers, 1U) : 1;
	tally_begin_epoch(pipeline->tally, pipeline->end - pipeline->first, shape.lead, wave);
	tally_begin_epoch(pipeline->own, pipeline->end - pipeline->first, shape.lead, wave);
	for (uint32_t i = 0; i < pipeline->rank_count && !rc; i++)
		rc = pipeline_begin_rank(pipeline, &pipeline->ranks[i], err);
	/* A host without ranks is at the first barrier already. */
	rc = rc ?: pipeline_advance(pipeline, err);
	return rc ? rc : 1;
}

bool pipeline_next_task(struct pipeline *pipeline, struct task *task)
{
	if (!pipeline->ready.tasks.count)
		return false;
	*task = pipeline->ready.tasks.items[--pipeline->ready.tasks.count];
	task->cores = pipeline->ranks[pipeline->lane_ranks[task->lane]].cores;
	return true;
}

/* With a perfect drive, lanes would meet on the cores more often, but end no later. */
static int64_t rank_perfect_ns(const struct rank *rank, uint32_t lane, const struct effort *effort)
{
	struct moment started = feed_started(&rank->feed, lane);
	int64_t start_ns = started.on[TIMELINE_PERFECT];
	int64_t end_ns = moment_sum(started.on[TIMELINE_PUNCTUAL],
				    moment_sum(effort->think_ns, effort->io_ns));

	end_ns = min(cores_perfect_end_ns(rank->cores, start_ns, effort->work_ns), end_ns);
	return max(end_ns - start_ns, effort->think_ns);
}

int pipeline_finish_task(struct pipeline *pipeline, uint32_t lane, const struct effort *effort,
			 struct error *err)
{
	struct rank *rank = &pipeline->ranks[pipeline->lane_ranks[lane]];
	int64_t punctual_ns = moment_sum(effort->think_ns, effort->io_ns);
	struct moment span =
		moment_after((struct moment){ 0 }, moment_sum(punctual_ns, effort->late_ns));
	int rc = 0;

	span.on[TIMELINE_PUNCTUAL] = punctual_ns;
	span.on[TIMELINE_PERFECT] = effort->think_ns;
	pipeline->tally->behind_ns = max(pipeline->tally->behind_ns, effort->behind_ns);
	if (lane >= rank->save_lane) {
		rc = save_finish_part(pipeline, rank, span, err);
	} else {
		if (rank->cores)
			span.on[TIMELINE_PERFECT] = rank_perfect_ns(rank, lane, effort);
		pipeline->tally->think_ns += (double)effort->think_ns;
		pipeline->tally->network_ns += effort->network_ns;
		pipeline->tally->work_ns += (double)effort->work_ns;
		pipeline->tally->core_wait_ns += (double)effort->core_wait_ns;
		pipeline->tally->captured_core_wait_ns += effort->captured_core_wait_ns;
		feed_finish_part(&rank->feed, lane, span, effort->read_bytes, &pipeline->ready);
		rc = pipeline_take(pipeline, rank, err);
	}
	return rc ? rc : pipeline_advance(pipeline, err);
}

int64_t pipeline_epoch_end_ns(const struct pipeline *pipeline)
{
	if (pipeline->ended < pipeline->end || pipeline->writing)
		return -1;
	return pipeline->resumed.on[TIMELINE_REAL];
}

uint64_t pipeline_steps_ended(const struct pipeline *pipeline)
{
	return pipeline->ended;
}

/* Laying out the ranks and lanes, and freeing them. */

static int pipeline_build(struct pipeline *pipeline, struct error *err)
{
	const struct workload *workload = pipeline->workload;
	struct share run = pipeline->share.whole ? (struct share){ 0, 1 } : pipeline->share;
	uint32_t ranks = share_ranks(run, workload->ranks);
	uint64_t lanes = !ranks; /* an engine needs one */
	uint32_t save_lanes = max(workload->chain_lanes, 1U);
	uint64_t wanted = (uint64_t)ranks * save_lanes;
	uint32_t run_ahead = 0;

	for (uint32_t i = 0; i < ranks; i++) {
		struct workload_rank shape;

		workload_rank(workload, run.host + i * run.hosts, &shape);
		wanted += rank_lanes(&shape);
	}
	if (wanted > PIPELINE_MAX_LANES)
		return fail(err, E2BIG,
			    "the workload has more than %u threads that do I/O, the limit; give a "
			    "smaller -n or --workers",
			    PIPELINE_MAX_LANES);
	pipeline->ranks = calloc(ranks + 1ULL, sizeof(*pipeline->ranks));
	if (!pipeline->ranks)
		return fail_memory(err);
	pipeline->rank_count = ranks;
	for (uint32_t i = 0; i < ranks; i++) {
		struct rank *rank = &pipeline->ranks[i];

		if (!feed_init(&rank->feed, workload, run.host + i * run.hosts, &lanes))
			return fail_memory(err);
		rank->save_lane = lanes;
		lanes += save_lanes;
		run_ahead = max(run_ahead, (uint32_t)rank->feed.shape.run_ahead);
	}
	pipeline->lanes = lanes;
	pipeline->depth = (size_t)run_ahead + 2;
	pipeline->lane_ranks = calloc(lanes, sizeof(*pipeline->lane_ranks));
	pipeline->joint_steps = calloc(pipeline->depth, sizeof(*pipeline->joint_steps));
	if (!pipeline->lane_ranks || !pipeline->joint_steps ||
	    !vector_reserve(&pipeline->ready.tasks, lanes))
		return fail_memory(err);
	for (uint32_t i = 0; i < ranks; i++) {
		struct rank *rank = &pipeline->ranks[i];

		rank->queue = calloc(pipeline->depth, sizeof(*rank->queue));
		if (!rank->queue)
			return fail_memory(err);
		for (uint32_t lane = rank->feed.first_lane; lane < rank->save_lane + save_lanes;
		     lane++)
			pipeline->lane_ranks[lane] = i;
	}
	return 0;
}

/* The ranks from `first` on, `stride` apart, share one host's cores. */
static bool pipeline_add_host(struct pipeline *pipeline, uint64_t first, uint64_t end,
			      uint32_t stride, int64_t step_ns)
{
	const struct cpu_use *cpu = &pipeline->workload->cpu;
	struct cores *cores = &pipeline->hosts[pipeline->host_count];
	double wanted = 0;

	for (uint64_t i = first; i < end; i += stride)
		wanted += (double)rank_lanes(&pipeline->ranks[i].feed.shape) * cpu->loader_load +
			  workload_trainer_cores(pipeline->workload);
	if (wanted <= cpu->cores)
		return true;
	for (uint64_t i = first; i < end; i += stride)
		pipeline->ranks[i].cores = cores;
	pipeline->host_count++;
	return cores_init(cores, fmin(cpu->cores, PIPELINE_MAX_LANES), cpu->loader_load, step_ns);
}

static int pipeline_share_cores(struct pipeline *pipeline, struct error *err)
{
	const struct workload *workload = pipeline->workload;
	uint32_t stride = pipeline->share.whole ? pipeline->share.hosts : 1;
	uint64_t ranks = pipeline->rank_count, span = (workload->cpu.ranks ?: ranks) * stride;
	struct step usual;
	int rc;

	if (!(workload->cpu.cores > 0) || !ranks)
		return 0;
	rc = workload_step(workload, 0, min(workload->steps / 2, USUAL_STEP), &usual, err);
	if (rc)
		return rc;
	pipeline->hosts = calloc((ranks / span + 1) * stride, sizeof(*pipeline->hosts));
	if (!pipeline->hosts)
		return fail_memory(err);
	for (uint64_t at = 0; at < ranks; at += span)
		for (uint32_t host = 0; host < stride; host++)
			if (!pipeline_add_host(pipeline, at + host, min(at + span, ranks), stride,
					       pipeline->scale.step_ns ?: usual.compute_ns))
				return fail_memory(err);
	return 0;
}

int pipeline_open(struct pipeline **out, const struct workload *workload,
		  const struct compute_scale *scale, struct share share, struct tally *tally,
		  struct tally *own, struct error *err)
{
	AUTO(pipeline_cleanup) struct pipeline *pipeline = calloc(1, sizeof(*pipeline));
	int rc;

	if (!pipeline)
		return fail_memory(err);
	if (!workload->ranks)
		return fail(err, EPROTO, "the workload has no ranks");
	*pipeline = (struct pipeline){ workload, *scale, share, tally, own };
	rc = pipeline_build(pipeline, err) ?: pipeline_share_cores(pipeline, err);
	if (!rc)
		*out = take_pointer(&pipeline);
	return rc;
}

uint32_t pipeline_ranks(const struct pipeline *pipeline)
{
	return pipeline->rank_count;
}

uint32_t pipeline_lanes(const struct pipeline *pipeline)
{
	return pipeline->lanes;
}

void pipeline_close(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	for (uint32_t i = 0; i < pipeline->rank_count; i++) {
		feed_free(&pipeline->ranks[i].feed);
		free(pipeline->ranks[i].queue);
	}
	for (uint32_t i = 0; i < pipeline->host_count; i++)
		cores_free(&pipeline->hosts[i]);
	free(pipeline->hosts);
	vector_free(&pipeline->ready.tasks);
	free(pipeline->ranks);
	free(pipeline->lane_ranks);
	free(pipeline->joint_steps);
	free(pipeline);
}
