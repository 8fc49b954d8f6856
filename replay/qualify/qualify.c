/* Takes the hosts through the tests in step, and sums what they measured. */
#include <math.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "../host/cpu_watch.h"
#include "../host/reach.h"
#include "../result/result.h"
#include "../target/lazy_init.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"
#include "grades.h"
#include "site.h"
#include "trial.h"

/* The files must fit in the page cache, or no reread could come from it. */
#define USUAL_MEMORY_SHARE 4
#define USUAL_MOST_BYTES (32 * GIB)
#define USUAL_DURATION_NS (10 * NS_PER_S)
#define USUAL_THREAD_FACTOR 4
#define USUAL_LEAST_THREADS 16
#define USUAL_MOST_THREADS 256
/* A test that was disturbed by more than this share is run again, so many times in all. */
#define MOST_DISTURBED_SHARE 0.03
#define MOST_TRIES 3

/* What a host tells the others each time that they meet. */
struct host_report {
	struct rate rate;
	double denied_s;	     /* of that test, without a CPU */
	double stolen_share;	     /* of that test's CPU time */
	struct drive_counters drive; /* during that test */
	uint64_t drives_key;
	struct reach reach;
	uint64_t memory_bytes;
	uint32_t cores;
	bool in_memory;
};

struct suite {
	struct qualify_settings settings;
	uint32_t hosts;
	struct target *target;
	struct site site;
	struct host_report own, *words;
	json_object *by_host;
	struct rates rates;
	struct warnings not_valid;
	bool disturbed; /* in each try of some test, so that more tries would not help */
	unsigned begun, repeats;
	uint64_t file_blocks[QUALIFY_MAX_THREADS], moved_blocks[QUALIFY_MAX_THREADS];
};

/* Waits for the other hosts. All return the failure of the first that had one. */
static int suite_meet(struct suite *suite, int rc, struct error *err)
{
	struct team *team = suite->settings.team;

	return team_agree(team, rc, err)
		       ?: team_gather(team, &suite->own, suite->words, sizeof(suite->own), err);
}

static int suite_open_target(struct suite *suite, struct error *err)
{
	const char *folder = suite->settings.folder;
	struct sysinfo info = { 0 };
	int rc = target_open(&suite->target, folder, err);

	if (rc)
		return rc;
	if (target_kind(suite->target) != TARGET_FOLDER)
		return fail(err, EINVAL,
			    "these tests write files, and %s is not a folder; give one on the "
			    "storage to test",
			    folder);
	sysinfo(&info);
	suite->own.memory_bytes = (uint64_t)info.totalram * info.mem_unit;
	suite->own.cores = get_nprocs();
	suite->own.drives_key =
		target_drives_key(suite->target, reach_machine_key(suite->settings.team));
	suite->own.reach = target_reach(suite->target);
	suite->own.in_memory = target_in_memory(suite->target);
	return 0;
}

/* The defaults suit the smallest host, so that all come to the same. */
static int suite_settle(struct suite *suite, struct error *err)
{
	struct qualify_settings *settings = &suite->settings;
	struct rates *rates = &suite->rates;
	uint64_t size_bytes = USUAL_MOST_BYTES;
	uint32_t cores = USUAL_MOST_THREADS, most;

	for (uint32_t i = 0; i < suite->hosts; i++) {
		size_bytes = min(size_bytes, suite->words[i].memory_bytes / USUAL_MEMORY_SHARE);
		cores = min(cores, suite->words[i].cores);
		if (suite->words[i].in_memory)
			warnings_add_coded(&suite->not_valid, "in_memory",
					   "the target is in memory, so no drive was tested");
	}
	rates->hosts = suite->hosts;
	rates->threads[rates->counts++] = most = 1;
	for (size_t i = 0; i < QUALIFY_MAX_COUNTS && settings->threads[i]; i++)
		if (settings->threads[i] > most)
			rates->threads[rates->counts++] = most = settings->threads[i];
	while (!*settings->threads && most < max(cores, (uint32_t)USUAL_LEAST_THREADS))
		rates->threads[rates->counts++] = most *= USUAL_THREAD_FACTOR;
	settings->duration_ns = settings->duration_ns ?: USUAL_DURATION_NS;
	settings->size_bytes = settings->size_bytes ?: round_down(size_bytes, MIB);
	if (settings->size_bytes < most * MIB)
		return fail(err, EINVAL,
			    "%u threads need a --size of at least %u MiB; give that, or fewer "
			    "--threads",
			    most, most);
	return 0;
}

static int suite_open(struct suite *suite, struct error *err)
{
	const struct qualify_settings *settings = &suite->settings;
	int rc = suite_meet(suite, suite_open_target(suite, err), err) ?: suite_settle(suite, err);

	suite->site.dataset.proves_eviction = suite->own.reach.eviction_proves;
	if (!rc)
		rc = site_open(&suite->site, settings->team, settings->folder,
			       suite->rates.threads[suite->rates.counts - 1], err)
			     ?: site_check_room(&suite->site, settings->team, settings->size_bytes,
						err);
	return suite_meet(suite, rc, err);
}

static int suite_word_failure(const struct suite *suite, const struct trial_plan *plan,
			      struct test_name name, int rc, struct error *err)
{
	if (!rc)
		return 0;
	if (rc == -EINTR)
		return fail(err, EINTR, "it was stopped");
	if (rc == -EINVAL && plan->direct)
		return fail(err, ENOTSUP, "%s refuses O_DIRECT, which the direct tests need",
			    suite->settings.folder);
	return fail(err, -rc, "the %s, failed in %s: %m", name.text, suite->settings.folder);
}

/* A write is synced, so it needs no other evidence where no drive counts. */
static double suite_stored_bytes(const struct suite *suite, const struct trial_plan *plan,
				 enum phase phase, bool counted)
{
	const struct host_report *own = &suite->own;
	struct run_reads reads = {
		.needed_bytes = own->rate.bytes,
		.direct_bytes = plan->direct ? own->rate.bytes : 0,
		.pass_bytes = own->rate.bytes,
		.memory_bytes = (double)own->memory_bytes,
		.has_drive = counted,
		.evicted = suite->site.evicted && !phase_rereads(phase),
	};

	if (own->in_memory)
		return 0;
	if (plan->writes)
		return counted ? (double)own->drive.write_bytes : NAN;
	return reach_stored_bytes(own->reach, &own->drive, reads);
}

static int suite_time(struct suite *suite, struct trial *trial, const struct trial_plan *plan,
		      enum phase phase)
{
	struct drive_counters before;
	bool counted = target_counters(suite->target, &before);
	struct rate *rate = &suite->own.rate;
	struct core_times cores = { 0 };
	struct cpu_watch watch;
	int rc = cpu_watch_start(&watch, &(struct error){ 0 });

	if (rc)
		return rc;
	*rate = (struct rate){ 0 };
	core_times_add_now(&cores, -1);
	rc = trial_run(trial, suite->moved_blocks, &rate->seconds);
	suite->own.denied_s = (double)cpu_watch_stop(&watch) / NS_PER_S;
	core_times_add_now(&cores, 1);
	suite->own.stolen_share =
		core_times_stolen_share(cores, (int64_t)(fmax(rate->seconds, 1) * NS_PER_S));
	if (target_counters(suite->target, &suite->own.drive) == counted)
		drive_counters_add(&suite->own.drive, &before, -1);
	else
		suite->own.drive = (struct drive_counters){ 0 };
	for (uint32_t i = 0; i < plan->threads; i++)
		rate->bytes += (double)suite->moved_blocks[i] * plan->block_bytes;
	rate->device_bytes = suite_stored_bytes(suite, plan, phase, counted);
	if (plan->writes)
		memcpy(suite->file_blocks, suite->moved_blocks, sizeof(suite->file_blocks));
	return rc;
}

/* Over the longest time: a host that ends early leaves its share to the others. */
static void suite_sum(struct suite *suite, size_t mode, size_t count, enum phase phase)
{
	struct rate *sum = &suite->rates.of[mode][count][phase];

	for (uint32_t i = 0; i < suite->hosts; i++) {
		const struct rate *rate = &suite->words[i].rate;

		sum->bytes += rate->bytes;
		sum->seconds = fmax(sum->seconds, rate->seconds);
		/* Hosts may see one drive, whose count must not hide another's cache. */
		sum->device_bytes +=
			rate->device_bytes > rate->bytes ? rate->bytes : rate->device_bytes;
		if (suite->by_host)
			grades_write_rate(
				json_get(json_object_array_get_idx(suite->by_host, i), "points"),
				rate, mode, suite->rates.threads[count], phase);
	}
}

/* What others moved on a host's drives. The hosts that share those are not others. */
static double suite_others_bytes(const struct suite *suite, const struct host_report *word,
				 uint32_t syncs)
{
	struct drive_counters drive = { .disk_read_bytes = word->drive.disk_read_bytes,
					.disk_write_bytes = word->drive.disk_write_bytes };
	uint64_t sharers = 0;

	for (uint32_t i = 0; i < suite->hosts; i++) {
		if (suite->words[i].drives_key != word->drives_key)
			continue;
		drive.own_read_bytes += suite->words[i].drive.own_read_bytes;
		drive.own_write_bytes += suite->words[i].drive.own_write_bytes;
		sharers++;
	}
	return reach_others_bytes(word->reach, &drive, sharers * syncs);
}

/* Adds what disturbed the last test on any host. One of under a second is judged as a second. */
static void suite_check_validity(const struct suite *suite, const struct trial_plan *plan,
				 enum phase phase, struct test_name name,
				 struct warnings *not_valid)
{
	for (uint32_t i = 0; i < suite->hosts && !not_valid->count; i++) {
		const struct host_report *word = &suite->words[i];
		double others_bytes =
			suite_others_bytes(suite, word, plan->writes ? plan->threads : 0);
		double all_bytes =
			(double)word->drive.disk_read_bytes + (double)word->drive.disk_write_bytes;

		if ((plan->direct || !phase_rereads(phase)) &&
		    others_bytes > MOST_DISTURBED_SHARE * all_bytes)
			warnings_add_coded(not_valid, CODE_OTHER_IO,
					   "other programs read or wrote %s on the drive during "
					   "the %s; " OTHER_IO_REMEDY,
					   units_size(others_bytes).text, name.text);
		if (word->denied_s > MOST_DISTURBED_SHARE * fmax(word->rate.seconds, 1))
			warnings_add_coded(
				not_valid, CODE_DENIED,
				DENIED_CAUSES
				" kept the %s, from the CPU for %s; run again without that",
				name.text, units_time(word->denied_s).text);
		if (word->stolen_share > MOST_DISTURBED_SHARE)
			warnings_add_coded(not_valid, CODE_STOLEN,
					   "the hypervisor took %.0f%% of the CPU time of the "
					   "%s; " STOLEN_REMEDY,
					   100 * word->stolen_share, name.text);
	}
}

static int suite_try(struct suite *suite, const struct trial_plan *plan, enum phase phase,
		     struct test_name name, struct error *err)
{
	AUTO(trial_cleanup) struct trial *trial = NULL;
	int rc = 0;

	if (plan->writes)
		memcpy(suite->file_blocks, plan->wanted_blocks,
		       plan->threads * sizeof(*suite->file_blocks));
	if (!phase_rereads(phase))
		rc = site_reset(&suite->site, plan->writes ? 0 : plan->threads,
				!target_in_memory(suite->target), err);
	if (!rc)
		rc = suite_word_failure(suite, plan, name, trial_open(&trial, plan), err);
	rc = suite_meet(suite, rc, err);
	if (rc)
		return rc;
	rc = suite_word_failure(suite, plan, name, suite_time(suite, trial, plan, phase), err);
	return suite_meet(suite, rc, err);
}

static int suite_test(struct suite *suite, size_t mode, size_t count, enum phase phase,
		      struct error *err)
{
	uint32_t threads = suite->rates.threads[count];
	struct test_name name = grades_test_name(mode, threads, phase);
	uint64_t wanted_blocks[QUALIFY_MAX_THREADS];
	char what[96];
	const struct trial_plan plan = {
		.folder_fd = suite->site.folder_fd,
		.threads = threads,
		.block_bytes = qualify_modes[mode].block_bytes,
		.direct = qualify_modes[mode].direct,
		.writes = phase == PHASE_WRITE,
		.random = phase >= PHASE_RANDOM_READ,
		.duration_ns = suite->settings.duration_ns,
		.file_blocks = suite->file_blocks,
		.wanted_blocks = wanted_blocks,
		.progress = suite->settings.progress,
		.what = what,
	};
	struct warnings not_valid;
	unsigned tries = 0;

	snprintf(what, sizeof(what), "%u/%u %s", ++suite->begun,
		 MODES * PHASES * suite->rates.counts, name.text);
	/* A read that ran out of time left the rest cold, so its reread ends there too. */
	for (uint32_t i = 0; i < threads; i++)
		wanted_blocks[i] = plan.writes
					   ? suite->settings.size_bytes / threads / plan.block_bytes
				   : phase_rereads(phase) ? suite->moved_blocks[i]
							  : suite->file_blocks[i];
	do {
		int rc = suite_try(suite, &plan, phase, name, err);

		if (rc)
			return rc;
		suite->repeats += tries > 0;
		not_valid.count = 0;
		if (!suite->disturbed)
			suite_check_validity(suite, &plan, phase, name, &not_valid);
		rc = lazy_init_await(suite->target, suite->settings.team, &not_valid, plan.progress,
				     err);
		if (rc < 0)
			return rc;
	} while (not_valid.count && ++tries < MOST_TRIES);
	suite->disturbed |= not_valid.count > 0;
	warnings_append(&suite->not_valid, &not_valid);
	suite_sum(suite, mode, count, phase);
	return 0;
}

static int suite_test_all(struct suite *suite, json_object *report, struct error *err)
{
	int rc = 0;

	suite->by_host = suite->hosts > 1 ? json_object_new_array() : NULL;
	json_set(report, "hosts", suite->by_host);
	for (uint32_t i = 0; suite->by_host && i < suite->hosts; i++) {
		json_object *host = json_set_object(suite->by_host, NULL);

		json_set_count(host, "host", i);
		json_set_text(host, "name", team_name(suite->settings.team, i));
		json_set_list(host, "points");
	}
	for (size_t mode = 0; mode < MODES; mode++)
		for (size_t count = 0; count < suite->rates.counts; count++)
			for (enum phase phase = 0; !rc && phase < PHASES; phase++)
				rc = suite_test(suite, mode, count, phase, err);
	return rc;
}

static void suite_write(struct suite *suite, const char *error, json_object *report,
			struct warnings *warnings)
{
	json_object *settings, *threads;

	if (error)
		warnings_add_coded(&suite->not_valid, "ended_early", "the tests ended early: %s",
				   error);
	grades_write(&suite->rates, report, &suite->not_valid, warnings);
	for (size_t i = 0; i < suite->not_valid.count; i++)
		warnings_add(warnings, "the result is not valid: %s", suite->not_valid.text[i]);
	json_set_text(report, "error", error);
	json_set_count(report, "repeats", suite->repeats);
	json_set(report, "target", target_describe(suite->target));
	result_write_host(json_set_object(report, "host"));
	settings = json_set_object(report, "settings");
	json_set_text(settings, "version", TRAINTRACE_VERSION);
	json_set_count(settings, "size_bytes", suite->settings.size_bytes);
	json_set_number(settings, "duration_s", (double)suite->settings.duration_ns / NS_PER_S);
	threads = json_set_list(settings, "threads");
	for (size_t i = 0; i < suite->rates.counts; i++)
		json_set_count(threads, NULL, suite->rates.threads[i]);
}

int qualify_run(const struct qualify_settings *settings, json_object *report,
		struct warnings *warnings, struct error *err)
{
	uint32_t hosts = team_hosts(settings->team);
	AUTO_FREE struct host_report *words = calloc(hosts, sizeof(*words));
	AUTO_FREE struct suite *suite = malloc(sizeof(*suite));
	const char *error = NULL;
	int rc;

	if (!suite || !words)
		return fail_memory(err);
	*suite = (struct suite){ *settings, hosts, .site = SITE_CLOSED, .words = words };
	rc = suite_open(suite, err);
	if (!rc && suite_test_all(suite, report, err))
		error = err->message;
	site_clear(&suite->site, warnings);
	site_close(&suite->site);
	if (!rc) {
		team_resume(settings->team);
		warnings_append(warnings, target_warnings(suite->target));
		rc = team_collect_warnings(settings->team, warnings, err);
	}
	if (!rc)
		suite_write(suite, error, report, warnings);
	target_close(suite->target);
	return rc;
}
