/* The sim target: reads "sim:KEY=VALUE,..." into a model of drives. */
#include <stddef.h>
#include <string.h>

#include "../engine/engines.h"
#include "base/arith.h"
#include "base/json_file.h"
#include "base/units.h"
#include "replay/profile.h"
#include "replay/team.h"
#include "target_type.h"

#define SIM_PREFIX "sim:"
#define PROFILE_KEY "profile="
#define MOST_DRIVES 4096
#define MOST_WINDOW_BYTES GIB

struct sim_target {
	struct target target;
	struct sim_model model;
	double training_bytes; /* of its capacity, which the evaluation cannot have */
	struct drive_counters counters;
	struct engine *engine; /* the last that was opened; a run has one */
	char *text;	       /* with a profile's keys in place of its name */
	bool profile_not_valid, unmeasured_writes;
};

/* Linux's defaults; and a quarter of the memory that a DGX H100 has for each GPU. */
const struct sim_model sim_usual_model = {
	.request_bytes = 1280 * KIB,
	.write_latency_ns = -1,
	.bursts[1].ns = -1,
	.drives = 1,
	.readahead_bytes = 128 * KIB,
	.cache_bytes = 64 * GIB,
};

static int parse_time(const char *text, uint64_t *ns, struct error *err)
{
	return units_parse_time(text, (int64_t *)ns, err);
}

static int parse_pages(const char *text, uint64_t *bytes, struct error *err)
{
	int rc = units_parse_size(text, bytes, err);

	if (!rc && (*bytes % SIM_PAGE_BYTES || *bytes > MOST_WINDOW_BYTES))
		return fail(err, EINVAL,
			    "%s must be a multiple of 4 KiB, up to 1 GiB, such as 128KiB", text);
	return rc;
}

static int parse_drives(const char *text, uint64_t *count, struct error *err)
{
	int rc = units_parse_count(text, count, err);

	return rc || *count <= MOST_DRIVES
		       ? rc
		       : fail(err, EINVAL, "a stripe has at most %d drives", MOST_DRIVES);
}

static int parse_percent(const char *text, uint64_t *whole_pct, struct error *err)
{
	double pct = 0;
	int rc = units_parse_percent(text, &pct, err);

	*whole_pct = llround(pct);
	return rc;
}

static int parse_per(const char *text, uint64_t *per_host, struct error *err)
{
	*per_host = !strcasecmp(text, "host");
	return *per_host ? 0 : fail(err, EINVAL, "per can only be host");
}

#define AT(member) offsetof(struct sim_model, member)

static const struct sim_key {
	const char *name;
	int (*parse)(const char *text, uint64_t *value, struct error *err);
	size_t offset;
	bool may_be_zero;
} sim_keys[] = {
	{ "bandwidth", units_parse_rate, AT(read_bytes_per_s) },
	{ "write_bandwidth", units_parse_rate, AT(write_bytes_per_s) },
	{ "iops", units_parse_count, AT(ops_per_s) },
	{ "latency", parse_time, AT(latency_ns), true },
	{ "write_latency", parse_time, AT(write_latency_ns), true },
	{ "request_bandwidth", units_parse_rate, AT(request_bytes_per_s) },
	{ "write_overlap", parse_percent, AT(write_overlap_pct), true },
	{ "burst", parse_time, AT(bursts[0].ns), true },
	{ "burst_bandwidth", units_parse_rate, AT(bursts[0].bytes_per_s) },
	{ "write_burst", parse_time, AT(bursts[1].ns), true },
	{ "write_burst_bandwidth", units_parse_rate, AT(bursts[1].bytes_per_s) },
	{ "capacity", units_parse_size, AT(capacity_bytes) },
	{ "drives", parse_drives, AT(drives) },
	{ "readahead", parse_pages, AT(readahead_bytes), true },
	{ "max_request", parse_pages, AT(request_bytes) },
	{ "page_cache", units_parse_size, AT(cache_bytes) },
	{ "call_time", parse_time, AT(call_ns), true },
	{ "copy_bandwidth", units_parse_rate, AT(copy_bytes_per_s) },
	{ "per", parse_per, AT(per_host) },
};

/* `seen` has a bit for each key. */
static int sim_set(struct sim_model *model, char *setting, unsigned *seen, struct error *err)
{
	const char *name = strsep(&setting, "=");

	for (size_t i = 0; i < COUNT_OF(sim_keys); i++) {
		const struct sim_key *key = &sim_keys[i];
		uint64_t *value = (uint64_t *)((char *)model + key->offset);
		int rc;

		if (strcasecmp(name, key->name) != 0)
			continue;
		if (!setting)
			return fail(err, EINVAL, "%s has no value", name);
		if (*seen & (1U << i))
			return fail(err, EINVAL, "%s is given twice", name);
		*seen |= 1U << i;
		rc = key->parse(setting, value, err);
		return rc || *value || key->may_be_zero
			       ? rc
			       : fail(err, EINVAL, "%s must be above 0", key->name);
	}
	return fail(err, EINVAL, "\"%s\" is not a key", name);
}

static bool sim_matches(const char *text)
{
	return !strcasecmp(text, "sim") || !strncasecmp(text, SIM_PREFIX, strlen(SIM_PREFIX));
}

static bool settings_name(const char *settings, const char *setting)
{
	size_t length = strcspn(setting, "=") + 1;

	for (const char *at = settings; at; at = strchr(at, ','), at += at != NULL)
		if (!strncasecmp(at, setting, length))
			return true;
	return false;
}

/* Writes the settings of a profile's model, but for those that are given beside it. */
static int sim_take_profile(struct sim_target *sim, const char *path, const char *given, FILE *out,
			    struct error *err)
{
	static const struct json_file_kind kind = { "profile", "make one with traintrace profile" };
	AUTO_JSON json_object *profile = NULL;
	AUTO_FREE char *model = NULL;
	int rc = json_file_read(path, kind, &profile, err);

	if (rc)
		return rc;
	if (strcmp(json_get_text(profile, "kind") ?: "", PROFILE_KIND) != 0 ||
	    !settings_name(json_get_text(profile, "model"), "bandwidth="))
		return fail(err, EINVAL, "%s is not a drive's profile; %s", path, kind.remedy);
	if (json_get_number(profile, "schema") != 1)
		return fail(err, EINVAL, "%s is a later release's profile; upgrade traintrace",
			    path);
	model = strdup(json_get_text(profile, "model"));
	if (!model)
		return fail_memory(err);
	sim->profile_not_valid = !json_get_bool(profile, "valid");
	sim->unmeasured_writes = !settings_name(model, "write_bandwidth=") &&
				 !settings_name(given, "write_bandwidth=");
	for (char *rest = model, *setting; (setting = strsep(&rest, ","));)
		if (!settings_name(given, setting))
			fprintf(out, "%s%s", ftell(out) > (long)strlen(SIM_PREFIX) ? "," : "",
				setting);
	return 0;
}

static int sim_expand(struct sim_target *sim, const char *given, struct error *err)
{
	AUTO_FREE char *settings = strdup(given);
	size_t size;
	AUTO_FILE FILE *out = open_memstream(&sim->text, &size);
	int rc = 0;

	if (!settings || !out)
		return fail_memory(err);
	fputs(SIM_PREFIX, out);
	for (char *rest = settings, *setting; !rc && (setting = strsep(&rest, ","));)
		if (strncasecmp(setting, PROFILE_KEY, strlen(PROFILE_KEY)) != 0)
			fprintf(out, "%s%s", ftell(out) > (long)strlen(SIM_PREFIX) ? "," : "",
				setting);
		else
			rc = sim_take_profile(sim, setting + strlen(PROFILE_KEY), given, out, err);
	return rc || !fflush(out) ? rc : fail_memory(err);
}

static int sim_open(struct target *target, const char *text, struct error *err)
{
	struct sim_target *sim = (struct sim_target *)target;
	const char *given = text + strnlen(text, strlen(SIM_PREFIX));
	struct sim_model *model = &sim->model;
	AUTO_FREE char *settings = NULL;
	struct error cause;
	unsigned seen = 0;
	int rc = settings_name(given, PROFILE_KEY) ? sim_expand(sim, given, err) : 0;

	if (rc)
		return rc;
	*model = sim_usual_model;
	sim->text = sim->text ?: strdup(text);
	if (!sim->text || !(settings = strdup(sim->text + strnlen(sim->text, strlen(SIM_PREFIX)))))
		return fail_memory(err);
	for (char *rest = *settings ? settings : NULL; rest;)
		if (sim_set(model, strsep(&rest, ","), &seen, &cause))
			return fail(
				err, EINVAL,
				"target %s: %s; the keys are bandwidth, iops and latency, as in "
				"sim:bandwidth=6.8GB/s,iops=1M,latency=80us, and write_bandwidth, "
				"capacity, drives, readahead, profile and others in the manual",
				text, cause.message);
	model->write_bytes_per_s = model->write_bytes_per_s ?: model->read_bytes_per_s;
	if (model->write_latency_ns < 0)
		model->write_latency_ns = model->latency_ns;
	if (model->bursts[1].ns < 0)
		model->bursts[1] = (struct sim_burst){ model->bursts[0].ns,
						       model->bursts[1].bytes_per_s
							       ?: model->bursts[0].bytes_per_s };
	target->one_model = !model->per_host;
	return 0;
}

static void sim_check_validity(struct target *target, struct warnings *not_valid)
{
	const struct sim_target *sim = (const struct sim_target *)target;

	if (sim->profile_not_valid)
		warnings_add_coded(not_valid, "profile_not_valid",
				   "the drive's profile is not valid; run traintrace profile "
				   "again, which gives the reason");
	if (sim->unmeasured_writes && sim->counters.write_bytes)
		warnings_add_coded(
			not_valid, "profile_not_valid",
			"the job writes, and the drive's profile has only reads; make it "
			"with --allow-writes, or add write_bandwidth=");
}

int target_open_model(struct target **target, struct sim_model model, struct error *err)
{
	int rc = target_open_as(target, &target_type_sim, SIM_PREFIX, err);

	if (!rc)
		((struct sim_target *)*target)->model = model;
	return rc;
}

const struct sim_model *target_model(const struct target *target)
{
	return target_kind(target) == TARGET_SIM ? &((const struct sim_target *)target)->model
						 : NULL;
}

double target_model_drives(const struct target *target)
{
	const struct sim_model *model = target_model(target);

	return (double)model->drives * (model->per_host ? team_hosts(target_team(target)) : 1);
}

/* As on a drive, there must be room for the data sets and for the largest file that is written. */
static int sim_check_room(struct sim_target *sim, const struct workload *workload,
			  struct error *err)
{
	const struct sim_model *model = &sim->model;
	double room_bytes = (double)model->capacity_bytes * target_model_drives(&sim->target);
	bool evaluates = workload->evaluations.count;
	double bytes = (double)workload->largest_made_bytes + (evaluates ? sim->training_bytes : 0);

	for (uint32_t i = 0; room_bytes && i < workload->files && bytes <= room_bytes; i++) {
		struct workload_file file;

		workload_file(workload, i, &file);
		if (file.existed && file.type != FILE_FOLDER)
			bytes +=
				(double)divide_up(file.size_bytes, SIM_PAGE_BYTES) * SIM_PAGE_BYTES;
	}
	if (!evaluates)
		sim->training_bytes = bytes;
	if (room_bytes && bytes > room_bytes)
		return fail(err, ENOSPC,
			    "not enough space on target %s: the data set and checkpoints need over "
			    "%s; give more drives or capacity, or shrink it with --dataset-size",
			    sim->text, units_size(room_bytes).text);
	return 0;
}

static int sim_engine(struct target *target, const struct engine_setup *setup,
		      struct engine **engine, struct error *err)
{
	struct sim_target *sim = (struct sim_target *)target;
	int rc;

	sim->counters = (struct drive_counters){ 0 };
	rc = sim_check_room(sim, setup->workload, err)
		     ?: engine_sim_open(&sim->model, &sim->counters, setup, engine, err);
	sim->engine = rc ? NULL : *engine;
	return rc;
}

static int sim_hold(struct target *target, const struct memory *memory, struct error *err)
{
	const struct sim_target *sim = (const struct sim_target *)target;

	if (!sim->model.readahead_bytes)
		return fail(err, ENOTSUP, "readahead=0 leaves no page cache for --memory to fill");
	return engine_sim_hold(sim->engine, memory, err);
}

static bool sim_counters(struct target *target, struct drive_counters *counters)
{
	*counters = ((struct sim_target *)target)->counters;
	return true;
}

static void describe_sum(json_object *description, const char *key, uint64_t each, uint64_t drives)
{
	json_set_known(description, key, min(each, UINT64_MAX / drives) * drives);
}

static void sim_describe(const struct target *target, json_object *description)
{
	const struct sim_target *sim = (const struct sim_target *)target;
	const struct sim_model *model = &sim->model;

	json_set_text(description, "path", sim->text);
	describe_sum(description, "bandwidth_bytes_per_s", model->read_bytes_per_s, model->drives);
	describe_sum(description, "write_bandwidth_bytes_per_s", model->write_bytes_per_s,
		     model->drives);
	describe_sum(description, "iops", model->ops_per_s, model->drives);
	describe_sum(description, "capacity_bytes", model->capacity_bytes, model->drives);
	json_set_number(description, "latency_s", (double)model->latency_ns / NS_PER_S);
	json_set_number(description, "burst_s",
			(double)max(model->bursts[0].ns, model->bursts[1].ns) / NS_PER_S);
	json_set_count(description, "drive_count", model->drives);
	json_set_count(description, "readahead_bytes", model->readahead_bytes);
	json_set_count(description, "max_request_bytes", model->request_bytes);
	json_set_known(description, "page_cache_bytes",
		       model->readahead_bytes ? model->cache_bytes : 0);
}

static void sim_close(struct target *target)
{
	free(((struct sim_target *)target)->text);
}

const struct target_type target_type_sim = {
	.kind = TARGET_SIM,
	.name = "sim",
	.size_bytes = sizeof(struct sim_target),
	.matches = sim_matches,
	.open = sim_open,
	.hold = sim_hold,
	.counters = sim_counters,
	.engine = sim_engine,
	.describe = sim_describe,
	.check_validity = sim_check_validity,
	.close = sim_close,
};
