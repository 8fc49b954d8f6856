/* Divides the loader's think time into work, sleep and waits for a core, and sums up the rest. */
#include "cpu_use.h"

#include <math.h>

#include "../scan/feeders.h"
#include "contention.h"

struct cpu_sum {
	double running_ns, waiting_ns;
};

/* Of all ranks, while they trained. */
struct job_cpu {
	struct cpu_sum loaders;	 /* the threads that build batches, but for trainers */
	struct cpu_sum trainers; /* those threads alone */
	struct cpu_sum others;
};

/* A process that also trains or evaluates counts only during the rank's steps. */
static void thread_add_cpu(const struct thread_facts *thread, const struct logged_rank *rank,
			   bool steps_only, struct cpu_sum *sum)
{
	int64_t from_ns = table_get(&rank->steps, 0).asked_ns;
	int64_t to_ns = table_get(&rank->steps, rank->steps.count - 1).ended_ns;
	struct event last = { 0 };

	for (uint64_t i = 0; i < thread->signs.count; i++) {
		struct event sign = table_get(&thread->signs, i);
		int64_t within_ns = min(sign.start_ns, to_ns) - max(last.start_ns, from_ns);
		double share = (double)within_ns / (double)(sign.start_ns - last.start_ns);

		if (sign.kind != EVENT_CPU)
			continue;
		if (last.kind == EVENT_CPU && within_ns > 0 &&
		    (!steps_only ||
		     log_trains_at(rank, max(last.start_ns, from_ns) + within_ns / 2))) {
			sum->running_ns +=
				share * fmax((double)sign.offset - (double)last.offset, 0);
			sum->waiting_ns +=
				share * fmax((double)sign.length - (double)last.length, 0);
		}
		last = sign;
	}
}

/* Marks the processes that built batches for training, and the threads that fed a trainer. */
static bool find_loaders(bool *loads, const struct recording *recording)
{
	const struct census *census = recording->census;
	const struct step_log *log = recording->log;

	for (uint64_t i = 0; i < recording->parts.count; i++) {
		struct part part = table_get(&recording->parts, i);
		uint32_t process = log_builder(log, census, part.thread);

		if (part.step[BOUND_USED] != NO_STEP)
			loads[map_find(&recording->trainers, process) ? part.thread : process] =
				true;
	}
	for (size_t i = 0; i < log->ranks.count; i++) {
		const struct logged_rank *rank = &log->ranks.items[i];
		AUTO(feeders_free) struct feeders feeders = { 0 };
		struct map_slot slot;

		if (rank->shape.loader == LOADER_SHARED &&
		    !feeders_find(&feeders, census, rank->trainer,
				  table_get(&rank->steps, 0).taken_ns, rank->steps.count))
			return false;
		for (size_t at = 0; map_next(&feeders.threads, &at, &slot);)
			loads[slot.key] = true;
	}
	return true;
}

static void job_cpu_sum(struct job_cpu *cpu, const struct recording *recording, const bool *loads)
{
	const struct census *census = recording->census;

	for (uint32_t id = 1; id < census->threads.count; id++) {
		uint32_t process = log_builder(recording->log, census, id);
		const uint64_t *place = map_find(&recording->trainers, process);
		const struct logged_rank *rank =
			&recording->log->ranks.items[place ? *place - 1 : 0];
		bool loader = id != rank->trainer && loads[place ? id : process];

		thread_add_cpu(&census->threads.items[id], rank, !loader,
			       loader		     ? &cpu->loaders
			       : id == rank->trainer ? &cpu->trainers
						     : &cpu->others);
	}
}

static bool part_is_trainers(const struct recording *recording, const struct part *part)
{
	return part->thread == recording->log->ranks.items[part->rank].trainer;
}

bool cpu_use_measure(struct cpu_use *use, struct recording *recording, struct timing *timing,
		     double cores)
{
	const struct census *census = recording->census;
	AUTO_FREE bool *loads = calloc(census->threads.count + 1, sizeof(*loads));
	/* Each pair is of the loaders' own threads, and of the trainers. */
	double think_ns[2] = { 0 }, work_ns[2] = { 0 }, awake[2], compute_ns = 0, rest_ns;
	struct job_cpu cpu = { 0 };

	if (!loads || !find_loaders(loads, recording))
		return false;
	job_cpu_sum(&cpu, recording, loads);
	if (!(cores > 0) || !(cpu.loaders.running_ns + cpu.trainers.running_ns > 0))
		return true;
	for (uint64_t i = 0; i < recording->parts.count; i++) {
		struct part part = table_get(&recording->parts, i);

		if (part.step[BOUND_USED] != NO_STEP)
			think_ns[part_is_trainers(recording, &part)] += (double)part.think_ns +
									(double)part.tail_ns -
									(double)part.network_ns;
	}
	/* What is left of think time was sleep, or a wait for a lock or another thread. */
	awake[0] = fmin((cpu.loaders.running_ns + cpu.loaders.waiting_ns) / think_ns[0], 1);
	awake[1] = fmin((cpu.trainers.running_ns + cpu.trainers.waiting_ns) / think_ns[1], 1);
	for (uint64_t i = 0; i < recording->parts.count; i++) {
		struct part part = table_get(&recording->parts, i);
		bool own = part.step[BOUND_USED] != NO_STEP && part_is_trainers(recording, &part);
		double waiting, share = awake[own] * (1 - part_network_share(&part));

		if (part.step[BOUND_USED] == NO_STEP)
			continue;
		waiting = thread_waiting_share(&census->threads.items[part.thread], part.start_ns,
					       part.end_ns + part.tail_ns);
		part.shares = (struct think_shares){ (float)(share * (1 - waiting)),
						     (float)(share * waiting) };
		work_ns[own] += part.shares.work * ((double)part.think_ns + (double)part.tail_ns);
		table_set(&recording->parts, i, part);
	}
	for (size_t rank = 0; rank < timing->ranks.count; rank++) {
		for (uint64_t i = 0; i < timing->steps; i++) {
			struct timed_step step = timing_step(timing, rank, i);

			if (log_trains_at(&timing->log->ranks.items[rank], step.taken_ns))
				compute_ns += (double)step.step.compute_ns;
		}
	}
	/* A trainer that spins would have had a whole core, but for its waits for one. */
	rest_ns = fmax(cpu.trainers.running_ns - work_ns[1], 0);
	compute_ns = fmax(compute_ns - cpu.trainers.waiting_ns, fmin(rest_ns, compute_ns));
	*use = (struct cpu_use){
		.cores = cores,
		.ranks = timing->ranks.count,
		.loader_load = fmax((cpu.loaders.running_ns + work_ns[1]) /
					    fmax(work_ns[0] + work_ns[1], 1),
				    1),
		.trainer_cores =
			compute_ns > 0 ? (rest_ns + cpu.others.running_ns) / compute_ns : 0,
	};
	return contention_measure(recording, timing, cpu.loaders.running_ns);
}
