/* Fits the addresses of traced drives to one raw device. */
#include "raw.h"

#include "base/arith.h"
#include "base/units.h"

/* A synthetic workload's files are packed as a file system would pack them. */
#define FILE_BLOCK_BYTES (4 * KIB)

bool raw_lay_out(struct raw_device *raw, const struct workload *workload, uint64_t room_bytes)
{
	raw_free(raw);
	raw->bases = calloc(workload->files + 1ULL, sizeof(*raw->bases));
	raw->span_bytes = 0;
	for (uint32_t i = 0; raw->bases && i < workload->files; i++) {
		struct workload_file file;

		workload_file(workload, i, &file);
		raw->bases[i] = raw->span_bytes;
		raw->span_bytes += round_up(min(file.size_bytes, 1ULL << 62),
					    file.type == FILE_DEVICE ? MIB : FILE_BLOCK_BYTES);
		raw->span_bytes = min(raw->span_bytes, 1ULL << 62);
	}
	raw->span_bytes = round_up(raw->span_bytes, MIB);
	raw->range_bytes = min(max(raw->span_bytes, MIB), room_bytes);
	raw->trimmed = calloc(divide_up(raw->range_bytes, RAW_TRIM_BYTES), sizeof(*raw->trimmed));
	return raw->bases && raw->trimmed;
}

static void raw_leave_out(struct raw_device *raw, const struct op *op)
{
	if (op->kind == EVENT_BLOCK_WRITE) {
		raw->writes_left_out++;
		raw->write_bytes_left_out += op->length;
	} else if (op->kind == EVENT_BLOCK_TRIM) {
		raw->trims_left_out++;
	} else {
		raw->flushes_left_out++;
	}
}

bool raw_place(struct raw_device *raw, const struct op *op, struct raw_place *place)
{
	uint64_t at = (raw->bases[op->file] + op->offset) % raw->range_bytes;
	uint64_t skew = at % raw->sector_bytes;

	*place = (struct raw_place){ .fd = raw->fd };
	if (op->kind != EVENT_BLOCK_READ && !raw->writable) {
		raw_leave_out(raw, op);
		return false;
	}
	if (op->kind == EVENT_BLOCK_FLUSH)
		return true;
	if (!op->length)
		return false;
	place->length = min(round_up(skew + min(op->length, raw->range_bytes), raw->sector_bytes),
			    raw->range_bytes);
	/* A request across the fold is moved back, and stays one request. */
	at = min(at - skew, raw->range_bytes - place->length);
	place->offset = raw->start + at;
	if (op->kind == EVENT_BLOCK_TRIM)
		for (uint64_t i = at / RAW_TRIM_BYTES; i * RAW_TRIM_BYTES < at + place->length; i++)
			raw->trimmed[i] = true;
	else if (place->length > op->length)
		raw->padding_bytes += place->length - op->length;
	return true;
}

void raw_free(struct raw_device *raw)
{
	free(take_pointer(&raw->bases));
	free(take_pointer(&raw->trimmed));
}
