/* Imports the binary records that blktrace saves, of versions 7 and 8 and in either byte order. */
#include <byteswap.h>
#include <linux/blktrace_api.h>

#include "base/clock.h"
#include "base/sysfs.h"
#include "base/units.h"
#include "stages.h"

#define BLK_NAME_BYTES 16
#define BLK_CGROUP_FLAG 0x100
#define BLK_CGROUP_BYTES 8
#define BLK_MINOR_BITS 20

/* Where the fields lie that the versions place differently. */
static const struct blk_layout {
	uint8_t version, size, pid, action, action_bytes, device;
} blk_layouts[] = { { 7, 48, 32, 28, 4, 36 }, { 8, 64, 28, 32, 8, 40 } };

#define BLK_LONGEST_BYTES 64

struct blk_record {
	uint64_t ns, sector, action;
	uint32_t sequence, bytes, pid, device, cpu;
	uint16_t status, payload_bytes;
};

struct blk_log {
	struct stages stages;
	struct map drives; /* by device: its id plus one */
	uint64_t missing;  /* records, by their numbers */
	int64_t last_ns;
	bool begun;
};

static uint64_t blk_field(const char *at, size_t size, bool swapped)
{
	uint16_t half;
	uint32_t word;
	uint64_t wide;

	if (size == sizeof(half)) {
		memcpy(&half, at, sizeof(half));
		return swapped ? bswap_16(half) : half;
	}
	if (size == sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		return swapped ? bswap_32(word) : word;
	}
	memcpy(&wide, at, sizeof(wide));
	return swapped ? bswap_64(wide) : wide;
}

/* The version that the magic number gives, or -1 without one. */
static int blk_version(const char *bytes, size_t count, bool *swapped)
{
	for (int order = 0; order < 2 && count >= 4; order++) {
		uint32_t magic = blk_field(bytes, 4, order);

		*swapped = order;
		if ((magic & ~0xffU) == BLK_IO_TRACE_MAGIC)
			return (int)(magic & 0xff);
	}
	return -1;
}

static bool blk_recognizes(const char *bytes, size_t count)
{
	bool swapped;
	int version = blk_version(bytes, count, &swapped);

	return version >= 0 && version < ' ' && memchr(bytes, '\0', count);
}

static struct blk_record blk_decode(const char *at, const struct blk_layout *layout, bool swapped)
{
	return (struct blk_record){
		.sequence = blk_field(at + 4, 4, swapped),
		.ns = blk_field(at + 8, 8, swapped),
		.sector = blk_field(at + 16, 8, swapped),
		.bytes = blk_field(at + 24, 4, swapped),
		.pid = blk_field(at + layout->pid, 4, swapped),
		.action = blk_field(at + layout->action, layout->action_bytes, swapped),
		.device = blk_field(at + layout->device, 4, swapped),
		.cpu = blk_field(at + layout->device + 4, 4, swapped),
		.status = blk_field(at + layout->device + 8, 2, swapped),
		.payload_bytes = blk_field(at + layout->device + 10, 2, swapped),
	};
}

static int blk_count_missing(struct input *input, const struct blk_record *record,
			     struct error *err)
{
	struct blk_log *log = input->state;
	struct cpu_stream *stream;
	int rc = stages_stream(input, record->device, record->cpu, &stream, err);
	int32_t step;

	if (rc)
		return rc;
	step = stream->begun ? (int32_t)(record->sequence - stream->sequence) : 1;
	log->missing += max(step, 1) - 1;
	log->stages.repeated += step <= 0;
	*stream = (struct cpu_stream){ record->sequence, .begun = true };
	return 0;
}

static int blk_drive(struct input *input, uint32_t device, struct error *err)
{
	struct blk_log *log = input->state;
	uint64_t *known = map_put(&log->drives, device);
	uint64_t major = device >> BLK_MINOR_BITS, minor = device & ((1U << BLK_MINOR_BITS) - 1);
	char name[32];
	int id;

	if (!known || *known)
		return known ? (int)*known - 1 : fail_memory(err);
	snprintf(name, sizeof(name), "%lu,%lu", major, minor);
	id = input_drive(input, word_of(name), major << 32 | minor, err);
	*known = max(id, 0) + 1;
	return id;
}

/* Leaves the kind 0 for what moves no sectors and flushes nothing, such as a SCSI command. */
static void blk_classify(const struct blk_record *record, struct event *request)
{
	uint64_t traits = record->action >> BLK_TC_SHIFT;

	if (traits & BLK_TC_PC)
		return;
	if (!record->bytes) {
		request->kind = traits & BLK_TC_FLUSH ? EVENT_BLOCK_FLUSH : 0;
		return;
	}
	request->kind = traits & BLK_TC_DISCARD ? EVENT_BLOCK_TRIM
			: traits & BLK_TC_WRITE ? EVENT_BLOCK_WRITE
						: EVENT_BLOCK_READ;
	request->flags = (traits & BLK_TC_AHEAD ? BLOCK_READAHEAD : 0) |
			 (traits & BLK_TC_META ? BLOCK_METADATA : 0) |
			 (traits & BLK_TC_SYNC ? BLOCK_SYNC : 0) |
			 (traits & BLK_TC_FUA ? BLOCK_FUA : 0) |
			 (traits & BLK_TC_FLUSH ? BLOCK_PREFLUSH : 0);
}

static int blk_keep(struct input *input, const struct blk_record *record, struct error *err)
{
	static const char actions[256] = {
		[__BLK_TA_QUEUE] = 'Q',
		[__BLK_TA_ISSUE] = 'D',
		[__BLK_TA_REQUEUE] = 'R',
		[__BLK_TA_COMPLETE] = 'C',
	};
	struct block_record stage = { .pid = record->pid,
				      .status = record->status,
				      .action = actions[record->action & 0xff] };
	uint64_t sector = record->bytes ? min(record->sector, TRACE_MAX_BYTES / 256) : 0;
	struct event event = { 0 };
	int rc;

	blk_classify(record, &event);
	if (!stage.action || !event.kind)
		return 0;
	rc = blk_drive(input, record->device, err);
	if (rc <= 0)
		return rc;
	event.object = rc;
	return input_set_range(input, &event, sector * SYSFS_SECTOR_BYTES, record->bytes, 1, err)
		       ?: stages_add(input, stage, &event, (int64_t)record->ns, err);
}

static int blk_event(struct input *input, const struct blk_record *record, struct error *err)
{
	struct blk_log *log = input->state;
	int64_t ns = (int64_t)min(record->ns, (uint64_t)INT64_MAX);
	int64_t first_ns = log->begun ? min(log->stages.origin_ns, ns) : ns;

	if (ns > STAGES_MAX_NS || max(log->last_ns, ns) - first_ns > TRACE_MAX_NS)
		return input_out_of_range(input, "the time", TRACE_MAX_NS / NS_PER_S, " seconds",
					  err);
	log->stages.origin_ns = first_ns;
	log->last_ns = max(log->last_ns, ns);
	log->begun = true;
	return blk_count_missing(input, record, err) ?: blk_keep(input, record, err);
}

static bool blk_begins_record(const char *at, int count)
{
	bool swapped;
	int version = blk_version(at, count, &swapped);

	return version == blk_layouts[0].version || version == blk_layouts[1].version;
}

/* Goes on to the next record or the end. Gives 1 if there was anything but zeroes on the way. */
static int blk_pass_over(struct input *input, struct error *err)
{
	bool damaged = false;
	const char *at;
	int count;

	while ((count = unpack_view(input->bytes, sizeof(uint32_t), &at, err)) > 0) {
		int most = max(count - (int)sizeof(uint32_t) + 1, 1), passed = 0;

		while (passed < most && !blk_begins_record(at + passed, count - passed))
			damaged |= at[passed++];
		unpack_advance(input->bytes, passed);
		if (passed < most)
			break;
	}
	return count < 0 ? count : damaged;
}

/* blktrace grows its files ahead of its records, and does not always cut them back. */
static int blk_other_bytes(struct input *input, int version, struct error *err)
{
	int rc = blk_pass_over(input, err);

	if (rc <= 0)
		return rc ?: 1;
	if (version >= 0)
		return input_refuse(input, err, "the record is of version %d; 7 and 8 are known",
				    version);
	return input_refuse(input, err,
			    "this record does not begin with blktrace's magic number; the "
			    "file is damaged, or of another format");
}

static int blk_record(struct input *input, struct error *err)
{
	const struct blk_layout *layout = blk_layouts;
	struct blk_record record;
	const char *at;
	bool swapped = false;
	int count = unpack_view(input->bytes, BLK_LONGEST_BYTES + BLK_CGROUP_BYTES + BLK_NAME_BYTES,
				&at, err);
	int version, rc = 0;

	if (count <= 0)
		return count;
	input->line.number++;
	version = blk_version(at, count, &swapped);
	layout += version == layout[1].version;
	if (!*at || (count >= 4 && version != layout->version))
		return blk_other_bytes(input, version, err);
	if (count >= layout->size) {
		struct word name;

		record = blk_decode(at, layout, swapped);
		name.end = at + min(count, layout->size + record.payload_bytes);
		name.start = at + min(count, layout->size + (record.action & BLK_CGROUP_FLAG
								     ? BLK_CGROUP_BYTES
								     : 0));
		/* The codes of notes overlap those of events. */
		if (!(record.action & BLK_TC_ACT(BLK_TC_NOTIFY)))
			rc = blk_event(input, &record, err);
		else if ((record.action & 0xff) == __BLK_TN_PROCESS && name.start < name.end)
			rc = stages_name(input, record.pid, name, err);
		if (!rc || rc == -EBADMSG) {
			int skipped =
				unpack_skip(input->bytes, layout->size + record.payload_bytes, err);

			rc = skipped < 0 ? skipped : rc ?: skipped;
		}
	}
	if (!rc)
		input_skip(input);
	return rc;
}

static int blk_finish(struct input *input, struct error *err)
{
	const struct blk_log *log = input->state;
	int rc = stages_finish(input, err);

	import_lose(input->import, log->missing);
	if (!rc && log->missing)
		warnings_add(
			input->import->warnings,
			"%s of blktrace's records are missing, by their sequence numbers; were "
			"the files filtered or damaged?",
			units_count((double)log->missing).text);
	return rc;
}

static void blk_release(void *state)
{
	struct blk_log *log = state;

	stages_release(&log->stages);
	map_free(&log->drives);
}

const struct importer importer_blktrace = {
	.name = "blktrace",
	.summary = "blktrace's binary files, one a CPU",
	.state_bytes = sizeof(struct blk_log),
	.finish = blk_finish,
	.release = blk_release,
	.pooled = true,
	.recognizes_start = blk_recognizes,
	.record = blk_record,
};
