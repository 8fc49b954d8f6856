/* The table of exporters. */
#include "exporters.h"

#include <string.h>

const struct exporter *const exporters[] = { &exporter_jsonl, NULL };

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
