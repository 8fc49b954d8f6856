/* Fills in the reads of epochs that found their pages mapped, or else bounds them. */
#include "mapped.h"

#include <math.h>

/* Later epochs that read under this share of what the first did, step for step, lack faults. */
#define LATER_MOST_SHARE 0.9

/* The first epoch's steps, if the later ones are no longer and read much less; else 0. */
static uint64_t recording_model_steps(const struct recording *recording)
{
	const struct step_log *log = recording->log;
	uint64_t length = 0, start = 0;
	double later_bytes = 0, model_bytes = 0;

	for (uint64_t step = 1; step < log->steps; step++) {
		start = log_step(log, 0, step).starts_epoch ? step : start;
		length = length ?: start;
		if (length && step - start >= length)
			return 0;
		for (size_t rank = 0; length && rank < log->ranks.count; rank++) {
			later_bytes += (double)recording_step(recording, rank, step).bytes;
			model_bytes += (double)recording_step(recording, rank, step - start).bytes;
		}
	}
	return later_bytes < LATER_MOST_SHARE * model_bytes ? length : 0;
}

static void step_read_as(struct step_io *record, const struct step_io *model,
			 const struct recording *recording)
{
	record->bytes = model->bytes;
	memcpy(record->pieces, model->pieces, sizeof(record->pieces));
	/* Block requests stay as they were captured, and are then seen to be too few. */
	if (recording->keep_times)
		return;
	memcpy(record->first_part, model->first_part, sizeof(record->first_part));
	memcpy(record->parts, model->parts, sizeof(record->parts));
	record->worker = model->worker;
}

static uint64_t scale_bytes(uint64_t bytes, double factor)
{
	return (uint64_t)fmin((double)bytes * factor, (double)INT64_MAX);
}

void mapped_repeat_first_epoch(struct recording *recording)
{
	const struct step_log *log = recording->log;
	bool mapped = recording->fault_bytes > recording->batch_bytes / 2 && !log->mid_epoch;
	uint64_t length = mapped ? recording_model_steps(recording) : 0, start = 0;
	double seen_bytes = 0, bytes = 0;

	recording->cold_bytes = footprint_bytes(&recording->cold);
	if (!length)
		return;
	for (uint64_t step = 0; step < log->steps; step++) {
		start = log_step(log, 0, step).starts_epoch ? step : start;
		for (size_t rank = 0; rank < log->ranks.count; rank++) {
			struct step_io record = recording_step(recording, rank, step);
			struct step_io model = recording_step(recording, rank, step - start);

			seen_bytes += (double)record.bytes;
			step_read_as(&record, &model, recording);
			recording_set_step(recording, rank, step, &record);
			bytes += (double)record.bytes;
		}
	}
	recording->repeats_first_epoch = true;
	recording->batch_bytes = scale_bytes(recording->batch_bytes, bytes / seen_bytes);
	recording->fault_bytes = scale_bytes(recording->fault_bytes, bytes / seen_bytes);
	recording->cold_bytes = scale_bytes(footprint_bytes(&recording->first_faults),
					    (double)log->steps / (double)length);
}

static uint32_t recording_most_jumps(const struct recording *recording)
{
	uint32_t most = 0;

	for (size_t rank = 0; rank < recording->ranks.count; rank++)
		for (uint64_t step = 0; step < recording->log->steps; step++)
			most = max(most, recording_step(recording, rank, step).fault_jumps);
	return most;
}

/*
 * A batch that is drawn from all over a file faults in as many places at each step, unless some are
 * mapped. So a step had as many as the one that showed the most, and no more than its samples.
 * Only the first quarter is counted: later steps also meet pages that the replay maps too.
 */
double mapped_unseen_share(const struct recording *recording)
{
	const struct step_log *log = recording->log;
	uint32_t most = log->mid_epoch ? recording_most_jumps(recording) : 0;
	double due = 0, seen = 0, reading = 0;

	if (!most || recording->fault_bytes <= recording->batch_bytes / 2)
		return 0;
	for (uint64_t step = 0; step < log->steps && (step <= log->steps / 4 || !seen); step++) {
		for (size_t rank = 0; rank < log->ranks.count; rank++) {
			struct step_io io = recording_step(recording, rank, step);
			uint32_t places = min(most, log_step(log, rank, step).samples ?: most);

			due += places;
			seen += min(io.fault_jumps, places);
			reading += io.bytes > 0;
		}
	}
	/* A stream goes on into new pages, and meets none that are mapped. */
	return seen > reading / 2 ? due / seen - 1 : 0;
}
