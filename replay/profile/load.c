/* Generates the requests of a steady load. */
#include "load.h"

#include "base/arith.h"

/* No drive takes less for a request, however many it has. */
#define LEAST_REQUEST_NS 100
#define WRITTEN_SHARE 4

enum {
	FILE_READ,
	FILE_WRITTEN
};
enum {
	STATE_LANE,
	STATE_OPS
};

static const struct steady_load *load_of(const struct workload *workload)
{
	return (const struct steady_load *)workload;
}

static uint64_t load_file_bytes(const struct steady_load *load, uint32_t file)
{
	return round_up(load->size_bytes / (file == FILE_WRITTEN ? WRITTEN_SHARE : 1),
			LOAD_LARGEST_BYTES);
}

static void load_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	*file = (struct workload_file){
		.size_bytes = load_file_bytes(load_of(workload), index),
		.role = ROLE_DATA,
		.type = workload->level == LEVEL_BLOCK ? FILE_DEVICE : FILE_REGULAR,
		.existed = true,
		.written = index == FILE_WRITTEN,
	};
}

static uint32_t load_lanes(const struct workload *workload)
{
	return load_of(workload)->shape.readers + load_of(workload)->shape.writers;
}

static void load_rank(const struct workload *workload, uint32_t index, struct workload_rank *rank)
{
	(void)index;
	*rank = (struct workload_rank){ LOADER_SHARED, load_lanes(workload), load_lanes(workload),
					.lead = 1 };
}

static int load_step(const struct workload *workload, uint32_t rank, uint64_t index,
		     struct step *step)
{
	(void)rank;
	(void)index;
	*step = (struct step){ .parts = load_lanes(workload), .starts_epoch = true };
	return 0;
}

static int load_open(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		     struct cursor *cursor)
{
	(void)rank;
	(void)step;
	cursor->tail_ns = 0;
	cursor->state[STATE_LANE] = part;
	cursor->state[STATE_OPS] = part < load_lanes(workload) ? load_of(workload)->lane_ops : 0;
	return 0;
}

static int load_fill(const struct workload *workload, struct cursor *cursor)
{
	const struct steady_load *load = load_of(workload);
	uint64_t lane = cursor->state[STATE_LANE], bytes = load->shape.bytes;
	bool writes = lane >= load->shape.readers, blocks = workload->level == LEVEL_BLOCK;
	uint32_t file = writes ? FILE_WRITTEN : FILE_READ;
	uint64_t places = (load->span_bytes ?: load_file_bytes(load, file)) / bytes;

	for (; cursor->count < CURSOR_OPS && cursor->state[STATE_OPS]; cursor->state[STATE_OPS]--) {
		uint64_t done = load->lane_ops - cursor->state[STATE_OPS];
		uint64_t place = writes || load->span_bytes ? mix64(lane) % places + done
							    : mix64(mix64(lane) + done);

		cursor->ops[cursor->count++] = (struct op){
			.offset = place % places * bytes,
			.length = bytes,
			.moved_bytes = bytes,
			.file = file,
			.kind = writes	 ? blocks ? EVENT_BLOCK_WRITE : EVENT_WRITE
				: blocks ? EVENT_BLOCK_READ
					 : EVENT_READ,
		};
	}
	return 0;
}

static const struct workload_source load_source = {
	.file = load_file,
	.rank = load_rank,
	.step = load_step,
	.open = load_open,
	.fill = load_fill,
};

struct steady_load steady_load_make(struct load_shape shape, uint64_t size_bytes, bool writes,
				    enum level level, int64_t ns)
{
	return (struct steady_load){
		{ .source = &load_source,
		  .pace = PACE_MAX,
		  .level = level,
		  .ranks = 1,
		  .files = 1 + writes,
		  .steps = 1,
		  .largest_op_bytes = LOAD_LARGEST_BYTES,
		  .most_in_flight = 1,
		  .cold_bytes = shape.readers ? size_bytes : 0,
		  .fingerprint = mix64(size_bytes + writes) },
		shape,
		size_bytes,
		divide_up(ns / LEAST_REQUEST_NS, shape.readers + shape.writers),
		.writes = writes,
	};
}
