/* Drives with a bandwidth, a rate limit, a burst and a latency, side by side as in RAID 0. */
#include "stripe.h"

#include <stdlib.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

#define FRACTION_BITS 48
/* mdadm's default. */
#define CHUNK_BYTES (512 * KIB)

static fine_time fine_of(int64_t ns)
{
	return (fine_time)ns << FRACTION_BITS;
}

static fine_time fine_period(uint64_t per_s)
{
	return per_s ? fine_of(NS_PER_S) / per_s : 0;
}

/* A burst raises the rate of requests as it does that of bytes. */
static struct speed speed_in_burst(struct speed steady, struct sim_burst burst)
{
	fine_time byte_time = fine_period(burst.bytes_per_s);

	if (!burst.ns || byte_time > steady.byte_time)
		return steady;
	if (!byte_time)
		return (struct speed){ 0 };
	return (struct speed){ byte_time, (fine_time)((double)steady.op_time * (double)byte_time /
						      (double)steady.byte_time) };
}

static fine_time speed_turn(struct speed speed, uint64_t bytes)
{
	return max(bytes * speed.byte_time, speed.op_time);
}

bool stripe_init(struct stripe *stripe, const struct sim_model *model,
		 struct drive_counters *counters)
{
	*stripe = (struct stripe){
		.model = model,
		.counters = counters,
		.request_byte_time = fine_period(model->request_bytes_per_s),
		.clocks = calloc(model->drives, sizeof(*stripe->clocks)),
	};
	for (int writes = 0; writes < 2; writes++) {
		stripe->steady[writes] = (struct speed){
			fine_period(writes ? model->write_bytes_per_s : model->read_bytes_per_s),
			fine_period(model->ops_per_s)
		};
		stripe->peak[writes] =
			speed_in_burst(stripe->steady[writes], model->bursts[writes]);
	}
	return stripe->clocks;
}

static fine_time stripe_take_turn(const struct stripe *stripe, fine_time *free_at, fine_time turn)
{
	*free_at = min(max(*free_at, fine_of(stripe->now_ns)) + turn, fine_of(SIM_HORIZON_NS));
	return *free_at;
}

static fine_time stripe_credit(const struct stripe *stripe, bool writes)
{
	return fine_of(min(max(stripe->model->bursts[writes].ns, 0L), SIM_HORIZON_NS));
}

static int64_t stripe_serve(struct stripe *stripe, struct drive_clocks *clocks, uint64_t bytes,
			    bool writes)
{
	const struct sim_model *model = stripe->model;
	struct drive_counters *counters = stripe->counters;
	int64_t done_ns, *sum_ns = writes ? &counters->write_ns : &counters->read_ns;
	fine_time turn = speed_turn(stripe->peak[writes], bytes);
	fine_time end = stripe_take_turn(
		stripe, &clocks->all, writes ? turn - turn / 100 * model->write_overlap_pct : turn);

	if (model->bursts[writes].ns > 0) {
		fine_time steady = stripe_take_turn(stripe, &clocks->steady[writes],
						    speed_turn(stripe->steady[writes], bytes));

		end = max(end, steady - min(steady, stripe_credit(stripe, writes)));
	}
	if (writes)
		end = max(end, stripe_take_turn(stripe, &clocks->writes, turn));
	else
		end = min(end + bytes * stripe->request_byte_time, fine_of(SIM_HORIZON_NS));
	done_ns = (int64_t)((end + fine_of(1) / 2) >> FRACTION_BITS);
	done_ns = min(
		done_ns + min(writes ? model->write_latency_ns : model->latency_ns, SIM_HORIZON_NS),
		SIM_HORIZON_NS);
	done_ns = max(done_ns, stripe->now_ns);
	*(writes ? &counters->write_ops : &counters->read_ops) += 1;
	*(writes ? &counters->write_bytes : &counters->read_bytes) += bytes;
	*sum_ns = min(*sum_ns + (done_ns - stripe->now_ns), 2 * SIM_HORIZON_NS);
	return done_ns;
}

int64_t stripe_submit(struct stripe *stripe, struct transfer transfer)
{
	const struct sim_model *model = stripe->model;
	int64_t done_ns = stripe->now_ns;

	while (transfer.bytes) {
		uint64_t bytes = min(transfer.bytes, model->request_bytes), drive = 0;

		if (model->drives > 1) {
			/* Files begin on any drive. */
			drive = (mix64(transfer.file) + transfer.offset / CHUNK_BYTES) %
				model->drives;
			bytes = min(bytes, CHUNK_BYTES - transfer.offset % CHUNK_BYTES);
		}
		done_ns = max(done_ns,
			      stripe_serve(stripe, &stripe->clocks[drive], bytes, transfer.writes));
		transfer.offset += bytes;
		transfer.bytes -= bytes;
	}
	return done_ns;
}

void stripe_drain(struct stripe *stripe)
{
	for (uint64_t i = 0; i < stripe->model->drives; i++) {
		struct drive_clocks *clocks = &stripe->clocks[i];

		clocks->all = clocks->writes = 0;
		/* No time passes, so what was spent of a burst stays spent. */
		for (int writes = 0; writes < 2; writes++)
			clocks->steady[writes] =
				min(clocks->steady[writes],
				    fine_of(stripe->now_ns) + stripe_credit(stripe, writes));
	}
}

void stripe_free(struct stripe *stripe)
{
	free(stripe->clocks);
}
