/*
 * Finds the length of gap that parts batches. Gaps come in levels: within a sample, between
 * samples, between batches, between epochs. The one wanted is the highest whose bursts are alike,
 * but epochs.
 */
#include "base/histogram.h"
#include "bursts.h"

#define LEAST_GAP_NS NS_PER_MS
/* The search tries lengths this far apart, on at most so many clumps. */
#define GAP_RATIO 0.87
#define MOST_CLUMPS 65536
/* The share of bursts, and of gaps, that must be like the usual one. */
#define ALIKE_BURSTS 0.7
#define ALIKE_GAPS 0.6
/* Steps may vary in length, so fewer gaps will do where the bursts leave no doubt. */
#define CLEAR_BURSTS 0.8
#define CLEAR_ALIKE_GAPS 0.25
/* The usual gap is this much longer than the longest within the usual burst. */
#define LEAST_SPLIT 1.3
/* The search for a hidden period looks at this many gaps, and this far back from each. */
#define HIDDEN_GAPS 4096
#define HIDDEN_MOST_LAG 512

struct burst_counts {
	struct histogram bytes, calls, gap_ns, inner_ns;
	uint64_t files, votes; /* the count that most bursts have, if any does */
	uint64_t saves;
};

static void tally_add(struct burst_counts *tally, const struct burst *burst)
{
	histogram_add(&tally->bytes, burst->bytes);
	histogram_add(&tally->calls, burst->calls);
	histogram_add(&tally->gap_ns, max(burst_gap_ns(burst), 0));
	histogram_add(&tally->inner_ns, burst->inner_ns);
	tally->files = tally->votes ? tally->files : burst->files;
	tally->votes = tally->files == burst->files ? tally->votes + 1 : tally->votes - 1;
	tally->saves += burst->gap.written_bytes >= GAP_CHECKPOINT_BYTES;
}

/* What a search for a batching goes by. */
struct batching_search {
	const struct bursts *clumps;
	uint64_t epoch_bytes;
	bool trains;
	struct batching best; /* so far */
};

/* The bursts are of a size that has held already, or are a trainer's groups of files. */
static bool batching_is_clear(const struct batching *batching, const struct batching_search *search)
{
	if (search->best.size.amount)
		return batching->size.by_files == search->best.size.by_files &&
		       !batch_size_compare(search->best.size, batching->size.amount);
	return search->trains && batching->size.by_files && batching->size.amount > 1 &&
	       (double)batching->alike >= CLEAR_BURSTS * (double)batching->bursts;
}

/* Sets `alike`, and gives whether that is enough. */
static bool batching_holds(struct batching *batching, const struct bursts *bursts,
			   const struct batching_search *search)
{
	double count = (double)bursts->list.count, gaps = 0;

	batching->alike = 0;
	for (uint64_t i = 0; i < bursts->list.count; i++) {
		struct burst burst = table_get(&bursts->list, i);

		batching->alike +=
			!batch_size_compare(batching->size, burst_amount(&burst, batching->size));
		gaps += amounts_alike((double)burst_gap_ns(&burst), (double)batching->gap_ns);
	}
	return batching->size.amount && batching->alike >= LEAST_BATCHES &&
	       (double)batching->alike >= ALIKE_BURSTS * count &&
	       gaps >= (batching_is_clear(batching, search) ? CLEAR_ALIKE_GAPS : ALIKE_GAPS) *
			       count;
}

/* Fills in a batching from its least gap. False if the bursts are not alike. */
static bool batching_try(struct batching *batching, const struct batching_search *search)
{
	const struct bursts *clumps = search->clumps;
	AUTO(bursts_free) struct bursts bursts = { 0 };
	struct burst_counts tally = { 0 };

	bursts_join(&bursts, clumps, min(clumps->list.count, (uint64_t)MOST_CLUMPS), batching);
	batching->bursts = bursts.list.count;
	for (uint64_t i = 0; i < bursts.list.count; i++) {
		struct burst burst = table_get(&bursts.list, i);

		tally_add(&tally, &burst);
	}
	batching->bytes = histogram_quantile(&tally.bytes, 0.5);
	batching->gap_ns = (int64_t)histogram_quantile(&tally.gap_ns, 0.5);
	batching->calls = histogram_quantile(&tally.calls, 0.5);
	batching->whole_data = (double)batching->bytes >= 0.6 * (double)search->epoch_bytes;
	batching->inner_ns = (int64_t)histogram_quantile(&tally.inner_ns, 0.5);
	batching->saves = tally.saves > batching->bursts / 2;
	if ((double)batching->gap_ns < LEAST_SPLIT * (double)batching->inner_ns)
		return false;
	batching->size.by_files = true;
	batching->size.amount = tally.files;
	if (batching_holds(batching, &bursts, search))
		return true;
	batching->size.by_files = false;
	batching->size.amount = batching->bytes;
	return batching_holds(batching, &bursts, search);
}

static int64_t batching_merit(const struct batching *batching)
{
	return 2 * (int64_t)batching->alike - (int64_t)batching->bursts;
}

/* Whether to take a batching with shorter gaps in place of the one found so far. */
static bool batching_yields(const struct batching *upper, const struct batching *lower)
{
	if (!upper->size.amount)
		return true;
	if (amounts_alike((double)lower->bytes, (double)upper->bytes))
		return batching_merit(lower) > batching_merit(upper);
	return upper->saves;
}

/* Stalls, as under a CPU quota, may part groups of batches as steps part groups of samples. */
static bool batching_is_ambiguous(const struct batching *batching, struct batching_search search)
{
	struct batching lower = { batching->inner_ns / 2 };

	search.best = (struct batching){ 0 };
	search.trains = true;
	return batching->size.amount && batching->inner_ns > batching->gap_ns / 4 &&
	       batching_try(&lower, &search) && lower.size.by_files && lower.size.amount > 1;
}

struct batching batching_find(const struct bursts *clumps, uint64_t epoch_bytes, bool trains)
{
	struct batching_search search = { clumps, epoch_bytes, trains };
	struct batching best = { 0 };
	struct histogram gaps = { 0 };
	uint64_t count = min(clumps->list.count, (uint64_t)MOST_CLUMPS), above = 0, tried = 0;
	uint64_t next_ns = UINT64_MAX;

	for (uint64_t i = 0; i + 1 < count; i++) {
		struct burst clump = table_get(&clumps->list, i);

		histogram_add(&gaps, max(burst_gap_ns(&clump), 0));
	}
	for (unsigned bucket = histogram_bucket(gaps.max); bucket >= histogram_bucket(LEAST_GAP_NS);
	     bucket--) {
		struct batching batching = { (int64_t)histogram_bucket_start(bucket) };

		above += gaps.buckets[bucket];
		if ((uint64_t)batching.least_gap_ns > next_ns)
			continue;
		next_ns = (uint64_t)((double)batching.least_gap_ns * GAP_RATIO);
		if (above == tried || above + 1 < LEAST_BATCHES)
			continue;
		if (best.size.amount && !best.saves && above > 3 * best.bursts)
			break;
		tried = above;
		if (batching_try(&batching, &search) && !batching.whole_data &&
		    batching_yields(&best, &batching))
			search.best = best = batching;
	}
	/* The part of the trace that was not looked at may have gaps a little shorter. */
	for (unsigned bucket = histogram_bucket(best.least_gap_ns); best.size.amount && bucket--;)
		if (gaps.buckets[bucket] || !bucket) {
			best.least_gap_ns =
				(best.least_gap_ns + (int64_t)histogram_bucket_start(bucket + 1)) /
				2;
			break;
		}
	best.ambiguous = batching_is_ambiguous(&best, search);
	return best;
}

bool batching_hides_another(const struct batching *batching, const struct bursts *bursts)
{
	uint64_t count = min(bursts->list.count, (uint64_t)HIDDEN_GAPS);
	double excess[HIDDEN_GAPS], mean = 0, variance = 0;

	for (uint64_t i = 0; i < count; i++) {
		struct burst burst = table_get(&bursts->list, i);

		excess[i] = (double)min(burst_gap_ns(&burst), 2 * batching->gap_ns) /
			    (double)batching->gap_ns;
		mean += excess[i] / (double)count;
	}
	for (uint64_t i = 0; i < count; i++) {
		excess[i] -= mean;
		variance += excess[i] * excess[i] / (double)count;
	}
	for (uint64_t lag = 2; lag <= min(count / LEAST_BATCHES, (uint64_t)HIDDEN_MOST_LAG);
	     lag++) {
		double same = 0, beside = 0;

		for (uint64_t i = lag; i < count; i++) {
			same += excess[i] * excess[i - lag] / (double)(count - lag);
			beside += excess[i] * excess[i - lag + 1] / (double)(count - lag);
		}
		/* A peak well above chance, that is worth a tenth of a gap. */
		same -= max(beside, 0.0);
		if (same > 0.2 * variance &&
		    same * same * (double)count > 12 * variance * variance &&
		    same * (double)lag > 0.01)
			return true;
	}
	return false;
}
