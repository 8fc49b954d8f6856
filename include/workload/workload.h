/*
 * A workload: why a job's I/O happened. It is a summary and a cursor; behind the cursor is a spill
 * file or a generator. Reading it is safe from several threads.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "format/trace.h"
#include "workload/group.h"

/* The kind of an operation that only waits and thinks. It does no I/O, and is not counted. */
#define OP_THINK 0

/* One file call or block request of a lane. */
struct op {
	int64_t think_ns; /* before it is issued; see struct think_shares */
	uint64_t offset;
	uint64_t length;      /* as asked for */
	uint32_t moved_bytes; /* what the job's read, write or fault really moved */
	uint32_t file;	      /* an index into the workload's files */
	uint16_t flags;	      /* the event's */
	uint16_t overlap;     /* how many earlier operations of the lane may still be in flight */
	uint8_t kind;	      /* an enum event_kind, of the file or block kinds */
	bool replaces;	      /* a rename: over the file whose index is in `offset` */
	bool passed_on;	      /* an open for reading: another lane will read on in the file */
	int64_t captured_ns;  /* that it took in the job; for checking the model, and never an input
			       */
};

static inline bool op_reads(const struct op *op)
{
	return op->kind == EVENT_READ || op->kind == EVENT_FAULT || op->kind == EVENT_BLOCK_READ;
}

struct workload_file {
	uint64_t size_bytes; /* that it must have before the replay starts */
	uint32_t folder;     /* files with one number shared a folder */
	uint8_t role;	     /* enum file_role */
	uint8_t type;	     /* enum file_type */
	bool existed;	     /* else the job creates it, and so does the replay */
	bool written;	     /* some operation changes it */
	bool inherited;	     /* a rank's lanes that use it without opening it share one open file */
};

enum loader {
	/* Workers take turns at building batches, as PyTorch's do. */
	LOADER_WORKERS,
	/* All its workers are readers, which take no turns: any may add to any batch. */
	LOADER_SHARED,
	/* The trainer reads a batch when it wants it. */
	LOADER_TRAINER,
};

struct workload_rank {
	enum loader loader;
	uint32_t workers;   /* 1 for LOADER_TRAINER */
	uint32_t max_parts; /* of any round */
	uint32_t lead;	  /* batches that may be under way or ready beyond those taken, as a rule */
	double run_ahead; /* the work that the GPU has left when the trainer goes on, in steps */
	/* All of these are 0 for a plain loader. */
	uint32_t more_loaders; /* beside the first, each with as many workers */
	uint32_t readers;      /* beside workers that take turns */
	uint32_t most_lead;    /* of any part, where that is above `lead` */
	bool keeps_order;      /* its steps' batches cannot change places */
};

/* How long a Python thread waits for the GIL before it makes another give that up. */
#define GIL_SWITCH_NS 5000000

/* The dialogue in which a trainer gets a batch's shared memory from its worker. */
struct dialogue {
	int64_t gil_wait_ns; /* of `host_ns`: the worker's side waited for its GIL */
	uint32_t replies;    /* the trainer's reads in it */
};

static inline void dialogue_add(struct dialogue *sum, struct dialogue more)
{
	sum->gil_wait_ns += more.gil_wait_ns;
	sum->replies += more.replies;
}

struct step {
	int64_t pause_ns; /* before an epoch's first step: until the loader starts on the epoch */
	int64_t head_start_ns; /* and from then until the trainer asks for its batch */
	int64_t deliver_ns;    /* from the batch's last part until the trainer could take it */
	int64_t stage_ns;      /* in a serial stage between loader and trainer */
	int64_t host_ns;       /* the trainer's work of receiving it */
	int64_t tidy_ns;     /* and then, once the loader may go on, of freeing the batch before */
	int64_t compute_ns;  /* the accelerator's, without waits for other ranks */
	int64_t snapshot_ns; /* the trainer's, to copy the state for a checkpoint in the background
			      */
	/* Of compute: waits for the loader's threads, which a loader that is behind does not cause.
	 */
	float contended_share;
	struct dialogue dialogue;
	uint64_t bytes;	  /* read for the batch */
	uint32_t samples; /* 0 where unknown */
	uint32_t parts;
	uint32_t worker;   /* whose turn it is, under LOADER_WORKERS */
	bool starts_epoch; /* the loader's queue was empty before it */
	bool checkpoint; /* the trainer writes PART_CHECKPOINT after this step, and waits for it */
	bool background_checkpoint; /* or goes on; but the next checkpoint waits for this one */
	bool restores;		    /* its checkpoint is read back, not written */
};

/*
 * A part is operations in a row, which its step waits for. This says what they wait for themselves.
 *
 * A worker or reader does its rounds one after another, in the order of steps and parts. A round is
 * a part on lane 0 and those that follow it on lanes 1, 2 and so on, which run side by side. It
 * begins once the worker's last round is over and its first part is released. A step may have no
 * parts.
 */
struct part_place {
	/*
	 * A reader's number; or how many turns after the step's own worker, round the loader. That
	 * counts the step's batches, and so may be above the number of workers.
	 */
	uint32_t worker;
	uint32_t loader; /* of a worker that takes turns */
	uint32_t lane;	 /* a reader has only lane 0 */
	/*
	 * It is released when the trainer takes the batch so many steps before its own, or with the
	 * epoch if there is none. At 0, that is when the trainer asks for its own.
	 */
	uint32_t lead;
	bool reader;
};

/* Where a trace leaves something open, a workload has a form for each end of what it allows. */
enum bound {
	BOUND_USED, /* the likeliest */
	BOUND_LEAST,
	BOUND_GREATEST,
	BOUNDS,
};

#define MOST_ASSUMPTIONS 8

struct assumption {
	const char *quantity;  /* a stable word, such as "readers" */
	double values[BOUNDS]; /* in each form; of a cost, BOUND_LEAST has the most */
	const char *remedy;    /* what would narrow it, as a clause for the user */
	bool settled;	       /* by a variation, so that it is no longer open */
};

struct assumptions {
	size_t count;
	struct assumption list[MOST_ASSUMPTIONS];
	/*
	 * The form that ranks, steps and parts are served in. Set it only between runs. All forms
	 * have the same files, steps and operations.
	 */
	enum bound chosen;
};

/* Of a part's think time as captured: work on a core, and waits for one. The rest needs none. */
struct think_shares {
	float work, core_wait;
	float network;	 /* of that rest: waits for data from a socket */
	float contended; /* waits for other threads, which a lane misses while it waits for the
			    drive */
};

/* After a longer sleep, Linux too takes a thread's cache for lost: sched_migration_cost_ns. */
#define CPU_WARM_NS (500 * 1000)

/* How the job uses cores. Zeroed, its think times are only timers. */
struct cpu_use {
	double cores;
	uint32_t ranks; /* that share so many; 0 for all of a host's */
	/* All the time that the loader's threads spend on a core, over the work in think times. */
	double loader_load;
	double trainer_cores;  /* that the rest of a rank wants during a step */
	double exchange_cores; /* and in the least form, for an exchange that the trace lacks */
	/* Of the captured waits for a core, the share that sharing those cores gives anew. */
	double own_waits;
	int64_t cold_ns; /* that a sample's work takes longer after a sleep */
};

/*
 * A checkpoint is a chain of parts: see `next_part`. So is the restore, the loading of one before a
 * rank's first step, which any rank may be asked for if the workload has `restore_bytes`. A source
 * numbers the parts of a chain down from its first; the numbers below those are for variations.
 */
#define PART_CHECKPOINT UINT32_MAX
#define PART_RESTORE (PART_CHECKPOINT - (1U << 30))
#define CHAIN_MOST_PARTS 4096U
#define CHAIN_MOST_LANES 64U

static inline bool part_is_chained(uint32_t part)
{
	return part > INT32_MAX;
}

static inline bool part_restores(uint32_t part)
{
	return part_is_chained(part) && part <= PART_RESTORE;
}

#define CURSOR_OPS 20

/* A position in one part of one batch. Plain data, with nothing to release. */
struct cursor {
	int64_t tail_ns;       /* on the CPU after the last operation */
	uint16_t tail_overlap; /* how many operations may stay in flight, into the lane's next part
				*/
	struct think_shares shares;
	uint32_t next_part; /* in its chain, or 0. That begins once all before it are over, */
	bool next_beside;   /* or else with this one, on the next lane */
	uint64_t state[6];
	uint32_t at, count;
	struct op ops[CURSOR_OPS];
	/* The variations' own, since `state` belongs to the workload that they wrap. */
	struct {
		uint32_t at, count; /* of the inner operations, which wait in `ops` */
		struct op first, drop;
	} folded;
	struct {
		uint64_t offset;
		uint64_t end;
		uint32_t stage, file;
	} added;
	struct {
		uint32_t first_file;
		uint32_t slice, slices; /* of a shard that several ranks share */
	} clone;
};

/*
 * Other than closed, no time goes to compute, and a captured workload is one rank and one step of
 * LOADER_SHARED.
 */
enum pace {
	PACE_CLOSED,   /* the job's pipeline decides when I/O is issued */
	PACE_RECORDED, /* think times run from one operation's due time to the next's */
	PACE_MAX,      /* there are no think times */
};

enum level {
	LEVEL_FILE,
	LEVEL_BLOCK, /* the files are drives, of type FILE_DEVICE, or a generator's own */
};

/* As options and reports spell them. Each list ends with NULL. */
extern const char *const pace_names[], *const level_names[];

/* Some of the steps of a workload that evaluates: from the end of the pass before it. */
struct evaluation_pass {
	uint64_t after_steps; /* of training */
	uint64_t end_step;
	int64_t rest_ns;   /* of its time in the job: what neither its steps nor the training's hold
			    */
	int64_t paused_ns; /* and what both do, as a pause before the training's next epoch */
	bool reads;
};

/* In their order. A workload that trains has none. */
struct evaluations {
	const struct evaluation_pass *passes;
	size_t count;
	uint64_t trace_steps; /* of training */
};

struct workload;

/* What a source of workloads implements. Each returns 0 or a negative errno. */
struct workload_source {
	void (*file)(const struct workload *workload, uint32_t index, struct workload_file *file);
	void (*rank)(const struct workload *workload, uint32_t index, struct workload_rank *rank);
	int (*step)(const struct workload *workload, uint32_t rank, uint64_t index,
		    struct step *step);
	/* Sets the cursor's tail and state. */
	int (*open)(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		    struct cursor *cursor);
	/* Sets the cursor's ops and count; a count of 0 ends the part. */
	int (*fill)(const struct workload *workload, struct cursor *cursor);
	void (*close)(struct workload *workload);
	/*
	 * NULL for a plain loader. Then every part has the rank's lead, and part N is reader N's
	 * under LOADER_SHARED, or else on lane N of the step's worker.
	 */
	int (*place)(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		     struct part_place *place);
};

struct workload {
	const struct workload_source *source;
	enum pace pace;
	enum level level;
	uint32_t ranks;
	struct rank_group group;
	uint32_t files;	      /* in the order in which they are best laid on a drive */
	uint64_t steps;	      /* of each rank; all ranks begin their epochs at the same steps */
	uint64_t cycle_steps; /* after so many, epochs of the same lengths come again; or 0 */
	uint64_t pass_steps;  /* after so many, a rank only builds the same batches again; or 0 */
	bool roams;	      /* over the run, any rank may come to any file */
	bool lends_files;     /* which file an operation names depends on what was read before */
	uint64_t
		wrap_room_bytes; /* the least that files share when they are folded shorter; or 0 */
	uint64_t files_in_use;	 /* at once, that its fold can serve; 0 if it is not folded */
	uint64_t largest_op_bytes;   /* the greatest length of a read or write */
	uint64_t largest_made_bytes; /* of the files that a replay creates; or all, if it keeps them
				      */
	uint64_t lone_checkpoint_bytes; /* of each, in a workload of checkpoints alone; else 0 */
	uint64_t restore_bytes; /* of the files that the ranks load before their first step */
	bool restores_alike;	/* each of them loads all that, and not a shard */
	uint32_t chain_lanes; /* the most that a checkpoint or restore has side by side; 0 for 1 */
	uint32_t added_files; /* the last ones: of the checkpoints that a variation adds */
	uint32_t page_bytes;  /* that a fault brought in where it was captured; 0 if unknown */
	uint32_t most_in_flight; /* of any one lane */
	uint64_t cold_bytes; /* the least that the drive must give if each epoch starts uncached */
	double captured_hit_pct; /* at LEVEL_BLOCK: of the job's reads, what no drive gave; or NAN
				  */
	bool compute_hidden;	 /* its steps' compute times mean nothing */
	bool prefetch_unseen; /* its trainer reads for itself only because nothing shows a loader */
	uint64_t fingerprint; /* of its shape: no name or id goes into it */
	struct assumptions *assumptions; /* NULL if it has none; its variations share them */
	struct evaluations evaluations;
	struct cpu_use cpu;
	bool perfect_network; /* its parts do not wait for one */
	double captured_pct; /* the job's utilization by MLPerf's formula; 0 if that is not known */
	/* Data that the job read during its steps and no part holds, over what the parts read. */
	double unreplayed_share;
	double unseen_share; /* of that: an estimate, for pages that were mapped before the trace */
	double step_bytes;   /* that a rank reads for a step, over all of a trace; 0 if steps are
				alike */
};

/* What a captured job would gain: its utilization then, over that with the capture's I/O times. */
struct gains {
	double perfect_drive, more_cores, perfect_network;
};

/* Whether it has a utilization. */
static inline bool workload_trains(const struct workload *workload)
{
	return workload->pace == PACE_CLOSED && !workload->lone_checkpoint_bytes;
}

static inline enum bound workload_form(const struct workload *workload)
{
	return workload->assumptions ? workload->assumptions->chosen : BOUND_USED;
}

static inline double workload_trainer_cores(const struct workload *workload)
{
	return workload->cpu.trainer_cores +
	       (workload_form(workload) == BOUND_LEAST ? workload->cpu.exchange_cores : 0);
}

/* Chooses the next form that differs from the used one; or the used one again, and gives BOUNDS. */
enum bound workload_next_form(const struct workload *workload);

/* The used form, and each other. A loop that is left early leaves its form chosen. */
#define EACH_FORM(workload, form)                                                                  \
	for (enum bound form = BOUND_USED; (form) < BOUNDS; (form) = workload_next_form(workload))

static inline void workload_file(const struct workload *workload, uint32_t index,
				 struct workload_file *file)
{
	workload->source->file(workload, index, file);
}

static inline void workload_rank(const struct workload *workload, uint32_t index,
				 struct workload_rank *rank)
{
	workload->source->rank(workload, index, rank);
}

/* Of all its loaders. Like the next two, it stops at UINT32_MAX. */
uint64_t rank_turn_takers(const struct workload_rank *rank);
uint64_t rank_readers(const struct workload_rank *rank);
uint64_t rank_lanes(const struct workload_rank *rank);

/* The number, in its loader, of the worker whose turn a part is. */
static inline uint32_t place_turn(const struct part_place *place, const struct workload_rank *rank,
				  const struct step *step)
{
	return ((uint64_t)step->worker + place->worker) % rank->workers;
}

/* `shape` is the rank's. Under LOADER_SHARED, `reader` is always set. */
int workload_place(const struct workload *workload, uint32_t rank,
		   const struct workload_rank *shape, uint64_t step, uint32_t part,
		   struct part_place *place, struct error *err);
int workload_step(const struct workload *workload, uint32_t rank, uint64_t index, struct step *step,
		  struct error *err);
int workload_open(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		  struct cursor *cursor, struct error *err);
/* 1 with the next operation, or 0 at the end of the part. */
int workload_next(const struct workload *workload, struct cursor *cursor, struct op *op,
		  struct error *err);
/* What the files that are there before a replay take, in whole pages. */
double workload_data_bytes(const struct workload *workload);
void workload_close(struct workload *workload);
DEFINE_CLEANUP(workload)
