/* The SuperPOD tests: their random order, their grades, and hosts that run them in step. */
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "../../../replay/qualify/grades.h"
#include "../../../replay/qualify/trial.h"
#include "../support/check.h"
#include "../support/fake_hosts.h"
#include "base/units.h"

#define HOSTS 3

static void a_random_order_holds_each_block_once_and_few_in_a_row(void)
{
	for (uint64_t blocks = 1; blocks < 600; blocks++) {
		bool seen[600] = { 0 };
		uint64_t last = blocks, in_a_row = 0;

		for (uint64_t i = 0; i < blocks; i++) {
			uint64_t block = trial_shuffle(i, blocks, blocks % 5);

			REQUIRE(block < blocks && !seen[block]);
			seen[block] = true;
			in_a_row += block == last + 1;
			last = block;
		}
		CU_ASSERT(in_a_row < 12);
	}
}

/* Every test just meets its target, with one thread and with eight. */
static struct rates rates_on_target(void)
{
	struct rates rates = { 1, 2, { 1, 8 } };

	for (size_t mode = 0; mode < MODES; mode++)
		for (enum phase phase = 0; phase < PHASES; phase++) {
			double single = (double)qualify_modes[mode].single_mib_per_s[phase] * MIB;
			double best = (double)qualify_modes[mode].best_mib_per_s[phase] * MIB;

			rates.of[mode][0][phase] = (struct rate){ single, 1, single };
			rates.of[mode][1][phase] = (struct rate){ best, 1, best };
		}
	return rates;
}

static bool grades_are(const struct rates *rates, int good, int fair, int poor, bool passed)
{
	AUTO_JSON json_object *report = json_object_new_object();
	struct warnings not_valid = { 0 }, warnings = { 0 };

	grades_write(rates, report, &not_valid, &warnings);
	return json_get_number(report, "grades.good") == good &&
	       json_get_number(report, "grades.fair") == fair &&
	       json_get_number(report, "grades.poor") == poor &&
	       json_get_bool(report, "passed") == passed;
}

static void a_pass_is_four_fifths_good_and_none_poor(void)
{
	struct rates rates = rates_on_target();

	CU_ASSERT(grades_are(&rates, 40, 0, 0, true));
	for (size_t i = 0; i < 8; i++)
		rates.of[i % MODES][i / MODES][PHASE_READ].seconds = 2;
	CU_ASSERT(grades_are(&rates, 32, 8, 0, true));
	rates.of[0][0][PHASE_WRITE].seconds = 1.001;
	CU_ASSERT(grades_are(&rates, 31, 9, 0, false));
	rates = rates_on_target();
	rates.of[2][1][PHASE_REREAD].seconds = 2.001;
	CU_ASSERT(grades_are(&rates, 39, 0, 1, false));
}

static void only_a_buffered_reread_may_come_from_the_cache(void)
{
	struct rates rates = rates_on_target();

	rates.of[0][0][PHASE_REREAD].device_bytes = 0;
	CU_ASSERT(grades_are(&rates, 40, 0, 0, true));
	rates.of[0][0][PHASE_READ].device_bytes = NAN;
	CU_ASSERT(grades_are(&rates, 40, 0, 0, false));
	rates = rates_on_target();
	rates.of[2][0][PHASE_REREAD].device_bytes = 0;
	rates.of[1][1][PHASE_READ].device_bytes /= 2;
	CU_ASSERT(grades_are(&rates, 38, 0, 0, false));
}

static void a_rate_that_falls_off_is_named(void)
{
	AUTO_JSON json_object *report = json_object_new_object();
	struct warnings not_valid = { 0 }, warnings = { 0 };
	struct rates rates = rates_on_target();
	const char *text;

	rates.of[3][1][PHASE_WRITE].seconds = 20;
	rates.of[0][0][PHASE_REREAD].seconds = 4;
	grades_write(&rates, report, &not_valid, &warnings);
	CHECK_EQUAL(json_length(json_get(report, "findings")), 2);
	text = json_object_to_json_string(json_get(report, "findings"));
	CHECK_CONTAINS(text, "direct 1 MiB write, 8 threads");
	CHECK_CONTAINS(text, "buffered 128 KiB reread, 1 thread");
}

static void several_hosts_are_graded_as_a_scalable_unit(void)
{
	struct rates rates = rates_on_target();

	rates.hosts = 32;
	CU_ASSERT(grades_are(&rates, 0, 0, 2, false));
	rates.of[2][1][PHASE_READ] = (struct rate){ 65.0 * GIB, 1, 65.0 * GIB };
	rates.of[1][1][PHASE_WRITE] = (struct rate){ 20.0 * GIB, 1, NAN };
	CU_ASSERT(grades_are(&rates, 2, 0, 0, true));
}

/* The first two share a folder. */
static int host_qualifies(struct fake_host *host)
{
	struct qualify_settings settings = {
		((const char **)host->context)[team_host(host->team)], MIB, 0, { 1 }, host->team,
	};

	return qualify_run(&settings, host->report, &host->warnings, &host->err);
}

static void hosts_sum_their_bytes_and_fail_together(void)
{
	const char *shared = check_path("shared");
	const char *folders[HOSTS] = { shared, shared, check_path("own") };
	AUTO(fake_hosts_cleanup) struct fake_hosts *failed = NULL, *ran = NULL;

	mkdir(folders[0], 0755);
	failed = fake_hosts_run(HOSTS, host_qualifies, folders);
	mkdir(folders[2], 0755);
	ran = fake_hosts_run(HOSTS, host_qualifies, folders);
	for (size_t i = 0; i < HOSTS; i++) {
		json_object *report = ran->of[i].report, *points = json_get(report, "points");

		CHECK_EQUAL(failed->of[i].rc, -ENOENT);
		CHECK_CONTAINS(failed->of[i].err.message, "host 2 (node): cannot open target");
		CHECK_OK(ran->of[i].rc, &ran->of[i].err);
		CHECK_EQUAL(json_length(json_get(report, "hosts")), HOSTS);
		REQUIRE(json_length(points) > PHASES);
		CHECK_KEY(json_object_array_get_idx(points, PHASE_READ), "bytes", HOSTS * MIB);
	}
	CU_ASSERT(rmdir(folders[0]) == 0 && rmdir(folders[2]) == 0);
}

CU_TestInfo tests[] = {
	TEST(a_random_order_holds_each_block_once_and_few_in_a_row),
	TEST(a_pass_is_four_fifths_good_and_none_poor),
	TEST(only_a_buffered_reread_may_come_from_the_cache),
	TEST(a_rate_that_falls_off_is_named),
	TEST(several_hosts_are_graded_as_a_scalable_unit),
	TEST(hosts_sum_their_bytes_and_fail_together),
	CU_TEST_INFO_NULL,
};
