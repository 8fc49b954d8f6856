/* What a "sim:" target says of its drives and of the host's page cache. */
#pragma once

#include <stdint.h>

#define SIM_PAGE_BYTES 4096

/* A token bucket: a drive saves up idle time, and runs ahead of its limits while that lasts. */
struct sim_burst {
	int64_t ns;	      /* the most that it saves */
	uint64_t bytes_per_s; /* meanwhile; 0 is no limit */
};

struct sim_model {
	/* Of each drive. 0 is no limit. */
	uint64_t read_bytes_per_s, write_bytes_per_s, ops_per_s, capacity_bytes;
	int64_t latency_ns, write_latency_ns;
	uint64_t request_bytes_per_s; /* a read also takes its length over this; 0 for no time */
	uint64_t write_overlap_pct;   /* of a write's turn, in which reads go on */
	struct sim_burst bursts[2];   /* of reads, and of writes */
	uint64_t request_bytes;	      /* the longest that a drive takes as one */
	uint64_t drives;	      /* in a stripe */
	uint64_t readahead_bytes;     /* at 0 there is no page cache either */
	uint64_t cache_bytes;	      /* for each accelerator */
	int64_t call_ns;	   /* of the host, for a call that goes through the page cache; */
	uint64_t copy_bytes_per_s; /* and to copy its bytes, or 0 for no time */
	uint64_t per_host;	   /* 1; or 0, where all hosts of a team share the drives */
};

/* A perfect drive, with Linux's defaults. */
extern const struct sim_model sim_usual_model;

struct error;
struct target;

/* A sim target without a text. */
int target_open_model(struct target **target, struct sim_model model, struct error *err);
/* NULL for any other kind. */
const struct sim_model *target_model(const struct target *target);
/* Of a modelled target, on all its hosts. */
double target_model_drives(const struct target *target);
