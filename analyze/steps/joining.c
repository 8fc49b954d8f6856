/* Finds out who read for a plan's steps, and ties the reads to them. */
#include "joining.h"

#include "../shared/shared.h"
#include "batches.h"

/* A trainer that reads so soon after a step begins has not computed first. */
#define AT_ONCE_NS NS_PER_MS

void joining_add_step(struct plan_rank *rank, struct spill *spill, struct step_record record)
{
	if (rank->steps.count) {
		struct step_record last = table_get(&rank->steps, rank->steps.count - 1);

		if (last.end_unseen) {
			last.ended_ns = record.asked_ns;
			last.end_unseen = record.step.starts_epoch;
			table_set(&rank->steps, rank->steps.count - 1, last);
		} else if (!record.step.starts_epoch) {
			record.asked_ns = last.ended_ns;
		}
	}
	record.step.starts_epoch |= !rank->steps.count;
	record.end_unseen = true;
	table_add(&rank->steps, spill, record);
}

/* What a rank's process read before each step, and since the one before began. */
struct feed {
	struct reads reads;
	struct bursts batches;
	uint64_t bytes, own_bytes; /* own: by the trainer's thread */
	uint64_t waited_bytes;	   /* between a step's end and the next one's beginning */
	uint64_t early;		   /* steps that began with reading */
};

static void feed_free(struct feed *feed)
{
	reads_free(&feed->reads);
	bursts_free(&feed->batches);
}

static int feed_gather(struct feed *feed, const struct census *census, const struct plan_rank *rank,
		       struct shown shown, struct error *err)
{
	int rc = reads_of_process(&feed->reads, census, census_process(census, rank->trainer), err);
	int64_t began_ns = 0;
	uint64_t place = 0;

	for (uint64_t i = 0; i < rank->steps.count && !rc; i++) {
		struct step_record record = table_get(&rank->steps, i);
		struct burst batch = { .first = place, .end = place };

		for (; place < feed->reads.list.count; place++) {
			struct run run = reads_get(&feed->reads, place);
			bool asked = run.start_ns >= record.asked_ns;

			if (run.start_ns >= record.taken_ns)
				break;
			feed->bytes += i ? run.bytes : 0;
			feed->own_bytes += i && run.thread == rank->trainer ? run.bytes : 0;
			feed->waited_bytes += i && asked ? run.bytes : 0;
			if (asked || record.asked_ns == record.taken_ns ||
			    (!shown.ends && !record.step.starts_epoch))
				burst_add(&batch, place, &run);
		}
		feed->early += !shown.ends && batch.calls &&
			       batch.start_ns < began_ns + AT_ONCE_NS &&
			       record.taken_ns - batch.end_ns > batch.start_ns - began_ns;
		began_ns = record.taken_ns;
		table_add(&feed->batches.list, census->spill, batch);
	}
	return rc;
}

/* The first batch follows whatever the job read as it started. */
static void feed_trim_first(struct feed *feed)
{
	struct burst first = table_get(&feed->batches.list, 0), second;
	struct beat beat = { 0 };

	if (feed->batches.list.count < 2)
		return;
	second = table_get(&feed->batches.list, 1);
	beat.by_files = second.files > 1 || (second.files && reads_are_whole(&feed->reads));
	beat.size = beat_size(&beat, &second);
	if (beat.size && beat_compare(&beat, beat_size(&beat, &first)) > 0)
		table_set(&feed->batches.list, 0, burst_tail(&first, &feed->reads, &beat));
}

static int feed_attach(struct feed *feed, struct plan *plan, uint32_t index, struct shown shown,
		       struct error *err)
{
	const struct census *census = feed->reads.census;
	struct plan_rank *rank = &plan->ranks.items[index];
	uint64_t epochs = 0;
	int rc;

	feed_trim_first(feed);
	rc = shown.epochs ? 0 : batches_find_epochs(&feed->batches, &feed->reads, &epochs, err);
	plan->whole_epoch |= epochs && process_has_whole_epoch(census, feed->reads.process, epochs);
	rank->shape = SHAPE_OF_TRAINER;
	for (uint64_t i = 0; i < rank->steps.count && !rc; i++) {
		struct step_record record = table_get(&rank->steps, i);
		struct step_record last = table_get(&rank->steps, i ? i - 1 : 0);
		struct burst batch = table_get(&feed->batches.list, i);

		record.step.starts_epoch |= batch.starts_epoch;
		if (batch.calls && record.asked_ns == record.taken_ns)
			record.asked_ns = i ? max(batch.start_ns, last.taken_ns) : batch.start_ns;
		if (i && !shown.ends) {
			last.ended_ns = record.asked_ns;
			last.end_unseen = record.step.starts_epoch;
			table_set(&rank->steps, i - 1, last);
		}
		table_set(&rank->steps, i, record);
		if (!plan_add_span(plan, census, feed->reads.process,
				   (struct span){ record.asked_ns, record.taken_ns, i, index }))
			return fail_memory(err);
	}
	return rc;
}

enum feeder {
	FED_BY_OTHERS,
	FED_BY_ITSELF,
	FED_WITHIN_STEPS,
	FEEDERS,
};

static enum feeder feed_source(const struct feed *feed, struct shown shown, uint64_t all_bytes)
{
	bool itself = feed->own_bytes > feed->bytes / 2;

	/* A trainer may read a little for itself, as for labels, while other processes feed it. */
	if (!feed->bytes || feed->reads.bytes < all_bytes / 8)
		return FED_BY_OTHERS;
	if (itself && (feed->early > feed->batches.list.count / 2 ||
		       (shown.ends && feed->waited_bytes < feed->bytes / 2)))
		return FED_WITHIN_STEPS;
	/* It may also wait for a pool of threads, which reads nothing while it computes. */
	itself |= shown.ends && feed->waited_bytes >= feed->bytes - feed->bytes / 100;
	return itself ? FED_BY_ITSELF : FED_BY_OTHERS;
}

int joining_attach(const struct evidence *evidence, struct plan *plan, struct shown shown,
		   struct error *err)
{
	const struct census *census = evidence->census;
	size_t ranks = plan->ranks.count, votes[FEEDERS] = { 0 };
	uint64_t all_bytes = 0;
	int rc = 0;

	for (size_t id = 1; id < census->files.count; id++)
		all_bytes += census->files.items[id].may_be_sample
				     ? census->files.items[id].read_bytes
				     : 0;
	for (size_t i = 0; i < ranks && !rc; i++) {
		AUTO(feed_free) struct feed feed = { 0 };

		rc = feed_gather(&feed, census, &plan->ranks.items[i], shown, err);
		votes[feed_source(&feed, shown, all_bytes / ranks)]++;
	}
	if (rc || !ranks)
		return rc;
	if (votes[FED_WITHIN_STEPS] > ranks / 2) {
		plan_free(plan);
		return 0;
	}
	if (!votes[FED_BY_ITSELF]) {
		plan->compute_hidden = !shown.ends;
		return shared_attach(evidence, plan, err);
	}
	for (size_t i = 0; i < ranks && !rc; i++) {
		AUTO(feed_free) struct feed feed = { 0 };

		rc = feed_gather(&feed, census, &plan->ranks.items[i], shown, err);
		if (!rc)
			rc = feed_attach(&feed, plan, i, shown, err);
	}
	return rc;
}
