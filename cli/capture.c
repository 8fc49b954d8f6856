/* The capture command: runs a job and writes its trace. */
#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/capture.h"
#include "command.h"
#include "output.h"

#define ACCELERATOR_NAME_MAX 31
#define RING_BYTES_MIN (4 * KIB)
#define RING_BYTES_MAX GIB

enum {
	OPTION_RING_SIZE = OPTION_OWN
};

struct capture_arguments {
	struct capture_options options;
	const char *output;
	bool force;
};

static const struct argp_option capture_option_list[] = {
	{ "output", 'o', "TRACE", 0,
	  "The trace to write. With -, it goes to standard output and the job's output to "
	  "standard error",
	  0 },
	{ "accelerator-type", 'g', "TYPE", 0, "What the job runs on, such as a100 or h100", 0 },
	{ "ring-size", OPTION_RING_SIZE, "SIZE", 0,
	  "Of each kernel buffer, a power of two (16MiB); raise it if events are lost", 0 },
	FORCE_OPTION,
	{ 0 },
};

static const char *parse_accelerator(char *name, const struct argp_state *state)
{
	size_t length = 0;

	for (; isalnum((unsigned char)name[length]); length++)
		name[length] = tolower((unsigned char)name[length]);
	if (!length || name[length] || length > ACCELERATOR_NAME_MAX)
		argp_error(state, "-g takes a short name of letters and digits, such as a100");
	return name;
}

static uint64_t parse_ring_size(const char *text, const struct argp_state *state)
{
	uint64_t bytes = 0;
	struct error err;

	command_check_option(state, "--ring-size", units_parse_size(text, &bytes, &err), &err);
	if (bytes < RING_BYTES_MIN || bytes > RING_BYTES_MAX || (bytes & (bytes - 1)))
		argp_error(state, "--ring-size takes a power of two from 4KiB to 1GiB");
	return bytes;
}

static void check_arguments(const struct capture_arguments *arguments,
			    const struct argp_state *state)
{
	if (!arguments->output)
		argp_error(state, "name the trace to write with -o");
	else if (!arguments->options.command)
		argp_error(state, "name the command to run, after --");
	else if (arguments->options.stdout_to_stderr && isatty(STDOUT_FILENO))
		argp_error(state, "a trace is not for a terminal; redirect it, or name a file");
}

static error_t capture_parse(int key, char *arg, struct argp_state *state)
{
	struct capture_arguments *arguments = state->input;

	switch (key) {
	case 'o':
		arguments->output = arg;
		arguments->options.stdout_to_stderr = strcmp(arg, "-") == 0;
		return 0;
	case 'g':
		arguments->options.accelerator = parse_accelerator(arg, state);
		return 0;
	case OPTION_RING_SIZE:
		arguments->options.ring_bytes = parse_ring_size(arg, state);
		return 0;
	case OPTION_FORCE:
		arguments->force = true;
		return 0;
	case ARGP_KEY_ARG: /* all from here on is the job's */
		arguments->options.command = state->argv + state->next - 1;
		state->next = state->argc;
		return 0;
	case ARGP_KEY_END:
		check_arguments(arguments, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

/* Or the trace could take a closed stream's number, and our messages. The job finds it closed. */
static void hold_closed_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	cleanup_fd(&fd);
}

static void print_summary(const struct capture_result *result, const char *path)
{
	fprintf(stderr, "traintrace: %s events (%s lost), %s files, %s threads in %s; %s in ",
		units_count(result->events).text, units_count(result->lost_events).text,
		units_count(result->files).text, units_count(result->threads).text,
		units_time((double)result->duration_ns / NS_PER_S).text,
		units_size(result->trace_bytes).text);
	text_print(stderr, path);
	fputc('\n', stderr);
}

/* A trace that was cut short is kept, but does not replace a whole one. */
static void keep_cut_trace(struct output *output, struct warnings *warnings)
{
	AUTO_FREE char *written = take_pointer(&output->written);

	warnings_add(warnings, "the job ran to its end, but its trace is cut short: %s",
		     written ? written : output->path);
}

static int capture_to_output(struct capture *capture, const struct capture_arguments *arguments)
{
	AUTO(output_discard) struct output output = { 0 };
	struct capture_result result;
	struct error err;
	int fd = output_open(&output, arguments->output, arguments->force, &err);
	int rc;

	if (fd < 0)
		return command_fail(&err);
	rc = capture_run(capture, fd, arguments->output, &result, &err);
	if (!result.ran) {
		command_fail(&err);
		return result.exit_status ? result.exit_status : EXIT_FAILED;
	}
	if (rc)
		keep_cut_trace(&output, &result.warnings);
	else
		rc = output_commit(&output, &err);
	if (rc)
		command_fail(&err);
	else
		print_summary(&result, arguments->output);
	command_warn(&result.warnings);
	return result.exit_status;
}

static int capture_main(int argc, char **argv)
{
	static const struct argp argp = {
		capture_option_list,
		capture_parse,
		"-o TRACE -- COMMAND...",
		"Runs a command, and records its I/O and that of all its descendants. Exits with "
		"the command's status. Needs root, or CAP_BPF and CAP_PERFMON.",
	};
	AUTO(capture_cleanup) struct capture *capture = NULL;
	struct capture_arguments arguments = { 0 };
	struct error err;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
	hold_closed_streams();
	if (capture_open(&capture, &arguments.options, &err))
		return command_fail(&err);
	return capture_to_output(capture, &arguments);
}

const struct command command_capture = {
	"capture",
	"Run a job and record its I/O",
	capture_main,
};
