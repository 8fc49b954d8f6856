/* Takes a step log that a test wrote through the analysis of its timing. */
#include "timed_job.h"

#include "../../../analyze/record/record.h"
#include "check.h"

void timed_job_open(struct timed_job *job, uint32_t ranks)
{
	struct error err;

	CHECK_OK(spill_open(&job->census.spill, SPILL_CACHE_BYTES, &err), &err);
	REQUIRE(vector_cover(&job->census.threads, ranks + 1UL));
	for (uint32_t id = 1; id <= ranks; id++) {
		job->census.threads.items[id].process = id;
		REQUIRE(log_add_rank(&job->log, id));
	}
}

void timed_job_add_step(struct timed_job *job, uint32_t rank, struct logged_step step)
{
	table_add(&job->log.ranks.items[rank].steps, job->census.spill, step);
}

void timed_job_add_sign(struct timed_job *job, uint32_t rank, struct event event)
{
	event.thread = rank + 1;
	table_add(&job->census.threads.items[rank + 1].signs, job->census.spill, event);
}

void timed_job_measure(struct timed_job *job)
{
	struct error err;

	job->recording = (struct recording){ &job->census, &job->log };
	CHECK_OK(log_settle(&job->log, &job->census, &err), &err);
	CHECK_OK(recording_start(&job->recording, &err), &err);
	CHECK_OK(timing_start(&job->timing, &job->recording, &err), &err);
	CHECK_OK(cadence_measure(&job->cadence, &job->timing, &job->census,
				 &(struct analysis_options){ 0 }, &err),
		 &err);
}

void timed_job_free(struct timed_job *job)
{
	timing_free(&job->timing);
	recording_free(&job->recording);
	log_free(&job->log);
	census_free(&job->census);
	spill_close(job->census.spill);
}
