/* Gathers the forms' figures into ranges, and names what was assumed. */
#include "range.h"

const char *const range_keys[] = { "sustained_range_pct", "mlperf_range_pct" };

/* With a batch of prefetch, a step takes the longer of its compute and its loading, not their sum.
 */
static double overlapped_pct(double pct)
{
	return pct >= 50 ? 100 : 100 * pct / (100 - pct);
}

/* A drive that keeps the job waiting may be at its limit, and take longer by all unseen reads. */
static double unseen_reads_pct(const struct measurement *form, enum metric metric)
{
	double pct = tally_pct(&form->tally, metric);
	double least_pct = pct / (1 + form->workload->unseen_share);
	double stalled = tally_sustained_pct(&form->tally, TIMELINE_PERFECT) -
			 tally_sustained_pct(&form->tally, TIMELINE_REAL);

	return stalled > BALANCE_POINTS && pct - least_pct > BALANCE_POINTS ? least_pct : NAN;
}

/* I/O that the timed steps were spared lowers the ranges only where it bends the judged metric. */
void ranges_add(struct ranges *ranges, const struct measurement *form)
{
	const struct tally *tally = &form->tally;
	enum metric judged = form->settings->metric;
	bool spared = tally_was_spared(tally, judged);

	if (!workload_trains(form->workload))
		return;
	for (int metric = 0; metric < METRICS; metric++) {
		double pct = tally_pct(tally, metric);
		double greatest_pct = tally_greatest_pct(tally, metric);

		ranges->least_pct[metric] = fmin(
			ranges->least_pct[metric],
			spared || metric == METRIC_SUSTAINED ? tally_fair_pct(tally, metric) : pct);
		ranges->least_pct[metric] =
			fmin(ranges->least_pct[metric], unseen_reads_pct(form, metric));
		ranges->greatest_pct[metric] =
			fmax(ranges->greatest_pct[metric], form->workload->prefetch_unseen
								   ? overlapped_pct(greatest_pct)
								   : greatest_pct);
	}
	if (spared)
		ranges->timed_share =
			fmin(ranges->timed_share,
			     round(1000 * balance_timed_share(&tally->balance, judged)) / 1000);
}

void range_write(json_object *report, const char *key, double least, double greatest)
{
	json_object *range;

	json_set(report, key, NULL);
	range = isnan(least) ? NULL : json_set_object(report, key);
	json_set_number(range, "least", least);
	json_set_number(range, "greatest", greatest);
}

void ranges_write(const struct ranges *ranges, enum metric judged, json_object *report)
{
	range_write(report, "utilization_range_pct", ranges->least_pct[judged],
		    ranges->greatest_pct[judged]);
	for (int metric = 0; metric < METRICS; metric++)
		range_write(report, range_keys[metric], ranges->least_pct[metric],
			    ranges->greatest_pct[metric]);
}

static void assumption_write(const struct assumption *assumption, json_object *list)
{
	json_object *member = json_set_object(list, NULL);
	const double *values = assumption->values;

	json_set_text(member, "quantity", assumption->quantity);
	json_set_number(member, "least", fmin(values[BOUND_LEAST], values[BOUND_GREATEST]));
	json_set_number(member, "greatest", fmax(values[BOUND_LEAST], values[BOUND_GREATEST]));
	json_set_number(member, "used", values[BOUND_USED]);
	json_set_text(member, "remedy", assumption->remedy);
}

void assumptions_write(const struct workload *workload, double timed_share, json_object *report)
{
	const struct assumptions *assumptions = workload->assumptions;
	json_object *list = json_set_list(report, "assumptions");

	for (size_t i = 0; assumptions && i < assumptions->count; i++)
		if (!assumptions->list[i].settled)
			assumption_write(&assumptions->list[i], list);
	if (workload->prefetch_unseen)
		assumption_write(&(struct assumption){ "prefetch_batches",
						       { 0, 0, 1 },
						       "give the job's --workers and --prefetch" },
				 list);
	if (workload->unseen_share > BALANCE_POINTS / 100)
		assumption_write(
			&(struct assumption){ "unseen_read_share",
					      { 0, 0, round(1000 * workload->unseen_share) / 1000 },
					      "capture the job from its start" },
			list);
	if (!isnan(timed_share))
		assumption_write(&(struct assumption){ "timed_read_share",
						       { timed_share, timed_share, 1 },
						       LONGER_EPOCHS },
				 list);
}
