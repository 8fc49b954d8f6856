/* Writes records and compressed frames. */
#include "sink.h"

#include <poll.h>
#include <zlib.h>

#define COMPRESSION_LEVEL 3
/* A column this long gets a zstd block, and so a Huffman table, of its own. */
#define OWN_BLOCK_BYTES 256

static int sink_write(struct sink *sink, const struct buffer *buffer)
{
	for (size_t done = 0; done < buffer->count;) {
		ssize_t wrote = write(sink->fd, buffer->items + done, buffer->count - done);

		if (wrote < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ sink->fd, POLLOUT }, 1, -1);
		else if (wrote < 0 && errno != EINTR)
			return -errno;
		else if (!wrote)
			return -ENOSPC;
		if (wrote > 0) {
			done += wrote;
			sink->bytes += wrote;
		}
	}
	return 0;
}

int sink_record(struct sink *sink, uint32_t type, const struct buffer *body)
{
	struct buffer *out = &sink->out;

	if (sink->records == UINT32_MAX)
		return -EFBIG;
	out->count = 0;
	if (body->failed || !buffer_room(out, RECORD_OVERHEAD_BYTES + body->count))
		return -ENOMEM;
	buffer_u32(out, RECORD_MAGIC);
	buffer_u32(out, RECORD_OVERHEAD_BYTES - 8 + body->count);
	buffer_u32(out, type);
	buffer_u32(out, sink->records++);
	buffer_add(out, body->items, body->count);
	buffer_u32(out, crc32(0, out->items, out->count));
	sink->digest = crc32(sink->digest, out->items + out->count - 4, 4);
	return sink_write(sink, out);
}

int sink_header(struct sink *sink, const char *json)
{
	sink->zstd = ZSTD_createCCtx();
	if (!sink->zstd)
		return -ENOMEM;
	ZSTD_CCtx_setParameter(sink->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(sink->zstd, ZSTD_c_checksumFlag, 1);
	buffer_u32(&sink->body, FORMAT_VERSION);
	buffer_add(&sink->body, json, strlen(json));
	return sink_record(sink, RECORD_HEADER, &sink->body);
}

static bool sink_feed(struct sink *sink, const void *bytes, size_t size, ZSTD_EndDirective mode)
{
	ZSTD_inBuffer in = { bytes, size };
	size_t left;

	do {
		ZSTD_outBuffer out;

		if (!buffer_room(&sink->stored, ZSTD_CStreamOutSize()))
			return false;
		out = (ZSTD_outBuffer){ sink->stored.items, sink->stored.capacity,
					sink->stored.count };
		left = ZSTD_compressStream2(sink->zstd, &out, &in, mode);
		sink->stored.count = out.pos;
		if (ZSTD_isError(left))
			return false;
	} while (in.pos < in.size || (left && mode != ZSTD_e_continue));
	return true;
}

/* Compresses the sections into sink->stored, and counts them as expansion. */
static bool sink_compress(struct sink *sink, const struct buffer *sections)
{
	struct buffer *content = &sink->out;
	size_t cuts[2 * SECTIONS], cut_count = 0, done = 0;

	content->count = sink->stored.count = 0;
	for (size_t id = 0; id < SECTIONS; id++) {
		size_t size = sections[id].count;

		content->failed |= sections[id].failed;
		if (!size)
			continue;
		if (size >= OWN_BLOCK_BYTES)
			cuts[cut_count++] = content->count;
		buffer_varint(content, id);
		buffer_varint(content, size);
		buffer_add(content, sections[id].items, size);
		if (size >= OWN_BLOCK_BYTES)
			cuts[cut_count++] = content->count;
	}
	if (content->failed ||
	    ZSTD_isError(ZSTD_CCtx_setPledgedSrcSize(sink->zstd, content->count)))
		return false;
	sink->expanded_bytes += content->count;
	for (size_t i = 0; i < cut_count; done = cuts[i++])
		if (!sink_feed(sink, content->items + done, cuts[i] - done, ZSTD_e_flush))
			return false;
	return sink_feed(sink, content->items + done, content->count - done, ZSTD_e_end);
}

static void sink_index_frame(struct sink *sink)
{
	if (sink->frames & ((1ULL << sink->index_shift) - 1))
		return;
	if (sink->index_count == INDEX_MAX_ENTRIES) {
		sink->index_count /= 2;
		sink->index_shift++;
		for (size_t i = 0; i < sink->index_count; i++)
			sink->index[i] = sink->index[2 * i];
	}
	sink->index[sink->index_count++] =
		(struct index_entry){ sink->frames, sink->bytes, sink->watermark_ticks };
}

int sink_frame(struct sink *sink, struct buffer sections[SECTIONS],
	       const struct frame_summary *summary)
{
	struct buffer *body = &sink->body;
	int rc;

	buffer_varint(&sections[SECTION_SUMMARY], sink->frames);
	buffer_varint(&sections[SECTION_SUMMARY], summary->watermark_ticks);
	buffer_varint(&sections[SECTION_SUMMARY], summary->lost_events);
	if (!sink_compress(sink, sections))
		return -ENOMEM;
	sink_index_frame(sink);
	sink->frames++;
	sink->events += sections[SECTION_KINDS].count;
	sink->lost_events += summary->lost_events;
	sink->expanded_bytes += summary->defined_bytes;
	sink->watermark_ticks = summary->watermark_ticks;
	for (size_t id = 0; id < SECTIONS; id++)
		sections[id].count = 0;

	body->count = 0;
	buffer_u32(body, sink->stored.count);
	buffer_u32(body, crc32(0, sink->stored.items, sink->stored.count));
	/* A trace so regular that a reader would take it for a bomb is padded, not refused. */
	while (!body->failed &&
	       sink->bytes + RECORD_OVERHEAD_BYTES + body->count + sink->stored.count <
		       expansion_least_bytes(sink->expanded_bytes))
		buffer_byte(body, 0);
	rc = sink_record(sink, RECORD_FRAME, body);
	return rc ? rc : sink_write(sink, &sink->stored);
}

int sink_finish(struct sink *sink)
{
	uint64_t index_offset = sink->bytes;
	struct buffer *body = &sink->body;
	int rc;

	body->count = 0;
	for (size_t i = 0; i < sink->index_count; i++) {
		buffer_varint(body, sink->index[i].frame);
		buffer_varint(body, sink->index[i].offset);
		buffer_varint(body, sink->index[i].watermark_ticks);
	}
	rc = sink_record(sink, RECORD_INDEX, body);
	if (rc)
		return rc;
	body->count = 0;
	buffer_u64(body, sink->frames);
	buffer_u64(body, sink->events);
	buffer_u64(body, sink->lost_events);
	buffer_u64(body, index_offset);
	buffer_u32(body, sink->digest);
	rc = sink_record(sink, RECORD_END, body);
	if (rc)
		return rc;
	return close(take_fd(&sink->fd)) < 0 ? -errno : 0;
}

void sink_free(struct sink *sink)
{
	cleanup_fd(&sink->fd);
	ZSTD_freeCCtx(sink->zstd);
	vector_free(&sink->body);
	vector_free(&sink->stored);
	vector_free(&sink->out);
}
