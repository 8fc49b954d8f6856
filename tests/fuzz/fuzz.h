/* What the fuzz targets share. Each runs the program's real commands, in the fuzzer's process. */
#pragma once

#include "base/arith.h"
#include "base/json.h"

struct fuzz_target {
	const char *name;
	/* An input is what a user could give the program, so a fault can be repeated by hand. */
	void (*run)(const char *name, const uint8_t *bytes, size_t size);
	/* Changes an input in place, and gives its new size, or 0 if it could not. */
	size_t (*mutate)(uint8_t *bytes, size_t size, size_t room, uint64_t *random);
};

/* The name may be any importer's too. NULL if there is none such. */
const struct fuzz_target *fuzz_target_find(const char *name);

/* A trace's header holds the seed of the commands that it is given to, under this key. */
#define FUZZ_SEED_KEY "fuzz_seed"

/* Runs a command line, in which a word that begins with @ names a scratch file. */
__attribute__((format(printf, 1, 2))) int fuzz_command(const char *format, ...);
/* The path of a scratch file. It lasts for the next seven calls. */
const char *fuzz_path(const char *name);
/* Creates a scratch file anew, and gives its descriptor. */
int fuzz_create(const char *name);
void fuzz_save(const char *name, const void *bytes, size_t size);
/* Gives 0 if the file does not fit. */
size_t fuzz_load(const char *name, uint8_t *bytes, size_t room);

#define random_below(random, count) (random_next(random) % (count))
#define random_item(random, array) ((array)[random_below(random, COUNT_OF(array))])

/* A neighbour or a multiple of the value, a small number, or one at a power of two. */
uint64_t mutate_number(uint64_t value, uint64_t *random);
void mutate_json(json_object *root, uint64_t *random);
size_t mutate_text(uint8_t *bytes, size_t size, size_t room, uint64_t *random);
size_t mutate_result(uint8_t *bytes, size_t size, size_t room, uint64_t *random);
size_t mutate_events(uint8_t *bytes, size_t size, size_t room, uint64_t *random);
size_t mutate_frames(uint8_t *bytes, size_t size, size_t room, uint64_t *random);

/* libFuzzer's own mutations. */
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
