/* The source for calls to an accelerator: a step begins with the copies of its batch. */
#include "base/histogram.h"
#include "bursts/bursts.h"

/* The share of steps that must copy about as much as the usual one. */
#define ALIKE_STEPS 0.7
/* A blocking copy is followed by a synchronization of its stream, and the next copy soon after. */
#define BLOCKING_COPY_NS NS_PER_MS

/* The calls of one step that lead it: large copies to the accelerator, as a rule. */
struct lead {
	int64_t start_ns;
	uint64_t bytes, first_bytes;
};

struct call_pattern {
	const struct thread_facts *thread;
	uint16_t call; /* that leads a step */
	uint64_t least_bytes;
	TABLE(struct lead) leads;
};

static void pattern_free(struct call_pattern *pattern)
{
	table_free(&pattern->leads);
}

static int sign_call(const struct event *sign)
{
	int call = sign->flags & ACCELERATOR_CALL_MASK;

	if (sign->kind != EVENT_ACCELERATOR)
		return -1;
	return call == ACCELERATOR_COPY ? ACCELERATOR_COPY_IN : call;
}

static uint64_t thread_calls(const struct thread_facts *thread, int call)
{
	uint64_t count = 0;

	for (uint64_t i = 0; i < thread->signs.count; i++) {
		struct event sign = table_get(&thread->signs, i);

		count += sign_call(&sign) == call;
	}
	return count;
}

static bool pattern_leads(const struct call_pattern *pattern, const struct event *sign)
{
	return sign_call(sign) == pattern->call && sign->length >= pattern->least_bytes;
}

/* Sets the size of the calls that matter, from the later ones: the first also load the model. */
static void pattern_size(struct call_pattern *pattern)
{
	const struct thread_facts *thread = pattern->thread;
	int64_t first_ns = INT64_MAX, last_ns = 0;
	struct histogram bytes = { 0 };

	for (uint64_t i = 0; i < thread->signs.count; i++) {
		struct event sign = table_get(&thread->signs, i);

		if (sign_call(&sign) == pattern->call) {
			first_ns = min(first_ns, sign.start_ns);
			last_ns = sign.start_ns;
		}
	}
	for (uint64_t i = 0; i < thread->signs.count; i++) {
		struct event sign = table_get(&thread->signs, i);

		if (sign_call(&sign) == pattern->call &&
		    sign.start_ns >= first_ns / 2 + last_ns / 2)
			histogram_add_weighted(&bytes, sign.length, min(sign.length, 1UL << 32));
	}
	pattern->least_bytes = histogram_quantile(&bytes, 0.5) / 3;
}

/* The time between leading calls in which most of the job's steady time passes. */
static int64_t pattern_usual_gap_ns(const struct call_pattern *pattern)
{
	struct histogram gaps = { 0 }, weighted = { 0 };
	int64_t last_ns = -1;
	uint64_t most_ns;

	for (uint64_t i = 0; i < pattern->thread->signs.count; i++) {
		struct event sign = table_get(&pattern->thread->signs, i);

		if (!pattern_leads(pattern, &sign))
			continue;
		if (last_ns >= 0)
			histogram_add(&gaps, max(sign.start_ns - last_ns, 0));
		last_ns = sign.start_ns;
	}
	/* The few longest are start-up and pauses, however much time they take. */
	most_ns = histogram_quantile(&gaps, 1 - 3.0 / (double)max(gaps.weight, 4UL));
	for (unsigned bucket = 0; bucket <= histogram_bucket(most_ns); bucket++)
		histogram_add_weighted(&weighted, histogram_bucket_start(bucket),
				       gaps.buckets[bucket] * histogram_bucket_start(bucket));
	return (int64_t)histogram_quantile(&weighted, 0.5);
}

/* Whether the thread read a file between the run at *place and a time. Moves the place there. */
static bool thread_reads_until(const struct thread_facts *thread, uint64_t *place, int64_t ns)
{
	bool reads = false;

	for (; *place < thread->runs.list.count; ++*place) {
		struct run run = table_get(&thread->runs.list, *place);

		if (run.start_ns >= ns)
			break;
		reads |= run.bytes && !run.writes;
	}
	return reads;
}

/*
 * Calls that follow closely are of one step, unless the pattern has come round: a trainer that
 * runs ahead of its accelerator queues several steps in a moment.
 */
static void pattern_gather(struct call_pattern *pattern, struct spill *spill)
{
	int64_t close_ns = pattern_usual_gap_ns(pattern) / 4, last_ns = 0;
	bool between = false, synchronized = false;
	struct lead lead = { -1 };
	uint64_t run = 0;

	for (uint64_t i = 0; i < pattern->thread->signs.count; i++) {
		struct event sign = table_get(&pattern->thread->signs, i);
		int64_t gap_ns = sign.start_ns - last_ns;
		bool on_stream = sign_call(&sign) == ACCELERATOR_SYNCHRONIZE &&
				 (sign.flags & ACCELERATOR_ON_STREAM);

		if (!pattern_leads(pattern, &sign)) {
			synchronized |= on_stream;
			between |= sign_call(&sign) >= 0 && !on_stream;
			continue;
		}
		between |= thread_reads_until(pattern->thread, &run, sign.start_ns);
		between |= synchronized && gap_ns > BLOCKING_COPY_NS;
		if (lead.start_ns < 0 || gap_ns > close_ns ||
		    (between && sign.length == lead.first_bytes)) {
			if (lead.start_ns >= 0)
				table_add(&pattern->leads, spill, lead);
			lead = (struct lead){ sign.start_ns, 0, sign.length };
			between = false;
		}
		between |= sign.length != lead.first_bytes;
		synchronized = false;
		lead.bytes += sign.length;
		last_ns = sign.start_ns;
	}
	if (lead.start_ns >= 0)
		table_add(&pattern->leads, spill, lead);
}

/* The first lead of a step, after those that load the model; their count if there are no steps. */
static uint64_t pattern_first_step(const struct call_pattern *pattern)
{
	uint64_t count = pattern->leads.count, first = count, alike = 0;
	struct histogram bytes = { 0 };
	double usual;

	for (uint64_t i = count / 2; i < count; i++)
		histogram_add(&bytes, table_get(&pattern->leads, i).bytes);
	usual = (double)histogram_quantile(&bytes, 0.5);
	for (uint64_t i = count; i--;) {
		if (!amounts_alike((double)table_get(&pattern->leads, i).bytes, usual))
			continue;
		if ((double)++alike >= ALIKE_STEPS * (double)(count - i))
			first = i;
	}
	return alike >= LEAST_BATCHES && first <= count / 2 ? first : count;
}

static int log_process(struct step_log *log, const struct census *census, uint32_t process,
		       uint16_t call, struct error *err)
{
	AUTO(pattern_free) struct call_pattern pattern = { .call = call };
	uint64_t most = LEAST_BATCHES - 1, first;
	struct logged_rank *rank;

	for (uint32_t id = process; id; id = census->threads.items[id].next_sibling) {
		uint64_t calls = thread_calls(&census->threads.items[id], call);

		pattern.thread = calls > most ? &census->threads.items[id] : pattern.thread;
		most = max(most, calls);
	}
	if (!pattern.thread)
		return 0;
	pattern_size(&pattern);
	pattern_gather(&pattern, census->spill);
	first = pattern_first_step(&pattern);
	if (first == pattern.leads.count)
		return 0;
	rank = log_add_rank(log, pattern.thread - census->threads.items);
	if (!rank)
		return fail_memory(err);
	log->mid_epoch |= !census_saw_start(census, process);
	for (; first < pattern.leads.count; first++) {
		int64_t ns = table_get(&pattern.leads, first).start_ns;

		log_add_step(rank, census->spill,
			     (struct logged_step){ .asked_ns = ns,
						   .taken_ns = ns,
						   .ended_ns = pattern.thread->last_ns });
	}
	return 0;
}

static int find_accelerator_calls(const struct evidence *evidence, struct step_log *log,
				  struct error *err)
{
	/* A batch that reaches the accelerator unseen still leaves a step's other calls. */
	static const uint16_t calls[] = { ACCELERATOR_COPY_IN, ACCELERATOR_COLLECTIVE,
					  ACCELERATOR_COPY_OUT, ACCELERATOR_SYNCHRONIZE };
	const struct census *census = evidence->census;
	size_t tried = 0;
	int rc = 0;

	for (; census->calls_accelerator && tried < COUNT_OF(calls) && !rc && !log->ranks.count;
	     tried++)
		for (uint32_t id = 1; id < census->threads.count && !rc; id++)
			if (census_process(census, id) == id)
				rc = log_process(log, census, id, calls[tried], err);
	/* Those come late in a step, so a trainer's own reads show its start better. */
	if (tried > 1 && log->ranks.count &&
	    thread_count_data_reads(census, log->ranks.items[0].trainer,
				    table_get(&log->ranks.items[0].steps, 1).taken_ns, TRACE_MAX_NS,
				    UINT64_MAX) >= log->ranks.items[0].steps.count / 2)
		log_free(log);
	return rc;
}

const struct source source_accelerator_calls = { "accelerator_calls", find_accelerator_calls };
