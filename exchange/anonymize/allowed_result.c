/* Builds a result key by key. Figures are written anew, and no sentence, path or name is copied. */
#include <stdio.h>
#include <string.h>

#include "allowed.h"
#include "base/arith.h"
#include "workload/accelerator.h"

#define BLURRED_DIGITS 4
#define CODE_MOST_BYTES 31
#define VERSION_MOST_BYTES 16

/* What a text may be under a key. Where a key holds a list, that goes for each of its items. */
enum content {
	CONTENT_FIGURES,
	CONTENT_SIZES, /* figures that tell the job's exact sizes, as does all that they hold */
	CONTENT_WORD,
	CONTENT_CODE,
	CONTENT_FINGERPRINT,
	CONTENT_VERSION,
	CONTENT_ACCELERATOR,
	CONTENT_FILE_SYSTEM,
	CONTENT_SCHEDULER,
	CONTENT_SENTENCES, /* the list stays, empty */
	CONTENT_PRIVATE,   /* the key stays, null */
	CONTENTS,
};

/* Each has a space before and after it. */
static const char *const keys[CONTENTS] = {
	[CONTENT_FIGURES] =
		" schema passed valid anonymized strict events lost_events complete origin blurred"
		" settings loops duration_s step_time_s threads size_bytes host cores"
		" hosts storage_host counting_host"
		" target capacity_bytes fill_pct requested_fill_pct settle_s bandwidth_bytes_per_s"
		" iops latency_s burst_s drives readahead_bytes sector_bytes link_width "
		"read_limit_bytes_per_s"
		" simulated write_bandwidth_bytes_per_s drive_count max_request_bytes "
		"page_cache_bytes"
		" temperature_before_c temperature_after_c"
		" mean min max stdev count p50 p90 p99 p999 least greatest used"
		/* Of a replay. */
		" utilization_pct sustained_utilization_pct overall_utilization_pct ceiling_pct"
		" sustained_ceiling_pct floor_pct utilization_range_pct sustained_range_pct"
		" mlperf_range_pct assumptions stall_s storage loader barrier replayer"
		" accelerators ranks speedup speedup_estimated speedup_range sustained_pct_at_least"
		" sustained_pct_at_greatest steps epochs mean_step_compute_s samples_per_s"
		" captured_hit_pct memory_hit_pct"
		" ops read_ops reads_per_s device_read_ops device_write_ops"
		" device_mean_read_latency_s device_mean_queue_depth read_latency_s queue_depth"
		" network_wait_pct evaluation passes evaluation_data_set"
		" core_wait_pct lateness_s stolen_cpu_pct denied_cpu_pct checkpoints "
		"mean_duration_s"
		" synced mean_save_s time_pct shortest_interval_s checkpoint_sharded "
		"checkpoint_background"
		" mean_background_s restores mean_restore_s worst_window start_s over_time"
		" bucket_s behind_s runs data_set files captured cache_hit_pct"
		" model_utilization_pct model_range_pct"
		" variation trace_has_checkpoints trace_steps shuffled folded "
		"checkpoint_every_steps"
		" trace_ranks clones_shuffled workers prefetch cores_shared cores"
		" raw span_pct range_bytes range_start_bytes writes_allowed sampled_blocks"
		" blank_blocks left_out reads writes trims flushes"
		" dataset_size checkpoint_size admitted met value all_met"
		" advice drive_speedup least_pct trial"
		/* Of a sweep. */
		" points max_accelerators max_accelerators_at_high_end other_max_accelerators"
		" other_lower_bound accelerators_per_drive accelerator_group stopped_early made"
		/* Of needs. */
		" perfect attainable at_high_end least_iops greatest_latency_s drives_needed"
		/* Of a profile. */
		" point_s request_bytes read_depth write_depth p99_read_latency_s host_bound"
		/* Of qualify. */
		" grades good fair poor ungraded tests block_bytes bytes_per_s cache_pct"
		" target_bytes_per_s repeats ",
	[CONTENT_SIZES] =
		" other_io_bytes shown_read_bytes_per_s later_epochs_memory_bytes"
		" overall_read_bytes_per_s least_bandwidth_bytes_per_s write_bytes_per_day"
		" bytes written_bytes write_bytes data_set_bytes unfolded_bytes checkpoint_bytes"
		" bytes_each span_bytes padding_bytes requested_read_bytes requested_write_bytes"
		" device_read_bytes device_write_bytes read_bytes_per_s write_bytes_per_s"
		" needed_read_bytes_per_s drive_writes_per_day memory_bytes rules ",
	[CONTENT_WORD] = " kind engine cache pace level metric other_metric limited_by mode test"
			 " row grade loop_backing drives_limited_by ",
	[CONTENT_CODE] = " not_valid_codes change quantity ",
	[CONTENT_FINGERPRINT] = " fingerprint ",
	[CONTENT_VERSION] = " version kernel mlperf_version ",
	[CONTENT_ACCELERATOR] = " accelerator_type captured_on ",
	[CONTENT_FILE_SYSTEM] = " file_system ",
	[CONTENT_SCHEDULER] = " scheduler ",
	[CONTENT_SENTENCES] = " warnings findings not_valid_because ",
	[CONTENT_PRIVATE] = " arguments path folder mount_options name model firmware link_speed"
			    " remedy error workload_name trace drive brief ",
};

static const char *const words[] = {
	"folder",	 "device",	"sim",		 "null",      "io_uring",  "threads",
	"cold",		 "warm",	"direct",	 "closed",    "max",	   "recorded",
	"file",		 "block",	"mlperf",	 "sustained", "storage",   "loader",
	"host",		 "room",	"maximum",	 "buffered",  "not_valid", "write",
	"read",		 "random_read", "reread",	 "single",    "best",	   "good",
	"scalable_unit", "fair",	"random_reread", "poor",      "memory",	   "cached_file",
	"direct_file",	 "speed",	"capacity",	 "profile",   NULL
};

/* CONTENTS for a key that is not listed. */
static enum content key_content(const char *key)
{
	enum content content = 0;
	char spaced[64];

	if (strchr(key, ' ') ||
	    snprintf(spaced, sizeof(spaced), " %s ", key) >= (int)sizeof(spaced))
		return CONTENTS;
	while (content < CONTENTS && !strstr(keys[content], spaced))
		content++;
	return content;
}

static bool text_is_of(const char *text, const char *characters, size_t most_bytes)
{
	return *text && !text[strspn(text, characters)] && strlen(text) <= most_bytes;
}

/* NULL where none may stay. */
static json_object *text_copy(const char *text, enum content content)
{
	size_t digits = min(strspn(text, "0123456789."), (size_t)VERSION_MOST_BYTES);
	const char *kept = NULL;
	struct error ignored;

	/* A kernel's builder adds any name to its number. */
	if (content == CONTENT_VERSION)
		return digits ? json_object_new_string_len(text, (int)digits) : NULL;
	if (content == CONTENT_WORD)
		kept = allowed_text(text, words) ?: "other";
	else if (content == CONTENT_CODE)
		kept = text_is_of(text, "abcdefghijklmnopqrstuvwxyz_", CODE_MOST_BYTES) ? text
											: NULL;
	else if (content == CONTENT_FINGERPRINT)
		kept = text_is_of(text, "0123456789abcdef", NAME_DIGITS) ? text : NULL;
	else if (content == CONTENT_ACCELERATOR)
		kept = accelerator_check(text, &ignored) ? "other" : text;
	else if (content == CONTENT_FILE_SYSTEM)
		kept = allowed_file_system(text);
	else if (content == CONTENT_SCHEDULER)
		kept = allowed_scheduler(text);
	return kept ? json_object_new_string(kept) : NULL;
}

static void figure_copy(json_object *figure, bool blurs, json_object *parent, const char *key)
{
	double number = json_object_get_double(figure);
	char text[32];

	if (blurs) {
		snprintf(text, sizeof(text), "%.*g", BLURRED_DIGITS, number);
		number = strtod(text, NULL);
	}
	if (json_object_is_type(figure, json_type_int) && number >= 0 && number <= TRACE_MAX_BYTES)
		json_set_count(parent, key,
			       blurs ? (uint64_t)number : json_object_get_uint64(figure));
	else
		json_set_number(parent, key, number);
}

/* What is said of a run in place of its sentences. */
static void run_explain(json_object *original, json_object *copy)
{
	json_object *codes = json_get(copy, "not_valid_codes");

	if (json_get(original, "error"))
		json_set_text(copy, "error", "the run ended early; anonymize removed the cause");
	for (size_t i = 0; i < json_length(json_get(original, "not_valid_because")); i++) {
		json_object *code =
			i < json_length(codes) ? json_object_array_get_idx(codes, i) : NULL;

		json_set_text(json_get(copy, "not_valid_because"), NULL,
			      json_get_text(code, "") ?: "anonymize removed the reason");
	}
	if (json_length(json_get(original, "warnings")))
		json_set_text(json_get(copy, "warnings"), NULL,
			      "it had warnings, which anonymize removed");
}

/* A fingerprint of exact sizes would confirm a guess of them. The origin's stands in for it. */
static void run_blur_fingerprint(struct result_copying *copying, json_object *copy)
{
	const char *origin = json_get_text(copy, "origin.fingerprint");

	if (!json_get(copy, "fingerprint") || json_get_bool(copy, "origin.blurred"))
		return;
	if (!copying->strict || !origin) {
		copying->has_exact_fingerprint = true;
		return;
	}
	json_set_text(copy, "fingerprint", origin);
	json_set_bool(json_get(copy, "origin"), "blurred", true);
}

/* json-c has bounded the depth. */
/* NOLINTBEGIN(misc-no-recursion) */
static void object_copy(struct result_copying *copying, json_object *original, bool blurs,
			json_object *copy);

static void value_copy(struct result_copying *copying, json_object *value, enum content content,
		       bool blurs, json_object *parent, const char *key)
{
	if (content == CONTENT_SENTENCES) {
		json_set_list(parent, key);
	} else if (content == CONTENT_PRIVATE || !value) {
		json_set(parent, key, NULL);
	} else if (json_object_is_type(value, json_type_object)) {
		object_copy(copying, value, blurs, json_set_object(parent, key));
	} else if (json_object_is_type(value, json_type_array)) {
		json_object *list = json_set_list(parent, key);

		for (size_t i = 0; i < json_length(value); i++)
			value_copy(copying, json_object_array_get_idx(value, i), content, blurs,
				   list, NULL);
	} else if (json_object_is_type(value, json_type_string)) {
		json_set(parent, key, text_copy(json_object_get_string(value), content));
	} else if (json_object_is_type(value, json_type_boolean)) {
		json_set_bool(parent, key, json_object_get_boolean(value));
	} else {
		figure_copy(value, blurs, parent, key);
	}
}

static void object_copy(struct result_copying *copying, json_object *original, bool blurs,
			json_object *copy)
{
	json_object_object_foreach(original, key, value) {
		enum content content = key_content(key);

		if (content == CONTENTS)
			json_set(copying->unlisted_keys, key, NULL);
		else
			value_copy(copying, value, content,
				   blurs || (copying->strict && content == CONTENT_SIZES), copy,
				   key);
	}
	run_explain(original, copy);
	if (json_get(copy, "settings"))
		run_blur_fingerprint(copying, copy);
}
/* NOLINTEND(misc-no-recursion) */

/* KEY=NUMBER and a unit, under a key of sim:. */
static bool setting_is_allowed(const char *setting, size_t length)
{
	static const char settings[] =
		" bandwidth write_bandwidth iops latency write_latency request_bandwidth"
		" write_overlap burst burst_bandwidth write_burst write_burst_bandwidth call_time"
		" copy_bandwidth capacity drives readahead max_request page_cache ";
	size_t key = strspn(setting, "abcdefghijklmnopqrstuvwxyz_");
	const char *value = setting + key + 1;
	char spaced[64];
	size_t digits, unit;

	snprintf(spaced, sizeof(spaced), " %.*s ", (int)key, setting);
	if (setting[key] != '=' || !strstr(settings, spaced))
		return false;
	digits = strspn(value, "0123456789.");
	unit = strspn(value + digits, "kKMGTiB/smun%");
	return digits && unit <= strlen("GiB/s") && key + 1 + digits + unit == length;
}

bool allowed_model(const char *model)
{
	for (size_t length;; model += length + 1) {
		length = strcspn(model, ",");
		if (!setting_is_allowed(model, length))
			return false;
		if (!model[length])
			return true;
	}
}

void allowed_result(struct result_copying *copying, json_object *original, json_object *copy)
{
	object_copy(copying, original, false, copy);
	json_set_bool(json_set_object(copy, "anonymized"), "strict",
		      copying->strict || json_get_bool(original, "anonymized.strict"));
}
