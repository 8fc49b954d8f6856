/* The table of the kinds of target, and picking the one that a TARGET argument names. */
#include "base/arith.h"
#include "target_type.h"

/* The first that matches is taken. */
static const struct target_type *const target_types[] = {
	&target_type_null,
	&target_type_sim,
	&target_type_device,
	&target_type_folder,
};

int target_open(struct target **target, const char *text, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(target_types); i++)
		if (target_types[i]->matches(text))
			return target_open_as(target, target_types[i], text, err);
	return fail(err, EINVAL,
		    "the target is empty; give a folder, a block device, null or sim:SETTINGS");
}
