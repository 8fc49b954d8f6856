/* The workload that a generator expands to. Nothing in it grows with ranks, files or steps. */
#pragma once

#include "analyze/vary.h"
#include "base/units.h"
#include "generator.h"

/* Longer transfers are split, so that a replay's buffers stay small. */
#define SYNTHETIC_OP_BYTES (16 * MIB)

struct synthetic {
	struct workload workload;
	struct generator generator; /* its ranks all have files, and the workload may use fewer */
};

struct survey;

/* Zeroed is the closed loop of file calls. There is no PACE_RECORDED. */
struct synthetic_mode {
	enum pace pace;
	enum level level;
};

int synthetic_open(struct workload **workload, const struct generator *generator,
		   struct synthetic_mode mode, struct error *err);
bool workload_is_synthetic(const struct workload *workload);
/* Generates other ranks, loaders and lengths anew, where a captured workload is wrapped. */
int synthetic_vary(struct workload *workload, const struct variation *variation,
		   struct survey *survey, json_object *facts, struct error *err);
/* Replaces the keys of an analysis that found no events by what the generator declares. */
void synthetic_describe(const struct generator *generator, uint64_t dataset_bytes,
			json_object *report);
/* Adds the samples' sizes to a histogram, and gives the data set's. */
double synthetic_weigh(const struct generator *generator, struct histogram *sample_bytes);
/* Adds `rules` to a replay's finished result. */
void synthetic_write_rules(const struct generator *generator, json_object *result);

/* What fill is doing, in a cursor's state. */
enum {
	AT_STAGE,
	AT_OFFSET,
	AT_NEXT, /* a place among all samples; or a checkpoint's file */
	AT_END,
	AT_FIRST,
	AT_TASK, /* a batch's epoch above TASK_BITS; or an enum task_kind */
};

enum task_kind {
	TASK_BATCH,
	TASK_SAVE,
	TASK_RESTORE,
	TASK_DROP,
};

#define TASK_BITS 2

/* Batches: patterns.c. Steps count over all epochs. */
uint64_t batch_sample_bytes(const struct generator *generator, uint32_t file);
uint64_t batch_largest_op_bytes(const struct generator *generator);
bool batch_reads_whole_files(const struct generator *generator);
uint64_t batch_bytes(const struct generator *generator, uint32_t rank, uint64_t step);
void batch_open(const struct generator *generator, uint32_t rank, uint64_t step, uint32_t part,
		struct cursor *cursor);
void batch_fill(const struct generator *generator, struct cursor *cursor);

/* Checkpoints: shards.c. Their files follow the data set's. */
uint64_t shards_count(const struct generator *generator);
/* The checkpoints that a target holds at once, and their files. */
uint64_t shards_kept(const struct generator *generator);
uint32_t shards_files(const struct synthetic *synthetic);
/* The writes that one checkpoint takes. */
uint64_t shards_transfers(const struct synthetic *synthetic);
void shards_file(const struct synthetic *synthetic, uint32_t index, struct workload_file *file);
void shards_mark(const struct synthetic *synthetic, uint32_t rank, uint64_t index,
		 struct step *step);
void shards_open(const struct synthetic *synthetic, uint32_t rank, uint64_t step, uint32_t part,
		 struct cursor *cursor);
void shards_fill(const struct synthetic *synthetic, struct cursor *cursor);
