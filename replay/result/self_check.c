/*
 * Runs a workload in virtual time with its capture's own I/O times, in which it must take the job's
 * time.
 */
#include <math.h>

#include "../schedule/lane.h"
#include "base/heap.h"
#include "range.h"

struct check_lane {
	struct lane lane;
	struct heap completions;
};

/* The pipeline is arithmetic, so only the lanes' turns on the cores have to come in order. */
struct self_check {
	const struct workload *workload;
	bool perfect_drive;
	struct pipeline *pipeline;
	struct tally tally, own;
	VECTOR(struct check_lane) lanes;
	struct heap working;
};

static void self_check_close(struct self_check *check)
{
	if (!check)
		return;
	for (size_t i = 0; i < check->lanes.count; i++)
		heap_free(&check->lanes.items[i].completions);
	vector_free(&check->lanes);
	heap_free(&check->working);
	pipeline_close(check->pipeline);
	free(check);
}
DEFINE_CLEANUP(self_check)

/* Until it has finished its task, or wants a core after `now_ns`. */
static int check_drive(struct self_check *check, uint32_t index, int64_t now_ns, struct error *err)
{
	struct lane *lane = &check->lanes.items[index].lane;
	struct heap *completions = &check->lanes.items[index].completions;

	while (!stop_requested) {
		int rc = lane_advance(lane, check->workload, now_ns, err);

		if (rc < 0)
			return rc;
		if (rc == LANE_FINISHED)
			return pipeline_finish_task(check->pipeline, index, &lane->effort, err);
		if (rc == LANE_WORKS)
			return heap_push(&check->working, lane->clock_ns, index) ? 0
										 : fail_memory(err);
		if (rc == LANE_WAITS)
			lane_completed(lane, 0, 0, heap_pop(completions).key);
		else if (heap_push(completions,
				   moment_sum(lane->clock_ns,
					      check->perfect_drive ? 0
								   : max(lane->op.captured_ns, 0)),
				   0))
			lane_issued(lane);
		else
			return fail_memory(err);
	}
	return fail(err, EINTR, "stopped before the replay began");
}

static int check_run_epoch(struct self_check *check, struct error *err)
{
	struct task task;
	int rc = 0;

	while (!rc) {
		if (pipeline_next_task(check->pipeline, &task)) {
			struct check_lane *each = &check->lanes.items[task.lane];

			each->lane.in_flight = each->completions.tree.count = 0;
			rc = lane_start(&each->lane, check->workload, &task, 0, err)
				     ?: check_drive(check, task.lane, -1, err);
		} else if (heap_count(&check->working)) {
			struct heap_item next = heap_pop(&check->working);

			rc = check_drive(check, next.value, next.key, err);
		} else {
			break;
		}
	}
	pipeline_end_epoch(check->pipeline, &(struct load){ 0 });
	return rc;
}

static int check_run(struct self_check **out, const struct workload *workload, bool perfect_drive,
		     struct error *err)
{
	struct self_check *check = *out = calloc(1, sizeof(*check));
	int rc;

	if (!check)
		return fail_memory(err);
	check->workload = workload;
	check->perfect_drive = perfect_drive;
	rc = pipeline_open(&check->pipeline, workload, &COMPUTE_AS_CAPTURED, (struct share){ 0, 1 },
			   &check->tally, &check->own, err);
	if (!rc && !vector_cover(&check->lanes, pipeline_lanes(check->pipeline)))
		return fail_memory(err);
	while (!rc && (rc = pipeline_begin_epoch(check->pipeline, err)) > 0)
		rc = check_run_epoch(check, err);
	return rc;
}

/*
 * A thread also waits for a core when other programs have it, and for a moment whenever it wakes.
 * Those waits would come again, so they stay in its think times.
 */
static int model_fit_cores(struct workload *workload, struct error *err)
{
	AUTO(self_check_cleanup) struct self_check *check = NULL;
	int rc;

	if (!(workload->cpu.cores > 0))
		return 0;
	workload->cpu.own_waits = 1;
	rc = check_run(&check, workload, false, err);
	if (!rc)
		workload->cpu.own_waits =
			fmin(check->tally.core_wait_ns / check->tally.captured_core_wait_ns, 1);
	return rc;
}

/* MLPerf's formula as the analysis has it, in which all epochs weigh the same. */
static int model_find_pct(const struct workload *workload, bool perfect_drive, double *pct,
			  struct error *err)
{
	AUTO(self_check_cleanup) struct self_check *check = NULL;
	int rc = check_run(&check, workload, perfect_drive, err);

	if (!rc)
		*pct = check->tally.epoch_pct_sum[TIMELINE_REAL] / (double)check->tally.epochs;
	return rc;
}

int replay_fit_model(struct workload *workload, struct gains *gains, struct error *err)
{
	double cores = workload->cpu.cores, pct, perfect_pct, cores_pct, network_pct;
	int rc = model_fit_cores(workload, err);

	if (rc || !gains)
		return rc;
	rc = model_find_pct(workload, false, &pct, err)
		     ?: model_find_pct(workload, true, &perfect_pct, err);
	workload->cpu.cores = INFINITY;
	rc = rc ?: model_find_pct(workload, false, &cores_pct, err);
	workload->cpu.cores = cores;
	workload->perfect_network = true;
	rc = rc ?: model_find_pct(workload, false, &network_pct, err);
	workload->perfect_network = false;
	if (!rc)
		*gains = (struct gains){ perfect_pct / pct, cores_pct / pct, network_pct / pct };
	return rc;
}

int replay_check_model(const struct workload *workload, struct replay_model *check,
		       struct warnings *not_valid, struct error *err)
{
	double nearest_pct;
	int rc = 0;

	*check = REPLAY_NO_MODEL;
	if (!(workload->captured_pct > 0) || workload->level != LEVEL_FILE ||
	    !workload_trains(workload) || workload->compute_hidden)
		return 0;
	EACH_FORM(workload, form) {
		double pct = NAN;

		rc = rc ?: model_find_pct(workload, false, &pct, err);
		check->pct = form == BOUND_USED ? pct : check->pct;
		check->least_pct = fmin(check->least_pct, pct);
		check->greatest_pct = fmax(check->greatest_pct, pct);
	}
	/* The job's own loader may lie between two forms. */
	nearest_pct = fmin(fmax(workload->captured_pct, check->least_pct), check->greatest_pct);
	if (!rc && fabs(nearest_pct - workload->captured_pct) > BALANCE_POINTS)
		warnings_add_coded(
			not_valid, "model_mismatch",
			"traintrace's model of this job's loader does not match the capture: with "
			"the captured I/O times it gives %.1f%% utilization, and the job had "
			"%.1f%%; capture again for more steps, on an idle host, or with step marks "
			"(see docs/frameworks.md)",
			nearest_pct, workload->captured_pct);
	return rc;
}

void replay_write_model(const struct replay_model *check, json_object *captured)
{
	json_set_number(captured, "model_utilization_pct", check->pct);
	range_write(captured, "model_range_pct", check->least_pct, check->greatest_pct);
}
