/*
 * The source for PyTorch's probes. A step is a batch with its backward passes, however many of
 * those it has and however it was fetched. A fetch that no backward pass follows is evaluation.
 */
#include "../source.h"
#include "base/histogram.h"
#include "fetches.h"

/* With no probe on the fetches, more passes than this after a sign of data are several steps. */
#define MOST_BACKWARDS_A_BATCH 4
/* A forward pass takes more than one part in so many of a step. */
#define STEP_PARTS 16
/* More of the steps' time than this would move utilization by over 3 points. */
#define DOUBTED_SHARE 0.03
/* A process that fetches so many times less often than another has no loader. */
#define PEER_FETCHES_RATIO 8

/* Fetches, and the backward passes that follow them. */
struct fetch_group {
	uint64_t first_fetch, end_fetch, first, end;
};

/* What a trainer usually does. */
struct habit {
	uint64_t fetches;   /* of a group */
	uint64_t backwards; /* of a step */
	uint64_t steps;	    /* of a group */
	int64_t step_ns;    /* from having a batch until asking for the next */
	int64_t forward_ns; /* and until its first backward pass */
	int64_t work_ns;    /* a longer gap between two fetches holds a forward pass */
	bool workers;	    /* read for a group's last fetch */
	bool rebatches;	    /* it makes its own batches of those that it fetches */
	bool stacks;	    /* and stacks them */
	bool ends_show;	    /* a fetch with no sign of data is a loader's last */
};

struct training {
	struct trainer_calls calls;
	struct habit habit;
	struct logged_rank *rank;
	bool exhausted; /* the loader had no more before the last step */
	uint64_t ends;	/* of epochs, that were seen */
	uint32_t evaluations;
};

struct trainings {
	VECTOR(struct training) list;
};

static void trainings_free(struct trainings *trainings)
{
	for (size_t i = 0; i < trainings->list.count; i++)
		trainer_calls_free(&trainings->list.items[i].calls);
	vector_free(&trainings->list);
}

/* Goes on from a group, which starts zeroed. False at the last, which has no passes. */
static bool group_next(struct fetch_group *group, const struct trainer_calls *calls)
{
	uint64_t fetches = calls->fetches.count, backwards = calls->backwards.count;

	*group = (struct fetch_group){ group->end_fetch, fetches, group->end, backwards };
	if (group->first == backwards)
		return false;
	group->end_fetch = table_count_until(&calls->fetches, start_ns,
					     calls_backward(calls, group->first).ns);
	if (group->end_fetch < fetches)
		group->end = table_count_until(&calls->backwards, ns,
					       calls_fetch(calls, group->end_fetch).start_ns - 1);
	return true;
}

/* How many fetches it has. One in a row for each pass are all its own, whatever came before. */
static uint64_t group_fetches(const struct fetch_group *group, const struct trainer_calls *calls)
{
	uint64_t passes = group->end - group->first, row = 1;
	uint64_t fetches = group->end_fetch - group->first_fetch;
	int64_t passes_ns = calls_backward(calls, group->end - 1).ns -
			    calls_fetch(calls, group->end_fetch - 1).end_ns;

	while (row < fetches && calls_gap_ns(calls, group->end_fetch - row - 1) <
					passes_ns / (int64_t)passes / STEP_PARTS)
		row++;
	return passes > 1 && row - passes <= 1 ? passes : fetches;
}

/* Of the groups that have a batch. */
struct group_counts {
	struct histogram fetches, backwards, busy_ns, forward_ns, stacking_ns, stacked;
	uint64_t workers;	     /* groups that they read for */
	uint64_t further;	     /* passes but each group's first */
	uint64_t updated, restacked; /* of those: after an update; after stacking a batch */
};

static void tally_add(struct group_counts *tally, const struct fetch_group *group,
		      const struct trainer_calls *calls)
{
	struct fetch last = calls_fetch(calls, group->end_fetch - 1);
	struct backward first = calls_backward(calls, group->first);
	uint64_t passes = group->end - group->first;

	histogram_add(&tally->fetches, group_fetches(group, calls));
	histogram_add(&tally->backwards, passes);
	histogram_add(&tally->forward_ns, max(first.ns - last.end_ns, 0));
	histogram_add(&tally->stacking_ns,
		      first.stacked ? max(first.stacked_ns - last.end_ns, 0) : TRACE_MAX_NS);
	tally->workers += last.workers;
	histogram_add(&tally->stacked, first.stacked);
	if (group->end_fetch < calls->fetches.count)
		histogram_add(&tally->busy_ns, calls_gap_ns(calls, group->end_fetch - 1));
	for (uint64_t i = group->first + 1; i < group->end; i++) {
		struct backward backward = calls_backward(calls, i);

		tally->further++;
		tally->updated += backward.after_update;
		/* With no end to the fetch, the first stack may be the loader's. */
		tally->restacked +=
			backward.stacked && (first.stacked == backward.stacked ||
					     first.stacked == backward.stacked * passes);
	}
}

static bool histogram_is_even(const struct histogram *histogram, double odd_share)
{
	return histogram_quantile(histogram, odd_share) ==
	       histogram_quantile(histogram, 1 - odd_share);
}

/* How many of its small values are no multiple of the usual one. */
static uint64_t histogram_strays(const struct histogram *histogram, uint64_t usual)
{
	uint64_t count = 0;

	for (uint64_t value = 1; value < 2 * usual; value++)
		count += value % usual ? histogram->buckets[histogram_bucket(value)] : 0;
	return count;
}

/*
 * A fetch with no sign of data ends a pass over a loader, unless one fed a step. The trainer then
 * made no more fetches than usual, neither with that one nor to start over.
 */
static bool calls_show_ends(const struct trainer_calls *calls, uint64_t usual)
{
	uint64_t fed = 0, empty = 0;
	bool suspect = false;

	for (struct fetch_group group = { 0 }; group_next(&group, calls);) {
		bool plain = group.end_fetch - group.first_fetch == usual;

		fed += suspect && plain;
		suspect = plain && calls_fetch(calls, group.end_fetch - 1).empty;
		empty += group.end_fetch && calls_fetch(calls, group.end_fetch - 1).empty;
	}
	return fed <= empty / 2;
}

static struct habit calls_habit(const struct trainer_calls *calls)
{
	struct group_counts tally = { 0 };
	struct habit habit = { .steps = 1, .work_ns = FORWARD_LEAST_NS };
	uint64_t backwards;
	int64_t busy_ns;
	bool prompt;

	for (struct fetch_group group = { 0 }; group_next(&group, calls);)
		if (group.end_fetch && !calls_fetch(calls, group.end_fetch - 1).evaluates)
			tally_add(&tally, &group, calls);
	habit.fetches = max(histogram_quantile(&tally.fetches, 0.5), 1U);
	habit.workers = tally.workers > tally.fetches.weight / 2;
	habit.forward_ns = (int64_t)histogram_quantile(&tally.forward_ns, 0.25);
	backwards = max(histogram_quantile(&tally.backwards, 0.5), 1U);
	busy_ns = (int64_t)histogram_quantile(&tally.busy_ns, 0.5);
	/* A model stacks too, but a batch is stacked at once. */
	prompt = (int64_t)histogram_quantile(&tally.stacking_ns, 0.5) <=
		 max(busy_ns / (int64_t)backwards / STEP_PARTS, STACKING_NS);

	if (!calls->probed) {
		/*
		 * Signs of data that are few or uneven do not part the steps. If each pass has its
		 * update, only a fixed number of them, as a GAN has, can be one step.
		 */
		if (backwards > MOST_BACKWARDS_A_BATCH ||
		    tally.backwards.weight < LEAST_BACKWARDS ||
		    !histogram_is_even(&tally.backwards, 0.15) ||
		    (tally.updated == tally.further &&
		     histogram_strays(&tally.backwards, backwards) > 1))
			habit.steps = backwards;
	} else if (!tally.updated && min(backwards, habit.fetches) > 1 &&
		   max(backwards, habit.fetches) % min(backwards, habit.fetches) == 0) {
		/* It takes all of an update's batches first. */
		habit.steps = min(backwards, habit.fetches);
	} else if (prompt && tally.further > 1 && tally.restacked == tally.further) {
		habit.steps = backwards;
		habit.rebatches = true;
	} else {
		habit.rebatches = !histogram_is_even(&tally.fetches, 0.25) ||
				  tally.backwards.max > backwards + 1;
	}
	habit.backwards = backwards / habit.steps;
	habit.step_ns = busy_ns / (int64_t)habit.steps;
	habit.stacks = calls->probed && prompt &&
		       (habit.rebatches || (habit.fetches > habit.steps &&
					    (habit.fetches > 2 * habit.steps ||
					     histogram_quantile(&tally.stacked, 0.5) > 2)));
	if (habit.rebatches || habit.stacks)
		habit.work_ns = max(habit.step_ns / STEP_PARTS, habit.work_ns);
	habit.ends_show = calls_show_ends(calls, habit.fetches);
	return habit;
}

static bool training_found_none(const struct training *training, uint64_t place)
{
	return training->habit.ends_show && calls_fetch(&training->calls, place).empty;
}

/* Whether the trainer worked after a fetch, as it does for a forward pass. */
static bool training_worked(const struct training *training, uint64_t place)
{
	return place + 1 == training->calls.fetches.count ||
	       calls_gap_ns(&training->calls, place) > training->habit.work_ns;
}

/* What the fetches before a step's own were for. */
struct detour {
	bool ends_epoch;
	bool aside;	/* the trainer worked on other batches, or started workers */
	bool evaluates; /* on data that it read itself; the workers' passes show themselves */
};

static struct detour training_detour(const struct training *training, uint64_t first, uint64_t end)
{
	struct detour detour = { 0 };
	uint64_t batches = 0, worked = 0;
	bool other = false; /* the fetch before was from another loader */

	for (uint64_t i = first; i < end; i++) {
		struct fetch fetch = calls_fetch(&training->calls, i);
		bool none = training_found_none(training, i);

		/* Loaders that are used side by side may give a batch before one of them ends. */
		detour.ends_epoch |= none && !other && !fetch.evaluates;
		detour.evaluates |= !fetch.workers && (fetch.evaluates || (none && other));
		batches += !none && !fetch.workers;
		other = !none && (training_worked(training, i) ||
				  batches >= training->habit.fetches / training->habit.steps);
		worked += other && !fetch.workers;
		detour.aside |= other || fetch.evaluates;
		if (other && fetch.workers && i + 1 < end &&
		    !calls_fetch(&training->calls, i + 1).workers)
			other = false;
	}
	detour.evaluates |= worked > 1;
	return detour;
}

/* The first of a group's fetches that is for its own steps; its end if none is. */
static uint64_t group_own_fetch(const struct fetch_group *group, const struct training *training)
{
	const struct trainer_calls *calls = &training->calls;
	const struct habit *habit = &training->habit;
	uint64_t own = group->end_fetch, first = group->first_fetch, due = habit->fetches, before;
	bool ends = training_found_none(training, own - 1), begins;

	/* A trainer that has batches at hand may evaluate between them. */
	if (own - first > due + 1 && calls_fetch(calls, own - 1).workers != habit->workers &&
	    calls->probed)
		return own;
	/* An epoch's last group may be short. */
	if (habit->steps > 1 && habit->fetches >= habit->steps)
		due = min(divide_up(group->end - group->first, habit->backwards), habit->steps) *
		      (due / habit->steps);
	else if (ends || habit->rebatches)
		due = 1;
	/* One of several loaders may have had to start over. */
	for (; due && own > first && !calls_fetch(calls, own - 1).evaluates; own--)
		due -= own == group->end_fetch || !training_found_none(training, own - 1);
	/* Those just before them may fill a buffer, or be fetched ahead. */
	for (before = own; before > first && !training_worked(training, before - 1); before--)
		if (training_found_none(training, before - 1) ||
		    calls_fetch(calls, before - 1).evaluates)
			break;
	begins = training->exhausted || !training->rank->steps.count ||
		 (before > first && training_found_none(training, before - 1));
	if (begins && before == first + 1 && !training_found_none(training, first) &&
	    !calls_fetch(calls, first).evaluates)
		return first;
	return begins || ends || habit->rebatches || own - before == 1 ? before : own;
}

/* Ends the last step when the trainer turned to a loader. Starting another one takes it a while. */
static void training_end_step(struct training *training, int64_t ns, int64_t next_ns,
			      struct detour detour)
{
	struct logged_rank *rank = training->rank;
	struct logged_step step;

	training->evaluations += detour.evaluates;
	if (!rank->steps.count)
		return;
	step = table_get(&rank->steps, rank->steps.count - 1);
	step.ended_ns = max(ns, step.taken_ns);
	step.end_unseen = detour.ends_epoch && (detour.aside || training->exhausted);
	if (detour.aside && !detour.ends_epoch) {
		step.ended_ns = min(step.ended_ns, step.taken_ns + training->habit.step_ns);
		logged_set_aside(&step, next_ns);
	}
	table_set(&rank->steps, rank->steps.count - 1, step);
}

static void training_add_step(struct training *training, struct logged_step step,
			      struct backward backward)
{
	const struct census *census = training->calls.census;

	if (training->habit.stacks && backward.stacked_ns >= step.taken_ns) {
		step.host_ns += backward.stacked_ns - step.taken_ns;
		step.taken_ns = backward.stacked_ns;
		step.samples = backward.stacked;
	}
	step.starts_epoch |= !training->rank->steps.count;
	step.ended_ns = max(census->threads.items[training->rank->trainer].last_ns, step.taken_ns);
	step.end_unseen = true;
	table_add(&training->rank->steps, census->spill, step);
}

/* When a batch that left no sign was had: as long before its pass as the others were. */
static int64_t training_had_ns(const struct training *training, uint64_t place)
{
	struct backward backward = calls_backward(&training->calls, place);

	if (training->habit.stacks && backward.stacked)
		return backward.stacked_ns;
	return max(backward.ns - training->habit.forward_ns,
		   place ? calls_backward(&training->calls, place - 1).ns : 0);
}

static void training_add_unfetched(struct training *training, uint64_t place)
{
	int64_t ns = training_had_ns(training, place);

	training_end_step(training, ns, ns, (struct detour){ 0 });
	training_add_step(training, (struct logged_step){ ns, ns },
			  calls_backward(&training->calls, place));
}

static void training_add_fetched(struct training *training, const struct fetch_group *group)
{
	const struct trainer_calls *calls = &training->calls;
	uint64_t own = group_own_fetch(group, training);
	struct detour detour = training_detour(training, group->first_fetch, own);
	struct backward backward = calls_backward(calls, group->first);
	struct logged_step step = {
		.taken_ns = min(calls_fetch(calls, group->end_fetch - 1).end_ns, backward.ns),
		.starts_epoch = detour.ends_epoch |= training->exhausted,
	};

	/* With no end to the fetch, its first stack may be the loader's. */
	if (training->habit.steps > 1 && group->first + 1 < group->end)
		backward.stacked = calls_backward(calls, group->first + 1).stacked;
	if (own < group->end_fetch)
		step.asked_ns = calls_fetch(calls, own).start_ns;
	else
		step.asked_ns = step.taken_ns =
			max(step.taken_ns, training_had_ns(training, group->first));
	step.host_ns = step.taken_ns - step.asked_ns;
	for (uint64_t i = own; i < group->end_fetch; i++)
		step.host_ns = max(step.host_ns - calls_fetch(calls, i).blocked_ns, 0);
	training_end_step(training, calls_fetch(calls, group->first_fetch).start_ns, step.asked_ns,
			  detour);
	training->ends += step.starts_epoch && training->rank->steps.count;
	training->exhausted = calls->probed && own < group->end_fetch &&
			      training_found_none(training, group->end_fetch - 1);
	training_add_step(training, step, backward);
}

static void training_add_group(struct training *training, const struct fetch_group *group)
{
	const struct trainer_calls *calls = &training->calls;
	const struct habit *habit = &training->habit;
	uint64_t each = habit->backwards, last = group->first;

	/* Passes before any fetch warm the model up, or had their batch before the trace. */
	if (!group->end_fetch && calls->probed)
		return;
	if (group->end_fetch)
		training_add_fetched(training, group);
	for (uint64_t i = last + (group->end_fetch ? each : 0); i + each <= group->end; i += each) {
		int64_t apart_ns = calls_backward(calls, i).ns - calls_backward(calls, last).ns;

		/* Now and then a step has one more pass, as for a regularizer. That is soon over.
		 */
		if (!calls->probed || habit->fetches > 1 || apart_ns >= habit->step_ns / 2)
			training_add_unfetched(training, last = i);
	}
}

static void training_add_steps(struct training *training)
{
	const struct trainer_calls *calls = &training->calls;
	struct fetch_group group = { 0 };
	struct detour detour;

	training->habit = calls_habit(calls);
	while (group_next(&group, calls))
		training_add_group(training, &group);
	detour = training_detour(training, group.first_fetch, group.end_fetch);
	training->ends += training->exhausted || detour.ends_epoch;
	if (group.first_fetch < group.end_fetch)
		training_end_step(training, calls_fetch(calls, group.first_fetch).start_ns, 0,
				  (struct detour){ true, detour.aside || !detour.ends_epoch,
						   detour.evaluates });
}

/*
 * A GPU's autograd thread makes passes too, which may not show as nested. But it neither fetches
 * nor updates, and it is younger than the thread that it serves.
 */
static uint32_t process_trainer(const struct census *census, uint32_t process)
{
	uint32_t trainer = NO_ID;
	uint64_t most = 0;

	FOR_EACH_THREAD(id, census, process) {
		struct sign_walk walk = { &census->threads.items[id] };
		uint64_t backwards = 0, others = 0;
		struct event sign;

		while (sign_walk_next(&walk, 0, TRACE_MAX_NS, &sign)) {
			int call = sign_outer_call(&sign);

			backwards += call == FRAMEWORK_BACKWARD;
			others += call == FRAMEWORK_FETCH || call == FRAMEWORK_OPTIMIZER;
		}
		if (backwards >= LEAST_BACKWARDS &&
		    (!trainer || others > most || (others == most && id < trainer))) {
			trainer = id;
			most = others;
		}
	}
	return trainer;
}

/* A loader's worker may compute gradients too, as to make adversarial samples. */
static int trainings_read(struct trainings *trainings, const struct evidence *evidence,
			  struct error *err)
{
	struct census *census = evidence->census;
	AUTO_FREE bool *trains = calloc(census->threads.count, sizeof(*trains));
	int rc;

	for (uint32_t id = 1; trains && id < census->threads.count; id++) {
		uint32_t trainer =
			census_process(census, id) == id ? process_trainer(census, id) : NO_ID;

		trains[id] = trainer && !map_find(&evidence->loaders->workers, id);
		if (trains[id] &&
		    !vector_push(&trainings->list, (struct training){ { census, trainer } }))
			return fail_memory(err);
	}
	rc = trains ? census_need_runs(census, trains, evidence->reader,
				       evidence->options->progress, err)
		    : fail_memory(err);
	for (size_t i = 0; !rc && i < trainings->list.count; i++)
		rc = trainer_calls_read(&trainings->list.items[i].calls) ? 0 : fail_memory(err);
	return rc;
}

/*
 * With no fetch or stack to end it, work between a step's data and its zero_grad may be decoding or
 * a forward pass. It is in doubt if a forward pass, which takes about half as long as the backward
 * one, also fits after the zero_grad.
 */
static int64_t training_unsure_ns(const struct training *training, const struct logged_step *step)
{
	const struct trainer_calls *calls = &training->calls;
	struct sign_walk walk = { &calls->census->threads.items[calls->trainer] };
	uint64_t place = table_count_until(&calls->backwards, ns, step->taken_ns - 1);
	struct backward pass = calls_backward(calls, min(place, calls->backwards.count - 1));
	int64_t work_ns = pass.zeroed_ns - step->taken_ns;
	struct event sign;

	if (pass.stacked || work_ns <= 0 || !pass.updated_ns ||
	    pass.ns - pass.zeroed_ns < (pass.updated_ns - pass.ns) / 4)
		return 0;
	sign_walk_seek(&walk, step->taken_ns);
	while (sign_walk_next(&walk, step->taken_ns, pass.zeroed_ns, &sign)) {
		/* From its first call to a GPU, the trainer is done with decoding. */
		if (sign.kind == EVENT_ACCELERATOR)
			return max(work_ns - (pass.zeroed_ns - sign.start_ns), 0);
		work_ns -= sign.kind == EVENT_WAIT ? sign.duration_ns : 0;
	}
	return max(work_ns, 0);
}

static void training_find_unsure_work(struct training *training)
{
	struct logged_rank *rank = training->rank;
	double unsure_ns = 0, all_ns = 0;

	for (uint64_t i = 1; !training->calls.probed && i + 1 < rank->steps.count; i++) {
		struct logged_step step = table_get(&rank->steps, i);

		all_ns += (double)(step.ended_ns - step.asked_ns);
		unsure_ns += (double)training_unsure_ns(training, &step);
	}
	for (uint64_t i = 0; unsure_ns > DOUBTED_SHARE * all_ns && i < rank->steps.count; i++) {
		struct logged_step step = table_get(&rank->steps, i);

		step.unsure_ns = training_unsure_ns(training, &step);
		table_set(&rank->steps, i, step);
	}
}

static bool log_add_training(struct step_log *log, struct training *training)
{
	const struct trainer_calls *calls = &training->calls;
	bool began = census_saw_start(calls->census, census_process(calls->census, calls->trainer));

	training->rank = log_add_rank(log, calls->trainer);
	if (!training->rank)
		return false;
	training_add_steps(training);
	training_find_unsure_work(training);
	log->evaluations = max(log->evaluations, training->evaluations);
	log->mid_epoch |= !began;
	log->partial_steps += log->ranks.count == 1 && calls->probed && calls->began_in_fetch &&
			      calls_backward(calls, 0).ns < calls_fetch(calls, 0).start_ns;
	log->shown.epochs |= training->ends > 0;
	log->whole_epoch |= training->ends + began > 1;
	log->ranks.count -= !training->rank->steps.count;
	return true;
}

static int find_backward_passes(const struct evidence *evidence, struct step_log *log,
				struct error *err)
{
	AUTO(trainings_free) struct trainings trainings = { 0 };
	int rc = evidence->census->calls_framework ? trainings_read(&trainings, evidence, err) : 0;
	uint64_t most_fetches = 0;
	size_t peers = 0;

	log->shown = (struct shown){ .ends = true, .evaluation = true };
	for (size_t i = 0; i < trainings.list.count; i++)
		most_fetches = max(most_fetches, trainings.list.items[i].calls.fetches.count);
	for (size_t i = 0; !rc && i < trainings.list.count; i++) {
		const struct trainer_calls *calls = &trainings.list.items[i].calls;

		if (calls->backwards.count < LEAST_BACKWARDS)
			continue;
		if (!calls->probed && calls->fetches.count < most_fetches / PEER_FETCHES_RATIO)
			peers++;
		else if (!log_add_training(log, &trainings.list.items[i]))
			rc = fail_memory(err);
	}
	if (peers)
		warnings_add(&log->warnings,
			     "%zu of the %zu processes that train read no data, as in tensor or "
			     "pipeline parallelism; each process that reads is counted as one "
			     "rank, together with its peers",
			     peers, peers + log->ranks.count);
	return rc;
}

const struct source source_framework = { "framework", find_backward_passes };
