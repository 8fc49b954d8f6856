/* The sim engine: a modelled page cache before modelled drives, in virtual time. */
#include <math.h>

#include "base/arith.h"
#include "base/heap.h"
#include "engines.h"
#include "memory.h"
#include "request_queue.h"
#include "sim/cache.h"

struct sim_request {
	struct request *request;
	struct page_walk walk;
	bool owes_cpu; /* the host's time for the call is still to come */
};

struct sim {
	struct engine engine;
	struct stripe stripe; /* it keeps the time */
	struct page_cache cache;
	bool direct, warm, times_calls;
	struct sim_request *flights; /* by slot */
	struct request_queue instant;
	/* By the end of their waits. A value is the wait's number and then the slot, so ties keep
	 * their order. */
	struct heap waiting;
	uint64_t waits;
	unsigned slot_bits;
};

static int64_t sim_now_ns(struct engine *engine)
{
	return ((struct sim *)engine)->stripe.now_ns;
}

static bool sim_bypasses_cache(const struct sim *sim, const struct op *op)
{
	const struct workload *workload = sim->cache.workload;

	if (sim->direct || workload->level == LEVEL_BLOCK || op->kind >= EVENT_BLOCK_READ ||
	    op->file >= workload->files)
		return true;
	return (op->kind == EVENT_READ || op->kind == EVENT_WRITE) && op_is_direct(op);
}

static void sim_wait_until(struct sim *sim, uint32_t slot, int64_t until_ns)
{
	heap_push(&sim->waiting, until_ns, sim->waits++ << sim->slot_bits | slot);
}

static int64_t sim_copy_ns(const struct sim_model *model, uint64_t bytes)
{
	double ns = 1e9 * (double)bytes / (double)model->copy_bytes_per_s;

	return model->copy_bytes_per_s ? (int64_t)fmin(ns, SIM_HORIZON_NS) : 0;
}

/* When a call returns whose data is there now. A long one has copied all but a window meanwhile. */
static int64_t sim_return_ns(const struct sim *sim, struct sim_request *flight)
{
	const struct sim_model *model = sim->stripe.model;
	const struct op *op = &flight->request->op;
	uint64_t bytes = op->kind == EVENT_READ || op->kind == EVENT_WRITE ? op->moved_bytes : 0;
	int64_t ns;

	if (!flight->owes_cpu)
		return sim->stripe.now_ns;
	flight->owes_cpu = false;
	flight->walk.page = flight->walk.end;
	ns = max(flight->request->issued_ns + sim_copy_ns(model, bytes),
		 sim->stripe.now_ns + sim_copy_ns(model, min(bytes, model->readahead_bytes)));
	return min(ns + min(model->call_ns, SIM_HORIZON_NS), SIM_HORIZON_NS);
}

static int sim_queue(struct engine *engine, struct request *request, struct error *err)
{
	struct sim *sim = (struct sim *)engine;
	struct sim_request *flight = &sim->flights[request->slot];
	const struct op *op = &request->op;
	int64_t until_ns;

	*flight = (struct sim_request){ request };
	request->result = engine_job_bytes(op);
	request->issued_ns = request->done_ns = sim->stripe.now_ns;
	request->direct = sim_bypasses_cache(sim, op);
	until_ns = request->direct
			   ? stripe_submit(&sim->stripe,
					   (struct transfer){ op->file, op->offset, request->result,
							      !op_reads(op) })
			   : cache_start(&sim->cache, request, &flight->walk);
	flight->owes_cpu = sim->times_calls && !request->direct;
	if (until_ns <= sim->stripe.now_ns)
		until_ns = sim_return_ns(sim, flight);
	if (until_ns > sim->stripe.now_ns)
		sim_wait_until(sim, request->slot, until_ns);
	else
		request_queue_push(&sim->instant, request);
	return sim->cache.pages.failed ? fail_memory(err) : 0;
}

/* Goes on with the first that waits, and gives its request if that is done. */
static struct request *sim_resume(struct sim *sim)
{
	uint32_t slot = heap_pop(&sim->waiting).value & ((1ULL << sim->slot_bits) - 1);
	struct sim_request *flight = &sim->flights[slot];
	int64_t until_ns = flight->walk.page < flight->walk.end
				   ? cache_resume(&sim->cache, flight->request, &flight->walk)
				   : 0;

	if (until_ns <= sim->stripe.now_ns)
		until_ns = sim_return_ns(sim, flight);
	if (until_ns > sim->stripe.now_ns) {
		sim_wait_until(sim, slot, until_ns);
		return NULL;
	}
	flight->request->done_ns = sim->stripe.now_ns;
	return flight->request;
}

static int sim_wait(struct engine *engine, int64_t until_ns, struct request **done, int capacity,
		    struct error *err)
{
	struct sim *sim = (struct sim *)engine;
	int64_t *now_ns = &sim->stripe.now_ns;
	int count = 0;

	if (!sim->instant.count && !heap_count(&sim->waiting) && until_ns == INT64_MAX)
		return fail(err, EDEADLK, "the replay waits for nothing; please report this");
	do {
		if (!sim->instant.count)
			*now_ns = max(*now_ns, min(heap_first(&sim->waiting), until_ns));
		while (count < capacity && heap_first(&sim->waiting) <= *now_ns)
			count += (done[count] = sim_resume(sim)) != NULL;
	} while (!count && !sim->instant.count && *now_ns < until_ns);
	if (sim->cache.pages.failed)
		return fail_memory(err);
	return count + request_queue_take(&sim->instant, done + count, capacity - count);
}

static void sim_rest(struct engine *engine)
{
	struct sim *sim = (struct sim *)engine;

	cache_rest(&sim->cache, sim->warm);
	stripe_drain(&sim->stripe);
}

int engine_sim_hold(struct engine *engine, const struct memory *memory, struct error *err)
{
	struct pages *pages = &((struct sim *)engine)->cache.pages;
	struct held_run run;

	pages->most_count = pages->most_table_bytes = INT64_MAX;
	for (size_t position = 0; memory_next_held(memory, &position, &run);)
		pages_add(pages, run.file,
			  (struct page_run){ run.offset / SIM_PAGE_BYTES,
					     (run.offset + run.bytes) / SIM_PAGE_BYTES, true },
			  0);
	return pages->failed ? fail_memory(err) : 0;
}

static void sim_close(struct engine *engine)
{
	struct sim *sim = (struct sim *)engine;

	cache_rest(&sim->cache, false);
	stripe_free(&sim->stripe);
	request_queue_free(&sim->instant);
	heap_free(&sim->waiting);
	free(sim->flights);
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

int engine_sim_open(const struct sim_model *model, struct drive_counters *counters,
		    const struct engine_setup *setup, struct engine **engine, struct error *err)
{
	struct sim *sim = calloc(1, sizeof(*sim));
	bool ready;

	if (!sim)
		return fail_memory(err);
	sim->engine.calls = &sim_calls;
	sim->direct = setup->direct || !model->readahead_bytes;
	sim->warm = setup->warm;
	sim->times_calls = model->call_ns || model->copy_bytes_per_s;
	while (1ULL << sim->slot_bits < setup->requests)
		sim->slot_bits++;
	ready = stripe_init(&sim->stripe, model, counters);
	cache_init(&sim->cache, &sim->stripe, setup);
	sim->flights = calloc((size_t)setup->requests + 1, sizeof(*sim->flights));
	if (!ready || !sim->flights || !request_queue_init(&sim->instant, setup) ||
	    !heap_reserve(&sim->waiting, setup->requests)) {
		sim_close(&sim->engine);
		return fail_memory(err);
	}
	*engine = &sim->engine;
	return 0;
}
