/* Takes a trace through the analyzer: the census, the step finders, and the second pass. */
#include "analyze/analysis.h"

#include <math.h>

#include "base/arith.h"
#include "build/cold_work.h"
#include "build/cpu_use.h"
#include "build/recorded.h"
#include "choose.h"
#include "record/record.h"
#include "report/report.h"
#include "scan/keep.h"
#include "scan/scan.h"

static int analysis_take_frame(void *context, const struct trace_frame *frame, struct error *err)
{
	struct analysis *analysis = context;
	int rc = recording_add(&analysis->recording, frame, err);

	if (!rc)
		rc = evaluation_add(&analysis->evaluation, frame, err);
	if (!rc)
		rc = streams_add(&analysis->streams, frame, err);
	if (!rc && analysis->recording.keep_times)
		rc = requests_add(&analysis->blocks.requests, &analysis->census, frame, err);
	return rc ? rc : traffic_add(&analysis->traffic, &analysis->census, frame, err);
}

static int analysis_second_pass(struct analysis *analysis, const struct analysis_options *options,
				struct error *err)
{
	struct scan scan = { "Analyzing", false, analysis_take_frame, analysis };
	int rc = roles_assign(&analysis->census, &analysis->log, err);

	analysis->recording.census = &analysis->census;
	analysis->recording.log = &analysis->log;
	analysis->streams.census = &analysis->census;
	analysis->streams.scaled = analysis->scaling.ranks;
	if (!rc)
		rc = streams_start(&analysis->streams, options, analysis->log.steps, err);
	analysis->recording.keep_ops = options->for_replay && analysis->streams.pace == PACE_CLOSED;
	analysis->recording.keep_times = analysis->recording.keep_ops && analysis->log.steps &&
					 analysis->streams.level == LEVEL_BLOCK;
	if (!rc)
		rc = traffic_start(&analysis->traffic, &analysis->census, &analysis->log, err);
	if (!rc)
		rc = recording_start(&analysis->recording, err);
	if (!rc && !analysis->as_captured)
		rc = evaluation_start(&analysis->evaluation, &analysis->recording, err);
	if (!rc)
		rc = scan_trace(analysis->reader, &scan, options->progress, err);
	if (!rc)
		rc = traffic_finish(&analysis->traffic, err);
	if (!rc)
		rc = streams_finish(&analysis->streams, err);
	return rc ? rc : recording_finish(&analysis->recording, err);
}

/* A workload that the model refuses is still described, and its replay says what is wrong. */
static int analysis_model(struct analysis *analysis, const struct analysis_options *options,
			  struct error *err)
{
	AUTO(workload_cleanup) struct workload *outline = NULL;
	bool diagnoses = diagnosis_needs_gains(analysis->cadence.utilization_pct);
	int rc;

	if (!options->fit_model || (!diagnoses && !analysis->recording.keep_ops))
		return 0;
	if (!cpu_use_measure(&analysis->cpu, &analysis->recording, &analysis->timing,
			     analysis_cores(analysis)) ||
	    !cold_work_measure(&analysis->cpu.cold_ns, &analysis->recording))
		return fail_memory(err);
	rc = recorded_open_outline(&outline, &analysis->recording, &analysis->timing,
				   &analysis->cpu, err)
		     ?: options->fit_model(outline, diagnoses ? &analysis->gains : NULL, err);
	if (!rc)
		analysis->cpu = outline->cpu;
	return rc == -E2BIG || rc == -EPROTO ? 0 : rc;
}

static int analysis_sum_up(struct analysis *analysis, const struct analysis_options *options,
			   struct error *err)
{
	int rc;

	if (analysis->log.steps && !network_measure(&analysis->network, &analysis->recording,
						    trace_reader_header(analysis->reader)))
		return fail_memory(err);
	for (size_t id = 1; id < analysis->census.files.count; id++) {
		const struct file_facts *file = &analysis->census.files.items[id];

		if (file->sampled) {
			analysis->data_files++;
			analysis->data_bytes += max(file->size_bytes, file->extent_bytes);
		}
	}
	rc = analysis->log.steps ? samples_measure(&analysis->samples, &analysis->recording,
						   analysis->data_bytes, options, err)
				 : 0;
	analysis->cadence.restored_bytes = analysis->recording.restored_bytes;
	if (!rc)
		rc = timing_start(&analysis->timing, &analysis->recording, err);
	if (!rc)
		rc = cadence_measure(&analysis->cadence, &analysis->timing, &analysis->census,
				     options, err);
	if (!rc && analysis->log.steps)
		rc = analysis_model(analysis, options, err);
	if (!rc)
		rc = accelerators_count(&analysis->accelerators, &analysis->timing,
					&analysis->census, err);
	if (!rc && analysis->log.steps && !options->step_ns)
		scaling_apply(&analysis->scaling, &analysis->timing, &analysis->cadence);
	return rc ? rc : spill_check(analysis->census.spill, err);
}

/* Takes the header's generator, if it has one, with what a clone record and the options change. */
static int analysis_generate(struct analysis *analysis, const struct analysis_options *options,
			     struct error *err)
{
	const struct scaling *scaling = &analysis->scaling;
	struct generator *generator = &analysis->generator;
	int rc = generator_read(generator, trace_reader_header(analysis->reader), err);
	int64_t step_ns = options->step_ns ?: scaling->step_ns;
	double speedup = options->step_ns ? 1 : scaling->speedup ?: 1;

	if (rc <= 0)
		return rc;
	analysis->generated = true;
	analysis->mode = (struct synthetic_mode){ options->pace, options->level };
	if (options->pace == PACE_RECORDED)
		return fail(err, EINVAL,
			    "a synthetic trace has no recorded times; give --pace closed or max");
	generator->compute_s = (step_ns ? (double)step_ns / 1e9 : generator->compute_s) / speedup;
	generator->compute_deviation_s *= step_ns ? 0 : 1 / speedup;
	rc = generator_set_ranks(generator, scaling->ranks ?: generator->ranks, err);
	if (!rc && !options->for_replay)
		analysis->data_bytes =
			(uint64_t)synthetic_weigh(generator, &analysis->samples.bytes);
	return rc;
}

static int analysis_run(struct analysis *analysis, const struct analysis_options *options,
			struct warnings *warnings, struct error *err)
{
	static const struct analysis_options defaults;
	int rc = spill_open(&analysis->census.spill, SPILL_CACHE_BYTES, err);

	if (!rc)
		rc = census_take(&analysis->census, analysis->reader, options->progress, err);
	if (!rc && !analysis->as_captured)
		rc = scaling_read(&analysis->scaling, trace_reader_header(analysis->reader), err);
	if (!rc)
		rc = analysis_generate(analysis, options, err);
	/* A generator's trace has no events, and goes through the passes for their empty figures.
	 */
	if (!rc && analysis->generated)
		options = &defaults;
	if (rc)
		return rc;
	roles_keep(&analysis->census, options, warnings);
	rc = choose_steps(
		(struct evidence){ &analysis->census, options, warnings, analysis->reader },
		&analysis->log, err);
	if (!rc)
		rc = analysis_second_pass(analysis, options, err);
	if (!rc)
		rc = analysis_sum_up(analysis, options, err);
	if (!rc)
		rc = evaluation_finish(
			&analysis->evaluation, &analysis->timing,
			analysis->recording.keep_times ? &analysis->blocks.requests : NULL, err);
	if (!rc && analysis->recording.keep_times)
		rc = blocks_translate(&analysis->blocks, &analysis->recording, warnings, err);
	if (!rc)
		findings_warn(analysis, options->for_replay, warnings);
	return rc;
}

int analysis_open(struct analysis **out, const char *path, const struct analysis_options *options,
		  struct warnings *warnings, struct error *err)
{
	AUTO(analysis_cleanup) struct analysis *analysis = calloc(1, sizeof(*analysis));
	int rc = analysis ? trace_reader_open(&analysis->reader, path, err) : fail_memory(err);

	rc = rc ?: analysis_run(analysis, options, warnings, err);
	if (!rc)
		*out = take_pointer(&analysis);
	return rc;
}

bool analysis_differs_from_capture(const struct analysis *analysis)
{
	return !analysis->generated && analysis->streams.pace == PACE_CLOSED &&
	       analysis->census.reads_files &&
	       (analysis->timing.compute_given || analysis->scaling.speedup ||
		analysis->scaling.step_ns || analysis->streams.level == LEVEL_BLOCK);
}

int analysis_open_as_captured(struct analysis **out, struct analysis *other,
			      struct analysis_options options, struct error *err)
{
	AUTO(analysis_cleanup) struct analysis *analysis = calloc(1, sizeof(*analysis));
	struct warnings ignored = { 0 };
	int rc;

	if (!analysis)
		return fail_memory(err);
	analysis->as_captured = true;
	options.step_ns = 0;
	options.level = LEVEL_FILE;
	rc = analysis_reread(other, &analysis->reader, err)
		     ?: analysis_run(analysis, &options, &ignored, err);
	if (!rc)
		*out = take_pointer(&analysis);
	return rc;
}

bool analysis_is_synthetic(const struct analysis *analysis)
{
	return analysis->generated;
}

/* Whether the trace's own compute time was derived, by `scale` or by whoever published it. */
static bool analysis_estimates_compute(const struct analysis *analysis)
{
	const struct profile *profile =
		analysis->generated
			? profile_timed(analysis->generator.name, analysis->generator.compute_s)
			: NULL;

	return (profile && profile->estimated) ||
	       json_get_bool(trace_reader_header(analysis->reader), "workload.clone.estimated");
}

int analysis_scale(const struct analysis *analysis, struct compute_choice choice,
		   struct compute_scale *scale, struct error *err)
{
	const struct generator *generator = &analysis->generator;
	const char *traced_on = analysis_accelerator(analysis);
	bool own = analysis->generated && !choice.like;
	int rc;

	if (own && profile_find(generator->name, NULL))
		choice.like = generator->name;
	/* The time between checkpoints is the same for every accelerator. */
	if (analysis->generated && !generator_trains(generator))
		traced_on = choice.accelerator ?: traced_on;
	rc = accelerator_scale(&choice, traced_on, scale, err);
	scale->estimated |= !choice.step_ns && analysis_estimates_compute(analysis);
	if (own)
		scale->floor_pct = generator->floor_pct;
	return rc;
}

uint32_t analysis_scaled_ranks(const struct analysis *analysis)
{
	return analysis->scaling.ranks;
}

bool analysis_shows_framework(const struct analysis *analysis)
{
	return analysis->census.calls_framework;
}

bool analysis_has_whole_epoch(const struct analysis *analysis)
{
	return analysis_is_synthetic(analysis) ||
	       (analysis->log.steps && coverage_is_whole(analysis));
}

double analysis_cores(const struct analysis *analysis)
{
	return header_cores(trace_reader_header(analysis->reader));
}

static int analysis_recorded_workload(struct analysis *analysis, const struct blocks *blocks,
				      struct workload **workload, struct error *err)
{
	int rc = recorded_open(workload, &analysis->recording, &analysis->timing, &analysis->cpu,
			       blocks, err);

	if (!rc)
		(*workload)->group = analysis->accelerators.group;
	return rc;
}

static int analysis_block_workload(struct analysis *analysis, struct workload **workload,
				   struct error *err)
{
	if (!analysis->blocks.output.read_bytes)
		return fail(
			err, ENODATA,
			"the job's batches caused no block request, probably because they were "
			"cached or on a network file system; replay at --level file, on a folder");
	return analysis_recorded_workload(analysis, &analysis->blocks, workload, err);
}

static int analysis_open_workload(struct analysis *analysis, struct workload **workload,
				  struct error *err)
{
	int rc;

	if (analysis->generated)
		return synthetic_open(workload, &analysis->generator, analysis->mode, err);
	if (analysis->streams.pace != PACE_CLOSED)
		return streamed_open(workload, &analysis->streams, analysis->recording.cold_bytes,
				     err);
	if (!analysis->log.steps)
		return fail(err, ENODATA,
			    "no training steps were found in the trace, so there is no utilization "
			    "to measure; capture the job while it trains, divide this trace into "
			    "steps with --step-time, or use replay --pace recorded");
	if (analysis->recording.keep_times)
		return analysis_block_workload(analysis, workload, err);
	if (!analysis->recording.batch_bytes && !analysis->network.bytes)
		return fail(
			err, ENODATA,
			"the job's batches read no file that the trace shows, so a replay would "
			"test nothing; check the data set with traintrace analyze");
	rc = analysis_recorded_workload(analysis, NULL, workload, err);
	if (!rc && !analysis->scaling.speedup && !analysis->scaling.step_ns &&
	    !analysis->recording.repeats_first_epoch)
		(*workload)->captured_pct = fmax(analysis->cadence.utilization_pct, 0);
	return rc;
}

int analysis_workload(struct analysis *analysis, struct workload **workload, struct error *err)
{
	int rc = analysis_open_workload(analysis, workload, err);

	if (!rc)
		(*workload)->page_bytes = analysis->census.page_bytes;
	return rc;
}

int analysis_evaluation(struct analysis *analysis, struct workload **workload, struct error *err)
{
	int rc = evaluation_open(workload, &analysis->evaluation, analysis->scaling.speedup ?: 1,
				 err);

	if (!rc && *workload)
		(*workload)->group = analysis->accelerators.group;
	return rc;
}

void analysis_close(struct analysis *analysis)
{
	if (!analysis)
		return;
	blocks_free(&analysis->blocks);
	evaluation_free(&analysis->evaluation);
	recording_free(&analysis->recording);
	streams_free(&analysis->streams);
	traffic_free(&analysis->traffic);
	timing_free(&analysis->timing);
	log_free(&analysis->log);
	census_free(&analysis->census);
	spill_close(analysis->census.spill);
	if (!analysis->as_captured)
		trace_reader_close(analysis->reader);
	free(analysis);
}
