/* Keeps the readings of the GPUs' counters, and averages them. */
#include "gpus.h"

#include <math.h>

#include "base/arith.h"
#include "base/clock.h"

/* NVML's documents give a period of 1/6 s to 1 s, by product. */
#define PERIOD_LEAST_NS (NS_PER_S / 6)
#define PERIOD_MOST_NS NS_PER_S
/* How finely a period is told: the time between two readings. */
#define PERIOD_STEP_NS (100 * NS_PER_MS)
#define PERIOD_STEPS (PERIOD_MOST_NS / PERIOD_STEP_NS)
/* A process is listed up to this long after it made its context. */
#define LISTING_MOST_NS NS_PER_S

static struct gpu *gpus_find(struct gpus *gpus, uint32_t host, uint32_t number)
{
	uint64_t *place = map_put(&gpus->places, (uint64_t)host << 32 | number);

	if (!place || (!*place && !vector_push(&gpus->list, (struct gpu){ host, number })))
		return NULL;
	*place = *place ?: gpus->list.count;
	return &gpus->list.items[*place - 1];
}

static bool gpus_add_user(struct gpus *gpus, struct gpu *gpu, uint32_t process)
{
	uint64_t *known = map_put(&gpus->users, (uint64_t)(gpu - gpus->list.items) << 32 | process);

	return known && ((*known)++ || vector_push(&gpu->processes, process));
}

static void gpu_add_reading(struct gpu *gpu, struct spill *spill, const struct event *event)
{
	struct gpu_reading reading = { event->start_ns };
	int64_t since_ns;

	if (gpu->readings.count)
		reading = table_get(&gpu->readings, gpu->readings.count - 1);
	since_ns = event->start_ns - reading.ns;
	/* Each of the GPU's processes has a copy of the reading. */
	if (gpu->readings.count && since_ns < PERIOD_STEP_NS / 2)
		return;
	reading.ns = event->start_ns;
	reading.pct = event->length;
	reading.shared += (event->flags & GPU_SHARED) != 0;
	reading.unsupported += (event->flags & GPU_UNSUPPORTED) != 0;
	if (since_ns <= PERIOD_MOST_NS && !(event->flags & (GPU_SHARED | GPU_UNSUPPORTED))) {
		reading.known_ns += since_ns;
		reading.busy_ns += since_ns * reading.pct / 100;
	}
	table_add(&gpu->readings, spill, reading);
}

bool gpus_add(struct gpus *gpus, struct spill *spill, const struct event *event, uint32_t process,
	      uint32_t host)
{
	struct gpu *gpu = gpus_find(gpus, host, event->offset);

	if (!gpu || !gpus_add_user(gpus, gpu, process))
		return false;
	gpu_add_reading(gpu, spill, event);
	return true;
}

/* The value holds for a whole period or several, so the usual time between changes is a bound. */
static int64_t gpu_period_ns(const struct gpu *gpu)
{
	uint64_t counts[PERIOD_STEPS + 1] = { 0 }, changes = 0, shorter = 0;
	struct gpu_reading changed = table_get(&gpu->readings, 0);
	int64_t steps = 0;

	for (uint64_t i = 1; i < gpu->readings.count; i++) {
		struct gpu_reading reading = table_get(&gpu->readings, i);
		int64_t held = (reading.ns - changed.ns + PERIOD_STEP_NS / 2) / PERIOD_STEP_NS;

		if (reading.pct == changed.pct)
			continue;
		/* The first value may have held for long before it was read. */
		counts[changes++ ? min(held, PERIOD_STEPS) : PERIOD_STEPS]++;
		changed = reading;
	}
	while (steps < PERIOD_STEPS && 2 * (shorter += counts[steps]) <= changes)
		steps++;
	return max(steps * PERIOD_STEP_NS, PERIOD_LEAST_NS);
}

/* The time for which a value held, if that was one period and ends with this reading; else 0. */
static int64_t gpu_brief_value_ns(const struct gpu *gpu, uint64_t last)
{
	struct gpu_reading reading = table_get(&gpu->readings, last);

	if (last + 1 == gpu->readings.count ||
	    table_get(&gpu->readings, last + 1).pct == reading.pct)
		return 0;
	for (uint64_t back = 1; back <= min(last, 2UL); back++) {
		struct gpu_reading before = table_get(&gpu->readings, last - back);

		if (reading.ns - before.ns >= 3 * PERIOD_STEP_NS ||
		    before.shared != reading.shared || before.unsupported != reading.unsupported)
			break;
		if (before.pct != reading.pct)
			return reading.ns - before.ns;
	}
	return 0;
}

/*
 * A period of 1/6 s is read now once and now twice. A job's rhythm can beat with that, and move
 * the mean by a seventh. So each such period gets the same weight.
 */
static void gpu_even_weights(struct gpu *gpu)
{
	int64_t sum_ns = 0, count = 0, known_ns = 0, busy_ns = 0;

	for (uint64_t i = 0; i < gpu->readings.count; i++) {
		int64_t held_ns = gpu_brief_value_ns(gpu, i);

		sum_ns += held_ns;
		count += held_ns != 0;
	}
	for (uint64_t i = 0; count && i < gpu->readings.count; i++) {
		struct gpu_reading reading = table_get(&gpu->readings, i);
		int64_t held_ns = gpu_brief_value_ns(gpu, i);
		int64_t more_ns = held_ns ? sum_ns / count - held_ns : 0;

		reading.known_ns += known_ns += more_ns;
		reading.busy_ns += busy_ns += more_ns * reading.pct / 100;
		table_set(&gpu->readings, i, reading);
	}
}

void gpus_finish(struct gpus *gpus, json_object *header)
{
	gpus->gap = gpu_gap_named(json_get_text(header, "gpu_counters.gap")) ?: GPU_GAP_NOT_LISTED;
	for (size_t i = 0; i < gpus->list.count; i++) {
		gpus->list.items[i].period_ns = gpu_period_ns(&gpus->list.items[i]);
		gpu_even_weights(&gpus->list.items[i]);
	}
}

void gpus_free(struct gpus *gpus)
{
	for (size_t i = 0; i < gpus->list.count; i++) {
		vector_free(&gpus->list.items[i].processes);
		table_free(&gpus->list.items[i].readings);
	}
	vector_free(&gpus->list);
	map_free(&gpus->places);
	map_free(&gpus->users);
}

static bool gpu_used_by(const struct gpu *gpu, uint32_t process)
{
	for (size_t i = 0; i < gpu->processes.count; i++)
		if (gpu->processes.items[i] == process)
			return true;
	return false;
}

/* The last reading by then; before the first, zeroes. */
static struct gpu_reading gpu_totals(const struct gpu *gpu, int64_t ns)
{
	uint64_t count = table_count_until(&gpu->readings, ns, ns);

	return count ? table_get(&gpu->readings, count - 1) : (struct gpu_reading){ 0 };
}

struct gpu_busy gpu_busy(const struct gpu *gpu, int64_t from_ns, int64_t to_ns)
{
	int64_t inside_ns = min(from_ns + 2 * gpu->period_ns, to_ns), wanted_ns = to_ns - inside_ns;
	struct gpu_reading before = gpu_totals(gpu, from_ns), first = gpu_totals(gpu, inside_ns);
	struct gpu_reading last = gpu_totals(gpu, to_ns);
	int64_t covered_ns = last.known_ns - first.known_ns;

	if (last.unsupported > before.unsupported)
		return (struct gpu_busy){ GPU_GAP_UNSUPPORTED };
	if (last.shared > before.shared)
		return (struct gpu_busy){ GPU_GAP_SHARED };
	/* The mean of a part would pass for that of the whole. */
	if (wanted_ns - covered_ns > LISTING_MOST_NS + wanted_ns / 10)
		return (struct gpu_busy){ GPU_GAP_NO_ANSWER };
	if (covered_ns < gpu->period_ns)
		return (struct gpu_busy){ GPU_GAP_TOO_SHORT };
	return (struct gpu_busy){ .share = (double)(last.busy_ns - first.busy_ns) / covered_ns,
				  .covered_ns = covered_ns,
				  .period_ns = gpu->period_ns };
}

struct gpu_use gpu_use(const struct gpu *gpu, int64_t from_ns, int64_t to_ns)
{
	struct gpu_reading first =
		gpu_totals(gpu, from_ns + min(2 * gpu->period_ns, (to_ns - from_ns) / 2));
	struct gpu_reading last = gpu_totals(gpu, to_ns);
	int64_t covered_ns = last.known_ns - first.known_ns;

	return (struct gpu_use){
		covered_ns > 0 ? (double)(last.busy_ns - first.busy_ns) / (double)covered_ns : NAN,
		last.shared > first.shared || last.unsupported > first.unsupported
	};
}

struct gpu_busy gpus_busy_for(const struct gpus *gpus, uint32_t process, int64_t from_ns,
			      int64_t to_ns)
{
	struct gpu_busy chosen = { gpus->list.count ? GPU_GAP_NOT_LISTED : gpus->gap };
	size_t fewest = SIZE_MAX;

	for (size_t i = 0; i < gpus->list.count; i++) {
		const struct gpu *gpu = &gpus->list.items[i];
		struct gpu_busy busy;

		if (gpu->processes.count > fewest || !gpu_used_by(gpu, process))
			continue;
		busy = gpu_busy(gpu, from_ns, to_ns);
		/* One that cannot be read may be the busiest. */
		if (gpu->processes.count < fewest ||
		    (!chosen.gap && (busy.gap || busy.share > chosen.share)))
			chosen = busy;
		fewest = gpu->processes.count;
	}
	return chosen;
}
