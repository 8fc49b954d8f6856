/* Shares the job's cores in equal turns, first come first served, as a fair scheduler does. */
#include "cores.h"

#include <math.h>

#include "moment.h"

/* Turns are short beside a step, so that their order does not show in its time. */
#define TURNS_A_STEP 32
#define LEAST_TURN_NS 100000
/* Work that is far longer than a step takes longer turns, which bounds their number. */
#define MOST_TURNS 1024
#define MOST_TRAINER_THREADS 256

bool cores_init(struct cores *cores, double count, double load, int64_t step_ns)
{
	*cores = (struct cores){ PTHREAD_MUTEX_INITIALIZER, count, load,
				 max(step_ns / TURNS_A_STEP, LEAST_TURN_NS) };
	return heap_reserve(&cores->free, (size_t)ceil(count));
}

bool cores_begin_epoch(struct cores *cores)
{
	cores->free.tree.count = cores->ready.tree.count = 0;
	cores->works.count = cores->vacant.count = 0;
	cores->trainers_ns = 0;
	cores->perfect_ns = cores->perfect_idle_ns = cores->perfect_woke_ns = 0;
	while ((double)heap_count(&cores->free) < cores->count)
		if (!heap_push(&cores->free, 0, 0))
			return false;
	return true;
}

static int64_t rounded_ns(double ns)
{
	return llround(fmin(ns, MOMENT_MAX_NS));
}

/* Takes the first core that is free. Under a quota, such as 1.5, each then has to rest. */
static void cores_occupy(struct cores *cores, int64_t start_ns, double ns)
{
	heap_replace(&cores->free,
		     moment_sum(start_ns, rounded_ns(ns * ceil(cores->count) / cores->count)), 0);
}

static bool cores_add_work(struct cores *cores, int64_t start_ns, struct trainer_work work)
{
	uint64_t place = cores->vacant.count ? cores->vacant.items[--cores->vacant.count]
					     : cores->works.count;

	if (!vector_cover(&cores->works, place + 1) ||
	    !vector_reserve(&cores->vacant, cores->works.count))
		return false;
	cores->works.items[place] = work;
	return heap_push(&cores->ready, start_ns, place);
}

/* A trainer that spins gets only its fair share of a step, and one that works gets its work done.
 */
bool cores_add_step(struct cores *cores, int64_t start_ns, int64_t length_ns, double wanted)
{
	int threads = (int)fmin(ceil(wanted), MOST_TRAINER_THREADS);
	bool ok = true;

	pthread_mutex_lock(&cores->lock);
	for (int i = 0; i < threads && ok; i++)
		ok = cores_add_work(
			cores, start_ns,
			(struct trainer_work){ rounded_ns((double)length_ns * fmin(wanted - i, 1)),
					       moment_sum(start_ns, length_ns) });
	pthread_mutex_unlock(&cores->lock);
	return ok;
}

static void cores_serve_trainers(struct cores *cores, int64_t now_ns)
{
	while (heap_first(&cores->ready) <= now_ns) {
		struct heap_item item = heap_pop(&cores->ready);
		struct trainer_work *work = &cores->works.items[item.value];
		int64_t start_ns = max(item.key, heap_first(&cores->free));
		int64_t ns =
			min(min(max(cores->turn_ns, work->left_ns / MOST_TURNS), work->left_ns),
			    work->end_ns - start_ns);

		if (ns <= 0) {
			cores->vacant.items[cores->vacant.count++] = item.value;
			continue;
		}
		cores_occupy(cores, start_ns, (double)ns);
		cores->trainers_ns += (double)ns;
		work->left_ns -= ns;
		heap_push(&cores->ready, start_ns + ns, item.value);
	}
}

struct turn cores_take_turn(struct cores *cores, int64_t now_ns, int64_t whole_ns)
{
	int64_t work_ns =
		max((int64_t)((double)cores->turn_ns / cores->load), whole_ns / MOST_TURNS);
	struct turn turn = { .work_ns = max(work_ns, 1) };

	pthread_mutex_lock(&cores->lock);
	cores_serve_trainers(cores, now_ns);
	turn.wait_ns = max(heap_first(&cores->free) - now_ns, 0);
	cores_occupy(cores, now_ns + turn.wait_ns, (double)turn.work_ns * cores->load);
	pthread_mutex_unlock(&cores->lock);
	return turn;
}

/* A slow drive brings work out of its order. That fits in where the cores were idle since. */
int64_t cores_perfect_end_ns(struct cores *cores, int64_t start_ns, int64_t work_ns)
{
	int64_t ns = rounded_ns((double)work_ns * cores->load / cores->count), end_ns;

	pthread_mutex_lock(&cores->lock);
	cores->perfect_ns =
		moment_sum(cores->perfect_ns, rounded_ns(cores->trainers_ns / cores->count));
	cores->trainers_ns = 0;
	if (ns <= min(cores->perfect_idle_ns, cores->perfect_woke_ns - start_ns)) {
		cores->perfect_idle_ns -= ns;
		end_ns = start_ns + ns;
	} else {
		if (start_ns > cores->perfect_ns) {
			cores->perfect_idle_ns += start_ns - cores->perfect_ns;
			cores->perfect_woke_ns = cores->perfect_ns = start_ns;
		}
		end_ns = cores->perfect_ns = moment_sum(cores->perfect_ns, ns);
	}
	pthread_mutex_unlock(&cores->lock);
	return end_ns;
}

void cores_free(struct cores *cores)
{
	heap_free(&cores->free);
	heap_free(&cores->ready);
	vector_free(&cores->works);
	vector_free(&cores->vacant);
}
