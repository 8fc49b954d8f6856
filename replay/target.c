/* Picks the kind of target that a TARGET argument names, and passes each call on to it. */
#include "base/arith.h"
#include "target_type.h"

/* The first that matches is taken. */
static const struct target_type *const target_types[] = {
	&target_type_null,
	&target_type_sim,
	&target_type_folder,
};

/* EINVAL tells the caller of wrong usage, so one that came from the kernel must not get out. */
static int target_failure(int rc)
{
	return rc == -EINVAL ? -EIO : rc;
}

int target_open(struct target **target, const char *text, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(target_types); i++) {
		const struct target_type *type = target_types[i];
		AUTO(target_cleanup) struct target *opened = NULL;
		int rc;

		if (!type->matches(text))
			continue;
		opened = calloc(1, type->size_bytes);
		if (!opened)
			return fail_memory(err);
		opened->type = type;
		rc = type->open ? type->open(opened, text, err) : 0;
		if (!rc)
			*target = take_pointer(&opened);
		return rc;
	}
	return fail(err, EINVAL, "the target is empty; give a folder, null or sim:SETTINGS");
}

int target_configure(struct target *target, const struct target_options *options, struct error *err)
{
	target->options = *options;
	if (!target->type->prepare && (options->fill_pct > 0 || options->settle_ns))
		return fail(err, EINVAL, "--fill and --settle need a real drive, and %s is none",
			    target->type->name);
	return target->type->configure ? target->type->configure(target, err) : 0;
}

bool target_in_memory(const struct target *target)
{
	return target->in_memory;
}

enum target_kind target_kind(const struct target *target)
{
	return target->type->kind;
}

int target_prepare(struct target *target, const struct workload *workload,
		   const struct progress *progress, struct preparation *preparation,
		   struct error *err)
{
	*preparation = (struct preparation){ 0 };
	if (!target->type->prepare)
		return 0;
	return target_failure(target->type->prepare(target, workload, progress, preparation, err));
}

int target_evict(struct target *target, struct error *err)
{
	return target->type->evict ? target_failure(target->type->evict(target, err)) : 0;
}

bool target_counters(struct target *target, struct drive_counters *counters)
{
	*counters = (struct drive_counters){ 0 };
	return target->type->counters && target->type->counters(target, counters);
}

int target_engine(struct target *target, const struct engine_setup *setup, struct engine **engine,
		  struct error *err)
{
	return target_failure(target->type->engine(target, setup, engine, err));
}

json_object *target_describe(const struct target *target)
{
	json_object *description = json_object_new_object();

	json_set_text(description, "kind", target->type->name);
	json_set(description, "path", NULL);
	json_set(description, "file_system", NULL);
	json_set_list(description, "drives");
	if (target->type->describe)
		target->type->describe(target, description);
	return description;
}

const struct warnings *target_warnings(const struct target *target)
{
	return &target->warnings;
}

void target_doubt(struct target *target, struct warnings *doubts)
{
	if (target->type->doubt)
		target->type->doubt(target, doubts);
}

void target_write(struct target *target, json_object *report)
{
	json_set(report, "raw", NULL);
	if (target->type->write)
		target->type->write(target, report);
}

void target_close(struct target *target)
{
	if (target && target->type->close)
		target->type->close(target);
	free(target);
}
