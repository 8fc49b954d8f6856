/* The null target: a perfect drive, in real time. */
#include <strings.h>

#include "../engine/engines.h"
#include "target_type.h"

static bool null_matches(const char *text)
{
	return !strcasecmp(text, "null");
}

static int null_engine(struct target *target, const struct engine_setup *setup,
		       struct engine **engine, struct error *err)
{
	(void)target;
	return engine_null_open(setup, engine, err);
}

static void null_describe(const struct target *target, json_object *description)
{
	json_set_text(description, "path", target->type->name);
}

const struct target_type target_type_null = {
	.kind = TARGET_NULL,
	.name = "null",
	.size_bytes = sizeof(struct target),
	.matches = null_matches,
	.engine = null_engine,
	.describe = null_describe,
};
