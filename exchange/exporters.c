/* The table of exporters. */
#include "exporters.h"

#include <string.h>

static const struct exporter exporter_fio = { "fio", "an iolog that fio 3.31 or later replays",
					      .iolog_version = 3 };
static const struct exporter exporter_fio_v2 = { "fio-v2", "the same for any fio, in milliseconds",
						 .iolog_version = 2 };

/* Those with `write` come first. */
const struct exporter *const exporters[] = { &exporter_jsonl, &exporter_csv,	&exporter_perfetto,
					     &exporter_fio,   &exporter_fio_v2, NULL };

int exporter_find(const struct exporter **exporter, const char *name, struct error *err)
{
	char names[256] = "";

	for (size_t i = 0; exporters[i]; i++) {
		size_t used = strlen(names);

		if (strcasecmp(name, exporters[i]->name) == 0) {
			*exporter = exporters[i];
			return 0;
		}
		snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "",
			 exporters[i]->name);
	}
	return fail(err, EINVAL, "there is no such format; choose from: %s", names);
}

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
