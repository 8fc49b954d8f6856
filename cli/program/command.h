/* What every command is made of, and the conventions that they share. */
#pragma once

#include <argp.h>

#include "base/error.h"
#include "base/json.h"
#include "replay/team.h"
#include "signals.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_BELOW = 3,
};

struct command {
	const char *name;
	const char *summary;
	/* argv[0] is "traintrace NAME". Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* Set by traintrace-mpi before it runs a command, and else NULL. Only host 0's output is seen. */
extern struct team *command_team;

struct program {
	const char *name;
	const char *intro;		       /* of its help, before the commands */
	const struct command *const *commands; /* up to a NULL */
};

/* Runs the command that the arguments name, and gives its exit status. */
int program_run(const struct program *program, int argc, char **argv);
/*
 * Prints "traintrace: MESSAGE" to standard error, and gives EXIT_FAILED. In a team it ends the
 * other hosts' work too, and the message is that of the first to fail.
 */
int command_fail(const struct error *err);
/* Prints each as "warning: ..." to standard error. */
void command_warn(const struct warnings *warnings);
/* For argp parsers: when rc is not 0, ends the program with the message and EXIT_USAGE. */
void command_check_option(const struct argp_state *state, const char *option, int rc,
			  const struct error *err);
/* For argp parsers: takes the one trace argument, on ARGP_KEY_ARG and ARGP_KEY_END. */
error_t command_parse_trace(int key, const char *arg, const struct argp_state *state,
			    const char **trace);

/*
 * Adds `schema` and `warnings` to a report and prints the warnings; then prints the report, as
 * JSON or through `render`. Returns the exit status, which is a failure if the output was lost.
 */
int command_report(json_object *report, const struct warnings *warnings, bool as_json,
		   void (*render)(json_object *report));

/* Keys of long options that several commands have; a command's own start at OPTION_OWN. */
enum option_key {
	OPTION_JSON = 0x100,
	OPTION_FORCE,
	OPTION_TARGET,
	OPTION_HTML,
	OPTION_OWN = 0x200,
};

#define JSON_OPTION                                                                                \
	{                                                                                          \
		"json", OPTION_JSON, NULL, 0, "Print one JSON object instead of text", 0           \
	}
