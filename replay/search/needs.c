/* Searches modelled drives, one limit at a time, for the edge between passing and failing. */
#include "replay/needs.h"

#include <string.h>

#include "base/arith.h"
#include "base/clock.h"

#define SECONDS_A_DAY 86400
#define MOST_POINTS 128

/* One of sim:'s keys. Its values are whole, and a drive at `best` is as good as a perfect one. */
struct limit {
	const char *key, *unit;
	const char *figure; /* the report's key */
	double scale;	    /* from a value to the figure */
	double worst, best;
	bool every_value; /* else those of three digits, so that a figure is printed as it was run
			   */
};

static const struct limit bandwidth = {
	"bandwidth", "", "least_bandwidth_bytes_per_s", 1, 1, 1e15
};
static const struct limit iops = { "iops", "", "least_iops", 1, 1, 1e12 };
static const struct limit latency = { "latency", "ns", "greatest_latency_s", 1e-9, 1e12, 1 };
static const struct limit drives = { "drives", "", "drives_needed", 1, 1, NEEDS_MOST_DRIVES, true };

struct needs_point {
	double value;
	json_object *result; /* NULL where the data did not fit */
};

struct needs_search {
	const struct needs *needs;
	const struct limit *limit;
	const char *model; /* the target, without the limit */
	double first;
	struct needs_point points[MOST_POINTS]; /* from the worst drive to the best */
	size_t count;
};

/* The worst drive that passes, and the two next below it. Each may be NULL. */
struct needs_bracket {
	const struct needs_point *passes, *fails, *fails_more;
};

static void search_free(struct needs_search *search)
{
	for (size_t i = 0; i < search->count; i++)
		json_object_put(search->points[i].result);
}

static double end_pct(json_object *result, const char *end)
{
	return json_get_number(json_get(result, "utilization_range_pct"), end);
}

/* What a value costs in time, in any unit. It is its own inverse. */
static double limit_slowness(const struct limit *limit, double value)
{
	return limit->worst > limit->best ? value : 1 / value;
}

static double limit_step(const struct limit *limit, double value)
{
	return limit->every_value ? 1 : fmax(pow(10, floor(log10(value)) - 2), 1);
}

static int needs_replay(const struct needs *needs, const char *model, json_object *result,
			struct warnings *warnings, struct error *err)
{
	AUTO(target_cleanup) struct target *target = NULL;
	int rc = target_open(&target, model, err);

	rc = rc ?: replay_run(needs->workload, target, needs->settings, result, warnings, err);
	if (rc)
		return rc;
	rc = replay_evaluate(needs->workload, needs->evaluation, target, needs->settings, result,
			     warnings);
	if (json_get(result, "error"))
		return fail(err, rc ? -rc : EIO, "the replay on %s ended early: %s", model,
			    json_get_text(result, "error"));
	return 0;
}

static int search_try(struct needs_search *search, double value, struct error *err)
{
	const struct limit *limit = search->limit;
	AUTO_JSON json_object *result = json_object_new_object();
	AUTO_FREE char *model = NULL;
	struct warnings ignored = { 0 };
	size_t at = search->count;
	int rc;

	if (at == MOST_POINTS)
		return fail(
			err, ERANGE,
			"the search for %s found no value at which utilization crosses the floor",
			limit->key);
	if (asprintf(&model, "%s%s%s=%.0f%s", search->model, strchr(search->model, '=') ? "," : "",
		     limit->key, value, limit->unit) < 0) {
		model = NULL;
		return fail_memory(err);
	}
	rc = needs_replay(search->needs, model, result, &ignored, err);
	if (rc && (rc != -ENOSPC || limit != &drives))
		return rc;
	for (; at &&
	       limit_slowness(limit, search->points[at - 1].value) < limit_slowness(limit, value);
	     at--)
		search->points[at] = search->points[at - 1];
	search->points[at] = (struct needs_point){ value, rc ? NULL : take_pointer(&result) };
	search->count++;
	return 0;
}

/* From the best drive down, so that none that was tried above the edge fails. */
static struct needs_bracket search_edge(const struct needs_search *search, const char *end)
{
	const struct needs_point *points = search->points;
	size_t at = search->count;

	while (at &&
	       end_pct(points[at - 1].result, end) >= search->needs->settings->compute.floor_pct)
		at--;
	return (struct needs_bracket){ at < search->count ? &points[at] : NULL,
				       at ? &points[at - 1] : NULL,
				       at > 1 ? &points[at - 2] : NULL };
}

/* Where a drive holds a job back, a step's time is about linear in the drive's slowness. */
static double search_aim(const struct needs_search *search, struct needs_bracket edge,
			 const char *end)
{
	const struct limit *limit = search->limit;
	double slowness = limit_slowness(limit, edge.fails->value);
	double time = 1 / end_pct(edge.fails->result, end), slope = time / slowness;

	if (edge.fails_more)
		slope = (1 / end_pct(edge.fails_more->result, end) - time) /
			(limit_slowness(limit, edge.fails_more->value) - slowness);
	slowness -= (time - 1 / search->needs->settings->compute.floor_pct) / slope;
	return slope > 0 && slowness > 0 ? limit_slowness(limit, slowness) : NAN;
}

/* 0 once no value is left between the edge's sides. */
static double search_next(const struct needs_search *search, const char *end, unsigned tries)
{
	const struct limit *limit = search->limit;
	struct needs_bracket edge = search_edge(search, end);
	double passes = edge.passes ? edge.passes->value : limit->best;
	double fails = edge.fails ? edge.fails->value : limit->worst;
	double low = fmin(passes, fails), high = fmax(passes, fails), guess = search->first;
	double stride = pow(limit->best > limit->worst ? 2 : 0.5, tries + 1);

	if ((limit->best > limit->worst ? edge.fails : edge.passes))
		low += limit_step(limit, low);
	if ((limit->best > limit->worst ? edge.passes : edge.fails))
		high -= limit_step(limit, fmax(high - 1, 1));
	if (low > high)
		return 0;
	if (edge.fails) {
		guess = search_aim(search, edge, end);
		/* Halving bounds the runs where the aim is poor. */
		if (tries % 3 == 2 || !(guess > low / 1.01 && guess < high * 1.01))
			guess = edge.passes ? sqrt(passes * fails) : fails * stride;
	} else if (edge.passes) {
		guess = passes / stride;
	}
	guess = fmin(fmax(guess, low), high);
	return round(guess / limit_step(limit, guess)) * limit_step(limit, guess);
}

static void report_check_validity(json_object *report, json_object *result)
{
	static const char *const keys[] = { "valid", "not_valid_because", "not_valid_codes" };

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_set(report, keys[i], json_object_get(json_get(result, keys[i])));
}

/* A figure rests on the runs on both sides of it. NULL if both are valid. */
static json_object *edge_doubted(struct needs_bracket edge)
{
	const struct needs_point *sides[] = { edge.passes, edge.fails };

	for (size_t i = 0; i < COUNT_OF(sides); i++)
		if (sides[i] && sides[i]->result && !json_get_bool(sides[i]->result, "valid"))
			return sides[i]->result;
	return NULL;
}

/* What else a buyer should know of the drive at the edge. */
static void edge_write(const struct limit *limit, struct needs_bracket edge, json_object *report)
{
	json_object *result = edge.passes->result;

	if (limit == &bandwidth && json_get_number(result, "checkpoints.count") > 0)
		json_set_number(report, "overall_utilization_pct",
				json_get_number(result, "overall_utilization_pct"));
	if (limit != &drives)
		return;
	json_set_number(report, "drive_writes_per_day",
			json_get_number(result, "drive_writes_per_day"));
	if (edge.fails)
		json_set_text(report, "drives_limited_by",
			      edge.fails->result ? "speed" : "capacity");
}

static int search_end(struct needs_search *search, const char *end, json_object *report,
		      json_object *figures, struct error *err)
{
	const struct limit *limit = search->limit;
	struct needs_bracket edge;
	double value;
	int rc = 0;

	for (unsigned tries = 0; !rc && (value = search_next(search, end, tries)); tries++)
		rc = search_try(search, value, err);
	if (rc)
		return rc;
	edge = search_edge(search, end);
	if (edge_doubted(edge)) {
		if (figures == report)
			report_check_validity(report, edge_doubted(edge));
	} else if (edge.passes) {
		json_set_number(figures, limit->figure, edge.passes->value * limit->scale);
		if (figures == report)
			edge_write(limit, edge, report);
	}
	return 0;
}

/* An end at which a perfect drive fails has no figure. */
static int needs_search(const struct needs *needs, const struct limit *limit, const char *model,
			double first, json_object *report, struct error *err)
{
	AUTO(search_free) struct needs_search search = { needs, limit, model, first };
	json_object *high_end = json_get(report, "at_high_end");
	int rc = 0;

	json_set(report, limit->figure, NULL);
	json_set(high_end, limit->figure, NULL);
	if (!model || !json_get_bool(report, "perfect.valid"))
		return 0;
	if (json_get_bool(report, "attainable"))
		rc = search_end(&search, "least", report, report, err);
	if (!rc &&
	    end_pct(json_get(report, "perfect"), "greatest") >= needs->settings->compute.floor_pct)
		rc = search_end(&search, "greatest", report, high_end, err);
	return rc;
}

/* The drive's target, with no count of drives. NULL when memory ran out. */
static char *model_of_one(const char *drive)
{
	AUTO_FREE char *settings = strdup(drive + strnlen(drive, strlen("sim:")));
	char *model = settings ? calloc(strlen(settings) + sizeof("sim:"), 1) : NULL, *end, *rest;

	if (!model)
		return NULL;
	end = stpcpy(model, "sim:");
	for (char *each = strtok_r(settings, ",", &rest); each; each = strtok_r(NULL, ",", &rest))
		if (strncasecmp(each, "drives=", strlen("drives=")) != 0)
			end = stpcpy(stpcpy(end, strchr(model, '=') ? "," : ""), each);
	return model;
}

static int drive_describe(const char *drive, json_object **given, struct error *err)
{
	AUTO(target_cleanup) struct target *target = NULL;
	int rc = target_open(&target, drive, err);

	if (!rc)
		*given = target_describe(target);
	return rc;
}

/* A drive with no limits, behind the page cache of the given one. */
static void model_perfect(json_object *given, char *model, size_t size)
{
	int length = snprintf(model, size, "sim:readahead=%.0f,max_request=%.0f",
			      json_get_number(given, "readahead_bytes"),
			      json_get_number(given, "max_request_bytes"));

	if (json_get(given, "page_cache_bytes"))
		snprintf(model + length, size - length, ",page_cache=%.0f",
			 json_get_number(given, "page_cache_bytes"));
}

static void needs_write_perfect(json_object *perfect, json_object *report)
{
	static const char *const copied[] = { "accelerators", "accelerator_type", "metric",
					      "floor_pct", "simulated" };
	static const char *const later[] = { "overall_utilization_pct", "drives_limited_by",
					     "drive_writes_per_day" };
	bool valid = json_get_bool(perfect, "valid");

	for (size_t i = 0; i < COUNT_OF(copied); i++)
		json_set(report, copied[i], json_object_get(json_get(perfect, copied[i])));
	for (size_t i = 0; i < COUNT_OF(later); i++)
		json_set(report, later[i], NULL);
	report_check_validity(report, perfect);
	json_set(report, "attainable", valid ? json_object_get(json_get(perfect, "passed")) : NULL);
	json_set_number(report, "write_bytes_per_day",
			valid ? json_get_number(perfect, "device_write_bytes") /
					json_get_number(perfect, "duration_s") * SECONDS_A_DAY
			      : NAN);
	json_set_object(report, "at_high_end");
}

int needs_find(const struct needs *needs, json_object *report, struct warnings *warnings,
	       struct error *err)
{
	json_object *perfect = json_get(report, "perfect");
	const char *drive = needs->drive ?: "sim";
	AUTO_FREE char *one = model_of_one(drive);
	AUTO_JSON json_object *given = NULL;
	char model[128];
	double share;
	int rc = one ? drive_describe(drive, &given, err) : fail_memory(err);

	if (rc)
		return rc;
	/* As the target gives it: with a profile's keys, in place of the file's path. */
	json_set_text(report, "drive", needs->drive ? json_get_text(given, "path") : NULL);
	model_perfect(given, model, sizeof(model));
	rc = needs_replay(needs, model, perfect, warnings, err);
	if (rc)
		return rc;
	needs_write_perfect(perfect, report);
	/* Each search starts a little below what the job took of a perfect drive. */
	share = 0.8 * needs->settings->compute.floor_pct / 100 /
		json_get_number(perfect, "duration_s");
	rc = needs_search(needs, &bandwidth, model,
			  share * json_get_number(perfect, "device_read_bytes"), report, err);
	rc = rc
		     ?: needs_search(needs, &iops, model,
				     share * json_get_number(perfect, "device_read_ops"), report,
				     err);
	/* At this latency, each rank could just do with one request at a time. */
	rc = rc
		     ?: needs_search(needs, &latency, model,
				     NS_PER_S * json_get_number(perfect, "ranks") /
					     (share * json_get_number(perfect, "device_read_ops")),
				     report, err);
	return rc ?: needs_search(needs, &drives, needs->drive ? one : NULL, 1, report, err);
}
