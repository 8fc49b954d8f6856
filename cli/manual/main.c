/*
 * The build's generator of manual pages and completion: traintrace-manual FOLDER <completion.bash
 *
 * It is traintrace's own main with two functions replaced. program_run() here gets the list of
 * commands, and starts each in a child. There argp_parse() gets the command's tables, describes
 * them and exits. So a new command or option needs no line here.
 */
#include <err.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>

#include "../mpi/commands.h"
#include "base/cleanup.h"
#include "manual.h"

#define TABLES_LINE "@TABLES@"
#define EXIT_DESCRIBED 77

/* For argp_parse(), which has no parameter to bring them. */
static struct usage usage;
static FILE *completion;

static FILE *manual_open(const char *program, const char *command, const char *ending)
{
	char name[NAME_MAX];
	FILE *out;

	snprintf(name, sizeof(name), "%s%s%s%s", program, *command ? "-" : "", command, ending);
	out = fopen(name, "we");
	if (!out)
		err(EXIT_FAILED, "cannot make %s", name);
	return out;
}

static void manual_close(FILE *out)
{
	if (ferror(out) || fclose(out))
		err(EXIT_FAILED, "cannot write the manual");
}

static void usage_gather(const struct argp *argp) /* NOLINT(misc-no-recursion) */
{
	for (const struct argp_option *each = argp->options; each && (each->name || each->doc);
	     each++) {
		if (!each->name || each->flags & (OPTION_HIDDEN | OPTION_DOC))
			continue;
		if (usage.option_count == MANUAL_MAX_OPTIONS)
			errx(EXIT_FAILED, "%s has too many options", usage.command->name);
		usage.options[usage.option_count++] = each;
	}
	for (const struct argp_child *child = argp->children; child && child->argp; child++)
		usage_gather(child->argp);
}

static int compare_options(const void *a, const void *b)
{
	return strcmp((*(const struct argp_option *const *)a)->name,
		      (*(const struct argp_option *const *)b)->name);
}

error_t argp_parse(const struct argp *argp, int argc, char **argv, unsigned flags, int *index,
		   void *input)
{
	static const struct argp_option built_in[] = {
		{ "help", '?', NULL, 0, "List the options", 0 },
		{ "version", 'V', NULL, 0, "Print the version", 0 },
		{ 0 },
	};
	FILE *page = manual_open("traintrace", usage.command->name, ".1");

	(void)argc, (void)argv, (void)flags, (void)index, (void)input;
	usage.argp = argp;
	usage_gather(argp);
	qsort(usage.options, usage.option_count, sizeof(void *), compare_options);
	usage_gather(&(struct argp){ built_in });
	man_write_command(page, &usage);
	completion_write_command(completion, &usage);
	manual_close(page);
	manual_close(completion);
	_exit(EXIT_DESCRIBED);
}

static void manual_describe(const struct command *command)
{
	char *words[] = { (char *)command->name, NULL };
	int status = 0;
	pid_t child;

	usage.command = command;
	child = fflush(NULL) ? -1 : fork();
	if (!child)
		_exit(command->run(1, words));
	if (child < 0 || waitpid(child, &status, 0) < 0 || status != W_EXITCODE(EXIT_DESCRIBED, 0))
		errx(EXIT_FAILED, "cannot describe %s; does it call argp_parse?", command->name);
}

static void manual_write_program(const struct program *program,
				 void (*write_page)(FILE *, const struct program *))
{
	FILE *page = manual_open(program->name, "", ".1");

	write_page(page, program);
	manual_close(page);
	completion_write_program(completion, program);
}

int program_run(const struct program *program, int argc, char **argv)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (argc != 2 || chdir(argv[1]))
		errx(EXIT_USAGE, "name the folder to write to");
	completion = manual_open(program->name, "", ".bash");
	while (getline(&line, &size, stdin) > 0) {
		if (!strstr(line, TABLES_LINE)) {
			fputs(line, completion);
			continue;
		}
		manual_write_program(program, man_write_program);
		manual_write_program(&mpi_program, man_write_mpi);
		for (const struct command *const *each = program->commands; *each; each++)
			manual_describe(*each);
	}
	manual_close(completion);
	return EXIT_DONE;
}
