/* Takes strace's notation apart. */
#include "syntax.h"

#define DELETED " (deleted)"

/* Each of these goes from an opening mark to the byte after its closing one. */
static const char *skip_string(const char *at, const char *end)
{
	for (at++; at < end && *at != '"'; at++)
		at += *at == '\\';
	return min(at + 1, end);
}

/* A path has its own < and > escaped. Any other label may hold "->" and strings, in brackets. */
static const char *skip_label(const char *at, const char *end)
{
	bool path = at + 1 < end && (at[1] == '/' || at[1] == '\\');
	int depth = 0, brackets = 0;

	while (at < end) {
		char byte = *at;

		at = byte == '"' && !path ? skip_string(at, end) : at + 1;
		brackets += path ? 0 : (byte == '[') - (byte == ']');
		depth += brackets ? 0 : (byte == '<') - (byte == '>');
		if (!depth)
			break;
	}
	return at;
}

static bool starts_label(const char *at, struct word text)
{
	return at > text.start && (syntax_is_digit(at[-1]) || at[-1] == 'D') && at + 1 < text.end &&
	       at[1] != '<';
}

struct word syntax_take(struct word *rest)
{
	static const bool marks[256] = {
		['"'] = true, ['<'] = true, [','] = true, ['('] = true, ['['] = true,
		['{'] = true, [')'] = true, [']'] = true, ['}'] = true
	};
	struct word member;
	const char *at;
	int depth = 0;

	while (rest->start < rest->end && word_is_space(*rest->start))
		rest->start++;
	for (at = rest->start; at < rest->end;) {
		if (!marks[(unsigned char)*at]) {
			at++;
		} else if (*at == '"') {
			at = skip_string(at, rest->end);
		} else if (*at == '<') {
			at = starts_label(at, *rest) ? skip_label(at, rest->end) : at + 1;
		} else {
			bool opens = *at == '(' || *at == '[' || *at == '{';

			if (!opens && !depth)
				break;
			depth += opens ? 1 : *at == ',' ? 0 : -1;
			at++;
		}
	}
	member = (struct word){ rest->start, at };
	rest->start = at + (at < rest->end && *at == ',');
	return member;
}

/* From a closing bracket. */
static bool take_result(struct word rest, struct word *result)
{
	if (!syntax_starts(rest, ")"))
		return false;
	word_take_first(&rest);
	if (!word_is(word_take_first(&rest), "="))
		return false;
	*result = rest;
	return word_length(rest);
}

bool syntax_split(struct word text, struct syntax *syntax)
{
	struct word rest = text;
	size_t count = 0;

	for (size_t i = 0; i < SYNTAX_MAX_ARGUMENTS; i++)
		syntax->arguments[i] = (struct word){ text.end, text.end };
	for (const char *before = NULL; rest.start != before; count++) {
		struct word member;

		before = rest.start;
		member = syntax_take(&rest);
		if (count < SYNTAX_MAX_ARGUMENTS)
			syntax->arguments[count] = member;
	}
	if (take_result(rest, &syntax->result))
		return true;
	/* What a program writes to the terminal lands inside its call, with any brackets. */
	rest.start = memrchr(text.start, ')', word_length(text));
	return rest.start && take_result(rest, &syntax->result);
}

struct word syntax_after(struct word text, const char *key)
{
	while (text.start < text.end) {
		if (*text.start == *key && syntax_starts(text, key))
			return (struct word){ text.start + strlen(key), text.end };
		text.start =
			*text.start == '"' ? skip_string(text.start, text.end) : text.start + 1;
	}
	return text;
}

static int digit_value(char byte)
{
	int letter = (byte | ' ') - 'a';

	return syntax_is_digit(byte) ? byte - '0' : letter >= 0 && letter < 6 ? letter + 10 : 16;
}

bool syntax_number(struct word *text, int64_t *number)
{
	bool negative = syntax_starts(*text, "-");
	struct word digits = { text->start + negative, text->end };
	int base = syntax_starts(digits, "0x") ? 16 : syntax_starts(digits, "0") ? 8 : 10;
	const char *first = digits.start + (base == 16 ? 2 : 0), *at = first;
	int64_t value = 0;

	for (; at < text->end && digit_value(*at) < base; at++)
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit_value(*at), &value))
			value = INT64_MAX;
	if (at == first)
		return false;
	text->start = at;
	*number = negative ? -value : value;
	return true;
}

static int errno_named(struct word name)
{
	static const struct {
		const char *name;
		int code;
	} known[] = {
		{ "ENOENT", ENOENT },	{ "EAGAIN", EAGAIN }, { "ETIMEDOUT", ETIMEDOUT },
		{ "EINTR", EINTR },	{ "EINVAL", EINVAL }, { "EACCES", EACCES },
		{ "ENOTDIR", ENOTDIR }, { "EISDIR", EISDIR }, { "EEXIST", EEXIST },
		{ "ECHILD", ECHILD },	{ "EPIPE", EPIPE },   { "EBADF", EBADF },
		{ "ENOSPC", ENOSPC },	{ "EPERM", EPERM },   { "ECONNRESET", ECONNRESET },
	};

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (word_is(name, known[i].name))
			return known[i].code;
	return EIO;
}

bool syntax_result(struct word *text, int64_t *result)
{
	struct word rest = *text;

	if (syntax_starts(*text, "? ERESTART")) {
		*result = -EINTR;
		return true;
	}
	if (!syntax_number(text, result) ||
	    (word_length(*text) && !word_is_space(*text->start) && *text->start != '<'))
		return false;
	if (*result < 0) {
		word_take_first(&rest);
		*result = -errno_named(word_take_first(&rest));
	}
	return true;
}

/* Takes what follows a backslash. */
static char take_escape(struct word *text)
{
	static const char letters[] = "tnvfr";
	bool hex = *text->start == 'x';
	int base = hex ? 16 : 8, value = 0;
	const char *letter = strchr(letters, *text->start), *end = min(text->start + 3, text->end);

	if (letter) {
		text->start++;
		return (char)('\t' + (letter - letters));
	}
	if (!hex && digit_value(*text->start) >= base)
		return *text->start++;
	for (text->start += hex; text->start < end && digit_value(*text->start) < base;
	     text->start++)
		value = value * base + digit_value(*text->start);
	return (char)value;
}

/* `buffer` holds TRACE_MAX_PATH bytes, which is one more than any name may have. */
static struct word unescape(struct word text, char *buffer)
{
	size_t used = 0;

	if (!memchr(text.start, '\\', word_length(text)))
		return text;
	while (text.start < text.end && used < TRACE_MAX_PATH) {
		char byte = *text.start++;

		if (byte == '\\' && text.start < text.end)
			byte = take_escape(&text);
		buffer[used] = byte;
		used += byte != '\0';
	}
	return (struct word){ buffer, buffer + used };
}

int syntax_path(struct input *input, struct word text, struct error *err)
{
	char buffer[TRACE_MAX_PATH];

	if (!syntax_starts(text, "\""))
		return 0;
	text = (struct word){ text.start + 1, skip_string(text.start, text.end) - 1 };
	return text.start < text.end ? calls_name(input, unescape(text, buffer), err) : 0;
}

/* Such as pipe:[INODE], UNIX-STREAM:[INODE->PEER] or TCP:[ADDRESS->ADDRESS]. */
static enum subject label_subject(struct word label)
{
	if (syntax_starts(label, "/"))
		return SUBJECT_FILE;
	if (syntax_starts(label, "pipe:["))
		return SUBJECT_PIPE;
	if (syntax_starts(label, "socket:[") || syntax_starts(label, "UNIX"))
		return SUBJECT_SOCKET;
	if (syntax_starts(label, "TCP") || syntax_starts(label, "UDP"))
		return SUBJECT_NETWORK;
	return syntax_has(label, ":") ? SUBJECT_OTHER : SUBJECT_FILE;
}

int syntax_label(struct input *input, struct word text, struct call *call, struct error *err)
{
	char buffer[TRACE_MAX_PATH];
	const char *device;
	struct word label;
	int64_t inode;
	int name;

	if (!syntax_starts(text, "<"))
		return 0;
	label = (struct word){ text.start + 1, text.end };
	/* A path's label holds another only for a device. */
	label.end = memchr(label.start, '>', word_length(label)) ?: label.end;
	device = memchr(label.start, '<', word_length(label));
	label = unescape((struct word){ label.start, device ?: label.end }, buffer);
	call->subject = device && device[1] == 'c' ? SUBJECT_OTHER : label_subject(label);
	if (call->subject != SUBJECT_FILE) {
		label = syntax_after(label, ":[");
		call->label = call->subject != SUBJECT_NETWORK && syntax_number(&label, &inode)
				      ? (uint64_t)inode
				      : 0;
		return 0;
	}
	if (word_length(label) > strlen(DELETED) &&
	    !memcmp(label.end - strlen(DELETED), DELETED, strlen(DELETED)))
		label.end -= strlen(DELETED);
	name = calls_name(input, label, err);
	call->label = max(name, 0);
	return min(name, 0);
}
