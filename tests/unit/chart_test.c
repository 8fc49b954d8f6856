/* The axes of charts, and the size of the largest timeline. */
#include "../../cli/html/chart.h"

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "support/check.h"

static void check_ticks(const struct axis *axis, double from, double to)
{
	CU_ASSERT(axis->from <= from * 1.0001 && axis->to >= to * 0.9999);
	CU_ASSERT(axis->tick_count >= 2 && axis->tick_count <= 11);
	for (size_t i = 1; i < axis->tick_count; i++) {
		const struct tick *tick = &axis->ticks[i];

		CU_ASSERT(axis_share(axis, tick->value) > axis_share(axis, tick[-1].value));
		CU_ASSERT(strcmp(tick->label.text, tick[-1].label.text) != 0);
		CU_ASSERT(strlen(tick->label.text) <= 8);
	}
}

static void any_range_gets_a_few_short_ticks(void)
{
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++) {
		double low = pow(2, (double)(random_next(&seed) % 2400) / 100);
		double high = low * pow(2, (double)(10 + random_next(&seed) % 1400) / 100);
		struct axis axis = axis_up_to("", (enum measure)(i % 5), low);

		check_ticks(&axis, 0, low);
		axis = axis_between("", MEASURE_SECONDS, low / 1e4, high / 1e4);
		check_ticks(&axis, low / 1e4, high / 1e4);
		axis = axis_logarithmic("", MEASURE_BYTES, low, high);
		check_ticks(&axis, low, high);
		axis = axis_logarithmic("", MEASURE_SECONDS, low / 1e9, high / 1e9);
		check_ticks(&axis, low / 1e9, high / 1e9);
	}
}

static void an_axis_names_its_unit(void)
{
	struct axis axis = axis_up_to("Rate", MEASURE_BYTES_PER_S, 730.0 * MIB);

	CU_ASSERT_STRING_EQUAL(axis.title, "Rate (MiB/s)");
	CU_ASSERT_STRING_EQUAL(axis.ticks[axis.tick_count - 1].label.text, "800");
	CHECK_NEAR(axis_share(&axis, 200.0 * MIB), 0.25, 1e-9);
}

static size_t noisy_timeline_bytes(size_t rows)
{
	AUTO_JSON json_object *data = json_object_new_array();
	AUTO_JSON json_object *marks = json_object_new_array();
	const struct chart chart = {
		"",
		NULL,
		"",
		.data = data,
		.series = { { "", "a" }, { "", "b" }, { "", "c" }, { "", "d" } },
	};
	const struct buckets buckets = { axis_between("", MEASURE_SECONDS, 0, 150), 0, 400, 1 };
	AUTO_FREE char *text = NULL;
	uint64_t seed = 1;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	REQUIRE(out);
	for (size_t i = 0; i < rows; i++) {
		json_object *row = json_set_object(data, NULL), *steps = json_set_list(marks, NULL);

		for (const struct plot_series *series = chart.series; series->name; series++) {
			json_object *shares = json_set_list(row, series->path);

			for (size_t at = 0; at < buckets.count; at++)
				json_set_number(shares, NULL,
						(double)(random_next(&seed) % 250) / 1e3);
		}
		for (int step = 0; step < 150; step++)
			json_set_number(json_set_object(steps, NULL), "start_s", step);
	}
	chart_timeline(out, &chart, &buckets, marks);
	REQUIRE(fclose(out) == 0);
	return size;
}

static void a_timeline_of_noise_stays_small(void)
{
	for (size_t rows = 1; rows <= 32; rows++)
		CU_ASSERT(noisy_timeline_bytes(rows) < 200 * KIB);
}

CU_TestInfo tests[] = {
	TEST(any_range_gets_a_few_short_ticks),
	TEST(an_axis_names_its_unit),
	TEST(a_timeline_of_noise_stays_small),
	CU_TEST_INFO_NULL,
};
