/* What the tests of targets and engines share: a list of files, put on a target. */
#pragma once

#include "../../../replay/engine/engine.h"
#include "replay/target.h"

#define BED_REQUESTS 256
#define BED AUTO(bed_close) struct bed

struct bed {
	struct workload workload; /* it has files, and no steps */
	const struct workload_file *files;
	uint32_t kinds; /* of file: file I is files[I % kinds] */
	struct target *target;
	struct engine *engine;
	const char *engine_name; /* these two are for bed_start() */
	bool direct;
	struct shared_fds shared;
	struct preparation preparation;
	struct error err;
};

/* Makes the folder `name` among the test's files, and gives its path. */
const char *bed_folder(const char *name);
/* Opens the target, and writes nothing. */
void bed_open(struct bed *bed, const char *target, const struct workload_file *files,
	      uint32_t kinds, uint32_t count);
int bed_prepare(struct bed *bed);
/* Prepares the target and makes its engine. */
void bed_start(struct bed *bed);
/* Runs a test once on each engine that makes real calls, each time from a cold data set. */
void bed_each_engine(const char *target, const struct workload_file *files, uint32_t kinds,
		     uint32_t count, void (*test)(struct bed *bed));
/* Rests the engine, and puts the data set back as it was prepared. */
void bed_evict(struct bed *bed);
/* Replaces the engine, after a change of its settings. */
void bed_restart(struct bed *bed);
/* Queues them all, giving each a slot, and waits for them all. */
void bed_run_all(struct bed *bed, struct request *requests, uint32_t count);
/* Runs one operation, and gives its result. */
int64_t bed_run(struct bed *bed, uint32_t lane, struct op op);
/* The path of a file of the data set. It lasts for the next call too. */
const char *bed_path(const struct bed *bed, uint32_t index);
/* -1 where there is no such file. */
int64_t bed_size(const struct bed *bed, uint32_t index);
void bed_close(struct bed *bed);

#define RUN(lane, ...) bed_run(bed, (lane), (struct op){ __VA_ARGS__ })
/* Begins a test of each engine on the file's `files`. Its body has a `bed`. */
#define ENGINE_TEST(name)                                                                          \
	static void name##_on(struct bed *bed);                                                    \
	static void name(void)                                                                     \
	{                                                                                          \
		bed_each_engine(bed_folder("target"), files, FILES, FILES, name##_on);             \
	}                                                                                          \
	static void name##_on(struct bed *bed)
