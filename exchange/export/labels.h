/* The texts that stand for ids in an export, kept as the format writes them. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

/* Zeroed is empty. */
struct labels {
	VECTOR(char *) by_id;
};

/* Copies the text up to `end`. False when memory ran out. */
bool labels_set(struct labels *labels, uint32_t id, const char *text, const char *end);
const char *labels_get(const struct labels *labels, uint32_t id, const char *otherwise);
void labels_free(struct labels *labels);
