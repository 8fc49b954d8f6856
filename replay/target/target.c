/* Passes each call on to the kind of target, and does what is the same for all kinds. */
#include <math.h>
#include <string.h>
#include <sys/resource.h>

#include "../engine/engine.h"
#include "../host/share.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/sysfs.h"
#include "base/units.h"
#include "replay/team.h"
#include "target_type.h"

/* EINVAL tells the caller of wrong usage, so one that came from the kernel must not get out. */
static int target_failure(int rc)
{
	return rc == -EINVAL ? -EIO : rc;
}

int target_open_as(struct target **target, const struct target_type *type, const char *text,
		   struct error *err)
{
	AUTO(target_cleanup) struct target *opened = calloc(1, type->size_bytes);
	int rc;

	if (!opened)
		return fail_memory(err);
	opened->type = type;
	opened->cgroup_bytes_per_s = INFINITY;
	rc = type->open ? type->open(opened, text, err) : 0;
	if (!rc)
		*target = take_pointer(&opened);
	return rc;
}

int target_configure(struct target *target, const struct target_options *options, struct error *err)
{
	target->options = *options;
	if (!target->type->prepare && (options->fill_pct > 0 || options->settle_ns))
		return fail(err, EINVAL, "--fill and --settle need a real drive, not %s",
			    target->type->name);
	return target->type->configure ? target->type->configure(target, err) : 0;
}

bool target_in_memory(const struct target *target)
{
	return target->in_memory;
}

struct team *target_team(const struct target *target)
{
	return target->options.team;
}

struct share target_share(const struct target *target)
{
	struct team *team = target_team(target);

	return (struct share){ team_host(team), team_hosts(team), target->one_model };
}

double target_cgroup_bytes_per_s(const struct target *target)
{
	/* Other hosts have limits of their own. */
	return target_team(target) ? INFINITY : target->cgroup_bytes_per_s;
}

enum target_kind target_kind(const struct target *target)
{
	return target->type->kind;
}

static int target_settle(const struct target *target, const struct progress *progress,
			 struct error *err)
{
	int64_t settle_ns = target->options.settle_ns, end_ns = clock_now_ns() + settle_ns, left_ns;

	while ((left_ns = end_ns - clock_now_ns()) > 0) {
		if (stop_requested)
			return fail(err, EINTR, "stopped while the drive was settling");
		progress_report(progress, "letting the drive settle", settle_ns - left_ns,
				settle_ns);
		usleep(min(left_ns, 100 * NS_PER_MS) / NS_PER_US);
	}
	return 0;
}

static int target_check_hosts(struct target *target, const struct workload *workload,
			      struct error *err)
{
	AUTO_JSON json_object *description = target_team(target) ? target_describe(target) : NULL;
	char text[128];

	if (!description)
		return 0;
	snprintf(text, sizeof(text), "fingerprint %016llx, %u ranks, %llu steps, %u files",
		 (unsigned long long)workload->fingerprint, workload->ranks,
		 (unsigned long long)workload->steps, workload->files);
	return team_check_same(target_team(target),
			       json_get_text(description, target->one_model ? "path" : "kind"),
			       "another kind of target", err)
		       ?: team_check_same(target_team(target), text, "another trace", err);
}

static void preparation_add(void *sum, const void *part)
{
	struct preparation *all = sum;
	const struct preparation *one = part;

	all->files += one->files;
	all->bytes += one->bytes;
	all->written_bytes += one->written_bytes;
}

int target_prepare(struct target *target, const struct workload *workload,
		   const struct progress *progress, struct preparation *preparation,
		   struct error *err)
{
	struct team *team = target_team(target);
	struct preparation all;
	int rc = target_check_hosts(target, workload, err);

	*preparation =
		(struct preparation){ .storage_host = target->one_model ? 0 : team_host(team) };
	if (rc || !target->type->prepare)
		return rc;
	rc = target_failure(target->type->prepare(target, workload, progress, preparation, err));
	all = *preparation;
	rc = team_agree(team, rc, err)
		     ?: team_reduce(team, &all, sizeof(all), preparation_add, err);
	preparation->host_bytes = preparation->bytes;
	preparation->files = all.files;
	preparation->bytes = all.bytes;
	preparation->written_bytes = all.written_bytes;
	if (!rc)
		rc = target_settle(target, progress, err);
	if (!rc && !target->prepared)
		target->prepared = target_describe(target);
	return rc;
}

int target_plan(struct target *target, const struct workload *workload, struct write_plan *plan,
		struct error *err)
{
	*plan = (struct write_plan){ .room_bytes = INFINITY, .fits = true };
	return target->type->plan ? target_failure(target->type->plan(target, workload, plan, err))
				  : 0;
}

int target_evict(struct target *target, struct error *err)
{
	return target->type->evict ? target_failure(target->type->evict(target, err)) : 0;
}

int target_hold(struct target *target, const struct memory *memory, struct error *err)
{
	return target->type->hold ? target_failure(target->type->hold(target, memory, err)) : 0;
}

bool target_evicted(const struct target *target)
{
	return target->evicted && !target->stayed_cached;
}

bool target_stayed_cached(const struct target *target)
{
	return target->stayed_cached;
}

struct reach target_reach(const struct target *target)
{
	struct reach reach = target->reach;

	/* A kernel that is built without the accounting gives zeroes. */
	if (access("/proc/self/io", F_OK))
		reach.counts_own = reach.counts_all_own = false;
	return reach;
}

bool target_counters(struct target *target, struct drive_counters *counters)
{
	bool counted = target->type->counters && target->type->counters(target, counters);
	struct rusage usage = { 0 };

	if (!counted)
		*counters = (struct drive_counters){ 0 };
	getrusage(RUSAGE_SELF, &usage);
	counters->own_read_bytes = usage.ru_inblock * SYSFS_SECTOR_BYTES;
	counters->own_write_bytes = usage.ru_oublock * SYSFS_SECTOR_BYTES;
	return counted;
}

int target_engine(struct target *target, const struct engine_setup *setup, struct engine **engine,
		  struct error *err)
{
	int rc = target->type->engine(target, setup, engine, err);

	if (!rc && (*engine)->uring_refusal)
		warnings_add(&target->warnings,
			     "io_uring is denied or missing here (%s), so the %s engine ran; it "
			     "needs more CPU time for each read that reaches the drive",
			     strerror((*engine)->uring_refusal), (*engine)->calls->name);
	return target_failure(rc);
}

/* What was "after" when the target was prepared is "before" the run. */
static void target_recall_temperatures(const struct target *target, json_object *drives)
{
	json_object *earlier = json_get(target->prepared, "drives");

	for (size_t i = 0; i < min(json_length(drives), json_length(earlier)); i++)
		json_set_number(json_object_array_get_idx(drives, i), "temperature_before_c",
				json_get_number(json_object_array_get_idx(earlier, i),
						"temperature_after_c"));
}

json_object *target_describe(const struct target *target)
{
	json_object *description = json_object_new_object();

	json_set_text(description, "kind", target->type->name);
	json_set(description, "path", NULL);
	json_set(description, "file_system", NULL);
	json_set(description, "mount_options", NULL);
	json_set(description, "capacity_bytes", NULL);
	json_set(description, "fill_pct", NULL);
	json_set_number(description, "requested_fill_pct", target->options.fill_pct);
	json_set_number(description, "settle_s", (double)target->options.settle_ns / NS_PER_S);
	json_set_list(description, "drives");
	if (target->type->describe)
		target->type->describe(target, description);
	target_recall_temperatures(target, json_get(description, "drives"));
	return description;
}

/* btrfs reads this far ahead, whatever the drive says. */
#define BTRFS_READAHEAD_BYTES (4 * MIB)

double target_readahead_bytes(const struct target *target)
{
	AUTO_JSON json_object *description = target_describe(target);
	json_object *drives = json_get(description, "drives");
	const char *file_system = json_get_text(description, "file_system") ?: "";
	double bytes = strcmp(file_system, "btrfs") ? 0 : BTRFS_READAHEAD_BYTES;

	bytes = fmax(bytes, json_get_number(description, "readahead_bytes"));
	for (size_t i = 0; i < json_length(drives); i++)
		bytes = fmax(bytes, json_get_number(json_object_array_get_idx(drives, i),
						    "readahead_bytes"));
	return bytes;
}

const struct warnings *target_warnings(const struct target *target)
{
	return &target->warnings;
}

void target_check_validity(struct target *target, struct warnings *not_valid)
{
	if (target->type->check_validity)
		target->type->check_validity(target, not_valid);
}

void target_write(struct target *target, uint32_t runs, json_object *report)
{
	json_set(report, "raw", NULL);
	if (target->type->write)
		target->type->write(target, runs, report);
}

void target_close(struct target *target)
{
	if (target && target->type->close)
		target->type->close(target);
	if (target)
		json_object_put(target->prepared);
	free(target);
}
