/*
 * Makes batches of the samples that worker processes loaded. The workers take turns, as PyTorch's
 * do, so an epoch's batch K is the next of worker K modulo their number.
 */
#include "../scan/signs.h"
#include "base/heap.h"
#include "stages.h"

#define USUAL_PREFETCH 2
/* One step in so many may lack its batch, as clocks and logs are not perfect. */
#define STEPS_A_FAULT 20

struct sample_worker {
	struct sign_walk walk;
	uint32_t process;
	struct event next; /* sample; it has no kind at the end */
	uint64_t epoch_samples;
};

struct sample_batch {
	int64_t start_ns, end_ns;
	int64_t idle_ns; /* until its worker began the next, or -1 */
	uint32_t process, workers;
	uint64_t first; /* step of its epoch */
};

/* A batch that was loaded ahead, and that no step took. */
struct unused {
	struct sample_batch batch;
	uint32_t ahead; /* of the epoch's last step */
};

/* One rank's. */
struct staff {
	struct logged_rank *rank;
	VECTOR(struct sample_worker) workers;
	struct heap waiting;	/* those with samples left, by the next one's start */
	VECTOR(uint64_t) turns; /* those of the epoch, in order */
	TABLE(struct sample_batch) batches;
	TABLE(struct unused) unused;
	uint32_t least_lead, most_lead;
	uint64_t faults; /* steps whose batch is missing, or was not ready */
};

struct staffs {
	VECTOR(struct staff) list;
	VECTOR(uint32_t) ranks; /* by thread: plus one, or 0 */
};

static void staffs_free(struct staffs *staffs)
{
	for (size_t i = 0; i < staffs->list.count; i++) {
		vector_free(&staffs->list.items[i].workers);
		heap_free(&staffs->list.items[i].waiting);
		vector_free(&staffs->list.items[i].turns);
		table_free(&staffs->list.items[i].batches);
		table_free(&staffs->list.items[i].unused);
	}
	vector_free(&staffs->list);
	vector_free(&staffs->ranks);
}

static void worker_advance(struct sample_worker *worker)
{
	while (sign_walk_next(&worker->walk, 0, TRACE_MAX_NS, &worker->next))
		if (sign_is_span(&worker->next, MARK_SAMPLE))
			return;
	worker->next = (struct event){ .start_ns = INT64_MAX };
}

static bool staffs_gather(struct staffs *staffs, struct step_log *log, const struct census *census)
{
	if (!vector_cover(&staffs->list, log->ranks.count) ||
	    !vector_cover(&staffs->ranks, census->threads.count))
		return false;
	for (size_t i = 0; i < log->ranks.count; i++) {
		staffs->list.items[i].rank = &log->ranks.items[i];
		staffs->ranks.items[census_process(census, log->ranks.items[i].trainer)] = i + 1;
	}
	for (uint32_t id = 1; id < census->threads.count; id++) {
		const struct thread_facts *thread = &census->threads.items[id];
		struct sample_worker worker = { { thread }, thread->process };
		uint32_t *rank = &staffs->ranks.items[id];
		struct staff *staff;

		*rank = *rank
				?: staffs->ranks.items[thread->process < id ? thread->process
									    : thread->parent];
		if (!*rank && log->ranks.count > 1)
			continue;
		staff = &staffs->list.items[*rank ? *rank - 1 : 0];
		worker_advance(&worker);
		if (!worker.next.kind || thread->process != id ||
		    census_process(census, staff->rank->trainer) == id ||
		    log_evaluates_at(staff->rank, worker.next.start_ns))
			continue;
		if (!heap_push(&staff->waiting, worker.next.start_ns, staff->workers.count) ||
		    !vector_push(&staff->workers, worker))
			return false;
	}
	return true;
}

static int compare_turns(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* What one worker loaded in an epoch. */
struct worker_output {
	uint64_t samples;
	uint64_t
		numbered_size; /* by the log's own numbering of batches, where that changes; or 0 */
};

static struct worker_output worker_output(struct sample_worker worker, int64_t until_ns)
{
	uint64_t number = worker.next.length;
	struct worker_output output = { 0 };

	for (; worker.next.start_ns < until_ns; worker_advance(&worker), output.samples++)
		if (number && worker.next.length == number + 1 && !output.numbered_size)
			output.numbered_size = output.samples;
	return output;
}

/* A batch is loaded before it is taken. All but the epoch's last are whole. */
struct readiness {
	uint64_t most_size;  /* with which that holds for every step */
	uint64_t late_steps; /* for which it does not, with the size that was tried */
};

static struct readiness staff_readiness(const struct staff *staff, uint64_t first, uint64_t end,
					uint64_t tried_size)
{
	struct readiness readiness = { UINT64_MAX };

	for (size_t turn = 0; turn < staff->turns.count; turn++) {
		struct sample_worker worker = staff->workers.items[staff->turns.items[turn]];
		uint64_t ready = 0, batches = 0;

		for (uint64_t i = first + turn; i < max(end - 1, first + 1);
		     i += staff->turns.count) {
			int64_t taken_ns = table_get(&staff->rank->steps, i).taken_ns;

			for (; worker.next.kind && event_end_ns(&worker.next) <= taken_ns; ready++)
				worker_advance(&worker);
			readiness.most_size = min(readiness.most_size, ready / ++batches);
			readiness.late_steps += ready / batches < tried_size;
		}
	}
	return readiness;
}

/*
 * The samples are shared evenly among the steps, unless the last batch was short, or the loop was
 * left early with batches unused. A worker ends between batches, so then the size divides its
 * samples.
 */
static uint64_t staff_batch_size(struct staff *staff, uint64_t first, uint64_t end,
				 int64_t until_ns)
{
	uint64_t samples = 0, steps = end - first, even;
	struct readiness readiness;

	for (size_t i = 0; i < staff->turns.count; i++) {
		struct sample_worker *worker = &staff->workers.items[staff->turns.items[i]];
		struct worker_output output = worker_output(*worker, until_ns);

		if (output.numbered_size)
			return output.numbered_size;
		samples += worker->epoch_samples = output.samples;
	}
	even = divide_up(samples, steps);
	readiness = staff_readiness(staff, first, end, even);
	if (!samples || !readiness.most_size ||
	    (samples % steps == 0 && readiness.late_steps <= steps / STEPS_A_FAULT &&
	     (staff->turns.count == 1 || readiness.most_size <= even)))
		return even;
	for (uint64_t size = readiness.most_size; size < even && size > readiness.most_size / 2;
	     size--) {
		size_t whole = 0;

		for (size_t i = 0; i < staff->turns.count; i++)
			whole += staff->workers.items[staff->turns.items[i]].epoch_samples % size ==
				 0;
		if (whole > staff->turns.count / 2)
			return size;
	}
	return readiness.most_size;
}

static struct sample_batch worker_take(struct sample_worker *worker, uint64_t size,
				       int64_t until_ns, uint32_t *samples)
{
	struct sample_batch batch = { worker->next.start_ns, 0, -1, worker->process };

	for (*samples = 0; *samples < size && worker->next.start_ns < until_ns; ++*samples) {
		batch.end_ns = event_end_ns(&worker->next);
		worker_advance(worker);
	}
	if (worker->next.start_ns < until_ns)
		batch.idle_ns = max(worker->next.start_ns - batch.end_ns, 0);
	return batch;
}

static int staff_cut_epoch(struct staff *staff, struct spill *spill, uint64_t first, uint64_t end,
			   struct error *err)
{
	struct logged_rank *rank = staff->rank;
	int64_t until_ns =
		end < rank->steps.count ? table_get(&rank->steps, end).asked_ns : TRACE_MAX_NS;
	uint64_t size;

	for (staff->turns.count = 0; heap_first(&staff->waiting) < until_ns;)
		if (!vector_push(&staff->turns, heap_pop(&staff->waiting).value))
			return fail_memory(err);
	if (staff->turns.count > LOG_MAX_WORKERS)
		return fail(err, E2BIG, "a loader has more than %d workers, the limit",
			    LOG_MAX_WORKERS);
	vector_sort(&staff->turns, compare_turns);
	size = staff_batch_size(staff, first, end, until_ns);
	rank->shape.workers = max(rank->shape.workers, (uint32_t)staff->turns.count);
	for (uint64_t i = first; i < end; i++) {
		struct logged_step record = table_get(&rank->steps, i);
		uint32_t turn = staff->turns.count ? (i - first) % staff->turns.count : 0;
		struct sample_batch batch = { 0 };

		record.samples = 0;
		if (staff->turns.count)
			batch = worker_take(&staff->workers.items[staff->turns.items[turn]], size,
					    until_ns, &record.samples);
		batch.process = record.samples ? batch.process : NO_ID;
		batch.workers = staff->turns.count;
		batch.first = first;
		record.worker = turn;
		staff->faults += !batch.process || batch.end_ns > record.taken_ns;
		table_set(&rank->steps, i, record);
		table_add(&staff->batches, spill, batch);
	}
	/* A loop that is left early leaves batches that no step takes. */
	for (uint32_t ahead = 1; staff->turns.count && ahead <= LOG_MAX_LEAD; ahead++) {
		uint64_t turn = (end - first + ahead - 1) % staff->turns.count;
		uint32_t samples;
		struct sample_batch batch = worker_take(
			&staff->workers.items[staff->turns.items[turn]], size, until_ns, &samples);

		if (!samples)
			break;
		batch.first = first;
		table_add(&staff->unused, spill, ((struct unused){ batch, ahead }));
	}
	for (size_t i = 0; i < staff->turns.count; i++) {
		struct sample_worker *worker = &staff->workers.items[staff->turns.items[i]];

		while (worker->next.start_ns < until_ns)
			worker_advance(worker);
		if (worker->next.kind)
			heap_push(&staff->waiting, worker->next.start_ns, staff->turns.items[i]);
	}
	return 0;
}

static int staff_cut(struct staff *staff, struct spill *spill, struct error *err)
{
	const struct logged_rank *rank = staff->rank;
	int rc = 0;

	for (uint64_t first = 0, end = 1; !rc && first < rank->steps.count; end++) {
		if (end < rank->steps.count && !table_get(&rank->steps, end).starts_epoch)
			continue;
		rc = staff_cut_epoch(staff, spill, first, end, err);
		first = end;
	}
	return rc;
}

/* The prefetch is at least the workers' greatest lead. It is no more if one then stood idle. */
static void staff_find_lead(struct staff *staff, struct step_log *log)
{
	struct logged_rank *rank = staff->rank;
	uint32_t workers = rank->shape.workers;
	int64_t least_idle_ns = INT64_MAX;
	bool held_back = false;
	uint64_t lead = 1;

	for (uint64_t i = 0; i < staff->batches.count; i++) {
		struct sample_batch batch = table_get(&staff->batches, i);
		int64_t taken = log_taken_by(rank, batch.start_ns);

		if (!batch.process)
			continue;
		/* The next order goes out within the fetch, before the step begins. */
		taken += (uint64_t)(taken + 1) < rank->steps.count &&
			 table_get(&rank->steps, taken + 1).asked_ns <= batch.start_ns;
		lead = max(lead, (uint64_t)max((int64_t)i - max(taken, (int64_t)batch.first), 0));
		least_idle_ns =
			batch.idle_ns < 0 ? least_idle_ns : min(least_idle_ns, batch.idle_ns);
	}
	for (uint64_t i = 0; i < staff->batches.count && least_idle_ns < INT64_MAX; i++) {
		struct sample_batch batch = table_get(&staff->batches, i);

		held_back |= batch.idle_ns > least_idle_ns + LOOP_MOST_NS +
						     (batch.end_ns - batch.start_ns) / 4 ||
			     (batch.idle_ns >= 0 && least_idle_ns > batch.end_ns - batch.start_ns);
	}
	lead = round_up(lead, workers);
	rank->shape.loader = LOADER_WORKERS;
	rank->shape.lead = min(held_back ? lead : max(lead, (uint64_t)USUAL_PREFETCH * workers),
			       (uint64_t)LOG_MAX_LEAD);
	rank->workers = workers;
	rank->prefetch = held_back ? rank->shape.lead / workers : 0;
	staff->least_lead = min(lead, (uint64_t)LOG_MAX_LEAD);
	staff->most_lead = held_back ? staff->least_lead
				     : min(max(rank->steps.count, (uint64_t)rank->shape.lead),
					   (uint64_t)LOG_MAX_LEAD);
	log_assume(log, (struct assumption){ "prefetch_batches",
					     { divide_up(rank->shape.lead, workers),
					       divide_up(staff->least_lead, workers),
					       divide_up(staff->most_lead, workers) },
					     PREFETCH_REMEDY });
}

/* Whether the worker had its next order by the end of this batch, and so worked on until it began.
 */
static bool staff_had_order(const struct staff *staff, uint64_t step,
			    const struct sample_batch *batch)
{
	const struct logged_rank *rank = staff->rank;
	uint64_t next = step + batch->workers;

	return next < batch->first + rank->shape.lead ||
	       table_get(&rank->steps, min(next - rank->shape.lead, step)).taken_ns <=
		       batch->end_ns;
}

/* Those of the epochs before a step. What the prefetch cannot explain stays without a batch. */
static bool staff_add_unused(const struct staff *staff, struct step_log *log,
			     const struct census *census, uint64_t *place, uint64_t step)
{
	for (; *place < staff->unused.count; ++*place) {
		struct unused unused = table_get(&staff->unused, *place);

		if (unused.batch.first >= step)
			break;
		if (unused.ahead <= staff->rank->shape.lead &&
		    !log_add_span(log, census, unused.batch.process,
				  (struct span){ unused.batch.start_ns, unused.batch.end_ns,
						 NO_STEP, staff->rank - log->ranks.items }))
			return false;
	}
	return true;
}

static bool staff_add_spans(struct staff *staff, struct step_log *log, const struct census *census)
{
	struct logged_rank *rank = staff->rank;
	int64_t collating_ns = 0, receiving_ns = INT64_MAX;
	uint64_t unused = 0;

	for (uint64_t i = 0; i < staff->batches.count; i++) {
		struct sample_batch batch = table_get(&staff->batches, i);
		struct logged_step record = table_get(&rank->steps, i);
		struct span span = { batch.start_ns, batch.end_ns, i, rank - log->ranks.items,
				     .lead = { rank->shape.lead, staff->least_lead,
					       staff->most_lead } };
		int64_t late_ns;

		if (!staff_add_unused(staff, log, census, &unused, batch.first))
			return false;
		if (!batch.process)
			continue;
		if (batch.idle_ns >= 0 && staff_had_order(staff, i, &batch))
			collating_ns = batch.idle_ns;
		span.end_ns +=
			min(batch.idle_ns < 0 ? collating_ns : min(collating_ns, batch.idle_ns),
			    max(record.taken_ns - batch.end_ns, 0));
		if (i - batch.first < batch.workers)
			span.lead_in_ns = max(
				batch.start_ns - table_get(&rank->steps, batch.first).asked_ns, 0);
		/* A batch that was ready long before shows what it costs the trainer to take one.
		 */
		late_ns = max(record.taken_ns - max(record.asked_ns, span.end_ns), 0);
		if (span.end_ns + late_ns < record.asked_ns)
			receiving_ns = late_ns;
		record.host_ns = min(late_ns, receiving_ns);
		record.deliver_ns = late_ns - record.host_ns;
		table_set(&rank->steps, i, record);
		if (!log_add_span(log, census, batch.process, span))
			return false;
	}
	return staff_add_unused(staff, log, census, &unused, UINT64_MAX);
}

static bool rank_loads_itself(const struct logged_rank *rank)
{
	uint64_t loaded = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++)
		loaded += table_get(&rank->steps, i).samples > 0;
	return loaded > rank->steps.count / 2;
}

int join_samples(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	const struct census *census = evidence->census;
	AUTO(staffs_free) struct staffs staffs = { 0 };
	uint64_t staffed = 0, faults = 0, steps = 0;

	if (rank_loads_itself(&log->ranks.items[0]))
		return 0;
	if (!staffs_gather(&staffs, log, census))
		return fail_memory(err);
	for (size_t i = 0; i < staffs.list.count; i++)
		staffed += staffs.list.items[i].workers.count > 0;
	if (!staffed)
		return 0;
	for (size_t i = 0; i < staffs.list.count; i++) {
		struct staff *staff = &staffs.list.items[i];
		int rc = staff_cut(staff, census->spill, err);

		if (rc)
			return rc;
		staff->rank->shape.workers = max(staff->rank->shape.workers, 1U);
		staff_find_lead(staff, log);
		if (!staff_add_spans(staff, log, census))
			return fail_memory(err);
		faults += staff->faults;
		steps += staff->batches.count;
	}
	if (faults > steps / STEPS_A_FAULT)
		warnings_add_coded(&log->not_valid, "unmatched_batches",
				   "the samples that the workers loaded do not add up to the "
				   "steps' batches; import the logs of all workers");
	return 1;
}
