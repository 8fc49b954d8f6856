/* Hands a trace's frames to an exporter. */
#include "exporter.h"

int export_check(const struct export_job *job, const char *what, struct error *err)
{
	const struct trace_status *status = trace_reader_status(job->reader);

	if (stop_requested)
		return fail(err, EINTR, "stopped before the export was whole");
	if (ferror(job->out))
		return fail(err, errno, "cannot write %s: %m", job->out_name);
	progress_report(job->progress, what, status->read_bytes, status->size_bytes);
	return 0;
}

int export_frames(const struct export_job *job,
		  bool (*take)(void *context, const struct trace_frame *frame), void *context,
		  struct error *err)
{
	AUTO(trace_sorter_cleanup) struct trace_sorter *sorter = NULL;
	struct trace_frame frame;
	int rc = trace_sorter_open(&sorter, job->reader, err);

	while (!rc && (rc = trace_sorter_next(sorter, &frame, err)) > 0)
		rc = take(context, &frame) ? export_check(job, "Exporting", err) : fail_memory(err);
	return rc;
}
