/* Writes manual pages. */
#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "manual.h"

/* Of a name or of text. A hyphen between letters stays one; any other is a minus sign. */
static void man_text(FILE *out, const char *text, size_t length)
{
	bool in_option = false;

	for (size_t i = 0; i < length && text[i]; i++) {
		bool follows_word = i && isalnum((unsigned char)text[i - 1]);

		in_option = text[i] == '-' ? in_option || !follows_word
					   : in_option && isalnum((unsigned char)text[i]);
		if ((!i || text[i - 1] == '\n') && strchr(".'", text[i]))
			fputs("\\&", out);
		if (text[i] == '\\' || (text[i] == '-' && in_option))
			fputs(text[i] == '-' ? "\\-" : "\\e", out);
		else
			fputc(text[i], out);
	}
}

static void man_line(FILE *out, const char *text, size_t length)
{
	man_text(out, text, length);
	fputc('\n', out);
}

static void man_head(FILE *out, const char *program, const char *command, const char *summary)
{
	char name[128];

	snprintf(name, sizeof(name), "%s%s%s", program, command ? "\\-" : "", command ?: "");
	fputs(".TH ", out);
	for (const char *at = name; *at; at++)
		fputc(toupper((unsigned char)*at), out);
	fprintf(out,
		" 1 \"\" \"traintrace " TRAINTRACE_VERSION "\" \"traintrace manual\"\n"
		".nh\n.ad l\n.SH NAME\n%s \\- %c",
		name, tolower((unsigned char)*summary));
	man_line(out, summary + 1, SIZE_MAX);
	fputs(".SH SYNOPSIS\n", out);
}

/* An intro is "Usage: SYNOPSIS", and then lines that describe. */
static void man_write_intro(FILE *out, const struct program *program, const char *summary)
{
	const char *synopsis = strchr(program->intro, ' ') + 1, *end = strchr(synopsis, '\n');

	man_head(out, program->name, NULL, summary);
	man_line(out, synopsis, end - synopsis);
	fprintf(out, ".br\n%s \\-\\-help | \\-\\-version\n.SH DESCRIPTION\n", program->name);
	man_line(out, end + 1, SIZE_MAX);
	fputs(".SH COMMANDS\n", out);
	for (const struct command *const *each = program->commands; *each; each++) {
		fprintf(out, ".TP 26\n.BR traintrace\\-%s (1)\n", (*each)->name);
		man_line(out, (*each)->summary, SIZE_MAX);
	}
}

void man_write_program(FILE *out, const struct program *program)
{
	static const char rest[] = {
#include "traintrace.1.inc"
		0
	};

	man_write_intro(out, program, "measure how busy a drive would keep a job's accelerators");
	fputs(rest, out);
}

void man_write_mpi(FILE *out, const struct program *program)
{
	man_write_intro(out, program, "replay a training job's I/O from many hosts");
	fputs(".SH SEE ALSO\n.BR traintrace (1),\n.BR mpirun (1),\nand\n.I docs/replay.md\n"
	      "in the documentation's folder.\n",
	      out);
}

static void man_write_option(FILE *out, const char *command, const struct argp_option *option)
{
	AUTO_FREE char *values = NULL;
	size_t length = 0;
	FILE *list = open_memstream(&values, &length);
	char name[64];

	fputs(".TP\n", out);
	if (option_letter(option))
		fprintf(out, "\\fB\\-%c\\fR, ", option_letter(option));
	snprintf(name, sizeof(name), "--%s", option->name);
	fputs("\\fB", out);
	man_text(out, name, SIZE_MAX);
	fprintf(out, "\\fR%s\\fI%s\\fR\n", option->arg ? " " : "", option->arg ?: "");
	man_line(out, option->doc ?: "", SIZE_MAX);
	if (!list)
		return;
	values_write(list, command, option->name);
	/* Where the option's own text does not name them all. */
	if (!fclose(list) && length && !strstr(option->doc ?: "", strrchr(values, ' ') + 1))
		fprintf(out, ".br\nKnown:\\fB%s\\fR\n", values);
}

/* What --help prints after the options. Its indented lines are a name, and what that means. */
static void man_write_notes(FILE *out, const struct argp *argp)
{
	const char *given = strchr(argp->doc, '\v'), *text = given ? given + 1 : NULL;

	if (argp->help_filter)
		text = argp->help_filter(ARGP_KEY_HELP_POST_DOC, text, NULL);
	if (text)
		fputs(".SH NOTES\n", out);
	for (; text && *text; text += strspn(text, "\n")) {
		size_t length;

		if (*text == ' ') {
			text += strspn(text, " ");
			length = strcspn(text, " \n");
			fprintf(out, ".TP 12\n.B %.*s\n", (int)length, text);
			text += length + strspn(text + length, " ");
		} else {
			fputs(".PP\n", out);
		}
		length = strcspn(text, "\n");
		man_line(out, text, length);
		text += length;
	}
}

void man_write_command(FILE *out, const struct usage *usage)
{
	const char *name = usage->command->name, *form = usage->argp->args_doc ?: "";

	man_head(out, "traintrace", name, usage->command->summary);
	do {
		size_t length = strcspn(form, "\n");

		fprintf(out, ".br\n\\fBtraintrace %s\\fR [OPTION...] ", name);
		man_line(out, form, length);
		form += length;
	} while (*form++);
	fputs(".SH DESCRIPTION\n", out);
	man_line(out, usage->argp->doc, strcspn(usage->argp->doc, "\v"));
	fputs(".SH OPTIONS\n", out);
	for (size_t i = 0; i < usage->option_count; i++)
		man_write_option(out, name, usage->options[i]);
	man_write_notes(out, usage->argp);
	fputs(".SH SEE ALSO\n.BR traintrace (1)\n"
	      "has the units, the exit statuses and examples, and says where the manual is.\n",
	      out);
}
