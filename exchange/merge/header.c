/* Makes a merged trace's header from those of its inputs. */
#include <math.h>

#include "base/arith.h"
#include "format/gaps.h"
#include "format/gpu_gap.h"
#include "part.h"

/* More would only fill the header. */
#define FILE_SYSTEMS_MOST 1024
#define LIBRARIES_MOST 64

void parts_describe(const struct parts *parts, json_object *object)
{
	static const char *const sources[] = {
		[PLACED_AS_REFERENCE] = "reference",   [PLACED_BY_BARRIERS] = "barriers",
		[PLACED_BY_WALL_CLOCK] = "wall_clock", [PLACED_BY_STEPS] = "steps",
		[PLACED_BY_START] = "start",
	};
	json_object *list = json_set_list(object, "inputs");

	for (const struct merge_input *part = parts->items; part < parts->items + parts->count;
	     part++) {
		json_object *entry = json_set_object(list, NULL);

		json_set_text(entry, "host_name", json_get_text(part->header, "host.name"));
		json_set_count(entry, "host", part->first_host);
		json_set_count(entry, "ranks", part->ranks);
		json_set_number(entry, "offset_s", (double)part->fit.offset_ns / 1e9);
		json_set_text(entry, "offset_source", sources[part->placing]);
		json_set_number(entry, "clock_ahead_s", part->clock_ahead_ns / 1e9);
		json_set_number(entry, "drift_ppm", part->fit.steps ? part->fit.drift * 1e6 : NAN);
		json_set_known(entry, "common_steps", part->fit.steps);
		json_set_number(entry, "spread_s",
				part->fit.steps ? (double)part->fit.spread_ns / 1e9 : NAN);
		json_set_bool(entry, "complete", part->status.complete);
		json_set_count(entry, "lost_events", part->status.lost_events);
	}
}

/* Cores add up. Memory does not: a shuffled data set passes through every host's cache. */
static void header_sum_hosts(const struct parts *parts, json_object *host)
{
	static const char *const memories[] = { "memory_bytes", "memory_limit_bytes" };
	uint32_t page_bytes = 0;
	double cores = 0;

	for (size_t i = 0; i < parts->count; i++)
		page_bytes = max(page_bytes, trace_page_bytes(parts->items[i].header));
	json_set_count(host, "page_bytes", page_bytes);
	for (size_t i = 0; i < parts->count; i++)
		if (!parts->items[i].repeats_host)
			cores += parts->items[i].cores ?: NAN;
	json_set_number(host, "cores", cores);
	for (size_t kind = 0; kind < COUNT_OF(memories); kind++) {
		double least = NAN;

		for (size_t i = 0; i < parts->count; i++)
			least = fmin(least,
				     json_get_number(json_get(parts->items[i].header, "host"),
						     memories[kind]));
		json_set_known(host, memories[kind],
			       least > 0 && least < TRACE_MAX_BYTES ? (uint64_t)least : 0);
	}
}

static void header_add_file_systems(const struct merge_input *part, json_object *list)
{
	json_object *own = json_get(part->header, "file_systems");

	for (size_t i = 0; i < json_length(own) && json_length(list) < FILE_SYSTEMS_MOST; i++) {
		json_object *entry = json_object_array_get_idx(own, i), *copy = NULL;
		double major = json_get_number(entry, "major");

		if (!(major >= 0 && major <= UINT32_MAX) ||
		    json_object_deep_copy(entry, &copy, NULL))
			continue;
		json_set_count(copy, "major", part_major(part, (uint64_t)major));
		json_set(list, NULL, copy);
	}
}

static void header_add_libraries(json_object *probes, json_object *list)
{
	json_object *own = json_get(probes, "libraries");

	for (size_t i = 0; i < json_length(own) && json_length(list) < LIBRARIES_MOST; i++) {
		json_object *entry = json_object_array_get_idx(own, i);
		bool listed = false;

		for (size_t j = 0; j < json_length(list); j++)
			listed |= json_object_equal(entry, json_object_array_get_idx(list, j));
		if (!listed)
			json_set(list, NULL, json_object_get(entry));
	}
}

/* A call can be seen if it can on every host that loaded the framework, and none had no probes. */
static void header_sum_framework(const struct parts *parts, const char *name, json_object *sum)
{
	bool loaded = false, fetches = true, fetch_ends = true;

	for (size_t i = 0; i < parts->count; i++) {
		json_object *probes = json_get(parts->items[i].header, "framework_probes");
		json_object *own = json_get(probes, name);

		if (probes && !own)
			continue;
		loaded |= own != NULL;
		fetches &= json_get_bool(own, "fetches");
		fetch_ends &= json_get_bool(own, "fetch_ends");
	}
	if (!loaded)
		return;
	sum = json_set_object(sum, name);
	json_set_bool(sum, "fetches", fetches);
	json_set_bool(sum, "fetch_ends", fetch_ends);
}

static void header_sum_probes(const struct parts *parts, json_object *header)
{
	json_object *sum = NULL, *libraries = NULL;
	double skipped = 0;

	for (size_t i = 0; i < parts->count; i++) {
		json_object *probes = json_get(parts->items[i].header, "framework_probes");

		if (!probes)
			continue;
		sum = sum ?: json_set_object(header, "framework_probes");
		libraries = libraries ?: json_set_list(sum, "libraries");
		header_add_libraries(probes, libraries);
		skipped += fmax(json_get_number(probes, "skipped_collations"), 0);
	}
	json_set_count(sum, "skipped_collations", (uint64_t)fmin(skipped, TRACE_MAX_BYTES));
	header_sum_framework(parts, "pytorch", sum);
	header_sum_framework(parts, "tensorflow", sum);
}

/* The first input that has no readings says why. */
static void header_explain_counters(const struct parts *parts, json_object *header)
{
	enum gpu_gap gap = GPU_GAP_NONE;

	for (size_t i = 0; i < parts->count && !gap; i++) {
		json_object *counters = json_get(parts->items[i].header, "gpu_counters");

		gap = gpu_gap_named(json_get_text(counters, "gap"));
	}
	if (gap != GPU_GAP_NOT_SAMPLED)
		json_set_text(json_set_object(header, "gpu_counters"), "gap", gpu_gap_names[gap]);
}

/* The first input that has the key speaks for all. */
static void header_inherit(const struct parts *parts, const char *key, json_object *header)
{
	for (size_t i = 0; i < parts->count && !json_get(header, key); i++)
		if (json_get(parts->items[i].header, key))
			json_set(header, key,
				 json_object_get(json_get(parts->items[i].header, key)));
}

static bool parts_any(const struct parts *parts, const char *key)
{
	for (size_t i = 0; i < parts->count; i++)
		if (json_get_bool(parts->items[i].header, key))
			return true;
	return false;
}

json_object *parts_header(const struct parts *parts)
{
	static const char *const inherited[] = { "accelerator", "command", "requires", "workload",
						 "import" };
	json_object *header = json_object_new_object(), *file_systems, *capture, *merge;
	uint32_t hosts = 0;

	json_set_text(header, "program", "traintrace " TRAINTRACE_VERSION);
	json_set_text(header, "source", "merge");
	if (parts->started_unix_ns)
		json_set_count(header, "started_unix_ns", parts->started_unix_ns);
	for (size_t i = 0; i < COUNT_OF(inherited); i++)
		header_inherit(parts, inherited[i], header);
	for (size_t i = 0; i < parts->count; i++)
		log_gaps_write(log_gaps_read(header) | log_gaps_read(parts->items[i].header),
			       header);
	header_sum_hosts(parts, json_set_object(header, "host"));
	header_sum_probes(parts, header);
	header_explain_counters(parts, header);
	file_systems = json_set_list(header, "file_systems");
	for (const struct merge_input *part = parts->items; part < parts->items + parts->count;
	     part++) {
		header_add_file_systems(part, file_systems);
		hosts = max(hosts, part->first_channel_host + part->hosts);
	}
	capture = json_set_object(header, "capture");
	json_set_bool(capture, "attached", parts_any(parts, "capture.attached"));
	json_set_bool(capture, "faults_unseen", parts_any(parts, "capture.faults_unseen"));
	if (parts_any(parts, "capture_end.threads_unseen"))
		json_set_bool(json_set_object(header, "capture_end"), "threads_unseen", true);
	merge = json_set_object(header, "merge");
	json_set_count(merge, "hosts", hosts);
	json_set_bool(merge, "apart", parts->apart || parts_any(parts, "merge.apart"));
	parts_describe(parts, merge);
	return header;
}
