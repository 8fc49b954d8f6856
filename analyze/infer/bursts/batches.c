/* Tells a trainer's batches from its other bursts of reads, and times its steps by them. */
#include "bursts.h"

#include "../../scan/signs.h"
#include "base/histogram.h"

/* A gap of so many steps' length may hide steps. */
#define SILENT_LEAST_STEPS 8

#define READ_AHEAD                                                                                 \
	"the job read several batches before its first step, perhaps to fill a shuffle buffer; "   \
	"the last steps of an epoch would then read nothing, and are not counted; to count "       \
	"them, add step marks (see docs/frameworks.md)"

/* As a job starts, it reads files that only look like batches: at another pace, or small ones. */
static bool burst_is_set_up(const struct bursts *bursts, uint64_t place,
			    const struct batching *batching)
{
	struct burst burst = table_get(&bursts->list, place);
	struct burst next = table_get(&bursts->list, min(place + 1, bursts->list.count - 1));

	if (!batching->size.by_files &&
	    min(burst_gap_ns(&burst), burst_gap_ns(&next)) < batching->gap_ns / 4)
		return true;
	return burst.bytes < batching->bytes / 4 && burst_gap_ns(&burst) / 4 > batching->gap_ns;
}

/* Of a burst that is too large, what comes before the last batch's worth. */
static struct burst burst_head(struct burst burst, const struct burst *tail,
			       const struct reads *reads, const struct batching *batching)
{
	struct burst head = { 0 };

	for (uint64_t i = burst.first; i < tail->first; i++) {
		struct run run = reads_get(reads, i);

		burst_add(&head, i, &run);
	}
	head.gap.ns = max(tail->start_ns - head.end_ns, 0);
	head.no_batch = !batching->size.by_files || batch_size_compare(batching->size, head.files);
	return head;
}

void batches_pick(struct bursts *batches, const struct bursts *bursts, const struct reads *reads,
		  const struct batching *batching, struct warnings *warnings)
{
	bool ends = census_saw_end(reads->census, reads->process);

	for (uint64_t i = 0; i < bursts->list.count; i++) {
		struct burst burst = table_get(&bursts->list, i);
		bool small = batch_size_compare(batching->size,
						burst_amount(&burst, batching->size)) < 0;
		bool no_step = burst_gap_ns(&burst) < batching->least_gap_ns / 2;

		if (i + 1 == bursts->list.count && (ends ? no_step && small : no_step || small))
			break;
		if (!batches->list.count && !batching->size.by_files &&
		    batch_size_is_exceeded(batching->size, &burst))
			warnings_add(warnings, READ_AHEAD);
		if (!batches->list.count && (small || burst_is_set_up(bursts, i, batching)))
			continue;
		if (batch_size_is_exceeded(batching->size, &burst)) {
			struct burst tail = burst_tail(&burst, reads, batching->size);

			if (batches->list.count && tail.first > burst.first)
				table_add(&batches->list, reads->census->spill,
					  burst_head(burst, &tail, reads, batching));
			burst = tail;
		}
		burst.no_batch = no_step;
		table_add(&batches->list, reads->census->spill, burst);
	}
}

/* Adds the batch's gaps that may follow a sample and lie between two lengths; gives the longest. */
static int64_t batch_add_gaps(const struct burst *batch, const struct reads *reads,
			      struct histogram *gaps, int64_t least_ns, int64_t most_ns)
{
	int64_t end_ns = batch->calls ? reads_get(reads, batch->first).end_ns : 0, longest_ns = 0;

	for (uint64_t i = batch->first + 1; i < batch->end; i++) {
		struct run run = reads_get(reads, i);
		int64_t gap_ns = run.start_ns - end_ns;

		end_ns = max(end_ns, run.end_ns);
		if (batch->files > 1 && !run.opens)
			continue;
		longest_ns = max(longest_ns, gap_ns);
		if (gap_ns >= least_ns && gap_ns <= most_ns)
			histogram_add(gaps, gap_ns);
	}
	return longest_ns;
}

int64_t batches_decode_ns(const struct bursts *batches, const struct reads *reads)
{
	struct histogram longest = { 0 }, gaps = { 0 };
	int64_t usual_ns;

	for (uint64_t i = 0; i < batches->list.count; i++) {
		struct burst batch = table_get(&batches->list, i);

		if (batch.calls)
			histogram_add(&longest, batch_add_gaps(&batch, reads, &gaps, 1, 0));
	}
	/* Far shorter gaps lie within a sample, and far longer ones are mishaps. */
	usual_ns = (int64_t)histogram_quantile(&longest, 0.5);
	for (uint64_t i = 0; i < batches->list.count; i++) {
		struct burst batch = table_get(&batches->list, i);

		batch_add_gaps(&batch, reads, &gaps, usual_ns / 12, 4 * usual_ns);
	}
	return (int64_t)histogram_mean(&gaps);
}

/* A trainer that waits for a pool of readers computes from their last waking of it to its next
 * wait. */
static void record_use_waits(struct logged_step *record, const struct burst *batch,
			     const struct reads *reads, uint64_t *place)
{
	const struct thread_facts *threads = reads->census->threads.items;
	const struct thread_facts *trainer = &threads[reads->process];
	int64_t free_ns = batch->end_ns, until_ns = record->ended_ns, longest_ns = 0;
	bool waited = false;

	for (; *place < trainer->signs.count; ++*place) {
		struct event sign = table_get(&trainer->signs, *place);

		if (sign.start_ns >= until_ns)
			break;
		if (sign.kind != EVENT_WAIT || !sign.object || !threads[sign.object].read_bytes ||
		    event_end_ns(&sign) < batch->end_ns)
			continue;
		if (waited && sign.start_ns - free_ns > longest_ns) {
			longest_ns = sign.start_ns - free_ns;
			record->taken_ns = free_ns;
			record->ended_ns = sign.start_ns;
		}
		free_ns = max(free_ns, event_end_ns(&sign));
		waited = true;
		/* This one lasts into the next batch, which needs it too. */
		if (free_ns > until_ns)
			break;
	}
	if (waited && until_ns - free_ns > longest_ns) {
		record->taken_ns = free_ns;
		record->ended_ns = until_ns;
	}
}

static struct logged_step batch_record(const struct burst *batch, const struct reads *reads,
				       int64_t decode_ns, uint64_t *sign)
{
	const struct gap *gap = &batch->gap;
	struct data_read last = table_get(&reads->list, batch->end - 1);
	struct logged_step record = { .evaluates = batch->no_batch,
				      .asked_ns = batch->start_ns,
				      .taken_ns = batch->end_ns + min(decode_ns, gap->ns),
				      .ended_ns = batch->end_ns + gap->ns };

	if (last.run.thread != reads->process && reads->process)
		record_use_waits(&record, batch, reads, sign);
	if (last.closed_ns <= batch->end_ns + gap->ns / 2)
		record.taken_ns = min(max(record.taken_ns, last.closed_ns), record.ended_ns);
	return record;
}

/*
 * A page that is mapped already is read without a trace. Further steps within the rank's last then
 * show only if each is a sleep. Where they follow all reads, the steps before were an epoch.
 */
static void rank_add_unread_steps(struct logged_rank *rank, const struct census *census,
				  int64_t usual_ns, bool after_epoch)
{
	struct logged_step step = table_get(&rank->steps, rank->steps.count - 1);
	struct sign_walk walk = { &census->threads.items[rank->trainer] };
	uint64_t read_steps = rank->steps.count, sleeps = 0;
	struct event sign;

	sign_walk_seek(&walk, step.asked_ns);
	while (sign_walk_next(&walk, step.asked_ns, step.ended_ns, &sign)) {
		struct logged_step before = step;

		if (!sign_sleeps(&sign) ||
		    !amounts_alike((double)sign.duration_ns, (double)usual_ns) || !sleeps++)
			continue;
		step.starts_epoch = after_epoch && rank->steps.count % read_steps == 0;
		before.end_unseen = step.starts_epoch;
		before.ended_ns = step.asked_ns = step.taken_ns = sign.start_ns;
		table_set(&rank->steps, rank->steps.count - 1, before);
		table_add(&rank->steps, census->spill, step);
	}
}

/* Whether a third of the time is in steps so long that they must hold others. */
static bool rank_hides_steps(const struct logged_rank *rank, int64_t usual_ns)
{
	int64_t sums_ns[2] = { 0 };

	for (uint64_t i = 1; i < rank->steps.count; i++) {
		struct logged_step step = table_get(&rank->steps, i);
		int64_t ns = step.ended_ns - step.asked_ns - step.aside_ns;

		sums_ns[(ns - logged_wait_ns(&step)) / SILENT_LEAST_STEPS > usual_ns] += ns;
	}
	return sums_ns[1] > sums_ns[0] / 2;
}

int batches_log(const struct bursts *batches, const struct reads *reads, int64_t usual_ns,
		struct step_log *log, struct error *err)
{
	const struct census *census = reads->census;
	struct logged_rank *rank = log_add_rank(log, reads->process);
	int64_t decode_ns = batches_decode_ns(batches, reads), asked_ns = INT64_MAX;
	uint64_t sign = 0;

	if (!rank)
		return fail_memory(err);
	log->shown = (struct shown){ .ends = true, .own_reads = true };
	log->mid_epoch |= !census_saw_start(census, reads->process);
	for (uint64_t i = 0; i < batches->list.count; i++) {
		struct burst batch = table_get(&batches->list, i);
		struct logged_step record = batch_record(&batch, reads, decode_ns, &sign);

		record.starts_epoch = !i;
		record.end_unseen = i + 1 == batches->list.count;
		record.asked_ns = min(record.asked_ns, asked_ns);
		asked_ns = record.ended_ns;
		record.taken_ns = max(record.taken_ns, min(batch.end_ns, record.ended_ns));
		table_add(&rank->steps, census->spill, record);
		if (reads->mapped)
			rank_add_unread_steps(rank, census, usual_ns,
					      i + 1 == batches->list.count && !log->mid_epoch);
	}
	if (reads->mapped && reads->bytes >= reads->opened_bytes / 2 &&
	    rank_hides_steps(rank, usual_ns))
		warnings_add_coded(&log->not_valid, "mapped_pages",
				   "the job reads through mmap and ran for a long time without a "
				   "page fault, so steps may be missing; " STEPS_REMEDY);
	return 0;
}
