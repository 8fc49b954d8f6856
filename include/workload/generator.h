/* A generator: all that it takes to compute any operation of a synthetic workload. */
#pragma once

#include "base/arith.h"
#include "base/json.h"
#include "workload/approximations.h"
#include "workload/workload.h"

#define GENERATOR_MAX_FILES (1ULL << 31)
#define GENERATOR_MAX_STEPS 10000000
#define GENERATOR_MAX_BATCH (1U << 20)
#define GENERATOR_MAX_SAMPLE_BYTES (1ULL << 40)
#define GENERATOR_MAX_CHECKPOINT_BYTES (1ULL << 50)
#define GENERATOR_MAX_SECONDS 86400
#define GENERATOR_MAX_REPEATS 10000
#define GENERATOR_MAX_WINDOW 65536

enum pattern {
	PATTERN_NONE, /* no data set: checkpoints alone */
	PATTERN_NPZ,
	PATTERN_NPY,
	PATTERN_IMAGE,
	PATTERN_TEXT,
	PATTERN_HDF5,
	PATTERN_RECORD,
	PATTERN_STREAM,
	PATTERN_WHOLE,	/* a file in one read */
	PATTERN_GROUPS, /* Parquet's row groups */
};

/* Of a time that is drawn anew, with a given mean and deviation. */
enum shape {
	SHAPE_NORMAL,
	SHAPE_UNIFORM,
	SHAPE_GAMMA,
	SHAPE_POISSON,
};

/* As the header spells them. The list ends with NULL. */

/* docs/format.md tells each field's meaning. */
struct generator {
	char name[64];
	uint64_t pattern, mlperf, seed, ranks, epochs, steps, fixed_files, most_steps, evaluations;
	double compute_s, compute_deviation_s, host_s, floor_pct;
	uint64_t compute_shape, think_shape;

	uint64_t files, folders, samples_per_file, batch_size;
	uint64_t shuffle_files, shuffle_samples, shuffle_buffer, same_order;
	double sample_bytes, sample_deviation_bytes, think_s, think_deviation_s, decode_bytes_per_s;
	uint64_t workers, prefetch, buffered_batches, transfer_bytes, direct;
	uint64_t own_files, group_samples, pool_threads, pool_window;

	uint64_t model_bytes, model_writers, optimizer_bytes, optimizer_writers, synced;
	uint64_t checkpoint_steps, checkpoint_first_epoch, checkpoint_epochs, restores;
	uint64_t checkpoint_streamed, checkpoint_direct;
	double checkpoint_share;

	struct approximations approximations;
};

/* 1 with a checked generator, or 0 for a header that declares none. */
int generator_read(struct generator *generator, json_object *header, struct error *err);
void generator_write(const struct generator *generator, json_object *header);
/* Fails where the fields, each within its range, do not fit together. */
int generator_check(const struct generator *generator, struct error *err);
/*
 * The ranks share a data set of fixed size. Any other grows in proportion, and each rank keeps its
 * steps. Checkpoints keep their size.
 */
int generator_set_ranks(struct generator *generator, uint64_t ranks, struct error *err);

static inline bool generator_trains(const struct generator *generator)
{
	return generator->pattern != PATTERN_NONE;
}

/* Those that divide a rank's samples: its workers, or more where a stream's files are short. */
uint64_t generator_readers(const struct generator *generator);
/* The batches that a rank may have under way or ready. */
uint64_t generator_lead(const struct generator *generator);

/* Nearly normal, with mean 0 and deviation 1, within 3.47 of 0, and the same on every machine. */
double generator_noise(const struct generator *generator, uint64_t series, uint64_t index);
int64_t generator_compute_ns(const struct generator *generator, uint32_t rank, uint64_t step);
int64_t generator_think_ns(const struct generator *generator, uint64_t epoch, uint64_t sample);
