/* Counts a trace's I/O. */
#include "traffic.h"

int traffic_start(struct traffic *traffic, const struct census *census, struct error *err)
{
	size_t drives = census->drives.count;
	AUTO_FREE double *data_bytes = calloc(drives, sizeof(*data_bytes));
	double all_bytes = 0;
	bool any = false;

	traffic->in_depth = calloc(drives, sizeof(*traffic->in_depth));
	if (!traffic->in_depth || !data_bytes)
		return fail_memory(err);
	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		if (file->role == ROLE_DATA) {
			data_bytes[census_group(census, file->drive)] += (double)file->read_bytes;
			all_bytes += (double)file->read_bytes;
		}
	}
	/* Depth is that of the data set's drives: a few imports from another would stretch its
	 * time. */
	for (size_t id = 1; id < drives; id++) {
		traffic->in_depth[id] = census->drives.items[id].requests &&
					data_bytes[census_group(census, id)] > all_bytes / 100;
		any |= traffic->in_depth[id];
	}
	for (size_t id = 1; id < drives && !any; id++)
		traffic->in_depth[id] = true;
	return 0;
}

static void layer_add(struct layer *layer, const struct event *event, bool reads, bool writes)
{
	if (event->result < 0)
		return;
	layer->read_ops += reads;
	layer->read_bytes += reads ? event_moved_bytes(event) : 0;
	layer->write_ops += writes;
	layer->write_bytes += writes ? event_moved_bytes(event) : 0;
}

int traffic_add(struct traffic *traffic, const struct census *census,
		const struct trace_frame *frame, struct error *err)
{
	for (size_t i = 0; i < frame->event_count; i++) {
		const struct event *event = &frame->events[i];

		if (event_is_file(event) && census->files.items[event->object].kept) {
			layer_add(&traffic->file, event, event_reads_file(event),
				  event->kind == EVENT_WRITE);
		} else if (event_is_block(event) && census->drives.items[event->object].kept) {
			layer_add(&traffic->block, event, event->kind == EVENT_BLOCK_READ,
				  event->kind == EVENT_BLOCK_WRITE);
			if (traffic->in_depth[event->object] &&
			    !depth_add(&traffic->depth, event->start_ns, event_end_ns(event)))
				return fail_memory(err);
		}
	}
	if (!depth_sweep(&traffic->depth, frame->watermark_ns - census->longest_request_ns))
		return fail_memory(err);
	return 0;
}

int traffic_finish(struct traffic *traffic, struct error *err)
{
	return depth_sweep(&traffic->depth, INT64_MAX) ? 0 : fail_memory(err);
}

static void layer_write(const struct layer *layer, json_object *object)
{
	json_set_count(object, "read_ops", layer->read_ops);
	json_set_count(object, "read_bytes", layer->read_bytes);
	json_set_count(object, "write_ops", layer->write_ops);
	json_set_count(object, "write_bytes", layer->write_bytes);
}

void traffic_write(const struct traffic *traffic, json_object *report)
{
	json_object *depth;

	layer_write(&traffic->file, json_set_object(report, "file_io"));
	layer_write(&traffic->block, json_set_object(report, "block_io"));
	depth = json_set_distribution(report, "queue_depth", &traffic->depth.histogram, 1);
	json_set_number(depth, "littles_law", depth_littles_law(&traffic->depth));
}

void traffic_free(struct traffic *traffic)
{
	depth_free(&traffic->depth);
	free(traffic->in_depth);
}
