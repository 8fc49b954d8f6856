/* Writes, samples and resumes the fill of a raw device. */
#include "device_fill.h"

#include <endian.h>
#include <string.h>

#include "base/arith.h"
#include "base/units.h"
#include "noise.h"

#define BLOCK_BYTES (4 * KIB)
#define CHUNK_BYTES (4 * MIB)
#define LABEL_EVERY_BYTES GIB
#define LABEL_TEXT "traintrace fill 1\n"
#define SAMPLES 256U
/* A block of noise has all 256 byte values, or very nearly. */
#define NOISE_LEAST_VALUES 240

/* Its numbers are little-endian, and the rest of its block is zero. */
struct label {
	char text[24];
	uint64_t start, capacity_bytes, filled_bytes;
};

uint64_t fill_margin_bytes(uint64_t capacity_bytes)
{
	return min(round_down(capacity_bytes / 8, MIB), 8 * MIB);
}

static uint64_t fill_block_bytes(const struct fill *fill)
{
	return max(fill->raw->sector_bytes, (uint32_t)BLOCK_BYTES);
}

/* The buffer is a chunk of noise, and then room for a block that is read or labelled. */
static void *fill_block(const struct fill *fill)
{
	return (char *)fill->buffer + CHUNK_BYTES;
}

static bool fill_read(const struct fill *fill, uint64_t offset)
{
	ssize_t length = (ssize_t)fill_block_bytes(fill);

	return TEMP_FAILURE_RETRY(pread(fill->raw->fd, fill_block(fill), length, offset)) == length;
}

static int fill_write(const struct fill *fill, const void *bytes, uint64_t length, uint64_t offset,
		      struct error *err)
{
	ssize_t written = TEMP_FAILURE_RETRY(pwrite(fill->raw->fd, bytes, length, offset));

	if (written == (ssize_t)length)
		return 0;
	return fail(err, written < 0 ? errno : ENOSPC,
		    "cannot write to %s at byte %llu: %m; see the kernel's log", fill->path,
		    (unsigned long long)offset);
}

static int fill_write_noise(const struct fill *fill, uint64_t at, uint64_t length,
			    struct error *err)
{
	noise_renew(fill->buffer, length);
	return fill_write(fill, fill->buffer, length, fill->raw->start + at, err);
}

static int fill_sync(const struct fill *fill, struct error *err)
{
	return fdatasync(fill->raw->fd) ? fail(err, errno, "cannot flush %s: %m", fill->path) : 0;
}

static struct label fill_label(const struct fill *fill)
{
	return (struct label){ LABEL_TEXT, htole64(fill->raw->start), htole64(fill->capacity_bytes),
			       htole64(fill->filled_bytes) };
}

/* The label never claims more than has reached the drive. */
static int fill_write_label(const struct fill *fill, struct error *err)
{
	struct label *label = memset(fill_block(fill), 0, fill_block_bytes(fill));
	int rc = fill_sync(fill, err);

	*label = fill_label(fill);
	if (!rc)
		rc = fill_write(fill, label, fill_block_bytes(fill), 0, err);
	return rc ? rc : fill_sync(fill, err);
}

struct fill_samples fill_sample(const struct fill *fill, uint64_t length_bytes)
{
	uint64_t blocks = length_bytes / fill_block_bytes(fill), seed = 0;
	uint64_t count = min(blocks, (uint64_t)SAMPLES);
	const uint8_t *bytes = fill_block(fill);
	struct fill_samples samples = { 0 };

	for (uint64_t i = 0; i < count && !stop_requested; i++) {
		/* One in each stretch, at no fixed stride, which a file system's layout may have.
		 */
		uint64_t block = blocks * i / count + random_next(&seed) % (blocks / count);
		bool seen[UINT8_MAX + 1] = { 0 };
		uint32_t values = 0;

		if (!fill_read(fill, fill->raw->start + block * fill_block_bytes(fill)))
			continue;
		for (size_t at = 0; at < BLOCK_BYTES; at++) {
			values += !seen[bytes[at]];
			seen[bytes[at]] = true;
		}
		samples.read++;
		samples.blank += values == 1 && (seen[0] || seen[UINT8_MAX]);
		samples.noisy += values >= NOISE_LEAST_VALUES;
	}
	return samples;
}

static bool fill_holds_noise(const struct fill *fill, uint64_t length_bytes)
{
	struct fill_samples samples = fill_sample(fill, length_bytes);

	return samples.read && samples.noisy == samples.read;
}

int fill_survey(struct fill *fill, struct error *err)
{
	struct label ours = fill_label(fill);
	const struct label *found;
	uint64_t claimed;

	fill->filled_bytes = 0;
	if (!fill->buffer && !(fill->buffer = noise_make(CHUNK_BYTES + fill_block_bytes(fill))))
		return fail_memory(err);
	errno = ENODEV;
	if (!fill_read(fill, 0))
		return fail(err, errno, "cannot read %s: %m; is it still attached?", fill->path);
	found = fill_block(fill);
	claimed = round_down(le64toh(found->filled_bytes), fill_block_bytes(fill));
	if (memcmp(found, &ours, offsetof(struct label, filled_bytes)) != 0 ||
	    claimed > fill->capacity_bytes - 2 * fill->raw->start)
		return 0;
	/* The range may be a sliver of the fill, and is what matters most. */
	if (fill_holds_noise(fill, claimed) &&
	    (claimed <= fill->raw->range_bytes || fill_holds_noise(fill, fill->raw->range_bytes)))
		fill->filled_bytes = claimed;
	return 0;
}

int fill_extend(struct fill *fill, uint64_t length_bytes, const struct progress *progress,
		struct error *err)
{
	uint64_t first = fill->filled_bytes, labelled = first;
	int rc = 0;

	while (!rc && fill->filled_bytes < length_bytes && !stop_requested) {
		uint64_t length = min(length_bytes - fill->filled_bytes, CHUNK_BYTES);

		rc = fill_write_noise(fill, fill->filled_bytes, length, err);
		if (rc)
			return rc;
		fill->filled_bytes += length;
		progress_report(progress, "filling the device", fill->filled_bytes - first,
				length_bytes - first);
		if (fill->filled_bytes - labelled >= LABEL_EVERY_BYTES) {
			labelled = fill->filled_bytes;
			rc = fill_write_label(fill, err);
		}
	}
	if (!rc && fill->filled_bytes != labelled)
		rc = fill_write_label(fill, err);
	if (!rc && fill->filled_bytes < length_bytes)
		return fail(err, EINTR, "stopped while filling %s; the next run resumes it",
			    fill->path);
	return rc;
}

int fill_mend(struct fill *fill, struct error *err)
{
	struct raw_device *raw = fill->raw;
	bool wrote = false;

	for (uint64_t at = 0; at < raw->range_bytes; at += RAW_TRIM_BYTES) {
		int rc;

		if (!raw->trimmed[at / RAW_TRIM_BYTES])
			continue;
		rc = fill_write_noise(fill, at, min(raw->range_bytes - at, RAW_TRIM_BYTES), err);
		if (rc)
			return rc;
		raw->trimmed[at / RAW_TRIM_BYTES] = false;
		wrote = true;
	}
	return wrote ? fill_sync(fill, err) : 0;
}
