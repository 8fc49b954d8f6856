/* The source: cuts the reads by the step time and the batch size that the user gave. */
#include "base/units.h"
#include "bursts/bursts.h"

/* A gap of this share of the step time may be a step. */
#define GAP_LEAST_SHARE 0.8

enum step_cut {
	CUT_BY_FILES,
	CUT_BY_GAPS,
	CUT_BY_TIME,
};

struct cutting {
	const struct analysis_options *options;
	struct reads reads;
	struct bursts batches;
};

static void cutting_free(struct cutting *cutting)
{
	reads_free(&cutting->reads);
	bursts_free(&cutting->batches);
}

static bool cutting_ends_batch(const struct cutting *cutting, enum step_cut cut,
			       const struct burst *batch, const struct run *next)
{
	int64_t step_ns = cutting->options->step_ns;

	if (cut == CUT_BY_FILES)
		return next->opens && batch->files >= cutting->options->batch_size;
	if (cut == CUT_BY_GAPS)
		return (double)(next->start_ns - batch->end_ns) >=
		       GAP_LEAST_SHARE * (double)step_ns;
	return next->start_ns - batch->start_ns >= step_ns;
}

/* False if this way of cutting does not fit the reads. */
static bool cutting_try(struct cutting *cutting, enum step_cut cut)
{
	const struct reads *reads = &cutting->reads;
	struct burst batch = { 0 };
	double steps_ns, gaps_ns = 0;

	bursts_free(&cutting->batches);
	if (cut == CUT_BY_FILES && (!cutting->options->batch_size || !reads_are_whole(reads)))
		return false;
	for (uint64_t i = 0; i < reads->list.count; i++) {
		struct run run = reads_get(reads, i);

		if (i && cutting_ends_batch(cutting, cut, &batch, &run)) {
			batch.gap.ns = max(run.start_ns - batch.end_ns, 0);
			gaps_ns += (double)batch.gap.ns;
			table_add(&cutting->batches.list, reads->census->spill, batch);
			batch = (struct burst){ 0 };
		}
		burst_add(&batch, i, &run);
	}
	if (!cutting->batches.list.count)
		return false;
	table_add(&cutting->batches.list, reads->census->spill, batch);
	steps_ns = (double)cutting->batches.list.count * (double)cutting->options->step_ns;
	/* A reader of many batches at once is silent for most steps, which no cut can then show. */
	if (cut == CUT_BY_TIME)
		return gaps_ns <= 2 * steps_ns;
	/* Steps so few that they fill little of the time are pauses, or shards taken for samples.
	 */
	return cutting->batches.list.count >= (cut == CUT_BY_GAPS ? 3 : LEAST_BATCHES) &&
	       steps_ns * 10 >= (double)(batch.end_ns - reads_get(reads, 0).start_ns);
}

static void cut_explain(enum step_cut cut, const struct evidence *evidence)
{
	static const char *const assumptions[] = {
		[CUT_BY_FILES] = "each file is a sample",
		[CUT_BY_GAPS] = "each pause in the reads of about that time is a step",
		[CUT_BY_TIME] = "the job never waited for data and ran its steps back to back",
	};

	warnings_add(evidence->warnings,
		     "the trace shows no steps, so it was divided by --step-time, assuming that %s",
		     assumptions[cut]);
}

static int find_by_options(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	const struct census *census = evidence->census;
	AUTO(reading_processes_free) struct reading_processes readers = { 0 };
	int rc = evidence->options->step_ns
			 ? evidence_need_runs(evidence, err)
				   ?: reading_processes_find(&readers, census,
							     &evidence->loaders->workers, err)
			 : 0;

	for (size_t i = 0; i < readers.processes.count && !rc; i++) {
		AUTO(cutting_free) struct cutting cutting = { evidence->options };
		enum step_cut cut = CUT_BY_FILES;

		rc = reads_of_process(&cutting.reads, census, readers.processes.items[i], err);
		while (!rc && cut <= CUT_BY_TIME && !cutting_try(&cutting, cut))
			cut++;
		if (!rc && cut > CUT_BY_TIME && cutting.batches.list.count)
			warnings_add(evidence->warnings,
				     "the reads are too far apart to divide into steps of "
				     "--step-time; add step marks (see docs/frameworks.md)");
		if (rc || cut > CUT_BY_TIME)
			continue;
		cut_explain(cut, evidence);
		log->prefetch_unseen = true;
		rc = batches_log(&cutting.batches, &cutting.reads, evidence->options->step_ns, log,
				 err);
	}
	return rc;
}

const struct source source_user = { "user", find_by_options };
