/* The size of DLIO's checkpoints, who writes them, and when. */
#include <math.h>

#include "dlio_parts.h"

/* Of a Llama-like transformer: a layer's norms, attention and MLP. */
static double layer_parameters(const struct settings *settings)
{
	double hidden = NUMBER(KEY_HIDDEN);
	double key_value = floor(hidden / NUMBER(KEY_HEADS)) * NUMBER(KEY_KV_HEADS);

	return hidden * (2 + 2 * hidden + 2 * key_value + 3 * NUMBER(KEY_FFN_HIDDEN));
}

/*
 * Of the first so many pipeline stages. The first has the embedding, the last has the head, and the
 * layers that do not divide evenly go to the early ones.
 */
static double stage_parameters(const struct settings *settings, double stages)
{
	double all = NUMBER(KEY_PIPELINE), embedding = NUMBER(KEY_HIDDEN) * NUMBER(KEY_VOCABULARY);
	double layers = stages * floor(NUMBER(KEY_LAYERS) / all) +
			fmin(stages, fmod(NUMBER(KEY_LAYERS), all));

	if (!WHOLE(KEY_LAYERS) || stages < 1)
		return 0;
	return embedding + layers * layer_parameters(settings) +
	       (stages >= all ? embedding + NUMBER(KEY_HIDDEN) : 0);
}

/* The share of a copy of the model that its first ranks hold. Each stage's ranks are in a row. */
static double model_share(const struct settings *settings, double ranks)
{
	double stages = fmin(ranks / NUMBER(KEY_TENSOR), NUMBER(KEY_PIPELINE));
	double whole = stage_parameters(settings, floor(stages));

	return (whole +
		(stages - floor(stages)) * (stage_parameters(settings, ceil(stages)) - whole)) /
	       stage_parameters(settings, NUMBER(KEY_PIPELINE));
}

/*
 * One copy of the model writes it all. With ZeRO all ranks share the optimizer's state, and from
 * stage 3 the model too. Sizes that the workload lists, and does not derive, are each writer's.
 */
static void checkpoint_size(const struct settings *settings, struct generator *generator)
{
	double copy = NUMBER(KEY_TENSOR) * NUMBER(KEY_PIPELINE), ranks = (double)generator->ranks;
	double parameters = stage_parameters(settings, NUMBER(KEY_PIPELINE));
	bool all = WHOLE(KEY_ZERO_STAGE) || WHOLE(KEY_WRITERS);
	bool all_model = WHOLE(KEY_ZERO_STAGE) == 3 || WHOLE(KEY_WRITERS);
	bool listed = GIVEN(KEY_LAYER_BYTES) || GIVEN(KEY_GROUP_BYTES);
	double writers = all ? ranks : fmin(copy, ranks);
	double model = parameters * NUMBER(KEY_MODEL_DATATYPE);
	/* The weights and two moments. */
	double optimizer = 3 * parameters * NUMBER(KEY_OPTIMIZER_DATATYPE), whole, scale;

	if (listed) {
		model = (all_model ? ranks : fmin(copy, ranks)) * NUMBER(KEY_LAYER_BYTES) *
			NUMBER(KEY_LAYERS) / copy;
		optimizer = writers * 3 * NUMBER(KEY_GROUP_BYTES);
	}
	if (!SAYS(KEY_MODEL_TYPE, "transformer"))
		model += writers * NUMBER(KEY_MODEL_BYTES);
	whole = fmax(model + optimizer, 1);
	scale = GIVEN(KEY_TOTAL_BYTES) ? NUMBER(KEY_TOTAL_BYTES) / whole : 1;
	generator->checkpoint_share = scale;
	if (WHOLE(KEY_MODE) && !listed && parameters > 0) {
		double share = fmin(ranks / copy / NUMBER(KEY_DATA), 1);

		model *= all_model ? share : model_share(settings, ranks);
		optimizer *= all ? share : writers / copy;
		if (generator->ranks != MLPERF_SUBSET_RANKS)
			generator->checkpoint_share *= (model + optimizer) / whole;
	}
	generator->model_bytes = (uint64_t)fmin(round(model * scale), 0x1p62);
	generator->optimizer_bytes = (uint64_t)fmin(round(optimizer * scale), 0x1p62);
	generator->optimizer_writers = all ? 0 : (uint64_t)copy;
	generator->model_writers = all_model ? 0 : (uint64_t)copy;
}

int dlio_checkpoints(struct settings *settings, struct generator *generator, struct error *err)
{
	if (WHOLE(KEY_MODE) && !WHOLE(KEY_DATA))
		return fail(err, ENODATA,
			    "a subset needs the size of the whole job; give --set "
			    "model.parallelism.data=N");
	if (GIVEN(KEY_CHECKPOINT_CLASS))
		settings_name(settings, APPROXIMATION_OTHER_CODE, KEY_CHECKPOINT_CLASS);
	checkpoint_size(settings, generator);
	generator->checkpoint_streamed =
		generator->mlperf >= MLPERF_3 && !SAYS(KEY_FRAMEWORK, "tensorflow");
	generator->checkpoint_direct = SAYS(KEY_STORAGE, "direct_fs");
	generator->synced = WHOLE(KEY_FSYNC) || generator->checkpoint_streamed;
	if (!generator_trains(generator))
		return 0;
	generator->checkpoint_steps = WHOLE(KEY_EVERY_STEPS);
	generator->checkpoint_first_epoch = GIVEN(KEY_EVERY_STEPS) ? 0 : WHOLE(KEY_FIRST_EPOCH);
	generator->checkpoint_epochs = WHOLE(KEY_EVERY_EPOCHS);
	return 0;
}
