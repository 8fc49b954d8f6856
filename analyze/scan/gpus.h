/* The GPUs that the job's processes used, and how busy the driver's counters say that they were. */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "base/table.h"
#include "format/gpu_gap.h"
#include "format/trace.h"

/* One look at a GPU's counter, with totals from the first. Each holds since the one before. */
struct gpu_reading {
	int64_t ns;
	int64_t known_ns, busy_ns;    /* by the readings that were neither of these: */
	uint32_t shared, unsupported; /* how many readings were */
	uint8_t pct;
};

struct gpu {
	uint32_t host, number;
	VECTOR(uint32_t) processes; /* the job's that had a context on it */
	TABLE(struct gpu_reading) readings;
	int64_t period_ns; /* over which the counter averages, at most: from 1/6 s to 1 s */
};

/* Zeroed is empty. A GPU on which the job had a context may have stayed idle. */
struct gpus {
	VECTOR(struct gpu) list;
	struct map places, users; /* by host and number; by place and process */
	enum gpu_gap gap;	  /* why the list is empty, if it is */
};

/* The share of time in which a kernel ran. One that spins for a peer counts. */
struct gpu_busy {
	enum gpu_gap gap; /* unless this is GPU_GAP_NONE, the rest is 0 */
	double share;	  /* from 0 to 1; the counter gives whole percents */
	/*
	 * How much of the interval the share is the mean of. A reading tells of a time up to two
	 * periods before it, so those of the interval's first two periods are left out.
	 */
	int64_t covered_ns;
	int64_t period_ns;
};

/* A rougher figure, which tells a GPU that works from one that is only held. */
struct gpu_use {
	double share;	 /* in the readings that were the job's alone; NAN without any */
	bool unreadable; /* some were not */
};

/* Takes an EVENT_GPU of a process on a host. False when memory ran out. */
bool gpus_add(struct gpus *gpus, struct spill *spill, const struct event *event, uint32_t process,
	      uint32_t host);
/* After the last event. */
void gpus_finish(struct gpus *gpus, json_object *header);
void gpus_free(struct gpus *gpus);

struct gpu_busy gpu_busy(const struct gpu *gpu, int64_t from_ns, int64_t to_ns);
struct gpu_use gpu_use(const struct gpu *gpu, int64_t from_ns, int64_t to_ns);
/*
 * Of the GPU that a process trains on. Ranks often leave a context on another's GPU too, so this
 * takes those of its GPUs that have the fewest processes, and of those the busiest.
 */
struct gpu_busy gpus_busy_for(const struct gpus *gpus, uint32_t process, int64_t from_ns,
			      int64_t to_ns);
