/* How a synthetic workload fills its cursors: with batches, and with checkpoints. */
#pragma once

#include "workload/synthetic.h"

/* What fill is doing, in a cursor's state. */
enum {
	AT_STAGE,
	AT_OFFSET,
	AT_NEXT, /* a place among all samples, a pool's group, or a checkpoint's file */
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
/* Of a checkpoint that is streamed. */
#define RESTORE_READS_IN_FLIGHT 4
/* That the page cache has in flight for a file. */
#define READAHEAD_WINDOWS 2

/* Batches: patterns.c. Steps count over all epochs. */
uint64_t batch_sample_bytes(const struct generator *generator, uint32_t file);
uint64_t batch_largest_op_bytes(const struct generator *generator);
/* Block requests get no readahead, so they are made as it would be. 0 where that does not apply. */
uint64_t batch_window_bytes(const struct generator *generator, enum level level);
/* Whether a whole file is read for each of its samples. */
bool batch_rereads_files(const struct generator *generator);
uint32_t batch_parts(const struct generator *generator, uint32_t rank, uint64_t step);
/* Changes a plain loader's place, where a pool reads the part. */
void batch_place(const struct generator *generator, uint32_t rank, uint64_t step, uint32_t part,
		 bool paced, struct part_place *place);
/* Of its samples, whichever step first reads them. */
uint64_t batch_bytes(const struct generator *generator, uint32_t rank, uint64_t step);
void batch_open(const struct generator *generator, uint32_t rank, uint64_t step, uint32_t part,
		struct cursor *cursor);
void batch_fill(const struct generator *generator, enum level level, struct cursor *cursor);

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
