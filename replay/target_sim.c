/* The sim target: reads "sim:KEY=VALUE,..." into a modelled drive. */
#include <string.h>

#include "base/arith.h"
#include "base/units.h"
#include "engines.h"
#include "target_type.h"

#define SIM_PREFIX "sim:"

struct sim_target {
	struct target target;
	struct sim_drive drive;
	char *text;
};

static int sim_set_bandwidth(struct sim_drive *drive, const char *value, struct error *err)
{
	int rc = units_parse_rate(value, &drive->bytes_per_s, err);

	return rc || drive->bytes_per_s ? rc : fail(err, EINVAL, "bandwidth must be above 0");
}

static int sim_set_iops(struct sim_drive *drive, const char *value, struct error *err)
{
	int rc = units_parse_count(value, &drive->ops_per_s, err);

	return rc || drive->ops_per_s ? rc : fail(err, EINVAL, "iops must be above 0");
}

static int sim_set_latency(struct sim_drive *drive, const char *value, struct error *err)
{
	return units_parse_time(value, &drive->latency_ns, err);
}

static int sim_set_per(struct sim_drive *drive, const char *value, struct error *err)
{
	drive->per_host = !strcasecmp(value, "host");
	return drive->per_host ? 0 : fail(err, EINVAL, "per can only be host");
}

static const struct {
	const char *name;
	int (*set)(struct sim_drive *drive, const char *value, struct error *err);
} sim_keys[] = {
	{ "bandwidth", sim_set_bandwidth },
	{ "iops", sim_set_iops },
	{ "latency", sim_set_latency },
	{ "per", sim_set_per },
};

/* `seen` has a bit for each key. */
static int sim_set(struct sim_drive *drive, char *setting, unsigned *seen, struct error *err)
{
	const char *key = strsep(&setting, "=");

	for (size_t i = 0; i < COUNT_OF(sim_keys); i++) {
		if (strcasecmp(key, sim_keys[i].name) != 0)
			continue;
		if (!setting)
			return fail(err, EINVAL, "%s has no value", key);
		if (*seen & (1U << i))
			return fail(err, EINVAL, "%s is given twice", key);
		*seen |= 1U << i;
		return sim_keys[i].set(drive, setting, err);
	}
	return fail(err, EINVAL, "\"%s\" is not a key", key);
}

static bool sim_matches(const char *text)
{
	return !strcasecmp(text, "sim") || !strncasecmp(text, SIM_PREFIX, strlen(SIM_PREFIX));
}

static int sim_open(struct target *target, const char *text, struct error *err)
{
	struct sim_target *sim = (struct sim_target *)target;
	AUTO_FREE char *settings = strdup(text + strnlen(text, strlen(SIM_PREFIX)));
	struct error cause;
	unsigned seen = 0;

	sim->text = strdup(text);
	if (!settings || !sim->text)
		return fail_memory(err);
	for (char *rest = *settings ? settings : NULL; rest;)
		if (sim_set(&sim->drive, strsep(&rest, ","), &seen, &cause))
			return fail(
				err, EINVAL,
				"target %s: %s; the keys are bandwidth, iops and latency, as in "
				"sim:bandwidth=6.8GB/s,iops=1M,latency=80us",
				text, cause.message);
	target->one_model = !sim->drive.per_host;
	return 0;
}

static int sim_engine(struct target *target, const struct engine_setup *setup,
		      struct engine **engine, struct error *err)
{
	return engine_sim_open(&((struct sim_target *)target)->drive, setup, engine, err);
}

static void sim_describe(const struct target *target, json_object *description)
{
	const struct sim_target *sim = (const struct sim_target *)target;

	json_set_text(description, "path", sim->text);
	json_set_known(description, "bandwidth_bytes_per_s", sim->drive.bytes_per_s);
	json_set_known(description, "iops", sim->drive.ops_per_s);
	json_set_number(description, "latency_s", (double)sim->drive.latency_ns / NS_PER_S);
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
	.engine = sim_engine,
	.describe = sim_describe,
	.close = sim_close,
};
