/* Turns DLIO's keys for a time into a distribution. */
#include "dlio_time.h"

#include <math.h>

int dlio_time(const struct settings *settings, enum key key, uint64_t *shape, double *mean_s,
	      double *deviation_s, struct error *err)
{
	const struct setting *of = &settings->of[key];
	double least = of[TIME_LEAST].number, most = of[TIME_MOST].number;
	double events = SAYS(key + TIME_TYPE, "gamma") ? of[TIME_SHAPE].number : 1;

	/* A plain time from KEY=VALUE replaces the file's distribution. */
	*shape = of[TIME_MEAN].changed && !of[TIME_TYPE].changed ? SHAPE_NORMAL
								 : WHOLE(key + TIME_TYPE);
	*mean_s = *shape == SHAPE_UNIFORM   ? (least + most) / 2
		  : *shape == SHAPE_GAMMA   ? events * of[TIME_SCALE].number
		  : *shape == SHAPE_POISSON ? of[TIME_RATE].number
					    : of[TIME_MEAN].number;
	*deviation_s = *shape == SHAPE_UNIFORM	 ? (most - least) / sqrt(12)
		       : *shape == SHAPE_GAMMA	 ? sqrt(events) * of[TIME_SCALE].number
		       : *shape == SHAPE_POISSON ? sqrt(*mean_s)
						 : of[TIME_DEVIATION].number;
	if (*shape != SHAPE_NORMAL && !(*mean_s > 0 && *deviation_s >= 0))
		return fail(err, ENODATA, "%s, line %u: a time of the type %s needs %s",
			    settings->name, of[TIME_TYPE].line, of[TIME_TYPE].word,
			    *shape == SHAPE_UNIFORM ? "min, and a max that is no less"
			    : *shape == SHAPE_GAMMA ? "scale"
						    : "lam");
	return 0;
}
