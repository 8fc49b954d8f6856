/* Searches for the edge between the counts that pass and those that do not. */
#include "replay/sweep.h"

#include <math.h>

#include "base/arith.h"
#include "workload/vary.h"

/* A real drive's runs differ by about so much. */
#define NOISE_POINTS 1.0
/* The start of a run is believed when it is so far from the floor, or has next to no stalls. */
#define CLEAR_POINTS 5.0
#define UNSTALLED_PCT 99.0

struct sweep_search {
	const struct sweep *sweep;
	json_object *points;
	struct warnings *warnings;
	uint32_t group, most, room;
	uint32_t too_many; /* the least for which the target or the program had no room; or 0 */
	struct error no_room;
	uint32_t repeated; /* the last count that was run again */
	bool misled;	   /* by the start of a run, so that no more are tried */
	const char *error;
};

/* What a count is judged by: one end of a metric's range. */
struct criterion {
	enum metric metric;
	bool high_end;
};

struct sweep_bracket {
	json_object *passes, *fails; /* the greatest that passes below the least that fails */
};

static uint32_t point_ranks(json_object *point)
{
	return point ? (uint32_t)json_get_number(point, "accelerators") : 0;
}

static double point_pct(json_object *point, struct criterion measure)
{
	return json_get_number(json_get(point, range_keys[measure.metric]),
			       measure.high_end ? "greatest" : "least");
}

static struct criterion judged_measure(const struct sweep *sweep)
{
	return (struct criterion){ sweep->metric };
}

static struct criterion other_measure(const struct sweep *sweep)
{
	return (struct criterion){ sweep->metric == METRIC_MLPERF ? METRIC_SUSTAINED
								  : METRIC_MLPERF };
}

static bool search_passes(const struct sweep_search *search, json_object *point,
			  struct criterion measure)
{
	return json_get_bool(point, "valid") &&
	       point_pct(point, measure) >= search->sweep->floor_pct;
}

static struct sweep_bracket search_edge(const struct sweep_search *search, struct criterion measure)
{
	struct sweep_bracket edge = { 0 };

	for (size_t i = 0; i < json_length(search->points) && !edge.fails; i++) {
		json_object *point = json_object_array_get_idx(search->points, i);

		*(search_passes(search, point, measure) ? &edge.passes : &edge.fails) = point;
	}
	return edge;
}

/* Rounds down to whole groups. */
static uint32_t search_whole(const struct sweep_search *search, double count)
{
	return (uint32_t)count / search->group * search->group;
}

/* What to try above a count that passed. A modelled drive states its limits, which saves runs. */
static uint32_t search_above(const struct sweep_search *search, json_object *point)
{
	double low = point_ranks(point);
	double runs_per_s = json_get_number(point, "needed_read_bytes_per_s") /
			    json_get_number(point, "requested_read_bytes");
	double bytes_per_s = runs_per_s * json_get_number(point, "device_read_bytes");
	double reads_per_s = runs_per_s * json_get_number(point, "device_read_ops");
	double fed = low * 100 / search->sweep->floor_pct *
		     fmin(json_get_number(point, "target.bandwidth_bytes_per_s") / bytes_per_s,
			  json_get_number(point, "target.iops") / reads_per_s);
	double step = !isfinite(fed) ? low : fed > low ? fed - low : fmin(2 * (low - fed), low);

	if (search->too_many)
		step = fmin(step, (search->too_many - low) / 2);
	return search_whole(search, fmin(low + fmax(step, search->group), search->most));
}

/* 0 once the edge is between neighbours. */
static uint32_t search_next(const struct sweep_search *search, struct criterion measure,
			    unsigned tries)
{
	struct sweep_bracket edge = search_edge(search, measure);
	uint32_t low = point_ranks(edge.passes), high = point_ranks(edge.fails);
	double guess;

	if (!high && !low)
		return min(search_whole(search, max(search->sweep->first, 1U) + search->group - 1),
			   search->most);
	if (!high)
		return low >= search->most ? 0 : search_above(search, edge.passes);
	if (high == low + search->group)
		return 0;
	/* A drive at its limit feeds a fixed amount of compute. Halving bounds the runs where not.
	 */
	guess = high * point_pct(edge.fails, measure) / search->sweep->floor_pct;
	if (tries % 3 == 2 || !json_get_bool(edge.fails, "valid") || isnan(guess))
		guess = (low + high) / 2.0;
	return search_whole(search, fmin(fmax(guess, low + search->group), high - search->group));
}

static int compare_points(const void *a, const void *b)
{
	uint32_t left = point_ranks(*(json_object *const *)a),
		 right = point_ranks(*(json_object *const *)b);

	return (left > right) - (left < right);
}

static void search_forget(struct sweep_search *search, json_object *point)
{
	size_t at = 0;

	while (json_object_array_get_idx(search->points, at) != point)
		at++;
	json_object_array_del_idx(search->points, at, 1);
}

/* One hiccup of the host must not end the search, so an edge that it made is run again. */
static uint32_t search_again(struct sweep_search *search, struct criterion measure)
{
	json_object *fails = search_edge(search, measure).fails;

	if (measure.metric != search->sweep->metric || measure.high_end ||
	    !replay_blames_host(fails) || point_ranks(fails) <= search->repeated)
		return 0;
	search->repeated = point_ranks(fails);
	search_forget(search, fails);
	return search->repeated;
}

/* Whether all of its ranges are well on one side of the floor. */
static bool search_is_clear(const struct sweep_search *search, json_object *point)
{
	double floor_pct = search->sweep->floor_pct;
	double passing_pct = fmax(fmin(floor_pct + CLEAR_POINTS, UNSTALLED_PCT), floor_pct);
	bool above = true, below = true;

	for (enum metric metric = 0; metric < METRICS; metric++) {
		above &= point_pct(point, (struct criterion){ metric }) >= passing_pct;
		below &= point_pct(point, (struct criterion){ metric, true }) <
			 floor_pct - CLEAR_POINTS;
	}
	return json_get_bool(point, "valid") && (above || below);
}

/*
 * Runs a count, to its end if `whole` or if its start leaves a doubt. What was written for a
 * `point` that it replaces still counts.
 */
static int search_try(struct sweep_search *search, uint32_t ranks, bool whole, json_object **point,
		      struct error *err)
{
	const struct sweep *sweep = search->sweep;
	uint32_t room = max(search->room, ranks);
	bool early = sweep->sample && !whole && !search->misled;
	int rc = 0;

	if (early) {
		*point = json_object_new_object();
		rc = sweep->sample(sweep->context, ranks, room, *point, err);
		early = rc || json_get(*point, "error") || search_is_clear(search, *point);
	}
	if (!early) {
		double written_bytes = json_get_number(*point, "data_set.written_bytes");

		json_object_put(*point);
		*point = json_object_new_object();
		rc = sweep->replay(sweep->context, ranks, room, *point, err);
		if (written_bytes > 0)
			json_set_count(json_get(*point, "data_set"), "written_bytes",
				       (uint64_t)written_bytes);
	}
	json_set_bool(*point, "stopped_early", early);
	return rc;
}

/* An answer rests on whole runs, on both sides of its edge. */
static json_object *search_unconfirmed(const struct sweep_search *search, struct criterion measure)
{
	struct sweep_bracket edge = search_edge(search, measure);

	if (json_get_bool(edge.passes, "stopped_early"))
		return edge.passes;
	return json_get_bool(edge.fails, "stopped_early") ? edge.fails : NULL;
}

static int search_run(struct sweep_search *search, struct criterion measure, struct error *err)
{
	unsigned tries = 0;

	while (!search->error) {
		uint32_t ranks =
			search_next(search, measure, tries) ?: search_again(search, measure);
		json_object *early = ranks ? NULL : search_unconfirmed(search, measure);
		uint32_t passing = point_ranks(search_edge(search, measure).passes);
		AUTO_JSON json_object *point = json_object_get(early);
		int rc;

		ranks = ranks ?: point_ranks(early);
		if (!ranks)
			break;
		rc = search_try(search, ranks, early, &point, err);
		if (passing && ranks > search->room && (rc == -E2BIG || rc == -ENOSPC)) {
			search->too_many = ranks;
			search->no_room = *err;
			search->most = ranks - search->group;
			continue;
		}
		if (rc)
			return rc;
		tries += search_edge(search, measure).fails != NULL;
		if (early) {
			search->misled |= search_passes(search, early, measure) !=
					  search_passes(search, point, measure);
			search_forget(search, early);
		}
		search->room = max(search->room, ranks);
		search->error = json_get_text(point, "error");
		json_set(search->points, NULL, json_object_get(point));
		json_object_array_sort(search->points, compare_points);
	}
	return 0;
}

static const char *search_limit(const struct sweep_search *search, struct sweep_bracket edge)
{
	double ceiling_pct = json_get_number(edge.fails, search->sweep->metric == METRIC_MLPERF
								 ? "ceiling_pct"
								 : "sustained_ceiling_pct");

	if (search->error)
		return NULL;
	if (!edge.fails)
		return search->too_many ? "room" : "maximum";
	if (!json_get_bool(edge.fails, "valid"))
		return replay_blames_host(edge.fails) ? "host" : "not_valid";
	return ceiling_pct < search->sweep->floor_pct ? "loader" : "storage";
}

static void search_warn(const struct sweep_search *search)
{
	const struct sweep *sweep = search->sweep;
	struct sweep_bracket edge = search_edge(search, judged_measure(sweep));
	json_object *sides[] = { edge.passes, edge.fails };

	if (search->too_many && !edge.fails)
		warnings_add(search->warnings, "%u accelerators could not be tried: %s",
			     search->too_many, search->no_room.message);
	for (size_t i = 0; i < COUNT_OF(sides) && edge.fails; i++)
		if (json_get_bool(sides[i], "valid") && !json_get_bool(sides[i], "simulated") &&
		    json_get_number(sides[i], "runs.count") < 2 &&
		    fabs(point_pct(sides[i], judged_measure(sweep)) - sweep->floor_pct) <
			    NOISE_POINTS)
			warnings_add(search->warnings,
				     "the run with %u accelerators was within a percentage point "
				     "of the floor, so the count may differ next time; --runs 3 "
				     "uses the mean of three",
				     point_ranks(sides[i]));
}

static void search_write(const struct sweep_search *search, json_object *report)
{
	const struct sweep *sweep = search->sweep;
	struct criterion other = other_measure(sweep);
	struct sweep_bracket edge = search_edge(search, judged_measure(sweep)),
			     other_edge = search_edge(search, other);
	json_object *point = edge.passes ?: edge.fails;
	double drives = fmax((double)json_length(json_get(point, "target.drives")),
			     json_get_number(point, "target.drive_count"));
	uint32_t count = point_ranks(edge.passes);

	json_set(report, "max_accelerators", search->error ? NULL : json_object_new_uint64(count));
	json_set(report, "max_accelerators_at_high_end",
		 search->error
			 ? NULL
			 : json_object_new_uint64(point_ranks(
				   search_edge(search, (struct criterion){ sweep->metric, true })
					   .passes)));
	json_set_count(report, "accelerator_group", search->group);
	json_set_text(report, "limited_by", search_limit(search, edge));
	json_set_number(report, "floor_pct", sweep->floor_pct);
	json_set_text(report, "metric", metric_names[sweep->metric]);
	json_set_text(report, "other_metric", metric_names[other.metric]);
	json_set(report, "other_max_accelerators",
		 search->error ? NULL : json_object_new_uint64(point_ranks(other_edge.passes)));
	json_set_bool(report, "other_lower_bound", !json_get_bool(other_edge.fails, "valid"));
	json_set_number(report, "accelerators_per_drive",
			drives && !search->error ? (double)count / drives : NAN);
	json_set_bool(report, "simulated", json_get_bool(point, "simulated"));
	json_set_text(report, "error", search->error);
	json_set(report, "points", json_object_get(search->points));
}

int sweep_run(const struct sweep *sweep, json_object *report, struct warnings *warnings,
	      struct error *err)
{
	AUTO_JSON json_object *points = json_object_new_array();
	uint32_t group = sweep->group ?: 1;
	struct sweep_search search = { sweep, points, warnings, group,
				       (sweep->most ?: VARY_MAX_RANKS) / group * group };
	int rc = points ? search_run(&search, judged_measure(sweep), err) : fail_memory(err);
	uint32_t count = point_ranks(search_edge(&search, judged_measure(sweep)).passes);

	/* The other counts are for comparison, and not worth a search far beyond the first. */
	search.most = min(search.most, 2 * (count + group));
	rc = rc ?: search_run(&search, other_measure(sweep), err) ?: search_run(&search, (struct criterion){ sweep->metric, true }, err);
	if (rc)
		return rc;
	search_warn(&search);
	search_write(&search, report);
	return 0;
}
