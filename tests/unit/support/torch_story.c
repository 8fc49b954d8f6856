/* The calls that a DataLoader's trainer, workers and their writer threads make. */
#include "torch_story.h"

#include "base/arith.h"
#include "base/clock.h"
#include "check.h"

#define MAX_WORKERS 8
#define MAX_STEPS 512
#define ORDER_BYTES (20 + 2 * job->batch_size)
#define REPLY_BYTES 500

struct actor {
	uint32_t thread, replier, feeder;
	uint64_t pipe;
	int64_t free_ns;
};

struct stage {
	struct story *story;
	struct torch_job *job;
	struct actor workers[MAX_WORKERS];
	uint64_t reply_pipe;
	uint32_t ordered, taken;
	int64_t ready_ns[MAX_STEPS];
	bool received[MAX_STEPS];
};

static void send_message(struct story *story, uint32_t thread, uint64_t pipe, int64_t bytes,
			 int64_t ns)
{
	story_add(story,
		  (struct event){ ns, 0, pipe, bytes + 4, bytes + 4, thread, .kind = EVENT_SEND });
}

/* Polls from one time until the message is there, and reads it. */
static int64_t receive_message(struct story *story, uint32_t thread, uint64_t pipe, int64_t bytes,
			       int64_t from_ns, int64_t sent_ns)
{
	int64_t slept_ns = max(sent_ns - from_ns, 0);
	int64_t ns = story_add(story, (struct event){ from_ns, slept_ns, pipe, slept_ns, 1, thread,
						      .kind = EVENT_WAIT, .flags = WAIT_POLL });

	story_add(story, (struct event){ ns, 0, pipe, 4, 4, thread, .kind = EVENT_RECEIVE });
	return story_add(
		story, (struct event){ ns, 0, pipe, bytes, bytes, thread, .kind = EVENT_RECEIVE });
}

static void order_batch(struct stage *stage, int64_t sent_ns)
{
	struct torch_job *job = stage->job;
	uint32_t batch = stage->ordered++;
	struct actor *worker = &stage->workers[batch % job->workers];
	int64_t ns;

	if (batch >= job->steps)
		return;
	send_message(stage->story, worker->feeder, worker->pipe, ORDER_BYTES, sent_ns);
	ns = receive_message(stage->story, worker->thread, worker->pipe, ORDER_BYTES,
			     worker->free_ns, sent_ns);
	for (uint32_t i = 0; i < job->batch_size; i++) {
		uint32_t sample = batch * job->batch_size + i;
		uint64_t record = sample * 7 % max(job->steps * job->batch_size, 1U);
		int64_t extra_ns =
			job->seed ? (int64_t)(random_next(&job->seed) % job->read_ns) : 0;

		ns = story_read(stage->story, worker->thread,
				job->first_file + (job->one_file ? 0 : sample),
				job->one_file ? record * job->sample_bytes : 0, job->sample_bytes,
				ns, job->read_ns + extra_ns / 1000 * 1000) +
		     job->decode_ns;
	}
	if (job->stacks)
		ns = story_add(stage->story,
			       (struct event){ ns, .length = job->batch_size,
					       .thread = worker->thread, .kind = EVENT_FRAMEWORK,
					       .flags = FRAMEWORK_COLLATE }) +
		     NS_PER_US;
	send_message(stage->story, worker->replier, stage->reply_pipe, REPLY_BYTES, ns);
	worker->free_ns = stage->ready_ns[batch] = ns;
}

/* Reads replies in the order in which they came, until the wanted one is among them. */
static int64_t fetch_batch(struct stage *stage, uint32_t wanted, int64_t ns)
{
	const struct torch_job *job = stage->job;

	while (!stage->received[wanted]) {
		uint32_t next = wanted;

		for (uint32_t i = wanted; i < min(stage->ordered, job->steps); i++)
			if (!stage->received[i] && stage->ready_ns[i] < stage->ready_ns[next])
				next = i;
		stage->received[next] = true;
		ns = receive_message(stage->story, job->trainer, stage->reply_pipe, REPLY_BYTES, ns,
				     stage->ready_ns[next]) +
		     job->host_ns;
	}
	return ns;
}

static void stage_cast(struct stage *stage, int64_t start_ns)
{
	struct story *story = stage->story;
	struct torch_job *job = stage->job;
	uint32_t samples = job->steps * job->batch_size;

	REQUIRE(job->workers && job->workers <= MAX_WORKERS && job->steps <= MAX_STEPS);
	if (!job->trainer)
		job->trainer = story_thread(story, NO_ID, NO_ID, 0);
	if (!job->first_file) {
		job->first_file = story->files.count + 1;
		for (uint32_t i = 0; i < (job->one_file ? 1 : samples); i++)
			story_file(story, job->sample_bytes * (job->one_file ? samples : 1),
				   "/data/%u/%u.npz", i % 3, i);
	}
	job->first_worker = story->threads.count + 1;
	stage->reply_pipe = 1000ULL * job->first_worker;
	for (uint32_t i = 0; i < job->workers; i++) {
		struct actor *worker = &stage->workers[i];

		worker->thread = story_thread(story, NO_ID, job->trainer, start_ns);
		worker->replier = story_thread(story, worker->thread, worker->thread, start_ns);
		worker->feeder = story_thread(story, job->trainer, job->trainer, start_ns);
		worker->pipe = stage->reply_pipe + 1 + i;
		worker->free_ns = start_ns;
	}
}

struct stage *torch_begin(struct story *story, struct torch_job *job, int64_t start_ns)
{
	struct stage *stage = malloc(sizeof(*stage));

	REQUIRE(stage);
	*stage = (struct stage){ story, job };
	stage_cast(stage, start_ns);
	for (uint32_t i = 0; i < job->workers * job->prefetch; i++)
		order_batch(stage, start_ns);
	return stage;
}

int64_t torch_next(struct stage *stage, int64_t ns)
{
	ns = fetch_batch(stage, stage->taken++, ns);
	order_batch(stage, ns);
	return ns;
}

int64_t torch_end(struct stage *stage, int64_t ns)
{
	for (uint32_t i = 0; i < stage->job->workers; i++) {
		const struct actor *worker = &stage->workers[i];

		send_message(stage->story, worker->feeder, worker->pipe, 4, ns);
		receive_message(stage->story, worker->thread, worker->pipe, 4, worker->free_ns, ns);
	}
	story_add(stage->story, (struct event){ ns, .thread = stage->job->trainer,
						.kind = EVENT_WAIT, .flags = WAIT_CHILD });
	free(stage);
	return ns;
}

int64_t torch_epoch(struct story *story, struct torch_job *job, int64_t start_ns)
{
	struct stage *stage = torch_begin(story, job, start_ns);
	int64_t ns = start_ns, first_end_ns = 0;

	for (uint32_t step = 0; step < (job->left_after ?: job->steps); step++) {
		ns = torch_next(stage, ns);
		if (job->unmap_ns)
			ns = story_add(story, (struct event){ ns, job->unmap_ns, 0, 1 << 25,
							      .thread = job->trainer,
							      .kind = EVENT_UNMAP });
		if (!job->group)
			ns += job->compute_ns;
		else if ((step + 1) % job->group && step + 1 < job->steps)
			ns += job->compute_ns / 1000;
		else
			ns += job->compute_ns * (step % job->group + 1);
		if (job->also)
			ns = job->also(story, job, step, ns);
		if (!step)
			first_end_ns = ns;
	}
	job->utilization_pct =
		100.0 * (double)job->compute_ns * (job->steps - 1) / (double)(ns - first_end_ns);
	return torch_end(stage, ns);
}
