/*
 * Evaluation is quicker than training, as it has no backward pass, or it reads other data. That is
 * asked of each pass, of rows of steps within a pass, and of a loader as a whole.
 */
#include "evaluation.h"

#include <math.h>

#include "../scan/reads.h"
#include "base/footprint.h"
#include "base/histogram.h"
#include "moments.h"

/* A quick step takes under this share of the training's time. */
#define QUICK_SHARE 0.62
/* A row has so many quick steps at least, and so many that few such rows would come by chance. */
#define ROW_LEAST_STEPS 3
#define CHANCE_ROWS 0.005

enum file_use {
	BY_EVALUATION = 1,
	BY_TRAINING = 2,
};

struct evaluation_search {
	const struct evidence *evidence;
	const struct census *census;
	struct step_log *log;
	VECTOR(struct reads) reads; /* by rank, where the trainers read for themselves */
	struct map files;	    /* of those reads, to enum file_use */
	struct footprint trained;   /* what the job read during the longest pass */

	/* Of the rank at hand. */
	struct logged_rank *rank;
	struct moments starts, exits; /* of its reader threads; and its loaders' first takes */
	bool interruptible;	      /* most steps have no start, and no read by the trainer */
};

/* A rank's steps from one start of a loader to the next. */
struct step_range {
	uint64_t first, end;
	int64_t start_ns, end_ns;
	double usual_ns; /* of a step */
};

static void search_free(struct evaluation_search *search)
{
	for (size_t i = 0; i < search->reads.count; i++)
		reads_free(&search->reads.items[i]);
	vector_free(&search->reads);
	map_free(&search->files);
	footprint_free(&search->trained);
	moments_free(&search->starts);
	moments_free(&search->exits);
}

static int64_t step_ns(const struct logged_rank *rank, uint64_t place)
{
	struct logged_step step = table_get(&rank->steps, place);

	return max(step.ended_ns - step.taken_ns - step.aside_ns, 0);
}

/* Of the steps that may train and whose ends show. */
static void rank_lengths(const struct logged_rank *rank, uint64_t first, uint64_t end,
			 struct histogram *lengths)
{
	for (uint64_t i = first; i < end; i++)
		if (!table_get(&rank->steps, i).end_unseen && !table_get(&rank->steps, i).evaluates)
			histogram_add(lengths, step_ns(rank, i));
}

static double rank_usual_ns(const struct logged_rank *rank, uint64_t first, uint64_t end)
{
	struct histogram lengths = { 0 };

	rank_lengths(rank, first, end, &lengths);
	return (double)histogram_quantile(&lengths, 0.5);
}

static void rank_mark(struct logged_rank *rank, uint64_t first, uint64_t end, bool evaluates)
{
	for (uint64_t i = first; i < end; i++) {
		struct logged_step step = table_get(&rank->steps, i);

		step.evaluates = evaluates;
		table_set(&rank->steps, i, step);
	}
}

static int64_t step_taken_ns(const struct logged_rank *rank, uint64_t place)
{
	return place < rank->steps.count ? table_get(&rank->steps, place).taken_ns : TRACE_MAX_NS;
}

/* Whether a trainer that others feed read several pieces of data itself between two times. */
static bool trainer_reads(const struct evaluation_search *search, int64_t from_ns, int64_t to_ns)
{
	const struct runs *runs = &search->census->threads.items[search->rank->trainer].runs;
	unsigned count = 0;

	for (uint64_t i = table_count_until(&runs->list, end_ns, from_ns);
	     i < runs->list.count && table_get(&runs->list, i).end_ns <= to_ns && count < 2; i++) {
		struct run run = table_get(&runs->list, i);

		count += run_reads_data(&run, search->census) &&
			 !search->census->files.items[run.object].written_bytes;
	}
	return count == 2 && !search->log->shown.own_reads;
}

/* Whether other reading begins between a step's having its batch and the next one's asking. */
static bool step_is_interrupted(const struct evaluation_search *search, uint64_t place)
{
	const struct logged_rank *rank = search->rank;
	int64_t from_ns = step_taken_ns(rank, place);
	int64_t to_ns = place + 1 < rank->steps.count ? table_get(&rank->steps, place + 1).asked_ns
						      : TRACE_MAX_NS;

	return moments_after(&search->starts, from_ns) < to_ns ||
	       trainer_reads(search, from_ns, to_ns);
}

/* False when memory ran out. */
static bool search_turn_to(struct evaluation_search *search, struct logged_rank *rank)
{
	const struct census *census = search->census;
	const struct loaders *loaders = search->evidence->loaders;
	uint32_t process = census_process(census, rank->trainer);
	uint64_t interrupted = 0;
	bool ok = true;

	search->rank = rank;
	search->starts.ns.count = search->exits.ns.count = 0;
	for (size_t i = 0; i < loaders->passes.count && ok; i++)
		if (census_process(census, loaders->passes.items[i].taker) == process)
			ok = vector_push(&search->starts.ns,
					 pass_take(loaders, &loaders->passes.items[i], 0).taken_ns);
	FOR_EACH_THREAD(id, census, process)
		if (ok && !search->log->shown.own_reads &&
		    thread_reads_data(census, id, 0, TRACE_MAX_NS))
			ok = vector_push(&search->starts.ns, census->threads.items[id].first_ns) &&
			     vector_push(&search->exits.ns, census->threads.items[id].exit_ns);
	moments_sort(&search->starts);
	moments_sort(&search->exits);
	for (uint64_t i = 0; i < rank->steps.count; i++)
		interrupted += step_is_interrupted(search, i);
	search->interruptible = interrupted < rank->steps.count / 2;
	return ok;
}

/* Moves on to the next pass, from a zeroed one to the first. False after the last. */
static bool pass_next(struct step_range *pass, const struct logged_rank *rank)
{
	pass->first = pass->end++;
	if (pass->first >= rank->steps.count)
		return false;
	while (pass->end < rank->steps.count && !table_get(&rank->steps, pass->end).starts_epoch)
		pass->end++;
	pass->start_ns = table_get(&rank->steps, pass->first).asked_ns;
	pass->end_ns = table_get(&rank->steps, pass->end - 1).taken_ns;
	pass->usual_ns = rank_usual_ns(rank, pass->first, pass->end);
	return true;
}

/* Adds up the bytes that the job read in a pass, by whether they were trained on; or notes them. */
static bool pass_visit_reads(const struct step_range *pass, struct evaluation_search *search,
			     uint64_t *bytes)
{
	for (size_t id = 1; id < search->census->threads.count; id++) {
		const struct runs *runs = &search->census->threads.items[id].runs;

		for (uint64_t i = table_count_until(&runs->list, end_ns, pass->start_ns);
		     i < runs->list.count && table_get(&runs->list, i).start_ns < pass->end_ns;
		     i++) {
			struct run run = table_get(&runs->list, i);
			int has = footprint_has(&search->trained, run.object,
						run.offset + run.bytes / 2);

			if ((bytes && has < 0) || !run_reads_data(&run, search->census))
				continue;
			if (bytes)
				bytes[has] += run.bytes;
			if (!bytes &&
			    !footprint_add(&search->trained, run.object, run.offset, run.bytes))
				return false;
		}
	}
	return true;
}

/* Of the processes that lived during it, so that a long trace is not read again whole. */
static int pass_need_runs(const struct step_range *pass, const struct evaluation_search *search,
			  struct error *err)
{
	const struct evidence *evidence = search->evidence;
	const struct thread_facts *threads = search->census->threads.items;
	AUTO_FREE bool *processes = calloc(search->census->threads.count, sizeof(*processes));

	if (!processes)
		return fail_memory(err);
	for (size_t id = 1; id < search->census->threads.count; id++)
		processes[threads[id].process] |=
			threads[id].first_ns < pass->end_ns && threads[id].last_ns > pass->start_ns;
	return census_need_runs(evidence->census, processes, evidence->reader,
				evidence->options->progress, err);
}

/* 1 if it does, else 0, or a negative errno. By bytes, as one file may hold both kinds of data. */
static int pass_reads_other_data(const struct step_range *pass, const struct step_range *longest,
				 struct evaluation_search *search, struct error *err)
{
	uint64_t bytes[2] = { 0 };
	int rc = pass_need_runs(longest, search, err) ?: pass_need_runs(pass, search, err);

	if (rc)
		return rc;
	if (!search->trained.chunks.count && !pass_visit_reads(longest, search, NULL))
		return fail_memory(err);
	pass_visit_reads(pass, search, bytes);
	return bytes[0] > bytes[1];
}

static double pass_period_ns(const struct step_range *pass)
{
	return (double)(pass->end_ns - pass->start_ns) / (double)(pass->end - pass->first);
}

static bool pass_is_whole(const struct step_range *pass, const struct evaluation_search *search)
{
	uint32_t process = census_process(search->census, search->rank->trainer);

	return (pass->first || census_saw_start(search->census, process)) &&
	       (pass->end < search->rank->steps.count || census_saw_end(search->census, process));
}

/* 1 if it does, else 0, or a negative errno. The longest pass trains. */
static int pass_evaluates(const struct step_range *pass, const struct step_range *longest,
			  struct evaluation_search *search, struct error *err)
{
	uint64_t steps = pass->end - pass->first, usual = longest->end - longest->first;
	bool as_many = max(steps, usual) - min(steps, usual) <= usual / 16 + 1;
	bool quick = pass->usual_ns > 0 && pass->usual_ns < QUICK_SHARE * longest->usual_ns &&
		     pass_period_ns(pass) < 0.8 * pass_period_ns(longest);
	bool whole = pass_is_whole(pass, search);
	int rc;

	/* A few batches before training are a sanity check, or show their shape. */
	if (whole && pass->first < longest->first && steps * 4 <= usual)
		return 1;
	if (quick != as_many || (!whole && !pass_is_whole(longest, search)))
		return quick;
	/* An epoch may be cut short by a limit on steps, or be quicker on a less busy host. */
	rc = pass_reads_other_data(pass, longest, search, err);
	if (!rc && quick)
		warnings_add(&search->log->warnings,
			     "a pass over the training data had much quicker steps, and is counted "
			     "as an epoch; if it was evaluation, add step marks to the training "
			     "loop (see docs/frameworks.md)");
	return rc;
}

static int search_mark_passes(struct evaluation_search *search, struct error *err)
{
	struct step_range longest = { 0 };
	int rc = 0;

	for (struct step_range pass = { 0 }; pass_next(&pass, search->rank);)
		if (!longest.end ||
		    pass.usual_ns * (double)(pass.end - pass.first) >
			    longest.usual_ns * (double)(longest.end - longest.first))
			longest = pass;
	for (struct step_range pass = { 0 }; rc >= 0 && pass_next(&pass, search->rank);) {
		rc = pass.first == longest.first ? 0 : pass_evaluates(&pass, &longest, search, err);
		if (rc > 0)
			rank_mark(search->rank, pass.first, pass.end, true);
	}
	return min(rc, 0);
}

static uint64_t row_end(const struct logged_rank *rank, uint64_t first, double quick_ns)
{
	while (first < rank->steps.count && (double)step_ns(rank, first) < quick_ns)
		first++;
	return first;
}

/* Where steps vary in length, a few quick ones in a row come by chance. Gives how many do not. */
static uint64_t row_least_steps(const struct logged_rank *rank, double quick_ns)
{
	double usual = 0, lone = 0, chance, rows;
	uint64_t least = ROW_LEAST_STEPS;

	for (uint64_t first = 0, end; first < rank->steps.count; first = end + 1) {
		end = row_end(rank, first, quick_ns);
		usual++;
		lone += end > first && end < first + ROW_LEAST_STEPS;
	}
	chance = fmin(lone / fmax(usual, 1), 0.5);
	for (rows = usual * pow(chance, ROW_LEAST_STEPS); rows > CHANCE_ROWS; least++)
		rows *= chance;
	return least;
}

/* The median by time, which many steps of evaluation pull down less than that by number. */
static double rank_training_ns(const struct logged_rank *rank)
{
	double usual_ns = rank_usual_ns(rank, 0, rank->steps.count), training_ns;
	struct histogram lengths = { 0 };

	for (uint64_t i = 0; i < rank->steps.count; i++)
		if ((double)step_ns(rank, i) < 4 * usual_ns) /* not a pause */
			histogram_add_weighted(&lengths, step_ns(rank, i),
					       step_ns(rank, i) / NS_PER_US);
	/* Where most steps are quick beside that, the long ones are the odd ones. */
	training_ns = (double)histogram_quantile(&lengths, 0.5);
	return usual_ns < QUICK_SHARE * training_ns ? usual_ns : training_ns;
}

/*
 * A trainer that others feed has quick rows too, when it runs ahead; so other reading must begin
 * with this one. Steps may have merged at its edges: the loader's start and exit then tell.
 */
static void search_mark_fed_row(struct evaluation_search *search, uint64_t first, uint64_t end)
{
	struct logged_rank *rank = search->rank;

	if (first < 2 || !search->interruptible)
		return;
	first -= moments_after(&search->starts, step_taken_ns(rank, first - 2)) <
		 step_taken_ns(rank, first - 1);
	if (table_get(&rank->steps, first).starts_epoch ||
	    !(moments_after(&search->starts, step_taken_ns(rank, first - 1)) <
		      step_taken_ns(rank, first) ||
	      trainer_reads(search, step_taken_ns(rank, first - 1),
			    step_taken_ns(rank, first + 1))))
		return;
	end += end < rank->steps.count && !table_get(&rank->steps, end).starts_epoch &&
	       moments_after(&search->exits, step_taken_ns(rank, end)) <
		       step_taken_ns(rank, end) + step_ns(rank, end) / 2;
	rank_mark(rank, first, end, true);
}

static void search_mark_rows(struct evaluation_search *search)
{
	struct logged_rank *rank = search->rank;
	double training_ns = rank_training_ns(rank);

	for (int part = 5; part >= 2; part--) {
		double quick_ns = QUICK_SHARE * training_ns * part / 5;
		uint64_t least = row_least_steps(rank, quick_ns);

		for (uint64_t first = 0, end; first < rank->steps.count; first = end + 1) {
			end = row_end(rank, first, quick_ns);
			if (end >= first + least && search->log->shown.own_reads)
				rank_mark(rank, first, end, true);
			else if (end >= first + least)
				search_mark_fed_row(search, first, end);
		}
	}
}

#define FOR_EACH_READ(place, reads, step)                                                          \
	for (uint64_t place =                                                                      \
		     table_count_until(&(reads)->list, run.start_ns, (step).asked_ns - 1);         \
	     (place) < (reads)->list.count && reads_get(reads, place).start_ns < (step).taken_ns;  \
	     (place)++)

/* Notes the files of the steps of one kind. Gives their number, or -1 when memory ran out. */
static int64_t search_note_files(struct evaluation_search *search, enum file_use use)
{
	int64_t count = 0;

	for (size_t r = 0; r < search->reads.count; r++) {
		for (uint64_t i = 0; i < search->log->ranks.items[r].steps.count; i++) {
			struct logged_step step = table_get(&search->log->ranks.items[r].steps, i);

			if (step.evaluates != (use == BY_EVALUATION))
				continue;
			count++;
			FOR_EACH_READ(at, &search->reads.items[r], step)
			{
				uint64_t *uses =
					map_put(&search->files,
						reads_get(&search->reads.items[r], at).object);

				if (!uses)
					return -1;
				*uses |= use;
			}
		}
	}
	return count;
}

/* Counts the steps of the other kind that read mostly files of this use, and may make them so. */
static int64_t search_claim_steps(struct evaluation_search *search, enum file_use use, bool marks)
{
	int64_t count = 0;

	for (size_t r = 0; r < search->reads.count; r++) {
		struct logged_rank *rank = &search->log->ranks.items[r];

		for (uint64_t i = 0; i < rank->steps.count; i++) {
			struct logged_step step = table_get(&rank->steps, i);
			int64_t votes = 0;

			FOR_EACH_READ(at, &search->reads.items[r], step)
			{
				const uint64_t *uses =
					map_find(&search->files,
						 reads_get(&search->reads.items[r], at).object);

				votes += uses && (*uses & use) ? 1 : -1;
			}
			if (votes <= 0 || step.evaluates == (use == BY_EVALUATION))
				continue;
			count++;
			rank_mark(rank, i, i + marks, use == BY_EVALUATION);
		}
	}
	return count;
}

/* A row's edges are unsure, and files settle them: unless both kinds of step read the same ones. */
static bool search_settle_edges(struct evaluation_search *search)
{
	int64_t marked = search_note_files(search, BY_EVALUATION);

	if (marked <= 0 || search_claim_steps(search, BY_EVALUATION, false) > marked)
		return marked >= 0;
	search_claim_steps(search, BY_EVALUATION, true);
	if (search_note_files(search, BY_TRAINING) < 0)
		return false;
	if (search_claim_steps(search, BY_TRAINING, false) < marked / 2)
		search_claim_steps(search, BY_TRAINING, true);
	return true;
}

static unsigned file_held_out_words(const struct census *census, uint32_t id)
{
	return path_held_out_words(&census->files.items[id].path_traits,
				   census->files.items[id].path);
}

static unsigned step_held_out_words(const struct reads *reads, struct logged_step step)
{
	FOR_EACH_READ(at, reads, step)
	return file_held_out_words(reads->census, reads_get(reads, at).object);
	return 0;
}

/* Names such as "val" count where most steps' files have fewer of them. */
static void rank_mark_by_names(struct logged_rank *rank, const struct reads *reads)
{
	struct histogram words = { 0 };
	uint64_t usual;

	for (uint64_t i = 0; i < rank->steps.count; i++)
		if (table_get(&rank->steps, i).taken_ns > table_get(&rank->steps, i).asked_ns)
			histogram_add(&words,
				      step_held_out_words(reads, table_get(&rank->steps, i)));
	usual = histogram_quantile(&words, 0.25);
	for (uint64_t i = 0; i < rank->steps.count; i++)
		if (step_held_out_words(reads, table_get(&rank->steps, i)) > usual)
			rank_mark(rank, i, i + 1, true);
}

/* The step before an evaluation lasts until the one after it, unless that starts an epoch. */
static void step_resume(const struct evaluation_search *search, struct logged_step *before,
			uint64_t place)
{
	struct logged_rank *rank = search->rank;
	struct logged_step step = table_get(&rank->steps, min(place, rank->steps.count - 1));

	before->end_unseen = step.evaluates || step.starts_epoch;
	if (before->end_unseen)
		return;
	/* Its batch has long been ready; the delay is the other loader's end. */
	if (!search->log->shown.own_reads)
		step.asked_ns = step.taken_ns;
	step.host_ns = 0;
	logged_set_aside(before, step.asked_ns);
	table_set(&rank->steps, place, step);
}

/*
 * Gives the number of evaluations. One that gave no steps lies within a step of training, which is
 * then taken to have computed for the usual time.
 */
static uint32_t search_remove_steps(const struct evaluation_search *search)
{
	struct logged_rank *rank = search->rank;
	double usual_ns = rank_usual_ns(rank, 0, rank->steps.count);
	uint64_t kept = 0, next;
	uint32_t count = table_get(&rank->steps, 0).evaluates;

	for (uint64_t i = 0; i < rank->steps.count; i = next) {
		struct logged_step step = table_get(&rank->steps, i);
		bool is_long = !step.end_unseen && (double)step_ns(rank, i) > 1.5 * usual_ns;

		for (next = i + 1;
		     next < rank->steps.count && table_get(&rank->steps, next).evaluates;)
			next++;
		if (step.evaluates)
			continue;
		if (next > i + 1 || ((is_long || step.end_unseen) && !step.starts_epoch &&
				     search->interruptible && step_is_interrupted(search, i))) {
			step.aside_ns = is_long ? step_ns(rank, i) - llround(usual_ns) : 0;
			count++;
		}
		if (next > i + 1)
			step_resume(search, &step, next);
		step.starts_epoch |= !kept;
		table_set(&rank->steps, kept++, step);
	}
	rank->steps.count = kept;
	return count;
}

int evaluation_set_aside(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	AUTO(search_free) struct evaluation_search search = { evidence, evidence->census, log };
	int rc = vector_cover(&search.reads, log->shown.own_reads ? log->ranks.count : 0)
			 ? 0
			 : fail_memory(err);

	for (size_t i = 0; i < log->ranks.count && !rc; i++) {
		rc = search_turn_to(&search, &log->ranks.items[i]) ? 0 : fail_memory(err);
		if (!rc)
			rc = log->shown.own_reads
				     ? reads_of_process(&search.reads.items[i], search.census,
							search.rank->trainer, err)
				     : search_mark_passes(&search, err);
		search_mark_rows(&search);
	}
	if (rc || !search_settle_edges(&search))
		return rc ?: fail_memory(err);
	for (size_t i = 0; i < log->ranks.count; i++) {
		uint32_t count;

		if (!search_turn_to(&search, &log->ranks.items[i]))
			return fail_memory(err);
		if (log->shown.own_reads)
			rank_mark_by_names(search.rank, &search.reads.items[i]);
		count = search_remove_steps(&search);
		log->evaluations = i ? log->evaluations : count;
		if (!search.rank->steps.count)
			log_free(log);
	}
	if (log->evaluations && log->shown.own_reads)
		warnings_add(&log->warnings,
			     "some of the job's reads look like evaluation, by their rate or their "
			     "held-out files, and are not counted as training steps");
	return 0;
}

bool evaluation_may_use_workers(const struct evidence *evidence)
{
	const struct census *census = evidence->census;
	double bytes[2] = { 0 }, words[2] = { 0 };

	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];
		bool other = !map_find(&evidence->loaders->workers,
				       census_process(census, file->last_read.thread));

		if (!file->may_be_sample || file->written_bytes)
			continue;
		bytes[other] += (double)file->read_bytes;
		words[other] += (double)file->read_bytes * file_held_out_words(census, id);
	}
	return bytes[0] < bytes[1] && !(words[1] / bytes[1] >= words[0] / bytes[0] + 0.5);
}

bool evaluation_fills(struct step_log *log, const struct step_log *other)
{
	const struct logged_rank *rank = log->ranks.items, *trains = other->ranks.items;
	int64_t first_ns = log_step(log, 0, 0).taken_ns;
	int64_t last_ns = log_step(other, 0, other->steps - 1).taken_ns;
	struct histogram own = { 0 }, others = { 0 };

	rank_lengths(rank, 0, rank->steps.count, &own);
	rank_lengths(trains, 0, trains->steps.count, &others);
	if (rank->trainer != trains->trainer || others.sum <= 1.5 * own.sum ||
	    histogram_quantile(&others, 0.5) <= histogram_quantile(&own, 0.5))
		return false;
	/* Steps that all come first may have prepared its data, and later ones have evaluated. */
	if (other->shown.evaluation ||
	    (last_ns >= first_ns && (log_step(other, 0, 0).taken_ns <= first_ns ||
				     last_ns <= log_step(log, 0, log->steps - 1).taken_ns)))
		return true;
	warnings_add_coded(&log->not_valid, "may_evaluate",
			   "the loader that was found may be the evaluation's, since the job made "
			   "longer steps on data that it read without it; name the training data "
			   "with --path, or " STEPS_REMEDY);
	return false;
}
