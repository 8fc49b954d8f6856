/* Serves a test's script through the workload's cursor. */
#include "script.h"

#include <string.h>

#include "base/arith.h"
#include "check.h"

static const struct script *script_of(const struct workload *workload)
{
	return (const struct script *)workload;
}

static void script_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	(void)workload, (void)index;
	*file = (struct workload_file){ .size_bytes = 1000 * MB,
					.role = ROLE_DATA,
					.existed = true };
}

static void script_rank(const struct workload *workload, uint32_t index, struct workload_rank *rank)
{
	(void)index;
	*rank = workload_form(workload) ? script_of(workload)->shapes[workload_form(workload)]
					: script_of(workload)->shape;
}

static int script_step(const struct workload *workload, uint32_t rank, uint64_t index,
		       struct step *step)
{
	*step = script_of(workload)->steps[rank][index].step;
	return 0;
}

static const struct script_part *script_part(const struct workload *workload,
					     const struct cursor *cursor)
{
	const struct script_step *step =
		&script_of(workload)->steps[cursor->state[0]][cursor->state[1]];

	return cursor->state[2] == PART_CHECKPOINT ? &step->checkpoint : &step->batch;
}

static int script_open(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		       struct cursor *cursor)
{
	cursor->state[0] = rank;
	cursor->state[1] = step;
	cursor->state[2] = part;
	cursor->state[3] = 0;
	cursor->shares = script_of(workload)->shares;
	cursor->tail_ns = script_part(workload, cursor)->tail_ns;
	if (part != PART_CHECKPOINT)
		cursor->tail_ns +=
			script_of(workload)->steps[rank][step].tails_ns[part % SCRIPT_PARTS];
	return 0;
}

static int script_fill(const struct workload *workload, struct cursor *cursor)
{
	const struct script_part *part = script_part(workload, cursor);

	if (cursor->state[3] < part->count)
		cursor->ops[cursor->count++] = part->ops[cursor->state[3]++];
	return 0;
}

/* A script belongs to its test. */
static void script_close(struct workload *workload)
{
	(void)workload;
}

static const struct workload_source script_source = {
	script_file, script_rank, script_step, script_open, script_fill, script_close,
};

static int script_part_place(const struct workload *workload, uint32_t rank, uint64_t step,
			     uint32_t part, struct part_place *place)
{
	*place = script_of(workload)->steps[rank][step].places[part % SCRIPT_PARTS];
	return 0;
}

void script_place(struct script *script)
{
	static const struct workload_source placed_source = {
		script_file, script_rank,  script_step,	      script_open,
		script_fill, script_close, script_part_place,
	};

	script->workload.source = &placed_source;
}

void script_assume_lead(struct script *script, uint32_t least, uint32_t greatest)
{
	script->assumptions = (struct assumptions){ 1,
						    { { "prefetch_batches",
							{ script->shape.lead, least, greatest },
							"give --prefetch" } } };
	script->workload.assumptions = &script->assumptions;
	script->shapes[BOUND_LEAST] = script->shapes[BOUND_GREATEST] = script->shape;
	script->shapes[BOUND_LEAST].lead = least;
	script->shapes[BOUND_GREATEST].lead = greatest;
}

void script_vary_batches(struct script *script, uint64_t *seed)
{
	EACH_STEP(script, each) {
		each->batch.count = 4 + random_next(seed) % 5;
		for (uint32_t i = 0; i < each->batch.count; i++)
			each->batch.ops[i] = script_read(MB / 6, 0);
	}
}

struct op script_read(uint64_t bytes, int64_t think_ns)
{
	return (struct op){
		.think_ns = think_ns, .length = bytes, .moved_bytes = bytes, .kind = EVENT_READ
	};
}

struct script *script_new(struct workload_rank shape, uint32_t ranks, uint64_t steps,
			  int64_t compute_ns)
{
	struct script *script = calloc(1, sizeof(*script));

	REQUIRE(script);
	script->workload = (struct workload){
		.source = &script_source,
		.ranks = ranks,
		.files = 1,
		.steps = steps,
		.largest_op_bytes = 100 * MB,
		.most_in_flight = SCRIPT_OPS,
	};
	script->shape = shape;
	script->settings.compute = COMPUTE_AS_CAPTURED;
	for (uint32_t rank = 0; rank < SCRIPT_RANKS; rank++)
		for (uint32_t i = 0; i < SCRIPT_STEPS; i++)
			script->steps[rank][i] = (struct script_step){
				.step = { .compute_ns = compute_ns,
					  .bytes = MB,
					  .samples = 4,
					  .parts = 1,
					  .worker = i % shape.workers,
					  .starts_epoch = !i },
				.batch = { { script_read(MB, 0) }, 1 },
			};
	return script;
}

struct target_text check_target(const char *text)
{
	bool adds = !strncmp(text, "sim:", strlen("sim:")) && !strstr(text, "readahead=");
	struct target_text whole;

	snprintf(whole.text, sizeof(whole.text), "%s%s%s", text,
		 adds && strchr(text, '=') ? "," : "", adds ? "readahead=0" : "");
	return whole;
}

json_object *check_replay(const struct workload *workload, const struct replay_settings *settings,
			  const char *text)
{
	AUTO(target_cleanup) struct target *target = NULL;
	json_object *result = json_object_new_object();
	struct warnings warnings = { 0 };
	struct error err;

	CHECK_OK(target_open(&target, check_target(text).text, &err), &err);
	CHECK_OK(replay_run(workload, target, settings, result, &warnings, &err), &err);
	return result;
}

json_object *script_replay(struct script *script, const char *target)
{
	return check_replay(&script->workload, &script->settings, target);
}

json_object *script_replay_varied(struct script *script, struct variation variation,
				  const char *target)
{
	AUTO(workload_cleanup) struct workload *workload = &script->workload;
	AUTO_JSON json_object *facts = json_object_new_object();
	struct warnings warnings = { 0 };
	struct error err;

	CHECK_OK(workload_vary(&workload, &variation, &script->settings.compute, facts, &warnings,
			       &err),
		 &err);
	return check_replay(workload, &script->settings, target);
}
