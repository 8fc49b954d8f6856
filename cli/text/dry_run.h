/* --dry-run: the room, the bytes to write and about how long. */
#pragma once

#include <argp.h>

#include "replay/plan.h"

#define DRY_RUN_OPTION(key)                                                                        \
	{                                                                                          \
		"dry-run", key, NULL, 0,                                                           \
			"Show the space, the bytes to write and about how long it takes; write "   \
			"nothing",                                                                 \
			0                                                                          \
	}

/* True, unless it ends the program for wrong usage. */
bool dry_run_accept(const struct argp_state *state);
/* `other_s` is the time that does not go to writing. */
void dry_run_write(const struct write_plan *plan, const struct target *target, double other_s,
		   json_object *report);
/* Prints it, and gives the exit status. */
int dry_run_report(json_object *report, struct warnings *warnings, bool json);
