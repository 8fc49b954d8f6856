/* One host's share of a workload: its ranks, and the files that they use. */
#pragma once

#include "replay/target.h"

/* Ranks are dealt in turn, so a host keeps its ranks and files when a sweep adds more. */
struct share {
	uint32_t host, hosts;
	bool whole; /* it runs the other hosts' ranks too, since one modelled drive serves them all
		     */
};

/* Whether there are ranks that other hosts run, and this one does not. */
static inline bool share_is_part(struct share share)
{
	return share.hosts > 1 && !share.whole;
}

static inline bool share_has(struct share share, uint32_t rank)
{
	return rank % share.hosts == share.host;
}

static inline uint32_t share_ranks(struct share share, uint32_t ranks)
{
	return ranks / share.hosts + (share.host < ranks % share.hosts);
}

struct share target_share(const struct target *target);
/* A new flag for each file, set where this host needs it; NULL where it needs them all. */
int share_find_files(struct share share, const struct workload *workload, bool **needed,
		     struct error *err);
