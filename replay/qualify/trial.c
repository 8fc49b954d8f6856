/* Runs a test's threads, each with one blocking call in flight. */
#include "trial.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "../host/noise.h"
#include "../store/store.h"
#include "base/arith.h"
#include "base/clock.h"

#define REPORT_EVERY_NS (100 * NS_PER_MS)
#define SHUFFLE_ROUNDS 4

struct trial_thread {
	_Alignas(64) _Atomic uint64_t moved_blocks;
	struct trial *trial;
	pthread_t thread;
	char *buffer;
	int fd, rc;
	int64_t end_ns;
};

struct trial {
	struct trial_plan plan;
	pthread_rwlock_t gate; /* held until every thread is there */
	int64_t start_ns;
	atomic_bool halted;
	uint32_t opened;
	struct trial_thread *workers;
};

/* A Feistel network permutes a power of four; what falls outside the file goes round again. */
uint64_t trial_shuffle(uint64_t place, uint64_t blocks, uint64_t seed)
{
	unsigned half_bits = (65 - __builtin_clzll(blocks)) / 2;
	uint64_t mask = (1ULL << half_bits) - 1;

	do {
		for (uint64_t round = 0; round < SHUFFLE_ROUNDS; round++) {
			uint64_t low = place & mask, key = mix64(seed * SHUFFLE_ROUNDS + round + 1);

			place = low << half_bits | ((place >> half_bits ^ mix64(low + key)) & mask);
		}
	} while (place >= blocks);
	return place;
}

/* Space is reserved and advice given as fio does by default, so that the two can be compared. */
static int worker_open(struct trial_thread *worker, const struct trial_plan *plan, uint32_t index)
{
	off_t size_bytes = (off_t)(plan->file_blocks[index] * plan->block_bytes);

	worker->fd = openat(plan->folder_fd, store_file_name(index).text,
			    (plan->writes ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY) |
				    (plan->direct ? O_DIRECT : 0) | O_NOFOLLOW | O_CLOEXEC,
			    0644);
	if (worker->fd < 0)
		return -errno;
	if (plan->writes && fallocate(worker->fd, 0, 0, size_bytes) < 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return -errno;
	posix_fadvise(worker->fd, 0, 0, plan->random ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
	worker->buffer = noise_make(plan->block_bytes);
	return worker->buffer ? 0 : -ENOMEM;
}

int trial_open(struct trial **out, const struct trial_plan *plan)
{
	AUTO(trial_cleanup) struct trial *trial = malloc(sizeof(*trial));

	if (!trial)
		return -ENOMEM;
	*trial = (struct trial){ *plan, PTHREAD_RWLOCK_INITIALIZER };
	trial->workers = aligned_alloc(_Alignof(struct trial_thread),
				       plan->threads * sizeof(*trial->workers));
	if (!trial->workers)
		return -ENOMEM;
	for (uint32_t i = 0; i < plan->threads; i++) {
		int rc;

		trial->workers[trial->opened++] = (struct trial_thread){ .trial = trial };
		rc = worker_open(&trial->workers[i], plan, i);
		if (rc)
			return rc;
	}
	*out = take_pointer(&trial);
	return 0;
}

static int worker_move(struct trial_thread *worker, uint64_t block)
{
	const struct trial_plan *plan = &worker->trial->plan;

	if (plan->writes)
		noise_renew(worker->buffer, plan->block_bytes);
	for (size_t done = 0; done < plan->block_bytes;) {
		off_t at = (off_t)(block * plan->block_bytes + done);
		size_t left = plan->block_bytes - done;
		ssize_t moved = TEMP_FAILURE_RETRY(
			plan->writes ? pwrite(worker->fd, worker->buffer + done, left, at)
				     : pread(worker->fd, worker->buffer + done, left, at));

		if (moved <= 0)
			return moved ? -errno : plan->writes ? -ENOSPC : -ENODATA;
		done += moved;
	}
	return 0;
}

static void *worker_run(void *context)
{
	struct trial_thread *worker = context;
	struct trial *trial = worker->trial;
	const struct trial_plan *plan = &trial->plan;
	size_t index = worker - trial->workers;

	pthread_rwlock_rdlock(&trial->gate);
	pthread_rwlock_unlock(&trial->gate);
	for (uint64_t i = 0; i < plan->wanted_blocks[index] && !trial->halted; i++) {
		worker->rc = worker_move(
			worker,
			plan->random ? trial_shuffle(i, plan->file_blocks[index], index) : i);
		if (!worker->rc && stop_requested)
			worker->rc = -EINTR;
		if (worker->rc)
			break;
		atomic_store_explicit(&worker->moved_blocks, i + 1, memory_order_relaxed);
		if (clock_now_ns() - trial->start_ns >= plan->duration_ns)
			break;
	}
	if (worker->rc)
		trial->halted = true;
	else if (plan->writes && !trial->halted && fsync(worker->fd) < 0)
		worker->rc = -errno;
	worker->end_ns = clock_now_ns();
	return NULL;
}

static void trial_report(const struct trial *trial)
{
	uint64_t moved = 0, wanted = 0;

	for (uint32_t i = 0; i < trial->plan.threads; i++) {
		moved += trial->workers[i].moved_blocks;
		wanted += trial->plan.wanted_blocks[i];
	}
	progress_report(trial->plan.progress, trial->plan.what, moved, wanted);
}

static void trial_join(const struct trial *trial, pthread_t thread)
{
	struct timespec until;

	do {
		int64_t until_ns = clock_read_ns(CLOCK_REALTIME) + REPORT_EVERY_NS;

		trial_report(trial);
		until = (struct timespec){ until_ns / NS_PER_S, until_ns % NS_PER_S };
	} while (pthread_timedjoin_np(thread, NULL, &until) == ETIMEDOUT);
}

int trial_run(struct trial *trial, uint64_t *moved_blocks, double *seconds)
{
	struct trial_thread *workers = trial->workers;
	uint32_t started = 0;
	int64_t end_ns = 0;
	int rc = 0;

	pthread_rwlock_wrlock(&trial->gate);
	while (started < trial->plan.threads &&
	       !(rc = -pthread_create(&workers[started].thread, NULL, worker_run,
				      &workers[started])))
		started++;
	trial->halted = rc;
	trial->start_ns = clock_now_ns();
	pthread_rwlock_unlock(&trial->gate);
	for (uint32_t i = 0; i < started; i++) {
		trial_join(trial, workers[i].thread);
		rc = rc ?: workers[i].rc;
		end_ns = max(end_ns, workers[i].end_ns);
		moved_blocks[i] = workers[i].moved_blocks;
	}
	*seconds = (double)(end_ns - trial->start_ns) / NS_PER_S;
	return rc;
}

void trial_close(struct trial *trial)
{
	if (!trial)
		return;
	for (uint32_t i = 0; i < trial->opened; i++) {
		cleanup_fd(&trial->workers[i].fd);
		free(trial->workers[i].buffer);
	}
	free(trial->workers);
	free(trial);
}
