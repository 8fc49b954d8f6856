/* Looks up accelerators in the tables of published step times and throughputs. */
#include "workload/accelerator.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/vector.h"
#include "format/accelerator_type.h"

#define USUAL_ACCELERATOR "h100"

static const struct profile profiles[] = {
#include "accelerators.inc"
};

/* A published throughput, and that of the usual accelerator in the same benchmark. */
static const struct published_speed {
	const char *workload, *accelerator;
	double speed, usual_speed;
} speeds[] = {
#include "speeds.inc"
};

const struct profile *profile_at(size_t row)
{
	return row < COUNT_OF(profiles) ? &profiles[row] : NULL;
}

const struct profile *profile_find(const char *workload, const char *accelerator)
{
	for (size_t i = 0; i < COUNT_OF(profiles); i++)
		if ((!workload || !strcasecmp(workload, profiles[i].workload)) &&
		    (!accelerator || !strcasecmp(accelerator, profiles[i].accelerator)))
			return &profiles[i];
	return NULL;
}

const struct profile *profile_timed(const char *workload, double step_s)
{
	for (size_t i = 0; i < COUNT_OF(profiles); i++)
		if (!strcasecmp(workload, profiles[i].workload) && step_s == profiles[i].step_s)
			return &profiles[i];
	return NULL;
}

int profile_choose(const struct profile **profile, const char *workload, const char *accelerator,
		   struct error *err)
{
	char known[256] = "";
	size_t length = 0;

	*profile = profile_find(workload, accelerator ?: USUAL_ACCELERATOR)
			   ?: profile_find(workload, accelerator);
	if (*profile)
		return 0;
	for (size_t i = 0; i < COUNT_OF(profiles) && length < sizeof(known); i++)
		if (!strcasecmp(workload, profiles[i].workload))
			length += snprintf(known + length, sizeof(known) - length, "%s%s",
					   length ? ", " : "", profiles[i].accelerator);
	return fail(err, EINVAL,
		    "%s has no published time on the %s; the known accelerators are %s, or give "
		    "--set computation_time=SECONDS",
		    workload, accelerator, known);
}

static bool accelerator_is_type(const char *name)
{
	return accelerator_type_of(name) && !strcasecmp(accelerator_type_of(name), name);
}

const char *accelerator_at(size_t place)
{
	for (const char *const *type = accelerator_types; *type; type++)
		if (!place--)
			return *type;
	for (const struct profile *row = profiles; row < profiles + COUNT_OF(profiles); row++)
		if (!accelerator_is_type(row->accelerator) &&
		    profile_find(NULL, row->accelerator) == row && !place--)
			return row->accelerator;
	return NULL;
}

static const char *workload_at(size_t place)
{
	for (const struct profile *row = profiles; row < profiles + COUNT_OF(profiles); row++)
		if (profile_find(row->workload, NULL) == row && !place--)
			return row->workload;
	return NULL;
}

static int name_check(const char *name, const char *kind, const char *(*name_at)(size_t place),
		      struct error *err)
{
	char known[512] = "";
	size_t length = 0;

	for (size_t i = 0; name_at(i); i++)
		if (!strcasecmp(name, name_at(i)))
			return 0;
	for (size_t i = 0; name_at(i) && length < sizeof(known); i++)
		length += snprintf(known + length, sizeof(known) - length, "%s%s", i ? ", " : "",
				   name_at(i));
	return fail(err, EINVAL, "unknown %s \"%s\"; the known ones are %s", kind, name, known);
}

int accelerator_check(const char *name, struct error *err)
{
	return name_check(name, "accelerator", accelerator_at, err);
}

int accelerator_check_workload(const char *name, struct error *err)
{
	return name_check(name, "workload", workload_at, err);
}

static int compare_doubles(const void *a, const void *b)
{
	return ORDER(*(const double *)a, *(const double *)b);
}

/* How much faster one accelerator is than another, over several workloads. Zeroed is unknown. */
struct ratio {
	double median, least, greatest;
	bool estimated;
};

static struct ratio ratio_among(double *ratios, size_t count, bool estimated)
{
	if (!count)
		return (struct ratio){ 0 };
	qsort(ratios, count, sizeof(*ratios), compare_doubles);
	/* Geometric, so that the way back is the inverse. */
	return (struct ratio){ sqrt(ratios[(count - 1) / 2] * ratios[count / 2]), ratios[0],
			       ratios[count - 1], estimated };
}

/* Over the workloads that both have, of their times a sample. */
static struct ratio ratio_of_steps(const char *from_name, const char *to_name, const char *like)
{
	double ratios[COUNT_OF(profiles)];
	bool estimated = false;
	size_t count = 0;

	for (const struct profile *to = profiles; to < profiles + COUNT_OF(profiles); to++) {
		const struct profile *from = profile_find(to->workload, from_name);

		if (!from || strcmp(to->accelerator, to_name) != 0 ||
		    (like && strcasecmp(like, to->workload) != 0))
			continue;
		ratios[count++] = from->step_s / from->batch / (to->step_s / to->batch);
		estimated |= from->estimated || to->estimated;
	}
	return ratio_among(ratios, count, estimated);
}

static struct ratio ratio_to_usual(const char *name, const char *like)
{
	double ratios[COUNT_OF(speeds)];
	size_t count = 0;

	if (!strcmp(name, USUAL_ACCELERATOR))
		return (struct ratio){ 1, 1, 1 };
	for (const struct published_speed *row = speeds; row < speeds + COUNT_OF(speeds); row++)
		if (!strcmp(row->accelerator, name) && (!like || !strcasecmp(like, row->workload)))
			ratios[count++] = row->speed / row->usual_speed;
	return count ? ratio_among(ratios, count, true)
		     : ratio_of_steps(USUAL_ACCELERATOR, name, like);
}

/* By step times where both have them; else each is set beside the H100. */
static int accelerator_ratio(const char *like, struct compute_scale *scale, struct error *err)
{
	struct ratio ratio = ratio_of_steps(scale->captured_on, scale->accelerator, like);
	struct ratio from = ratio_to_usual(scale->captured_on, like),
		     to = ratio_to_usual(scale->accelerator, like);

	if (!ratio.median && from.median)
		ratio = (struct ratio){ to.median / from.median, to.least / from.greatest,
					to.greatest / from.least, true };
	if (!ratio.median)
		return fail(
			err, ENOENT,
			"no published %s%sstep times compare the %s with the %s; give the factor "
			"with --speedup, or the time with --step-time",
			like ? like : "", like ? " " : "", scale->captured_on, scale->accelerator);
	scale->speedup = ratio.median;
	scale->least_speedup = ratio.least;
	scale->greatest_speedup = ratio.greatest;
	scale->estimated = ratio.estimated;
	return 0;
}

static void copy_lower(char *to, size_t size, const char *from)
{
	snprintf(to, size, "%s", from ? from : "");
	for (; *to; to++)
		*to = (char)tolower((unsigned char)*to);
}

int accelerator_scale(const struct compute_choice *choice, const char *traced_on,
		      struct compute_scale *scale, struct error *err)
{
	const char *from = choice->captured_on ? choice->captured_on : traced_on;
	const struct profile *like = choice->like ? profile_find(choice->like, NULL) : NULL;
	bool given = choice->step_ns || choice->speedup > 0;

	*scale = COMPUTE_AS_CAPTURED;
	if (like)
		scale->floor_pct = like->floor_pct;
	copy_lower(scale->captured_on, sizeof(scale->captured_on), from);
	/* With another compute time and no name for it, it is no longer the captured accelerator.
	 */
	copy_lower(scale->accelerator, sizeof(scale->accelerator),
		   choice->accelerator || given ? choice->accelerator : from);
	if (given) {
		scale->step_ns = choice->step_ns;
		if (choice->speedup > 0)
			scale->speedup = scale->least_speedup = scale->greatest_speedup =
				choice->speedup;
		return 0;
	}
	if (!strcmp(scale->accelerator, scale->captured_on))
		return 0;
	if (!from)
		return fail(
			err, EINVAL,
			"the trace does not say which accelerator the job ran on, so its compute "
			"time cannot be scaled to the %s; name that one with --captured-on, or "
			"give --speedup or --step-time",
			scale->accelerator);
	return accelerator_ratio(choice->like, scale, err);
}
