/* Reads a host's ranks through, to find the files that they use. */
#include "share.h"

#include "base/arith.h"
#include "base/progress.h"

static int share_mark_part(const struct workload *workload, uint32_t rank, uint64_t step,
			   uint32_t part, uint32_t *next_part, bool *needed, struct error *err)
{
	struct cursor cursor;
	struct op op;
	int rc = workload_open(workload, rank, step, part, &cursor, err);

	while (rc >= 0 && (rc = workload_next(workload, &cursor, &op, err)) > 0)
		if (op.kind != OP_THINK && op.file < workload->files)
			needed[op.file] = true;
	*next_part = cursor.next_part;
	return rc;
}

static int share_mark_chain(const struct workload *workload, uint32_t rank, uint64_t step,
			    uint32_t part, bool *needed, struct error *err)
{
	int rc = 0;

	while (part && !rc)
		rc = share_mark_part(workload, rank, step, part, &part, needed, err);
	return rc;
}

static int share_mark_step(const struct workload *workload, uint32_t rank, uint64_t index,
			   bool *needed, struct error *err)
{
	struct step step;
	int rc = stop_requested ? fail(err, EINTR, "stopped before the replay began")
				: workload_step(workload, rank, index, &step, err);

	if (rc)
		return rc;
	for (uint32_t part = 0, none; part < step.parts && !rc; part++)
		rc = share_mark_part(workload, rank, index, part, &none, needed, err);
	if (!rc && (step.checkpoint || step.background_checkpoint))
		rc = share_mark_chain(workload, rank, index, PART_CHECKPOINT, needed, err);
	if (!rc && !index && workload->restore_bytes)
		rc = share_mark_chain(workload, rank, index, PART_RESTORE, needed, err);
	return rc;
}

int share_find_files(struct share share, const struct workload *workload, bool **out,
		     struct error *err)
{
	uint64_t steps = min(workload->pass_steps ?: workload->steps, workload->steps);
	AUTO_FREE bool *needed = NULL;
	int rc = 0;

	*out = NULL;
	if (share.hosts == 1 || (workload->roams && share.host < workload->ranks))
		return 0;
	needed = calloc(workload->files + 1ULL, sizeof(*needed));
	if (!needed)
		return fail_memory(err);
	for (uint32_t rank = share.host; rank < workload->ranks && !rc; rank += share.hosts)
		for (uint64_t step = 0; step < steps && !rc; step++)
			rc = share_mark_step(workload, rank, step, needed, err);
	/* The first added checkpoint may come after the first pass. */
	for (uint32_t rank = share.host; rank < workload->added_files; rank += share.hosts)
		needed[workload->files - workload->added_files + rank] = true;
	if (!rc)
		*out = take_pointer(&needed);
	return rc;
}
