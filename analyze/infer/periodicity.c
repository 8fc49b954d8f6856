/* The source for traces of block requests alone: like bursts of reads at a steady period. */
#include "base/histogram.h"
#include "bursts/bursts.h"

/* A request or two at a steady pace is a rate limit or a probe. */
#define BURST_LEAST_REQUESTS 3
#define MOST_BATCHES_AHEAD 64

struct read_periods {
	struct reads reads;
	struct bursts clumps, bursts;
};

static void periods_free(struct read_periods *periods)
{
	reads_free(&periods->reads);
	bursts_free(&periods->clumps);
	bursts_free(&periods->bursts);
}

static double histogram_spread(const struct histogram *histogram)
{
	return (double)(histogram_quantile(histogram, 0.8) - histogram_quantile(histogram, 0.2));
}

/*
 * If a slow burst puts off the next by as much, the trainer waited for it, and the gap is compute.
 * A loader that reads ahead keeps its period instead.
 */
static bool gaps_are_compute(const struct bursts *bursts)
{
	struct histogram gaps = { 0 }, periods = { 0 };

	for (uint64_t i = 0; i + 1 < bursts->list.count; i++) {
		struct burst burst = table_get(&bursts->list, i);

		histogram_add(&gaps, burst.gap.ns);
		histogram_add(&periods, burst.end_ns - burst.start_ns + burst.gap.ns);
	}
	return histogram_spread(&periods) > 3 * histogram_spread(&gaps) &&
	       histogram_spread(&periods) > 0.04 * (double)histogram_quantile(&periods, 0.5);
}

/*
 * A loader that reads ahead fills its queue in one burst of the usual requests, and reads nothing
 * in as many last steps. Gives the batches that a burst holds beyond its own step's.
 */
static uint64_t burst_batches_ahead(const struct burst *burst, const struct batching *batching)
{
	uint64_t batches = (burst->bytes + batching->bytes / 2) / batching->bytes;

	if (batches < 2 || batches > MOST_BATCHES_AHEAD || burst->gap.ns > 4 * batching->gap_ns ||
	    !amounts_alike((double)burst->calls, (double)(batches * batching->calls)))
		return 0;
	return batches - 1;
}

static void periods_log(const struct read_periods *periods, const struct batching *batching,
			struct step_log *log)
{
	struct logged_rank *rank = &log->ranks.items[0];
	const struct bursts *bursts = &periods->bursts;
	int64_t decode_ns = batches_decode_ns(bursts, &periods->reads);

	log->shown = (struct shown){ .ends = true, .epochs = true, .own_reads = true };
	log->loader_unseen = true;
	log->compute_hidden = log->prefetch_unseen = !gaps_are_compute(bursts);
	for (uint64_t i = 0; i < bursts->list.count; i++) {
		struct burst burst = table_get(&bursts->list, i);
		bool last = i + 1 == bursts->list.count;
		uint64_t ahead = burst_batches_ahead(&burst, batching);
		struct logged_step record = {
			.bytes = burst.bytes,
			.starts_epoch = !rank->steps.count,
			.asked_ns = burst.start_ns,
			.taken_ns = log->compute_hidden
					    ? burst.start_ns
					    : burst.end_ns + min(decode_ns, burst.gap.ns),
			.ended_ns = burst.end_ns + burst.gap.ns,
			.end_unseen = last,
		};

		if ((rank->steps.count && !last) ||
		    !batch_size_compare(batching->size, burst.bytes)) {
			table_add(&rank->steps, periods->reads.census->spill, record);
			log->partial_steps += ahead;
		} else if (ahead && !last) {
			log->partial_steps = ahead + 1;
		}
	}
}

static int find_periodicity(const struct evidence *evidence, struct step_log *log,
			    struct error *err)
{
	AUTO(periods_free) struct read_periods periods = { 0 };
	int rc = reads_of_drives(&periods.reads, evidence->census, err);
	struct batching batching;

	if (rc || !periods.reads.list.count)
		return rc;
	bursts_gather(&periods.clumps, &periods.reads);
	batching = batching_find(&periods.clumps, periods.reads.bytes, false);
	if (!batching.size.amount || batching.calls < BURST_LEAST_REQUESTS)
		return 0;
	bursts_join(&periods.bursts, &periods.clumps, periods.clumps.list.count, &batching);
	if (!log_add_rank(log, reads_get(&periods.reads, 0).thread))
		return fail_memory(err);
	periods_log(&periods, &batching, log);
	if (!log->ranks.items[0].steps.count)
		log_free(log);
	else
		warnings_add(evidence->warnings,
			     "the trace has no file calls, so each burst of block reads is assumed "
			     "to be one step of one rank");
	return 0;
}

const struct source source_periodicity = { "periodicity", find_periodicity };
