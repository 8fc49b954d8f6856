/* Decodes a text file, and hands out its lines. */
#include "lines.h"

#include <string.h>

#include "base/arith.h"
#include "base/utf16.h"

#define CHUNK_BYTES UNPACK_VIEW_BYTES
#define UTF8_BOM "\xef\xbb\xbf"

struct lines {
	const char *path;
	struct unpack *bytes;
	enum utf16_order utf16;
	bool begun, ended, after_cr, keeps_comments;
	uint64_t number;
	uint64_t idle, idle_bytes; /* since the last line that could tell of I/O */
	size_t at, count, most_bytes;
	char text[LINES_MAX_LONG_BYTES + 2 * CHUNK_BYTES]; /* touched only as far as it is used */
};

/* Makes every line from `from` on end in one LF. */
static void lines_unify(struct lines *lines, size_t from)
{
	size_t to = from;

	if (!lines->after_cr && !memchr(lines->text + from, '\r', lines->count - from))
		return;
	for (; from < lines->count; from++) {
		char byte = lines->text[from];

		if (byte != '\n' || !lines->after_cr)
			lines->text[to++] = (char)(byte == '\r' ? '\n' : byte);
		lines->after_cr = byte == '\r';
	}
	lines->count = to;
}

static int lines_read(struct lines *lines, struct error *err)
{
	const char *raw;
	int got = unpack_view(lines->bytes, CHUNK_BYTES, &raw, err);
	char *out = lines->text + lines->count;
	size_t from = lines->count, left = max(got, 0);

	if (got < 0)
		return got;
	if (!lines->begun)
		lines->utf16 = utf16_mark(raw, got);
	lines->begun = true;
	if (!lines->utf16) {
		out = mempcpy(out, raw, left);
		left = 0;
	} else if (!(out = utf16_decode(lines->utf16, raw, &left, out))) {
		return fail(err, EILSEQ,
			    "%s: its UTF-16 is broken after line %lu; save it as UTF-8",
			    lines->path, lines->number);
	}
	unpack_advance(lines->bytes, got - left);
	lines->ended = left == (size_t)got;
	lines->count = out - lines->text;
	lines_unify(lines, from);
	return 0;
}

int lines_open(struct lines **out, struct unpack *bytes, const char *path, struct error *err)
{
	AUTO(lines_cleanup) struct lines *lines = malloc(sizeof(*lines));
	int rc;

	if (!lines)
		return fail_memory(err);
	memset(lines, 0, offsetof(struct lines, text));
	lines->bytes = bytes;
	lines->path = path;
	lines->most_bytes = LINES_MAX_BYTES;
	rc = lines_read(lines, err);
	if (!rc)
		*out = take_pointer(&lines);
	return rc;
}

void lines_keep_comments(struct lines *lines)
{
	lines->keeps_comments = true;
}

void lines_allow_long(struct lines *lines)
{
	lines->most_bytes = LINES_MAX_LONG_BYTES;
}

/* NULL for a blank line or a comment. Files that were joined have a BOM at each joint. */
static char *line_trim(char *start, char *end, bool keeps_comments)
{
	while (end > start && word_is_space(end[-1]))
		end--;
	*end = '\0';
	if (*start == UTF8_BOM[0] && !strncmp(start, UTF8_BOM, strlen(UTF8_BOM)))
		start += strlen(UTF8_BOM);
	while (word_is_space(*start))
		start++;
	return *start && (*start != '#' || keeps_comments) ? start : NULL;
}

/* Finds where the next line ends, reading on if need be. */
static int lines_find_end(struct lines *lines, char **end, struct error *err)
{
	while (!(*end = memchr(lines->text + lines->at, '\n', lines->count - lines->at))) {
		int rc;

		if (lines->ended || lines->count - lines->at > lines->most_bytes) {
			*end = lines->text + lines->count;
			break;
		}
		lines->count -= lines->at;
		memmove(lines->text, lines->text + lines->at, lines->count);
		lines->at = 0;
		rc = lines_read(lines, err);
		if (rc)
			return rc;
	}
	return 0;
}

static bool line_is_idle(const char *text)
{
	if (!text || *text == '#')
		return true;
	while (*text && (unsigned)*text - '0' > 9)
		text++;
	return !*text;
}

static int lines_count_idle(struct lines *lines, const char *text, size_t bytes, struct error *err)
{
	bool idle = line_is_idle(text);

	lines->idle = idle ? lines->idle + 1 : 0;
	lines->idle_bytes = idle ? lines->idle_bytes + bytes : 0;
	if (lines->idle <= LINES_MAX_IDLE && lines->idle_bytes <= LINES_MAX_IDLE_BYTES)
		return 0;
	return fail(err, E2BIG,
		    "%s:%lu: too many lines in a row are blank, comments or without a number; the "
		    "limit is %d lines or %d bytes",
		    lines->path, lines->number, LINES_MAX_IDLE, LINES_MAX_IDLE_BYTES);
}

int lines_next(struct lines *lines, struct line *line, struct error *err)
{
	do {
		char *start, *end;
		int rc = lines_find_end(lines, &end, err);

		if (rc || lines->at == lines->count)
			return rc;
		start = lines->text + lines->at;
		line->number = ++lines->number;
		if ((size_t)(end - start) > lines->most_bytes)
			return fail(err, E2BIG,
				    "%s:%lu: the line is over %zu bytes long, the limit",
				    lines->path, line->number, lines->most_bytes);
		line->binary = memchr(start, '\0', end - start);
		line->unended = end == lines->text + lines->count;
		lines->at = end - lines->text + !line->unended;
		line->text = line->binary ? start : line_trim(start, end, lines->keeps_comments);
		rc = lines_count_idle(lines, line->binary ? NULL : line->text, end - start, err);
		if (rc)
			return rc;
	} while (!line->text);
	return 1;
}

bool lines_any(const struct lines *lines, bool (*test)(const char *line), bool comments)
{
	char copy[LINES_MAX_BYTES + 1];

	for (size_t at = 0, length; at < lines->count; at += length + 1) {
		const char *start = lines->text + at, *end = memchr(start, '\n', lines->count - at);
		const char *text;

		length = end ? (size_t)(end - start) : lines->count - at;
		text = line_trim(copy, mempcpy(copy, start, min(length, sizeof(copy) - 1)),
				 comments);
		if (text && test(text))
			return true;
	}
	return false;
}

struct word lines_first(const struct lines *lines)
{
	struct word line = { lines->text, lines->text + lines->count };

	while (line.start < line.end && (*line.start == '\n' || word_is_space(*line.start)))
		line.start++;
	line.end = memchr(line.start, '\n', word_length(line)) ?: line.end;
	return line;
}

void lines_close(struct lines *lines)
{
	free(lines);
}
