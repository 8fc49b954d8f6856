/*
 * Reads a file through libarchive. Only gzip is undone before that, by zlib: libarchive does not
 * check its CRC, and would give a damaged log's wrong digits as right.
 */
#include "unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/arith.h"
#include "base/progress.h"
#include "base/units.h"

#define DARSHAN_MAGIC "\x37\x35\x64\0\0\0\0\0"
/* In a trace and in a Darshan log alike. */
#define MAGIC_AT 8
/* No log shrinks so much. Zeroes do, and libarchive passes over those after a tar without a pause.
 */
#define MOST_RATIO 10000
#define ANY_RATIO_BYTES (128 * MIB)
/* bzip2 makes 500 MB of so many bytes, and only then can it be stopped. */
#define PACKED_PIECE_BYTES 512

struct unpack {
	const char *path;
	int fd;
	uint64_t read_bytes, size_bytes;
	z_stream gzip; /* its input is what `stored` still holds, gzip or not */
	bool gzipped, amid_member;
	int failure; /* of what libarchive reads from */
	struct error cause;
	const char *supply; /* what it has yet to be given, of `stored` or `inflated` */
	size_t supply_bytes, piece_bytes;

	struct archive *archive;
	const char *block; /* what it gave last, as far as that is not yet in `plain` */
	size_t block_bytes;
	int64_t offset;
	bool drained, ended, cut;

	size_t at, count; /* in `plain` */
	char stored[UNPACK_VIEW_BYTES], inflated[UNPACK_VIEW_BYTES], plain[UNPACK_VIEW_BYTES];
};

/* Fills `stored` if it is empty, with at least `wanted` bytes unless the file ends. */
static int unpack_read(struct unpack *unpack, size_t wanted, struct error *err)
{
	z_stream *in = &unpack->gzip;

	if (!in->avail_in)
		in->next_in = (Bytef *)unpack->stored;
	while (in->avail_in < wanted) {
		ssize_t got = read(unpack->fd, unpack->stored + in->avail_in,
				   sizeof(unpack->stored) - in->avail_in);

		if (got < 0 && (errno != EINTR || stop_requested))
			return fail(err, errno, "cannot read %s: %m", unpack->path);
		if (!got)
			break;
		unpack->read_bytes += max(got, 0);
		in->avail_in += max(got, 0);
	}
	return 0;
}

/* Gives the count of bytes that it put in `inflated`, which is 0 only at the end. */
static int unpack_inflate(struct unpack *unpack, struct error *err)
{
	z_stream *stream = &unpack->gzip;

	stream->next_out = (Bytef *)unpack->inflated;
	stream->avail_out = sizeof(unpack->inflated);
	while (stream->avail_out == sizeof(unpack->inflated)) {
		int code = unpack_read(unpack, 1, err);

		if (code || (!stream->avail_in && !unpack->amid_member))
			return code;
		/* Tapes and some servers pad a member with zeroes. */
		if (!unpack->amid_member && !*stream->next_in) {
			stream->next_in++;
			stream->avail_in--;
			continue;
		}
		code = inflate(stream, Z_NO_FLUSH);
		unpack->amid_member = code != Z_STREAM_END;
		unpack->cut |= code == Z_BUF_ERROR;
		if (code == Z_BUF_ERROR)
			break;
		if (code != Z_OK && (code != Z_STREAM_END || inflateReset(stream) != Z_OK))
			return fail(err, EILSEQ,
				    "%s: its gzip data is damaged (%s); fetch it again",
				    unpack->path, stream->msg ?: zError(code));
	}
	return (int)(sizeof(unpack->inflated) - stream->avail_out);
}

/* Gives the count of bytes at `supply`, which is 0 only at the end. */
static int unpack_refill(struct unpack *unpack, struct error *err)
{
	uint64_t unpacked_bytes = max(archive_filter_bytes(unpack->archive, 0), unpack->offset);
	int count;

	if (stop_requested)
		return fail(err, EINTR, "stopped before the import was whole");
	if (unpacked_bytes > ANY_RATIO_BYTES && unpacked_bytes / MOST_RATIO > unpack->read_bytes)
		return fail(err, E2BIG,
			    "%s unpacks to over %d times its size, the limit; unpack it",
			    unpack->path, MOST_RATIO);
	if (unpack->supply_bytes)
		return (int)unpack->supply_bytes;
	unpack->supply = unpack->gzipped ? unpack->inflated : unpack->stored;
	if (unpack->gzipped)
		return unpack_inflate(unpack, err);
	count = unpack_read(unpack, 1, err) ?: (int)unpack->gzip.avail_in;
	unpack->gzip.avail_in = 0;
	return count;
}

static la_ssize_t unpack_supply(struct archive *archive, void *context, const void **bytes)
{
	struct unpack *unpack = context;
	int count = unpack_refill(unpack, &unpack->cause);
	size_t piece_bytes = min((size_t)count, unpack->piece_bytes);

	(void)archive;
	unpack->failure = min(count, 0);
	unpack->drained = !count;
	if (count < 0)
		return ARCHIVE_FATAL;
	*bytes = unpack->supply;
	unpack->supply += piece_bytes;
	unpack->supply_bytes = count - piece_bytes;
	return (la_ssize_t)piece_bytes;
}

/* libarchive gave up with `code`. That is no error where it only ran out of bytes. */
static int unpack_give_up(struct unpack *unpack, int code, struct error *err)
{
	unpack->ended = true;
	if (unpack->failure) {
		*err = unpack->cause;
		return unpack->failure;
	}
	if (code != ARCHIVE_FATAL || !unpack->drained)
		return fail(err, EILSEQ, "%s: cannot unpack it (%s); fetch it again, or unpack it",
			    unpack->path, archive_error_string(unpack->archive) ?: "damaged");
	unpack->cut = true;
	return 0;
}

/* macOS adds a ._NAME beside each file. */
static bool entry_holds_data(struct archive_entry *entry)
{
	return archive_entry_filetype(entry) == AE_IFREG &&
	       (!archive_entry_size_is_set(entry) || archive_entry_size(entry)) &&
	       strncmp(basename(archive_entry_pathname(entry) ?: ""), "._", 2) != 0;
}

/* Moves to the next file that holds anything. Gives 1 if there is one. */
static int unpack_find_file(struct unpack *unpack, struct error *err)
{
	struct archive_entry *entry;
	int code;

	/* It warns of a name that the locale cannot spell. */
	while ((code = archive_read_next_header(unpack->archive, &entry)) == ARCHIVE_OK ||
	       code == ARCHIVE_WARN)
		if (entry_holds_data(entry))
			return 1;
	unpack->ended = true;
	return code == ARCHIVE_EOF && !unpack->failure ? 0 : unpack_give_up(unpack, code, err);
}

static int unpack_next_block(struct unpack *unpack, struct error *err)
{
	la_int64_t offset;
	int code = archive_read_data_block(unpack->archive, (const void **)&unpack->block,
					   &unpack->block_bytes, &offset);

	if (stop_requested)
		return fail(err, EINTR, "stopped before the import was whole");
	if (code == ARCHIVE_OK && unpack->block_bytes && offset != unpack->offset)
		return fail(err, ENOTSUP, "%s holds a sparse file; unpack it", unpack->path);
	if (code == ARCHIVE_OK) {
		unpack->offset += (int64_t)unpack->block_bytes;
		return 0;
	}
	unpack->block_bytes = 0;
	if (code != ARCHIVE_EOF)
		return unpack_give_up(unpack, code, err);
	code = unpack_find_file(unpack, err);
	return code <= 0 ? code
			 : fail(err, ENOTSUP,
				"%s is an archive of several files; unpack it, and import those",
				unpack->path);
}

static int unpack_start(struct unpack *unpack, struct error *err)
{
	struct archive *archive = unpack->archive = archive_read_new();
	int rc = unpack_read(unpack, MAGIC_AT + sizeof(DARSHAN_MAGIC), err);

	if (rc)
		return rc;
	if (!memcmp(unpack->stored + 1, "\x2a\x4d\x18", 3) &&
	    !memcmp(unpack->stored + MAGIC_AT, "TTRC", 4))
		return fail(err, ENOTSUP, "%s is a trace already, and needs no import",
			    unpack->path);
	if (!memcmp(unpack->stored + MAGIC_AT, DARSHAN_MAGIC, sizeof(DARSHAN_MAGIC) - 1))
		return fail(
			err, ENOTSUP,
			"%s is Darshan's binary log; import what darshan-dxt-parser prints of it",
			unpack->path);
	unpack->gzipped = !memcmp(unpack->stored, "\x1f\x8b", 2);
	if (!archive || (unpack->gzipped && inflateInit2(&unpack->gzip, 16 + MAX_WBITS) != Z_OK))
		return fail_memory(err);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_empty(archive);
	archive_read_support_format_raw(archive);
	archive_read_support_format_zip_streamable(archive);
	/* A blktrace that begins with zeroes would pass for an empty tar archive. */
	if (*unpack->stored) {
		archive_read_support_format_tar(archive);
		/* Reading to the end has the checksums checked. */
		archive_read_set_format_option(archive, "tar", "read_concatenated_archives", "1");
	}
	unpack->piece_bytes = PACKED_PIECE_BYTES;
	rc = archive_read_open(archive, unpack, NULL, unpack_supply, NULL);
	if (rc)
		return unpack_give_up(unpack, rc, err);
	/* The last filter is the file itself. */
	if (archive_filter_count(archive) > 2)
		return fail(err, ENOTSUP, "%s is compressed twice; unpack it", unpack->path);
	rc = unpack_find_file(unpack, err);
	if (archive_filter_count(archive) == 1 && archive_format(archive) != ARCHIVE_FORMAT_ZIP)
		unpack->piece_bytes = SIZE_MAX;
	return min(rc, 0);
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
	rc = unpack_start(unpack, err);
	if (!rc)
		*out = take_pointer(&unpack);
	return rc;
}

int unpack_view(struct unpack *unpack, size_t wanted, const char **bytes, struct error *err)
{
	int rc = 0;

	if (unpack->count - unpack->at < wanted) {
		unpack->count -= unpack->at;
		memmove(unpack->plain, unpack->plain + unpack->at, unpack->count);
		unpack->at = 0;
	}
	while (!rc && unpack->count - unpack->at < wanted && !unpack->ended) {
		size_t taken = min(unpack->block_bytes, sizeof(unpack->plain) - unpack->count);

		if (!taken) {
			rc = unpack_next_block(unpack, err);
			continue;
		}
		memcpy(unpack->plain + unpack->count, unpack->block, taken);
		unpack->count += taken;
		unpack->block += taken;
		unpack->block_bytes -= taken;
	}
	*bytes = unpack->plain + unpack->at;
	return rc ?: (int)(unpack->count - unpack->at);
}

void unpack_advance(struct unpack *unpack, size_t count)
{
	unpack->at += count;
}

int unpack_skip(struct unpack *unpack, uint64_t count, struct error *err)
{
	for (uint64_t passed; count; count -= passed) {
		const char *bytes;
		int have = unpack_view(unpack, 1, &bytes, err);

		if (have <= 0)
			return have;
		passed = min(count, (uint64_t)have);
		unpack->at += passed;
	}
	return 1;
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
	archive_read_free(unpack->archive);
	inflateEnd(&unpack->gzip);
	cleanup_fd(&unpack->fd);
	free(unpack);
}
