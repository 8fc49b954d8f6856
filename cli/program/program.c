/* Picks a program's command and runs it. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "command.h"

static void program_usage(const struct program *program, FILE *out)
{
	fprintf(out, "%s\n\n", program->intro);
	for (const struct command *const *each = program->commands; *each; each++)
		fprintf(out, "  %-10s %s\n", (*each)->name, (*each)->summary);
	fprintf(out, "\nFor a command's options: %s COMMAND --help\n", program->name);
}

static void program_on_signal(int number)
{
	(void)number;
}

/* So that a write past `ulimit -f` fails like any other. A job would inherit SIG_IGN. */
static void program_survive_size_limit(void)
{
	if (signal(SIGXFSZ, program_on_signal) == SIG_IGN)
		signal(SIGXFSZ, SIG_IGN);
}

/* Or a file could take a closed stream's number, and our messages. A job finds it closed. */
static void program_hold_closed_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	cleanup_fd(&fd);
}

int program_run(const struct program *program, int argc, char **argv)
{
	static char version[64];
	char name[64];

	snprintf(version, sizeof(version), "%s " TRAINTRACE_VERSION, program->name);
	argp_program_version = version;
	argp_err_exit_status = EXIT_USAGE;
	program_survive_size_limit();
	program_hold_closed_streams();
	/* A message goes out in one piece, so that a job's own output cannot land inside it. */
	setlinebuf(stderr);
	if (argc < 2) {
		program_usage(program, stderr);
		return EXIT_USAGE;
	}
	if (argc == 3 && !strcmp(argv[1], "help")) {
		argv[1] = argv[2];
		argv[2] = "--help";
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		program_usage(program, stdout);
		return EXIT_DONE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts(version);
		return EXIT_DONE;
	}
	for (const struct command *const *each = program->commands; *each; each++) {
		if (strcasecmp(argv[1], (*each)->name) != 0)
			continue;
		snprintf(name, sizeof(name), "%s %s", program->name, (*each)->name);
		argv[1] = name;
		return (*each)->run(argc - 1, argv + 1);
	}
	fprintf(stderr, "%s: there is no command \"", program->name);
	text_print(stderr, argv[1]);
	fputs("\"\n\n", stderr);
	program_usage(program, stderr);
	return EXIT_USAGE;
}
