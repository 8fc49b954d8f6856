/* The source for a trainer that reads for itself: bursts of reads, with compute between. */
#include "../../scan/locks.h"
#include "base/histogram.h"
#include "bursts.h"

/* A trainer waits for a pool of readers through this share of their bursts. */
#define POOL_LEAST_WAIT 0.7
#define POOL_LEAST_RECORDS 4

struct candidate {
	const struct census *census;
	const struct analysis_options *options;
	struct reads reads;
	struct bursts clumps, bursts, batches;
	struct batching batching;
	bool framework;	 /* the job loaded a library for machine learning, or used an accelerator */
	bool has_loader; /* with workers, so the messages that it sends are orders */
	bool doubted;	 /* only that, or the user's word, is lacking */
};

static void candidate_free(struct candidate *candidate)
{
	reads_free(&candidate->reads);
	bursts_free(&candidate->clumps);
	bursts_free(&candidate->bursts);
	bursts_free(&candidate->batches);
}

static bool job_loads_framework(const struct census *census)
{
	return (census->libraries & LIBRARY_FRAMEWORK) || census->calls_accelerator;
}

/* A pool's worker takes its tasks from a queue, and a loader or a filter passes on what it read. */
static bool candidate_serves_another(const struct candidate *candidate)
{
	const struct census *census = candidate->census;
	uint64_t messages = 0, bytes = candidate->reads.written_bytes;

	for (uint32_t id = candidate->reads.process; id;
	     id = census->threads.items[id].next_sibling) {
		const struct thread_facts *thread = &census->threads.items[id];

		for (uint64_t i = 0; i < thread->signs.count; i++) {
			struct event sign = table_get(&thread->signs, i);
			bool sends = sign.kind == EVENT_SEND;
			const struct pipe_facts *pipe;

			if ((!sends && sign.kind != EVENT_RECEIVE) || sign.result <= 0)
				continue;
			pipe = sign.flags & CHANNEL_SOCKET ? NULL
							   : census_pipe(census, sign.offset);
			if (pipe && pipe->framed && !sends && pipe->many_readers)
				return true;
			messages += pipe && pipe->framed && sends && !candidate->has_loader;
			bytes += sends && pipe ? sign.result : 0;
		}
	}
	return messages > candidate->batches.list.count / 2 ||
	       (!candidate->framework && bytes > candidate->reads.bytes / 4);
}

/* A batch that starts where the one before met the end of the file is following a writer. */
static bool candidate_tails_a_log(const struct candidate *candidate)
{
	const struct bursts *batches = &candidate->batches;
	uint64_t tails = 0;

	for (uint64_t i = 1; i < batches->list.count; i++) {
		struct run last =
			reads_get(&candidate->reads, table_get(&batches->list, i - 1).end - 1);
		struct run next = reads_get(&candidate->reads, table_get(&batches->list, i).first);

		tails += last.at_end && next.object == last.object && next.offset > last.offset;
	}
	return tails > batches->list.count / 2;
}

static bool candidate_uses_threads(const struct candidate *candidate)
{
	uint64_t others = 0;

	for (uint64_t i = 0; i < candidate->batches.list.count; i++)
		others +=
			reads_get(&candidate->reads, table_get(&candidate->batches.list, i).end - 1)
				.thread != candidate->reads.process;
	return others > candidate->batches.list.count / 2;
}

/* Threads that read in the background make the same bursts, while the trainer computes. */
static bool candidate_waits_for_threads(const struct candidate *candidate)
{
	const struct thread_facts *trainer =
		&candidate->census->threads.items[candidate->reads.process];
	uint64_t place = 0, waited = 0;

	for (uint64_t i = 0; i < candidate->batches.list.count; i++) {
		struct burst batch = table_get(&candidate->batches.list, i);
		int64_t within_ns = 0, until_ns = 0;

		for (; place < trainer->signs.count; place++) {
			struct event sign = table_get(&trainer->signs, place);

			if (sign.start_ns >= batch.end_ns)
				break;
			if (sign.kind != EVENT_WAIT || sign.flags == WAIT_SLEEP)
				continue;
			until_ns = event_end_ns(&sign);
			within_ns += max(min(until_ns, batch.end_ns) -
						 max(sign.start_ns, batch.start_ns),
					 0);
		}
		waited += (double)within_ns >=
				  POOL_LEAST_WAIT * (double)(batch.end_ns - batch.start_ns) &&
			  until_ns < batch.end_ns + batch.gap.ns / 2;
	}
	return waited > candidate->batches.list.count / 2;
}

/* Whether the program's own threads read several records for each batch. */
static bool candidate_maps_records(const struct candidate *candidate)
{
	const struct thread_facts *threads = candidate->census->threads.items;
	struct run run = reads_get(&candidate->reads, candidate->reads.list.count / 2);

	return candidate->framework && candidate->batching.calls >= POOL_LEAST_RECORDS &&
	       lock_is_shared(&threads[candidate->reads.process], &threads[run.thread]) > 0;
}

/* A checksum or a conversion takes as long as its input is large; a step does not. */
static bool candidate_works_by_the_byte(const struct candidate *candidate)
{
	struct histogram gaps = { 0 }, rates = { 0 };

	for (uint64_t i = 0; i < candidate->batches.list.count; i++) {
		struct burst batch = table_get(&candidate->batches.list, i);

		histogram_add(&gaps, batch.gap.ns);
		histogram_add(
			&rates,
			(uint64_t)min(1024.0 * (double)batch.gap.ns / (double)batch.bytes, 1e18));
	}
	return (double)histogram_quantile(&gaps, 0.8) * (double)histogram_quantile(&rates, 0.2) >
	       1.1 * (double)histogram_quantile(&gaps, 0.2) *
		       (double)histogram_quantile(&rates, 0.8);
}

/* Whether the user's figures say that this is a trainer, and fit a step for each read. */
static bool user_expects_single_reads(const struct candidate *candidate, bool whole)
{
	const struct analysis_options *options = candidate->options;

	if (options->batch_size)
		return options->batch_size == 1 || !whole;
	return options->step_ns &&
	       amounts_alike((double)options->step_ns, (double)candidate->batching.gap_ns);
}

/* The less a burst looks like a batch of samples, the more the program must look like a trainer. */
static bool candidate_trains(struct candidate *candidate, struct warnings *warnings)
{
	const struct batching *batching = &candidate->batching;
	bool python = candidate->framework ||
		      candidate->census->threads.items[candidate->reads.process].python;
	bool whole = batching->size.by_files && reads_are_whole(&candidate->reads);
	bool single = batching->size.by_files ? batching->size.amount == 1 && whole
					      : batching->calls == 1;

	if (candidate->batches.list.count < LEAST_BATCHES || candidate_serves_another(candidate) ||
	    candidate_tails_a_log(candidate))
		return false;
	/* A starved trainer waits for background readers too, but those keep no count of files. */
	if (candidate_uses_threads(candidate) &&
	    (single || !(whole || candidate_maps_records(candidate)) ||
	     !candidate_waits_for_threads(candidate)))
		return false;
	if (whole && !single)
		return true;
	if ((single && candidate_works_by_the_byte(candidate)) ||
	    batching_hides_another(batching, &candidate->batches))
		return false;
	if (!single)
		return python;
	if (!candidate->framework && !user_expects_single_reads(candidate, whole)) {
		candidate->doubted =
			python && !candidate->options->step_ns && !candidate->options->batch_size;
		return false;
	}
	warnings_add(
		warnings,
		"each step makes only one read, so decoding time cannot be separated from compute "
		"time and is counted in it; give --step-time if you know the compute time");
	return true;
}

/* Whether the process trains. */
static bool candidate_find_batches(struct candidate *candidate, uint64_t epoch_bytes,
				   struct warnings *warnings)
{
	struct warnings its_own = { 0 };

	bursts_gather(&candidate->clumps, &candidate->reads);
	candidate->batching = batching_find(&candidate->clumps, epoch_bytes, candidate->framework);
	if (!candidate->batching.size.amount)
		return false;
	bursts_join(&candidate->bursts, &candidate->clumps, candidate->clumps.list.count,
		    &candidate->batching);
	batches_pick(&candidate->batches, &candidate->bursts, &candidate->reads,
		     &candidate->batching, &its_own);
	if (!candidate_trains(candidate, &its_own))
		return false;
	warnings_append(warnings, &its_own);
	return true;
}

struct trainers {
	struct reading_processes readers;
	VECTOR(struct candidate) candidates; /* those that train come first */
	size_t count;			     /* of those */
	struct warnings warnings;
	bool doubted; /* as some candidate was */
};

static void trainers_free(struct trainers *trainers)
{
	for (size_t i = 0; i < trainers->candidates.count; i++)
		candidate_free(&trainers->candidates.items[i]);
	reading_processes_free(&trainers->readers);
	vector_free(&trainers->candidates);
}

static int trainers_find(struct trainers *trainers, const struct evidence *evidence,
			 struct error *err)
{
	const struct census *census = evidence->census;
	int rc = evidence_need_runs(evidence, err)
			 ?: reading_processes_find(&trainers->readers, census,
						   &evidence->loaders->workers, err);
	size_t count = trainers->readers.processes.count;
	bool framework = job_loads_framework(census);

	if (!rc && !vector_cover(&trainers->candidates, count))
		rc = fail_memory(err);
	for (size_t i = 0; i < count && !rc; i++) {
		struct candidate *candidate = &trainers->candidates.items[trainers->count];

		*candidate = (struct candidate){ census, evidence->options, .framework = framework,
						 .has_loader = evidence->loaders->passes.count };
		rc = reads_of_process(&candidate->reads, census,
				      trainers->readers.processes.items[i], err);
		if (!rc && candidate_find_batches(candidate, trainers->readers.data_bytes / count,
						  &trainers->warnings))
			trainers->count++;
		else
			candidate_free(candidate);
		trainers->doubted |= candidate->doubted;
	}
	return rc;
}

/* Ranks run side by side; like processes one after another are separate jobs. */
static bool trainers_overlap(const struct trainers *trainers)
{
	int64_t latest_start_ns = 0, earliest_end_ns = INT64_MAX;

	for (size_t i = 0; i < trainers->count; i++) {
		const struct bursts *batches = &trainers->candidates.items[i].batches;

		latest_start_ns = max(latest_start_ns, table_get(&batches->list, 0).start_ns);
		earliest_end_ns = min(earliest_end_ns,
				      table_get(&batches->list, batches->list.count - 1).end_ns);
	}
	return latest_start_ns < earliest_end_ns;
}

static int find_bursts(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	AUTO(trainers_free) struct trainers trainers = { 0 };
	int rc = trainers_find(&trainers, evidence, err);
	size_t count = trainers.count, readers = trainers.readers.processes.count;

	if (!count && trainers.doubted)
		warnings_add(evidence->warnings, "the job made single reads at a steady rate, but "
						 "nothing shows that it trains; if each read is a "
						 "training step, give --batch-size or --step-time");
	if (rc || !count || count * 2 < readers || !trainers_overlap(&trainers))
		return rc;
	warnings_append(&log->warnings, &trainers.warnings);
	if (count < readers)
		warnings_add(
			&log->warnings,
			"%zu processes read data, but only %zu showed steps and count as ranks",
			readers, count);
	for (size_t i = 0; i < count && !rc; i++) {
		const struct candidate *candidate = &trainers.candidates.items[i];

		rc = batches_log(&candidate->batches, &candidate->reads, candidate->batching.gap_ns,
				 log, err);
		if (candidate->batching.ambiguous)
			warnings_add_coded(&log->not_valid, "ambiguous_steps",
					   "the job's reads can be divided into steps of two "
					   "sizes, and the larger was assumed; " STEPS_REMEDY);
	}
	return rc;
}

const struct source source_bursts = { "trainer_rhythm", find_bursts, true };
