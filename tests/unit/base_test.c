/* The units, containers, histogram, text, JSON and errors of base/. */
#include <iconv.h>
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/heap.h"
#include "base/json.h"
#include "base/map.h"
#include "base/merge_sort.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf16.h"
#include "support/check.h"

static struct error err;

#define CHECK_PARSED(parse, type, text, want)                                                      \
	do {                                                                                       \
		type value = 0;                                                                    \
		CHECK_OK(parse(text, &value, &err), &err);                                         \
		CHECK_EQUAL(value, want);                                                          \
	} while (0)

static void quantities_are_parsed(void)
{
	CHECK_PARSED(units_parse_size, uint64_t, "4k", 4096);
	CHECK_PARSED(units_parse_size, uint64_t, "128 kib", 131072);
	CHECK_PARSED(units_parse_size, uint64_t, "6.8GB", 6.8e9);
	CHECK_PARSED(units_parse_rate, uint64_t, "500MiB/s", 500 * MIB);
	CHECK_PARSED(units_parse_rate, uint64_t, "1e3", 1000);
	CHECK_PARSED(units_parse_time, int64_t, "80us", 80000);
	CHECK_PARSED(units_parse_time, int64_t, ".323", 323e6);
	CHECK_PARSED(units_parse_time, int64_t, "5m", 300e9);
	CHECK_PARSED(units_parse_count, uint64_t, "1.1k", 1100);
	CHECK_PARSED(units_parse_number, double, "1.5", 1.5);
	CHECK_PARSED(units_parse_percent, double, "92.5%", 92.5);
}

static void bits_are_not_bytes(void)
{
	static const char *const bits[] = { "400Mb/s", "400Mbit/s", "400 Mbits/s",
					    "400Mbps", "0.4Gb",	    "400000kb/s",
					    "400mbit", "4e8bps",    "400MBIT/S" };
	static const char *const unclear[] = { "400mb/s", "1gbps", "1gb", "1Mbitps", "bps", "ib" };
	static const char *const no_sizes[] = { "4kb", "1Gb", "1gb", "1Gbit", "1Mib", "512b" };
	uint64_t bytes;

	for (size_t i = 0; i < COUNT_OF(bits); i++)
		CHECK_PARSED(units_parse_rate, uint64_t, bits[i], 50e6);
	CHECK_PARSED(units_parse_rate, uint64_t, "8Mib/s", MIB);
	CHECK_PARSED(units_parse_rate, uint64_t, "400MBps", 400e6);
	CHECK_PARSED(units_parse_rate, uint64_t, "400mB/s", 400e6);
	for (size_t i = 0; i < COUNT_OF(unclear); i++)
		CU_ASSERT(units_parse_rate(unclear[i], &bytes, &err) < 0);
	for (size_t i = 0; i < COUNT_OF(no_sizes); i++) {
		CU_ASSERT(units_parse_size(no_sizes[i], &bytes, &err) < 0);
		CHECK_CONTAINS(err.message, "bits");
	}
}

static void bad_quantities_are_refused(void)
{
	static const char *const bad[] = { "",	 " ",	".",  "-1", "+1",   "0x10", "inf", "nan",
					   "4q", "1,5", "1e", "k",  "1e99", "4kk",  "/s" };
	uint64_t count;
	double number;
	int64_t ns;

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		CU_ASSERT(units_parse_size(bad[i], &count, &err) < 0);
		CU_ASSERT(units_parse_rate(bad[i], &count, &err) < 0);
		CU_ASSERT(units_parse_time(bad[i], &ns, &err) < 0);
		CU_ASSERT(units_parse_number(bad[i], &number, &err) < 0);
		CHECK_CONTAINS(err.message, bad[i]);
	}
	CU_ASSERT(units_parse_count("1.5", &count, &err) < 0);
	CU_ASSERT(units_parse_count("1e-9", &count, &err) < 0);
	CU_ASSERT(units_parse_percent("101", &number, &err) < 0);
}

static void quantities_are_printed(void)
{
	CU_ASSERT_STRING_EQUAL(units_size(1023).text, "1023 B");
	CU_ASSERT_STRING_EQUAL(units_size(1.5 * MIB).text, "1.50 MiB");
	CU_ASSERT_STRING_EQUAL(units_size(MIB - 1).text, "1.00 MiB");
	CU_ASSERT_STRING_EQUAL(units_time(0).text, "0 s");
	CU_ASSERT_STRING_EQUAL(units_time(80e-6).text, "80.0 us");
	CU_ASSERT_STRING_EQUAL(units_time(0.323).text, "323 ms");
	CU_ASSERT_STRING_EQUAL(units_time(-0.323).text, "-323 ms");
	CU_ASSERT_STRING_EQUAL(units_time(0.9999).text, "1.00 s");
	CU_ASSERT_STRING_EQUAL(units_time(900).text, "15.0 min");
	CU_ASSERT_STRING_EQUAL(units_count(999).text, "999");
	CU_ASSERT_STRING_EQUAL(units_count(1234567).text, "1,234,567");
}

static void the_map_agrees_with_an_array(void)
{
	uint64_t model[300] = { 0 }, seed = 1, sum = 0;
	struct map map = { 0 };
	struct map_slot slot;
	size_t count = 0;

	for (uint64_t step = 1; step < 100000; step++) {
		uint64_t key = random_next(&seed) % COUNT_OF(model);
		uint64_t *value = map_find(&map, key);

		REQUIRE(model[key] ? value && *value == model[key] : !value);
		count -= model[key] != 0;
		sum -= model[key];
		model[key] = random_next(&seed) % 3 ? step : 0;
		if (model[key])
			*map_put(&map, key) = step;
		else
			map_remove(&map, key);
		count += model[key] != 0;
		sum += model[key];
		REQUIRE(map.count == count);
	}
	CU_ASSERT(map_put(&map, 0) != NULL);
	count = map.count;
	for (size_t position = 0; map_next(&map, &position, &slot); count--)
		sum -= slot.value;
	CU_ASSERT(count == 0 && sum == 0);
	map_free(&map);
}

static void the_heap_orders_by_key_then_value(void)
{
	struct heap_item last = { INT64_MIN, 0 };
	struct heap heap = { 0 };
	uint64_t seed = 1, sum = 0;

	CU_ASSERT(heap_first(&heap) == INT64_MAX);
	for (uint64_t i = 1; i <= 1000; i++)
		REQUIRE(heap_push(&heap, (int64_t)(random_next(&seed) % 50) - 25, i));
	for (int i = 0; i < 500; i++)
		heap_replace(&heap, heap_first(&heap) + 7, heap.tree.items[0].value);
	while (heap_count(&heap)) {
		struct heap_item item = heap_pop(&heap);

		REQUIRE(item.key > last.key || (item.key == last.key && item.value > last.value));
		sum += item.value;
		last = item;
	}
	CHECK_EQUAL(sum, 500500);
	heap_free(&heap);
}

struct keyed {
	uint64_t key, arrival;
	char ballast[200];
};

static int compare_keyed(const void *a, const void *b)
{
	return ORDER(((const struct keyed *)a)->key, ((const struct keyed *)b)->key);
}

/* From no record to many runs; in order, nearly so, and at random. */
static void the_merge_sort_is_stable_at_any_size(void)
{
	static const struct sort_kind kind = { sizeof(struct keyed), compare_keyed };
	static const uint64_t counts[] = { 0, 1, 100, 9709, 9710, 60000 };
	static const uint64_t disorders[] = { 1, 20, 1000 };

	for (size_t i = 0; i < COUNT_OF(counts) * COUNT_OF(disorders); i++) {
		AUTO(merge_sort_free) struct merge_sort sort = { 0 };
		uint64_t count = counts[i / COUNT_OF(disorders)], seed = i, taken = 0, wrong = 0;
		uint64_t disorder = disorders[i % COUNT_OF(disorders)];
		struct keyed record = { 0 }, last = { 0 };
		int rc = 0;

		while (!rc && record.arrival++ < count) {
			record.key = record.arrival / 100 + random_next(&seed) % disorder;
			rc = merge_sort_add(&sort, &kind, &record, &err);
		}
		for (; rc >= 0 && (rc = merge_sort_next(&sort, &record, &err)) > 0; last = record) {
			wrong += (compare_keyed(&record, &last)
					  ?: ORDER(record.arrival, last.arrival)) <= 0;
			taken++;
		}
		CHECK_OK(rc, &err);
		CHECK_EQUAL(wrong, 0);
		CHECK_EQUAL(taken, count);
		CU_ASSERT(disorder > 20 || sort.runs.count <= 1);
	}
}

static void the_binary_search_finds_every_boundary(void)
{
	for (uint64_t end = 2; end < 9; end++)
		for (uint64_t boundary = 0; boundary < 11; boundary++) {
			uint64_t found = partition_point(i, 2, end, i < boundary);

			CHECK_EQUAL(found, min(max(boundary, 2U), end));
		}
}

static void a_vector_zeroes_what_it_covers_and_survives_failure(void)
{
	VECTOR(uint64_t) vector = { 0 };

	REQUIRE(vector_push(&vector, 7) && vector_cover(&vector, 100));
	CU_ASSERT(!vector_reserve(&vector, SIZE_MAX / 4));
	CU_ASSERT(vector.count == 100 && vector.items[0] == 7 && vector.items[99] == 0);
	vector_free(&vector);
}

static void the_histogram_keeps_its_precision(void)
{
	static struct histogram all, part;
	uint64_t seed = 1;

	CHECK_EQUAL(histogram_quantile(&all, 0.5), 0);
	for (int i = 0; i < 2000; i++) {
		uint64_t value = random_next(&seed) >> i % 64;

		memset(&part, 0, sizeof(part));
		histogram_add(&part, 0);
		histogram_add(&part, value);
		histogram_add(&part, UINT64_MAX);
		REQUIRE(histogram_bucket_start(histogram_bucket(value)) <= value);
		CHECK_NEAR(histogram_quantile(&part, 0.5), value, value < 128 ? 0 : 0.008 * value);
	}
	memset(&part, 0, sizeof(part));
	histogram_add_weighted(&part, 10, 9);
	histogram_add_weighted(&part, 1, 0);
	histogram_merge(&all, &part);
	histogram_add(&all, 110);
	CU_ASSERT(all.min == 10 && all.max == 110);
	CHECK_EQUAL(histogram_mean(&all), 20);
	CHECK_EQUAL(histogram_quantile(&all, 0.9), 10);
	CHECK_EQUAL(histogram_quantile(&all, 0.91), 110);
}

static void text_is_made_safe(void)
{
	static const char *const broken[] = { "\x80",	      "\xc0\xaf",	  "\xe2\x82",
					      "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff" };
	AUTO_FREE char *valid = text_as_utf8("é\xff");
	AUTO_FREE char *shown = NULL;
	uint32_t code;
	size_t size;
	FILE *out = open_memstream(&shown, &size);

	for (size_t i = 0; i < COUNT_OF(broken); i++)
		CHECK_EQUAL(text_decode(broken[i], &code), 0);
	CU_ASSERT(text_decode("\xf0\x9f\x98\x80", &code) == 4 && code == 0x1f600);
	CU_ASSERT_STRING_EQUAL(valid, "é\xef\xbf\xbd");
	CU_ASSERT(text_is_control(0x202e) && text_is_control(0x200f) && !text_is_control(0x200d));
	text_print(out, "é\033[2J\xc2\x9b\xff");
	fclose(out);
	CU_ASSERT_STRING_EQUAL(shown, "é\\x1b[2J\\xc2\\x9b\\xff");
	CU_ASSERT(text_path_under("/a/b", "/a/") && text_path_under("/a", "/a"));
	CU_ASSERT(text_path_under("/a", "/") && !text_path_under("/ab", "/a"));
}

static void json_is_built_and_read(void)
{
	AUTO_JSON json_object *root = json_object_new_object();
	json_object *inner = json_set_object(root, "a");
	static struct histogram empty;

	json_set_count(inner, "big", UINT64_MAX);
	json_set_known(inner, "unknown", 0);
	json_set_number(inner, "third", 1.0 / 3);
	json_set_number(inner, "nan", NAN);
	json_set_bool(inner, "yes", true);
	json_set_text(json_set_list(root, "list"), NULL, "x");
	json_set_distribution(root, "none", &empty, 1);
	json_set_count(NULL, "lost", 1);
	CU_ASSERT_STRING_EQUAL(json_object_to_json_string_ext(root, JSON_C_TO_STRING_PLAIN),
			       "{\"a\":{\"big\":18446744073709551615,\"unknown\":null,"
			       "\"third\":0.333333333,\"nan\":null,\"yes\":true},"
			       "\"list\":[\"x\"],\"none\":null}");
	CHECK_NEAR(json_get_number(root, "a.third"), 0.333, 0.001);
	CU_ASSERT(isnan(json_get_number(root, "a.yes")) && isnan(json_get_number(root, "a.big.x")));
	CU_ASSERT(json_get_bool(root, "a.yes") && !json_get_text(root, "list"));
	CU_ASSERT(json_length(json_get(root, "list")) == 1 && json_length(inner) == 0);
}

static void errors_nest_and_warnings_do_not_repeat(void)
{
	static struct warnings warnings;

	CHECK_EQUAL(fail(&err, ENOENT, "inner: %m"), -ENOENT);
	CHECK_EQUAL(fail(&err, 0, "outer: %s", err.message), -EIO);
	CU_ASSERT_STRING_EQUAL(err.message, "outer: inner: No such file or directory");
	for (int i = 0; i < 4 * WARNINGS_MAX; i++)
		warnings_add(&warnings, "%d", i / 2);
	CHECK_EQUAL(warnings.count, WARNINGS_MAX);
	CU_ASSERT_STRING_EQUAL(warnings.text[5], "5");
}

/* Every three units from around the edges, in each byte order, cut at each byte. */
static void utf16_text_is_decoded_as_iconv_does(void)
{
	static const uint16_t edges[] = { 0,	  0x10,	  0x11,	  0x7f,	  0x80,	  0x7ff, 0x800,
					  0xd7ff, 0xd800, 0xdbff, 0xdc00, 0xdfff, 0xe000 };
	static const char marks[][4] = { "\xff\xfe", "\xfe\xff" };
	const size_t count = sizeof(edges) / sizeof(*edges);
	unsigned differences = 0;

	for (size_t mark = 0; mark < 2; mark++) {
		enum utf16_order order = utf16_mark(marks[mark], 2);
		iconv_t peer = iconv_open("UTF-8", mark ? "UTF-16BE" : "UTF-16LE");

		for (size_t i = 0; i < count * count * count * 7; i++) {
			uint16_t units[] = { edges[i % count], edges[i / count % count],
					     edges[i / count / count % count] };
			char bytes[6], ours[9], theirs[9], *in = bytes, *out = theirs, *end;
			size_t left = i % 7, unread = left, room = sizeof(theirs);

			for (size_t at = 0; at < sizeof(bytes); at++)
				bytes[at] = units[at / 2] >> 8 * (at % 2 != mark);
			end = utf16_decode(order, bytes, &left, ours);
			if (iconv(peer, &in, &unread, &out, &room) == (size_t)-1 && errno == EILSEQ)
				differences += end != NULL;
			else
				differences += !end || left != unread ||
					       end - ours != out - theirs ||
					       memcmp(ours, theirs, out - theirs);
		}
		iconv_close(peer);
	}
	CHECK_EQUAL(differences, 0);
}

CU_TestInfo tests[] = {
	TEST(quantities_are_parsed),
	TEST(bits_are_not_bytes),
	TEST(bad_quantities_are_refused),
	TEST(quantities_are_printed),
	TEST(the_map_agrees_with_an_array),
	TEST(the_heap_orders_by_key_then_value),
	TEST(the_merge_sort_is_stable_at_any_size),
	TEST(the_binary_search_finds_every_boundary),
	TEST(a_vector_zeroes_what_it_covers_and_survives_failure),
	TEST(the_histogram_keeps_its_precision),
	TEST(text_is_made_safe),
	TEST(utf16_text_is_decoded_as_iconv_does),
	TEST(json_is_built_and_read),
	TEST(errors_nest_and_warnings_do_not_repeat),
	CU_TEST_INFO_NULL,
};
