/* The sim engine: a drive with a bandwidth, a rate limit and a latency, in virtual time. */
#include "base/arith.h"
#include "engines.h"
#include "request_queue.h"

/* The drive's time has this many bits below the nanosecond, so that rounding does not add up. */
#define FRACTION_BITS 48
/* 73 years. Times stop here, which leaves the scheduler room to add to them. */
#define HORIZON_NS (INT64_MAX / 4)

typedef unsigned __int128 fine_time;

struct sim {
	struct engine engine;
	int64_t now_ns, latency_ns;
	fine_time byte_time, op_time, free_at;
	struct request_queue instant;
	struct request_queue served; /* in the order of completion, as all have one latency */
};

static fine_time sim_fine(int64_t ns)
{
	return (fine_time)ns << FRACTION_BITS;
}

static int64_t sim_now_ns(struct engine *engine)
{
	return ((struct sim *)engine)->now_ns;
}

static int sim_queue(struct engine *engine, struct request *request, struct error *err)
{
	struct sim *sim = (struct sim *)engine;
	uint32_t bytes = engine_job_bytes(&request->op);
	int64_t served_ns;

	(void)err;
	request->result = bytes;
	request->issued_ns = request->done_ns = sim->now_ns;
	if (!bytes) {
		request_queue_push(&sim->instant, request);
		return 0;
	}
	sim->free_at = max(sim->free_at, sim_fine(sim->now_ns));
	sim->free_at += max(bytes * sim->byte_time, sim->op_time);
	sim->free_at = min(sim->free_at, sim_fine(HORIZON_NS));
	served_ns = (int64_t)((sim->free_at + sim_fine(1) / 2) >> FRACTION_BITS);
	request->done_ns = max(min(served_ns + sim->latency_ns, HORIZON_NS), sim->now_ns);
	request_queue_push(&sim->served, request);
	return 0;
}

static int sim_wait(struct engine *engine, int64_t until_ns, struct request **done, int capacity,
		    struct error *err)
{
	struct sim *sim = (struct sim *)engine;
	struct request *next = request_queue_first(&sim->served);
	int count = 0;

	if (!sim->instant.count) {
		if (!next && until_ns == INT64_MAX)
			return fail(err, EDEADLK,
				    "the replay waits for nothing; please report this");
		sim->now_ns = max(sim->now_ns, next ? min(next->done_ns, until_ns) : until_ns);
	}
	while (count < capacity && next && next->done_ns <= sim->now_ns) {
		done[count++] = request_queue_pop(&sim->served);
		next = request_queue_first(&sim->served);
	}
	return count + request_queue_take(&sim->instant, done + count, capacity - count);
}

static void sim_rest(struct engine *engine)
{
	(void)engine;
}

static void sim_close(struct engine *engine)
{
	struct sim *sim = (struct sim *)engine;

	request_queue_free(&sim->instant);
	request_queue_free(&sim->served);
	free(sim);
}

static const struct engine_calls sim_calls = {
	.name = "sim",
	.virtual_time = true,
	.now_ns = sim_now_ns,
	.queue = sim_queue,
	.wait = sim_wait,
	.rest = sim_rest,
	.close = sim_close,
};

int engine_sim_open(const struct sim_drive *drive, const struct engine_setup *setup,
		    struct engine **engine, struct error *err)
{
	struct sim *sim = calloc(1, sizeof(*sim));

	if (!sim)
		return fail_memory(err);
	sim->engine.calls = &sim_calls;
	sim->latency_ns = min(drive->latency_ns, HORIZON_NS);
	sim->byte_time = drive->bytes_per_s ? sim_fine(NS_PER_S) / drive->bytes_per_s : 0;
	sim->op_time = drive->ops_per_s ? sim_fine(NS_PER_S) / drive->ops_per_s : 0;
	if (!request_queue_init(&sim->instant, setup) || !request_queue_init(&sim->served, setup)) {
		sim_close(&sim->engine);
		return fail_memory(err);
	}
	*engine = &sim->engine;
	return 0;
}
