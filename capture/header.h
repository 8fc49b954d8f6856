/* The header of a captured trace. */
#pragma once

#include "probes.h"

/* A new JSON object, or NULL when memory ran out. */
json_object *header_describe(const struct capture_options *options, const struct probes *probes);
