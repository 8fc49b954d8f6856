/* A socket brings data if a loader reads it, and gets more from it than it sends. */
#include "network.h"

#include <math.h>

#include "../scan/locks.h"
#include "../scan/reads.h"
#include "../scan/sockets.h"

struct network_process {
	const struct logged_rank *rank; /* NULL if it is no rank's */
	uint32_t serves;		/* the process that builds or takes batches of its data */
	double received_bytes, sent_bytes;
	/* Of the threads that get data for this one: in waits for it, and at work. */
	double helpers_waiting_ns, helpers_busy_ns;
};

struct network_search {
	const struct census *census;
	const struct step_log *log;
	int64_t from_ns, to_ns;		   /* of the training */
	struct network_process *processes; /* by the id of the first thread */
	double handed_bytes;		   /* that the job's own loaders sent to trainers */
	struct map data;		   /* the sockets that bring data */
};

static void search_free(struct network_search *search)
{
	free(search->processes);
	map_free(&search->data);
}

static bool search_next_transfer(const struct network_search *search, struct sign_walk *walk,
				 struct event *sign)
{
	return sign_walk_network(walk, search->from_ns, search->to_ns, sign);
}

static bool rank_fetches_at(const struct logged_rank *rank, int64_t ns)
{
	return log_asked_by(rank, ns) > log_taken_by(rank, ns);
}

static bool search_is_trainers(const struct network_search *search, uint32_t process)
{
	const struct logged_rank *rank = search->processes[process].rank;

	return rank && census_process(search->census, rank->trainer) == process;
}

static bool process_builds_batches(const struct process_spans *process)
{
	for (uint64_t i = 0; i < process->spans.count; i++)
		if (table_get(&process->spans, i).step != NO_STEP)
			return true;
	return false;
}

/* As curl does for a worker, or a pool's process for a trainer. NO_ID if it feeds neither. */
static uint32_t search_piped_to(const struct network_search *search, uint32_t process)
{
	const struct census *census = search->census;

	FOR_EACH_THREAD(id, census, process) {
		struct sign_walk walk = { &census->threads.items[id] };
		struct event sign;

		while (walk.thread->writes_pipes &&
		       sign_walk_next(&walk, search->from_ns, TRACE_MAX_NS, &sign)) {
			const struct pipe_facts *pipe =
				sign.kind == EVENT_SEND && !(sign.flags & CHANNEL_SOCKET)
					? census_pipe(census, sign.offset)
					: NULL;
			uint32_t reader = pipe ? census_process(census, pipe->reader) : NO_ID;

			if (reader && search->processes[reader].serves == reader)
				return reader;
		}
	}
	return NO_ID;
}

/* A loader that hands its batches on through a socket has got them somewhere else. */
static void search_add_process(struct network_search *search, uint32_t id)
{
	const struct census *census = search->census;
	struct network_process *process = &search->processes[id];
	bool trains = search_is_trainers(search, id), reads = false;
	struct event sign;

	FOR_EACH_THREAD(thread, census, id) {
		struct sign_walk walk = { &census->threads.items[thread] };

		reads |= thread_reads_data(census, thread, search->from_ns, search->to_ns);
		while (search_next_transfer(search, &walk, &sign)) {
			double bytes = (double)event_moved_bytes(&sign);

			*(sign.kind == EVENT_SEND ? &process->sent_bytes
						  : &process->received_bytes) += bytes;
			if (trains && sign.kind == EVENT_SEND && search->log->ranks.count > 1 &&
			    thread == process->rank->trainer &&
			    rank_fetches_at(process->rank, sign.start_ns))
				search->handed_bytes += bytes;
		}
	}
	if (!trains && (reads || process->serves))
		search->handed_bytes += fmax(process->sent_bytes - process->received_bytes, 0);
	if (!process->serves && !search->log->processes.items[id].spans.count &&
	    process->received_bytes > process->sent_bytes)
		process->serves = search_piped_to(search, id);
}

/* A worker is a loader for certain, and so is a trainer while it fetches. */
static bool search_judge_thread(struct network_search *search, const struct sockets *sockets,
				uint32_t id)
{
	uint32_t owner = census_process(search->census, id);
	const struct logged_rank *rank = search->processes[owner].rank;
	struct sign_walk walk = { &search->census->threads.items[id] };
	bool trains = search_is_trainers(search, owner);
	struct event sign;

	if (trains && (id != rank->trainer || !search->log->shown.ends))
		return sockets_find_downloads(sockets, id, search->log->ranks.count == 1,
					      &search->data, NULL);
	while (search_next_transfer(search, &walk, &sign))
		if ((!trains || rank_fetches_at(rank, sign.start_ns)) &&
		    sockets_come_in(sockets, sign.offset, 1) &&
		    !map_put(&search->data, sign.offset))
			return false;
	return true;
}

static bool search_judge(struct network_search *search, bool trainers)
{
	for (uint32_t id = 1; id < search->census->threads.count; id++) {
		AUTO(sockets_free) struct sockets sockets = { 0 };

		if (!search->processes[id].serves || !search->processes[id].received_bytes ||
		    search_is_trainers(search, id) != trainers)
			continue;
		if (!sockets_gather(&sockets, search->census, id, search->from_ns, search->to_ns))
			return false;
		FOR_EACH_THREAD(thread, search->census, id)
			if (!search_judge_thread(search, &sockets, thread))
				return false;
	}
	return true;
}

static bool search_is_data(const struct network_search *search, const struct event *sign)
{
	return sign_networks(sign) && map_find(&search->data, sign->offset);
}

static uint64_t search_data_bytes(const struct network_search *search)
{
	uint64_t bytes = 0;
	struct event sign;

	for (uint32_t id = 1; id < search->census->threads.count; id++) {
		struct sign_walk walk = { &search->census->threads.items[id] };

		while (search_next_transfer(search, &walk, &sign))
			if (sign.kind == EVENT_RECEIVE && search_is_data(search, &sign))
				bytes += event_moved_bytes(&sign);
	}
	return bytes;
}

struct network_waits {
	double network_ns, other_ns;
};

/* A poll names only its first descriptor, so one that a read of data follows was for that. */
static struct network_waits search_waits(const struct network_search *search, uint32_t thread,
					 int64_t from_ns, int64_t to_ns, const struct map *locks)
{
	struct sign_walk walk = { &search->census->threads.items[thread] };
	struct network_waits waits = { 0 };
	double polled_ns = 0;
	struct event sign;

	sign_walk_seek(&walk, from_ns);
	while (sign_walk_next(&walk, 0, TRACE_MAX_NS, &sign) && sign.start_ns < to_ns) {
		double ns = (double)(min(event_end_ns(&sign), to_ns) - max(sign.start_ns, from_ns));
		bool polls = sign.kind == EVENT_WAIT && sign.flags == WAIT_POLL;

		if (!sign_holds_back(&sign, locks))
			continue;
		if (search_is_data(search, &sign) ||
		    (polls && map_find(&search->data, sign.offset))) {
			polled_ns *= sign.kind == EVENT_RECEIVE;
			waits.network_ns += ns + polled_ns;
			waits.other_ns -= polled_ns;
			polled_ns = 0;
		} else {
			waits.other_ns += ns;
			polled_ns = polls ? ns : 0;
		}
	}
	return waits;
}

static bool search_add_helpers(struct network_search *search, uint32_t id)
{
	const struct census *census = search->census;
	struct network_process *served = &search->processes[search->processes[id].serves];
	uint32_t owner = search_is_trainers(search, id) ? served->rank->trainer
							: search->log->processes.items[id].owner;
	AUTO(map_free) struct map locks = { 0 };

	if (!lock_gather(&locks, &census->threads.items[id]))
		return false;
	FOR_EACH_THREAD(helper, census, id) {
		const struct thread_facts *thread = &census->threads.items[helper];
		int64_t from_ns = max(thread->first_ns, search->from_ns);
		int64_t to_ns = min(thread->last_ns, search->to_ns);
		struct network_waits waits = search_waits(search, helper, from_ns, to_ns, &locks);

		if (helper == owner || !waits.network_ns)
			continue;
		served->helpers_waiting_ns += waits.network_ns;
		served->helpers_busy_ns +=
			fmax((double)(to_ns - from_ns) - waits.network_ns - waits.other_ns, 0);
	}
	return true;
}

/* A wait for helpers is one for the network as far as their own time is. */
static double search_network_ns(const struct network_search *search, uint32_t thread,
				int64_t from_ns, int64_t to_ns)
{
	const struct network_process *process =
		&search->processes[census_process(search->census, thread)];
	struct network_waits waits =
		search_waits(search, thread, from_ns, to_ns, &(struct map){ 0 });

	return waits.network_ns +
	       waits.other_ns * process->helpers_waiting_ns /
		       fmax(process->helpers_waiting_ns + process->helpers_busy_ns, 1);
}

static void search_charge(const struct network_search *search, struct recording *recording,
			  struct network *network)
{
	for (uint64_t i = 0; i < recording->parts.count; i++) {
		struct part part = table_get(&recording->parts, i);

		/* A reader's think times hold none of its waits. */
		if (part.step[BOUND_USED] == NO_STEP || part.place[BOUND_USED].reader)
			continue;
		part.network_ns =
			(int64_t)fmin(search_network_ns(search, part.thread, part.start_ns,
							part.end_ns + part.tail_ns),
				      (double)part.think_ns + (double)part.tail_ns);
		table_set(&recording->parts, i, part);
	}
	for (size_t r = 0; r < search->log->ranks.count; r++) {
		const struct logged_rank *rank = &search->log->ranks.items[r];

		for (uint64_t i = 0; i < search->log->steps; i++) {
			struct logged_step step = log_step(search->log, r, i);

			if (!step.starts_epoch && rank->shape.loader == LOADER_SHARED)
				network->fetching_ns += search_network_ns(
					search, rank->trainer, step.asked_ns, step.taken_ns);
		}
	}
}

/* Files that the job wrote before it read them may be what it downloaded. */
static bool network_brings_most(uint64_t bytes, const struct recording *recording)
{
	uint64_t copied_bytes = 0;

	for (size_t id = 1; id < recording->census->files.count; id++)
		if (recording->census->files.items[id].sampled)
			copied_bytes += recording->census->files.items[id].written_bytes;
	return bytes + min(bytes, copied_bytes) > recording->batch_bytes;
}

static void search_start(struct network_search *search)
{
	const struct census *census = search->census;
	const struct step_log *log = search->log;

	for (size_t r = 0; r < log->ranks.count; r++) {
		search->from_ns = min(search->from_ns, log_step(log, r, 0).asked_ns);
		search->to_ns = max(search->to_ns, log_step(log, r, log->steps - 1).ended_ns);
	}
	for (uint32_t id = 1; id < census->threads.count; id++) {
		size_t rank = census_process(census, id) == id ? log_rank_of(log, census, id)
							       : log->ranks.count;

		if (rank == log->ranks.count)
			continue;
		search->processes[id].rank = &log->ranks.items[rank];
		if (search_is_trainers(search, id) ||
		    process_builds_batches(&log->processes.items[id]))
			search->processes[id].serves = id;
	}
	for (uint32_t id = 1; id < census->threads.count; id++)
		if (census_process(census, id) == id)
			search_add_process(search, id);
}

bool network_measure(struct network *network, struct recording *recording, json_object *header)
{
	const struct census *census = recording->census;
	AUTO(search_free) struct network_search search = { census, recording->log, INT64_MAX };

	search.processes = calloc(census->threads.count, sizeof(*search.processes));
	if (!search.processes)
		return false;
	search_start(&search);
	if (!search_judge(&search, true))
		return false;
	if (2 * search.handed_bytes > (double)search_data_bytes(&search))
		map_free(&search.data);
	if (!search_judge(&search, false))
		return false;
	network->bytes = search_data_bytes(&search);
	if (!network->bytes)
		return true;
	/* A copy's messages are rounded up, so it has the original's answer. */
	network->brings_most = json_get(header, "anonymized.network_data")
				       ? json_get_bool(header, "anonymized.network_data")
				       : network_brings_most(network->bytes, recording);
	for (uint32_t id = 1; id < census->threads.count; id++)
		if (search.processes[id].serves && search.processes[id].received_bytes &&
		    !search_add_helpers(&search, id))
			return false;
	search_charge(&search, recording, network);
	return true;
}
