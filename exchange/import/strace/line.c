/* Reads a line's prefix, and tells what kind of line it is. */
#include "line.h"

#include "base/clock.h"

/* A whole number above any pid is a time. */
#define MOST_PID 100000000

static const char *skip_past(struct word text, char mark)
{
	const char *at = memchr(text.start, mark, word_length(text));

	for (at = at ? at + 1 : text.end; at < text.end && word_is_space(*at);)
		at++;
	return at;
}

static void prefix_take_pid(struct word *line, struct prefix *prefix)
{
	struct word rest = *line;
	int64_t pid;

	prefix->bracketed = syntax_starts(rest, "[pid");
	if (prefix->bracketed)
		word_take_first(&rest);
	if (syntax_starts(rest, "0") || !syntax_number(&rest, &pid) || pid <= 0 || pid >= MOST_PID)
		return;
	if (syntax_starts(rest, "<"))
		rest.start = (const char *)memchr(rest.start, '>', word_length(rest)) ?: rest.start;
	else if (!word_length(rest) || !(word_is_space(*rest.start) || *rest.start == ']'))
		return;
	word_take_first(&rest);
	*line = rest;
	prefix->pid = pid;
}

static void prefix_take_time(struct word *line, struct prefix *prefix)
{
	struct word rest = *line, time = word_take_first(&rest);
	uint64_t hours = 0, minutes = 0;
	bool of_day = word_length(time) >= strlen("00:00:00") && time.start[5] == ':' &&
		      word_pair((struct word){ time.start, time.start + 5 }, ':', &hours, &minutes);

	time.start += of_day ? strlen("00:00:") : 0;
	if (!calls_seconds(time, &prefix->ns))
		return;
	prefix->ns += (int64_t)(hours * 60 + minutes) * 60 * NS_PER_S;
	prefix->clock = of_day ? CLOCK_OF_DAY : CLOCK_SECONDS;
	prefix->fine = syntax_has(time, ".") || syntax_has(time, ",");
	*line = rest;
}

struct prefix prefix_take(struct word *line)
{
	struct prefix prefix = { 0 };

	prefix_take_pid(line, &prefix);
	if (word_length(*line) && syntax_is_digit(*line->start))
		prefix_take_time(line, &prefix);
	if (syntax_starts(*line, "(+"))
		line->start = skip_past(*line, ')');
	for (int i = 0; i < 2 && syntax_starts(*line, "["); i++)
		line->start = skip_past(*line, ']');
	return prefix;
}

struct word line_name(struct word text)
{
	struct word name = { text.start, text.start };

	while (name.end < text.end && ((*name.end >= 'a' && *name.end <= 'z') || *name.end == '_' ||
				       (name.end > name.start && syntax_is_digit(*name.end))))
		name.end++;
	return name;
}

enum line_kind line_kind(struct word body)
{
	struct word name = line_name(body);

	if (word_length(name))
		return name.end < body.end && *name.end == '(' ? LINE_CALL : LINE_FOREIGN;
	if (syntax_starts(body, "<... ") && syntax_has(body, " resumed>"))
		return LINE_RESUMED;
	if (syntax_starts(body, "+++ "))
		return syntax_starts(body, "+++ superseded") ? LINE_SIGNAL : LINE_EXIT;
	return syntax_starts(body, "--- ") && syntax_ends(body, " ---") ? LINE_SIGNAL
									: LINE_FOREIGN;
}

bool line_is_unfinished(struct word body)
{
	return syntax_ends(body, " ...>");
}

bool line_has_result(struct word body)
{
	for (const char *at = body.end; (at = memrchr(body.start, '=', at - body.start));) {
		const char *before = at;

		while (before > body.start && word_is_space(before[-1]))
			before--;
		if (before < at && before > body.start && before[-1] == ')')
			return true;
	}
	return false;
}
