/* A generator as a workload, and its variations. */
#include "cursor.h"

#include <math.h>
#include <string.h>

#include "../vary/wrapper.h"
#include "workload/mlperf.h"

#define MOST_COLD_BYTES 0x1p62
/* Of this many samples, the mean is within a few parts in a thousand of the data set's. */
#define WEIGHED_SAMPLES 65536UL
/* Beyond so many shuffled passes, it is not worth finding the files that a rank never meets. */
#define ROAMING_PASSES 16
/* At the maximum pace, so many batches ahead keep a worker from waiting for the others. */
#define UNPACED_PREFETCH 32UL
/* Of a sleep: Linux's timer slack of 50 us, and waking on a free core. */
#define OVERRUN_NS 80000

static const struct synthetic *synthetic_of(const struct workload *workload)
{
	return (const struct synthetic *)workload;
}

static void synthetic_file(const struct workload *workload, uint32_t index,
			   struct workload_file *file)
{
	const struct generator *generator = &synthetic_of(workload)->generator;

	if (index >= generator->files)
		shards_file(synthetic_of(workload), index, file);
	else
		*file = (struct workload_file){
			.size_bytes =
				batch_sample_bytes(generator, index) * generator->samples_per_file,
			.folder = index * generator->folders / generator->files,
			.role = ROLE_DATA,
			.existed = true,
		};
}

static void synthetic_rank(const struct workload *workload, uint32_t index,
			   struct workload_rank *rank)
{
	const struct generator *generator = &synthetic_of(workload)->generator;
	uint64_t readers = generator_readers(generator), lead = generator_lead(generator);
	uint64_t least = workload->pace == PACE_MAX ? UNPACED_PREFETCH : 0;

	(void)index;
	if (!generator_trains(generator) || (!generator->workers && !generator->pool_threads))
		*rank = (struct workload_rank){ LOADER_TRAINER, 1, 1 };
	else if (generator->pattern == PATTERN_STREAM)
		*rank = (struct workload_rank){ LOADER_SHARED, readers, readers, max(lead, least) };
	else if (generator->pool_threads)
		*rank = (struct workload_rank){ LOADER_SHARED, readers * generator->pool_threads, 1,
						lead };
	else
		*rank = (struct workload_rank){ LOADER_WORKERS, readers, 1,
						max(lead, least * readers) };
}

static int synthetic_place(const struct workload *workload, uint32_t rank, uint64_t step,
			   uint32_t part, struct part_place *place)
{
	const struct generator *generator = &synthetic_of(workload)->generator;

	if (generator_trains(generator))
		batch_place(generator, rank, step, part, workload->pace != PACE_MAX, place);
	return 0;
}

/* From 2.0 on DLIO times the sleep that stands for compute. Before, that is in the host's time. */
static int64_t synthetic_overrun_ns(const struct generator *generator)
{
	return generator->mlperf >= MLPERF_2 && generator->host_s > 0 ? OVERRUN_NS : 0;
}

static int synthetic_step(const struct workload *workload, uint32_t rank, uint64_t index,
			  struct step *step)
{
	const struct generator *generator = &synthetic_of(workload)->generator;
	struct workload_rank shape;

	synthetic_rank(workload, rank, &shape);
	*step = (struct step){
		.host_ns = llround(generator->host_s * 1e9),
		.compute_ns = generator_compute_ns(generator, rank, index) +
			      synthetic_overrun_ns(generator),
		.parts = 1,
		.worker = shape.loader == LOADER_WORKERS ? index % generator->steps % shape.workers
							 : 0,
		.starts_epoch = index % generator->steps == 0,
	};
	if (generator_trains(generator)) {
		step->parts = batch_parts(generator, rank, index);
		step->bytes = batch_bytes(generator, rank, index);
		step->samples = generator->batch_size;
	}
	shards_mark(synthetic_of(workload), rank, index, step);
	return 0;
}

static int synthetic_part(const struct workload *workload, uint32_t rank, uint64_t step,
			  uint32_t part, struct cursor *cursor)
{
	const struct synthetic *synthetic = synthetic_of(workload);

	cursor->tail_ns = 0;
	if (part == PART_CHECKPOINT || !generator_trains(&synthetic->generator))
		shards_open(synthetic, rank, step, part, cursor);
	else
		batch_open(&synthetic->generator, rank, step, part, cursor);
	/* Readahead goes on between a stream's batches. */
	if (part != PART_CHECKPOINT && synthetic->generator.pattern == PATTERN_STREAM &&
	    batch_window_bytes(&synthetic->generator, workload->level))
		cursor->tail_overlap = READAHEAD_WINDOWS - 1;
	return 0;
}

/* The request that a call would make on a file that lies in one piece; OP_THINK if none. */
static struct op op_as_request(const struct op *call)
{
	struct op request = { call->think_ns,	 call->offset, call->moved_bytes,
			      call->moved_bytes, call->file,   .overlap = call->overlap,
			      .kind = OP_THINK };

	if (call->kind == EVENT_SYNC)
		request.kind = EVENT_BLOCK_FLUSH;
	else if (call->moved_bytes)
		request.kind = call->kind == EVENT_READ ? EVENT_BLOCK_READ : EVENT_BLOCK_WRITE;
	return request;
}

static int synthetic_fill(const struct workload *workload, struct cursor *cursor)
{
	if (cursor->state[AT_TASK] % (1U << TASK_BITS) == TASK_BATCH)
		batch_fill(&synthetic_of(workload)->generator, workload->level, cursor);
	else
		shards_fill(synthetic_of(workload), cursor);
	for (uint32_t i = 0; i < cursor->count && workload->level == LEVEL_BLOCK; i++)
		cursor->ops[i] = op_as_request(&cursor->ops[i]);
	return 0;
}

static void synthetic_close(struct workload *workload)
{
	free(workload);
}

static const struct workload_source synthetic_source = {
	.file = synthetic_file,
	.rank = synthetic_rank,
	.step = synthetic_step,
	.open = synthetic_part,
	.fill = synthetic_fill,
	.close = synthetic_close,
	.place = synthetic_place,
};

bool workload_is_synthetic(const struct workload *workload)
{
	return workload->source == &synthetic_source;
}

/* What one step of all ranks needs from a drive, on average. */
static double synthetic_cold_step_bytes(const struct synthetic *synthetic)
{
	const struct generator *generator = &synthetic->generator;
	uint64_t ranks = synthetic->workload.ranks;
	uint64_t batches =
		min(divide_up(WEIGHED_SAMPLES, max(generator->batch_size, generator->workers)),
		    ranks * min(generator->steps, synthetic->workload.steps));
	double bytes = 0;

	if (!generator_trains(generator))
		return (double)synthetic->workload.lone_checkpoint_bytes *
		       (double)generator->restores / (double)generator->steps;
	for (uint64_t i = 0; i < batches; i++)
		bytes += (double)batch_bytes(generator, i % ranks, i / ranks);
	if (batch_rereads_files(generator))
		bytes /= (double)generator->samples_per_file;
	return bytes / (double)batches * (double)ranks;
}

/* As a clone's does, it stays the same for any ranks, loader, accelerator and length. */
static uint64_t synthetic_fingerprint(const struct generator *generator)
{
	const uint64_t traits[] = {
		generator->pattern,
		generator->fixed_files ? generator->files : generator->steps,
		generator->epochs,
		generator->samples_per_file,
		generator->batch_size,
		generator->shuffle_files + 2 * generator->shuffle_samples + 4 * generator->direct,
		(uint64_t)generator->sample_bytes,
		(uint64_t)generator->sample_deviation_bytes,
		(uint64_t)(generator->think_s * 1e9),
		generator->workers,
		generator->prefetch,
		generator->transfer_bytes,
		(generator->fixed_files ? 1 : shards_count(generator)) *
			(generator->model_bytes + generator->optimizer_bytes),
		generator->synced,
	};
	const uint64_t later_traits[] = {
		generator->mlperf,
		generator->most_steps,
		(uint64_t)(generator->host_s * 1e9),
		(uint64_t)generator->decode_bytes_per_s,
		generator->shuffle_buffer,
		generator->own_files + 2 * generator->checkpoint_direct,
		generator->group_samples,
		generator->pool_threads,
		generator->pool_window,
		generator->checkpoint_steps,
		generator->restores * (generator->model_bytes + generator->optimizer_bytes),
	};
	uint64_t hash = 0;

	for (size_t i = 0; i < COUNT_OF(traits); i++)
		hash = mix64(hash + traits[i] + 1);
	for (size_t i = 0; i < COUNT_OF(later_traits) && generator->mlperf; i++)
		hash = mix64(hash + later_traits[i] + 1);
	return hash;
}

/* Fills in the summary. With 0 `steps`, there are as many whole epochs as can be counted. */
static int synthetic_sum_up(struct synthetic *synthetic, uint32_t ranks, uint64_t steps,
			    struct error *err)
{
	const struct generator *generator = &synthetic->generator;
	uint64_t checkpoint_bytes = generator->model_bytes + generator->optimizer_bytes;
	struct workload *workload = &synthetic->workload;
	bool shuffles = generator->shuffle_files || generator->shuffle_samples;
	uint64_t pass_steps = generator->steps * generator->epochs;
	double step_bytes, epochs;

	workload->ranks = ranks;
	workload->steps = steps ?: generator->steps;
	workload->files = generator->files + shards_files(synthetic);
	workload->largest_op_bytes = shards_kept(generator)
					     ? SYNTHETIC_OP_BYTES
					     : max(batch_largest_op_bytes(generator),
						   batch_window_bytes(generator, workload->level));
	workload->largest_made_bytes = workload->level == LEVEL_FILE && shards_count(generator)
					       ? shards_kept(generator) * checkpoint_bytes
					       : 0;
	workload->lone_checkpoint_bytes = generator_trains(generator) ? 0 : checkpoint_bytes;
	step_bytes = synthetic_cold_step_bytes(synthetic);
	epochs =
		fmin(MOST_COLD_BYTES / (step_bytes + 1), VARY_MAX_STEPS) / (double)generator->steps;
	workload->steps = steps ?: (uint64_t)fmax(epochs, 1) * generator->steps;
	if (step_bytes * (double)workload->steps > MOST_COLD_BYTES)
		return fail(err, EINVAL, "so many steps would read over 4 EiB; ask for fewer");
	workload->roams = shuffles && workload->steps / ROAMING_PASSES > pass_steps;
	workload->cycle_steps = generator->steps;
	workload->pass_steps = shuffles ? 0 : pass_steps;
	workload->cold_bytes = (uint64_t)(step_bytes * (double)workload->steps);
	return 0;
}

int synthetic_open(struct workload **workload, const struct generator *generator,
		   struct synthetic_mode mode, struct error *err)
{
	AUTO_FREE struct synthetic *synthetic = calloc(1, sizeof(*synthetic));
	int rc;

	if (!synthetic)
		return fail_memory(err);
	synthetic->generator = *generator;
	if (mode.pace == PACE_MAX)
		synthetic->generator.think_s = synthetic->generator.host_s =
			synthetic->generator.decode_bytes_per_s = 0;
	synthetic->workload = (struct workload){
		.source = &synthetic_source,
		.pace = mode.pace,
		.level = mode.level,
		.most_in_flight = generator->checkpoint_streamed && generator->restores
					  ? RESTORE_READS_IN_FLIGHT
				  : batch_window_bytes(generator, mode.level) ? READAHEAD_WINDOWS
									      : 1,
		.captured_hit_pct = NAN,
		.fingerprint = synthetic_fingerprint(generator)
	};
	rc = synthetic_sum_up(synthetic, generator->ranks, generator->steps * generator->epochs,
			      err);
	if (!rc)
		*workload = &take_pointer(&synthetic)->workload;
	return rc;
}

static int synthetic_reload(struct generator *generator, const struct variation *variation,
			    json_object *facts, struct error *err)
{
	if (variation->workers_given)
		generator->workers = variation->workers;
	generator->prefetch = variation->prefetch ?: generator->prefetch;
	if (!generator->workers && (variation->prefetch || generator->pattern == PATTERN_STREAM))
		return fail(err, EINVAL, "%s; give --workers 1 or more",
			    variation->prefetch ? "--prefetch needs loader workers"
						: "files that are streamed need a reader");
	json_set_count(facts, "workers", generator->workers);
	json_set_count(facts, "prefetch", generator->workers ? generator->prefetch : 0);
	json_set_bool(facts, "cores_shared", false);
	return 0;
}

int synthetic_vary(struct workload *workload, const struct variation *variation,
		   struct stream_survey *survey, json_object *facts, struct error *err)
{
	struct synthetic *synthetic = (struct synthetic *)workload;
	struct generator *generator = &synthetic->generator;
	uint32_t ranks = variation->ranks ?: workload->ranks;
	bool reloads = variation->workers_given || variation->prefetch;
	int rc;

	if (!generator_trains(generator) &&
	    (reloads || variation->steps || variation->endless || variation->dataset_bytes ||
	     variation->checkpoint_bytes))
		return fail(
			err, EINVAL,
			"this workload has only checkpoints, with no loader, steps or data set to "
			"vary; give synth --set num_checkpoints_write=N or total_bytes=SIZE");
	json_set_bool(facts, "trace_has_checkpoints", shards_count(generator));
	if (variation->steps || variation->endless) {
		json_set_count(facts, "trace_steps", workload->steps);
		json_set_bool(facts, "shuffled",
			      generator->shuffle_files || generator->shuffle_samples);
	}
	rc = reloads ? synthetic_reload(generator, variation, facts, err) : 0;
	if (!rc)
		rc = generator_set_ranks(
			generator,
			generator->fixed_files ? ranks : max(ranks, variation->ranks_with_files),
			err);
	if (!rc)
		rc = synthetic_sum_up(synthetic, ranks,
				      variation->steps
					      ?: variation->endless
						 ? 0
						 : generator->steps * generator->epochs,
				      err);
	survey->streamed = generator->pattern == PATTERN_STREAM;
	survey->streams = survey->streamed ? ranks * generator_readers(generator) : 0;
	survey->cold_bytes = workload->cold_bytes;
	return rc;
}
