/* Which options take a name from a list. The lists are those that the parsers use. */
#include <string.h>

#include "../options/replay_options.h"
#include "base/arith.h"
#include "exchange/export.h"
#include "exchange/import.h"
#include "manual.h"
#include "workload/synth.h"

static void values_accelerators(FILE *out)
{
	for (size_t i = 0; accelerator_at(i); i++)
		fprintf(out, " %s", accelerator_at(i));
}

static void values_profiled(FILE *out)
{
	const struct profile *profile;

	for (size_t row = 0; (profile = profile_at(row)); row++)
		if (profile_find(profile->workload, NULL) == profile)
			fprintf(out, " %s", profile->workload);
}

static void values_built_in(FILE *out)
{
	char names[1024], *rest;
	struct error err;

	if (synth_names(names, sizeof(names), &err))
		return;
	for (char *name = strtok_r(names, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
		fprintf(out, " %s", name);
}

static void values_importers(FILE *out)
{
	for (size_t i = 0; importers[i]; i++)
		fprintf(out, " %s", importers[i]->name);
}

static void values_exporters(FILE *out)
{
	for (size_t i = 0; exporters[i]; i++)
		fprintf(out, " %s", exporters[i]->name);
}

static const struct value_list {
	const char *option;
	const char *const *names;
	void (*write)(FILE *out);
	const char *command; /* NULL for any */
} lists[] = {
	{ "cache", cache_names },
	{ "engine", engine_names },
	{ "level", level_names },
	{ "metric", metric_names },
	{ "mlperf", mlperf_names },
	{ "pace", pace_names },
	{ "accelerator-type", .write = values_accelerators },
	{ "captured-on", .write = values_accelerators },
	{ "like", .write = values_profiled },
	{ "format", .write = values_importers, "import" },
	{ "format", .write = values_exporters, "export" },
	{ "", .write = values_built_in, "synth" },
	{ "", .write = values_built_in, "brief" },
};

void values_write(FILE *out, const char *command, const char *option)
{
	for (const struct value_list *list = lists; list < lists + COUNT_OF(lists); list++) {
		if (strcmp(list->option, option ?: "") != 0 ||
		    strcmp(list->command ?: command, command) != 0)
			continue;
		if (list->write)
			list->write(out);
		for (const char *const *name = list->names; name && *name; name++)
			fprintf(out, " %s", *name);
	}
}
