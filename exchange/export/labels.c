/* Keeps a text for each id. */
#include "labels.h"

#include <string.h>

bool labels_set(struct labels *labels, uint32_t id, const char *text, const char *end)
{
	if (!vector_cover(&labels->by_id, (size_t)id + 1))
		return false;
	free(labels->by_id.items[id]);
	labels->by_id.items[id] = strndup(text, end - text);
	return labels->by_id.items[id];
}

const char *labels_get(const struct labels *labels, uint32_t id, const char *otherwise)
{
	return id < labels->by_id.count ? labels->by_id.items[id] ?: otherwise : otherwise;
}

void labels_free(struct labels *labels)
{
	for (size_t id = 0; id < labels->by_id.count; id++)
		free(labels->by_id.items[id]);
	vector_free(&labels->by_id);
}
