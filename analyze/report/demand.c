/* What the job asks of its storage: its use of the cache, its working set, and its rates. */
#include <math.h>

#include "base/arith.h"
#include "report.h"

/* Pages round a small file up, and a large footprint is an estimate; its reads bound both. */
static uint64_t demand_touched_bytes(const struct analysis *analysis)
{
	const struct traffic *traffic = &analysis->traffic;
	uint64_t most_bytes = traffic->has_files ? 0 : traffic->block.reads.bytes;

	for (size_t id = 1; id < analysis->census.files.count; id++) {
		const struct file_facts *file = &analysis->census.files.items[id];

		if (traffic->has_steps ? file->sampled : file->role == ROLE_DATA)
			most_bytes +=
				min(file->read_bytes, max(file->size_bytes, file->extent_bytes));
	}
	return min(footprint_bytes(&traffic->data.touched), most_bytes);
}

/* The grades of NVIDIA's DGX SuperPOD guide: how much of the data set the cache can hold. */
static const char *demand_grade(double bytes, double memory_bytes, bool bypasses_cache)
{
	if (bypasses_cache && bytes)
		return "best";
	if (!bytes || isnan(memory_bytes))
		return NULL;
	return bytes <= memory_bytes ? "good" : bytes < 2 * memory_bytes ? "better" : "best";
}

static void demand_write_working_set(const struct analysis *analysis, uint64_t touched_bytes,
				     json_object *object)
{
	json_object *host = json_get(trace_reader_header(analysis->reader), "host");
	const struct data_traffic *data = &analysis->traffic.data;
	double host_bytes = json_get_number(host, "memory_bytes");
	double limit_bytes = json_get_number(host, "memory_limit_bytes");
	double memory_bytes = fmin(host_bytes, limit_bytes);
	bool whole = coverage_is_whole(analysis),
	     direct = data->direct_bytes > data->file_bytes / 2;
	/* A job that goes on may draw on all the rest of the files that it began. */
	uint64_t bytes = whole ? touched_bytes : max(touched_bytes, analysis->data_bytes);

	json_set_known(object, "bytes", bytes);
	json_set_bool(object, "lower_bound", !whole);
	json_set_number(object, "memory_bytes", memory_bytes);
	json_set_text(object, "memory_source",
		      isnan(memory_bytes)	    ? NULL
		      : memory_bytes == limit_bytes ? "job_limit"
						    : "host");
	json_set_bool(object, "bypasses_cache", direct);
	json_set_text(object, "storage_class", demand_grade((double)bytes, memory_bytes, direct));
}

static void demand_write_needs(const struct analysis *analysis, json_object *report)
{
	const struct data_traffic *data = &analysis->traffic.data;
	json_object *needs = json_set_object(report, "accelerator_needs");
	double steps = (double)analysis->samples.batch_bytes.weight;
	/* Of all the accelerators that a rank's batch keeps busy. */
	double compute_s = json_get_number(report, "step_compute_s.mean") *
			   group_ratio(analysis->accelerators.group);
	double amplification = data_traffic_amplification(data);
	/* A batch's bytes count a byte read twice once, as a drive behind a cache would. */
	double bytes_per_s = json_get_number(report, "step_bytes.mean") / compute_s;
	double request_bytes = (double)data->drive_bytes / (double)data->drive_ops;

	if (!bytes_per_s)
		bytes_per_s = compute_s = NAN;
	json_set_number(needs, "read_bytes_per_s", bytes_per_s);
	json_set_number(needs, "file_reads_per_s", (double)data->file_ops / steps / compute_s);
	/* A few stray misses say nothing of the requests that a cold cache would send. */
	json_set_number(needs, "block_reads_per_s",
			amplification >= 0.1 ? bytes_per_s * fmax(amplification, 1) / request_bytes
					     : NAN);
}

void demand_write(const struct analysis *analysis, json_object *report)
{
	double amplification = data_traffic_amplification(&analysis->traffic.data);
	uint64_t touched_bytes = demand_touched_bytes(analysis);

	json_set_number(report, "cache_hit_pct", amplification > 1 ? 0 : 100 * (1 - amplification));
	json_set_number(report, "read_amplification", amplification);
	json_set_count(report, "touched_bytes", touched_bytes);
	demand_write_working_set(analysis, touched_bytes, json_set_object(report, "working_set"));
	demand_write_needs(analysis, report);
}

void analysis_write_captured(const struct analysis *analysis, json_object *captured)
{
	const struct data_traffic *data = &analysis->traffic.data;
	double amplification = data_traffic_amplification(data);
	bool counted = data->drive_ops || !isnan(amplification);

	json_set_number(captured, "utilization_pct", analysis->cadence.utilization_pct);
	json_set_known(captured, "steps", analysis->log.steps);
	json_set(captured, "device_read_bytes",
		 counted ? json_object_new_uint64(data->drive_bytes) : NULL);
	json_set(captured, "device_read_ops",
		 counted ? json_object_new_uint64(data->drive_ops) : NULL);
	json_set_number(captured, "cache_hit_pct",
			amplification > 1 ? 0 : 100 * (1 - amplification));
}
