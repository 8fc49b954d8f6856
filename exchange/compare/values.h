/* Taking values from a stranger's result, within bounds. */
#pragma once

#include "base/json.h"

#define MOST_FIGURE 1e18

/* A figure that is finite, not negative and not absurd; else NAN. */
double value_figure(json_object *object, const char *path);
/* Cuts a long text between characters, and marks the cut. */
void value_set_text(json_object *object, const char *key, const char *text, size_t most_bytes);

static inline json_object *list_item(json_object *list, size_t index)
{
	return index < json_length(list) ? json_object_array_get_idx(list, index) : NULL;
}
