/* Takes a step log that a test wrote through the analysis of its timing. */
#pragma once

#include "../../../analyze/timing/cadence.h"

struct timed_job {
	struct census census;
	struct step_log log;
	struct recording recording;
	struct timing timing;
	struct cadence cadence;
};

/* Rank R is thread R + 1, in a process of its own. */
void timed_job_open(struct timed_job *job, uint32_t ranks);
void timed_job_add_step(struct timed_job *job, uint32_t rank, struct logged_step step);
/* An event of that rank's trainer. */
void timed_job_add_sign(struct timed_job *job, uint32_t rank, struct event event);
void timed_job_measure(struct timed_job *job);
void timed_job_free(struct timed_job *job);
