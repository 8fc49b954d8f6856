/* Chooses the most faithful stand-ins that fit in a size. */
#include "layout.h"

#include <math.h>

#include "base/progress.h"
#include "base/units.h"

#define PAGE_BYTES (4 * KIB)
/* Readahead starts small again each time a stream wraps, which a shorter stand-in would show. */
#define LEAST_WRAP_BYTES (4 * MIB)
#define LEAST_WRAP_OPS 2
/* With less for all of a class, random reads drop one another's readahead. */
#define LEAST_WRAP_ROOM_BYTES (16 * MIB)
/* Readahead runs on past a file's end in a longer stand-in: by this much, and in all this share. */
#define OVERRUN_BYTES (512 * KIB)
#define MOST_OVERRUN_SHARE 0.03
#define FINEST_BITS 6
/* A generator's files cost nothing until they are folded, and then 32 bytes each. */
#define MOST_FILES (1U << 27)

struct class_member {
	uint64_t bytes;
	uint32_t file;
};

/* The files that may be folded. */
struct members {
	VECTOR(struct class_member) list; /* by size */
	double bytes, kept_bytes;	  /* theirs, and the other files' */
	uint64_t in_use; /* stand-ins that a class needs, so that no two readers meet */
	bool written;	 /* any of them, which are then drives */
};

struct size_cut {
	uint64_t cap_bytes; /* the longest stand-in */
	unsigned bits;	    /* sizes that agree in so many bits after the first share a class */
};

static void members_free(struct members *members)
{
	vector_free(&members->list);
}

static int compare_members(const void *a, const void *b)
{
	const struct class_member *left = a, *right = b;

	return ORDER(left->bytes, right->bytes) ?: ORDER(left->file, right->file);
}

/* In any form, since all are replayed on one data set. */
static uint64_t rank_most_lanes(const struct workload *workload, uint32_t rank)
{
	uint64_t lanes = 0;

	EACH_FORM(workload, form) {
		struct workload_rank shape;

		workload_rank(workload, rank, &shape);
		lanes = max(lanes, rank_lanes(&shape));
	}
	return lanes;
}

static bool members_gather(struct members *members, const struct workload *workload,
			   const struct stream_survey *survey)
{
	uint64_t lanes = 0;

	for (uint32_t i = 0; i < workload->ranks; i++)
		lanes += rank_most_lanes(workload, i);
	members->in_use = max(lanes * max(workload->most_in_flight, 1U), survey->streams) + lanes;
	for (uint32_t i = 0; i < workload->files && !stop_requested; i++) {
		struct workload_file file;

		workload_file(workload, i, &file);
		if (!file.existed || file.type == FILE_FOLDER || !file.size_bytes)
			continue;
		/* Dropping a written file's pages would write them early. */
		if (file.written && workload->level == LEVEL_FILE) {
			members->kept_bytes += (double)file.size_bytes;
			continue;
		}
		members->bytes += (double)file.size_bytes;
		members->written |= file.written;
		if (!vector_push(&members->list, (struct class_member){ file.size_bytes, i }))
			return false;
	}
	vector_sort(&members->list, compare_members);
	return true;
}

/* One class: the members from `first` up to `end`. */
struct class_span {
	size_t first, end;
	uint64_t bytes; /* of a stand-in */
	uint64_t least; /* stand-ins */
	double own_bytes, overrun_bytes;
	bool wraps; /* its largest file is beyond the cap */
};

/* Start with a zeroed span. False after the last. */
static bool members_next_class(const struct members *members, struct size_cut cut,
			       struct class_span *span)
{
	const struct class_member *list = members->list.items;
	uint64_t pages, bound;

	*span = (struct class_span){ span->end, span->end };
	if (span->first == members->list.count)
		return false;
	pages = divide_up(list[span->first].bytes, PAGE_BYTES);
	bound = (pages + (pages >> cut.bits)) * PAGE_BYTES;
	while (span->end < members->list.count &&
	       min(list[span->end].bytes, cut.cap_bytes) <= bound)
		span->end++;
	span->wraps = list[span->end - 1].bytes > cut.cap_bytes;
	span->bytes = min(list[span->end - 1].bytes, cut.cap_bytes);
	span->least = min(members->in_use, span->end - span->first);
	for (size_t i = span->first; i < span->end; i++) {
		uint64_t past = round_up(list[i].bytes, span->bytes) - list[i].bytes;

		span->own_bytes += (double)list[i].bytes;
		span->overrun_bytes += (double)round_down(min(past, OVERRUN_BYTES), PAGE_BYTES);
	}
	return true;
}

/* The least that a cut needs, or infinity where it would change what the drive is asked for. */
static double members_need(const struct members *members, struct size_cut cut)
{
	double bytes = members->kept_bytes, overrun_bytes = 0;

	for (struct class_span span = { 0 }; members_next_class(members, cut, &span);) {
		double shared_bytes = (double)span.least * (double)span.bytes;

		if (span.wraps && shared_bytes < LEAST_WRAP_ROOM_BYTES)
			return INFINITY;
		bytes += fmin(shared_bytes, span.own_bytes);
		overrun_bytes += shared_bytes < span.own_bytes ? span.overrun_bytes : 0;
	}
	return overrun_bytes <= MOST_OVERRUN_SHARE * members->bytes ? bytes : INFINITY;
}

/* About an eighth less, and passing through every power of two. */
static uint64_t cap_below(uint64_t cap_bytes)
{
	uint64_t power = 1ULL << (63 - __builtin_clzll(cap_bytes - 1));

	return round_down(cap_bytes - 1, max(power / 8, MIB));
}

/* Finds the first cut that fits, and gives what it needs; else the least that any needs. */
static double members_cut(const struct members *members, uint64_t largest_op_bytes, double bytes,
			  struct size_cut *cut)
{
	uint64_t least_cap =
		max(LEAST_WRAP_BYTES, round_up(LEAST_WRAP_OPS * largest_op_bytes, MIB));
	uint64_t cap = members->list.count ? members->list.items[members->list.count - 1].bytes : 0;
	double least = members->kept_bytes + members->bytes;

	for (;; cap = max(cap_below(cap), least_cap)) {
		for (int bits = FINEST_BITS; bits >= 0 && least > bytes && !stop_requested;
		     bits--) {
			*cut = (struct size_cut){ cap, bits };
			least = fmin(least, members_need(members, *cut));
		}
		if (least <= bytes || cap <= least_cap)
			return least;
	}
}

/* `share` is of the bytes that the class could use beyond its least. */
static bool layout_add_class(struct layout *layout, const struct workload *workload,
			     const struct members *members, const struct class_span *span,
			     double share)
{
	const struct class_member *list = members->list.items + span->first;
	double spare_bytes = span->own_bytes - (double)span->least * (double)span->bytes;
	size_t count = span->end - span->first;
	struct size_class class = { layout->files.count, .wraps = span->wraps };

	if (spare_bytes <= 0)
		return true;
	class.count =
		max(min(span->least + (uint64_t)(share * spare_bytes / (double)span->bytes), count),
		    1U);
	for (size_t i = 0; i < count; i++)
		layout->placements.items[list[i].file] =
			(struct placement){ layout->classes.count, class.first + i % class.count };
	for (uint32_t i = 0; i < class.count; i++) {
		struct workload_file file;

		workload_file(workload, list[i].file, &file);
		file.size_bytes = span->bytes;
		file.written = members->written;
		if (!vector_push(&layout->files, file))
			return false;
	}
	return vector_push(&layout->classes, class);
}

static bool layout_build(struct layout *layout, const struct workload *workload,
			 const struct members *members, struct size_cut cut, double share)
{
	struct workload_file file;

	for (uint32_t i = 0; i < workload->files; i++)
		if (!vector_push(&layout->placements, (struct placement){ LAYOUT_KEPT }))
			return false;
	for (struct class_span span = { 0 }; members_next_class(members, cut, &span);)
		if (!layout_add_class(layout, workload, members, &span, share))
			return false;
	for (uint32_t i = 0; i < workload->files; i++) {
		if (layout->placements.items[i].size_class != LAYOUT_KEPT)
			continue;
		layout->placements.items[i].file = layout->files.count;
		workload_file(workload, i, &file);
		if (!vector_push(&layout->files, file))
			return false;
	}
	for (size_t i = 0; i < layout->files.count; i++)
		if (layout->files.items[i].existed && layout->files.items[i].type != FILE_FOLDER)
			layout->bytes += layout->files.items[i].size_bytes;
	return true;
}

int layout_plan(struct layout *layout, const struct workload *workload,
		const struct variation *variation, const struct stream_survey *survey,
		struct error *err)
{
	AUTO(members_free) struct members members = { 0 };
	uint64_t bytes = variation->dataset_bytes;
	struct size_cut cut = { 0 };
	double whole, need;

	if (workload->files > MOST_FILES)
		return fail(err, E2BIG, "--dataset-size: the data set has over %u files, the limit",
			    MOST_FILES);
	if (!members_gather(&members, workload, survey))
		return fail_memory(err);
	layout->in_use = members.in_use = max(members.in_use, variation->files_in_use);
	whole = members.bytes + members.kept_bytes;
	layout->whole_bytes = (uint64_t)fmin(whole, (double)INT64_MAX);
	if (whole <= (double)bytes && !stop_requested)
		return 0;
	need = members_cut(&members, workload->largest_op_bytes, (double)bytes, &cut);
	if (stop_requested)
		return fail(err, EINTR, "stopped before the replay began");
	if (need > (double)bytes || !members.list.count)
		return fail(
			err, EINVAL,
			"--dataset-size %s is too small: readers would share cached data, or the "
			"drive would get other requests than the job's; give at least %.0fMiB",
			units_size((double)bytes).text, ceil(need / MIB));
	return layout_build(layout, workload, &members, cut,
			    ((double)bytes - need) / (whole - need))
		       ? 0
		       : fail_memory(err);
}

void layout_free(struct layout *layout)
{
	vector_free(&layout->files);
	vector_free(&layout->classes);
	vector_free(&layout->placements);
}
