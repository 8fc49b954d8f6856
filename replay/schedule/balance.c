/* Estimates how long the timed steps would take with the I/O that they were spared. */
#include "balance.h"

#include <math.h>

void load_merge(struct load *sum, const struct load *part)
{
	sum->period = moment_later(sum->period, part->period);
	sum->io_ns = fmax(sum->io_ns, part->io_ns);
	sum->loaded_ns = fmax(sum->loaded_ns, part->loaded_ns);
	sum->serial_io_ns = fmax(sum->serial_io_ns, part->serial_io_ns);
	sum->step_bytes += part->step_bytes;
	sum->period_step_bytes += part->period_step_bytes;
	sum->all_io_ns += part->all_io_ns;
	sum->timed_io_ns += part->timed_io_ns;
}

/* At most, with so much more of the epoch's I/O in it. */
static double load_period_ns(const struct load *load, double more)
{
	double period_ns = (double)load->period.on[TIMELINE_REAL];

	return period_ns + fmin(more, 1) * (load->loaded_ns - period_ns) +
	       fmax(more - 1, 0) * load->io_ns;
}

/* What that much more I/O adds to a step. A loader that runs ahead hides it until it never rests.
 */
static double load_delay_ns(const struct load *load, double step_ns, double more, double period_ns)
{
	return fmax(more * load->serial_io_ns, fmin(more * load->io_ns, period_ns - step_ns));
}

static double share_missed(double borne, double due)
{
	return due > 0 ? fmax(1 - borne / due, 0) : 0;
}

/*
 * The sustained figure rests on the period, so it misses the bytes that belong to batches outside
 * that. MLPerf's formula misses whatever was read before the first step ended.
 */
void balance_add_epoch(struct balance *balance, const struct load *load, double steps,
		       const double span_ns[METRICS], double unreplayed_share)
{
	const double missed[METRICS] = {
		[METRIC_SUSTAINED] = share_missed(load->period_step_bytes, load->step_bytes),
		[METRIC_MLPERF] =
			share_missed(load->timed_io_ns, load->all_io_ns * steps / (steps + 1)),
	};

	balance->steps += steps;
	balance->due_bytes += steps * load->step_bytes;
	balance->due_io_ns += steps * load->io_ns;
	for (int metric = 0; metric < METRICS; metric++) {
		double step_ns = span_ns[metric] / steps;
		double fair_ns = load_delay_ns(load, step_ns, missed[metric],
					       load_period_ns(load, missed[METRIC_SUSTAINED]));
		double unreplayed_ns = load_delay_ns(load, step_ns, unreplayed_share,
						     load_period_ns(load, unreplayed_share));

		balance->span_ns[metric] += span_ns[metric];
		balance->fair_span_ns[metric] += span_ns[metric] + steps * fair_ns;
		balance->unreplayed_span_ns[metric] += span_ns[metric] + steps * unreplayed_ns;
		balance->missed_io_ns[metric] += missed[metric] * (steps * load->io_ns);
	}
}

/* Workers that rest leave more of a drive to the others, so their own times flatter it. */
void balance_limit_rate(struct balance *balance, double bytes_per_ns, double step_bytes)
{
	balance->due_bytes = fmax(balance->due_bytes, balance->steps * step_bytes);
	balance->drive_ns = bytes_per_ns > 0 ? balance->due_bytes / bytes_per_ns : 0;
	for (int metric = 0; metric < METRICS; metric++)
		balance->fair_span_ns[metric] =
			fmax(balance->fair_span_ns[metric], balance->drive_ns);
}

double balance_timed_share(const struct balance *balance, enum metric metric)
{
	double share =
		balance->due_io_ns > 0 ? 1 - balance->missed_io_ns[metric] / balance->due_io_ns : 1;

	return fmin(share, balance->span_ns[metric] / balance->drive_ns);
}
