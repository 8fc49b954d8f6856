/* The table of exporters. */
#include <string.h>

#include "exporter.h"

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
