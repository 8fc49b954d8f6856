/* The names of events' flags. */
#pragma once

#include <stddef.h>

#include "format/event.h"

#define FLAG_NAMES_MAX 16

/* Fills in the names of those of the event's flags that have one, and returns their count. */
size_t flags_name(const struct event *event, const char *names[FLAG_NAMES_MAX]);
