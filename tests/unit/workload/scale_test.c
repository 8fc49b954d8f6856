/* Clones, other loaders and the sweep, in virtual time. Times in comments are ms. */
#include "../support/check.h"
#include "../support/script.h"
#include "base/arith.h"
#include "replay/sweep.h"
#include "workload/vary.h"

#define WORKERS(workers, lead) ((struct workload_rank){ LOADER_WORKERS, workers, 1, lead })

/* Each batch reads a stretch of its own, far from the others. */
static struct script *scattered(struct workload_rank shape, uint64_t steps, int64_t compute_ns)
{
	struct script *script = script_new(shape, 1, steps, compute_ns);

	for (uint64_t i = 0; i < steps; i++)
		script->steps[0][i].batch.ops[0].offset = (steps - i) * 3 * MB;
	return script;
}

static struct workload *varied(struct script *script, struct variation variation,
			       json_object *report)
{
	struct workload *workload = &script->workload;
	struct warnings warnings = { 0 };
	struct error err;

	CHECK_OK(workload_vary(&workload, &variation, &script->settings.compute, report, &warnings,
			       &err),
		 &err);
	return workload;
}

static json_object *replay_varied(struct script *script, struct variation variation,
				  const char *target)
{
	AUTO(workload_cleanup) struct workload *workload = varied(script, variation, NULL);

	return check_replay(workload, &script->settings, target);
}

static struct op first_op(const struct workload *workload, uint32_t rank, uint64_t step)
{
	struct cursor cursor;
	struct error err;
	struct op op;

	CHECK_OK(workload_open(workload, rank, step, 0, &cursor, &err), &err);
	REQUIRE(workload_next(workload, &cursor, &op, &err) == 1);
	return op;
}

static void clones_have_their_own_files_and_order(void)
{
	AUTO_FREE struct script *script = scattered(WORKERS(2, 4), 50, 10 * MS);
	AUTO(workload_cleanup)
	struct workload *workload = varied(script, (struct variation){ .ranks = 3 }, NULL);
	uint64_t sums[3] = { 0 }, moved = 0;

	CHECK_EQUAL(workload->files, 3);
	for (uint64_t step = 0; step < 50; step++) {
		for (uint32_t rank = 0; rank < 3; rank++) {
			CHECK_EQUAL(first_op(workload, rank, step).file, rank);
			sums[rank] += mix64(first_op(workload, rank, step).offset);
		}
		moved += first_op(workload, 1, step).offset != first_op(workload, 2, step).offset;
	}
	CU_ASSERT(sums[0] == sums[1] && sums[1] == sums[2] && moved > 40);
}

static void clones_share_the_drive_and_write_no_checkpoint(void)
{
	/* Five reads of 4 a step. */
	AUTO_FREE struct script *script = scattered(WORKERS(1, 2), 50, 10 * MS);
	struct script_step *last = &script->steps[0][49];
	AUTO_JSON json_object *result = NULL;

	last->step.checkpoint = true;
	last->checkpoint = (struct script_part){ { script_read(MB, 0) }, 1 };
	last->checkpoint.ops[0].kind = EVENT_WRITE;
	result = replay_varied(script, (struct variation){ .ranks = 5 }, "sim:bandwidth=250MB/s");
	CHECK_KEY(result, "utilization_pct", 50);
	CHECK_KEY(result, "samples_per_s", 1000);
	CHECK_KEY(result, "requested_write_bytes", MB);
}

struct model {
	double fed;	    /* accelerators' worth of data */
	uint32_t host_most; /* more are not valid */
	uint32_t room_most;
	unsigned runs;
	unsigned hiccup;   /* this run is not valid either */
	const char *doubt; /* if not the host */
	double open;	   /* the share by which its ranges go higher */
	uint32_t group;
	double flattery; /* of a run's start, on what is fed; 0 where starts are not tried */
};

static int model_replay(void *context, uint32_t ranks, uint32_t room, json_object *result,
			struct error *err)
{
	struct model *model = context;

	model->runs++;
	CU_ASSERT(ranks % (model->group ?: 1) == 0);
	if (room > model->room_most)
		return fail(err, ENOSPC, "full");
	json_set_count(result, "accelerators", ranks);
	for (int metric = 0; metric < METRICS; metric++) {
		json_object *range = json_set_object(result, range_keys[metric]);
		double pct = (metric == METRIC_MLPERF ? 110 : 100) * model->fed / ranks;

		json_set_number(range, "least", min(pct, 100.0));
		json_set_number(range, "greatest", min(pct * (1 + model->open), 100.0));
	}
	json_set_number(result, "sustained_ceiling_pct", 100);
	json_set_bool(result, "valid", ranks <= model->host_most && model->runs != model->hiccup);
	if (!json_get_bool(result, "valid"))
		json_set_text(json_set_list(result, "not_valid_codes"), NULL,
			      model->doubt ?: "replayer_late");
	return 0;
}

static int model_sample(void *context, uint32_t ranks, uint32_t room, json_object *result,
			struct error *err)
{
	struct model start = *(struct model *)context;

	start.fed *= start.flattery;
	return model_replay(&start, ranks, room, result, err);
}

static json_object *model_sweep(struct model *model, uint32_t most)
{
	struct sweep sweep = {
		METRIC_SUSTAINED,      90,	     0,	    most,
		.group = model->group, model_replay, model, model->flattery ? model_sample : NULL
	};
	json_object *report = json_object_new_object();
	struct warnings warnings = { 0 };
	struct error err;

	CHECK_OK(sweep_run(&sweep, report, &warnings, &err), &err);
	return report;
}

static void a_sweep_finds_the_edge_in_few_runs(void)
{
	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		struct model model = { 0.31 + (double)(random_next(&seed) % 2000) / 4, UINT32_MAX,
				       UINT32_MAX };
		AUTO_JSON json_object *report = model_sweep(&model, 0);

		CHECK_KEY(report, "max_accelerators", (unsigned)(model.fed / 0.9));
		CHECK_KEY(report, "other_max_accelerators", (unsigned)(1.1 * model.fed / 0.9));
		CHECK_CONTAINS(json_get_text(report, "limited_by"), "storage");
		CU_ASSERT(model.runs <= 16);
	}
}

static void a_sweep_stops_clear_counts_early_and_answers_by_whole_runs(void)
{
	static const double flatteries[] = { 1, 0.5, 0.9, 1.1, 3 };

	for (unsigned i = 0; i < 200; i++) {
		struct model plain = { 0.7 + i * 1.37, UINT32_MAX, UINT32_MAX }, quick = plain;
		AUTO_JSON json_object *truth = model_sweep(&plain, 0);
		AUTO_JSON json_object *report = NULL;
		double count = json_get_number(truth, "max_accelerators");
		json_object *points;

		quick.flattery = flatteries[i % COUNT_OF(flatteries)];
		report = model_sweep(&quick, 0);
		points = json_get(report, "points");
		CHECK_KEY(report, "max_accelerators", count);
		CHECK_KEY(report, "other_max_accelerators",
			  json_get_number(truth, "other_max_accelerators"));
		CU_ASSERT(quick.flattery != 1 || count < 16 || quick.runs + 4 <= plain.runs);
		for (size_t at = 0; at < json_length(points); at++) {
			json_object *point = json_object_array_get_idx(points, at);
			double beyond = json_get_number(point, "accelerators") - count;

			CU_ASSERT(!json_get_bool(point, "stopped_early") || beyond < 0 ||
				  beyond > 1);
		}
	}
}

static void a_sweep_counts_in_whole_groups(void)
{
	for (uint64_t round = 0, seed = 2; round < 200; round++) {
		uint32_t group = 2 + random_next(&seed) % 15,
			 most = group + random_next(&seed) % 600;
		struct model model = { 0.31 + (double)(random_next(&seed) % 2000) / 4, UINT32_MAX,
				       group + random_next(&seed) % 900, .group = group };
		AUTO_JSON json_object *report = model_sweep(&model, most);
		uint32_t fed = min(min((uint32_t)(model.fed / 0.9), most), model.room_most);

		CHECK_KEY(report, "max_accelerators", fed - fed % group);
	}
}

static void a_sweep_goes_by_the_low_end_and_gives_both(void)
{
	AUTO_JSON json_object *report =
		model_sweep(&(struct model){ 20, UINT32_MAX, UINT32_MAX, .open = 0.5 }, 0);

	CHECK_KEY(report, "max_accelerators", 22);
	CHECK_KEY(report, "max_accelerators_at_high_end", 33);
}

static void a_sweep_says_when_the_drive_was_not_the_limit(void)
{
	AUTO_JSON json_object *host = model_sweep(&(struct model){ 1000, 21, UINT32_MAX }, 0);
	AUTO_JSON json_object *cached =
		model_sweep(&(struct model){ 1000, 0, UINT32_MAX, .doubt = "cache" }, 0);
	AUTO_JSON json_object *room = model_sweep(&(struct model){ 1000, UINT32_MAX, 20 }, 0);
	AUTO_JSON json_object *most =
		model_sweep(&(struct model){ 1000, UINT32_MAX, UINT32_MAX }, 12);

	CHECK_KEY(host, "max_accelerators", 21);
	CHECK_CONTAINS(json_get_text(host, "limited_by"), "host");
	CHECK_CONTAINS(json_get_text(cached, "limited_by"), "not_valid");
	CHECK_KEY(room, "max_accelerators", 20);
	CU_ASSERT(json_get_bool(room, "other_lower_bound"));
	CHECK_CONTAINS(json_get_text(room, "limited_by"), "room");
	CHECK_KEY(most, "max_accelerators", 12);
	CHECK_CONTAINS(json_get_text(most, "limited_by"), "maximum");
}

static void one_hiccup_of_the_host_does_not_change_a_sweep(void)
{
	for (unsigned run = 1; run < 12; run++) {
		AUTO_JSON json_object *report = model_sweep(
			&(struct model){ 50, UINT32_MAX, UINT32_MAX, .hiccup = run }, 0);

		CHECK_KEY(report, "max_accelerators", 55);
	}
}

CU_TestInfo tests[] = {
	TEST(clones_have_their_own_files_and_order),
	TEST(clones_share_the_drive_and_write_no_checkpoint),
	TEST(a_sweep_finds_the_edge_in_few_runs),
	TEST(a_sweep_stops_clear_counts_early_and_answers_by_whole_runs),
	TEST(a_sweep_counts_in_whole_groups),
	TEST(a_sweep_goes_by_the_low_end_and_gives_both),
	TEST(a_sweep_says_when_the_drive_was_not_the_limit),
	TEST(one_hiccup_of_the_host_does_not_change_a_sweep),
	CU_TEST_INFO_NULL,
};
