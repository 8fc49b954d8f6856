/* Hands an analyzed trace's steps and events to those who export them. */
#include "base/arith.h"
#include "report.h"

json_object *analysis_header(const struct analysis *analysis)
{
	return trace_reader_header(analysis->reader);
}

const char *analysis_accelerator(const struct analysis *analysis)
{
	return json_get_text(trace_reader_header(analysis->reader), "accelerator");
}

const struct trace_status *analysis_status(const struct analysis *analysis)
{
	return trace_reader_status(analysis->reader);
}

int64_t analysis_end_ns(const struct analysis *analysis)
{
	return analysis->census.last_ns;
}

int analysis_reread(struct analysis *analysis, struct trace_reader **reader, struct error *err)
{
	*reader = analysis->reader;
	return trace_reader_rewind(analysis->reader, err);
}

int analysis_take_reader(struct analysis *analysis, struct trace_reader **reader, struct error *err)
{
	*reader = take_pointer(&analysis->reader);
	return trace_reader_rewind(*reader, err);
}

bool analysis_next_step(const struct analysis *analysis, struct step_position *position,
			struct captured_step *step)
{
	const struct timing *timing = &analysis->timing;
	struct timed_step record;

	while (position->rank < timing->ranks.count &&
	       position->index == timing->ranks.items[position->rank].steps.count)
		*position = (struct step_position){ .rank = position->rank + 1 };
	if (position->rank >= timing->ranks.count)
		return false;
	record = table_get(&timing->ranks.items[position->rank].steps, position->index);
	*step = (struct captured_step){
		.rank = position->rank,
		.epoch =
			table_get(&analysis->log.ranks.items[position->rank].steps, position->index)
				.epoch,
		.index = position->index,
		.asked_ns = record.asked_ns,
		.ready_ns = max(record.taken_ns - record.step.host_ns, record.asked_ns),
		.started_ns = min(record.taken_ns + record.step.tidy_ns, record.ended_ns),
		.ended_ns = record.ended_ns,
		.barrier_ns = record.barrier_ns,
		.checkpoint_start_ns = record.step.checkpoint ? record.checkpoint_start_ns : 0,
		.checkpoint_end_ns = record.step.checkpoint ? record.checkpoint_end_ns : 0,
		.bytes = record.step.bytes,
		.end_unseen = record.end_unseen,
	};
	position->index++;
	return true;
}
