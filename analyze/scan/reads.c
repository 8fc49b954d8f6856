/* Merges the runs of several threads into one sequence of reads. */
#include "reads.h"

/* An opening that is further than this from the read was not made for it. */
#define OPENING_MOST_NS (2 * NS_PER_MS)
/* A rank reads at least one part in this many of what the busiest process does. */
#define READER_LEAST_PART 4

struct thread_runs {
	const struct runs *runs;
	uint64_t place;
	struct run next;
	struct run opening; /* calls that have read nothing yet */
};

struct merge {
	VECTOR(struct thread_runs) heap; /* the earliest first */
};

static void merge_free(struct merge *merge)
{
	vector_free(&merge->heap);
}

static bool merge_add(struct merge *merge, const struct runs *runs)
{
	return !runs->list.count ||
	       vector_push(&merge->heap,
			   (struct thread_runs){ runs, 0, table_get(&runs->list, 0) });
}

static void merge_sink(struct merge *merge, size_t at)
{
	struct thread_runs *heap = merge->heap.items;

	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		struct thread_runs parent = heap[at];

		child += child + 1 < merge->heap.count &&
			 heap[child + 1].next.start_ns < heap[child].next.start_ns;
		if (parent.next.start_ns <= heap[child].next.start_ns)
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

/* Calls that read nothing belong to the read after them or the one before, if to any. */
static void reads_take_other_calls(struct reads *reads, struct thread_runs *source)
{
	struct run run = source->next;
	struct data_read last;

	if (!run.opens && source->opening.object == run.object) {
		source->opening.end_ns = run.end_ns;
		return;
	}
	source->opening = run.opens ? run : (struct run){ 0 };
	if (run.opens || !reads->list.count)
		return;
	last = table_get(&reads->list, reads->list.count - 1);
	if (last.run.object == run.object) {
		last.closed_ns = run.end_ns;
		table_set(&reads->list, reads->list.count - 1, last);
	}
}

static void reads_take(struct reads *reads, struct thread_runs *source)
{
	const struct census *census = reads->census;
	struct run run = source->next;

	if (run.writes) {
		reads->written_bytes += run.bytes;
		table_add(&reads->writes, census->spill, run);
		return;
	}
	if (reads->process ? !census->files.items[run.object].may_be_sample
			   : !census->drives.items[run.object].kept)
		return;
	if (!run.bytes) {
		reads_take_other_calls(reads, source);
		return;
	}
	if (source->opening.object == run.object) {
		run.opens = true;
		if (run.start_ns <= source->opening.end_ns + OPENING_MOST_NS)
			run.start_ns = source->opening.start_ns;
	}
	source->opening.object = NO_ID;
	reads->bytes += run.bytes;
	reads->mapped |= run.faults;
	if (run.opens)
		reads->opened_bytes += census->files.items[run.object].size_bytes;
	table_add(&reads->list, census->spill, (struct data_read){ run, run.end_ns });
}

static int reads_merge(struct reads *reads, struct merge *merge, struct error *err)
{
	for (size_t i = merge->heap.count / 2; i--;)
		merge_sink(merge, i);
	while (merge->heap.count) {
		struct thread_runs *first = merge->heap.items;

		reads_take(reads, first);
		if (++first->place < first->runs->list.count)
			first->next = table_get(&first->runs->list, first->place);
		else
			*first = merge->heap.items[--merge->heap.count];
		merge_sink(merge, 0);
	}
	return spill_check(reads->census->spill, err);
}

int reads_of_process(struct reads *reads, const struct census *census, uint32_t process,
		     struct error *err)
{
	AUTO(merge_free) struct merge merge = { 0 };

	*reads = (struct reads){ census, process };
	for (uint32_t id = process; id; id = census->threads.items[id].next_sibling)
		if (!merge_add(&merge, &census->threads.items[id].runs))
			return fail_memory(err);
	return reads_merge(reads, &merge, err);
}

int reads_of_drives(struct reads *reads, const struct census *census, struct error *err)
{
	AUTO(merge_free) struct merge merge = { 0 };

	*reads = (struct reads){ census, NO_ID };
	if (!census->reads_files && !merge_add(&merge, &census->block_runs))
		return fail_memory(err);
	return reads_merge(reads, &merge, err);
}

void reads_free(struct reads *reads)
{
	table_free(&reads->list);
	table_free(&reads->writes);
}

uint64_t thread_count_data_reads(const struct census *census, uint32_t thread, int64_t from_ns,
				 int64_t to_ns, uint64_t enough)
{
	const struct runs *runs = &census->threads.items[thread].runs;
	uint64_t count = 0;

	for (uint64_t i = table_count_until(&runs->list, end_ns, from_ns);
	     i < runs->list.count && count < enough; i++) {
		struct run run = table_get(&runs->list, i);

		if (run.end_ns > to_ns)
			break;
		count += run_reads_data(&run, census);
	}
	return count;
}

static uint64_t thread_data_bytes(const struct census *census, const struct thread_facts *thread)
{
	uint64_t bytes = 0;

	for (uint64_t i = 0; i < thread->runs.list.count; i++) {
		struct run run = table_get(&thread->runs.list, i);

		bytes += !run.writes && census->files.items[run.object].may_be_sample ? run.bytes
										      : 0;
	}
	return bytes;
}

int reading_processes_find(struct reading_processes *readers, const struct census *census,
			   const struct map *left_out, struct error *err)
{
	AUTO_FREE uint64_t *bytes = calloc(census->threads.count, sizeof(*bytes));
	uint64_t most_bytes = 0;

	if (!bytes)
		return fail_memory(err);
	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		if (file->may_be_sample)
			readers->data_bytes +=
				min(file->read_bytes, max(file->size_bytes, file->extent_bytes));
	}
	for (size_t id = 1; id < census->threads.count; id++) {
		uint64_t *sum = &bytes[census_process(census, id)];

		if (map_find(left_out, census_process(census, id)))
			continue;
		*sum += thread_data_bytes(census, &census->threads.items[id]);
		most_bytes = max(most_bytes, *sum);
	}
	for (uint32_t id = 1; id < census->threads.count; id++)
		if (bytes[id] && bytes[id] >= most_bytes / READER_LEAST_PART &&
		    !vector_push(&readers->processes, id))
			return fail_memory(err);
	return 0;
}

void reading_processes_free(struct reading_processes *readers)
{
	vector_free(&readers->processes);
}
