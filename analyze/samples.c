/* Finds the edges of samples in what the batches read. */
#include "samples.h"

#include <math.h>

#include "base/arith.h"

/* The commonest number of files a batch, if most batches have about that many; else 0. */
static int usual_files(const struct plan *plan, uint32_t *usual, struct error *err)
{
	AUTO(map_free) struct map counts = { 0 };
	uint64_t best = 0, near = 0, all = 0;
	struct map_slot slot;

	for (size_t r = 0; r < plan->ranks.count; r++) {
		for (uint64_t i = 0; i < plan->ranks.items[r].steps.count; i++, all++) {
			uint32_t files = table_get(&plan->ranks.items[r].steps, i).files;
			uint64_t *count = map_put(&counts, files);

			if (!count)
				return fail_memory(err);
			if (++*count > best || (*count == best && files > *usual)) {
				best = *count;
				*usual = files;
			}
		}
	}
	for (size_t at = 0; map_next(&counts, &at, &slot);)
		near += slot.key <= *usual && slot.key >= *usual * 0.9 ? slot.value : 0;
	/* Each worker's last batch of an epoch may be short. */
	if (near < all / 2 || near + all / 10 +
					      (uint64_t)plan->epochs * plan->ranks.count *
						      plan->ranks.items[0].shape.workers <
				      all)
		*usual = 0;
	return 0;
}

/* A file is a sample if a batch reads most of it, or if no other batch of the epoch does. */
static bool files_are_samples(const struct recording *recording, uint32_t files)
{
	uint64_t visits = recording->visit_bytes.weight;

	/* A few files a batch may each hold many samples, which the size of an order gives away. */
	if (!files || (files <= 4 && files < recording->plan->least_batch_size))
		return false;
	return max(recording->whole_visits, recording->lone_visits) >= visits - visits / 10;
}

/* The fewest bytes, on average, that a pickle spends on each of so many different indexes. */
static double least_index_bytes(double indexes)
{
	return 2 + (fmax(indexes - 256, 0) + 2 * fmax(indexes - 65536, 0)) / fmax(indexes, 1);
}

/*
 * A sample may be several files, such as an image and its label. That shows when the loader's
 * orders are too short to hold an index for every file.
 */
static uint32_t files_per_sample(const struct recording *recording, uint32_t files)
{
	const struct plan *plan = recording->plan;
	double visits = (double)recording->visit_bytes.weight;
	double in_epoch = (double)recording->lone_visits / plan->epochs;
	double room = (double)plan->listed_bytes;

	/* An iterable data set's orders spend a byte on a sample, and a few on their number. */
	if (plan->listed_batches < plan->steps * plan->ranks.count ||
	    (!plan->indexed && room <= visits + 4 * (double)plan->listed_batches))
		return 1;
	for (uint32_t each = 1; each <= files; each++)
		if (files % each == 0 &&
		    visits / each * least_index_bytes(in_epoch / each) <= 1.1 * room)
			return each;
	return 1;
}

int samples_measure(struct samples *samples, const struct recording *recording,
		    const struct analysis_options *options, struct error *err)
{
	struct plan *plan = recording->plan;
	uint32_t files = 0, each = 1;
	bool by_file;
	int rc = usual_files(plan, &files, err);

	if (rc)
		return rc;
	by_file = files_are_samples(recording, files) &&
		  (!options->batch_size || files % options->batch_size == 0);
	if (by_file)
		each = options->batch_size ? files / options->batch_size
					   : files_per_sample(recording, files);
	samples->batch_size = by_file ? files / each : options->batch_size;
	if (by_file && each == 1)
		samples->bytes = recording->visit_bytes;
	for (size_t r = 0; r < plan->ranks.count; r++) {
		struct plan_rank *rank = &plan->ranks.items[r];

		for (uint64_t i = 0; i < rank->steps.count; i++) {
			struct step_record record = table_get(&rank->steps, i);

			record.step.samples = by_file && record.files >= each ? record.files / each
									      : samples->batch_size;
			table_set(&rank->steps, i, record);
			histogram_add(&samples->batch_bytes, record.step.bytes);
			if ((!by_file || each > 1) && record.step.samples)
				histogram_add(&samples->bytes,
					      record.step.bytes / record.step.samples);
		}
	}
	return 0;
}
