/*
 * Finds when the trainer took each batch. It orders another at that very moment, so each refill is
 * a take; the epoch's last batches have no refill, and show only where the trainer read for them.
 */
#include "base/arith.h"
#include "loader.h"

struct take_walk {
	struct epoch *epoch;
	struct spill *spill;
	uint64_t receipt;     /* the next that the trainer reads */
	struct take fetch;    /* under way */
	int64_t blocked_ns;   /* within it */
	int64_t handled_ns;   /* its last receipt */
	int64_t remainder_ns; /* usually, from there to the take */
};

static struct message walk_peek(const struct take_walk *walk)
{
	return table_get(&walk->epoch->loader->receipts.list, walk->receipt);
}

static void walk_receive(struct take_walk *walk)
{
	struct message receipt = walk_peek(walk);

	if (walk->fetch.asked_ns == UNSEEN)
		walk->fetch.asked_ns = receipt.wanted_ns;
	dialogue_add(&walk->fetch.dialogue, receipt.dialogue);
	walk->blocked_ns += receipt.blocked_ns;
	walk->handled_ns = receipt.handled_ns;
	walk->receipt++;
}

static void walk_take(struct take_walk *walk, int64_t taken_ns)
{
	struct take *take = &walk->fetch;

	if (take->asked_ns == UNSEEN)
		take->asked_ns = taken_ns;
	take->taken_ns = taken_ns;
	take->host_ns = max(taken_ns - take->asked_ns - walk->blocked_ns, 0);
	table_add(&walk->epoch->takes, walk->spill, *take);
	*take = (struct take){ .asked_ns = UNSEEN };
	walk->blocked_ns = 0;
}

static void walk_refills(struct take_walk *walk)
{
	struct epoch *epoch = walk->epoch;

	for (uint64_t i = 0; i < epoch->refills.count; i++) {
		int64_t refill_ns = table_get(&epoch->refills, i);
		uint64_t before = walk->receipt;

		while (walk->receipt < epoch->end_receipt && walk_peek(walk).end_ns <= refill_ns)
			walk_receive(walk);
		if (walk->receipt > before) {
			/* An exhausted worker's order is replaced too, and the trainer reads on. */
			if (map_find(&epoch->exhaustions, walk->receipt - 1))
				continue;
			walk->remainder_ns = max(refill_ns - walk->handled_ns, 0);
		}
		walk_take(walk, refill_ns);
	}
}

static void walk_last_batches(struct take_walk *walk, uint64_t first)
{
	struct epoch *epoch = walk->epoch;
	uint64_t certain = walk->epoch->takes.count;

	for (uint64_t i = first; i < epoch->pass.batches; i++) {
		int64_t receipt = table_get(&epoch->receipts, i);

		if (receipt == UNSEEN)
			break;
		if ((uint64_t)receipt < walk->receipt && walk->fetch.asked_ns == UNSEEN) {
			walk_take(walk, UNSEEN);
			continue;
		}
		while (walk->receipt <= (uint64_t)receipt)
			walk_receive(walk);
		walk_take(walk, walk->handled_ns + walk->remainder_ns);
		certain = walk->epoch->takes.count;
	}
	/* Where the loop was left early, a batch that was at hand may never have been taken. */
	if (!epoch->pass.drained)
		walk->epoch->takes.count = certain;
}

void takes_find(struct epoch *epoch, const struct census *census)
{
	struct take_walk walk = { epoch, census->spill, epoch->first_receipt, { UNSEEN } };
	uint64_t lead = (uint64_t)epoch->pass.prefetch * epoch->loader->worker_count;
	uint64_t batches = epoch->pass.batches;
	uint64_t refilled;

	walk_refills(&walk);
	refilled = epoch->takes.count;
	if (epoch->pass.began || !epoch->pass.drained) {
		walk_last_batches(&walk, epoch->pass.began ? refilled : batches);
		return;
	}
	/* From mid-epoch to its end: the last take is of the last batch. */
	walk_last_batches(&walk, batches - min(lead, batches));
	epoch->pass.early_takes = epoch->takes.count - min(batches, epoch->takes.count);
}
