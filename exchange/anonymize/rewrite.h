/* Writes a trace's definitions and events again, with what is allowed of each. */
#pragma once

#include "../copy/renumber.h"
#include "numbers/blur.h"
#include "remains.h"

/* Starts zeroed, but for `analysis` and `strict`. */
struct rewrite {
	struct analysis *analysis;
	bool strict;
	struct secret secret;
	struct places places;
	struct blur blur;
	struct remains remains;
	struct renumbering ids;
	uint32_t last_ids[SERIES_COUNT];
	struct map gpus; /* their new numbers, from 1 */
	struct trace_writer *writer;
	bool keeps_unknown_files;
	uint64_t events;
	uint64_t unlisted_events; /* whose kind, or one of whose flags, is not allowed */

	/* Under --strict. */
	bool short_epochs; /* given, with the analysis */
	bool has_steps;
	int64_t first_step_ns;
	uint64_t data_folders;
	uint32_t folder; /* the one id that stands for all folders */
};

/* Needs the secret, the places and the writer. */
int rewrite_frames(struct rewrite *rewrite, const struct progress *progress, struct error *err);
void rewrite_free(struct rewrite *rewrite);
