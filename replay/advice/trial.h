/*
 * Trials: a small copy of a replay in virtual time, with something changed. It has fewer ranks and
 * steps, and their share of the drive, the cores and the memory.
 */
#pragma once

#include "../engine/sim/model.h"
#include "../result/result.h"

/* From the cheapest to the dearest. */
enum knob {
	KNOB_PREFETCH,
	KNOB_WORKERS,
	KNOB_CORES,  /* as --cores counts them */
	KNOB_MEMORY, /* bytes of page cache */
	KNOB_DRIVE,  /* its speed, in per cent */
	KNOBS,
};

struct setup {
	double values[KNOBS];
};

struct trials {
	const struct measurement *run;	/* of the replay itself */
	struct setup own;		/* as that had them */
	bool turns[KNOBS];		/* which may be changed */
	double data_bytes;		/* unfolded; 0 if the trace may have only a part of it */
	struct assumptions assumptions; /* as the replay had them; a variation may settle one */
	bool ranged;			/* some trial had more forms than one */
	uint32_t ranks;
	uint64_t steps;
	struct sim_model drive;	  /* the ranks' share of it */
	struct measurement *last; /* its pointers do not last */
};

int trials_open(struct trials *trials, const struct measurement *run, json_object *report,
		struct error *err);
/* Chooses ranks and steps that make about so many operations, or the fewest that tell anything. */
void trials_size(struct trials *trials, double ops);
/* Of the replay's ranks. */
double trials_share(const struct trials *trials);
/* The batches that a loader may be ahead by, and the most that an epoch is long enough to try. */
double trials_lead(const struct trials *trials, struct setup setup);
double trials_most_lead(const struct trials *trials);
/* The judged utilization, without even the little that a short run gains from its start. */
double trial_pct(const struct measurement *measurement);
/* Gives that of the used form, or the least of all forms. */
int trials_run(struct trials *trials, struct setup setup, bool all_forms, double *pct,
	       struct error *err);
void trials_close(struct trials *trials);
