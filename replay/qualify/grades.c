/* Holds the published targets, and grades measured rates against them. */
#include "grades.h"

#include <math.h>
#include <string.h>

#include "../host/reach.h"
#include "base/units.h"

/* NVIDIA's. */
#define PASS_GOOD_PCT 80
#define LEAST_REREAD_SHARE 0.5
#define UNIT_READ_BYTES_PER_S (65 * GIB)
#define UNIT_WRITE_BYTES_PER_S (20 * GIB)
/* Ours, where it gives no number. */
#define FAIR_SHARE 0.5
#define LEAST_SHARE_WITH_MORE_THREADS 0.75
#define LEAST_STEADY_S 1.0

const struct mode qualify_modes[MODES] = {
	{ false, 128 * KIB, { 512, 1024, 1536, 256, 1536 }, { 8000, 12000, 18000, 12000, 18000 } },
	{ false, MIB, { 800, 3072, 4608, 768, 1024 }, { 10000, 20000, 30000, 20000, 30000 } },
	{ true, 128 * KIB, { 768, 1024, 1024, 768, 768 }, { 8000, 15000, 15000, 15000, 15000 } },
	{ true, MIB, { 1024, 1024, 1024, 1024, 1024 }, { 10000, 20000, 20000, 20000, 20000 } },
};

static const char *const phase_names[PHASES] = { "write", "read", "reread", "random_read",
						 "random_reread" };

struct grading {
	const struct rates *rates;
	unsigned good, fair, poor, ungraded;
};

static double rate_per_s(const struct rate *rate)
{
	return rate->seconds > 0 ? rate->bytes / rate->seconds : NAN;
}

static double rate_cache_pct(const struct rate *rate)
{
	double pct = 100 * (1 - rate->device_bytes / rate->bytes);

	return pct < 0 ? 0 : pct;
}

/* Only a buffered reread is meant to come from this host's cache. */
static bool rate_is_false(const struct rate *rate, size_t mode, enum phase phase)
{
	return rate_cache_pct(rate) > QUALIFY_CACHED_PCT &&
	       (qualify_modes[mode].direct || !phase_rereads(phase));
}

struct test_name grades_test_name(size_t mode, uint32_t threads, enum phase phase)
{
	struct test_name name;

	snprintf(name.text, sizeof(name.text), "%s %s %s, %u thread%s",
		 qualify_modes[mode].direct ? "direct" : "buffered",
		 qualify_modes[mode].block_bytes == MIB ? "1 MiB" : "128 KiB", phase_names[phase],
		 threads, threads == 1 ? "" : "s");
	if (strchr(name.text, '_'))
		*strchr(name.text, '_') = ' ';
	return name;
}

json_object *grades_write_rate(json_object *list, const struct rate *rate, size_t mode,
			       uint32_t threads, enum phase phase)
{
	json_object *test = json_set_object(list, NULL);

	json_set_text(test, "mode", qualify_modes[mode].direct ? "direct" : "buffered");
	json_set_count(test, "block_bytes", qualify_modes[mode].block_bytes);
	json_set_text(test, "test", phase_names[phase]);
	json_set_count(test, "threads", threads);
	json_set_number(test, "bytes_per_s", rate_per_s(rate));
	json_set_known(test, "bytes", (uint64_t)rate->bytes);
	json_set_number(test, "duration_s", rate->seconds > 0 ? rate->seconds : NAN);
	json_set_number(test, "cache_pct", rate_cache_pct(rate));
	return test;
}

/* Of the first `counts` thread counts, the one with the highest rate. */
static size_t best_count(const struct rates *rates, size_t mode, size_t counts, enum phase phase)
{
	size_t best = 0;

	for (size_t i = 1; i < counts; i++)
		if (rate_per_s(&rates->of[mode][i][phase]) >
		    rate_per_s(&rates->of[mode][best][phase]))
			best = i;
	return best;
}

/* A target of NAN is none. */
static void grade_test(struct grading *grading, json_object *list, const char *row, size_t mode,
		       enum phase phase, double target)
{
	const struct rates *rates = grading->rates;
	size_t count = best_count(rates, mode, strcmp(row, "single") ? rates->counts : 1, phase);
	const struct rate *rate = &rates->of[mode][count][phase];
	json_object *test = grades_write_rate(list, rate, mode, rates->threads[count], phase);
	double share = rate_is_false(rate, mode, phase) ? NAN : rate_per_s(rate) / target;

	json_set_text(test, "row", row);
	json_set_number(test, "target_bytes_per_s", target);
	json_set_text(test, "grade",
		      isnan(share)	    ? NULL
		      : share >= 1	    ? "good"
		      : share >= FAIR_SHARE ? "fair"
					    : "poor");
	grading->good += share >= 1;
	grading->fair += share < 1 && share >= FAIR_SHARE;
	grading->poor += share < FAIR_SHARE;
	grading->ungraded += isnan(share) && !isnan(target);
}

/* The table's targets are for a host that has the storage to itself. */
static void grade_table(struct grading *grading, json_object *tests, const char *row)
{
	for (size_t mode = 0; mode < MODES; mode++) {
		const uint32_t *targets = strcmp(row, "single")
						  ? qualify_modes[mode].best_mib_per_s
						  : qualify_modes[mode].single_mib_per_s;

		for (enum phase phase = 0; phase < PHASES; phase++)
			grade_test(grading, tests, row, mode, phase,
				   grading->rates->hosts > 1 ? NAN : (double)targets[phase] * MIB);
	}
}

static void grade_unit(struct grading *grading, json_object *tests, enum phase phase, double target)
{
	const struct rates *rates = grading->rates;
	size_t best = 0;
	double most = 0;

	for (size_t mode = 0; mode < MODES; mode++) {
		double value = rate_per_s(
			&rates->of[mode][best_count(rates, mode, rates->counts, phase)][phase]);

		best = value > most ? mode : best;
		most = fmax(most, value);
	}
	grade_test(grading, tests, "scalable_unit", best, phase, target);
}

struct review {
	json_object *points, *findings;
	unsigned false_count, short_count;
	unsigned uncounted_count;
	struct test_name first_false, first_uncounted;
	double first_cache_pct;
};

static void review_finding(json_object *findings, struct test_name name, double value,
			   const char *words, double other)
{
	char text[256];

	snprintf(text, sizeof(text), "%s: %s/s, against %s/s %s", name.text, units_size(value).text,
		 units_size(other).text, words);
	json_set_text(findings, NULL, text);
}

static void review_rate(struct review *review, const struct rates *rates, size_t mode, size_t count,
			enum phase phase)
{
	const struct rate *rate = &rates->of[mode][count][phase];
	struct test_name name = grades_test_name(mode, rates->threads[count], phase);
	bool cached = !qualify_modes[mode].direct && phase_rereads(phase);
	double fewer = rate_per_s(&rates->of[mode][best_count(rates, mode, count, phase)][phase]);

	if (!(rate->seconds > 0))
		return;
	grades_write_rate(review->points, rate, mode, rates->threads[count], phase);
	if (rate_is_false(rate, mode, phase) && !review->false_count++) {
		review->first_false = name;
		review->first_cache_pct = rate_cache_pct(rate);
	}
	if (!cached && phase != PHASE_WRITE && isnan(rate->device_bytes) &&
	    !review->uncounted_count++)
		review->first_uncounted = name;
	review->short_count += !cached && rate->seconds < LEAST_STEADY_S;
	if (cached && rate_per_s(rate) < LEAST_REREAD_SHARE * rate_per_s(rate - 1))
		review_finding(review->findings, name, rate_per_s(rate), "for the cold read",
			       rate_per_s(rate - 1));
	if (rate->seconds >= LEAST_STEADY_S &&
	    rate_per_s(rate) < LEAST_SHARE_WITH_MORE_THREADS * fewer)
		review_finding(review->findings, name, rate_per_s(rate), "with fewer threads",
			       fewer);
}

static void review_all(const struct rates *rates, json_object *report, struct warnings *not_valid,
		       struct warnings *warnings)
{
	struct review review = { json_set_list(report, "points") };

	review.findings = json_set_list(report, "findings");
	for (size_t mode = 0; mode < MODES; mode++)
		for (size_t count = 0; count < rates->counts; count++)
			for (enum phase phase = 0; phase < PHASES; phase++)
				review_rate(&review, rates, mode, count, phase);
	if (review.false_count)
		warnings_add_coded(
			not_valid, "cache",
			"a cache served %u of the tests that must reach the drive, such as "
			"%.0f%% of the %s",
			review.false_count, review.first_cache_pct, review.first_false.text);
	if (review.uncounted_count)
		warnings_add_coded(not_valid, CODE_UNCOUNTED,
				   "the target has no drive counters, so the page cache may have "
				   "served %u of the tests, such as the %s; give a --size of %d "
				   "times this host's memory, and a --duration that reads it all",
				   review.uncounted_count, review.first_uncounted.text,
				   REACH_MEMORY_FACTOR);
	if (review.short_count)
		warnings_add(
			warnings,
			"%u of the tests took under a second, so they may show a burst and not "
			"a steady rate; give a larger --size",
			review.short_count);
}

void grades_write(const struct rates *rates, json_object *report, struct warnings *not_valid,
		  struct warnings *warnings)
{
	json_object *counts = json_set_object(report, "grades");
	json_object *tests = json_set_list(report, "tests");
	struct grading grading = { rates };
	unsigned all;

	grade_table(&grading, tests, "single");
	grade_table(&grading, tests, "best");
	if (rates->hosts > 1) {
		grade_unit(&grading, tests, PHASE_WRITE, UNIT_WRITE_BYTES_PER_S);
		grade_unit(&grading, tests, PHASE_READ, UNIT_READ_BYTES_PER_S);
	}
	review_all(rates, report, not_valid, warnings);
	all = grading.good + grading.fair + grading.poor + grading.ungraded;
	json_set_count(counts, "good", grading.good);
	json_set_count(counts, "fair", grading.fair);
	json_set_count(counts, "poor", grading.poor);
	json_set_count(counts, "ungraded", grading.ungraded);
	json_set_bool(report, "passed",
		      !not_valid->count && !grading.poor && !grading.ungraded &&
			      100 * grading.good >= PASS_GOOD_PCT * all);
	json_set_bool(report, "valid", !not_valid->count);
	json_set_warnings(report, "not_valid_because", not_valid);
	json_set_warning_codes(report, "not_valid_codes", not_valid);
}
