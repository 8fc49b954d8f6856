/* What `analyze` says of a generator. Of a large one, it expands a part and scales up. */
#include <math.h>

#include "cursor.h"

#define WEIGHED_FILES (1UL << 22)
#define WEIGHED_OPS (1UL << 23)

struct summary_sums {
	struct histogram step_bytes, compute_ns, request_bytes;
	double calls, batches;
};

double synthetic_weigh(const struct generator *generator, struct histogram *sample_bytes)
{
	for (uint32_t i = 0; i < min(generator->files, WEIGHED_FILES); i++)
		histogram_add(sample_bytes, batch_sample_bytes(generator, i));
	return round(histogram_mean(sample_bytes) * (double)generator->files *
		     (double)generator->samples_per_file);
}

/* One batch can be too long to expand; then it counts by the share of its bytes that were read. */
static void sums_add_batch(struct summary_sums *sums, const struct workload *workload,
			   uint32_t rank, uint64_t index)
{
	double read_before = sums->request_bytes.sum;
	struct error unused; /* a generator cannot fail */
	struct cursor cursor;
	struct step step;
	struct op op;

	workload_step(workload, rank, index, &step, &unused);
	histogram_add(&sums->step_bytes, step.bytes);
	histogram_add(&sums->compute_ns,
		      generator_compute_ns(&((const struct synthetic *)workload)->generator, rank,
					   index));
	for (uint32_t part = 0; part < step.parts; part++) {
		workload_open(workload, rank, index, part, &cursor, &unused);
		while (workload_next(workload, &cursor, &op, &unused) > 0) {
			if (op.kind == EVENT_READ)
				histogram_add(&sums->request_bytes, op.moved_bytes);
			if (++sums->calls < 2 * WEIGHED_OPS)
				continue;
			sums->batches +=
				(sums->request_bytes.sum - read_before) / (double)step.bytes;
			return;
		}
	}
	sums->batches++;
}

static void describe_batches(const struct workload *workload, struct summary_sums *sums,
			     json_object *report)
{
	json_object *io = json_get(report, "file_io"),
		    *needs = json_get(report, "accelerator_needs");
	uint64_t batches = workload->ranks * workload->steps;
	double reads, compute_s;
	struct workload_rank shape;

	workload_rank(workload, 0, &shape);
	for (uint64_t i = 0;
	     i < min(batches, WEIGHED_OPS / 8 / shape.max_parts) && sums->calls < WEIGHED_OPS; i++)
		sums_add_batch(sums, workload, i / workload->steps, i % workload->steps);
	reads = (double)sums->request_bytes.weight / sums->batches;
	compute_s = histogram_mean(&sums->compute_ns) / 1e9;
	json_set_distribution(report, "step_bytes", &sums->step_bytes, 1);
	json_set_distribution(report, "step_compute_s", &sums->compute_ns, 1e-9);
	json_set_distribution(io, "read_request_bytes", &sums->request_bytes, 1);
	json_set_number(needs, "read_bytes_per_s", histogram_mean(&sums->step_bytes) / compute_s);
	json_set_number(needs, "file_reads_per_s", reads / compute_s);
	json_set_count(io, "read_ops", (uint64_t)fmin(round(reads * (double)batches), 0x1p63));
	json_set_count(
		io, "read_bytes",
		(uint64_t)fmin(round(sums->request_bytes.sum / sums->batches * (double)batches),
			       0x1p63));
	json_set_count(
		io, "metadata_ops",
		(uint64_t)fmin(round((sums->calls / sums->batches - reads) * (double)batches),
			       0x1p63));
}

static void describe_checkpoints(const struct synthetic *synthetic, json_object *report)
{
	const struct generator *generator = &synthetic->generator;
	json_object *checkpoints = json_get(report, "checkpoints");
	json_object *io = json_get(report, "file_io");
	uint64_t bytes = generator->model_bytes + generator->optimizer_bytes;
	uint64_t count = shards_count(generator), writes = shards_transfers(synthetic);
	uint64_t all_bytes = (uint64_t)fmin((double)count * (double)bytes, 0x1p63);

	json_set_count(checkpoints, "count", count);
	json_set_count(checkpoints, "bytes", all_bytes);
	json_set(checkpoints, "blocking", count ? json_object_new_boolean(true) : NULL);
	json_set_count(io, "write_ops", count * writes);
	json_set_count(io, "write_bytes", all_bytes);
	if (generator_trains(generator))
		return;
	json_set_count(io, "read_ops", generator->restores * writes);
	json_set_count(io, "read_bytes", generator->restores * bytes);
}

static void describe_job(const struct generator *generator, uint64_t dataset_bytes,
			 json_object *workload)
{
	bool trains = generator_trains(generator);

	json_set_count(workload, "ranks", generator->ranks);
	json_set_count(workload, "workers_per_rank", generator->workers);
	json_set_known(workload, "prefetch_batches", generator->workers ? generator->prefetch : 0);
	json_set_known(workload, "batch_size", trains ? generator->batch_size : 0);
	json_set_count(workload, "steps", generator->steps * generator->epochs);
	json_set_count(workload, "epochs", generator->epochs);
	json_set_text(workload, "step_source", "generator");
	json_set_count(workload, "dataset_files", generator->files);
	json_set_count(workload, "dataset_bytes", dataset_bytes);
	json_set_bool(workload, "whole_epoch", true);
	json_set_count(workload, "run_ahead_steps", 0);
	json_set_count(workload, "evaluation_passes", generator->evaluations);
}

void synthetic_describe(const struct generator *generator, uint64_t dataset_bytes,
			json_object *report)
{
	AUTO(workload_cleanup) struct workload *workload = NULL;
	AUTO_FREE struct summary_sums *sums = calloc(1, sizeof(*sums));
	json_object *set = json_get(report, "working_set");
	struct error unused;
	double bytes = (double)dataset_bytes;

	if (!sums || synthetic_open(&workload, generator, (struct synthetic_mode){ 0 }, &unused))
		return;
	describe_job(generator, dataset_bytes, json_get(report, "workload"));
	describe_checkpoints((struct synthetic *)workload, report);
	json_set_text(json_get(report, "diagnosis"), "text",
		      "It was generated, not captured, so only a replay gives it times.");
	if (!generator_trains(generator))
		return;
	describe_batches(workload, sums, report);
	bytes *= (double)generator->ranks * (double)(generator->steps * generator->batch_size) /
		 ((double)generator->files * (double)generator->samples_per_file);
	json_set_count(report, "touched_bytes", (uint64_t)round(bytes));
	json_set_count(set, "bytes", (uint64_t)round(bytes));
	json_set_bool(set, "lower_bound", false);
	json_set_bool(set, "bypasses_cache", generator->direct);
}
