/* How tf.data reads the files of a stream side by side, and how far ahead. */
#pragma once

#include "workload/generator.h"

/* Whether a file is read to its end before its turn comes. Then a reader takes whole files. */
bool interleave_reads_whole(const struct generator *generator);
/* The files that are being read at once. */
uint64_t interleave_readers(const struct generator *generator);
/* Whether some of those only stand for reading the heads of longer files early. */
bool interleave_has_stand_ins(const struct generator *generator);
/* Of longer files: the samples that a reader with `left` to go is ahead, to stand for their heads.
 */
uint64_t interleave_early_samples(const struct generator *generator, uint64_t left);
/* The most batches by which any read runs ahead of the trainer. */
uint64_t interleave_lead(const struct generator *generator);

/* Of whole files. They and their samples count from a rank's first of the epoch, as do steps. */
uint64_t interleave_files_needed(const struct generator *generator, uint64_t samples);
uint64_t interleave_file_lead(const struct generator *generator, uint64_t file, uint64_t step);
