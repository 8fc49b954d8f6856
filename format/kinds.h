/* What each kind of event may hold. */
#pragma once

#include "layout.h"

struct kind_limits {
	uint64_t offset, length;
	uint32_t object;
	bool known;
};

/* Fills in the limits of every kind, given how many ids of each series are defined. */
void kinds_limit(struct kind_limits limits[EVENT_KINDS], const uint32_t defined[TABLES]);

static inline bool kind_allows(const struct kind_limits *limits, const struct event *event)
{
	return event->object <= limits->object && event->offset <= limits->offset &&
	       event->length <= limits->length && event->result >= TRACE_MIN_RESULT &&
	       event->result <= TRACE_MAX_RESULT;
}
