/* The header of a captured trace. */
#pragma once

#include "kernel/scope.h"

/* A new JSON object, or NULL when memory ran out. */
json_object *header_describe(const struct scope *scope, const struct tracer *tracer);
