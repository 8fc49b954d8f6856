/* The keys of a DLIO workload that its generator does not obey. They stay with the trace. */
#pragma once

#include "base/json.h"

enum approximation {
	APPROXIMATION_UNKNOWN_KEY,
	APPROXIMATION_EVALUATION,
	APPROXIMATION_CORES,
	APPROXIMATION_ROUND,
	APPROXIMATION_ROW_GROUP,
	APPROXIMATION_FEW_STEPS,
	/* From here on, each can move utilization by over 3 points. */
	APPROXIMATION_MANY_STEPS,
	APPROXIMATION_OBJECT_STORE,
	APPROXIMATION_OTHER_CODE,
	APPROXIMATION_COMPRESSION,
	APPROXIMATION_LAYOUT,
	APPROXIMATION_IN_MEMORY,
	APPROXIMATION_SHORT_FILES,
	APPROXIMATIONS,
};

/* Zeroed is none. */
struct approximations {
	char keys[APPROXIMATIONS][320]; /* with ", " between */
};

/* Keeps only the characters that a key has. Where there is no more room, the list ends with "...".
 */
void approximations_add(struct approximations *approximations, enum approximation kind,
			const char *key);
/* Adds a sentence for each kind that makes a result not valid; or for each that does not. */
void approximations_warn(const struct approximations *approximations, bool not_valid,
			 struct warnings *warnings);
/* Replaces each key that is not `known`, since it is the user's own word. */
void approximations_withhold(struct approximations *approximations, bool (*known)(const char *key));
/* As an object: a list of keys under each kind's code. */
void approximations_write(const struct approximations *approximations, json_object *object);
int approximations_read(struct approximations *approximations, json_object *object,
			struct error *err);
