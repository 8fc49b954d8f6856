/* Tells a trainer's batches from its other bursts of reads, and times its steps by them. */
#include "batches.h"

#include <ctype.h>
#include <strings.h>

#include "base/histogram.h"

/* So many bursts in a row, with gaps under this share of the usual one, are no training. */
#define QUICK_LEAST_BURSTS 3
#define QUICK_GAP 0.62
/* After a sleep, this much is the loop's way back to the loader. */
#define LOOP_MOST_NS (2 * NS_PER_MS)

static bool thread_has_sign(const struct thread_facts *thread, uint64_t from, uint16_t kind)
{
	for (uint64_t i = from; i < thread->signs.count; i++)
		if (table_get(&thread->signs, i).kind == kind)
			return true;
	return false;
}

bool process_starts(const struct census *census, uint32_t process)
{
	const struct thread_facts *thread = &census->threads.items[process];

	return thread->started || thread_has_sign(thread, 0, EVENT_EXEC);
}

bool process_ends(const struct census *census, uint32_t process)
{
	const struct thread_facts *thread = &census->threads.items[process];

	return thread_has_sign(thread, thread->signs.count - min(thread->signs.count, 8UL),
			       EVENT_EXIT);
}

bool process_has_whole_epoch(const struct census *census, uint32_t process, uint64_t epochs)
{
	return epochs + process_starts(census, process) + process_ends(census, process) > 2;
}

/* How many words of a path name data that are held out of training. */
static unsigned path_held_out_words(const char *path)
{
	static const char *const words[] = { "val", "valid", "validation", "eval", "test" };
	unsigned count = 0;

	for (size_t length; *path; path += max(length, 1UL)) {
		for (length = 0; isalpha((unsigned char)path[length]);)
			length++;
		for (size_t i = 0; i < COUNT_OF(words); i++)
			count += length == strlen(words[i]) && !strncasecmp(path, words[i], length);
	}
	return count;
}

static unsigned burst_held_out_words(const struct burst *burst, const struct reads *reads)
{
	const struct file_facts *files = reads->census->files.items;

	return min(path_held_out_words(files[reads_get(reads, burst->first).object].path),
		   path_held_out_words(files[reads_get(reads, burst->end - 1).object].path));
}

struct burst burst_tail(const struct burst *burst, const struct reads *reads,
			const struct beat *beat)
{
	struct burst tail = { .gap = burst->gap };
	uint64_t first = burst->end;

	for (uint64_t size = 0; first > burst->first && size < beat->size;) {
		struct run run = reads_get(reads, --first);

		size += beat->by_files ? run.opens : run.bytes;
	}
	for (; first < burst->end; first++) {
		struct run run = reads_get(reads, first);

		burst_add(&tail, first, &run);
	}
	return tail;
}

/* The end of the bursts from `first` whose gaps are all too short for training. */
static uint64_t quick_end(const struct bursts *bursts, uint64_t first, const struct beat *beat)
{
	for (; first < bursts->list.count; first++) {
		struct burst burst = table_get(&bursts->list, first);

		if ((double)beat_gap_ns(beat, &burst) >= QUICK_GAP * (double)beat->gap_ns)
			break;
	}
	return first;
}

static unsigned usual_held_out_words(const struct bursts *bursts, const struct reads *reads)
{
	struct histogram words = { 0 };

	for (uint64_t i = 0; i < bursts->list.count; i++) {
		struct burst burst = table_get(&bursts->list, i);

		histogram_add(&words, burst_held_out_words(&burst, reads));
	}
	return histogram_quantile(&words, 0.25);
}

static void batches_interrupt(struct bursts *batches, struct warnings *warnings)
{
	struct burst last;

	if (!batches->list.count)
		return;
	last = table_get(&batches->list, batches->list.count - 1);
	last.interrupted = true;
	table_set(&batches->list, batches->list.count - 1, last);
	warnings_add(warnings, "the trainer also read at another pace or from held-out files, as "
			       "for evaluation; that is not counted as steps");
}

void batches_pick(struct bursts *batches, const struct bursts *bursts, const struct reads *reads,
		  const struct beat *beat, struct warnings *warnings)
{
	unsigned words = usual_held_out_words(bursts, reads);
	bool ends = process_ends(reads->census, reads->process);
	uint64_t skip_until = 0;

	for (uint64_t i = 0; i < bursts->list.count; i++) {
		struct burst burst = table_get(&bursts->list, i);
		uint64_t size = beat_size(beat, &burst);
		bool quick = beat_gap_ns(beat, &burst) < beat->least_gap_ns / 2;
		bool last = i + 1 == bursts->list.count;
		bool other =
			beat_compare(beat, size) > 0 && (beat->by_files || size > 2 * beat->size);

		if (i >= skip_until && quick_end(bursts, i, beat) >= i + QUICK_LEAST_BURSTS)
			skip_until = quick_end(bursts, i, beat);
		if (last && !ends && (quick || beat_compare(beat, size) < 0))
			break;
		if (!batches->list.count && beat_compare(beat, size) < 0)
			continue;
		if (other) {
			batches_interrupt(batches, warnings);
			burst = burst_tail(&burst, reads, beat);
		}
		if (i < skip_until || (last && quick) ||
		    burst_held_out_words(&burst, reads) > words)
			batches_interrupt(batches, warnings);
		else
			table_add(&batches->list, reads->census->spill, burst);
	}
}

/* Adds the batch's gaps that may follow a sample and lie between two lengths; gives the longest. */
static int64_t batch_add_gaps(const struct burst *batch, const struct reads *reads,
			      struct histogram *gaps, int64_t least_ns, int64_t most_ns)
{
	int64_t end_ns = reads_get(reads, batch->first).end_ns, longest_ns = 0;

	for (uint64_t i = batch->first + 1; i < batch->end; i++) {
		struct run run = reads_get(reads, i);
		int64_t gap_ns = run.start_ns - end_ns;

		end_ns = max(end_ns, run.end_ns);
		if (batch->files > 1 && !run.opens)
			continue;
		longest_ns = max(longest_ns, gap_ns);
		if (gap_ns >= least_ns && gap_ns <= most_ns)
			histogram_add(gaps, gap_ns);
	}
	return longest_ns;
}

int64_t batches_decode_ns(const struct bursts *batches, const struct reads *reads)
{
	struct histogram longest = { 0 }, gaps = { 0 };
	int64_t usual_ns;

	for (uint64_t i = 0; i < batches->list.count; i++) {
		struct burst batch = table_get(&batches->list, i);

		histogram_add(&longest, batch_add_gaps(&batch, reads, &gaps, 1, 0));
	}
	/* Far shorter gaps lie within a sample, and far longer ones are mishaps. */
	usual_ns = (int64_t)histogram_quantile(&longest, 0.5);
	for (uint64_t i = 0; i < batches->list.count; i++) {
		struct burst batch = table_get(&batches->list, i);

		batch_add_gaps(&batch, reads, &gaps, usual_ns / 12, 4 * usual_ns);
	}
	return (int64_t)histogram_mean(&gaps);
}

/* When a thread that had read for the batch last woke the trainer, in the gap's first half. */
static int64_t batch_handed_ns(const struct burst *batch, const struct reads *reads,
			       uint64_t *place)
{
	const struct thread_facts *threads = reads->census->threads.items;
	const struct thread_facts *trainer = &threads[reads->process];
	int64_t handed_ns = 0;

	for (; *place < trainer->signs.count; ++*place) {
		struct event sign = table_get(&trainer->signs, *place);

		if (sign.start_ns > batch->end_ns + batch->gap.ns / 2)
			break;
		if (sign.kind == EVENT_WAIT && sign.object && threads[sign.object].read_bytes &&
		    event_end_ns(&sign) < batch->end_ns + batch->gap.ns)
			handed_ns = event_end_ns(&sign);
	}
	return handed_ns;
}

static struct step_record batch_record(const struct burst *batch, const struct reads *reads,
				       int64_t decode_ns, uint64_t *sign)
{
	const struct gap *gap = &batch->gap;
	struct data_read last = table_get(&reads->list, batch->end - 1);
	struct step_record record = { .step.starts_epoch = batch->starts_epoch,
				      .asked_ns = batch->start_ns,
				      .taken_ns = batch->end_ns + min(decode_ns, gap->ns),
				      .ended_ns = batch->end_ns + gap->ns };
	int64_t handed_ns =
		last.run.thread == reads->process ? 0 : batch_handed_ns(batch, reads, sign);

	if (handed_ns >= batch->end_ns)
		record.taken_ns = handed_ns;
	if (last.closed_ns <= batch->end_ns + gap->ns / 2)
		record.taken_ns = max(record.taken_ns, last.closed_ns);
	return record;
}

/* A trainer that stands in for compute by sleeping shows where the step starts and ends. */
static bool record_use_sleep(struct step_record *record, const struct gap *gap,
			     const struct beat *beat, bool last)
{
	if (!gap->slept_ns || !beat->sleeps)
		return false;
	record->taken_ns = gap->asleep_ns;
	if (last && !amounts_alike((double)(gap->awake_ns - gap->asleep_ns), (double)beat->gap_ns))
		return false;
	if (last || record->ended_ns - gap->awake_ns < LOOP_MOST_NS)
		record->ended_ns = gap->awake_ns;
	return true;
}

int batches_plan(struct bursts *batches, const struct reads *reads, const struct beat *beat,
		 struct plan *plan, struct error *err)
{
	const struct census *census = reads->census;
	struct plan_rank *rank = plan_add_rank(plan, reads->process);
	int64_t decode_ns = batches_decode_ns(batches, reads), asked_ns = INT64_MAX;
	uint64_t epochs, sign = 0;
	int rc = rank ? batches_find_epochs(batches, reads, &epochs, err) : fail_memory(err);

	if (rc)
		return rc;
	rank->shape = SHAPE_OF_TRAINER;
	plan->whole_epoch |= process_has_whole_epoch(census, reads->process, epochs);
	for (uint64_t i = 0; i < batches->list.count; i++) {
		struct burst batch = table_get(&batches->list, i);
		struct step_record record = batch_record(&batch, reads, decode_ns, &sign);
		bool last = i + 1 == batches->list.count || batch.interrupted ||
			    table_get(&batches->list, i + 1).starts_epoch;

		record.end_unseen = !record_use_sleep(&record, &batch.gap, beat, last) && last;
		record.asked_ns = min(record.asked_ns, asked_ns);
		asked_ns = last ? INT64_MAX : record.ended_ns;
		table_add(&rank->steps, census->spill, record);
		/* The span takes in a call that starts at the very moment that it ends. */
		if (!plan_add_span(plan, census, reads->process,
				   (struct span){ record.asked_ns,
						  max(record.taken_ns,
						      min(batch.end_ns + 1, record.ended_ns)),
						  i, plan->ranks.count - 1 }))
			return fail_memory(err);
	}
	return 0;
}
