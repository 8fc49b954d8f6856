/* The pool of threads. Each job is handed to one thread, so no lock is taken and none herd. */
#include "pool.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/units.h"

#define STACK_BYTES (256 * KIB)

struct pool_worker {
	struct pool *pool;
	pthread_t thread;
	sem_t go; /* posted once for each job, and once more to end the thread */
	struct pool_job *_Atomic job;
	struct pool_worker *next, *next_idle;
};

void pool_init(struct pool *pool, void (*notify)(void *context), void *context)
{
	*pool = (struct pool){ .notify = notify, .context = context };
	STAILQ_INIT(&pool->backlog);
}

static void pool_end_job(struct pool *pool, struct pool_job *job)
{
	job->end_ns = clock_now_ns();
	job->next = atomic_load(&pool->ended);
	while (!atomic_compare_exchange_weak(&pool->ended, &job->next, job))
		continue;
	pool->notify(pool->context);
}

static void *pool_work(void *argument)
{
	struct pool_worker *worker = argument;

	for (;;) {
		struct pool_job *job;

		if (sem_wait(&worker->go))
			continue;
		job = atomic_exchange(&worker->job, NULL);
		if (!job)
			return NULL;
		job->start_ns = clock_now_ns();
		job->result = job->call(job);
		pool_end_job(worker->pool, job);
	}
}

/* Adds an idle worker, if the host allows it. It takes no signals: they must end a loop's wait. */
static void pool_grow(struct pool *pool)
{
	AUTO_FREE struct pool_worker *worker = calloc(1, sizeof(*worker));
	pthread_attr_t attributes;
	sigset_t all, before;

	if (!worker || pthread_attr_init(&attributes))
		return;
	worker->pool = pool;
	worker->next = pool->all;
	sem_init(&worker->go, 0, 0);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (!pthread_create(&worker->thread, &attributes, pool_work, worker))
		pool->idle = pool->all = take_pointer(&worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
}

static void pool_hand_over(struct pool_worker *worker, struct pool_job *job)
{
	job->worker = worker;
	atomic_store(&worker->job, job);
	sem_post(&worker->go);
}

void pool_send(struct pool *pool, struct pool_job *job)
{
	struct pool_worker *worker;

	if (!pool->idle && STAILQ_EMPTY(&pool->backlog))
		pool_grow(pool);
	if ((worker = pool->idle)) {
		pool->idle = worker->next_idle;
		pool_hand_over(worker, job);
	} else if (pool->all) {
		STAILQ_INSERT_TAIL(&pool->backlog, job, waiting);
	} else {
		job->worker = NULL;
		job->result = -EAGAIN;
		job->start_ns = clock_now_ns();
		pool_end_job(pool, job);
	}
}

/* The worker that was busy last is the next to be used, as its stack is still in the cache. */
static void pool_relieve(struct pool *pool, struct pool_worker *worker)
{
	struct pool_job *job = STAILQ_FIRST(&pool->backlog);

	if (job) {
		STAILQ_REMOVE_HEAD(&pool->backlog, waiting);
		pool_hand_over(worker, job);
	} else {
		worker->next_idle = pool->idle;
		pool->idle = worker;
	}
}

struct pool_job *pool_take(struct pool *pool)
{
	struct pool_job *job = pool->taken ? NULL : atomic_exchange(&pool->ended, NULL);

	for (struct pool_job *earlier; job; job = earlier) {
		earlier = job->next;
		job->next = pool->taken;
		pool->taken = job;
	}
	if (!(job = pool->taken))
		return NULL;
	pool->taken = job->next;
	if (job->worker)
		pool_relieve(pool, job->worker);
	return job;
}

void pool_free(struct pool *pool)
{
	struct pool_worker *worker;

	for (worker = pool->all; worker; worker = worker->next)
		sem_post(&worker->go);
	while ((worker = pool->all)) {
		pool->all = worker->next;
		pthread_join(worker->thread, NULL);
		sem_destroy(&worker->go);
		free(worker);
	}
}
