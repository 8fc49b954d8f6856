/* Counts the job's accelerators, host by host: by their counters, or else by its processes. */
#include "accelerators.h"

#include <math.h>

#include "base/arith.h"

/* A context that a library left on another GPU may run a kernel now and then. */
#define WORKING_LEAST_SHARE 0.1 /* of the busiest GPU's time */

struct host_tally {
	uint32_t ranks, placed_ranks; /* on a GPU that was counted */
	uint32_t gpus, collectors; /* counted; processes that call NCCL, which has a GPU for each */
	uint32_t listed;	   /* GPUs on which the job ever had a context */
	bool answered, unreadable; /* one was read during the steps; one gave no figure */
};

struct count {
	const struct census *census;
	struct interval steps; /* but for the first, which compiles and fills the loader */
	VECTOR(struct host_tally) hosts;
	struct map host_places;
	/* By process: the fewest processes on a counted GPU of its, or 0 if it has none. */
	VECTOR(size_t) company;
	double busy_sum;
	uint32_t busy_count;
};

static void count_free(struct count *count)
{
	vector_free(&count->hosts);
	map_free(&count->host_places);
	vector_free(&count->company);
}

/* Of a host that count_start has seen. */
static struct host_tally *count_host(struct count *count, uint32_t host)
{
	return &count->hosts.items[*map_find(&count->host_places, host) - 1];
}

static bool count_start(struct count *count, const struct timing *timing)
{
	const struct census *census = count->census;

	for (size_t id = 0; id < census->threads.count; id++) {
		uint64_t *place = map_put(&count->host_places, census->threads.items[id].host);

		if (!place)
			return false;
		*place = *place ?: count->host_places.count;
	}
	count->steps = (struct interval){ 0, 0 };
	for (size_t rank = 0; rank < timing->ranks.count; rank++) {
		count->steps.start_ns =
			max(count->steps.start_ns, timing_step(timing, rank, 0).ended_ns);
		count->steps.end_ns = max(count->steps.end_ns,
					  timing_step(timing, rank, timing->steps - 1).ended_ns);
	}
	return vector_cover(&count->hosts, count->host_places.count) &&
	       vector_cover(&count->company, census->threads.count);
}

static void count_gpu(struct count *count, const struct gpu *gpu)
{
	count_host(count, gpu->host)->gpus++;
	for (size_t i = 0; i < gpu->processes.count; i++) {
		size_t *company = &count->company.items[gpu->processes.items[i]];

		*company = min(*company ?: SIZE_MAX, gpu->processes.count);
	}
}

/* Ranks often leave a context on a peer's GPU too, so a process's own has the least company. */
static bool count_lacks(const struct count *count, const struct gpu *gpu)
{
	for (size_t i = 0; i < gpu->processes.count; i++)
		if ((count->company.items[gpu->processes.items[i]] ?: SIZE_MAX) >
		    gpu->processes.count)
			return true;
	return false;
}

static int compare_company(const void *a, const void *b)
{
	return ORDER((*(const struct gpu *const *)a)->processes.count,
		     (*(const struct gpu *const *)b)->processes.count);
}

static struct gpu_use count_use(const struct count *count, const struct gpu *gpu)
{
	return gpu_use(gpu, count->steps.start_ns, count->steps.end_ns);
}

static void count_add_busy(struct count *count, const struct gpu *gpu,
			   struct accelerators *accelerators)
{
	struct gpu_busy busy = gpu_busy(gpu, count->steps.start_ns, count->steps.end_ns);

	accelerators->gap = accelerators->gap ?: busy.gap;
	count->busy_sum += busy.share;
	count->busy_count++;
}

/* Those that are seen to work; and of those that cannot be read, one for a process that has none.
 */
static bool count_gpus(struct count *count, struct accelerators *accelerators)
{
	const struct gpus *gpus = &count->census->gpus;
	AUTO_FREE const struct gpu **unread =
		calloc(gpus->list.count + 1, sizeof(const struct gpu *));
	size_t unread_count = 0;
	double most_share = 0;

	if (!unread)
		return false;
	for (size_t i = 0; i < gpus->list.count; i++)
		most_share = fmax(most_share, count_use(count, &gpus->list.items[i]).share);
	for (const struct gpu *gpu = gpus->list.items; gpu < gpus->list.items + gpus->list.count;
	     gpu++) {
		struct host_tally *host = count_host(count, gpu->host);
		struct gpu_use use = count_use(count, gpu);
		bool works = use.share > WORKING_LEAST_SHARE * most_share;

		host->listed++;
		host->answered |= use.unreadable || !isnan(use.share);
		host->unreadable |= use.unreadable;
		if (works)
			count_gpu(count, gpu);
		else if (use.unreadable)
			unread[unread_count++] = gpu;
		if (works || use.unreadable || !most_share)
			count_add_busy(count, gpu, accelerators);
	}
	qsort(unread, unread_count, sizeof(const struct gpu *), compare_company);
	for (size_t i = 0; i < unread_count; i++) {
		if (count_lacks(count, unread[i]))
			count_gpu(count, unread[i]);
		else
			accelerators->doubtful++;
	}
	return true;
}

static bool process_collects(const struct count *count, uint32_t process)
{
	FOR_EACH_THREAD(id, count->census, process) {
		const struct thread_facts *thread = &count->census->threads.items[id];

		for (uint64_t i = 0; i < thread->signs.count; i++) {
			struct event sign = table_get(&thread->signs, i);

			if (sign.kind == EVENT_ACCELERATOR &&
			    (sign.flags & ACCELERATOR_CALL_MASK) == ACCELERATOR_COLLECTIVE &&
			    sign.start_ns >= count->steps.start_ns &&
			    sign.start_ns <= count->steps.end_ns)
				return true;
		}
	}
	return false;
}

static void count_processes(struct count *count, const struct timing *timing)
{
	const struct census *census = count->census;

	for (size_t rank = 0; rank < timing->ranks.count; rank++) {
		uint32_t process = census_process(census, timing->ranks.items[rank].trainer);
		struct host_tally *host = count_host(count, census->threads.items[process].host);

		host->ranks++;
		host->placed_ranks += count->company.items[process] != 0;
	}
	for (uint32_t id = 1; id < census->threads.count && census->calls_accelerator; id++)
		if (census_process(census, id) == id && process_collects(count, id))
			count_host(count, census->threads.items[id].host)->collectors++;
}

/* There are fewer accelerators than ranks only where ranks are seen to share a whole GPU. */
static void count_sum(const struct count *count, struct accelerators *accelerators)
{
	const struct gpus *gpus = &count->census->gpus;
	uint32_t gpu_count = 0, collectors = 0;

	for (size_t i = 0; i < count->hosts.count; i++) {
		const struct host_tally *host = &count->hosts.items[i];
		bool seen = host->placed_ranks == host->ranks && !host->unreadable;
		uint32_t own = max(max(host->gpus, host->collectors), seen ? 0 : host->ranks);

		accelerators->count += own;
		gpu_count += host->gpus;
		collectors += host->collectors;
		if (host->answered || !host->ranks)
			continue;
		accelerators->doubtful += host->listed - min(own, host->listed);
		accelerators->gap = accelerators->gap
					    ?: host->listed ? GPU_GAP_NO_ANSWER
							    : gpus->gap;
	}
	accelerators->source = accelerators->count == gpu_count	   ? "counters"
			       : accelerators->count == collectors ? "collectives"
								   : "ranks";
	if (!accelerators->gap)
		accelerators->busy_pct = 100 * count->busy_sum / count->busy_count;
}

static bool rank_reads(const struct timing *timing, size_t rank)
{
	for (uint64_t step = 0; step < timing->steps; step++)
		if (timing_step(timing, rank, step).step.bytes)
			return true;
	return false;
}

/* The fewest first ranks that have whole accelerators, and read as each later set of them does. */
static bool accelerators_group(struct accelerators *accelerators, const struct timing *timing)
{
	size_t ranks = timing->ranks.count, size = 1;
	AUTO_FREE bool *reads = calloc(ranks, sizeof(*reads));

	if (!reads)
		return false;
	for (size_t rank = 0; rank < ranks; rank++)
		reads[rank] = rank_reads(timing, rank);
	while (ranks % size || accelerators->count * size % ranks ||
	       memcmp(reads, reads + size, ranks - size) != 0)
		size++;
	accelerators->group = (struct rank_group){ size, accelerators->count * size / ranks };
	return true;
}

int accelerators_count(struct accelerators *accelerators, const struct timing *timing,
		       const struct census *census, struct error *err)
{
	AUTO(count_free) struct count count = { census };

	*accelerators = (struct accelerators){ .busy_pct = NAN };
	if (!timing->steps || !timing->ranks.count) {
		accelerators->gap = census->gpus.list.count ? GPU_GAP_NO_STEPS : census->gpus.gap;
		return 0;
	}
	if (!count_start(&count, timing) || !count_gpus(&count, accelerators))
		return fail_memory(err);
	count_processes(&count, timing);
	count_sum(&count, accelerators);
	return accelerators_group(accelerators, timing) ? 0 : fail_memory(err);
}

void accelerators_warn(const struct accelerators *accelerators, struct warnings *warnings)
{
	if (accelerators->doubtful)
		warnings_add(
			warnings,
			"the job also opened GPUs (%u) whose counters could not be read, perhaps "
			"because other jobs share them; they are not counted, so if the job "
			"trained on them, a drive feeds more GPUs than a replay reports",
			accelerators->doubtful);
}

void accelerators_write(const struct accelerators *accelerators, json_object *report)
{
	json_object *workload = json_get(report, "workload");
	uint32_t ranks = (uint32_t)fmax(json_get_number(workload, "ranks"), 0);

	json_set_known(workload, "accelerators", group_accelerators(accelerators->group, ranks));
	json_set_text(workload, "accelerator_source", accelerators->source);
	json_set_known(workload, "accelerator_group", ranks ? group_size(accelerators->group) : 0);
	json_set_number(report, "accelerator_busy_pct", accelerators->busy_pct);
	json_set_text(report, "accelerator_busy_unknown_because",
		      accelerators->gap ? gpu_gap_names[accelerators->gap] : NULL);
}
