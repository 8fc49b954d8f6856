/* Whether the trace shows the job's whole data set, or only a part of it. */
#include "base/arith.h"
#include "report.h"

/* Of the files' bytes. The rest may be indexes, padding, or pages that faults hide. */
#define COVERED_SHARE 0.85
/* Of all that the epochs touched, for one of them to have touched the same. */
#define SAME_SHARE 0.9

struct epoch_sizes {
	double fullest_bytes, all_bytes; /* that batches read: in one epoch, and in all */
	double touched_bytes;
	uint32_t first_samples, last_samples; /* of the first rank, in the last epoch */
};

static struct epoch_sizes epochs_measure(const struct analysis *analysis)
{
	const struct recording *recording = &analysis->recording;
	const struct step_log *log = &analysis->log;
	struct epoch_sizes sizes = { .touched_bytes = (double)footprint_bytes(
					     &analysis->traffic.data.touched) };
	double bytes = 0;

	for (uint64_t i = 0; i < log->steps; i++) {
		sizes.last_samples = recording_step(recording, 0, i).samples;
		if (!i || log_step(log, 0, i).epoch != log_step(log, 0, i - 1).epoch) {
			sizes.first_samples = sizes.last_samples;
			sizes.all_bytes += bytes;
			bytes = 0;
		}
		for (size_t rank = 0; rank < log->ranks.count; rank++)
			bytes += (double)recording_step(recording, rank, i).bytes;
		sizes.fullest_bytes = max(sizes.fullest_bytes, bytes);
	}
	sizes.all_bytes += bytes;
	return sizes;
}

/* Whether the job had looked at all its files by its first step, and left none of their kind. */
static bool files_were_used_up(const struct census *census, int64_t first_step_ns)
{
	const struct file_facts *sampled = NULL;

	for (size_t id = 1; id < census->files.count; id++) {
		if (!census->files.items[id].sampled)
			continue;
		sampled = &census->files.items[id];
		if (sampled->found_ns > first_step_ns)
			return false;
	}
	for (size_t id = 1; sampled && id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		if (file->kept && file->type == FILE_REGULAR && file->found && !file->read_bytes &&
		    !file->changed && file->path_traits.family == sampled->path_traits.family)
			return false;
	}
	return true;
}

/* A job may end at any step, so its end alone does not show that its data ran out. */
static bool job_ended_with_its_data(const struct analysis *analysis,
				    const struct epoch_sizes *sizes)
{
	const struct step_log *log = &analysis->log;
	const struct census *census = &analysis->census;
	uint32_t process = census_process(census, log->ranks.items[0].trainer);

	if (!census_saw_start(census, process) || !census_saw_end(census, process))
		return false;
	return (sizes->last_samples && sizes->last_samples < sizes->first_samples) ||
	       (files_were_used_up(census, log_step(log, 0, 0).taken_ns) &&
		recording_covers(&analysis->recording, sizes->touched_bytes,
				 (double)analysis->data_bytes));
}

/*
 * Draws with replacement take some files again, and so leave others out. It is no such sign if all
 * come equally often, as when each rank reads them all, or if a few fill up the ranks' last batch.
 */
static bool files_were_drawn_again(const struct recording *recording)
{
	uint64_t visits = recording->visit_bytes.weight, lone = recording->lone_visits;

	return lone && recording->whole_visits > visits / 2 &&
	       min(visits % lone, lone - visits % lone) >
		       recording->log->epochs * recording->log->ranks.count + lone / 100;
}

bool coverage_is_whole(const struct analysis *analysis)
{
	const struct recording *recording = &analysis->recording;
	struct epoch_sizes sizes = epochs_measure(analysis);
	double cold_bytes = (double)recording->cold_bytes, epoch_bytes;

	if (!sizes.all_bytes)
		return analysis->log.whole_epoch;
	if (!analysis->log.whole_epoch && !job_ended_with_its_data(analysis, &sizes))
		return false;
	/* What the fullest epoch touched, with one more batch, which it may have dropped. */
	epoch_bytes = cold_bytes *
		      (sizes.fullest_bytes / sizes.all_bytes + 1 / (double)analysis->log.steps);
	if (epoch_bytes < SAME_SHARE * sizes.touched_bytes)
		return false;
	/* If the same data came round, the rest of its files is of no use to the job. */
	return cold_bytes > 1.5 * epoch_bytes ||
	       (sizes.touched_bytes >= COVERED_SHARE * (double)analysis->data_bytes &&
		!files_were_drawn_again(recording));
}
