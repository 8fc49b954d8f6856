/* Imports the binary records that blktrace saves, of versions 7 and 8 and in either byte order. */
#include <byteswap.h>
#include <linux/blktrace_api.h>

#include "backlog.h"
#include "base/clock.h"
#include "base/sysfs.h"
#include "base/units.h"
#include "requests.h"

#define BLK_NAME_BYTES 16
#define BLK_CGROUP_FLAG 0x100
#define BLK_CGROUP_BYTES 8
#define BLK_MINOR_BITS 20
#define BLK_MAX_STREAMS (1U << 20) /* pairs of a device and a CPU */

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

struct blk_name {
	char text[BLK_NAME_BYTES + 1];
};

struct blk_log {
	struct requests requests;
	struct backlog backlog;
	struct map drives;    /* by device: its id plus one */
	struct map name_of;   /* by pid: its place in `names` plus one */
	struct map sequences; /* by device and CPU: the last number */
	VECTOR(struct blk_name) names;
	uint64_t missing, repeated; /* records, by their numbers */
	int64_t first_ns, last_ns;
	bool begun;
	bool issues[IMPORT_MAX_DRIVES + 1];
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

static int blk_note_name(struct input *input, uint32_t pid, struct word name, struct error *err)
{
	struct blk_log *log = input->state;
	uint64_t *place = map_put(&log->name_of, pid);

	if (!place || !vector_cover(&log->names, log->name_of.count))
		return fail_memory(err);
	if (log->names.count > IMPORT_MAX_THREADS)
		return input_over_limit(input, "the count of threads", IMPORT_MAX_THREADS, "", err);
	*place = *place ?: log->names.count;
	snprintf(log->names.items[*place - 1].text, sizeof(struct blk_name), "%.*s",
		 WORD_SHOWN(name));
	return 0;
}

/* Each CPU numbers its records of each device. */
static int blk_count_missing(struct input *input, const struct blk_record *record,
			     struct error *err)
{
	struct blk_log *log = input->state;
	uint64_t *last = map_put(&log->sequences, (uint64_t)record->device << 32 | record->cpu);
	int32_t step;

	if (!last)
		return fail_memory(err);
	if (log->sequences.count > BLK_MAX_STREAMS)
		return input_over_limit(input, "the count of devices times CPUs", BLK_MAX_STREAMS,
					"", err);
	step = (int32_t)(record->sequence - *last);
	if (*last && step > 0)
		log->missing += step - 1;
	log->repeated += *last && step <= 0;
	*last = record->sequence;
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
static void blk_classify(const struct blk_record *record, struct block_record *request)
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
	struct block_record request = { .pid = record->pid,
					.status = record->status,
					.action = actions[record->action & 0xff] };
	struct blk_log *log = input->state;
	struct event range = { 0 };
	int rc;

	blk_classify(record, &request);
	if (!request.action || !request.kind)
		return 0;
	rc = blk_drive(input, record->device, err);
	if (rc <= 0 || (request.action == 'Q' && log->issues[rc]))
		return min(rc, 0);
	log->issues[rc] |= request.action == 'D';
	request.drive = rc;
	range.kind = request.kind;
	rc = input_set_range(
		input, &range,
		record->bytes ? min(record->sector, TRACE_MAX_BYTES) * SYSFS_SECTOR_BYTES : 0,
		record->bytes, 1, err);
	request.offset = range.offset;
	request.length = range.length;
	/* On a coarse clock, a completion must not come before its issue on another CPU. */
	request.key = (int64_t)(2 * record->ns + (request.action == 'C'));
	return rc ?: backlog_add(&log->backlog, &request, err);
}

static int blk_event(struct input *input, const struct blk_record *record, struct error *err)
{
	struct blk_log *log = input->state;
	int64_t ns = (int64_t)min(record->ns, (uint64_t)INT64_MAX);

	log->first_ns = log->begun ? min(log->first_ns, ns) : ns;
	log->last_ns = max(log->last_ns, ns);
	log->begun = true;
	if (ns > INT64_MAX / 2 || log->last_ns - log->first_ns > TRACE_MAX_NS)
		return input_over_limit(input, "the time", TRACE_MAX_NS / NS_PER_S, " seconds",
					err);
	return blk_count_missing(input, record, err) ?: blk_keep(input, record, err);
}

static int blk_record(struct input *input, struct error *err)
{
	const struct blk_layout *layout = blk_layouts;
	struct blk_record record;
	const char *at;
	bool swapped;
	int count = unpack_view(input->bytes, BLK_LONGEST_BYTES + BLK_CGROUP_BYTES + BLK_NAME_BYTES,
				&at, err);
	int version, rc = 0;

	if (count <= 0)
		return count;
	input->line.number++;
	version = blk_version(at, count, &swapped);
	layout += version == layout[1].version;
	if (version < 0 && count >= 4)
		return input_refuse(input, err,
				    "this record does not begin with blktrace's magic number; the "
				    "file is damaged, or of another format");
	if (version >= 0 && version != layout->version)
		return input_refuse(input, err, "the record is of version %d; 7 and 8 are known",
				    version);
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
			rc = blk_note_name(input, record.pid, name, err);
		rc = rc ?: unpack_skip(input->bytes, layout->size + record.payload_bytes, err);
	}
	if (!rc)
		input_skip(input);
	return rc;
}

static int blk_replay(struct input *input, const struct block_record *request, struct error *err)
{
	struct blk_log *log = input->state;
	const uint64_t *place = map_find(&log->name_of, request->pid);
	struct event event = block_record_event(request);

	input->now_ns = request->key / 2 - log->first_ns;
	return requests_act(
		&log->requests, input, request->action, &event,
		&(struct requester){ request->pid,
				     word_of(place ? log->names.items[*place - 1].text : "") },
		request->status, err);
}

static int blk_finish(struct input *input, struct error *err)
{
	struct blk_log *log = input->state;
	int rc = backlog_drain(&log->backlog, input, blk_replay, err);

	if (rc)
		return rc;
	if (log->missing)
		warnings_add(
			input->import->warnings,
			"%s of blktrace's records are missing, by their sequence numbers; were "
			"the files filtered or damaged?",
			units_count((double)log->missing).text);
	if (log->repeated)
		warnings_add(input->import->warnings,
			     "blktrace's sequence numbers go back %s time%s; if a file was given "
			     "twice, its requests count twice",
			     units_count((double)log->repeated).text,
			     log->repeated == 1 ? "" : "s");
	warnings_add(&input->import->unknowns,
		     "events that blktrace reported as dropped leave no sign in its files");
	return requests_finish(&log->requests, input, err);
}

static void blk_release(void *state)
{
	struct blk_log *log = state;

	requests_release(&log->requests);
	backlog_free(&log->backlog);
	map_free(&log->drives);
	map_free(&log->name_of);
	map_free(&log->sequences);
	vector_free(&log->names);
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
