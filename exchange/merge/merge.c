/* Takes the inputs of a merge through its stages: analysis, checks, alignment and weaving. */
#include <math.h>
#include <strings.h>

#include "analyze/analysis.h"
#include "base/arith.h"
#include "base/units.h"
#include "exchange/copy.h"
#include "part.h"

static void parts_free(struct parts *parts)
{
	for (size_t i = 0; i < parts->count; i++) {
		trace_reader_close(parts->items[i].reader);
		vector_free(&parts->items[i].ends.ns);
	}
	free(parts->items);
}

static bool part_read_steps(struct merge_input *part, const struct analysis *analysis)
{
	struct step_position position = { 0 };
	struct captured_step step;

	while (analysis_next_step(analysis, &position, &step)) {
		part->ranks = step.rank + 1;
		if (!step.rank && step.index < STEP_ENDS_MOST &&
		    !vector_push(&part->ends.ns, step.end_unseen ? STEP_END_UNSEEN : step.ended_ns))
			return false;
	}
	part->period_ns = step_ends_period_ns(&part->ends);
	return part->period_ns >= 0;
}

/* One analysis at a time is in memory. Its warnings will be the merged trace's own. */
static int part_open(struct merge_input *part, const struct merge_job *job, struct error *err)
{
	struct analysis_options options = { .progress = job->progress };
	AUTO(analysis_cleanup) struct analysis *analysis = NULL;
	struct warnings ignored = { 0 };
	int rc = analysis_open(&analysis, part->path, &options, &ignored, err);
	double hosts;

	if (rc)
		return rc;
	part->status = *analysis_status(analysis);
	part->duration_ns = analysis_end_ns(analysis);
	part->cores = analysis_cores(analysis);
	part->probed = analysis_shows_framework(analysis);
	part->header = analysis_header(analysis);
	if (json_get(part->header, "workload.clone") ||
	    json_get(part->header, "workload.generator"))
		return fail(err, EINVAL,
			    "%s is a scaled or synthetic trace, not a capture; merge the captures, "
			    "and scale the result",
			    part->path);
	if (!part_read_steps(part, analysis))
		return fail_memory(err);
	part->started_unix_ns =
		max(json_object_get_int64(json_get(part->header, "started_unix_ns")), 0L);
	hosts = json_get_number(part->header, "merge.hosts");
	part->hosts = hosts >= 1 ? (uint32_t)fmin(hosts, MERGE_MAX_HOSTS) : 1;
	return analysis_take_reader(analysis, &part->reader, err);
}

/* Whether both have the key, with the same value. */
static bool parts_agree(const struct merge_input *one, const struct merge_input *other,
			const char *key)
{
	json_object *value = json_get(one->header, key);

	return value && json_object_equal(value, json_get(other->header, key));
}

static int parts_check_pair(const struct merge_input *earlier, const struct merge_input *part,
			    struct error *err)
{
	const char *theirs = json_get_text(earlier->header, "accelerator");
	const char *ours = json_get_text(part->header, "accelerator");

	if (earlier->started_unix_ns == part->started_unix_ns &&
	    earlier->duration_ns == part->duration_ns &&
	    earlier->status.events == part->status.events &&
	    json_object_equal(earlier->header, part->header))
		return fail(err, EINVAL,
			    "%s and %s are the same trace; name each host's once, or use "
			    "traintrace scale for more ranks",
			    earlier->path, part->path);
	if (theirs && ours && strcasecmp(theirs, ours) != 0)
		return fail(err, EINVAL,
			    "%s was captured on %s and %s on %s, but a trace has one type of "
			    "accelerator; replay them apart",
			    earlier->path, theirs, part->path, ours);
	return 0;
}

/* Ranks that were captured one by one on a machine share its drives and files. */
static int parts_number_hosts(struct parts *parts, struct error *err)
{
	uint32_t hosts = 0;

	for (struct merge_input *part = parts->items; part < parts->items + parts->count; part++) {
		part->first_host = part->first_channel_host = hosts;
		hosts += part->hosts;
		if (hosts > MERGE_MAX_HOSTS)
			return fail(err, E2BIG, "the inputs have more than %s hosts, the limit",
				    units_count(MERGE_MAX_HOSTS).text);
		for (struct merge_input *earlier = parts->items; earlier < part; earlier++) {
			int rc = parts_check_pair(earlier, part, err);

			if (rc)
				return rc;
			if (!parts_agree(earlier, part, "host.name") ||
			    !parts_agree(earlier, part, "host.memory_bytes"))
				continue;
			part->first_host = earlier->first_host;
			part->repeats_host = part->shares_machine = earlier->shares_machine = true;
		}
	}
	return 0;
}

/* Adds the totals, and gives whether all inputs were whole. */
static bool parts_sum_up(const struct parts *parts, json_object *report, struct warnings *warnings)
{
	uint64_t events = 0, lost = 0, ranks = 0, hosts = 0;
	bool complete = true;

	parts_describe(parts, report);
	for (size_t i = 0; i < parts->count; i++) {
		const struct merge_input *part = &parts->items[i];

		json_set_text(json_object_array_get_idx(json_get(report, "inputs"), i), "trace",
			      part->path);
		events += part->status.events;
		lost = min(lost + part->status.lost_events, TRACE_MAX_LOST);
		ranks += part->ranks;
		hosts += part->repeats_host ? 0 : part->hosts;
		complete &= part->status.complete;
		if (!part->status.complete)
			warnings_add(warnings, "%s is incomplete, and so is the merged trace: %s",
				     part->path, part->status.damage);
		if (part->status.lost_events)
			warnings_add(warnings, "%s lost %s events at capture", part->path,
				     units_count((double)part->status.lost_events).text);
	}
	json_set_count(report, "hosts", hosts);
	json_set_count(report, "ranks", ranks);
	json_set_count(report, "events", events);
	json_set_count(report, "lost_events", lost);
	json_set_bool(report, "complete", complete);
	json_set_count(report, "shared_files", parts->shared_files);
	return complete;
}

int merge_run(const struct merge_job *job, json_object *report, struct warnings *warnings,
	      struct error *err)
{
	AUTO(parts_free)
	struct parts parts = { job, calloc(job->path_count, sizeof(struct merge_input)) };
	AUTO(trace_writer_cleanup) struct trace_writer *writer = NULL;
	AUTO_JSON json_object *header = NULL;
	AUTO_FD int fd = job->fd;
	int rc = parts.items ? 0 : fail_memory(err);

	for (; !rc && parts.count < job->path_count; parts.count++) {
		parts.items[parts.count].path = job->paths[parts.count];
		rc = part_open(&parts.items[parts.count], job, err);
		parts.unprobed |=
			parts.items[parts.count].ranks && !parts.items[parts.count].probed;
	}
	if (!rc)
		rc = parts_number_hosts(&parts, err) ?: parts_align(&parts, warnings, err);
	if (rc)
		return rc;
	header = parts_header(&parts);
	rc = trace_writer_open(&writer, take_fd(&fd), job->out_name, header, err);
	if (!rc)
		rc = parts_interleave(&parts, writer, err);
	return rc ?: copy_finish(writer, parts_sum_up(&parts, report, warnings), err);
}
