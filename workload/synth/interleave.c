/*
 * Follows TFRecordDataset(num_parallel_reads), which is TensorFlow's legacy parallel interleave. A
 * cycle of `workers` files take turns to give a sample. The files of the next two cycles have
 * threads too, which read the first samples and then wait. A thread gets its next file only when
 * the pipeline asks for a sample beyond its cycle, so the files of a cycle all begin together.
 */
#include "interleave.h"

#include <math.h>

#define OPEN_CYCLES 3
/* Two in a thread's buffer, and the one that it waits to put there. */
#define THREAD_SAMPLES 3

/* Of a file, what its thread reads before its cycle comes. */
static double head_share(const struct generator *generator)
{
	double bytes = THREAD_SAMPLES * generator->sample_bytes;
	double buffer = (double)generator->transfer_bytes;

	return (buffer > 0 ? ceil(bytes / buffer) * buffer : bytes) /
	       (generator->sample_bytes * (double)generator->samples_per_file);
}

bool interleave_reads_whole(const struct generator *generator)
{
	return generator->pattern == PATTERN_STREAM && head_share(generator) >= 1;
}

/*
 * A longer file has one reader from start to end. As its head is really read beside the cycle
 * before, there are as many more readers as give the same rate.
 */
uint64_t interleave_readers(const struct generator *generator)
{
	double cycles = 1 / fmax(1 - head_share(generator), 1.0 / OPEN_CYCLES);
	uint64_t readers = (uint64_t)round(cycles * (double)generator->workers);

	/* A data set that synth sized stands for one of any size. */
	return generator->fixed_files ? min(readers, divide_up(generator->files, generator->ranks))
				      : readers;
}

bool interleave_has_stand_ins(const struct generator *generator)
{
	return generator->pattern == PATTERN_STREAM && !interleave_reads_whole(generator) &&
	       interleave_readers(generator) > generator->workers;
}

uint64_t interleave_early_samples(const struct generator *generator, uint64_t left)
{
	uint64_t waiting = min(left, (OPEN_CYCLES - 1) * generator->samples_per_file);

	if (generator->pattern != PATTERN_STREAM || interleave_reads_whole(generator))
		return 0;
	return (uint64_t)((double)waiting * head_share(generator));
}

/* The batches that parsing and prefetching hold. The pipeline asks for samples so far ahead. */
static uint64_t held_batches(const struct generator *generator)
{
	return max(generator->buffered_batches + generator->prefetch, 1UL);
}

static uint64_t cycle_samples(const struct generator *generator)
{
	return generator->workers * generator->samples_per_file;
}

uint64_t interleave_lead(const struct generator *generator)
{
	uint64_t batch = generator->batch_size;

	if (!interleave_reads_whole(generator))
		return held_batches(generator) +
		       interleave_readers(generator) * THREAD_SAMPLES / batch;
	return held_batches(generator) +
	       divide_up((OPEN_CYCLES - 1) * cycle_samples(generator) + generator->workers - 1,
			 batch);
}

uint64_t interleave_files_needed(const struct generator *generator, uint64_t samples)
{
	return samples / cycle_samples(generator) * generator->workers +
	       min(samples % cycle_samples(generator), generator->workers);
}

uint64_t interleave_file_lead(const struct generator *generator, uint64_t file, uint64_t step)
{
	uint64_t cycle = file / generator->workers, sample, asking_step;

	if (cycle < OPEN_CYCLES)
		return interleave_lead(generator);
	/* The first sample after the cycle whose threads it takes over. */
	sample = (cycle - OPEN_CYCLES + 1) * cycle_samples(generator);
	asking_step = (sample - min(sample, generator->shuffle_buffer)) / generator->batch_size;
	return held_batches(generator) + step - min(asking_step, step);
}
