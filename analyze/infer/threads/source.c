/* The source for a trainer that is fed by threads of its own process, and sends no marks. */
#include <math.h>

#include "../../scan/locks.h"
#include "base/arith.h"
#include "base/histogram.h"
#include "base/units.h"
#include "passes.h"

#define LEAST_STEPS 4
/* The upper quartile of the steps' lengths is at most this many times the lower. */
#define MOST_SPREAD 4
/* An interpreter with a large library may work this long on its way out. */
#define LONGEST_EXIT_NS (1500 * NS_PER_MS)

static bool process_has_readers(const struct census *census, uint32_t process)
{
	for (uint32_t id = census->threads.items[process].next_sibling; id;
	     id = census->threads.items[id].next_sibling)
		if (census->threads.items[id].read_bytes)
			return true;
	return false;
}

/* A tool that turns its input into output writes all the while; a trainer does not. */
static bool converts_its_input(const struct wake_graph *graph, uint64_t steps, int64_t span_ns)
{
	const struct census *census = graph->census;
	uint64_t read_bytes = 0;

	FOR_EACH_MEMBER(id, graph)
	read_bytes += census->threads.items[id].read_bytes;
	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		if (file->written_bytes > read_bytes / 20 && file->writes > steps / 2 &&
		    file->opens_for_writing <= 1 && file->writing_ns > span_ns / 4 * 3)
			return true;
	}
	return false;
}

static bool rank_trains(const struct logged_rank *rank, const struct wake_graph *graph)
{
	struct histogram lengths = { 0 };
	int64_t first_ns, span_ns, work_ns;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct logged_step record = table_get(&rank->steps, i);

		if (!record.end_unseen)
			histogram_add(&lengths, record.ended_ns - record.taken_ns);
	}
	if (lengths.weight + 1 < LEAST_STEPS)
		return false;
	first_ns = table_get(&rank->steps, 0).taken_ns;
	span_ns = table_get(&rank->steps, rank->steps.count - 1).taken_ns - first_ns;
	work_ns = wake_graph_work_ns(graph, first_ns, first_ns + span_ns);
	/* On a busy host, a thread that only collects results is also away for a while. */
	if (work_ns >= 0 &&
	    (double)work_ns < fmax(lengths.sum / 8, (double)lengths.weight * LEAST_STEP_NS * 0.9))
		return false;
	/* A server spends the time between its hand-overs waiting for requests. */
	return histogram_quantile(&lengths, 0.5) >= LEAST_STEP_NS &&
	       histogram_quantile(&lengths, 0.75) <=
		       MOST_SPREAD * histogram_quantile(&lengths, 0.25) &&
	       (double)graph->polled_ns < lengths.sum / 2 &&
	       !converts_its_input(graph, rank->steps.count, span_ns);
}

/* The trainer's work after the loader's last pass, if that is about as long as a pass or more. */
static int64_t rank_unfed_ns(const struct wake_graph *graph, const struct passes *passes)
{
	const struct reader_pass *last = &passes->list.items[passes->list.count - 1];
	int64_t work_ns = wake_graph_work_ns(graph, last->end_ns, TRACE_MAX_NS);

	return work_ns > max((last->end_ns - last->first_read_ns) / 2, LONGEST_EXIT_NS) ? work_ns
											: 0;
}

/* Leaves the rank without steps unless it trains. False when memory ran out. */
static bool rank_find_steps(struct step_log *log, struct logged_rank *rank, struct calls *calls,
			    const struct evidence *evidence)
{
	const struct census *census = evidence->census;
	const struct thread_facts *threads = census->threads.items;
	AUTO(wake_graph_free)
	struct wake_graph graph = { census, calls, rank->trainer, evidence->loaders };
	AUTO(passes_free) struct passes passes = { 0 };
	int shared =
		lock_is_shared(&threads[rank->trainer],
			       &threads[table_get(&calls->list, calls->list.count / 2).thread]);
	enum steps_found found;
	int64_t unfed_ns;

	graph.own_readers = shared > 0;
	if (shared < 0 || !wake_graph_build(&graph) || !passes_find(&passes, &graph))
		return false;
	found = graph.beats.list.count ? steps_find(rank, &graph, &passes) : STEPS_NONE;
	if (found == STEPS_NONE || !rank_trains(rank, &graph)) {
		rank->steps.count = 0;
		return true;
	}
	unfed_ns = rank_unfed_ns(&graph, &passes);
	if (unfed_ns)
		warnings_add(&log->warnings,
			     "the job ran for %s after it last read the data set; epochs served by "
			     "tf.data's cache() are not counted or replayed",
			     units_time((double)unfed_ns / 1e9).text);
	if (found == STEPS_MERGED)
		warnings_add(&log->warnings,
			     "the training loop waited for several loader threads, and batches "
			     "that arrive together are counted as one step; to count each, add "
			     "step marks (see docs/frameworks.md)");
	log->compute_hidden |= found == STEPS_HIDE_COMPUTE;
	log->steps_merge |= found == STEPS_MERGED;
	return true;
}

static void calls_keep_data(struct calls *calls, const struct census *census)
{
	uint64_t kept = 0;

	for (uint64_t i = 0; i < calls->list.count; i++) {
		struct event call = table_get(&calls->list, i);

		/* What the job wrote, as cache() does when it is given a name, is no data set. */
		if (call_is_on_data(&call, census) &&
		    !census->files.items[call.object].written_bytes)
			table_set(&calls->list, kept++, call);
	}
	calls->list.count = kept;
}

static int find_threads(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	const struct census *census = evidence->census;
	AUTO_FREE uint32_t *places = calloc(census->threads.count, sizeof(*places));
	AUTO_FREE struct calls *calls = NULL;
	size_t count, kept = 0;
	int rc;

	for (uint32_t id = 1; id < census->threads.count; id++)
		if (census_process(census, id) == id && process_has_readers(census, id) &&
		    !map_find(&evidence->loaders->workers, id) && !log_add_rank(log, id))
			return fail_memory(err);
	count = log->ranks.count;
	if (!count)
		return 0;
	calls = calloc(count, sizeof(*calls));
	if (!places || !calls)
		return fail_memory(err);
	for (uint32_t id = 0; id < census->threads.count; id++) {
		size_t rank = log_rank_of(log, census, id);

		places[id] = rank == count || id == log->ranks.items[rank].trainer ||
					     map_find(&evidence->loaders->workers,
						      census_process(census, id))
				     ? CALLS_NOWHERE
				     : rank;
	}
	rc = calls_collect(calls, places, census, evidence->reader, evidence->options->progress,
			   err);
	for (size_t i = 0; i < count; i++) {
		struct logged_rank rank = log->ranks.items[i];

		calls_keep_data(&calls[i], census);
		if (!rc && calls[i].list.count && !rank_find_steps(log, &rank, &calls[i], evidence))
			rc = fail_memory(err);
		table_free(&calls[i].list);
		if (rank.steps.count)
			log->ranks.items[kept++] = rank;
		else
			table_free(&rank.steps);
	}
	log->ranks.count = kept;
	log->shown = (struct shown){ .ends = true, .epochs = true };
	return rc;
}

const struct source source_threads = { "trainer_rhythm", find_threads, true };
