/* Replays steady loads on a target, at each request size and at depths up to its limit. */
#include "replay/profile.h"

#include <string.h>

#include "../engine/sim/model.h"
#include "../host/cpu_watch.h"
#include "../host/reach.h"
#include "../target/target_type.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"
#include "fit.h"

#define USUAL_POINT_NS (3 * NS_PER_S)
#define USUAL_MOST_BYTES (16 * GIB)
#define USUAL_ROOM_SHARE 0.2
#define DEPTH_FACTOR 4
#define MOST_DEPTH 256U
/* A depth that gains less than this is at the drive's limit, and so are those beyond it. */
#define LEAST_GAIN 1.1
#define MOST_TRIES 3
/* Bursts are tried from so long, or this share of a point, each so much longer than the last. */
#define FIRST_BURST_S 0.025
#define FIRST_BURST_SHARE (1.0 / 16)
#define BURST_GROWTH 1.125
/* Up to so many times the first, a slow try ends nothing: any delay may hide so short a burst. */
#define SURE_BURST_FACTOR 4
#define BURST_REQUESTS 16U
/* A burst is at least so much faster than the steady rate, which is more than chance gives. */
#define LEAST_BURST_GAIN 1.25
/* A cgroup's limit takes up to 200 ms to start afresh. */
#define LEAST_REST_NS (250 * NS_PER_MS)
/* Reads from the page cache go round more than a CPU's caches hold, so that most are hits. */
#define MOST_CACHED_BYTES (64 * MIB)
#define CACHED_PASSES 4

struct profiling {
	struct target *target;
	struct profile_settings settings;
	struct points points;
	json_object *list;
	struct warnings not_valid, *warnings;
	char *data_set;
	bool host_bound;
};

static const char *list_text(json_object *result, const char *key, size_t index)
{
	return json_get_text(json_object_array_get_idx(json_get(result, key), index), "") ?: "";
}

static bool result_has_code(json_object *result, const char *code)
{
	for (size_t i = 0; i < json_length(json_get(result, "not_valid_codes")); i++)
		if (!strcmp(list_text(result, "not_valid_codes", i), code))
			return true;
	return false;
}

static bool result_was_disturbed(json_object *result)
{
	size_t codes = json_length(json_get(result, "not_valid_codes"));

	return result_has_code(result, CODE_OTHER_IO) ||
	       (replay_blames_host(result) && codes > result_has_code(result, CODE_BUSY));
}

static struct steady_load profiling_load(const struct profiling *profiling, struct load_shape shape)
{
	const struct profile_settings *settings = &profiling->settings;

	return steady_load_make(shape, settings->size_bytes, settings->writes,
				target_kind(profiling->target) == TARGET_DEVICE ? LEVEL_BLOCK
										: LEVEL_FILE,
				settings->point_ns);
}

/* A probe runs to its end, and is meant to do what would make a result not valid. */
static int profiling_replay(struct profiling *profiling, struct steady_load load, bool probe,
			    json_object *result, struct error *err)
{
	const struct profile_settings *settings = &profiling->settings;
	struct replay_settings replay = { COMPUTE_AS_CAPTURED,
					  load.span_bytes ? CACHE_WARM : CACHE_DIRECT,
					  .duration_ns = probe ? 0 : settings->point_ns,
					  .progress = settings->progress };
	struct warnings ignored = { 0 };
	int rc = replay_run(&load.workload, profiling->target, &replay, result,
			    probe ? &ignored : profiling->warnings, err);

	/* The drive does not rest between points. */
	profiling->target->options.settle_ns = 0;
	if (!profiling->data_set && json_get_text(result, "data_set.folder"))
		profiling->data_set = strdup(json_get_text(result, "data_set.folder"));
	if (!rc && json_get(result, "error"))
		return fail(err, EIO, "the profile ended early: %s",
			    json_get_text(result, "error"));
	return rc;
}

/* The first reason of each kind. */
static void profiling_check_validity(struct profiling *profiling, const char *code,
				     const char *reason)
{
	for (size_t i = 0; i < profiling->not_valid.count; i++)
		if (!strcmp(profiling->not_valid.code[i], code))
			return;
	warnings_add_coded(&profiling->not_valid, code, "%s", reason);
}

static void profiling_add(struct profiling *profiling, struct load_point point, json_object *result)
{
	json_object *entry = json_set_object(profiling->list, NULL);

	profiling->points.list[profiling->points.count++] = point;
	json_set_count(entry, "request_bytes", point.shape.bytes);
	json_set_count(entry, "read_depth", point.shape.readers);
	json_set_count(entry, "write_depth", point.shape.writers);
	json_set_number(entry, "read_bytes_per_s", point.reads_per_s * point.shape.bytes);
	json_set_number(entry, "write_bytes_per_s", point.writes_per_s * point.shape.bytes);
	json_set_number(entry, "read_latency_s", json_get_number(result, "read_latency_s.mean"));
	json_set_number(entry, "p99_read_latency_s", json_get_number(result, "read_latency_s.p99"));
	json_set_bool(entry, "host_bound", result_has_code(result, CODE_BUSY));
	profiling->host_bound |= result_has_code(result, CODE_BUSY);
	/* The drive may be faster than a busy host shows, which only makes its model slower. */
	for (size_t i = 0; i < json_length(json_get(result, "not_valid_codes")); i++)
		if (strcmp(list_text(result, "not_valid_codes", i), CODE_BUSY) != 0)
			profiling_check_validity(profiling, list_text(result, "not_valid_codes", i),
						 list_text(result, "not_valid_because", i));
}

/* Gives the point's rate in requests a second. */
static int profiling_measure(struct profiling *profiling, struct load_shape shape, double *rate,
			     struct error *err)
{
	for (int tries = 1;; tries++) {
		AUTO_JSON json_object *result = json_object_new_object();
		int rc = profiling_replay(profiling, profiling_load(profiling, shape), false,
					  result, err);
		struct load_point point = { shape, json_get_number(result, "reads_per_s"),
					    json_get_number(result, "requested_write_bytes") /
						    shape.bytes /
						    json_get_number(result, "duration_s") };

		if (rc)
			return rc;
		if (result_was_disturbed(result) && tries < MOST_TRIES)
			continue;
		profiling_add(profiling, point, result);
		*rate = point.reads_per_s + point.writes_per_s;
		return 0;
	}
}

static int profiling_deepen(struct profiling *profiling, uint32_t bytes, bool writes,
			    uint32_t most_depth, struct error *err)
{
	double rate = 0, last = 0;
	int rc = 0;

	for (uint32_t depth = 1; !rc && depth <= most_depth && rate >= LEAST_GAIN * last;
	     depth *= DEPTH_FACTOR) {
		last = rate;
		rc = profiling_measure(
			profiling, (struct load_shape){ bytes, depth * !writes, depth * writes },
			&rate, err);
		if (!rc && depth == 1 && bytes == FIT_SMALL_BYTES && !(rate > 0))
			return fail(err, ETIME, "no request ended in %s; give a longer --duration",
				    units_time((double)profiling->settings.point_ns / 1e9).text);
		if (!(rate > 0))
			break;
	}
	return rc;
}

static int profiling_measure_all(struct profiling *profiling, struct error *err)
{
	static const uint32_t sizes[] = { FIT_SMALL_BYTES, 32U << 10, FIT_USUAL_BYTES,
					  LOAD_LARGEST_BYTES };
	struct load_point reads, writes;
	double rate;
	int rc = 0;

	for (size_t i = 0; i < COUNT_OF(sizes) && !rc; i++)
		rc = profiling_deepen(profiling, sizes[i], false, MOST_DEPTH, err);
	if (rc || !profiling->settings.writes)
		return rc;
	rc = profiling_deepen(profiling, FIT_SMALL_BYTES, true, 1, err)
		     ?: profiling_deepen(profiling, FIT_USUAL_BYTES, true, MOST_DEPTH, err)
			?: profiling_deepen(profiling, LOAD_LARGEST_BYTES, true, MOST_DEPTH, err);
	reads = points_find_full(&profiling->points, false);
	writes = points_find_full(&profiling->points, true);
	/* Each side keeps as many bytes in flight as filled the drive by itself. */
	return rc
		       ?: profiling_measure(
				  profiling,
				  (struct load_shape){
					  FIT_USUAL_BYTES,
					  divide_up(reads.shape.readers * reads.shape.bytes,
						    FIT_USUAL_BYTES),
					  divide_up(writes.shape.writers * writes.shape.bytes,
						    FIT_USUAL_BYTES) },
				  &rate, err);
}

/* About so many bytes at once, at least as deep as filled the drive. */
static struct steady_load profiling_burst_load(const struct profiling *profiling, bool writes,
					       double bytes)
{
	struct load_shape full = points_find_full(&profiling->points, writes).shape;
	uint32_t each = LOAD_LARGEST_BYTES, lanes;
	struct steady_load load;
	uint64_t lane_ops;

	while (each > FIT_SMALL_BYTES && (double)each * BURST_REQUESTS > bytes)
		each /= 2;
	lanes = min(max((full.readers + full.writers) * full.bytes / each, BURST_REQUESTS),
		    MOST_DEPTH);
	lane_ops = (uint64_t)(bytes / each / lanes) ?: 1;
	lanes = (uint32_t)fmax(round(bytes / each / (double)lane_ops), 1);
	load = profiling_load(profiling,
			      (struct load_shape){ each, lanes * !writes, lanes * writes });
	load.lane_ops = lane_ops;
	return load;
}

/* After a rest, more and more bytes at once: the most time that they gain on the steady rate. */
static int profiling_find_burst(struct profiling *profiling, bool writes, struct error *err)
{
	double rate = points_limit(&profiling->points, writes, true);
	double point_s = (double)profiling->settings.point_ns / 1e9;
	double first_s = fmin(FIRST_BURST_S, FIRST_BURST_SHARE * point_s);
	struct sim_burst *burst = &profiling->points.bursts[writes];

	for (int i = 0; rate > 0 && first_s * pow(BURST_GROWTH, i) < point_s; i++) {
		AUTO_JSON json_object *result = json_object_new_object();
		double s = first_s * pow(BURST_GROWTH, i), bytes, took_s;
		bool fast;
		int rc;

		profiling->target->options.settle_ns =
			max((int64_t)(1e9 * s), min(LEAST_REST_NS, profiling->settings.point_ns));
		rc = profiling_replay(profiling, profiling_burst_load(profiling, writes, rate * s),
				      true, result, err);
		if (rc)
			return rc;
		bytes = json_get_number(result,
					writes ? "requested_write_bytes" : "requested_read_bytes");
		took_s = fmax(json_get_number(result, "duration_s"), 1e-9);
		fast = bytes / took_s >= LEAST_BURST_GAIN * rate;
		if (fast || burst->ns) {
			burst->ns = max(burst->ns, (int64_t)(1e9 * (bytes / rate - took_s)));
			burst->bytes_per_s =
				max(burst->bytes_per_s, (uint64_t)fmin(bytes / took_s, 1e18));
		}
		if (!fast && s > SURE_BURST_FACTOR * first_s)
			break;
	}
	/* The same bytes, at the steady rate as it now appears. */
	if (burst->ns)
		burst->ns = (int64_t)((double)burst->ns * rate /
				      points_limit(&profiling->points, writes, true));
	return 0;
}

/* The host's own time, which direct reads do not show. The first pass takes half a point at most.
 */
static int profiling_time_calls(struct profiling *profiling, struct error *err)
{
	static const uint32_t sizes[] = { FIT_SMALL_BYTES, FIT_USUAL_BYTES };
	double most_bytes = points_limit(&profiling->points, false, true) *
			    (double)profiling->settings.point_ns / 2e9;
	uint64_t span_bytes = min(profiling->settings.size_bytes, MOST_CACHED_BYTES);
	int rc = 0;

	span_bytes = round_up((uint64_t)fmin((double)span_bytes, most_bytes + 1), FIT_USUAL_BYTES);
	for (size_t i = COUNT_OF(sizes); i-- && !rc;) {
		AUTO_JSON json_object *result = json_object_new_object();
		struct steady_load load =
			profiling_load(profiling, (struct load_shape){ sizes[i], 1 });

		load.span_bytes = span_bytes;
		load.lane_ops = CACHED_PASSES * span_bytes / sizes[i];
		rc = profiling_replay(profiling, load, true, result, err);
		profiling->points.cached_s[i] = json_get_number(result, "read_latency_s.p50");
	}
	return rc;
}

/* NAN for less than one. */
static double round_down_pages(double bytes)
{
	return bytes >= SIM_PAGE_BYTES ? floor(fmin(bytes, GIB) / SIM_PAGE_BYTES) * SIM_PAGE_BYTES
				       : NAN;
}

/* Only what describes the drive, so that a profile can be published. */
static void profile_describe(const struct target *target, json_object *profile)
{
	static const char *const kept[] = { "kind", "file_system", "capacity_bytes", "fill_pct",
					    "drives" };
	AUTO_JSON json_object *whole = target_describe(target);
	json_object *description = json_set_object(profile, "target"),
		    *drives = json_get(whole, "drives");
	double request_bytes = json_get_number(whole, "max_request_bytes");

	for (size_t i = 0; i < COUNT_OF(kept); i++)
		json_set(description, kept[i], json_object_get(json_get(whole, kept[i])));
	for (size_t i = 0; i < json_length(drives); i++) {
		json_object *drive = json_object_array_get_idx(drives, i);

		request_bytes = fmin(request_bytes, json_get_number(drive, "max_request_bytes"));
		json_set(drive, "name", NULL);
	}
	json_set_number(description, "max_request_bytes", round_down_pages(request_bytes));
	json_set_number(description, "readahead_bytes",
			round_down_pages(target_readahead_bytes(target)));
}

static uint64_t usual_size_bytes(const struct target *target)
{
	AUTO_JSON json_object *description = target_describe(target);
	double used_pct = target_kind(target) == TARGET_FOLDER
				  ? fmax(fmax(json_get_number(description, "fill_pct"),
					      json_get_number(description, "requested_fill_pct")),
					 0)
				  : 0;
	double room_bytes = json_get_number(description, "capacity_bytes") * (1 - used_pct / 100);

	return (uint64_t)fmax(fmin(USUAL_ROOM_SHARE * room_bytes, USUAL_MOST_BYTES), MIB);
}

int profile_run(struct target *target, const struct profile_settings *settings, json_object *report,
		struct warnings *warnings, struct error *err)
{
	struct profiling profiling = { target, *settings, .warnings = warnings };
	AUTO_JSON json_object *description = target_describe(target);
	AUTO_JSON json_object *list = profiling.list = json_object_new_array();
	bool in_folder = target_kind(target) == TARGET_FOLDER;
	struct error unclean;
	int rc;

	profiling.settings.size_bytes = settings->size_bytes ?: usual_size_bytes(target);
	profiling.points.ns = profiling.settings.point_ns = settings->point_ns ?: USUAL_POINT_NS;
	rc = profiling_measure_all(&profiling, err) ?: profiling_find_burst(&profiling, false, err) ?: profiling_find_burst(&profiling, true, err);
	if (!rc && target_kind(target) != TARGET_DEVICE)
		rc = profiling_time_calls(&profiling, err);
	json_set_text(report, "kind", PROFILE_KIND);
	profile_describe(target, report);
	/* It holds the lock on its data sets. */
	target_close(target);
	if (profiling.data_set && in_folder &&
	    target_clean_set(json_get_text(description, "path"), profiling.data_set, &unclean))
		warnings_add(warnings, "%s", unclean.message);
	free(profiling.data_set);
	if (rc)
		return rc;
	if (!json_get(report, "target.readahead_bytes"))
		warnings_add(warnings, "the target's readahead is not known, so the model has 128 "
				       "KiB; add readahead= to sim: if that is wrong");
	if (profiling.host_bound)
		warnings_add(warnings, "this host's CPU may have been the limit at some points, so "
				       "the drive may be faster than its model");
	points_fit(&profiling.points, report);
	json_set_bool(report, "valid", !profiling.not_valid.count);
	json_set_warnings(report, "not_valid_because", &profiling.not_valid);
	json_set_warning_codes(report, "not_valid_codes", &profiling.not_valid);
	json_set_count(report, "size_bytes", profiling.settings.size_bytes);
	json_set_number(report, "point_s", (double)profiling.settings.point_ns / 1e9);
	json_set(report, "points", take_pointer(&list));
	return 0;
}
