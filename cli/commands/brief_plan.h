/* What a brief is to sweep: each drive with each workload and accelerator type. */
#pragma once

#include "../program/destination.h"
#include "base/units.h"
#include "exchange/brief.h"
#include "workload/accelerator.h"
#include "workload/synth.h"

#define PLAN_MAX_TYPES 16

struct named_argument {
	char name[BRIEF_NAME_BYTES + 1];
	const char *text;
};

struct plan_workload {
	struct named_argument named;
	bool is_trace; /* else it is for synth */
};

struct brief_plan {
	struct named_argument drives[BRIEF_MAX_DRIVES];
	struct plan_workload workloads[BRIEF_MAX_CELLS];
	const char *types[PLAN_MAX_TYPES]; /* one NULL for those of the workloads */
	size_t drive_count, workload_count, type_count;
	struct synth_request synth;
	struct compute_choice compute;
	bool allow_writes, dry;
	json_object *words, *real_words; /* options for every sweep; and for those of real drives */
	const char *folder;		 /* where finished sweeps stay; NULL: until all are done */
	json_object *kept;		 /* an empty list, for the paths of those */
	struct destination private;	 /* for the readers of what is kept there */
};

/* Before the work: finds what would fail it. Prints why, and gives the exit status. */
int plan_check(const struct brief_plan *plan);
/*
 * Sweeps what is not kept from an earlier run, and adds the cells. A sweep that fails is a cell
 * that is not valid, and sets `failed`. Gives the exit status, and prints why it is not 0.
 */
int plan_run(const struct brief_plan *plan, json_object *report, bool *failed);
/* In place of plan_run: adds what each sweep that is not kept would write, and the sums. */
int plan_dry_run(const struct brief_plan *plan, json_object *report);
/* Once the report is out: removes what was kept only in order to resume. */
void plan_finish(const struct brief_plan *plan);
/* As in 2026-12-31. */
struct quantity plan_today(void);
