/* A data set: a workload's files, really written in a target's store. */
#pragma once

#include "found.h"
#include "replay/plan.h"
#include "replay/team.h"
#include "shared_files.h"

struct dataset {
	const struct workload *workload;
	const char *target; /* for messages */
	struct store store;
	struct store_name
		name; /* a hash of its layout, so workloads with the same files share it */
	int fd;
	void *noise;
	struct shared_files shared_files; /* while it is prepared */
	bool displaces;			  /* ballast gives way to it */
	bool *needed;	   /* by file, where this host has no use for some; the data set frees it */
	struct team *team; /* if other hosts prepare theirs at the same time */
	uint32_t storage_host; /* those that have the same one draw on the same room */
	double fill_pct;       /* what --fill asks for, which shrinks the reserve; else 0 */
	bool common;	       /* all hosts have this very one, and host 0 holds its lock */
	bool proves_eviction;  /* so that it is checked on any kernel, at the price of a mapping */
};

static inline bool dataset_needs(const struct dataset *dataset, uint32_t index)
{
	return !dataset->needed || dataset->needed[index];
}

/* Whether it is for this host to write the file, and to undo what a replay did to it. */
static inline bool dataset_keeps(const struct dataset *dataset, uint32_t index)
{
	if (!dataset->common)
		return dataset_needs(dataset, index);
	return (uint64_t)index * team_hosts(dataset->team) / dataset->workload->files ==
	       team_host(dataset->team);
}

#define DATASET_CLOSED ((struct dataset){ .store = STORE_CLOSED, .fd = -1 })

/*
 * Locks the store and writes what the data set lacks. Set `workload` and `target` first. When it is
 * asked to stop it returns -EINTR, and keeps what it wrote.
 */
int dataset_prepare(struct dataset *dataset, int target_fd, const struct progress *progress,
		    struct preparation *preparation, struct error *err);
/* The same for one whose `store` is open and whose `name` is set. Adds to `written_bytes`. */
int dataset_complete(struct dataset *dataset, const struct progress *progress,
		     uint64_t *written_bytes, struct error *err);
/* What dataset_prepare() would do. Set `workload` and `target` first. */
int dataset_plan(struct dataset *dataset, int target_fd, struct write_plan *plan,
		 struct error *err);

/* What is still to be made. The amounts are doubles because a trace may ask for any sum. */
struct need {
	double bytes, links;	   /* that this host has to write, and to make */
	double room_bytes, inodes; /* of all hosts that draw on the same room, as are the rest */
	bool leftovers;		   /* of an earlier replay, whose removal will make room */
	double made_bytes;	   /* by the replay */
	double displaced_bytes;	   /* of ballast */
	double usable_bytes;	   /* the most that `room_bytes` could be */
};

/* Fails with -ENOSPC, and what it needs, unless the rest fits and leaves the reserve. */
int dataset_check_room(const struct dataset *dataset, struct need *need, struct error *err);
/* Links the files that it lacks to those that it can share. Gives how many the file system refused.
 */
uint64_t dataset_borrow(const struct dataset *dataset);
/* Writes the rest, several files at a time, and adds to `written_bytes`. */
int dataset_write(const struct dataset *dataset, uint64_t missing_bytes,
		  const struct progress *progress, uint64_t *written_bytes, struct error *err);

/* Undoes what a replay did to one file of the folder `folder_fd`. Returns a negative errno. */
int dataset_restore(struct dataset *dataset, int folder_fd, uint32_t index,
		    const struct workload_file *file);
/* Words the failure of such a call. */
int dataset_fail(const struct dataset *dataset, uint32_t index, int rc, struct error *err);
/*
 * Restores every file and drops its pages. Returns how many files stayed in the cache. On tmpfs,
 * where they all must, pass `drop` as false.
 */
int64_t dataset_evict(struct dataset *dataset, bool drop, struct error *err);
/* Whether dataset_evict() can see the pages that readahead is still filling, and wait for them. */
bool dataset_sees_cache(const struct dataset *dataset);
/* Reads into the page cache what the memory holds, and no more. */
int dataset_hold(const struct dataset *dataset, const struct memory *memory, struct error *err);
void dataset_close(struct dataset *dataset);
