/* The calls of a trainer with no workers. */
#include "lone_story.h"

#include "base/arith.h"
#include "check.h"

#define HEADER_BYTES 512

/* Within two fifths of the mean, in whole microseconds. */
static int64_t uneven_ns(struct lone_job *job, int64_t mean_ns)
{
	int64_t pct = job->seed ? 60 + (int64_t)(random_next(&job->seed) % 81) : 100;

	return mean_ns * pct / 100000 * 1000;
}

static int64_t read_sample(struct story *story, struct lone_job *job, uint32_t sample, int64_t ns)
{
	uint64_t bytes = job->sample_bytes;
	struct event read = { ns,
			      uneven_ns(job, job->read_ns),
			      sample * bytes,
			      bytes,
			      (int64_t)bytes,
			      job->trainer,
			      job->first_file,
			      EVENT_READ };
	struct event header = read;

	if (job->layout == LONE_FILES)
		return story_read(story, job->trainer, job->first_file + sample, 0, bytes, ns,
				  read.duration_ns);
	if (job->layout == LONE_FAULTS) {
		read.kind = EVENT_FAULT;
		return story_add(story, read);
	}
	header.duration_ns = 0;
	header.length = header.result = HEADER_BYTES;
	read.start_ns = story_add(story, header) + 30000;
	read.offset += HEADER_BYTES;
	read.length = read.result -= HEADER_BYTES;
	return story_add(story, read);
}

static void mark(struct story *story, const struct lone_job *job, enum mark kind, uint64_t samples,
		 int64_t ns)
{
	if (kind == MARK_STEP_BEGIN ? job->marks_begins : job->marks_ends)
		story_add(story, (struct event){ ns, .length = samples, .thread = job->trainer,
						 .kind = EVENT_MARK, .flags = kind });
}

static void lone_cast(struct story *story, struct lone_job *job)
{
	uint32_t files = job->layout == LONE_FILES ? job->samples : 1;

	if (!job->trainer)
		job->trainer = story_thread(story, NO_ID, NO_ID, 0);
	if (job->first_file)
		return;
	job->first_file = story->files.count + 1;
	for (uint32_t i = 0; i < files; i++)
		story_file(story, job->sample_bytes * (job->samples / files), "%s/%u.bin",
			   job->folder ? job->folder : "/data", i);
}

int64_t lone_epoch(struct story *story, struct lone_job *job, int64_t start_ns)
{
	uint32_t order[LONE_MAX_SAMPLES] = { 0 };
	int64_t ns = start_ns;

	REQUIRE(job->samples <= LONE_MAX_SAMPLES);
	lone_cast(story, job);
	for (uint32_t i = 0; i < job->samples; i++) {
		bool shuffles = job->seed && job->layout != LONE_STREAM;
		uint32_t other = shuffles ? random_next(&job->seed) % (i + 1) : i;

		order[i] = order[other];
		order[other] = i;
	}
	mark(story, job, MARK_EPOCH, 0, ns);
	for (uint32_t first = 0; first < job->samples; first += job->batch_size) {
		uint32_t count = min(job->batch_size, job->samples - first);

		for (uint32_t i = first; i < first + count; i++)
			ns = read_sample(story, job, order[i], ns) + uneven_ns(job, job->decode_ns);
		mark(story, job, MARK_STEP_BEGIN, count, ns);
		if (job->begin)
			job->begin(story, job, ns);
		if (job->sleeps)
			story_add(story,
				  (struct event){ ns, job->compute_ns, .thread = job->trainer,
						  .kind = EVENT_WAIT, .flags = WAIT_SLEEP });
		ns += job->compute_ns;
		mark(story, job, MARK_STEP_END, 0, ns);
	}
	return ns;
}

void lone_exit(struct story *story, const struct lone_job *job, int64_t ns)
{
	story_add(story, (struct event){ ns, .thread = job->trainer, .kind = EVENT_EXIT });
}
