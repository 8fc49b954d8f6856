/* The allow-lists: what of a header, a definition's texts and an event may be copied. */
#pragma once

#include "places.h"

/* A constant of this program that equals the text, or NULL. `names` ends with NULL. */
const char *allowed_text(const char *text, const char *const *names);
/* False for a kind that is not on the list. Fields and flags that are not become 0. */
bool allowed_event(const struct event *event, struct event *copy);

struct header_request {
	const struct analysis *analysis;
	const struct secret *secret;
	struct places *places;
	bool strict;
};

/* Fills `header`, which is empty. Fails for a trace that needs something that is not listed. */
int allowed_header(const struct header_request *request, json_object *header,
		   struct warnings *warnings, struct error *err);
