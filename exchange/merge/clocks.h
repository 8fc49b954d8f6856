/* Sets one host's clock against another's, by the times at which their steps ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

#define STEP_END_UNSEEN (-1)
/* Later steps would add nothing to the fit but its cost. */
#define STEP_ENDS_MOST (1 << 17)

/* Of one rank, on its trace's clock. */
struct step_ends {
	VECTOR(int64_t) ns;
	bool whole_run; /* from the job's first step to its last */
};

/* A time t of one trace is t + offset_ns + drift * t in the other. */
struct clock_fit {
	int64_t offset_ns;
	double drift;
	int64_t spread_ns; /* by which three steps in four end together, at most */
	uint64_t steps;	   /* that both traces show */
	bool lag_shown;	   /* the steps themselves showed which of them belong together */
};

/* The median, or 0 where no two steps in a row were seen to end. -1 when memory ran out. */
int64_t step_ends_period_ns(const struct step_ends *ends);
/*
 * Steps of even length look alike at any lag. Then `hint_ns`, an offset that is right to within
 * half a step, pairs them; without it, their numbers do. 1 if the steps end together as they do at
 * a barrier, 0 if not, and -1 when memory ran out. With `steps` above 0, the fit is the best there
 * is either way.
 */
int clock_fit_find(struct clock_fit *fit, const struct step_ends *reference,
		   const struct step_ends *own, const int64_t *hint_ns);

static inline int64_t clock_fit_apply(const struct clock_fit *fit, int64_t ns)
{
	return ns + fit->offset_ns + (int64_t)(fit->drift * (double)ns);
}
