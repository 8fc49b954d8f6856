/* Finds how a file is packed from its first bytes, and undoes that as it is read. */
#include "unpack.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <tar.h>
#include <zlib.h>
#include <zstd.h>

#include "base/arith.h"
#include "base/progress.h"

#define TAR_BLOCK_BYTES 512
#define TAR_SIZE_AT 124
#define TAR_SIZE_BYTES 12
#define TAR_TYPE_AT 156
#define TAR_MAGIC_AT 257
#define TAR_NAME_BYTES 100
#define DARSHAN_MAGIC "\x37\x35\x64\0\0\0\0\0"

struct buffer {
	size_t at, count;
	char bytes[UNPACK_VIEW_BYTES];
};

struct unpack {
	const char *path;
	int fd;
	uint64_t read_bytes, size_bytes;
	z_stream gzip;
	ZSTD_DStream *zstd;
	bool gzipped, amid_frame, file_ended, ended, cut;
	bool archived;	     /* and its end is still to be checked */
	uint64_t left_bytes; /* of the archive's file; without an archive, more than any file has */
	uint32_t padding_bytes;
	struct buffer packed, plain;
};

/* Adds to a buffer what the file gives at once. */
static int unpack_read(struct unpack *unpack, struct buffer *buffer, struct error *err)
{
	ssize_t got = read(unpack->fd, buffer->bytes + buffer->count,
			   sizeof(buffer->bytes) - buffer->count);

	if (got < 0 && (errno != EINTR || stop_requested))
		return fail(err, errno, "cannot read %s: %m", unpack->path);
	unpack->file_ended = !got;
	unpack->read_bytes += max(got, 0);
	buffer->count += max(got, 0);
	return 0;
}

static int unpack_gzip(struct unpack *unpack, struct error *err)
{
	struct buffer *in = &unpack->packed, *out = &unpack->plain;
	z_stream *stream = &unpack->gzip;
	int code;

	/* Tapes and some servers pad the last member with zeroes. */
	while (!unpack->amid_frame && in->at < in->count && !in->bytes[in->at])
		in->at++;
	if (!unpack->amid_frame && in->at == in->count)
		return 0;
	stream->next_in = (Bytef *)in->bytes + in->at;
	stream->avail_in = in->count - in->at;
	stream->next_out = (Bytef *)out->bytes + out->count;
	stream->avail_out = sizeof(out->bytes) - out->count;
	code = inflate(stream, Z_NO_FLUSH);
	in->at = in->count - stream->avail_in;
	out->count = sizeof(out->bytes) - stream->avail_out;
	unpack->amid_frame = code != Z_STREAM_END;
	if (code == Z_STREAM_END)
		code = inflateReset(stream);
	if (code == Z_OK || code == Z_BUF_ERROR)
		return 0;
	return fail(err, EILSEQ, "%s: its gzip data is damaged (%s); fetch it again", unpack->path,
		    stream->msg ?: zError(code));
}

static int unpack_zstd(struct unpack *unpack, struct error *err)
{
	ZSTD_inBuffer in = { unpack->packed.bytes, unpack->packed.count, unpack->packed.at };
	ZSTD_outBuffer out = { unpack->plain.bytes, UNPACK_VIEW_BYTES, unpack->plain.count };
	size_t code;

	if (!unpack->amid_frame && in.pos == in.size)
		return 0;
	code = ZSTD_decompressStream(unpack->zstd, &out, &in);
	if (ZSTD_isError(code))
		return fail(err, EILSEQ,
			    "%s: its zstd data is damaged, or its window is over the limit of 128 "
			    "MiB (%s); try unzstd",
			    unpack->path, ZSTD_getErrorName(code));
	unpack->packed.at = in.pos;
	unpack->plain.count = out.pos;
	unpack->amid_frame = code;
	return 0;
}

/* One step towards more plain bytes. */
static int unpack_step(struct unpack *unpack, struct error *err)
{
	struct buffer *packed = &unpack->packed;
	size_t before = unpack->plain.count;
	int rc = 0;

	if (stop_requested)
		return fail(err, EINTR, "stopped before the import was whole");
	if (!unpack->gzipped && !unpack->zstd) {
		rc = unpack_read(unpack, &unpack->plain, err);
		unpack->ended = unpack->file_ended;
		return rc;
	}
	if (packed->at == packed->count && !unpack->file_ended) {
		packed->at = packed->count = 0;
		rc = unpack_read(unpack, packed, err);
	}
	rc = rc ?: unpack->zstd ? unpack_zstd(unpack, err) : unpack_gzip(unpack, err);
	unpack->ended =
		unpack->file_ended && packed->at == packed->count && unpack->plain.count == before;
	unpack->cut |= unpack->ended && unpack->amid_frame;
	return rc;
}

/* Gives the count of plain bytes at hand, archive or not. */
static int unpack_fill(struct unpack *unpack, size_t wanted, struct error *err)
{
	struct buffer *plain = &unpack->plain;

	if (plain->count - plain->at < wanted) {
		plain->count -= plain->at;
		memmove(plain->bytes, plain->bytes + plain->at, plain->count);
		plain->at = 0;
	}
	while (plain->count - plain->at < wanted && !unpack->ended) {
		int rc = unpack_step(unpack, err);

		if (rc)
			return rc;
	}
	return (int)(plain->count - plain->at);
}

static int unpack_pass(struct unpack *unpack, uint64_t count, struct error *err)
{
	while (count) {
		int have = unpack_fill(unpack, 1, err);

		if (have <= 0)
			return have;
		unpack->plain.at += min(count, (uint64_t)have);
		count -= min(count, (uint64_t)have);
	}
	return 1;
}

static bool tar_is_header(const char *block, int count)
{
	return count >= TAR_BLOCK_BYTES && !memcmp(block + TAR_MAGIC_AT, TMAGIC, TMAGLEN - 1) &&
	       memchr(block, '\0', TAR_MAGIC_AT);
}

/* In octal, or from 8 GiB on in binary. */
static uint64_t tar_size(const char *block)
{
	const unsigned char *field = (const unsigned char *)block + TAR_SIZE_AT;
	uint64_t size = 0;

	for (int i = 0; i < TAR_SIZE_BYTES; i++)
		if (field[0] & 0x80)
			size = size << 8 | field[i];
		else if (field[i] >= '0' && field[i] <= '7')
			size = size << 3 | (field[i] - '0');
	return min(size, 1UL << 62);
}

/* macOS adds a ._NAME beside each file. */
static bool tar_is_file(const char *block)
{
	const char *slash = memrchr(block, '/', strnlen(block, TAR_NAME_BYTES));

	return (block[TAR_TYPE_AT] == REGTYPE || block[TAR_TYPE_AT] == AREGTYPE) &&
	       strncmp(slash ? slash + 1 : block, "._", 2) != 0;
}

/* Moves to the start of the next file that holds anything. Gives 1 if there is one. */
static int tar_find_file(struct unpack *unpack, struct error *err)
{
	for (uint64_t passed = unpack->padding_bytes;;) {
		int rc = unpack_pass(unpack, passed, err);
		int have = rc > 0 ? unpack_fill(unpack, TAR_BLOCK_BYTES, err) : rc;
		const char *block = unpack->plain.bytes + unpack->plain.at;
		uint64_t size;

		/* Reading to the end has the checksum checked. */
		if (have <= 0 || !*block)
			return have <= 0 ? have : unpack_pass(unpack, UINT64_MAX, err);
		if (!tar_is_header(block, have))
			return fail(err, EILSEQ, "%s: cannot follow its tar archive; unpack it",
				    unpack->path);
		size = tar_size(block);
		passed = round_up(size, TAR_BLOCK_BYTES);
		unpack->plain.at += TAR_BLOCK_BYTES;
		if (size && tar_is_file(block)) {
			unpack->left_bytes = size;
			unpack->padding_bytes = passed - size;
			return 1;
		}
	}
}

static int unpack_refuse_others(const struct unpack *unpack, struct error *err)
{
	static const struct {
		const char *magic, *name;
	} others[] = {
		{ "\xfd\x37zXZ", "xz" }, { "BZh91AY", "bzip2" },	{ "PK\x03\x04", "zip" },
		{ "7z\xbc\xaf", "7z" },	 { "\x04\x22\x4d\x18", "lz4" },
	};

	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (!strncmp(unpack->plain.bytes, others[i].magic, strlen(others[i].magic)))
			return fail(err, ENOTSUP,
				    "%s is packed with %s; unpack it, or pipe it to import -",
				    unpack->path, others[i].name);
	/* It follows a version of 8 bytes. */
	if (!memcmp(unpack->plain.bytes + 8, DARSHAN_MAGIC, sizeof(DARSHAN_MAGIC) - 1))
		return fail(
			err, ENOTSUP,
			"%s is Darshan's binary log; import what darshan-dxt-parser prints of it",
			unpack->path);
	return 0;
}

static int unpack_find_packing(struct unpack *unpack, struct error *err)
{
	const char *start = unpack->plain.bytes;
	int have = unpack_fill(unpack, TAR_BLOCK_BYTES, err);
	/* pzstd begins with a skippable frame. */
	bool zstd = !memcmp(start, "\x28\xb5\x2f\xfd", 4) ||
		    ((start[0] & 0xf0) == 0x50 && !memcmp(start + 1, "\x2a\x4d\x18", 3));

	if (zstd && !memcmp(start + 8, "TTRC", 4))
		return fail(err, ENOTSUP, "%s is a trace already, and needs no import",
			    unpack->path);
	if (have > 0 && (zstd || !memcmp(start, "\x1f\x8b", 2))) {
		unpack->packed = unpack->plain;
		unpack->plain.count = 0;
		unpack->ended = false;
		unpack->gzipped = !zstd && inflateInit2(&unpack->gzip, 16 + MAX_WBITS) == Z_OK;
		if (!unpack->gzipped && !(zstd && (unpack->zstd = ZSTD_createDStream())))
			return fail_memory(err);
		have = unpack_fill(unpack, TAR_BLOCK_BYTES, err);
	}
	if (have < 0)
		return have;
	unpack->archived = tar_is_header(start, have);
	if (!unpack->archived)
		return unpack_refuse_others(unpack, err);
	unpack->left_bytes = 0;
	return min(tar_find_file(unpack, err), 0);
}

int unpack_open(struct unpack **out, const char *path, struct error *err)
{
	AUTO(unpack_cleanup) struct unpack *unpack = calloc(1, sizeof(*unpack));
	struct stat st;
	int rc;

	if (!unpack)
		return fail_memory(err);
	unpack->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
					    : open(path, O_RDONLY | O_CLOEXEC);
	if (unpack->fd < 0 || fstat(unpack->fd, &st) < 0)
		return fail(err, errno, "cannot open %s: %m", path);
	unpack->path = path;
	unpack->size_bytes = S_ISREG(st.st_mode) ? st.st_size : 0;
	unpack->left_bytes = UINT64_MAX;
	rc = unpack_find_packing(unpack, err);
	if (!rc)
		*out = take_pointer(&unpack);
	return rc;
}

int unpack_view(struct unpack *unpack, size_t wanted, const char **bytes, struct error *err)
{
	int have = unpack_fill(unpack, wanted, err);

	*bytes = unpack->plain.bytes + unpack->plain.at;
	if (have < 0)
		return have;
	if (unpack->left_bytes || !unpack->archived) {
		unpack->cut |=
			unpack->archived && unpack->ended && (uint64_t)have < unpack->left_bytes;
		return (int)min((uint64_t)have, unpack->left_bytes);
	}
	unpack->archived = false;
	have = tar_find_file(unpack, err);
	return have <= 0 ? have
			 : fail(err, ENOTSUP,
				"%s is a tar archive of several files; unpack it, and import those",
				unpack->path);
}

void unpack_advance(struct unpack *unpack, size_t count)
{
	unpack->plain.at += count;
	unpack->left_bytes -= count;
}

int unpack_skip(struct unpack *unpack, uint64_t count, struct error *err)
{
	bool within = count <= unpack->left_bytes;

	count = min(count, unpack->left_bytes);
	unpack->left_bytes -= count;
	return min(unpack_pass(unpack, count, err), (int)within);
}

bool unpack_cut(const struct unpack *unpack)
{
	return unpack->cut;
}

uint64_t unpack_read_bytes(const struct unpack *unpack)
{
	return min(unpack->read_bytes, unpack->size_bytes);
}

uint64_t unpack_size_bytes(const struct unpack *unpack)
{
	return unpack->size_bytes;
}

void unpack_close(struct unpack *unpack)
{
	if (!unpack)
		return;
	if (unpack->gzipped)
		inflateEnd(&unpack->gzip);
	ZSTD_freeDStream(unpack->zstd);
	cleanup_fd(&unpack->fd);
	free(unpack);
}
