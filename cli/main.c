/* The program: picks a command and runs it. */
#include <signal.h>
#include <string.h>

#include "base/arith.h"
#include "base/text.h"
#include "command.h"

extern const struct command command_analyze;
extern const struct command command_capture;
extern const struct command command_clean;
extern const struct command command_compare;
extern const struct command command_doctor;
extern const struct command command_export;
extern const struct command command_import;
extern const struct command command_merge;
extern const struct command command_prepare;
extern const struct command command_qualify;
extern const struct command command_replay;
extern const struct command command_scale;
extern const struct command command_sweep;
extern const struct command command_synth;
extern const struct command command_verify;

static const struct command *const commands[] = {
	&command_capture, &command_analyze, &command_replay,  &command_sweep,	&command_synth,
	&command_scale,	  &command_compare, &command_qualify, &command_prepare, &command_clean,
	&command_import,  &command_export,  &command_merge,   &command_verify,	&command_doctor,
};

static void print_usage(FILE *out)
{
	fputs("Usage: traintrace COMMAND [OPTION...]\n"
	      "Records a training job's I/O, replays it on another drive, and reports how busy\n"
	      "the accelerators would stay.\n\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nFor a command's options: traintrace COMMAND --help\n", out);
}

int main(int argc, char **argv)
{
	char name[64];

	argp_err_exit_status = EXIT_USAGE;
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(stdout);
		return EXIT_DONE;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("traintrace " TRAINTRACE_VERSION);
		return EXIT_DONE;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (strcasecmp(argv[1], commands[i]->name) != 0)
			continue;
		snprintf(name, sizeof(name), "traintrace %s", commands[i]->name);
		argv[1] = name;
		return commands[i]->run(argc - 1, argv + 1);
	}
	fputs("traintrace: there is no command \"", stderr);
	text_print(stderr, argv[1]);
	fputs("\"\n\n", stderr);
	print_usage(stderr);
	return EXIT_USAGE;
}
