/* A target: what a workload is replayed on. */
#pragma once

#include "base/json.h"
#include "base/progress.h"
#include "workload/workload.h"

enum target_kind {
	TARGET_FOLDER,
	TARGET_DEVICE,
	TARGET_NULL, /* a perfect drive, in real time */
	TARGET_SIM,  /* a modelled drive, in virtual time */
};

/* The totals of the drives under a target, which count other programs' I/O too; and our own. */
struct drive_counters {
	uint64_t read_ops, read_bytes, write_ops, write_bytes;
	int64_t read_ns, write_ns;		    /* summed over requests */
	uint64_t disk_read_bytes, disk_write_bytes; /* with the drives' other partitions */
	uint64_t disk_read_ops;			    /* the same */
	/* What the kernel charged to this process, readahead and metadata included. */
	uint64_t own_read_bytes, own_write_bytes;
};

static inline void drive_counters_add(struct drive_counters *sum, const struct drive_counters *more,
				      int sign)
{
	sum->read_ops += sign * more->read_ops;
	sum->read_bytes += sign * more->read_bytes;
	sum->read_ns += sign * more->read_ns;
	sum->write_ops += sign * more->write_ops;
	sum->write_bytes += sign * more->write_bytes;
	sum->write_ns += sign * more->write_ns;
	sum->disk_read_bytes += sign * more->disk_read_bytes;
	sum->disk_read_ops += sign * more->disk_read_ops;
	sum->disk_write_bytes += sign * more->disk_write_bytes;
	sum->own_read_bytes += sign * more->own_read_bytes;
	sum->own_write_bytes += sign * more->own_write_bytes;
}

struct target;
struct team;
struct memory;
struct engine;
struct engine_setup;

/* Reads a TARGET argument and checks that it exists. Nothing is written. */
int target_open(struct target **target, const char *text, struct error *err);

/* Zeroed, as after target_open(), a block device is only read and nothing is added. */
struct target_options {
	bool allow_writes;
	double fill_pct;   /* how full preparing leaves the drive, at least */
	int64_t settle_ns; /* how long it then rests */
	struct team
		*team; /* the hosts, which all prepare and replay together; NULL for one alone */
};

/* Writes nothing, but refuses a device that must not be written. Wrong usage is -EINVAL. */
int target_configure(struct target *target, const struct target_options *options,
		     struct error *err);
struct team *target_team(const struct target *target);
enum target_kind target_kind(const struct target *target);
/* Whether it is a folder on tmpfs or the like. */
bool target_in_memory(const struct target *target);

struct preparation {
	uint64_t files, bytes;	/* of the whole data set */
	uint64_t written_bytes; /* by this call: less when an earlier one left some or all */
	uint64_t host_bytes;	/* this host's part of `bytes` */
	uint32_t storage_host;	/* the first host that sees the same folder */
	const char *folder;	/* where it is, while the target is open; NULL if nowhere */
	bool made;		/* that folder was not there before */
};

/* Makes sure that the workload's files are there. It must come before the calls below. */
int target_prepare(struct target *target, const struct workload *workload,
		   const struct progress *progress, struct preparation *preparation,
		   struct error *err);
#define TARGET_FILE_PATH_BYTES 24

/* Fills in a workload's file's path from the preparation's folder. */
void target_file_path(uint32_t folder, uint32_t index, char path[TARGET_FILE_PATH_BYTES]);
/* Drops the workload's files from the page cache, and removes those that a replay creates. */
int target_evict(struct target *target, struct error *err);
/* After that, and with its engine open: puts into the cache what the job's memory holds. */
int target_hold(struct target *target, const struct memory *memory, struct error *err);
/* False, with only our own, where no drive counts: as on a network file system, null and sim. */
bool target_counters(struct target *target, struct drive_counters *counters);
int target_engine(struct target *target, const struct engine_setup *setup, struct engine **engine,
		  struct error *err);
/* The rate of reads that a cgroup holds it to, or INFINITY. */
double target_cgroup_bytes_per_s(const struct target *target);
/* A new JSON object that says what the target is: kind, path, file system, drives. */
json_object *target_describe(const struct target *target);
/* The greatest of its drives; 0 where that is not known. */
double target_readahead_bytes(const struct target *target);
/* What a reader of the result should know about this target. */
const struct warnings *target_warnings(const struct target *target);
/* After a run: adds the reasons why its result is not valid. */
void target_check_validity(struct target *target, struct warnings *not_valid);
/* Before target_warnings(): adds the target's own keys to the result, as the mean of `runs`. */
void target_write(struct target *target, uint32_t runs, json_object *report);
void target_close(struct target *target);
DEFINE_CLEANUP(target)

struct cleaning {
	uint64_t files, bytes;
};

/* Removes one data set from a folder, by the path that its preparation gave. */
int target_clean_set(const char *folder, const char *set_path, struct error *err);
/* Removes all that this program made under a folder, and nothing else. */
int target_clean(const char *folder, struct cleaning *cleaning, struct warnings *warnings,
		 struct error *err);
/* The same on each host of a team, which may be NULL. The counts are of them all. */
int target_clean_hosts(struct team *team, const char *folder, struct cleaning *cleaning,
		       struct warnings *warnings, struct error *err);
