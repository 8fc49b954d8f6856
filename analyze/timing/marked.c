/* Where a job marked its compute: divides what lies between that and the next fetch. */
#include "compute.h"

#include "base/units.h"

/* Ranks that leave their compute within this time of one another met inside it. */
#define MEETING_SPREAD_NS (3 * NS_PER_MS)

static int64_t record_computed_ns(const struct timed_step *record)
{
	return record->taken_ns + record->step.compute_ns;
}

/* All ranks in one step. */
struct marked_step {
	int64_t least_compute_ns, least_rest_ns;
	int64_t first_taken_ns, last_taken_ns, first_computed_ns, last_computed_ns;
};

static struct marked_step meeting_read(const struct timing *timing, uint64_t step)
{
	struct marked_step meeting = { INT64_MAX, INT64_MAX, INT64_MAX, 0, INT64_MAX, 0 };

	for (size_t i = 0; i < timing->ranks.count; i++) {
		struct timed_step record = timing_step(timing, i, step);

		meeting.least_compute_ns = min(meeting.least_compute_ns, record.step.compute_ns);
		meeting.first_taken_ns = min(meeting.first_taken_ns, record.taken_ns);
		meeting.last_taken_ns = max(meeting.last_taken_ns, record.taken_ns);
		meeting.first_computed_ns =
			min(meeting.first_computed_ns, record_computed_ns(&record));
		meeting.last_computed_ns =
			max(meeting.last_computed_ns, record_computed_ns(&record));
		meeting.least_rest_ns = min(
			meeting.least_rest_ns,
			max(record.ended_ns - record_computed_ns(&record) - step_apart_ns(&record),
			    0));
	}
	return meeting;
}

/* The rank that was held up least shows the loop's own time. The others waited at the barrier. */
void marked_measure(struct timing *timing)
{
	for (uint64_t step = 0; step < timing->steps; step++) {
		struct marked_step meeting = meeting_read(timing, step);
		int64_t spread_ns = meeting.last_computed_ns - meeting.first_computed_ns;
		bool met_inside = spread_ns < MEETING_SPREAD_NS &&
				  meeting.last_taken_ns - meeting.first_taken_ns > 4 * spread_ns;
		bool ends_epoch = step + 1 == timing->steps ||
				  timing_step(timing, 0, step + 1).step.starts_epoch;

		for (size_t i = 0; i < timing->ranks.count; i++) {
			struct timed_step record = timing_step(timing, i, step);
			int64_t compute_ns =
				met_inside ? meeting.least_compute_ns : record.step.compute_ns;

			if (ends_epoch)
				record.ended_ns = max(record.ended_ns, meeting.last_computed_ns);
			record.step.tidy_ns = meeting.least_rest_ns;
			record.barrier_ns =
				max(record.ended_ns - record.taken_ns - compute_ns -
					    record.step.tidy_ns - step_apart_ns(&record),
				    0);
			timing_set_step(timing, i, step, &record);
		}
	}
}
