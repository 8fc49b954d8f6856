/* The stages of the join, and what they share. */
#pragma once

#include "../steps/source.h"

/* Each gives 1 if it found the ranks' batches, else 0, or a negative errno. */

/* The batches of PyTorch's worker processes. */
int join_workers(const struct evidence *evidence, struct step_log *log, struct error *err);
/* Those of workers that marked each sample. */
int join_samples(const struct evidence *evidence, struct step_log *log, struct error *err);
/* The trainers' own reads, beside any of those. */
int join_trainers(const struct evidence *evidence, struct step_log *log, bool has_workers,
		  struct error *err);
/* The reads of all other threads. It finds nothing that the others need to know. */
int join_threads(const struct evidence *evidence, struct step_log *log, struct error *err);
/* Each step's samples, from the tensors that were stacked for it. */
void join_collations(const struct census *census, struct step_log *log);

#define PREFETCH_REMEDY                                                                            \
	"capture the job from its start on a drive that keeps up, or give --prefetch"

/* After a step, this much is the loop's way back to the loader. */
#define LOOP_MOST_NS (2 * NS_PER_MS)

/* Whether a delay between a step's end and the call on the loader is more than the loop's own. */
static inline bool delay_is_aside(int64_t delay_ns, int64_t usual_ns)
{
	return delay_ns > 2 * usual_ns + LOOP_MOST_NS;
}
static inline void span_set_lead(struct span *span, uint32_t lead)
{
	for (int form = 0; form < BOUNDS; form++)
		span->lead[form] = lead;
}
