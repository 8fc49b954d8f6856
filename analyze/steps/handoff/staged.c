/*
 * Finds a trainer's takes where a thread stands between it and the workers. That thread receives
 * each batch at once, and the trainer waits for it on a lock.
 */
#include "../../scan/signs.h"
#include "base/arith.h"
#include "base/clock.h"
#include "loader.h"

/* Between waking and taking a batch, or between two waits for one, the trainer runs this long. */
#define WAKING_NS (600 * NS_PER_US)

struct staged_walk {
	struct epoch *epoch;
	struct sign_walk trainer;
	int64_t last_ns; /* the take before */
};

/* A take that was no later than `by_ns`: with the waits that led up to it, or UNSEEN times. */
static struct take stage_take(struct staged_walk *stage, int64_t ready_ns, int64_t by_ns)
{
	struct take take = { UNSEEN, UNSEEN };
	struct event sign;

	while (sign_walk_next(&stage->trainer, stage->last_ns, by_ns, &sign)) {
		bool for_stage = sign.object == stage->epoch->loader->receiver;
		bool follows = take.taken_ns != UNSEEN && sign.start_ns < take.taken_ns + WAKING_NS;

		if (sign.kind != EVENT_WAIT || sign.flags != WAIT_FUTEX)
			continue;
		/* A long wait times out every few seconds, and begins again. */
		if (!follows && (for_stage || sign.result == -ETIMEDOUT))
			take.asked_ns = sign.start_ns;
		if (follows || for_stage || sign.result == -ETIMEDOUT)
			take.taken_ns = event_end_ns(&sign);
	}
	return take.taken_ns >= ready_ns ? take : (struct take){ UNSEEN, UNSEEN };
}

static struct message stage_receipt(const struct epoch *epoch, uint64_t batch)
{
	int64_t receipt = table_get(&epoch->receipts, batch);

	return receipt == UNSEEN ? (struct message){ .next_ns = UNSEEN }
				 : table_get(&epoch->loader->receipts.list, receipt);
}

/* The stage has a batch from when it comes until the stage turns to the pipe again. */
static void stage_add_work(struct epoch *epoch)
{
	for (uint64_t i = 0;
	     epoch->pass.early_takes + i < epoch->takes.count && i < epoch->pass.batches; i++) {
		struct take take = table_get(&epoch->takes, epoch->pass.early_takes + i);
		struct message receipt = stage_receipt(epoch, i);

		take.stage_ns = max(receipt.next_ns - receipt.start_ns, 0);
		table_set(&epoch->takes, epoch->pass.early_takes + i, take);
	}
}

/* An exhausted worker's order is replaced with no take, which shows as two refills at once. */
static void stage_refills(struct staged_walk *stage, struct spill *spill)
{
	struct epoch *epoch = stage->epoch;

	for (uint64_t i = 0; i < epoch->refills.count; i++) {
		int64_t refill_ns = table_get(&epoch->refills, i);
		struct take take = stage_take(stage, refill_ns - WAKING_NS, refill_ns);
		bool spare = i + epoch->exhaustions.count * (epoch->pass.prefetch + 1) >=
				     epoch->refills.count &&
			     epoch->exhaustions.count && refill_ns < stage->last_ns + WAKING_NS;

		if (spare)
			continue;
		take.host_ns = take.taken_ns == UNSEEN ? 0 : refill_ns - take.taken_ns;
		take.asked_ns = take.asked_ns == UNSEEN ? refill_ns : take.asked_ns;
		stage->last_ns = take.taken_ns = refill_ns;
		table_add(&epoch->takes, spill, take);
	}
}

void takes_find_staged(struct epoch *epoch, const struct census *census)
{
	struct staged_walk stage = { epoch,
				     { &census->threads.items[epoch->loader->trainer] },
				     epoch->pass.start_ns };
	uint64_t lead = (uint64_t)epoch->pass.prefetch * epoch->loader->worker_count;
	uint64_t batches = epoch->pass.batches;
	int64_t ready_ns = 0;

	sign_walk_seek(&stage.trainer, epoch->pass.start_ns);
	stage_refills(&stage, census->spill);
	for (uint64_t i = epoch->pass.began ? epoch->takes.count : batches - min(lead, batches);
	     epoch->pass.drained && i < batches; i++) {
		struct message receipt = stage_receipt(epoch, i);
		struct take take = { UNSEEN, UNSEEN };

		/* A batch that came before an earlier one was at hand. */
		if (receipt.end_ns > ready_ns) {
			ready_ns = receipt.end_ns;
			take = stage_take(&stage, ready_ns,
					  min(receipt.next_ns + WAKING_NS, epoch->pass.end_ns));
		}
		stage.last_ns = max(stage.last_ns, take.taken_ns);
		table_add(&epoch->takes, census->spill, take);
	}
	if (!epoch->pass.began && epoch->pass.drained)
		epoch->pass.early_takes = epoch->takes.count - min(batches, epoch->takes.count);
	stage_add_work(epoch);
}
