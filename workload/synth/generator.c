/* Reads, checks and writes a header's generator. */
#include "workload/generator.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "interleave.h"
#include "workload/mlperf.h"
#include "workload/vary.h"

#define MOST_BYTES 0x1p60
#define MOST_LEAD 65536UL
/* An epoch with fewer has no utilization, so more ranks must not bring it below them. */
#define LEAST_TIMED_STEPS 3

static const char *const pattern_names[] = { "none",   "npz",	 "npy",	  "image",  "text", "hdf5",
					     "record", "stream", "whole", "groups", NULL };

struct generator_field {
	const char *key;
	size_t offset;
	bool whole;
	double least, most; /* an absent key is the least */
};

#define FIELD(name, least, most)                                                                   \
	{                                                                                          \
#name, offsetof(struct generator, name),                                           \
			_Generic(((struct generator *)0)->name, uint64_t                           \
				 : true, double                                                    \
				 : false),                                                         \
			least, most                                                                \
	}

static const struct generator_field fields[] = {
	FIELD(seed, 0, UINT32_MAX),
	FIELD(mlperf, 0, MLPERF_3),
	FIELD(ranks, 1, VARY_MAX_RANKS),
	FIELD(epochs, 1, GENERATOR_MAX_REPEATS),
	FIELD(steps, 1, GENERATOR_MAX_STEPS),
	FIELD(compute_s, 0, GENERATOR_MAX_SECONDS),
	FIELD(compute_deviation_s, 0, GENERATOR_MAX_SECONDS),
	FIELD(compute_shape, 0, SHAPE_POISSON),
	FIELD(host_s, 0, GENERATOR_MAX_SECONDS),
	FIELD(fixed_files, 0, 1),
	FIELD(most_steps, 0, GENERATOR_MAX_STEPS),
	FIELD(evaluations, 0, GENERATOR_MAX_REPEATS),
	FIELD(floor_pct, 0, 100),
	FIELD(files, 0, GENERATOR_MAX_FILES),
	FIELD(folders, 1, GENERATOR_MAX_FILES),
	FIELD(samples_per_file, 1, 1ULL << 40),
	FIELD(batch_size, 1, GENERATOR_MAX_BATCH),
	FIELD(shuffle_files, 0, 1),
	FIELD(shuffle_samples, 0, 1),
	FIELD(shuffle_buffer, 0, GENERATOR_MAX_FILES),
	FIELD(same_order, 0, 1),
	FIELD(sample_bytes, 1, GENERATOR_MAX_SAMPLE_BYTES),
	FIELD(sample_deviation_bytes, 0, GENERATOR_MAX_SAMPLE_BYTES),
	FIELD(think_s, 0, GENERATOR_MAX_SECONDS),
	FIELD(think_deviation_s, 0, GENERATOR_MAX_SECONDS),
	FIELD(think_shape, 0, SHAPE_POISSON),
	FIELD(decode_bytes_per_s, 0, GENERATOR_MAX_CHECKPOINT_BYTES),
	FIELD(workers, 0, VARY_MAX_WORKERS),
	FIELD(prefetch, 0, VARY_MAX_PREFETCH),
	FIELD(buffered_batches, 0, GENERATOR_MAX_WINDOW),
	FIELD(transfer_bytes, 0, GIB),
	FIELD(direct, 0, 1),
	FIELD(own_files, 0, 1),
	FIELD(group_samples, 0, 1ULL << 40),
	FIELD(pool_threads, 0, VARY_MAX_WORKERS),
	FIELD(pool_window, 0, GENERATOR_MAX_WINDOW),
	FIELD(model_bytes, 0, GENERATOR_MAX_CHECKPOINT_BYTES),
	FIELD(model_writers, 0, VARY_MAX_RANKS),
	FIELD(optimizer_bytes, 0, GENERATOR_MAX_CHECKPOINT_BYTES),
	FIELD(optimizer_writers, 0, VARY_MAX_RANKS),
	FIELD(synced, 0, 1),
	FIELD(checkpoint_steps, 0, VARY_MAX_STEPS),
	FIELD(checkpoint_first_epoch, 0, GENERATOR_MAX_REPEATS),
	FIELD(checkpoint_epochs, 1, GENERATOR_MAX_REPEATS),
	FIELD(restores, 0, GENERATOR_MAX_REPEATS),
	FIELD(checkpoint_streamed, 0, 1),
	FIELD(checkpoint_direct, 0, 1),
	FIELD(checkpoint_share, 0, GENERATOR_MAX_CHECKPOINT_BYTES),
};

static double field_get(const struct generator *generator, const struct generator_field *field)
{
	const void *at = (const char *)generator + field->offset;

	return field->whole ? (double)*(const uint64_t *)at : *(const double *)at;
}

static int field_check(const struct generator_field *field, double value, struct error *err)
{
	if (value >= field->least && value <= field->most &&
	    (!field->whole || value == floor(value)))
		return 0;
	return fail(err, ERANGE, "the workload's %s must be a %snumber from %.0f to %s", field->key,
		    field->whole ? "whole " : "", field->least, units_count(field->most).text);
}

static int field_read(struct generator *generator, const struct generator_field *field,
		      json_object *keys, struct error *err)
{
	double value =
		json_get(keys, field->key) ? json_get_number(keys, field->key) : field->least;
	void *at = (char *)generator + field->offset;
	int rc = field_check(field, value, err);

	if (!rc && field->whole)
		*(uint64_t *)at = (uint64_t)value;
	else if (!rc)
		*(double *)at = value;
	return rc;
}

static int generator_check_training(const struct generator *generator, struct error *err)
{
	double samples = (double)generator->files * (double)generator->samples_per_file;
	double taken =
		(double)generator->ranks * (double)(generator->steps * generator->batch_size);
	double spread = generator->sample_deviation_bytes;
	/* Above any file that the noise can give. */
	double file_bytes = (generator->sample_bytes +
			     4 * spread * (1 + spread / generator->sample_bytes) + 1) *
			    (double)generator->samples_per_file;

	if (taken > samples)
		return fail(err, ERANGE, "the workload's steps take more samples than it has");
	if (file_bytes * (double)generator->files > 4 * MOST_BYTES || file_bytes > MOST_BYTES)
		return fail(err, E2BIG, "the data set would be over the limit of 1 EiB");
	if (generator->pattern == PATTERN_STREAM && !generator->workers)
		return fail(err, ERANGE, "files that are streamed need at least one reader");
	if (generator->pattern == PATTERN_STREAM &&
	    (generator->own_files || generator->pool_threads))
		return fail(err, ERANGE, "files that are streamed have no workers or pool");
	if (generator->pool_threads ? !generator->own_files || !generator->pool_window ||
					      !generator->group_samples ||
					      generator->group_samples > generator->samples_per_file
				    : generator->pattern == PATTERN_GROUPS)
		return fail(err, ERANGE,
			    "row groups need a pool, and a pool needs its own files, a window, and "
			    "groups that fit in a file");
	return 0;
}

int generator_check(const struct generator *generator, struct error *err)
{
	uint64_t bytes = generator->model_bytes + generator->optimizer_bytes;

	if (generator->files > GENERATOR_MAX_FILES)
		return fail(err, E2BIG, "the data set would have %s files, and the limit is %s",
			    units_count((double)generator->files).text,
			    units_count(GENERATOR_MAX_FILES).text);
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (field_check(&fields[i], field_get(generator, &fields[i]), err))
			return -ERANGE;
	if (generator_trains(generator))
		return generator_check_training(generator, err);
	if (!bytes || generator->files || generator->epochs > 1 || generator->fixed_files ||
	    (generator->restores > generator->steps / 2 && generator->restores != generator->steps))
		return fail(err, ERANGE,
			    "a workload of checkpoints alone needs a size, no data set, one epoch, "
			    "and no more reads than writes, if it writes");
	if (2 * generator->steps * generator->ranks >= GENERATOR_MAX_FILES ||
	    (double)bytes * (double)generator->steps > MOST_BYTES)
		return fail(err, E2BIG, "the checkpoints would be over 2 billion files or 1 EiB");
	return 0;
}

static int generator_parse(struct generator *generator, json_object *keys, struct error *err)
{
	const char *pattern = json_get_text(keys, "pattern") ?: "";
	int rc = 0;

	*generator = (struct generator){ 0 };
	snprintf(generator->name, sizeof(generator->name), "%s", json_get_text(keys, "name") ?: "");
	while (strcmp(pattern_names[generator->pattern], pattern) != 0)
		if (!pattern_names[++generator->pattern])
			return fail(err, ENOTSUP, "the pattern \"%.32s\" is not known", pattern);
	for (size_t i = 0; i < COUNT_OF(fields) && !rc; i++)
		rc = field_read(generator, &fields[i], keys, err);
	if (!rc)
		rc = approximations_read(&generator->approximations,
					 json_get(keys, "approximations"), err);
	return rc ?: generator_check(generator, err);
}

int generator_read(struct generator *generator, json_object *header, struct error *err)
{
	json_object *keys = json_get(header, "workload.generator");
	struct error cause;

	if (keys && generator_parse(generator, keys, &cause))
		return fail(err, EBADMSG,
			    "the trace's generator is unusable: %s; make it again with traintrace "
			    "synth",
			    cause.message);
	return keys != NULL;
}

void generator_write(const struct generator *generator, json_object *header)
{
	json_object *keys = json_set_object(json_set_object(header, "workload"), "generator");
	json_object *features = json_set_list(header, "requires");

	json_set_text(features, NULL, "generator");
	if (generator->mlperf)
		json_set_text(features, NULL, "generator2");
	json_set_text(keys, "name", generator->name);
	json_set_text(keys, "pattern", pattern_names[generator->pattern]);
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		double value = field_get(generator, &fields[i]);

		if (value == floor(value))
			json_set_count(keys, fields[i].key, (uint64_t)value);
		else
			json_set_number(keys, fields[i].key, value);
	}
	approximations_write(&generator->approximations, json_set_object(keys, "approximations"));
}

int generator_set_ranks(struct generator *generator, uint64_t ranks, struct error *err)
{
	double step_samples = (double)ranks * (double)generator->batch_size;
	double steps =
		(double)generator->files * (double)generator->samples_per_file / step_samples;

	if (generator->fixed_files && steps < (ranks > generator->ranks ? LEAST_TIMED_STEPS : 1))
		return fail(err, E2BIG,
			    "a step takes %s samples, and the data set has too few for that; give "
			    "synth "
			    "a larger num_files_train, or --set num_files_train=null for one that "
			    "grows with -n",
			    units_count(step_samples).text);
	if (generator->fixed_files)
		generator->steps = (uint64_t)fmin(
			steps, (double)(generator->most_steps ?: GENERATOR_MAX_STEPS));
	else
		generator->files = divide_up(generator->files * ranks, generator->ranks);
	generator->ranks = ranks;
	return generator_check(generator, err);
}

uint64_t generator_readers(const struct generator *generator)
{
	return generator->pattern == PATTERN_STREAM ? interleave_readers(generator)
						    : max(generator->workers, 1UL);
}

uint64_t generator_lead(const struct generator *generator)
{
	uint64_t readers = generator_readers(generator), lead = generator->buffered_batches;
	double window = ceil((double)generator->pool_window * (double)generator->group_samples /
			     (double)generator->batch_size);

	if (generator->pattern == PATTERN_STREAM)
		return min(interleave_lead(generator), MOST_LEAD);
	lead += generator->workers * max(generator->prefetch, 1UL);
	return (uint64_t)fmin((double)lead + (double)readers * window, MOST_LEAD);
}
