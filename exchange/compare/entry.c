/* Takes from each kind of result its figures, and the score that it is ranked by. */
#include "entry.h"

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/units.h"
#include "conditions.h"
#include "dlio.h"

#define TEXT_MOST_BYTES 300
#define WORD_MOST_BYTES 40
#define MODEL_MOST_BYTES 120
#define MOST_WARNINGS 4
/* The least gap that is no tie, as a share of the score: always, and for one run on a real drive.
 */
#define LEAST_GAP 0.005
#define LEAST_GAP_OF_ONE_RUN 0.02

struct score {
	const char *measure;
	double value, low, high; /* its range over the runs; `high` is infinite for a lower bound */
	double noise;		 /* a gap no wider than this is a tie too */
	double work_per_s;	 /* in any unit: a job's time is its inverse */
};

static bool text_is(json_object *object, const char *path, const char *text)
{
	return !strcasecmp(json_get_text(object, path) ?: "", text);
}

static const char *judged_key(json_object *run)
{
	return text_is(run, "metric", "mlperf") ? "utilization_pct" : "sustained_utilization_pct";
}

/* An end of the judged figure's range. A result that has none shows all. */
static double range_end_pct(json_object *run, const char *end)
{
	json_object *range = json_get(run, "utilization_range_pct");

	return range ? value_figure(range, end) : value_figure(run, judged_key(run));
}

/* What takes a figure of the run down to the range's low end. */
static double low_end_share(json_object *run)
{
	return fmin(range_end_pct(run, "least") / value_figure(run, judged_key(run)), 1);
}

static void entry_take_range(json_object *entry, json_object *run)
{
	json_object *range;

	json_set(entry, "utilization_range_pct", NULL);
	range = isnan(range_end_pct(run, "least"))
			? NULL
			: json_set_object(entry, "utilization_range_pct");
	json_set_number(range, "least", range_end_pct(run, "least"));
	json_set_number(range, "greatest", range_end_pct(run, "greatest"));
}

static void entry_take_figures(json_object *entry, json_object *run)
{
	static const struct {
		const char *key, *path;
	} figures[] = {
		{ "accelerators", "accelerators" },
		{ "overall_utilization_pct", "overall_utilization_pct" },
		{ "read_bytes_per_s", "read_bytes_per_s" },
		{ "samples_per_s", "samples_per_s" },
		{ "mean_read_latency_s", "read_latency_s.mean" },
		{ "p99_read_latency_s", "read_latency_s.p99" },
		{ "checkpoint_s", "checkpoints.mean_duration_s" },
		{ "runs", "runs.count" },
	};

	json_set_number(entry, "utilization_pct", value_figure(run, judged_key(run)));
	entry_take_range(entry, run);
	for (size_t i = 0; i < COUNT_OF(figures); i++)
		json_set_number(entry, figures[i].key, value_figure(run, figures[i].path));
}

/* Lends a score the spread that the runs had in one of their figures. */
static struct score score_with_spread(const char *measure, double value, json_object *run,
				      const char *key)
{
	json_object *spread = json_get(json_get(run, "runs"), key);
	double scale = value / value_figure(spread, "mean");
	double low = fmin(value_figure(spread, "min") * scale, value);
	double high = isfinite(scale) ? fmax(value_figure(spread, "max") * scale, value) : value;
	bool known = value_figure(run, "runs.count") > 1 || text_is(run, "target.kind", "sim");

	return (struct score){ measure,
			       value,
			       low,
			       high,
			       fmax(high - low, value * (known ? LEAST_GAP : LEAST_GAP_OF_ONE_RUN)),
			       value };
}

static double run_work_per_s(json_object *run)
{
	return value_figure(run, "accelerators") * value_figure(run, "overall_utilization_pct") *
	       low_end_share(run);
}

/* False unless the run is of checkpoints alone. */
static bool take_checkpoints(json_object *entry, json_object *run, struct score *score)
{
	double write = value_figure(run, "checkpoints.write_bytes_per_s");
	double read = value_figure(run, "checkpoints.read_bytes_per_s");

	if (!json_get(run, "checkpoints.bytes_each"))
		return false;
	json_set_number(entry, "write_bytes_per_s", write);
	json_set_number(entry, "read_bytes_per_s", read);
	*score = score_with_spread("throughput", isnan(write) ? read : write, run,
				   "read_bytes_per_s");
	return true;
}

/* Each submitter takes as many accelerators as will pass, and MLPerf lists them by throughput. */
static json_object *take_dlio(json_object *entry, json_object *run, struct score *score)
{
	entry_take_figures(entry, run);
	json_set(entry, "passed", json_object_get(json_get(run, "passed")));
	if (!take_checkpoints(entry, run, score))
		*score = score_with_spread("throughput", value_figure(run, "read_bytes_per_s"),
					   NULL, "");
	return run;
}

static json_object *take_replay(json_object *entry, json_object *run, struct score *score)
{
	const char *key = judged_key(run);
	double pct = range_end_pct(run, "least"), floor_pct = value_figure(run, "floor_pct");
	bool valid = json_get_bool(run, "valid");

	entry_take_figures(entry, run);
	if (take_checkpoints(entry, run, score))
		return run;
	if (text_is(run, "settings.pace", "recorded") || text_is(run, "settings.pace", "max")) {
		double written = value_figure(run, "requested_write_bytes") /
				 value_figure(run, "duration_s");

		*score = score_with_spread("throughput",
					   value_figure(run, "read_bytes_per_s") +
						   (isfinite(written) ? written : 0),
					   run, "read_bytes_per_s");
		return run;
	}
	/* The judged utilization leaves checkpoints out, and drives differ most in those. */
	if (value_figure(run, "checkpoints.count") > 0)
		*score = score_with_spread("overall_utilization",
					   value_figure(run, "overall_utilization_pct") *
						   low_end_share(run),
					   run, key);
	else
		*score = score_with_spread("utilization", pct, run, key);
	score->work_per_s = run_work_per_s(run);
	if (!(valid && pct < floor_pct && range_end_pct(run, "greatest") >= floor_pct))
		json_set_bool(entry, "passed", valid && pct >= floor_pct);
	return run;
}

static json_object *sweep_point(json_object *points, double count)
{
	for (size_t i = 0; i < json_length(points); i++)
		if (value_figure(list_item(points, i), "accelerators") == count)
			return list_item(points, i);
	return NULL;
}

static double point_bound_pct(json_object *point, const char *bound)
{
	return value_figure(json_get(json_get(point, "runs"), judged_key(point)), bound) *
	       low_end_share(point);
}

static json_object *take_sweep(json_object *entry, json_object *sweep, struct score *score)
{
	double count = value_figure(sweep, "max_accelerators");
	double floor_pct = value_figure(sweep, "floor_pct");
	json_object *points = json_get(sweep, "points");
	json_object *last = sweep_point(points, count), *next = sweep_point(points, count + 1);
	bool bounded =
		text_is(sweep, "limited_by", "storage") || text_is(sweep, "limited_by", "loader");

	entry_take_figures(entry, last);
	json_set_number(entry, "accelerators", count);
	value_set_text(entry, "limited_by", json_get_text(sweep, "limited_by"), WORD_MOST_BYTES);
	/* Where a point's runs fell on both sides of the floor, the edge could be one further. */
	*score = (struct score){
		"accelerators",
		count,
		count - (point_bound_pct(last, "min") < floor_pct),
		bounded ? count + (point_bound_pct(next, "max") >= floor_pct) : INFINITY,
		.work_per_s = count == 0 ? 0 : run_work_per_s(last),
	};
	return last ?: count > 0 ? NULL : list_item(points, 0);
}

static double qualify_best(json_object *tests, const char *name)
{
	double best = NAN;

	for (size_t i = 0; i < json_length(tests); i++)
		if (text_is(list_item(tests, i), "test", name))
			best = fmax(best, value_figure(list_item(tests, i), "bytes_per_s"));
	return best;
}

static json_object *take_qualify(json_object *entry, json_object *result, struct score *score)
{
	json_object *tests = json_get(result, "tests");
	double read = qualify_best(tests, "read");

	entry_take_figures(entry, NULL);
	json_set_number(entry, "read_bytes_per_s", read);
	json_set_number(entry, "write_bytes_per_s", qualify_best(tests, "write"));
	json_set_number(entry, "good_grades", value_figure(result, "grades.good"));
	json_set_number(entry, "poor_grades", value_figure(result, "grades.poor"));
	json_set_bool(entry, "passed",
		      json_get_bool(result, "valid") && json_get_bool(result, "passed"));
	*score = score_with_spread("throughput", read, NULL, "");
	return result;
}

static const struct result_kind {
	const char *name;
	const char *key; /* that only this kind has */
	/* Gives the run that stands for the result. */
	json_object *(*take)(json_object *entry, json_object *result, struct score *score);
} kinds[] = {
	{ "sweep", "max_accelerators", take_sweep },
	{ "replay", "sustained_utilization_pct", take_replay },
	{ "qualify", "grades", take_qualify },
}, dlio_kind = { "dlio", NULL, take_dlio };

static const char *list_text(json_object *list, size_t index)
{
	return json_get_text(list_item(list, index), "");
}

/* A profile's keys fill lines, so such a model is given by its main limits. */
static void entry_take_target(json_object *entry, json_object *target)
{
	const char *path = json_get_text(target, "path");
	double bytes_per_s = value_figure(target, "bandwidth_bytes_per_s");
	char words[128];

	if (path && strlen(path) > MODEL_MOST_BYTES && bytes_per_s > 0) {
		snprintf(words, sizeof(words), "a model that reads %.3g GB/s, with a latency of %s",
			 bytes_per_s / 1e9, units_time(value_figure(target, "latency_s")).text);
		path = words;
	}
	value_set_text(entry, "target", path, TEXT_MOST_BYTES);
}

static void entry_take_state(json_object *entry, json_object *result, json_object *run)
{
	json_object *from = json_get(result, "warnings"), *warnings;
	const char *error = json_get_text(result, "error");
	const char *why_not_valid = list_text(json_get(run, "not_valid_because"), 0);
	bool valid = json_get_bool(run, "valid") && !error;

	json_set_bool(entry, "valid", valid);
	value_set_text(entry, "not_valid_because",
		       valid ? NULL : why_not_valid ?: error ?: "it does not say that it is valid",
		       TEXT_MOST_BYTES);
	entry_take_target(entry, json_get(run, "target"));
	value_set_text(entry, "workload_name", json_get_text(run, "workload_name"),
		       TEXT_MOST_BYTES);
	value_set_text(entry, "drive",
		       json_get_text(list_item(json_get(run, "target.drives"), 0), "model"),
		       WORD_MOST_BYTES);
	warnings = json_set_list(entry, "warnings");
	for (size_t i = 0; valid && i < MOST_WARNINGS && list_text(from, i); i++)
		value_set_text(warnings, NULL, list_text(from, i), TEXT_MOST_BYTES);
}

/* How full the target was without the sweep's own data, which grows with the count that it found.
 */
static double sweep_fill_pct(json_object *points)
{
	double least_pct = NAN, asked_pct = NAN;

	for (size_t i = 0; i < json_length(points); i++) {
		json_object *point = list_item(points, i);
		double own_pct = 100 * value_figure(point, "data_set.bytes") /
				 value_figure(point, "target.capacity_bytes");

		least_pct = fmin(least_pct, value_figure(point, "target.fill_pct") -
						    (isfinite(own_pct) ? own_pct : 0));
		asked_pct = fmax(asked_pct, value_figure(point, "target.requested_fill_pct"));
	}
	return isnan(least_pct) ? NAN : fmax(least_pct, fmax(asked_pct, 0));
}

static int entry_take(json_object *entry, json_object *result, const struct result_kind *kind,
		      const char *file, struct error *err)
{
	static const char *const null_keys[] = { "passed",	"limited_by",  "write_bytes_per_s",
						 "good_grades", "poor_grades", "rank",
						 "headroom",	"baseline" };
	json_object *run, *member;
	struct score score;

	json_set_text(entry, "kind", kind->name);
	for (size_t i = 0; i < COUNT_OF(null_keys); i++)
		json_set(entry, null_keys[i], NULL);
	run = kind->take(entry, result, &score);
	entry_take_state(entry, result, run);
	if ((!run && !json_get_text(result, "error")) ||
	    (json_get_bool(entry, "valid") && !(score.value <= MOST_FIGURE)))
		return fail(err, EINVAL,
			    "%s lacks the figures of a %s result, or they are not numbers; save it "
			    "again with --json",
			    file, kind->name);
	json_set_bool(entry, "lower_bound", isinf(score.high));
	member = json_set_object(entry, "score");
	json_set_text(member, "measure", score.measure);
	json_set_number(member, "value", score.value);
	json_set_number(member, "min", score.low);
	json_set_number(member, "max", score.high);
	json_set_number(member, "noise", score.noise);
	json_set_number(member, "work_per_s", score.work_per_s);
	conditions_take(json_set_object(entry, "conditions"), run, kind->name);
	if (kind->take == take_sweep)
		json_set_number(json_get(entry, "conditions"), "fill_pct",
				sweep_fill_pct(json_get(result, "points")));
	return 0;
}

int entry_fill(json_object *entry, json_object *result, const char *file, struct error *err)
{
	if (json_get_number(result, "schema") > 1)
		return fail(err, ENOTSUP,
			    "%s has a newer schema than 1; compare it with the traintrace that "
			    "wrote it",
			    file);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (json_object_object_get_ex(result, kinds[i].key, NULL))
			return entry_take(entry, result, &kinds[i], file, err);
	if (dlio_is_summary(result)) {
		AUTO_JSON json_object *run = json_object_new_object();

		return dlio_restate(result, run, file, err)
			       ?: entry_take(entry, run, &dlio_kind, file, err);
	}
	return fail(err, EINVAL,
		    "%s is not a result of replay, sweep or qualify, or DLIO's summary.json; save "
		    "a result with --json",
		    file);
}
