/* Formats errors and warnings. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *err, int code, const char *format, ...)
{
	/* A copy, so that a message may quote the one that it replaces. */
	struct error next;
	va_list args;

	va_start(args, format);
	errno = code;
	vsnprintf(next.message, sizeof(next.message), format, args);
	va_end(args);
	*err = next;
}

void warnings_add(struct warnings *warnings, const char *format, ...)
{
	char *text;
	va_list args;

	if (warnings->count == WARNINGS_MAX)
		return;
	text = warnings->text[warnings->count];
	va_start(args, format);
	vsnprintf(text, sizeof(warnings->text[0]), format, args);
	va_end(args);
	for (size_t i = 0; i < warnings->count; i++)
		if (strcmp(warnings->text[i], text) == 0)
			return;
	warnings->count++;
}

void warnings_append(struct warnings *warnings, const struct warnings *more)
{
	for (size_t i = 0; i < more->count; i++)
		warnings_add(warnings, "%s", more->text[i]);
}
