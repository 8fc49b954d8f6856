/* Anonymizes a trace, and checks that the copy is analyzed as the original was. */
#include "exchange/anonymize.h"

#include <math.h>

#include "agreement.h"
#include "allowed.h"
#include "base/units.h"
#include "exchange/copy.h"
#include "rewrite.h"

static void anonymize_describe(const struct anonymize_job *job, const struct rewrite *rewrite,
			       json_object *report, struct warnings *warnings)
{
	const struct trace_status *status = analysis_status(rewrite->analysis);

	json_set_text(report, "input", "trace");
	json_set_bool(report, "strict", job->strict);
	json_set_bool(report, "keyed", job->key_file);
	json_set_count(report, "events", rewrite->events);
	json_set_count(report, "left_out_events", status->events - rewrite->events);
	json_set_count(report, "lost_events", status->lost_events);
	json_set_bool(report, "complete", status->complete);
	json_set_bool(report, "filtered", job->options.path_count);
	json_set(report, "same_analysis", NULL);
	remains_write(&rewrite->remains, job->strict, job->key_file, report);
	if (rewrite->unlisted_events)
		warnings_add(warnings,
			     "%s events have a kind or a flag that is not on the allow-list and is "
			     "left out, so a replay may differ",
			     units_count((double)rewrite->unlisted_events).text);
	if (!status->complete)
		warnings_add(warnings, "the trace is incomplete, and so is the copy: %s",
			     status->damage);
}

/* NAN without steps. */
static double epoch_steps(json_object *findings)
{
	return json_get_number(findings, "workload.steps") /
	       json_get_number(findings, "workload.epochs");
}

static void anonymize_warn_if_short(json_object *original, struct warnings *warnings)
{
	double steps = epoch_steps(original);

	if (steps < BLUR_LONG_EPOCH_STEPS)
		warnings_add(warnings,
			     "with only %.0f steps per epoch, blurred sizes can change a replay's "
			     "utilization by over 2 points; capture epochs of %d steps or more, or "
			     "give --exact",
			     floor(steps), BLUR_LONG_EPOCH_STEPS);
}

static bool analysis_keeps_a_file(const struct analysis *analysis)
{
	for (uint32_t id = NO_ID; id <= evidence_last_file(analysis); id++)
		if (evidence_of_file(analysis, id).kept)
			return true;
	return false;
}

static struct analysis_options anonymize_options(const struct anonymize_job *job)
{
	struct analysis_options options = job->options;

	/* Only a closed loop's recording finds the data set's folders. */
	options.for_replay = options.pace_given = job->strict;
	return options;
}

/* Leaves the original's findings in `original`. */
static int anonymize_write(const struct anonymize_job *job, json_object *original,
			   json_object *report, struct warnings *warnings, struct error *err)
{
	AUTO(rewrite_free) struct rewrite rewrite = { .strict = job->strict };
	AUTO_JSON json_object *header = json_object_new_object();
	struct analysis_options options = anonymize_options(job);
	struct warnings ignored = { 0 };
	AUTO_FD int fd = job->fd;
	int rc = secret_open(&rewrite.secret, job->key_file, warnings, err);

	if (!rc)
		rc = analysis_open(&rewrite.analysis, job->trace, &options, &ignored, err);
	if (rc)
		return rc;
	if (options.path_count && !analysis_keeps_a_file(rewrite.analysis))
		return fail(err, ENOENT, "no file in the trace is under %s%s", options.paths[0],
			    options.path_count > 1 ? " or the other folders" : "");
	agreement_note(rewrite.analysis, original);
	rewrite.short_epochs = epoch_steps(original) < BLUR_LONG_EPOCH_STEPS;
	rc = allowed_header(&(struct header_request){ rewrite.analysis, &rewrite.secret,
						      &rewrite.places, job->strict },
			    header, warnings, err);
	if (!rc)
		rc = places_survey(&rewrite.places, rewrite.analysis, &rewrite.secret,
				   options.progress, err);
	if (!rc)
		rc = trace_writer_open(&rewrite.writer, take_fd(&fd), job->out_name, header, err);
	remains_note_header(&rewrite.remains, header);
	if (!rc)
		rc = rewrite_frames(&rewrite, options.progress, err);
	if (rc)
		return rc;
	anonymize_describe(job, &rewrite, report, warnings);
	if (job->strict)
		anonymize_warn_if_short(original, warnings);
	return copy_finish(rewrite.writer, analysis_status(rewrite.analysis)->complete, err);
}

static int anonymize_check(const struct anonymize_job *job, json_object *original,
			   json_object *report, struct warnings *warnings, struct error *err)
{
	struct analysis_options options = anonymize_options(job);
	AUTO(analysis_cleanup) struct analysis *analysis = NULL;
	AUTO_JSON json_object *copy = json_object_new_object();
	enum likeness likeness = job->strict	      ? LIKENESS_BLURRED
				 : options.path_count ? LIKENESS_PART
						      : LIKENESS_WHOLE;
	struct warnings ignored = { 0 };
	int rc;

	options.path_count = 0;
	rc = analysis_open(&analysis, job->written, &options, &ignored, err);
	if (rc)
		return rc;
	agreement_note(analysis, copy);
	json_set_bool(report, "same_analysis", agreement_check(original, copy, likeness, warnings));
	return 0;
}

int anonymize_run(const struct anonymize_job *job, json_object *report, struct warnings *warnings,
		  struct error *err)
{
	AUTO_JSON json_object *original = json_object_new_object();
	int rc = anonymize_write(job, original, report, warnings, err);

	return rc || !job->written ? rc : anonymize_check(job, original, report, warnings, err);
}
