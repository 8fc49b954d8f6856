/* Parts and what they wait for, in virtual time. Times in comments are ms. */
#include "../support/check.h"
#include "../support/script.h"
#include "base/arith.h"

#define LATENCY_NS (3 * MS)

static struct script *placed_script(struct workload_rank shape, uint64_t steps, uint32_t parts)
{
	struct script *script = script_new(shape, 1, steps, 10 * MS);

	script_place(script);
	EACH_STEP(script, each) {
		each->step.parts = parts;
		for (uint32_t i = 0; i < SCRIPT_PARTS; i++)
			each->places[i].lead = shape.lead;
	}
	return script;
}

static void a_worker_waits_for_each_round(void)
{
	/* 300 rounds of four reads take 30, however many threads there are. */
	AUTO_FREE struct script *script =
		placed_script((struct workload_rank){ LOADER_WORKERS, 1, 6, 2 }, 8, 1200);
	AUTO_JSON json_object *result = NULL;

	EACH_STEP(script, each)
		for (uint32_t i = 0; i < SCRIPT_PARTS; i++)
			each->places[i].lane = i % 4;
	result = script_replay(script, "sim:latency=100us");
	CHECK_KEY(result, "utilization_pct", 100.0 / 3);
	CHECK_KEY(result, "sustained_utilization_pct", 100.0 / 3);
	CHECK_KEY(result, "queue_depth.max", 4);
}

static void the_slowest_group_bounds_the_sustained_figure(void)
{
	/* Eight workers rest. Beside them, eight readers or workers bring 8 batches in 160. */
	for (int reader = 0; reader <= 1; reader++) {
		struct workload_rank shape = { LOADER_WORKERS,	  8,	       1, 8,
					       .more_loaders = 1, .readers = 8 };
		AUTO_FREE struct script *script = placed_script(shape, 8, 2);
		AUTO_JSON json_object *result = NULL;

		EACH_STEP(script, each) {
			each->places[1] = (struct part_place){ reader ? each->step.worker : 0,
							       !reader, 0, 8, reader };
			each->tails_ns[1] = 160 * MS;
		}
		result = script_replay(script, "sim:");
		CHECK_KEY(result, "utilization_pct", 100);
		CHECK_KEY(result, "sustained_utilization_pct", 50);
	}
}

static void other_workers_are_dealt_each_batch_of_a_step(void)
{
	/* A step has three batches of 40 each. Six workers bring two steps in 40, and one, one in
	 * 120. */
	for (uint32_t workers = 0; workers <= 6; workers += workers ? 5 : 1) {
		AUTO_FREE struct script *script =
			placed_script((struct workload_rank){ LOADER_WORKERS, 3, 1, 2 }, 61, 3);
		AUTO_JSON json_object *result = NULL;

		EACH_STEP(script, each) {
			each->step.worker = 0;
			for (uint32_t i = 0; i < 3; i++)
				each->places[i].worker = i;
		}
		result = script_replay_varied(
			script, (struct variation){ .workers = workers, .workers_given = true },
			"sim:latency=40ms");
		CHECK_KEY(result, "sustained_utilization_pct",
			  workers == 6 ? 50
			  : workers    ? 100.0 / 12
				       : 100.0 / 13);
		CHECK_KEY(result, "queue_depth.max", max(workers, 1U));
	}
}

static void prefetch_sets_the_lead_of_readers(void)
{
	/* The sixth batch takes 35, and is released 10 or 30 before it is needed. */
	for (uint32_t prefetch = 1; prefetch <= 3; prefetch += 2) {
		struct workload_rank shape = {
			LOADER_TRAINER, 1, 1, 0, .readers = 1, .most_lead = 9
		};
		AUTO_FREE struct script *script = placed_script(shape, 11, 2);
		AUTO_JSON json_object *result = NULL;

		EACH_STEP(script, each)
			each->places[0] = (struct part_place){ .lead = 9, .reader = true };
		script->steps[0][5].tails_ns[0] = 35 * MS;
		result = script_replay_varied(script, (struct variation){ .prefetch = prefetch },
					      "sim:");
		CHECK_KEY(result, "stall_s.loader", prefetch == 1 ? 0.025 : 0.005);
	}
}

static void a_rank_may_keep_its_order(void)
{
	AUTO_FREE struct script *script = placed_script(
		(struct workload_rank){ LOADER_WORKERS, 1, 1, 1, .keeps_order = true }, 40, 1);
	AUTO(workload_cleanup) struct workload *workload = &script->workload;
	AUTO_JSON json_object *report = json_object_new_object();
	struct warnings warnings = { 0 };
	struct error err;

	for (int i = 0; i < 40; i++)
		script->steps[0][i].step.bytes = i;
	CHECK_OK(workload_vary(&workload, &(struct variation){ .steps = 80, .ranks = 2 },
			       &script->settings.compute, report, &warnings, &err),
		 &err);
	for (int i = 0; i < 80; i++) {
		struct step step;

		CHECK_OK(workload_step(workload, 1, i, &step, &err), &err);
		CHECK_EQUAL(step.bytes, i % 40);
	}
}

static void a_part_that_does_not_fit_is_refused(void)
{
	static const struct part_place misfits[] = {
		{ .lane = 2 },
		{ .loader = 1 },
		{ .lead = 3 },
		{ 1, .reader = true },
		{ UINT32_MAX, .reader = true },
	};

	for (size_t i = 0; i < COUNT_OF(misfits); i++) {
		AUTO_FREE struct script *script = placed_script(
			(struct workload_rank){ LOADER_WORKERS, 2, 3, 2, .readers = 1 }, 9, 2);
		AUTO_JSON json_object *result = NULL;

		script->steps[0][5].places[1] = misfits[i];
		result = script_replay(script, "sim:");
		CHECK_CONTAINS(json_get_text(result, "error"), "does not fit");
	}
}

static uint32_t random_below(uint64_t *seed, uint32_t count)
{
	return random_next(seed) % count;
}

static void random_parts(struct script_step *each, const struct workload_rank *shape,
			 uint64_t *seed)
{
	each->step.parts = random_below(seed, 4) ? random_below(seed, SCRIPT_PARTS + 1) : 0;
	for (uint32_t i = 0; i < each->step.parts; i++) {
		struct part_place *place = &each->places[i];
		bool reader =
			shape->loader == LOADER_SHARED || (shape->readers && random_below(seed, 2));

		each->tails_ns[i] = random_below(seed, 5 * MS);
		if (i && !place[-1].reader && place[-1].lane + 1 < shape->max_parts &&
		    random_below(seed, 2)) {
			*place = place[-1];
			place->lane++;
			continue;
		}
		*place = (struct part_place){
			.worker = random_below(seed, reader ? rank_readers(shape) : 7),
			.loader = random_below(seed, shape->more_loaders + 1),
			.lead = random_below(seed, max(shape->lead, shape->most_lead) + 1),
			.reader = reader,
		};
	}
}

static struct script *random_script(uint64_t *seed)
{
	struct workload_rank shape = { random_below(seed, 3) };
	struct script *script;

	shape.workers = shape.loader == LOADER_TRAINER ? 1 : 1 + random_below(seed, 4);
	shape.max_parts = 1 + random_below(seed, 3);
	shape.lead = random_below(seed, 6);
	shape.run_ahead = random_below(seed, 3);
	shape.more_loaders = random_below(seed, 2);
	shape.readers = random_below(seed, 3);
	shape.most_lead = random_below(seed, 2) * random_below(seed, 80);
	script = placed_script(shape, 4 + random_below(seed, 40), 0);
	script->workload.ranks = 1 + random_below(seed, SCRIPT_RANKS);
	EACH_STEP(script, each) {
		each->step.compute_ns = 1 + random_below(seed, 20 * MS);
		each->step.host_ns = random_below(seed, MS);
		each->step.deliver_ns = random_below(seed, 5 * MS);
		random_parts(each, &shape, seed);
	}
	return script;
}

/* When a step's last part is done, by the words of the contract. */
static int64_t model_build(const struct script *script, const struct script_step *each,
			   int64_t index, const int64_t *taken_ns, int64_t asked_ns,
			   int64_t free_ns[3][4])
{
	const struct workload_rank *shape = &script->shape;
	int64_t built_ns = 0, started_ns = 0;

	for (uint32_t i = 0; i < max(each->step.parts, 1U); i++) {
		const struct part_place *place = &each->places[i];
		int64_t lead = each->step.parts ? place->lead : shape->lead;
		int64_t released_ns = !lead ? asked_ns : lead > index ? 0 : taken_ns[index - lead];
		int64_t *worker_ns =
			place->reader
				? &free_ns[2][place->worker]
				: &free_ns[place->loader]
					  [(each->step.worker + place->worker) % shape->workers];

		if (!each->step.parts)
			return released_ns;
		if (!place->lane)
			started_ns = max(*worker_ns, released_ns);
		*worker_ns = max(*worker_ns, started_ns + LATENCY_NS + each->tails_ns[i]);
		built_ns = max(built_ns, *worker_ns);
	}
	return built_ns;
}

/* With a drive of one latency, each step's end follows from those before it. */
static int64_t model_duration_ns(const struct script *script)
{
	int64_t free_ns[SCRIPT_RANKS][3][4] = { 0 }, taken_ns[SCRIPT_RANKS][SCRIPT_STEPS] = { 0 };
	int64_t staged_ns[SCRIPT_RANKS] = { 0 }, ended_ns[SCRIPT_STEPS + 1] = { 0 };

	for (int64_t i = 0; i < (int64_t)script->workload.steps; i++)
		for (uint32_t rank = 0; rank < script->workload.ranks; rank++) {
			const struct script_step *each = &script->steps[rank][i];
			int64_t asked_ns =
				max(i ? taken_ns[rank][i - 1] : 0,
				    ended_ns[max(i - (int64_t)script->shape.run_ahead, 0)]);
			int64_t built_ns = model_build(script, each, i, taken_ns[rank], asked_ns,
						       free_ns[rank]);

			staged_ns[rank] = max(staged_ns[rank], built_ns + each->step.deliver_ns);
			taken_ns[rank][i] = max(asked_ns, staged_ns[rank]) + each->step.host_ns;
			ended_ns[i + 1] = max(ended_ns[i + 1], max(taken_ns[rank][i], ended_ns[i]) +
								       each->step.compute_ns);
		}
	return ended_ns[script->workload.steps];
}

static void any_loader_takes_as_long_as_the_contract_says(void)
{
	for (uint64_t round = 0, seed = 1; round < 300; round++) {
		AUTO_FREE struct script *script = random_script(&seed);
		AUTO_JSON json_object *result = script_replay(script, "sim:latency=3ms");

		CHECK_KEY(result, "duration_s", (double)model_duration_ns(script) / 1e9);
	}
}

static void every_variation_replays_every_part(void)
{
	for (uint64_t round = 0, seed = 2; round < 150; round++) {
		AUTO_FREE struct script *script = random_script(&seed);
		struct variation variation = {
			.steps = 3 * script->workload.steps,
			.ranks = 2 * script->workload.ranks,
			.workers = 1 + random_below(&seed, 9),
			.workers_given = !rank_readers(&script->shape),
			.prefetch = random_below(&seed, 4),
			.checkpoint_bytes = MB,
			.checkpoint_steps = 5,
		};
		AUTO_JSON json_object *plain = script_replay(script, "sim:");
		AUTO_JSON json_object *varied =
			script_replay_varied(script, variation, "sim:latency=3ms");

		CHECK_KEY(varied, "steps", variation.steps);
		CHECK_KEY(varied, "read_ops", 6 * json_get_number(plain, "read_ops"));
	}
}

CU_TestInfo tests[] = {
	TEST(a_worker_waits_for_each_round),
	TEST(the_slowest_group_bounds_the_sustained_figure),
	TEST(other_workers_are_dealt_each_batch_of_a_step),
	TEST(prefetch_sets_the_lead_of_readers),
	TEST(a_rank_may_keep_its_order),
	TEST(a_part_that_does_not_fit_is_refused),
	TEST(any_loader_takes_as_long_as_the_contract_says),
	TEST(every_variation_replays_every_part),
	CU_TEST_INFO_NULL,
};
