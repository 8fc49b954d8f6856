/* Takes a step log through the join's stages. */
#include "join.h"

#include "stages.h"

int log_join(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	int rc = 0;

	if (log->ranks.count && !log->shown.own_reads)
		rc = join_workers(evidence, log, err);
	if (!rc && log->ranks.count && log->shown.compute)
		rc = join_samples(evidence, log, err);
	if (rc >= 0 && log->ranks.count)
		rc = join_trainers(evidence, log, rc, err);
	if (rc >= 0 && log->ranks.count)
		rc = join_threads(evidence, log, err);
	if (rc < 0)
		return rc;
	join_collations(evidence->census, log);
	return log_settle(log, evidence->census, err);
}
