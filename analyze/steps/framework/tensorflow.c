/* The source for tf.data's probes: each batch that an iterator gives is a step. */
#include "../../scan/beats.h"
#include "../../scan/reads.h"
#include "../../scan/signs.h"
#include "../source.h"
#include "base/clock.h"

#define LEAST_FETCHES 3
/* A fetch that follows another iterator's within this time has no step before it. */
#define SIDE_BY_SIDE_NS NS_PER_MS

/* The life of one iterator. */
struct iterator_pass {
	int64_t start_ns, end_ns;
	uint64_t fetches;
	int64_t busy_ns;    /* the trainer's, between its fetches, but for lone stalls */
	int64_t gaps_ns[2]; /* the last two that make it up */
	uint64_t last;	    /* its fetch */
	bool began, trains;
};

struct iterators {
	const struct census *census;
	uint32_t process;
	struct beats
		calls; /* `since_ns` is the iterator's number, and then the place of its pass */
	VECTOR(struct iterator_pass) passes;
	bool unsure; /* which of them train */
};

static void iterators_free(struct iterators *iterators)
{
	table_free(&iterators->calls.list);
	vector_free(&iterators->passes);
}

/* Where its end is not probed, a fetch lasts until its thread is first woken. */
static void iterators_read_thread(struct iterators *iterators, uint32_t thread)
{
	struct sign_walk walk = { &iterators->census->threads.items[thread] };
	struct beats *calls = &iterators->calls;
	bool open = false, woken = false;
	struct event sign;

	while (sign_walk_next(&walk, 0, TRACE_MAX_NS, &sign)) {
		bool outer = (sign.flags & (FRAMEWORK_TENSORFLOW | FRAMEWORK_NESTED)) ==
			     FRAMEWORK_TENSORFLOW;
		int call = outer ? sign_framework_call(&sign) : -1;
		struct beat last =
			open ? beats_get(calls, calls->list.count - 1) : (struct beat){ 0 };

		if (call == FRAMEWORK_FETCH || call == FRAMEWORK_ITERATOR) {
			open = call == FRAMEWORK_FETCH;
			woken = false;
			table_add(&calls->list, iterators->census->spill,
				  (struct beat){ sign.start_ns, sign.start_ns, (int64_t)sign.offset,
						 open ? BEAT_STALL : BEAT_CALL });
		} else if (open && (call == FRAMEWORK_FETCH_END ||
				    (!woken && sign.kind == EVENT_WAIT && sign.object &&
				     sign.start_ns < last.start_ns + NS_PER_MS / 10))) {
			last.end_ns = event_end_ns(&sign);
			table_set(&calls->list, calls->list.count - 1, last);
			open = call != FRAMEWORK_FETCH_END;
			woken = true;
		}
	}
}

/* Whether the call at a place is a fetch that comes right after another iterator's. */
static bool calls_join_at(const struct beats *calls, uint64_t place)
{
	struct beat before, call;

	if (!place || place >= calls->list.count)
		return false;
	before = beats_get(calls, place - 1);
	call = beats_get(calls, place);
	return before.kind == BEAT_STALL && call.kind == BEAT_STALL &&
	       before.since_ns != call.since_ns && call.start_ns < before.end_ns + SIDE_BY_SIDE_NS;
}

/*
 * Iterators that mostly fetch together, as one for each replica does, feed the same steps. Their
 * fetches become one, of the iterator with the lowest number.
 */
static bool calls_merge(struct beats *calls)
{
	AUTO(map_free)
	struct map together = { 0 }; /* an iterator, to those fetches less its others */
	struct beat merged = { 0 };
	uint64_t count = 0;

	for (uint64_t i = 0; i < calls->list.count; i++) {
		uint64_t *votes = map_put(&together, beats_get(calls, i).since_ns);

		if (!votes)
			return false;
		*votes += calls_join_at(calls, i) || calls_join_at(calls, i + 1) ? 1 : UINT64_MAX;
	}
	for (uint64_t i = 0, joins = false; i < calls->list.count; i++) {
		struct beat call = beats_get(calls, i);

		merged = joins ? (struct beat){ min(merged.start_ns, call.start_ns), call.end_ns,
						min(merged.since_ns, call.since_ns), call.kind }
			       : call;
		count += !joins;
		joins = calls_join_at(calls, i + 1) &&
			(int64_t)*map_find(&together, call.since_ns) > 0 &&
			(int64_t)*map_find(&together, beats_get(calls, i + 1).since_ns) > 0;
		table_set(&calls->list, count - 1, merged);
	}
	calls->list.count = count;
	return true;
}

/* Each gap counts as the middle one of the last three, so that a lone stall does not. */
static void pass_add_gap(struct iterator_pass *pass, int64_t gap_ns)
{
	int64_t *last_ns = pass->gaps_ns;

	/* The first has no others beside it, and the second only one. */
	last_ns[1] = last_ns[1] ?: gap_ns;
	pass->busy_ns = min(pass->busy_ns + max(min(last_ns[0], last_ns[1]),
						min(max(last_ns[0], last_ns[1]), gap_ns)),
			    TRACE_MAX_NS);
	last_ns[0] = last_ns[1];
	last_ns[1] = gap_ns;
}

static bool iterators_find_passes(struct iterators *iterators)
{
	AUTO(map_free) struct map current = { 0 }; /* an iterator, to its pass plus one */

	for (uint64_t i = 0; i < iterators->calls.list.count; i++) {
		struct beat call = beats_get(&iterators->calls, i);
		uint64_t *place = map_put(&current, call.since_ns);
		struct iterator_pass *pass;

		if (!place)
			return false;
		if (!*place || call.kind == BEAT_CALL) {
			if (!vector_push(&iterators->passes,
					 (struct iterator_pass){ call.start_ns,
								 .began = call.kind == BEAT_CALL }))
				return false;
			*place = iterators->passes.count;
		}
		pass = &iterators->passes.items[*place - 1];
		call.since_ns = (int64_t)*place - 1;
		table_set(&iterators->calls.list, i, call);
		if (call.kind == BEAT_CALL)
			continue;
		/* The first step traces and compiles the model. */
		if (pass->fetches++ > 1)
			pass_add_gap(
				pass,
				max(min(call.start_ns,
					beats_get(&iterators->calls, pass->last + 1).start_ns) -
					    pass->end_ns,
				    0));
		pass->end_ns = call.end_ns;
		pass->last = i;
	}
	return true;
}

static int64_t pass_step_ns(const struct iterator_pass *pass)
{
	return pass->fetches > 2 ? pass->busy_ns / (int64_t)(pass->fetches - 2) : 0;
}

/*
 * The pass that surely trains: that which kept the trainer busy longest, unless a fair share of
 * that time went to far longer steps before it.
 */
static const struct iterator_pass *iterators_model_pass(const struct iterators *iterators)
{
	const struct iterator_pass *first = iterators->passes.items, *longest = first;

	for (const struct iterator_pass *pass = first; pass < first + iterators->passes.count;
	     pass++)
		longest = pass->busy_ns > longest->busy_ns ? pass : longest;
	for (const struct iterator_pass *pass = first; pass < longest; pass++)
		if (pass->busy_ns > longest->busy_ns / 4 &&
		    pass_step_ns(pass) * 3 / 5 > pass_step_ns(longest))
			return pass;
	return longest;
}

/*
 * Another pass trains if it has about as many steps that are about as long, or has such steps and
 * the trace or the job cuts it short. Gives the number of those that evaluate.
 */
static uint32_t iterators_judge(struct iterators *iterators)
{
	const struct iterator_pass *model = iterators_model_pass(iterators);
	struct iterator_pass *end = iterators->passes.items + iterators->passes.count;
	bool ended = census_saw_end(iterators->census, iterators->process);
	uint32_t evaluations = 0, epochs = 0;
	bool evaluated = false; /* the pass before did */

	for (struct iterator_pass *pass = iterators->passes.items; pass < end; pass++) {
		bool within = pass->start_ns > model->start_ns && pass->start_ns < model->end_ns;
		bool last = pass->last + 1 == iterators->calls.list.count;
		bool cut = !pass->began ||
			   (last && (evaluations ? evaluated && !ended : epochs > 1 || !ended));

		if (pass->fetches < LEAST_FETCHES)
			continue;
		pass->trains = !within && pass_step_ns(pass) >= pass_step_ns(model) * 3 / 5 &&
			       (cut || pass->fetches >= model->fetches * 3 / 4);
		evaluated = !pass->trains;
		evaluations += evaluated;
		epochs += pass->trains;
		/* A validation's steps are the shorter, unless its batches are far larger. */
		iterators->unsure |= evaluated && pass->busy_ns > model->busy_ns / 4 &&
				     pass_step_ns(pass) > pass_step_ns(model) * 9 / 8;
	}
	return evaluations;
}

/* The trainer's time in waits, as for its pool or the accelerator, in a step's time from then on.
 */
static int64_t trainer_waited_ns(const struct iterators *iterators,
				 const struct iterator_pass *pass, int64_t from_ns)
{
	struct sign_walk walk = { &iterators->census->threads.items[iterators->process] };
	int64_t to_ns = from_ns + pass_step_ns(pass), waited_ns = 0;
	struct event sign;

	sign_walk_seek(&walk, from_ns);
	while (sign_walk_next(&walk, 0, TRACE_MAX_NS, &sign) && sign.start_ns < to_ns)
		if (sign.kind == EVENT_WAIT)
			waited_ns += min(event_end_ns(&sign), to_ns) - max(sign.start_ns, from_ns);
	return waited_ns;
}

/*
 * Whether a pass's last fetch only learnt that there was no more. The trainer then does not wait as
 * in a step; or the iterator is ended, or another begun, before a step could be made.
 */
static bool pass_is_exhausted(const struct iterator_pass *pass, const struct iterators *iterators)
{
	int64_t by_ns = pass->end_ns + pass_step_ns(pass) / 2;
	int64_t usual_ns = trainer_waited_ns(iterators, pass,
					     beats_get(&iterators->calls, pass->last - 1).end_ns);

	if (usual_ns > pass_step_ns(pass) / 2 &&
	    trainer_waited_ns(iterators, pass, pass->end_ns) < usual_ns / 2)
		return true;
	FOR_EACH_THREAD(id, iterators->census, iterators->process) {
		int64_t exit_ns = iterators->census->threads.items[id].exit_ns;

		if (exit_ns >= beats_get(&iterators->calls, pass->last).start_ns && exit_ns < by_ns)
			return true;
	}
	return pass->last + 1 < iterators->calls.list.count &&
	       beats_get(&iterators->calls, pass->last + 1).start_ns < by_ns;
}

/*
 * Under Keras, a thread of the pool fetches, within the trainer's call. The step before ended when
 * the last such call returned, and Keras's own work since then is the host's.
 */
static int64_t trainer_asked_ns(const struct iterators *iterators, const struct logged_step *last,
				int64_t fetch_ns)
{
	struct sign_walk walk = { &iterators->census->threads.items[iterators->process] };
	int64_t asked_ns = fetch_ns;
	struct event sign;

	sign_walk_seek(&walk, last->taken_ns);
	while (sign_walk_next(&walk, 0, fetch_ns, &sign)) {
		if (sign_framework_call(&sign) == FRAMEWORK_FETCH && sign.start_ns == fetch_ns)
			return fetch_ns;
		if (sign.kind == EVENT_WAIT && sign.duration_ns > (fetch_ns - last->taken_ns) / 8)
			asked_ns = event_end_ns(&sign);
	}
	return asked_ns;
}

/* Ends the last step at the next call on any iterator. One of another pass may only interrupt it.
 */
static struct logged_step rank_end_step(struct logged_rank *rank, const struct iterators *iterators,
					const struct iterator_pass *current, uint64_t place)
{
	struct beat call = beats_get(&iterators->calls, place);
	bool same = &iterators->passes.items[call.since_ns] == current;
	struct logged_step last = table_get(&rank->steps, rank->steps.count - 1);

	if (last.end_unseen && call.start_ns < last.ended_ns) {
		last.ended_ns = max(same ? trainer_asked_ns(iterators, &last, call.start_ns)
					 : call.start_ns,
				    last.taken_ns);
		last.end_unseen = place > current->last;
		if (!same && !last.end_unseen)
			last.ended_ns = min(last.ended_ns, last.taken_ns + pass_step_ns(current));
	} else if (same) {
		logged_set_aside(&last, call.start_ns);
	}
	table_set(&rank->steps, rank->steps.count - 1, last);
	return last;
}

static void iterators_add_steps(const struct iterators *iterators, struct logged_rank *rank,
				struct step_log *log)
{
	int64_t until_ns = iterators->census->threads.items[rank->trainer].exit_ns
				   ?: iterators->census->last_ns;
	const struct iterator_pass *current = NULL;

	for (uint64_t i = 0; i < iterators->calls.list.count; i++) {
		struct beat call = beats_get(&iterators->calls, i);
		const struct iterator_pass *pass = &iterators->passes.items[call.since_ns];
		struct logged_step last = current ? rank_end_step(rank, iterators, current, i)
						  : (struct logged_step){ 0 };
		struct logged_step step = { last.ended_ns, call.end_ns, max(until_ns, call.end_ns),
					    max(call.start_ns - last.ended_ns, 0),
					    .end_unseen = true };

		if (!pass->trains || call.kind == BEAT_CALL)
			continue;
		if (i == pass->last && pass_is_exhausted(pass, iterators)) {
			log->whole_epoch |= pass->began;
			continue;
		}
		if (pass != current) {
			step.asked_ns = max(pass->start_ns, last.ended_ns);
			step.host_ns = 0;
			step.head_start_ns = max(call.start_ns - step.asked_ns, 0);
			step.starts_epoch = true;
		}
		table_add(&rank->steps, iterators->census->spill, step);
		log->mid_epoch |= !current && !pass->began;
		current = pass;
	}
}

/* Whether a pass was over, and the next not begun, just before the call at a place. */
static bool calls_rest_at(const struct iterators *iterators, uint64_t place)
{
	const struct beats *calls = &iterators->calls;

	return iterators->passes.items[beats_get(calls, place - 1).since_ns].last == place - 1 &&
	       (place == calls->list.count || beats_get(calls, place).kind == BEAT_CALL);
}

/*
 * A loop inside tf.function makes no fetches, so those that show may only evaluate. The job then
 * reads more between its passes than in them.
 */
static bool iterators_miss_data(const struct iterators *iterators)
{
	double bytes[2] = { 0 };

	FOR_EACH_THREAD(id, iterators->census, iterators->process) {
		const struct runs *runs = &iterators->census->threads.items[id].runs;

		for (uint64_t i = 0; i < runs->list.count; i++) {
			struct run run = table_get(&runs->list, i);
			uint64_t place = beats_until(&iterators->calls, run.start_ns);

			if (place && run_reads_data(&run, iterators->census))
				bytes[calls_rest_at(iterators, place)] += (double)run.bytes;
		}
	}
	return bytes[true] > bytes[false];
}

static int log_add_process(struct step_log *log, uint32_t process, const struct census *census,
			   struct error *err)
{
	AUTO(iterators_free) struct iterators iterators = { census, process };
	struct logged_rank *rank;
	uint32_t evaluations;

	FOR_EACH_THREAD(id, census, process)
		iterators_read_thread(&iterators, id);
	if (!beats_sort(&iterators.calls))
		return fail_memory(err);
	if (!iterators.calls.list.count)
		return 0;
	if (!calls_merge(&iterators.calls) || !iterators_find_passes(&iterators) ||
	    !(rank = log_add_rank(log, process)))
		return fail_memory(err);
	evaluations = iterators_judge(&iterators);
	log->evaluations = max(log->evaluations, evaluations);
	iterators_add_steps(&iterators, rank, log);
	if (rank->steps.count && iterators_miss_data(&iterators))
		warnings_add_coded(
			&log->not_valid, "may_evaluate",
			"the steps that were found may be evaluation, since the job read most of "
			"its data with no tf.data iterator in use, as a loop inside tf.function "
			"does; iterate in Python, or add step marks (see docs/frameworks.md)");
	if (rank->steps.count && iterators.unsure)
		warnings_add_coded(
			&log->not_valid, "may_evaluate",
			"the tf.data passes counted as validation have longer steps than the rest, "
			"so they may be the training; capture the job without validation, or add "
			"step marks (see docs/frameworks.md)");
	log->ranks.count -= !rank->steps.count;
	return 0;
}

static int find_fetches(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	const struct census *census = evidence->census;
	int rc = 0;

	log->shown = (struct shown){ .ends = true, .epochs = true, .evaluation = true };
	for (uint32_t id = 1; !rc && census->calls_framework && id < census->threads.count; id++)
		if (census_process(census, id) == id)
			rc = log_add_process(log, id, census, err);
	return rc;
}

const struct source source_fetches = { "framework", find_fetches };
