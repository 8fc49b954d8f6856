/* Sums up the ranks at a barrier. */
#include "barrier.h"

void barrier_merge(void *sum, const void *part)
{
	struct barrier *all = sum;
	const struct barrier *some = part;

	all->met = moment_later(all->met, some->met);
	all->written = moment_later(all->written, some->written);
	for (int t = 0; t < TIMELINES; t++) {
		all->outcome.compute_ns[t] += some->outcome.compute_ns[t];
		all->outcome.starved_ns[t] += some->outcome.starved_ns[t];
	}
	all->outcome.bytes += some->outcome.bytes;
	all->outcome.samples += some->outcome.samples;
	all->outcome.samples_known &= some->outcome.samples_known;
	all->outcome.restores |= some->outcome.restores;
	all->outcome.beside_save |= some->outcome.beside_save;
	all->outcome.spared_save |= some->outcome.spared_save;
	all->snapshot_ns = max(all->snapshot_ns, some->snapshot_ns);
	all->saves |= some->saves;
	all->holds |= some->holds;
	all->left |= some->left;
}

void barrier_add(struct barrier *barrier, struct moment free, struct moment begun,
		 struct moment compute)
{
	barrier->met = moment_later(barrier->met, moment_plus(begun, compute));
	for (int t = 0; t < TIMELINES; t++) {
		barrier->outcome.compute_ns[t] += (double)compute.on[t];
		barrier->outcome.starved_ns[t] += (double)(begun.on[t] - free.on[t]);
	}
}

void barrier_tally(const struct barrier *barrier, uint32_t ranks, struct moment span,
		   struct tally *tally)
{
	struct step_outcome outcome = barrier->outcome;

	outcome.span = span;
	for (int t = 0; t < TIMELINES; t++) {
		outcome.compute_ns[t] /= ranks;
		outcome.starved_ns[t] /= ranks;
	}
	tally_step(tally, &outcome);
}
