/* Writes an analysis as data, with what weakens it. */
#include "../scan/keep.h"
#include "../steps/source.h"
#include "base/arith.h"
#include "base/units.h"
#include "format/gaps.h"
#include "report.h"

static void findings_warn_of_file_systems(json_object *list, struct warnings *warnings)
{
	for (size_t i = 0; i < json_length(list); i++) {
		json_object *entry = json_object_array_get_idx(list, i);
		const char *type = json_get_text(entry, "type");
		const char *point = json_get_text(entry, "mount_point");

		if (type && point && !json_get_bool(entry, "block_layer") &&
		    !json_get_bool(entry, "in_memory"))
			warnings_add(warnings,
				     "the %s file system at %s is on no block device that can be "
				     "traced, so block I/O and queue depth leave it out",
				     type, point);
	}
}

/* At the fastest pace, a log's times count for nothing. */
static bool gap_spoils(const struct analysis *analysis, enum log_gap gap)
{
	return log_gap_kinds[gap].spoils &&
	       (gap != LOG_GAP_TIME_UNIT || analysis->streams.pace != PACE_MAX);
}

static bool analysis_has_gap(const struct analysis *analysis, enum log_gap gap)
{
	return log_gaps_read(trace_reader_header(analysis->reader)) >> gap & 1;
}

static void findings_warn_of_loaders(const struct analysis *analysis, bool for_replay,
				     struct warnings *warnings)
{
	const struct step_log *log = &analysis->log;

	warnings_append(warnings, &log->warnings);
	/* A replay gives these with its verdict, and its assumptions with its range. */
	for (size_t i = 0; i < log->not_valid.count && !for_replay; i++)
		warnings_add(warnings, "%s", log->not_valid.text[i]);
	for (size_t i = 0; i < log->assumptions.count && !for_replay; i++) {
		const struct assumption *assumed = &log->assumptions.list[i];

		warnings_add(warnings,
			     "the trace only shows that %s is %.0f to %.0f, so %.0f is assumed and "
			     "a replay gives a range; to narrow it, %s",
			     assumed->quantity, assumed->values[BOUND_LEAST],
			     assumed->values[BOUND_GREATEST], assumed->values[BOUND_USED],
			     assumed->remedy);
	}
	if (log->steps && log->ranks.items[0].shape.more_loaders)
		warnings_add(warnings,
			     "each step takes a batch from several loaders; the worker count is "
			     "the largest loader's, and the data set covers all of them");
}

static uint64_t recording_stray_bytes(const struct recording *recording)
{
	return recording->stray_read_bytes + recording->stray_written_bytes;
}

void findings_warn(const struct analysis *analysis, bool for_replay, struct warnings *warnings)
{
	const struct trace_status *status = trace_reader_status(analysis->reader);
	const struct recording *recording = &analysis->recording;

	if (!status->complete)
		warnings_add(warnings, "the trace is %s; only the part before that is used",
			     status->damage);
	if (status->lost_events)
		warnings_add(warnings,
			     "%s events (%.2g%%) were lost before they reached the trace, so I/O "
			     "is undercounted and steps "
			     "may be missing",
			     units_count((double)status->lost_events).text,
			     100.0 * (double)status->lost_events /
				     ((double)status->lost_events + (double)status->events));
	for (enum log_gap gap = 0; gap < LOG_GAPS; gap++)
		if (analysis_has_gap(analysis, gap) && !(for_replay && gap_spoils(analysis, gap)))
			warnings_add(warnings, "%s", log_gap_kinds[gap].sentence);
	findings_warn_of_file_systems(
		json_get(trace_reader_header(analysis->reader), "file_systems"), warnings);
	if (json_get_bool(trace_reader_header(analysis->reader), "merge.apart"))
		warnings_add(warnings,
			     "the trace was merged from hosts that were not seen to run together, "
			     "so waits between their ranks may be wrong");
	if (analysis->traffic.file.reads.untimed)
		warnings_add(warnings,
			     "%s cuFile reads have no durations, so latency leaves them out and "
			     "their waits count as CPU work; capture with --cuda-returns",
			     units_count((double)analysis->traffic.file.reads.untimed).text);
	if (analysis->mode.level == LEVEL_BLOCK)
		warnings_add(warnings, "at block level, a synthetic workload has no file system, "
				       "cache or metadata, and its readahead is an estimate; "
				       "replay on a folder to include those");
	approximations_warn(&analysis->generator.approximations, false, warnings);
	if (!for_replay)
		approximations_warn(&analysis->generator.approximations, true, warnings);
	findings_warn_of_loaders(analysis, for_replay, warnings);
	accelerators_warn(&analysis->accelerators, warnings);
	timing_warn(&analysis->timing, &analysis->census, warnings);
	if (!for_replay)
		timing_check_validity(&analysis->timing, &analysis->census, warnings);
	if (analysis->timing.grouped && !for_replay)
		warnings_add(warnings,
			     "the training loop takes several batches before it computes them, so "
			     "only the mean of the compute time per batch is meaningful");
	if (recording->repeats_first_epoch)
		warnings_add(warnings,
			     "the job reads through mmap, and after the first epoch its pages were "
			     "already mapped; later epochs are assumed to read as the first did");
	if (analysis->samples.rounded_up)
		warnings_add(warnings, "the job reads through mmap, and page faults read more than "
				       "one sample, so the sample size cannot be measured");
	/* A replay that needs the time and is not given it fails, and says so. */
	if (analysis->timing.compute_hidden && !for_replay)
		warnings_add(warnings,
			     "the compute time per step could only be bounded, not measured; give "
			     "--step-time, or capture the job on storage that keeps up with it");
	if (recording_stray_bytes(recording) > recording->batch_bytes / 10 + MIB)
		warnings_add(
			warnings,
			"%s of file I/O during the steps belongs to no batch or checkpoint, and a "
			"replay leaves it out",
			units_size((double)recording_stray_bytes(recording)).text);
}

static bool census_maps_data(const struct census *census)
{
	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		if (file->mapped && file->kept && !file->created && !file->in_memory &&
		    !file_is_code(file) && !roles_is_system(file))
			return true;
	}
	return false;
}

/* Reads that the capture could not see became think time, or are missing. */
static void findings_check_capture(const struct analysis *analysis, struct warnings *not_valid)
{
	json_object *header = trace_reader_header(analysis->reader);

	if (json_get_bool(header, "capture_end.threads_unseen"))
		warnings_add_coded(not_valid, "lost_events",
				   "some of the job's threads could not be traced; capture it "
				   "again, with more memory free");
	if (json_get_bool(header, "capture.faults_unseen") && census_maps_data(&analysis->census) &&
	    (analysis->streams.pace == PACE_CLOSED || analysis->streams.level == LEVEL_FILE))
		warnings_add_coded(not_valid, "mapped_pages",
				   "the job mapped files, and its kernel did not show page faults; "
				   "if those files are not its data set, name the data set with "
				   "--path; otherwise capture on x86-64");
}

void analysis_check_validity(const struct analysis *analysis, struct warnings *not_valid)
{
	const struct trace_status *status = trace_reader_status(analysis->reader);
	json_object *header = trace_reader_header(analysis->reader);

	blocks_check_validity(&analysis->blocks, not_valid);
	findings_check_capture(analysis, not_valid);
	approximations_warn(&analysis->generator.approximations, true, not_valid);
	if (analysis->traffic.file.reads.untimed)
		warnings_add_coded(not_valid, "no_durations",
				   "the job's cuFile reads were captured without their durations");
	/* A lost read becomes think time, which no drive can shorten or lengthen. */
	if (status->lost_events > status->events / 100)
		warnings_add_coded(
			not_valid, "lost_events",
			"over 1%% of the job's events were lost before they reached the trace");
	for (enum log_gap gap = 0; gap < LOG_GAPS; gap++)
		if (analysis_has_gap(analysis, gap) && gap_spoils(analysis, gap))
			warnings_add_coded(not_valid,
					   gap == LOG_GAP_TIME_UNIT ? "time_unit"
								    : "incomplete_log",
					   "%s", log_gap_kinds[gap].sentence);
	if (analysis->network.brings_most)
		warnings_add_coded(not_valid, "network_data",
				   "most of the job's data came over the network (%s, against %s "
				   "from files), which a replay does not read from the drive; "
				   "capture the job on a local copy of its data",
				   units_size((double)analysis->network.bytes).text,
				   units_size((double)analysis->recording.batch_bytes).text);
	if (analysis->streams.pace != PACE_CLOSED)
		return;
	warnings_append(not_valid, &analysis->log.not_valid);
	timing_check_validity(&analysis->timing, &analysis->census, not_valid);
	if (analysis->log.steps_merge &&
	    (analysis->timing.compute_given || analysis->scaling.step_ns))
		warnings_add_coded(
			not_valid, "ambiguous_steps",
			"a step of this trace may be several batches, so a compute time per batch "
			"does not apply; leave out --step-time, or " STEPS_REMEDY);
	if (analysis->streams.level == LEVEL_FILE && json_get(header, "import.has_durations") &&
	    !json_get_bool(header, "import.has_durations"))
		warnings_add_coded(not_valid, "no_durations",
				   "the imported log has no durations, so time spent waiting for "
				   "the drive is counted as CPU work");
	if (recording_stray_bytes(&analysis->recording) > analysis->recording.batch_bytes / 2 + MIB)
		warnings_add_coded(
			not_valid, "stray_io",
			"much of the job's I/O belongs to no batch, and was not replayed");
}

void analysis_write_state(const struct analysis *analysis, json_object *report)
{
	const struct trace_status *status = trace_reader_status(analysis->reader);

	json_set_count(report, "events", status->events);
	json_set_count(report, "lost_events", status->lost_events);
	json_set_bool(report, "complete", status->complete);
}

static void findings_write_workload(const struct analysis *analysis, json_object *workload)
{
	const struct step_log *log = &analysis->log;
	const struct logged_rank *rank = log->steps ? log->ranks.items : NULL;

	json_set_known(workload, "ranks", log->ranks.count);
	json_set(workload, "workers_per_rank",
		 rank && !log->loader_unseen ? json_object_new_uint64(rank->workers) : NULL);
	json_set_known(workload, "prefetch_batches", rank ? rank->prefetch : 0);
	json_set_known(workload, "batch_size", analysis->samples.batch_size);
	json_set_known(workload, "steps", log->steps + log->partial_steps);
	json_set_known(workload, "epochs", log->epochs + log->partial_epoch);
	json_set_text(workload, "step_source", log->source);
	json_set_known(workload, "dataset_files", analysis->data_files);
	json_set_known(workload, "dataset_bytes", analysis->data_bytes);
	json_set_bool(workload, "whole_epoch", coverage_is_whole(analysis));
}

void analysis_write(const struct analysis *analysis, json_object *report)
{
	analysis_write_state(analysis, report);
	json_set_number(report, "duration_s",
			(double)(analysis->census.last_ns - analysis->census.first_ns) / 1e9);
	json_set_text(report, "accelerator_type", analysis_accelerator(analysis));
	findings_write_workload(analysis, json_set_object(report, "workload"));
	json_set_distribution(report, "sample_bytes", &analysis->samples.bytes, 1);
	json_set_distribution(report, "step_bytes", &analysis->samples.batch_bytes, 1);
	cadence_write(&analysis->cadence, &analysis->timing, report);
	traffic_write(&analysis->traffic, &analysis->census, report);
	json_set(json_set_object(report, "network_io"), "read_bytes",
		 analysis->log.steps ? json_object_new_uint64(analysis->network.bytes) : NULL);
	demand_write(analysis, report);
	diagnosis_write(analysis, json_get_number(report, "utilization_pct"),
			json_set_object(report, "diagnosis"));
	if (analysis->generated)
		synthetic_describe(&analysis->generator, analysis->data_bytes, report);
	scaling_write(analysis->generated ? &(struct scaling){ 0 } : &analysis->scaling, report);
	accelerators_write(&analysis->accelerators, report);
	json_set(report, "generator",
		 json_object_get(
			 json_get(trace_reader_header(analysis->reader), "workload.generator")));
}

void analysis_write_rules(const struct analysis *analysis, json_object *result)
{
	json_set(result, "mlperf_version", NULL);
	json_set(result, "rules", NULL);
	if (analysis->generated)
		synthetic_write_rules(&analysis->generator, result);
	if (analysis->generated && *analysis->generator.name)
		json_set_text(result, "workload_name", analysis->generator.name);
}
