/* A training loop over loaders of three kinds, and the events that each library gives of it. */
#include "probed_story.h"

#include "base/arith.h"
#include "base/clock.h"
#include "check.h"
#include "torch_story.h"

#define CALL_NS (10 * NS_PER_US)
#define DECODE_NS (300 * NS_PER_US)
#define FORK_NS (30 * NS_PER_MS)
#define SAMPLE_BYTES 100000
#define EVALUATION_BATCHES 5
#define QUEUE_DEPTH 2
/* Of a model's branches, and of a sample's frames. No batch is as large. */
#define PARTS 3

struct data_loader {
	enum reader reader;
	struct torch_job data;
	struct stage *workers;
	uint32_t taken;
	/* Of the thread. */
	uint32_t thread, built;
	int64_t free_ns, ready_ns[QUEUE_DEPTH + 1];
};

struct rank {
	struct story *story;
	struct probed_job *job;
	uint32_t trainer, autograd, peer;
	struct data_loader training, second, evaluation;
	int64_t ns;
	uint32_t step;
};

static int64_t thread_call(const struct rank *rank, uint32_t thread, int64_t ns, uint16_t flags,
			   uint32_t length)
{
	unsigned call = flags & FRAMEWORK_CALL_MASK;
	bool ends = call == FRAMEWORK_FETCH_END || call == FRAMEWORK_OPTIMIZER_END;
	bool range = call != FRAMEWORK_BACKWARD && call != FRAMEWORK_COLLATE;

	if (rank->job->probes == PROBES_ALL || !(rank->job->probes == PROBES_OLD ? range : ends))
		story_add(rank->story,
			  (struct event){ ns + CALL_NS, .length = length, .thread = thread,
					  .kind = EVENT_FRAMEWORK, .flags = flags });
	return ns + 2 * CALL_NS;
}

static void rank_call(struct rank *rank, uint16_t flags, uint32_t length)
{
	rank->ns = thread_call(rank, rank->trainer, rank->ns, flags, length);
}

static void rank_mark(struct rank *rank, enum mark mark)
{
	if (mark == MARK_EPOCH ? rank->job->marks_epochs : rank->job->marks)
		story_add(rank->story, (struct event){ rank->ns, .thread = rank->trainer,
						       .kind = EVENT_MARK, .flags = mark });
}

/* Gives when the wait is over. */
static int64_t thread_wait(const struct rank *rank, uint32_t thread, uint32_t waker,
			   int64_t from_ns, int64_t to_ns)
{
	if (to_ns <= from_ns)
		return from_ns;
	return story_add(rank->story,
			 (struct event){ from_ns, to_ns - from_ns, thread, to_ns - from_ns, 0,
					 thread, waker, EVENT_WAIT, WAIT_FUTEX });
}

static int64_t loader_build(struct data_loader *loader, const struct rank *rank, uint32_t thread,
			    int64_t ns)
{
	struct probed_job *job = rank->job;
	uint32_t size = loader->data.batch_size, first = loader->built++ * size;

	for (uint32_t i = first; i < first + size; i++) {
		ns = story_read(rank->story, thread, loader->data.first_file + i, 0, SAMPLE_BYTES,
				ns,
				job->read_ns + (int64_t)(random_next(&job->seed) % job->read_ns)) +
		     DECODE_NS;
		if (job->samples_stack)
			ns = thread_call(rank, thread, ns, FRAMEWORK_COLLATE, PARTS);
	}
	for (int field = 0; field < 2 && loader->data.stacks; field++)
		ns = thread_call(rank, thread, ns, FRAMEWORK_COLLATE, size);
	return ns;
}

/* The thread fills its queue, builds one more, and waits for room. */
static void loader_run_thread(struct data_loader *loader, const struct rank *rank)
{
	while (loader->built < min(loader->taken + QUEUE_DEPTH + 1, loader->data.steps)) {
		int64_t *ready_ns = &loader->ready_ns[loader->built % (QUEUE_DEPTH + 1)];

		*ready_ns = loader->free_ns =
			loader_build(loader, rank, loader->thread, loader->free_ns);
	}
}

static struct data_loader loader_of(const struct rank *rank, enum reader reader, const char *folder,
				    uint32_t batches, uint32_t batch_size)
{
	const struct probed_job *job = rank->job;
	struct data_loader loader = { reader,
				      { 2, 2, batch_size, batches, SAMPLE_BYTES, job->read_ns,
					DECODE_NS, CALL_NS, .stacks = !job->collates_otherwise,
					.seed = job->seed, .trainer = rank->trainer,
					.first_file = rank->story->files.count + 1 } };

	for (uint32_t i = 0; i < batches * batch_size; i++)
		story_file(rank->story, SAMPLE_BYTES, "/data/%s/%u.npz", folder,
			   loader.data.first_file + i);
	return loader;
}

static void loader_begin(struct data_loader *loader, struct rank *rank)
{
	loader->taken = loader->built = 0;
	rank->ns += CALL_NS;
	if (loader->reader == READS_BY_WORKERS) {
		loader->workers = torch_begin(rank->story, &loader->data, rank->ns += FORK_NS);
	} else if (loader->reader == READS_BY_THREAD) {
		loader->thread = story_thread(rank->story, rank->trainer, rank->trainer, rank->ns);
		loader->free_ns = rank->ns;
		loader_run_thread(loader, rank);
	}
}

static void loader_end(struct data_loader *loader, struct rank *rank)
{
	if (loader->workers)
		rank->ns = torch_end(take_pointer(&loader->workers), rank->ns) + CALL_NS;
}

static void loader_take_from_thread(struct data_loader *loader, struct rank *rank)
{
	rank->ns = thread_wait(rank, rank->trainer, loader->thread, rank->ns,
			       loader->ready_ns[loader->taken++ % (QUEUE_DEPTH + 1)]) +
		   CALL_NS;
	if (loader->taken + QUEUE_DEPTH <= loader->data.steps)
		loader->free_ns =
			thread_wait(rank, loader->thread, rank->trainer, loader->free_ns, rank->ns);
	loader_run_thread(loader, rank);
	rank->ns += CALL_NS;
}

/* Once it has no more, it makes the fetch that finds that out. */
static void loader_next(struct data_loader *loader, struct rank *rank)
{
	bool more = loader->taken < loader->data.steps;

	if (loader->reader == READS_BY_THREAD) {
		if (more)
			loader_take_from_thread(loader, rank);
		return;
	}
	if (loader->taken++ > loader->data.steps)
		return;
	rank_call(rank, FRAMEWORK_FETCH | (loader->workers ? FRAMEWORK_WORKERS : 0), 0);
	if (!more)
		loader_end(loader, rank);
	else if (loader->workers)
		rank->ns = torch_next(loader->workers, rank->ns);
	else
		rank->ns = loader_build(loader, rank, rank->trainer, rank->ns);
	rank_call(rank, FRAMEWORK_FETCH_END, 0);
}

static void rank_forward(struct rank *rank, int64_t duration_ns)
{
	rank->ns += duration_ns;
	if (rank->job->model_stacks)
		rank_call(rank, FRAMEWORK_COLLATE, PARTS);
}

static void rank_evaluate(struct rank *rank)
{
	loader_begin(&rank->evaluation, rank);
	for (int i = 0; i < EVALUATION_BATCHES; i++) {
		loader_next(&rank->evaluation, rank);
		rank_forward(rank, rank->job->compute_ns / 3);
	}
	if (!rank->job->knows_length)
		loader_next(&rank->evaluation, rank);
	loader_end(&rank->evaluation, rank);
	rank->job->evaluations++;
}

/* An attached capture may not know a GPU's nested passes for what they are. */
static void rank_backward(struct rank *rank, int64_t duration_ns)
{
	const struct probed_job *job = rank->job;
	uint16_t nested = job->on_gpu && job->attached_at ? 0 : FRAMEWORK_NESTED;

	if (rank->peer)
		thread_call(rank, rank->peer, rank->ns, FRAMEWORK_BACKWARD, 0);
	rank_call(rank, FRAMEWORK_BACKWARD, 0);
	for (int i = 0; job->nests && i < 3; i++)
		thread_call(rank, rank->autograd ?: rank->trainer, rank->ns + i * duration_ns / 4,
			    FRAMEWORK_BACKWARD | nested, 0);
	if (rank->autograd)
		thread_wait(rank, rank->trainer, rank->autograd, rank->ns, rank->ns + duration_ns);
	rank->ns += duration_ns;
}

static void rank_update(struct rank *rank)
{
	if (rank->job->hides_optimizer)
		return;
	rank_call(rank, FRAMEWORK_OPTIMIZER, 0);
	rank_call(rank, FRAMEWORK_OPTIMIZER_END, 0);
	rank_call(rank, FRAMEWORK_ZERO_GRAD, 0);
}

/* How many fetches the loop makes before one of an epoch's steps. */
static uint32_t job_fetches(const struct probed_job *job, uint32_t step)
{
	switch (job->order) {
	case ORDER_ALL_FIRST:
		return step % job->accumulated ? 0 : job->accumulated;
	case ORDER_AHEAD:
		return 1 + !step;
	case ORDER_AMID:
		return !step;
	case ORDER_LARGER:
		return 2;
	case ORDER_SMALLER:
		return step % 2 == 0;
	default:
		return 1;
	}
}

static void rank_step(struct rank *rank, uint32_t step)
{
	const struct probed_job *job = rank->job;
	int64_t third_ns = job->compute_ns / job->passes / 3;

	if (job->attached_at && ++rank->step == job->attached_at)
		rank->story->from_ns = rank->ns - third_ns / 2;
	for (uint32_t i = 0; i < job_fetches(job, step); i++)
		loader_next(&rank->training, rank);
	if (job->order == ORDER_ZIPPED)
		loader_next(&rank->second, rank);
	if (job->order == ORDER_LARGER || job->order == ORDER_SMALLER)
		rank_call(rank, FRAMEWORK_COLLATE, job->batch_size);
	rank_mark(rank, MARK_STEP_BEGIN);
	for (uint32_t pass = 0; pass < job->passes; pass++) {
		rank_forward(rank, third_ns);
		if (job->order == ORDER_AMID && !pass)
			loader_next(&rank->training, rank);
		rank_backward(rank, 2 * third_ns);
		if ((step + 1) % job->accumulated == 0 || step + 1 == job->steps)
			rank_update(rank);
	}
	rank_mark(rank, MARK_STEP_END);
}

static void rank_train(struct rank *rank)
{
	const struct probed_job *job = rank->job;

	rank_mark(rank, MARK_EPOCH);
	loader_begin(&rank->training, rank);
	if (job->order == ORDER_ZIPPED)
		loader_begin(&rank->second, rank);
	for (uint32_t step = 0; step < job->steps; step++) {
		rank_step(rank, step);
		if (job->evaluates_every && (step + 1) % job->evaluates_every == 0 &&
		    (step + 1 < job->steps || !job->evaluates_last))
			rank_evaluate(rank);
	}
	loader_next(&rank->training, rank);
	loader_end(&rank->second, rank);
}

static void job_tell_rank(struct story *story, struct probed_job *job)
{
	struct rank rank = { story, job, story_thread(story, NO_ID, NO_ID, 0), .ns = NS_PER_S };
	uint32_t size = job->order == ORDER_LARGER    ? job->batch_size / 2
			: job->order == ORDER_SMALLER ? job->batch_size * 2
						      : job->batch_size;

	rank.autograd = job->on_gpu ? story_thread(story, rank.trainer, rank.trainer, 0) : NO_ID;
	rank.peer = job->has_peer ? story_thread(story, NO_ID, NO_ID, 0) : NO_ID;
	rank.training =
		loader_of(&rank, job->reader, "train", job->steps * job->batch_size / size, size);
	rank.second = loader_of(&rank, job->reader, "unlabelled", job->steps, size);
	rank.evaluation = loader_of(&rank, job->evaluation_reader, "more", EVALUATION_BATCHES,
				    job->batch_size);
	job->evaluations = 0;
	if (job->evaluates_first)
		rank_evaluate(&rank);
	for (uint32_t epoch = 0; epoch < job->epochs; epoch++) {
		rank_train(&rank);
		if (job->evaluates_last)
			rank_evaluate(&rank);
	}
	story_add(story,
		  (struct event){ rank.ns + NS_PER_S, .thread = rank.trainer, .kind = EVENT_EXIT });
}

void probed_job_tell(struct story *story, struct probed_job *job)
{
	uint64_t seed = job->seed;

	/* The ranks take the same times, and so never wait for one another. */
	for (uint32_t rank = 0; rank < job->ranks; rank++) {
		job->seed = seed;
		job_tell_rank(story, job);
	}
	job->seed = seed;
}
