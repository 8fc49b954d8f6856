/* The allow-lists: what of a header, a definition's texts, an event and a result may be copied. */
#pragma once

#include "numbers/places.h"

/* A constant of this program that equals the text in any case, or NULL. `names` ends with NULL. */
const char *allowed_text(const char *text, const char *const *names);
/* "other" for a type that is not listed; NULL for such a scheduler. */
const char *allowed_file_system(const char *type);
const char *allowed_scheduler(const char *name);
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

/* Starts zeroed, but for `strict` and an empty set. */
struct result_copying {
	bool strict;
	bool has_exact_fingerprint;
	json_object *unlisted_keys; /* a set, as an object of nulls */
};

/* Whether a profile's `model` holds nothing but figures. */
bool allowed_model(const char *model);
/* Fills `copy`, which is empty. */
void allowed_result(struct result_copying *copying, json_object *original, json_object *copy);
