/* Finds where epochs begin, from batches that read again what earlier ones did. */
#include "epochs.h"

#include "base/histogram.h"

/* Reads are compared at points in their files: about so many in all, and no closer than this. */
#define MOST_POINTS (1U << 19)
#define LEAST_GRAIN_BYTES 512
/* A batch of a new epoch has this share of old points, where its forerunners had at most that. */
#define REPEAT_SHARE 0.9
#define USUAL_MOST_SHARE 0.35

struct epoch_search {
	struct bursts *batches;
	const struct reads *reads;
	uint64_t grain_bytes;
	struct map readers; /* a point, to the last batch that read it, plus one */
	uint64_t first;	    /* of the epoch under way */
	double points, repeats;
	uint64_t usual_files;
	bool from_start; /* the trace holds the first epoch's start */
};

struct read_repeats {
	double points, repeats;
	uint64_t latest; /* the last batch that it repeats, plus one */
};

static void search_free(struct epoch_search *search)
{
	map_free(&search->readers);
}

static bool search_note_batch(struct epoch_search *search, const struct rank_batches *rank,
			      uint64_t index, struct read_repeats *overlap)
{
	struct burst batch = table_get(&rank->batches->list, index);

	for (uint64_t i = batch.first; i < batch.end; i++) {
		struct run run = reads_get(rank->reads, i);
		uint64_t point = divide_up(run.offset, search->grain_bytes);
		uint64_t end = divide_up(run.offset + run.bytes, search->grain_bytes);

		for (; point < end; point++) {
			uint64_t *reader = map_put(&search->readers, mix64(run.object) + point);

			if (!reader)
				return false;
			overlap->points += *reader != index + 1;
			if (*reader > search->first && *reader <= index) {
				overlap->repeats++;
				overlap->latest = max(overlap->latest, *reader);
			}
			*reader = index + 1;
		}
	}
	return true;
}

/* How strongly a batch looks like an epoch's last: a short one most, else by the pause after. */
static double batch_finality(const struct epoch_search *search, uint64_t index)
{
	struct burst batch = table_get(&search->batches->list, index);
	struct burst next = table_get(&search->batches->list, index + 1);
	double pause_ns = (double)(next.start_ns - batch.end_ns - batch.gap.writing_ns);

	return batch.files < search->usual_files && search->usual_files > 1 ? 1e19 : pause_ns;
}

/* After an epoch that was seen in part, the next may go on for a while before it repeats any. */
static uint64_t search_look_back(const struct epoch_search *search, uint64_t latest, uint64_t index)
{
	struct histogram pauses = { 0 };
	uint64_t best = index;
	double most = 0;

	for (uint64_t i = 0; i < index; i++) {
		double finality = batch_finality(search, i);

		histogram_add(&pauses, (uint64_t)max(finality, 0.0));
		if (i + 1 >= latest && finality >= most) {
			most = finality;
			best = i + 1;
		}
	}
	return most > 1.2 * (double)histogram_quantile(&pauses, 0.5) ? best : index;
}

/* The batch with which a new epoch began, if this one shows that; else 0. */
static uint64_t search_epoch_start(const struct epoch_search *search, uint64_t index,
				   const struct read_repeats *overlap)
{
	bool partial = !search->first && !search->from_start;
	bool all_old = overlap->repeats >= REPEAT_SHARE * overlap->points;
	bool first_old = partial && search->usual_files && reads_are_whole(search->reads) &&
			 search->repeats <= 0.01 * search->points &&
			 overlap->repeats * (double)search->usual_files >= 0.25 * overlap->points;

	if (!overlap->repeats || index < search->first + 2 ||
	    search->repeats > USUAL_MOST_SHARE * search->points || !(all_old || first_old))
		return 0;
	return partial ? search_look_back(search, overlap->latest, index) : index;
}

static void ranks_mark(const struct rank_batches *ranks, size_t count, uint64_t index,
		       bool starts_epoch)
{
	for (size_t i = 0; i < count; i++) {
		struct burst batch;

		if (index >= ranks[i].batches->list.count)
			continue;
		batch = table_get(&ranks[i].batches->list, index);
		batch.starts_epoch = starts_epoch;
		table_set(&ranks[i].batches->list, index, batch);
	}
}

/* Samples that are drawn at random also come again, but not after equal numbers of batches. */
static bool epochs_are_even(const struct bursts *batches, bool from_start)
{
	struct histogram whole = { 0 };
	uint64_t first = 0, longest = 0;

	for (uint64_t i = 1; i <= batches->list.count; i++) {
		if (i < batches->list.count && !table_get(&batches->list, i).starts_epoch)
			continue;
		if (i < batches->list.count && (first || from_start))
			histogram_add(&whole, i - first);
		longest = max(longest, i - first);
		first = i;
	}
	return !whole.weight ||
	       (double)longest <= 1.2 * (double)histogram_quantile(&whole, 0.34) + 1;
}

static uint64_t batches_usual_files(const struct bursts *batches)
{
	struct histogram files = { 0 };

	for (uint64_t i = 0; i < batches->list.count; i++)
		histogram_add(&files, table_get(&batches->list, i).files);
	return histogram_bucket_start(histogram_bucket(histogram_quantile(&files, 0.5)));
}

/* Gives the number of epochs, or a negative errno. The first rank stands for all in pauses. */
static int64_t ranks_find_epochs(const struct rank_batches *ranks, size_t count, struct error *err)
{
	AUTO(search_free)
	struct epoch_search search = {
		.batches = ranks->batches,
		.reads = ranks->reads,
		.usual_files = batches_usual_files(ranks->batches),
		.from_start = census_saw_start(ranks->reads->census, ranks->reads->process),
	};
	uint64_t steps = ranks->batches->list.count;
	int64_t epochs = 1;

	for (size_t i = 0; i < count; i++)
		search.grain_bytes += ranks[i].reads->bytes / MOST_POINTS;
	search.grain_bytes = max(search.grain_bytes, (uint64_t)LEAST_GRAIN_BYTES);
	for (uint64_t i = 0; i < steps; i++) {
		struct read_repeats overlap = { 0 };
		uint64_t first;

		for (size_t r = 0; r < count; r++)
			if (i < ranks[r].batches->list.count &&
			    !search_note_batch(&search, &ranks[r], i, &overlap))
				return fail_memory(err);
		first = search_epoch_start(&search, i, &overlap);
		search.points = overlap.points + (first ? 0 : search.points);
		search.repeats = first ? 0 : search.repeats + overlap.repeats;
		if (first || !i)
			ranks_mark(ranks, count, first, true);
		search.first = first ? first : search.first;
		epochs += first != 0;
	}
	if (epochs_are_even(ranks->batches, search.from_start))
		return epochs;
	for (uint64_t i = 1; i < steps; i++)
		ranks_mark(ranks, count, i, false);
	return 1;
}

int epochs_find(const struct rank_batches *ranks, size_t count, struct step_log *log,
		struct error *err)
{
	const struct reads *reads = ranks->reads;
	/* Ranks share out an epoch's data anew each time, unless each reads all of it. */
	int64_t epochs = ranks_find_epochs(ranks, count, err);

	if (epochs == 1 && count > 1) {
		epochs = ranks_find_epochs(ranks, 1, err);
		for (uint64_t i = 0; i < ranks->batches->list.count; i++)
			ranks_mark(ranks, count, i,
				   table_get(&ranks->batches->list, i).starts_epoch);
	}
	log->whole_epoch |= epochs + census_saw_start(reads->census, reads->process) > 2;
	return epochs < 0 ? (int)epochs : 0;
}
