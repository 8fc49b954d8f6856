/* Decides where on the merged clock each input lies. */
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/units.h"
#include "part.h"

/* The ranks of one job step at one pace, though two windows of it may differ somewhat. */
#define MOST_PERIOD_RATIO 1.5
#define MOST_ODD_STEPS 2
#define NOT_ONE_JOB ", so they are not of one job; --wall-clock joins them all the same"

static bool part_attached(const struct merge_input *part)
{
	return json_get_bool(part->header, "capture.attached");
}

static bool part_is_whole_run(const struct merge_input *part)
{
	return !part_attached(part) && part->status.complete &&
	       strcmp(json_get_text(part->header, "capture_end.cause") ?: "", "job") == 0;
}

static int parts_check_steps(const struct merge_input *reference, const struct merge_input *part,
			     bool overlap, struct error *err)
{
	double theirs = (double)reference->period_ns, ours = (double)part->period_ns;
	int64_t more = (int64_t)reference->ends.ns.count - (int64_t)part->ends.ns.count;

	if (!theirs || !ours)
		return 0;
	if (fmax(theirs, ours) > MOST_PERIOD_RATIO * fmin(theirs, ours))
		return fail(err, EINVAL, "%s takes %s per step and %s takes %s" NOT_ONE_JOB,
			    reference->path, units_time(theirs / 1e9).text, part->path,
			    units_time(ours / 1e9).text);
	if (!overlap && part_is_whole_run(reference) && part_is_whole_run(part) &&
	    llabs(more) > MOST_ODD_STEPS)
		return fail(err, EINVAL,
			    "%s and %s ran at different times, for %zu and %zu steps" NOT_ONE_JOB,
			    reference->path, part->path, reference->ends.ns.count,
			    part->ends.ns.count);
	return 0;
}

/* What the wall clocks say of an input. */
struct wall {
	bool known, overlaps;
	int64_t offset_ns;
};

static struct wall wall_between(const struct merge_input *reference, const struct merge_input *part)
{
	struct wall wall = { .offset_ns = part->started_unix_ns - reference->started_unix_ns };

	wall.known = part->started_unix_ns && reference->started_unix_ns;
	wall.overlaps = wall.known && wall.offset_ns <= reference->duration_ns &&
			-wall.offset_ns <= part->duration_ns;
	return wall;
}

static void part_warn_of_wall(const struct merge_input *reference, const struct merge_input *part,
			      struct wall wall, struct warnings *warnings)
{
	static const char *const remedies[] = {
		[PLACED_BY_BARRIERS] = "it is aligned by its steps, which look alike",
		[PLACED_BY_STEPS] = "it is aligned by its steps, which do not end together",
		[PLACED_BY_WALL_CLOCK] = "it is aligned by that clock",
		[PLACED_BY_START] = "the two are assumed to start together",
	};

	if (wall.known)
		warnings_add(warnings,
			     "by the wall clocks, %s started %s %s %s, and they do not overlap: "
			     "either a clock is wrong or they are not of one run; %s",
			     part->path, units_time(fabs((double)wall.offset_ns) / 1e9).text,
			     wall.offset_ns < 0 ? "before" : "after", reference->path,
			     remedies[part->placing]);
	else
		warnings_add(warnings, "no wall clock ties %s to %s; %s", part->path,
			     reference->path, remedies[part->placing]);
}

static int part_place(struct parts *parts, const struct merge_input *reference,
		      struct merge_input *part, struct warnings *warnings, struct error *err)
{
	struct wall wall = wall_between(reference, part);
	/* Traces of whole runs begin at the same step, whatever the clocks say. */
	bool hinted = wall.overlaps && (part_attached(reference) || part_attached(part));
	int meets = 0;

	if (!parts->job->by_wall_clock) {
		int rc = parts_check_steps(reference, part, wall.overlaps, err);

		if (rc)
			return rc;
		meets = clock_fit_find(&part->fit, &reference->ends, &part->ends,
				       hinted ? &wall.offset_ns : NULL);
	}
	if (meets < 0)
		return fail_memory(err);
	if (meets || (part->fit.steps && !wall.overlaps)) {
		part->placing = meets ? PLACED_BY_BARRIERS : PLACED_BY_STEPS;
	} else {
		bool usable = wall.known && llabs(wall.offset_ns) < TRACE_MAX_NS / 4;

		if (part->fit.steps)
			warnings_add(warnings,
				     "the steps of %s and %s do not end together, as they would at "
				     "a barrier; they are aligned by their wall clocks",
				     reference->path, part->path);
		parts->apart |= part->fit.steps > 0;
		part->placing = usable ? PLACED_BY_WALL_CLOCK : PLACED_BY_START;
		part->fit = (struct clock_fit){ .offset_ns = usable ? wall.offset_ns : 0 };
	}
	if (meets && wall.known)
		part->clock_ahead_ns = (double)wall.offset_ns - (double)part->fit.offset_ns;
	if (!wall.overlaps && !(meets && part->fit.lag_shown)) {
		parts->apart = true;
		part_warn_of_wall(reference, part, wall, warnings);
	}
	return 0;
}

int parts_align(struct parts *parts, struct warnings *warnings, struct error *err)
{
	struct merge_input *reference = parts->items;
	int64_t earliest_ns = 0;

	for (size_t i = 0; i < parts->count; i++)
		parts->items[i].ends.whole_run = part_is_whole_run(&parts->items[i]);
	/* A host that only launches the job, or serves it, has no steps to go by. */
	for (size_t i = 0; i < parts->count && !reference->period_ns; i++)
		reference = parts->items[i].period_ns ? &parts->items[i] : reference;
	for (struct merge_input *part = parts->items; part < parts->items + parts->count; part++) {
		int rc;

		part->clock_ahead_ns = NAN;
		rc = part == reference ? 0 : part_place(parts, reference, part, warnings, err);
		if (rc)
			return rc;
		if (reference->ranks && !part->ranks)
			warnings_add(warnings, "%s shows no steps, so it adds no rank", part->path);
		earliest_ns = min(earliest_ns, part->fit.offset_ns);
	}
	for (size_t i = 0; i < parts->count; i++)
		parts->items[i].fit.offset_ns -= earliest_ns;
	if (reference->started_unix_ns)
		parts->started_unix_ns = max(reference->started_unix_ns + earliest_ns, 0L);
	return 0;
}
