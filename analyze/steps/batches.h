/* From the bursts of a trainer that reads for itself to its batches, epochs and steps. */
#pragma once

#include "bursts.h"

/* A batch may follow other reads with no gap: it is the last of them, up to the beat's size. */
struct burst burst_tail(const struct burst *burst, const struct reads *reads,
			const struct beat *beat);
/* Keeps the bursts that are batches: not start-up, evaluation, or one that the trace cuts. */
void batches_pick(struct bursts *batches, const struct bursts *bursts, const struct reads *reads,
		  const struct beat *beat, struct warnings *warnings);
/* Sets `starts_epoch` where the data come round again, and gives how many epochs there are. */
int batches_find_epochs(struct bursts *batches, const struct reads *reads, uint64_t *epochs,
			struct error *err);
/* How long the trainer usually decodes after a sample's last read; 0 if that does not show. */
int64_t batches_decode_ns(const struct bursts *batches, const struct reads *reads);
/* Adds a rank with a step for each batch. */
int batches_plan(struct bursts *batches, const struct reads *reads, const struct beat *beat,
		 struct plan *plan, struct error *err);
/* Whether the trace holds the process's start, and its end. */
bool process_starts(const struct census *census, uint32_t process);
bool process_ends(const struct census *census, uint32_t process);
/* Whether one of so many epochs of a process was seen from start to end. */
bool process_has_whole_epoch(const struct census *census, uint32_t process, uint64_t epochs);

#define SHAPE_OF_TRAINER ((struct workload_rank){ .loader = LOADER_TRAINER, .workers = 1 })
