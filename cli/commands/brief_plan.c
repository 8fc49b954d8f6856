/* Runs a brief's sweeps, and keeps each so that a brief can be resumed. */
#include "brief_plan.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <sodium.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "../options/trace_input.h"
#include "../program/command.h"
#include "../program/output.h"
#include "base/arith.h"
#include "base/text.h"
#include "exchange/compare.h"
#include "sweep.h"

#define RESUME_FOLDER "traintrace-brief.part"
#define HASH_BYTES 16
#define MOST_CHILDREN 8 /* each has an analysis of its own in memory */

struct cell {
	const struct named_argument *drive;
	const struct plan_workload *workload;
	const char *type;
	bool modelled;
	bool has_data; /* on its drive, from this run */
	int trace_fd;
	char trace[PATH_MAX];
	char path[PATH_MAX]; /* where its result is kept */
	json_object *words;  /* of its sweep */
	json_object *notes;  /* synth's warnings */
	json_object *result;
	pid_t child; /* that sweeps it, and writes the result to `result_fd` */
	int result_fd;
};

struct planned_cells {
	struct cell *items;
	size_t count, started;
};

static void cells_close(struct planned_cells *cells)
{
	for (struct cell *cell = cells->items; cell < cells->items + cells->count; cell++) {
		/* A model's sweep leaves nothing behind. */
		if (cell->child > 0 && !kill(cell->child, SIGKILL))
			waitpid(cell->child, NULL, 0);
		cleanup_fd(&cell->trace_fd);
		cleanup_fd(&cell->result_fd);
		json_object_put(cell->words);
		json_object_put(cell->notes);
		json_object_put(cell->result);
	}
	free(cells->items);
}

struct quantity plan_today(void)
{
	struct quantity date = { "" };
	time_t now = time(NULL);
	struct tm local;

	if (localtime_r(&now, &local))
		strftime(date.text, sizeof(date.text), "%F", &local);
	return date;
}

static int plan_fail(int rc, const struct error *err)
{
	command_fail(err);
	return rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

static int plan_synth(const struct brief_plan *plan, const struct plan_workload *workload,
		      const char *type, json_object *header, struct warnings *warnings,
		      struct error *err)
{
	struct synth_request request = plan->synth;

	request.workload = workload->named.text;
	request.accelerator = type;
	return synth_header(&request, header, warnings, err);
}

static int check_workload(const struct brief_plan *plan, const struct plan_workload *workload,
			  struct error *err)
{
	AUTO(trace_input_close) struct trace_input input = { workload->named.text };
	int rc = workload->is_trace ? trace_input_open(&input, false, err) : 0;

	for (size_t i = 0; !rc && i < plan->type_count; i++) {
		AUTO_JSON json_object *header = json_object_new_object();
		struct compute_choice choice = plan->compute;
		struct compute_scale scale;

		choice.accelerator = plan->types[i];
		rc = workload->is_trace ? analysis_scale(input.analysis, choice, &scale, err)
					: plan_synth(plan, workload, plan->types[i], header,
						     &input.warnings, err);
	}
	return rc;
}

static int plan_open_drive(const struct brief_plan *plan, const struct named_argument *drive,
			   struct target **target, struct error *err)
{
	return target_open(target, drive->text, err)
		       ?: target_configure(*target, &(struct target_options){ plan->allow_writes },
					   err);
}

int plan_check(const struct brief_plan *plan)
{
	struct error err, cause;
	int rc = 0;

	for (size_t i = 0; !rc && i < plan->drive_count; i++) {
		AUTO(target_cleanup) struct target *target = NULL;

		rc = plan_open_drive(plan, &plan->drives[i], &target, &err);
	}
	for (size_t i = 0; !rc && i < plan->workload_count; i++) {
		rc = check_workload(plan, &plan->workloads[i], &cause);
		if (rc)
			error_set(&err, -rc, "%s: %s", plan->workloads[i].named.name,
				  cause.message);
	}
	if (!rc && plan->folder && plan->drive_count && !plan->dry &&
	    ((mkdir(plan->folder, 0777) && errno != EEXIST) || access(plan->folder, W_OK | X_OK)))
		rc = fail(&err, errno, "cannot keep results in %s: %m", plan->folder);
	return rc ? plan_fail(rc, &err) : EXIT_DONE;
}

/* A synthetic trace is a header alone, so it stays in memory. */
static int cell_open_trace(struct cell *cell, const struct brief_plan *plan,
			   struct warnings *warnings, struct error *err)
{
	AUTO_JSON json_object *header = json_object_new_object();
	AUTO(trace_writer_cleanup) struct trace_writer *writer = NULL;
	const char *text = cell->workload->named.text;
	int rc;

	cell->trace_fd = cell->workload->is_trace ? open(text, O_RDONLY | O_CLOEXEC)
						  : memfd_create("workload", MFD_CLOEXEC);
	if (cell->trace_fd < 0)
		return fail(err, errno, "cannot open %s: %m", text);
	if (cell->workload->is_trace) {
		snprintf(cell->trace, sizeof(cell->trace), "%s", text);
		return 0;
	}
	snprintf(cell->trace, sizeof(cell->trace), "/proc/self/fd/%d", cell->trace_fd);
	rc = plan_synth(plan, cell->workload, cell->type, header, warnings, err);
	rc = rc ?: trace_writer_open(&writer, dup(cell->trace_fd), text, header, err);
	return rc ?: trace_writer_finish(writer, err);
}

static void words_append(json_object *words, json_object *more)
{
	for (size_t i = 0; i < json_length(more); i++)
		json_set(words, NULL, json_object_get(json_object_array_get_idx(more, i)));
}

/* Paths need not be UTF-8. */
static void words_add(json_object *words, const char *word)
{
	json_set(words, NULL, json_object_new_string(word));
}

static void hash_json(crypto_generichash_state *state, json_object *value)
{
	const char *text = json_object_to_json_string(value);

	crypto_generichash_update(state, (const unsigned char *)text, strlen(text) + 1);
}

/* Another drive may have been put at the same path. Its fill and temperature change as it runs. */
static void hash_target(crypto_generichash_state *state, const struct target *target)
{
	static const char *const keys[] = { "name",	  "model",	     "firmware",
					    "size_bytes", "readahead_bytes", "scheduler" };
	AUTO_JSON json_object *description = target_describe(target);
	json_object *drives = json_get(description, "drives");

	hash_json(state, target_kind(target) == TARGET_SIM
				 ? description
				 : json_get(description, "mount_options"));
	hash_json(state, json_get(description, "file_system"));
	for (size_t i = 0; i < json_length(drives); i++)
		for (size_t j = 0; j < COUNT_OF(keys); j++)
			hash_json(state, json_get(json_object_array_get_idx(drives, i), keys[j]));
}

/* A kept sweep is taken only for the same release, names, options, drive and trace. */
static int cell_find_path(struct cell *cell, const char *folder, const struct target *target,
			  struct error *err)
{
	char key[2 * HASH_BYTES + 1];
	unsigned char block[1 << 16];
	crypto_generichash_state state;
	ssize_t length = snprintf((char *)block, sizeof(block), TRAINTRACE_VERSION "\n%s\n%s\n",
				  cell->drive->name, cell->workload->named.name);

	crypto_generichash_init(&state, NULL, 0, HASH_BYTES);
	crypto_generichash_update(&state, block, length);
	hash_json(&state, cell->words);
	hash_target(&state, target);
	for (off_t at = 0; (length = pread(cell->trace_fd, block, sizeof(block), at)) > 0;
	     at += length)
		crypto_generichash_update(&state, block, length);
	if (length < 0)
		return fail(err, errno, "cannot read %s: %m", cell->workload->named.text);
	crypto_generichash_final(&state, block, HASH_BYTES);
	sodium_bin2hex(key, sizeof(key), block, HASH_BYTES);
	snprintf(cell->path, sizeof(cell->path), "%s/%s.json", folder, key);
	return 0;
}

static int cell_open(struct cell *cell, const struct brief_plan *plan, struct error *err)
{
	AUTO(target_cleanup) struct target *target = NULL;
	struct warnings warnings = { 0 };
	int rc = plan_open_drive(plan, cell->drive, &target, err)
			 ?: cell_open_trace(cell, plan, &warnings, err);

	if (rc)
		return rc;
	cell->modelled = target_kind(target) == TARGET_SIM;
	cell->notes = json_object_new_array();
	for (size_t i = 0; i < warnings.count; i++)
		json_set_text(cell->notes, NULL, warnings.text[i]);
	cell->words = json_object_new_array();
	words_add(cell->words, "traintrace brief");
	words_add(cell->words, "--target");
	words_add(cell->words, cell->drive->text);
	words_append(cell->words, plan->words);
	if (target_kind(target) == TARGET_FOLDER || target_kind(target) == TARGET_DEVICE)
		words_append(cell->words, plan->real_words);
	if (cell->type && cell->workload->is_trace) {
		words_add(cell->words, "-g");
		words_add(cell->words, cell->type);
	}
	rc = cell_find_path(cell, plan->folder ?: RESUME_FOLDER, target, err);
	if (plan->dry)
		words_add(cell->words, "--dry-run");
	words_add(cell->words, "--");
	words_add(cell->words, cell->trace);
	return rc;
}

static int cell_sweep(const struct cell *cell, json_object **result)
{
	size_t count = json_length(cell->words);
	AUTO_FREE char **argv = calloc(count + 1, sizeof(*argv));
	struct error err;

	if (!argv)
		return plan_fail(fail_memory(&err), &err);
	for (size_t i = 0; i < count; i++)
		argv[i] = (char *)json_object_get_string(json_object_array_get_idx(cell->words, i));
	return sweep_command((int)count, argv, result);
}

static int plan_keep(const struct brief_plan *plan, const char *path, json_object *result,
		     struct error *err)
{
	AUTO(output_discard) struct output output = { 0 };
	struct destination destination = plan->private;
	int rc;

	destination.path = path;
	destination.force = true;
	if (!plan->folder && mkdir(RESUME_FOLDER, 0777) && errno != EEXIST)
		return fail(err, errno, "cannot make " RESUME_FOLDER ": %m");
	rc = output_open_stream(&output, &destination, err);
	if (rc)
		return rc;
	fprintf(output.stream, "%s\n", json_object_to_json_string(result));
	return output_commit(&output, err);
}

static void cells_tell(struct planned_cells *cells, const struct cell *cell)
{
	struct error line;

	snprintf(line.message, sizeof(line.message), "%zu of %zu: %s, %s%s%s%s", ++cells->started,
		 cells->count, cell->drive->name, cell->workload->named.name,
		 cell->type ? ", " : "", cell->type ?: "",
		 cell->result ? ": kept from an earlier run" : "");
	text_print(stderr, line.message);
	fputc('\n', stderr);
}

/* One that gave no count is worth another try. */
static bool result_is_final(json_object *result)
{
	const char *limit = json_get_text(result, "limited_by") ?: "";

	return !strcmp(limit, "storage") || !strcmp(limit, "loader") ||
	       json_get_number(result, "max_accelerators") > 0;
}

/* A sweep that ended without a report has said why, and stands in the brief as a gap. */
static void cell_finish(struct cell *cell, const struct brief_plan *plan)
{
	struct warnings warnings = { 0 };
	struct error err;

	if (!cell->result) {
		cell->result = json_object_new_object();
		json_set(cell->result, "max_accelerators", NULL);
		json_set_text(cell->result, "error", "its sweep could not be run");
	}
	words_append(json_get(cell->result, "warnings"), cell->notes);
	json_set_count(cell->result, "schema", 1);
	brief_label(cell->result,
		    (struct brief_label){ cell->drive->name, cell->workload->named.name, cell->type,
					  plan_today().text });
	if (result_is_final(cell->result) && plan_keep(plan, cell->path, cell->result, &err))
		warnings_add(&warnings, "a brief that is resumed will sweep this again: %s",
			     err.message);
	command_warn(&warnings);
}

/* A drive's sweeps of one workload follow each other, so that they can share its data. */
static int cells_open(struct planned_cells *cells, const struct brief_plan *plan)
{
	size_t types = plan->type_count, workloads = plan->workload_count;
	size_t count = plan->drive_count * workloads * types;
	struct error err;

	cells->items = calloc(count + 1, sizeof(*cells->items));
	if (!cells->items)
		return plan_fail(fail_memory(&err), &err);
	for (size_t i = 0; i < count; i++) {
		struct cell *cell = &cells->items[cells->count++];
		int rc;

		*cell = (struct cell){ &plan->drives[i / types / workloads],
				       &plan->workloads[i / types % workloads],
				       plan->types[i % types], .trace_fd = -1, .result_fd = -1 };
		rc = cell_open(cell, plan, &err);
		if (rc)
			return plan_fail(rc, &err);
		words_add(plan->kept, cell->path);
		if (compare_load(cell->path, &cell->result, &err))
			json_object_put(take_pointer(&cell->result));
	}
	return EXIT_DONE;
}

static int cell_start_child(struct cell *cell)
{
	struct error err;
	int status;

	cell->result_fd = memfd_create("result", MFD_CLOEXEC);
	cell->child = cell->result_fd < 0 ? -1 : fork();
	if (cell->child < 0)
		return plan_fail(fail(&err, errno, "cannot start a sweep: %m"), &err);
	if (cell->child)
		return EXIT_DONE;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	status = cell_sweep(cell, &cell->result);
	_exit(status
		      ?: json_object_to_fd(cell->result_fd, cell->result, 0) ? EXIT_FAILED
									     : EXIT_DONE);
}

/* Until one child has ended, or a signal has come. */
static int cells_await(struct planned_cells *cells, const struct brief_plan *plan, int *running)
{
	int status;
	pid_t child = wait(&status);
	struct error err;

	if (child < 0)
		return errno == EINTR
			       ? EXIT_DONE
			       : plan_fail(fail(&err, errno, "cannot wait for a sweep: %m"), &err);
	for (struct cell *cell = cells->items; cell < cells->items + cells->count; cell++) {
		if (cell->child != child)
			continue;
		cell->child = 0;
		--*running;
		if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_USAGE)
			return EXIT_USAGE;
		if (!status && lseek(cell->result_fd, 0, SEEK_SET) == 0)
			cell->result = json_object_from_fd(cell->result_fd);
		cell_finish(cell, plan);
	}
	return EXIT_DONE;
}

/* Virtual time is the same on a busy host, so models are swept side by side. */
static int cells_sweep_models(struct planned_cells *cells, const struct brief_plan *plan)
{
	cpu_set_t cores;
	int most = sched_getaffinity(0, sizeof(cores), &cores)
			   ? MOST_CHILDREN
			   : min(CPU_COUNT(&cores), MOST_CHILDREN);
	int status = EXIT_DONE, running = 0;
	size_t next = 0;

	signal(SIGCHLD, SIG_DFL);
	while (!status && !stop_requested && (running || next < cells->count)) {
		struct cell *cell = &cells->items[next];

		if (running == most || next == cells->count) {
			status = cells_await(cells, plan, &running);
			continue;
		}
		next++;
		if (!cell->modelled || cell->result)
			continue;
		cells_tell(cells, cell);
		status = cell_start_child(cell);
		running++;
	}
	return status;
}

/* So that each workload has the drive's whole room. What was there before the brief stays. */
static void cell_remove_data(const struct cell *cell)
{
	json_object *points = json_get(cell->result, "points");
	struct error ignored;

	/* A sweep has itself removed all but its last data set. */
	for (size_t i = 0; i < json_length(points); i++) {
		json_object *set = json_get(json_object_array_get_idx(points, i), "data_set");

		if (json_get_bool(set, "made") && json_get_text(set, "folder"))
			target_clean_set(cell->drive->text, json_get_text(set, "folder"), &ignored);
	}
}

static int cells_sweep_drives(struct planned_cells *cells, const struct brief_plan *plan)
{
	for (size_t i = 0; i < cells->count && !stop_requested; i++) {
		struct cell *cell = &cells->items[i];

		if (cell->result)
			continue;
		for (struct cell *done = cells->items; done < cell; done++)
			if (done->drive == cell->drive && done->workload != cell->workload &&
			    done->has_data) {
				cell_remove_data(done);
				done->has_data = false;
			}
		cells_tell(cells, cell);
		if (cell_sweep(cell, &cell->result) == EXIT_USAGE)
			return EXIT_USAGE;
		cell->has_data = true;
		cell_finish(cell, plan);
	}
	return EXIT_DONE;
}

int plan_run(const struct brief_plan *plan, json_object *report, bool *failed)
{
	AUTO(cells_close) struct planned_cells cells = { 0 };
	int status = cells_open(&cells, plan), rc = 0;
	struct error err;

	for (size_t i = 0; !status && i < cells.count; i++)
		if (cells.items[i].result)
			cells_tell(&cells, &cells.items[i]);
	signals_catch();
	status = status ?: cells_sweep_models(&cells, plan) ?: cells_sweep_drives(&cells, plan);
	if (status)
		return status;
	if (stop_requested)
		rc = fail(&err, EINTR,
			  "stopped; run the same command to resume from the sweeps in %s",
			  plan->folder ?: RESUME_FOLDER);
	for (size_t i = 0; !rc && i < cells.count; i++) {
		*failed |= json_get(cells.items[i].result, "error") != NULL;
		rc = brief_add(report, cells.items[i].result, cells.items[i].path, &err);
	}
	return rc ? plan_fail(rc, &err) : EXIT_DONE;
}

/* The accelerator types of a workload may share its data, so the sums are upper bounds. */
int plan_dry_run(const struct brief_plan *plan, json_object *report)
{
	AUTO(cells_close) struct planned_cells cells = { 0 };
	json_object *sweeps = json_set_list(report, "sweeps");
	int status = cells_open(&cells, plan);
	double bytes = 0, seconds = 0;
	bool fits = true;

	for (size_t i = 0; !status && i < cells.count; i++) {
		struct cell *cell = &cells.items[i];
		json_object *sweep;

		if (cell->result)
			continue;
		status = cell_sweep(cell, &cell->result);
		sweep = cell->result;
		brief_label(sweep, (struct brief_label){ cell->drive->name,
							 cell->workload->named.name, cell->type });
		json_set(sweeps, NULL, json_object_get(sweep));
		fits &= json_get_bool(sweep, "fits");
		bytes += json_get_number(sweep, "write_bytes");
		seconds += cell->modelled ? 0 : json_get_number(sweep, "estimated_s");
	}
	json_set_bool(report, "dry_run", true);
	json_set_bool(report, "fits", fits);
	json_set_number(report, "write_bytes", bytes);
	json_set_number(report, "estimated_s", seconds > 0 ? seconds : NAN);
	return status;
}

void plan_finish(const struct brief_plan *plan)
{
	if (plan->folder || !json_length(plan->kept))
		return;
	for (size_t i = 0; i < json_length(plan->kept); i++)
		unlink(json_object_get_string(json_object_array_get_idx(plan->kept, i)));
	rmdir(RESUME_FOLDER);
}
