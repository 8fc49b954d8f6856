/* A workload written out by a test, and its replay in virtual time. */
#pragma once

#include "replay/replay.h"
#include "workload/vary.h"

#define SCRIPT_RANKS 3
#define SCRIPT_STEPS 256
#define SCRIPT_OPS 8
#define SCRIPT_PARTS 12

#define MS 1000000LL
#define MB 1000000ULL

struct script_part {
	struct op ops[SCRIPT_OPS];
	uint32_t count;
	int64_t tail_ns;
};

struct script_step {
	struct step step;
	struct script_part batch; /* every part of the batch is this one */
	struct script_part checkpoint;
	/* After script_place: */
	struct part_place places[SCRIPT_PARTS];
	int64_t tails_ns[SCRIPT_PARTS]; /* added to the batch's */
};

struct script {
	struct workload workload;
	struct workload_rank shape;
	struct script_step steps[SCRIPT_RANKS][SCRIPT_STEPS];
	struct think_shares shares; /* of every part */
	struct replay_settings settings;
	/* Where the workload points to these, its other forms have these shapes. */
	struct assumptions assumptions;
	struct workload_rank shapes[BOUNDS];
};

/* One epoch in which each batch is a read of 1 MB. The caller frees it. */
struct script *script_new(struct workload_rank shape, uint32_t ranks, uint64_t steps,
			  int64_t compute_ns);
/* From now on the parts are where `places` says. Those beyond SCRIPT_PARTS go round again. */
void script_place(struct script *script);
/* Leaves the lead of a plain loader open between these. */
void script_assume_lead(struct script *script, uint32_t least, uint32_t greatest);
/* Makes each batch 4 to 8 reads, of 1 MB together on average. */
void script_vary_batches(struct script *script, uint64_t *seed);
struct op script_read(uint64_t bytes, int64_t think_ns);
/* The result, which the caller puts. A failure ends the test. */
json_object *script_replay(struct script *script, const char *target);
json_object *script_replay_varied(struct script *script, struct variation variation,
				  const char *target);
/* The same, for any workload. */
json_object *check_replay(const struct workload *workload, const struct replay_settings *settings,
			  const char *target);

struct target_text {
	char text[256];
};

/* These replays test scheduling, so a model has readahead=0 unless its text says otherwise. */
struct target_text check_target(const char *text);

#define EACH_STEP(script, each)                                                                    \
	for (struct script_step * (each) = &(script)->steps[0][0];                                 \
	     (each) < &(script)->steps[0][0] + (size_t)SCRIPT_RANKS * SCRIPT_STEPS; (each)++)
