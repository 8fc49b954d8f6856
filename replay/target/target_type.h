/* What each kind of target implements. */
#pragma once

#include "../host/reach.h"
#include "base/json.h"
#include "replay/plan.h"

struct target {
	const struct target_type *type;
	struct warnings warnings;
	struct target_options options;
	json_object *prepared; /* its description before the run */
	struct reach reach;
	double cgroup_bytes_per_s; /* the limit on this process's reads, or INFINITY */
	bool in_memory;
	bool lazy_init; /* it is on ext4, and the kernel was setting one up when it was opened */
	bool evicted, stayed_cached; /* ever */
	bool one_model;		     /* a modelled drive that serves all hosts */
};

/* The calls are those of replay/target.h. Those that a kind has no use for are NULL. */
struct target_type {
	enum target_kind kind;
	const char *name;
	size_t size_bytes; /* of its own struct, which begins with a struct target */
	bool (*matches)(const char *text);
	int (*open)(struct target *target, const char *text, struct error *err);
	int (*configure)(struct target *target, struct error *err);
	int (*prepare)(struct target *target, const struct workload *workload,
		       const struct progress *progress, struct preparation *preparation,
		       struct error *err);
	int (*plan)(struct target *target, const struct workload *workload, struct write_plan *plan,
		    struct error *err);
	int (*evict)(struct target *target, struct error *err);
	int (*hold)(struct target *target, const struct memory *memory, struct error *err);
	bool (*counters)(struct target *target, struct drive_counters *counters);
	int (*engine)(struct target *target, const struct engine_setup *setup,
		      struct engine **engine, struct error *err);
	void (*describe)(const struct target *target, json_object *description);
	void (*check_validity)(struct target *target, struct warnings *not_valid);
	void (*write)(struct target *target, uint32_t runs, json_object *report);
	void (*close)(struct target *target); /* also after an open that failed */
};

int target_open_as(struct target **target, const struct target_type *type, const char *text,
		   struct error *err);

extern const struct target_type target_type_null, target_type_sim, target_type_device,
	target_type_folder;
