/* The inputs of a merge, and the stages that they go through. */
#pragma once

#include "../copy/renumber.h"
#include "base/map.h"
#include "clocks.h"
#include "exchange/merge.h"

/* Hosts are told apart in the bits of inodes and channels from here up. */
#define HOST_SHIFT 48
#define MERGE_MAX_HOSTS (1U << (64 - HOST_SHIFT))

enum placing {
	PLACED_AS_REFERENCE,
	PLACED_BY_BARRIERS,
	PLACED_BY_WALL_CLOCK,
	PLACED_BY_STEPS, /* which do not end together: their median is the best there is */
	PLACED_BY_START,
};

/* One input. */
struct merge_input {
	const char *path;
	struct trace_reader *reader;
	json_object *header; /* the reader's, with all notes */
	struct trace_status status;
	struct step_ends ends; /* of its first rank */
	uint32_t ranks;
	bool probed; /* its framework's calls show */
	int64_t duration_ns, period_ns;
	int64_t started_unix_ns; /* 0 where unknown */
	double cores;

	/* A merged input brings several hosts. Inputs of one machine have the same first host. */
	uint32_t first_host, hosts;
	uint32_t first_channel_host;	   /* its own, even so */
	bool shares_machine, repeats_host; /* with any other input; with an earlier one */

	struct clock_fit fit; /* to the merged trace's clock */
	enum placing placing;
	double clock_ahead_ns; /* of its wall clock, against the reference's; NAN where unknown */
};

struct parts {
	const struct merge_job *job;
	struct merge_input *items;
	size_t count;
	int64_t started_unix_ns; /* of the merged trace; 0 where unknown */
	bool apart;		 /* some were not seen to run together */
	bool unprobed; /* some have steps and show no framework's calls, so the others' are left out
			*/
	uint64_t shared_files; /* that more than one input names */
};

/* Refuses inputs that cannot be of one job, and sets each one's fit. */
int parts_align(struct parts *parts, struct warnings *warnings, struct error *err);
json_object *parts_header(const struct parts *parts);
/* Adds `inputs`: how each input was placed. */
void parts_describe(const struct parts *parts, json_object *object);
/* Writes all definitions and events, in the order of the events' ends. */
int parts_interleave(struct parts *parts, struct trace_writer *writer, struct error *err);

/* Linux's major numbers stay below this, so each host's get a range of their own. */
static inline uint64_t part_major(const struct merge_input *part, uint64_t major)
{
	return major + (uint64_t)part->first_host * 4096;
}
