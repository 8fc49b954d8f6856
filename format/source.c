/* Opens a trace, and reads and checks its records and compressed frames. */
#include "source.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/arith.h"

#define SIGNATURE_BYTES 12

/* Fewer than `size` bytes only at the end of the file. An offset of -1 reads a pipe. */
static ssize_t read_fully(int fd, uint8_t *bytes, size_t size, off_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = offset < 0 ? read(fd, bytes + done, size - done)
					 : pread(fd, bytes + done, size - done, offset + done);

		if (got < 0)
			return -1;
		if (!got)
			break;
		done += got;
	}
	return (ssize_t)done;
}

static bool looks_like_text(const uint8_t *start, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (start[i] < ' ' && start[i] != '\t' && start[i] != '\n' && start[i] != '\r')
			return false;
	return true;
}

static int source_identify(const char *name, const uint8_t *start, size_t size, struct error *err)
{
	static const struct {
		const char *magic, *what;
	} foreign[] = {
		{ "\x1f\x8b", "compressed with gzip; if it holds a trace, run gunzip first" },
		{ "\xfd\x37zXZ", "compressed with xz; if it holds a trace, run unxz first" },
		{ "PK\x03\x04", "a zip archive; if it holds a trace, run unzip first" },
		{ "\x28\xb5\x2f\xfd",
		  "a zstd file with no trace header; if it holds a trace, run unzstd first" },
	};
	bool magic = memcmp(start, "T*M\x18", min(size, (size_t)4)) == 0;
	bool type = size == SIGNATURE_BYTES && load_u32(start + 8) == RECORD_HEADER;

	if (!size)
		return fail(err, EINVAL, "%s is empty, not a trace", name);
	/* With half of the signature, it is a trace whose header is damaged. */
	if (type || (magic && size < SIGNATURE_BYTES))
		return 0;
	for (size_t i = 0; i < COUNT_OF(foreign); i++)
		if (size >= strlen(foreign[i].magic) &&
		    memcmp(start, foreign[i].magic, strlen(foreign[i].magic)) == 0)
			return fail(err, EINVAL, "%s is not a trace: it is %s", name,
				    foreign[i].what);
	return fail(err, EINVAL, "%s is not a trace: %s; name a file that traintrace wrote", name,
		    looks_like_text(start, size) ? "it is text" : "it lacks a trace's signature");
}

/* Copies a pipe to a file with no name, so that it can be read twice. */
static int source_spool(struct trace_source *source, const uint8_t *start, size_t size,
			struct error *err)
{
	const char *folder = getenv("TMPDIR");
	uint8_t chunk[64 * KIB];
	AUTO_FD int copy = -1;
	char path[PATH_MAX];
	ssize_t got = (ssize_t)size;

	folder = folder && *folder ? folder : "/tmp";
	snprintf(path, sizeof(path), "%s/traintrace-XXXXXX", folder);
	copy = mkostemp(path, O_CLOEXEC);
	if (copy < 0)
		return fail(err, errno, "cannot keep a copy of %s in %s: %m; set TMPDIR",
			    source->name, folder);
	unlink(path);
	memcpy(chunk, start, size);
	for (; got > 0; got = read_fully(source->fd, chunk, sizeof(chunk), -1)) {
		ssize_t wrote = write(copy, chunk, got);

		if (wrote != got)
			return fail(err, wrote < 0 ? errno : ENOSPC,
				    "cannot keep a copy of %s in %s: %m; set TMPDIR", source->name,
				    folder);
	}
	if (got < 0)
		return fail(err, errno, "cannot read %s: %m", source->name);
	close(source->fd);
	source->fd = take_fd(&copy);
	return 0;
}

int source_open(struct trace_source *source, const char *path, struct error *err)
{
	bool standard = strcmp(path, "-") == 0;
	uint8_t start[SIGNATURE_BYTES];
	struct stat st;
	ssize_t got;
	int rc;

	*source = (struct trace_source){ .fd = -1,
					 .name = strdup(standard ? "standard input" : path) };
	source->zstd = ZSTD_createDCtx();
	if (!source->name || !source->zstd)
		return fail_memory(err);
	source->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
			      : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (source->fd < 0 || fstat(source->fd, &st) < 0)
		return fail(err, errno, "cannot open %s: %m", source->name);
	if (S_ISDIR(st.st_mode) || isatty(source->fd))
		return fail(err, EINVAL, "%s is a %s, not a trace; name a .ttr file", source->name,
			    S_ISDIR(st.st_mode) ? "folder" : "terminal");
	got = read_fully(source->fd, start, sizeof(start), S_ISREG(st.st_mode) ? 0 : -1);
	if (got < 0)
		return fail(err, errno, "cannot read %s: %m", source->name);
	rc = source_identify(source->name, start, got, err);
	return rc || S_ISREG(st.st_mode) ? rc : source_spool(source, start, got, err);
}

uint64_t source_size(const struct trace_source *source)
{
	struct stat st;

	return fstat(source->fd, &st) < 0 ? 0 : st.st_size;
}

/* Appends the file's next bytes to the buffer. */
static int source_read(struct trace_source *source, struct buffer *buffer, size_t size,
		       struct error *err)
{
	ssize_t got;

	if (!buffer_room(buffer, size))
		return fail_memory(err);
	got = read_fully(source->fd, buffer->items + buffer->count, size,
			 (off_t)source->position.offset);
	/* Some file systems give EBADMSG for a bad checksum, which here would mean something else.
	 */
	if (got < 0)
		return fail(err, EIO, "cannot read %s: %s", source->name, strerror(errno));
	if ((size_t)got < size)
		return fail(err, ENODATA, "it is cut short");
	buffer->count += size;
	source->position.offset += size;
	return 0;
}

int source_record(struct trace_source *source, struct stored_record *record, struct error *err)
{
	struct buffer *buffer = &source->record;
	const uint8_t *crc;
	int rc;

	buffer->count = 0;
	rc = source_read(source, buffer, RECORD_PREFIX_BYTES, err);
	if (rc)
		return rc;
	record->size = load_u32(buffer->items + 4) - (RECORD_OVERHEAD_BYTES - 8);
	if (load_u32(buffer->items) != RECORD_MAGIC || record->size > RECORD_MAX_BODY_BYTES)
		return fail(err, EBADMSG, "a record's magic number or size is wrong");
	rc = source_read(source, buffer, record->size + 4, err);
	if (rc)
		return rc;
	record->type = load_u32(buffer->items + 8);
	record->body = buffer->items + RECORD_PREFIX_BYTES;
	crc = record->body + record->size;
	if (load_u32(crc) != crc32(0, buffer->items, buffer->count - 4))
		return fail(err, EBADMSG, "a record's checksum is wrong");
	if (load_u32(buffer->items + 12) != source->position.records++)
		return fail(err, EBADMSG, "a frame is missing, repeated or out of order");
	source->position.digest = crc32(source->position.digest, crc, 4);
	return 0;
}

static uint32_t record_stored_size(const struct stored_record *record)
{
	return record->size < FRAME_BODY_BYTES ? 0 : load_u32(record->body);
}

void source_skip_frame(struct trace_source *source, const struct stored_record *record)
{
	source->position.offset += record_stored_size(record);
}

int source_frame(struct trace_source *source, const struct stored_record *record, struct error *err)
{
	struct buffer *stored = &source->stored, *content = &source->content;
	uint32_t stored_size = record_stored_size(record);
	unsigned long long size;
	int rc;

	if (!stored_size || stored_size > FRAME_MAX_BYTES)
		return fail(err, EBADMSG, "a frame is empty or over the limit of %s",
			    units_size(FRAME_MAX_BYTES).text);
	stored->count = content->count = 0;
	rc = source_read(source, stored, stored_size, err);
	if (rc)
		return rc;
	if (load_u32(record->body + 4) != crc32(0, stored->items, stored_size))
		return fail(err, EBADMSG, "a frame's checksum is wrong");
	/* zstd's values for "unknown" and "not a frame" are over the limit too. */
	size = ZSTD_getFrameContentSize(stored->items, stored_size);
	if (size > FRAME_MAX_BYTES)
		return fail(err, EBADMSG,
			    "a frame's content has no size or is over the limit of %s",
			    units_size(FRAME_MAX_BYTES).text);
	if (!buffer_room(content, size))
		return fail_memory(err);
	if (ZSTD_decompressDCtx(source->zstd, content->items, size, stored->items, stored_size) !=
	    size)
		return fail(err, EBADMSG, "a frame does not decompress");
	content->count = size;
	return 0;
}

void source_free(struct trace_source *source)
{
	cleanup_fd(&source->fd);
	ZSTD_freeDCtx(source->zstd);
	vector_free(&source->record);
	vector_free(&source->stored);
	vector_free(&source->content);
	free(source->name);
}
