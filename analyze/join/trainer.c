/* Ties a trainer's own reads to its steps, and finds from those what the source could not see. */
#include "../scan/signs.h"
#include "base/histogram.h"
#include "epochs.h"
#include "stages.h"

/* A trainer that reads so soon after a step begins has not computed first. */
#define AT_ONCE_NS NS_PER_MS
/* One that reads in under one step in so many is not reading its data there. */
#define STEPS_A_READ 4

/* What a rank's process read before each step, and since the one before began. */
struct step_reads {
	struct reads reads;
	struct bursts batches;
	uint64_t bytes, own_bytes; /* own: by the trainer's thread */
	uint64_t waited_bytes;	   /* between a step's end and the next one's beginning */
	uint64_t early;		   /* steps that began with reading */
};

struct feeds {
	VECTOR(struct step_reads) list; /* by rank */
	VECTOR(struct rank_batches) batches;
};

static void feeds_free(struct feeds *feeds)
{
	for (size_t i = 0; i < feeds->list.count; i++) {
		reads_free(&feeds->list.items[i].reads);
		bursts_free(&feeds->list.items[i].batches);
	}
	vector_free(&feeds->list);
	vector_free(&feeds->batches);
}

/* A trainer with its batch may first wait for the step before; that wait is no part of loading. */
static int64_t step_begin_ns(const struct logged_step *record, const struct burst *batch,
			     struct sign_walk *walk)
{
	struct event sign;

	while (batch->calls && sign_walk_next(walk, batch->end_ns, record->taken_ns, &sign)) {
		unsigned call = sign.flags & ACCELERATOR_CALL_MASK;

		if (sign.kind != EVENT_ACCELERATOR)
			continue;
		if (call == ACCELERATOR_SYNCHRONIZE || call == ACCELERATOR_COPY_OUT)
			return sign.start_ns;
		break;
	}
	return record->taken_ns;
}

static int feed_gather(struct step_reads *feed, const struct census *census,
		       const struct logged_rank *rank, struct shown shown, struct error *err)
{
	int rc = reads_of_process(&feed->reads, census, census_process(census, rank->trainer), err);
	struct sign_walk walk = { &census->threads.items[rank->trainer] };
	int64_t began_ns = 0;
	uint64_t place = 0;

	for (uint64_t i = 0; i < rank->steps.count && !rc; i++) {
		struct logged_step record = table_get(&rank->steps, i);
		struct burst batch = { .first = place, .end = place };

		for (; place < feed->reads.list.count; place++) {
			struct run run = reads_get(&feed->reads, place);
			bool asked = run.start_ns >= record.asked_ns;

			if (run.start_ns >= record.taken_ns)
				break;
			if (i && !asked && !log_trains_at(rank, run.start_ns) && shown.evaluation)
				continue;
			feed->bytes += i ? run.bytes : 0;
			feed->own_bytes += i && run.thread == rank->trainer ? run.bytes : 0;
			feed->waited_bytes +=
				i && asked && run.end_ns <= record.taken_ns ? run.bytes : 0;
			if (asked || record.asked_ns == record.taken_ns ||
			    (!shown.ends && !record.starts_epoch))
				burst_add(&batch, place, &run);
		}
		feed->early += !shown.ends && batch.calls &&
			       batch.start_ns < began_ns + AT_ONCE_NS &&
			       record.taken_ns - batch.end_ns > batch.start_ns - began_ns &&
			       step_begin_ns(&record, &batch, &walk) == record.taken_ns;
		began_ns = record.taken_ns;
		table_add(&feed->batches.list, census->spill, batch);
	}
	return rc;
}

/* A batch may follow other reads: the job's as it started, or those of an evaluation. */
static void feed_trim(struct step_reads *feed)
{
	struct histogram files = { 0 }, bytes = { 0 };
	struct batch_size usual = { 0 };

	for (uint64_t i = 0; i < feed->batches.list.count; i++) {
		struct burst batch = table_get(&feed->batches.list, i);

		histogram_add(&files, batch.files);
		histogram_add(&bytes, batch.bytes);
	}
	usual.by_files = histogram_quantile(&files, 0.25) > !reads_are_whole(&feed->reads);
	usual.amount = histogram_quantile(usual.by_files ? &files : &bytes, 0.5);
	/* Where batches differ of their own accord, nothing shows which reads are not theirs. */
	if (!usual.amount ||
	    batch_size_compare(usual, histogram_quantile(usual.by_files ? &files : &bytes, 0.75)))
		return;
	for (uint64_t i = 0; i < feed->batches.list.count; i++) {
		struct burst batch = table_get(&feed->batches.list, i);

		if (batch_size_is_exceeded(usual, &batch))
			table_set(&feed->batches.list, i, burst_tail(&batch, &feed->reads, usual));
	}
}

/* Where the source did not see when the trainer turned to its data, its first read shows that. */
static void feed_set_times(const struct step_reads *feed, struct logged_rank *rank,
			   struct shown shown)
{
	struct sign_walk walk = { &feed->reads.census->threads.items[rank->trainer] };
	int64_t usual_ns = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct logged_step record = table_get(&rank->steps, i);
		struct logged_step last = table_get(&rank->steps, i ? i - 1 : 0);
		struct burst batch = table_get(&feed->batches.list, i);
		int64_t delay_ns = max(batch.start_ns - record.asked_ns, 0);
		bool aside = batch.follows_others || delay_is_aside(delay_ns, usual_ns);

		if (batch.calls && (record.asked_ns == record.taken_ns || aside))
			record.asked_ns = i ? max(batch.start_ns, last.taken_ns) : batch.start_ns;
		usual_ns = delay_ns;
		if (!shown.ends)
			record.taken_ns = step_begin_ns(&record, &batch, &walk);
		if (i && !shown.ends) {
			last.ended_ns = record.asked_ns;
			last.end_unseen = record.starts_epoch || batch.follows_others;
		} else if (i && !record.starts_epoch) {
			logged_set_aside(&last, record.asked_ns);
		}
		if (i)
			table_set(&rank->steps, i - 1, last);
		table_set(&rank->steps, i, record);
	}
}

/* The part of a step in which the trainer is known to have trained, and not to have evaluated. */
static int64_t step_trained_until_ns(const struct logged_step *step)
{
	return step->end_unseen ? step->taken_ns : step->ended_ns - step->aside_ns;
}

/* As for labels, or for the pages of a batch that is only a view of a mapped file. */
static bool rank_reads_as_it_goes(const struct logged_rank *rank, const struct census *census)
{
	bool fetches = rank->shape.loader == LOADER_TRAINER;
	uint64_t reading = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct logged_step step = table_get(&rank->steps, i);

		reading += thread_reads_data(census, rank->trainer,
					     fetches ? step.taken_ns + 1 : step.asked_ns,
					     step_trained_until_ns(&step));
	}
	return reading > rank->steps.count / STEPS_A_READ;
}

static bool rank_add_spans(struct step_log *log, uint32_t index, const struct census *census)
{
	struct logged_rank *rank = &log->ranks.items[index];
	bool fetches = rank->shape.loader == LOADER_TRAINER;
	bool goes = !log->shown.own_reads && rank_reads_as_it_goes(rank, census);
	int64_t free_ns = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct logged_step step = table_get(&rank->steps, i);
		/* The span takes in a call that starts at the very moment that it ends. */
		struct span fetch = { max(step.asked_ns, free_ns),
				      max(step.taken_ns + (step.ended_ns > step.taken_ns), free_ns),
				      i, index };
		struct span rest = { fetches ? fetch.end_ns : fetch.start_ns,
				     step_trained_until_ns(&step), i, index, .amid_compute = true };

		rest.end_ns = max(rest.end_ns, fetch.end_ns);
		if (fetches) {
			step.host_ns = 0;
			table_set(&rank->steps, i, step);
		}
		if ((fetches && !log_add_span(log, census, rank->trainer, fetch)) ||
		    (goes && !log_add_span(log, census, rank->trainer, rest)))
			return false;
		free_ns = goes ? rest.end_ns : fetch.end_ns;
	}
	return true;
}

enum feeder {
	FED_BY_OTHERS,
	FED_BY_ITSELF,
	FED_WITHIN_STEPS,
	FEEDERS,
};

static enum feeder feed_source(const struct step_reads *feed, struct shown shown,
			       uint64_t all_bytes)
{
	bool itself = feed->own_bytes > feed->bytes / 2;

	/* A trainer may read a little for itself, as for labels, while other processes feed it. */
	if (!feed->bytes || feed->reads.bytes < all_bytes / 8)
		return FED_BY_OTHERS;
	if (itself && !shown.evaluation &&
	    (feed->early > feed->batches.list.count / 2 ||
	     (shown.ends && feed->waited_bytes < feed->bytes / 2)))
		return FED_WITHIN_STEPS;
	/* It may also wait for a pool of threads, which reads nothing while it computes. */
	itself |= shown.ends && feed->waited_bytes >= feed->bytes - feed->bytes / 100;
	return itself ? FED_BY_ITSELF : FED_BY_OTHERS;
}

static int feeds_attach(struct feeds *feeds, struct step_log *log, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; i < feeds->list.count; i++) {
		struct step_reads *feed = &feeds->list.items[i];

		if (!log->shown.evaluation && !log->shown.own_reads)
			feed_trim(feed);
		if (!vector_push(&feeds->batches,
				 (struct rank_batches){ &feed->reads, &feed->batches }))
			return fail_memory(err);
	}
	if (!log->shown.epochs)
		rc = epochs_find(feeds->batches.items, feeds->batches.count, log, err);
	for (size_t r = 0; r < feeds->list.count && !rc; r++) {
		const struct step_reads *feed = &feeds->list.items[r];
		struct logged_rank *rank = &log->ranks.items[r];

		for (uint64_t i = 0; i < rank->steps.count; i++)
			if (table_get(&feed->batches.list, i).starts_epoch)
				log_start_epoch(log, rank, i);
		if (!log->shown.evaluation && !log->shown.own_reads)
			feed_set_times(feed, rank, log->shown);
	}
	return rc;
}

/* Gives an enum feeder, or a negative errno. */
static int log_find_feeder(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	const struct census *census = evidence->census;
	size_t ranks = log->ranks.count, votes[FEEDERS] = { 0 };
	AUTO(feeds_free) struct feeds feeds = { 0 };
	int rc = vector_cover(&feeds.list, ranks) ? 0 : fail_memory(err);
	uint64_t all_bytes = 0;

	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		if (file->may_be_sample &&
		    !map_find(&evidence->loaders->workers,
			      census_process(census, file->last_read.thread)))
			all_bytes += file->read_bytes;
	}
	for (size_t i = 0; i < ranks && !rc; i++) {
		rc = feed_gather(&feeds.list.items[i], census, &log->ranks.items[i], log->shown,
				 err);
		votes[feed_source(&feeds.list.items[i], log->shown, all_bytes / ranks)]++;
	}
	if (rc)
		return rc;
	if (votes[FED_WITHIN_STEPS] > ranks / 2 && !log->shown.own_reads)
		return FED_WITHIN_STEPS;
	return votes[FED_BY_ITSELF] || log->shown.own_reads
		       ? feeds_attach(&feeds, log, err) ?: FED_BY_ITSELF
		       : FED_BY_OTHERS;
}

int join_trainers(const struct evidence *evidence, struct step_log *log, bool has_workers,
		  struct error *err)
{
	int feeder = has_workers	  ? FED_BY_OTHERS
		     : log->loader_unseen ? FED_BY_ITSELF
					  : log_find_feeder(evidence, log, err);

	if (feeder == FED_WITHIN_STEPS) {
		if (evidence->census->has_marks)
			warnings_add(evidence->warnings,
				     "the step marks were ignored, since the job reads data inside "
				     "the marked steps; begin a step after its batch is loaded");
		log_free(log);
	}
	for (size_t i = 0; i < log->ranks.count && feeder >= 0; i++) {
		if (!has_workers)
			log->ranks.items[i].shape =
				(struct workload_rank){ feeder == FED_BY_ITSELF ? LOADER_TRAINER
										: LOADER_SHARED,
							1, .lead = feeder != FED_BY_ITSELF };
		if (evidence->census->reads_files && !rank_add_spans(log, i, evidence->census))
			return fail_memory(err);
	}
	log->compute_hidden |= !has_workers && feeder == FED_BY_OTHERS && !log->shown.ends;
	return feeder < 0 ? feeder : feeder == FED_BY_ITSELF;
}
