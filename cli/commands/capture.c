/* The capture command: runs a job or attaches to one, and writes its trace. */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "../program/command.h"
#include "../program/output.h"
#include "../program/status_line.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/capture.h"

#define ACCELERATOR_NAME_MAX 31
#define RING_BYTES_MIN (4 * KIB)
#define RING_BYTES_MAX GIB
#define TRACE_BYTES_MIN (16 * KIB)
/* A job's helpers often outlive it by less. */
#define BACKGROUND_NOTICE_NS NS_PER_S

enum {
	OPTION_RING_SIZE = OPTION_OWN,
	OPTION_NO_FRAMEWORK,
	OPTION_NO_CUDA,
	OPTION_NO_COUNTERS,
	OPTION_CUDA_LAUNCHES,
	OPTION_CUDA_RETURNS,
	OPTION_PID,
	OPTION_CGROUP,
	OPTION_PATH,
	OPTION_DURATION,
	OPTION_MAX_SIZE,
};

struct capture_arguments {
	struct capture_options options;
	struct destination output;
};

static const struct argp_option capture_option_list[] = {
	{ "output", 'o', "TRACE", 0,
	  "The trace to write. With -, it goes to standard output and the job's output to "
	  "standard error",
	  0 },
	{ "accelerator-type", 'g', "TYPE", 0, "What the job runs on, such as a100 or h100", 0 },
	{ "pid", OPTION_PID, "PID", 0, "Record this running process and its descendants", 0 },
	{ "cgroup", OPTION_CGROUP, "PATH", 0, "Record the processes in this cgroup and below it",
	  0 },
	{ "path", OPTION_PATH, "DIR", 0, "Keep only the files under this folder; may be repeated",
	  0 },
	{ "duration", OPTION_DURATION, "TIME", 0, "Stop recording after this long; the job runs on",
	  0 },
	{ "max-size", OPTION_MAX_SIZE, "SIZE", 0,
	  "Stop recording before the trace outgrows this; the job runs on", 0 },
	{ "ring-size", OPTION_RING_SIZE, "SIZE", 0,
	  "The size of each BPF ring buffer, a power of two (default 16MiB); raise it if events "
	  "are lost",
	  0 },
	{ "no-framework", OPTION_NO_FRAMEWORK, NULL, 0, "Put no probes on PyTorch or TensorFlow",
	  0 },
	{ "no-cuda", OPTION_NO_CUDA, NULL, 0, "Put no probes on CUDA, NCCL or cuFile", 0 },
	{ "no-counters", OPTION_NO_COUNTERS, NULL, 0, "Do not ask nvidia-smi how busy the GPUs are",
	  0 },
	{ "cuda-launches", OPTION_CUDA_LAUNCHES, NULL, 0,
	  "Record kernel launches too, which slows each a little", 0 },
	{ "cuda-returns", OPTION_CUDA_RETURNS, NULL, 0,
	  "Time CUDA calls with return probes; on some kernels these kill a job under seccomp", 0 },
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

static pid_t parse_pid(const char *text, const struct argp_state *state)
{
	char *end;
	long pid = strtol(text, &end, 10);

	if (*end || pid <= 0 || pid > INT_MAX)
		argp_error(state, "--pid takes the id of one process, as ps shows it");
	return pid;
}

/* The options that say what is recorded, and for how long. */
static error_t parse_scope(int key, const char *arg, const struct argp_state *state,
			   struct capture_options *options)
{
	struct error err;

	if ((key == OPTION_PID && options->pid) || (key == OPTION_CGROUP && options->cgroup))
		argp_error(state, "give --pid or --cgroup once; for several processes, name their "
				  "parent or their cgroup");
	switch (key) {
	case OPTION_PID:
		options->pid = parse_pid(arg, state);
		return 0;
	case OPTION_CGROUP:
		options->cgroup = arg;
		return 0;
	case OPTION_PATH:
		if (options->path_count == CAPTURE_PATHS_MAX)
			argp_error(state, "--path may be given %d times at most",
				   CAPTURE_PATHS_MAX);
		else
			options->paths[options->path_count++] = arg;
		return 0;
	case OPTION_DURATION:
		command_check_option(state, "--duration",
				     units_parse_time(arg, &options->duration_ns, &err), &err);
		if (options->duration_ns <= 0)
			argp_error(state, "--duration takes a time above zero, such as 5m");
		return 0;
	case OPTION_MAX_SIZE:
		command_check_option(state, "--max-size",
				     units_parse_size(arg, &options->max_bytes, &err), &err);
		if (options->max_bytes < TRACE_BYTES_MIN)
			argp_error(state, "--max-size takes a size of 16KiB or more");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void check_arguments(const struct capture_arguments *arguments,
			    const struct argp_state *state)
{
	const struct capture_options *options = &arguments->options;

	if (!arguments->output.path)
		argp_error(state, "name the trace to write with -o");
	else if (!!options->command + !!options->pid + !!options->cgroup != 1)
		argp_error(state,
			   "name one job: a command to run, after --, or --pid, or --cgroup");
	else if (options->no_cuda && (options->cuda_launches || options->cuda_returns))
		argp_error(state, "--no-cuda does not go with --cuda-launches or --cuda-returns");
	else if (options->stdout_to_stderr && isatty(STDOUT_FILENO))
		argp_error(state, "a trace is binary, and standard output is a terminal; redirect "
				  "it, or name a file");
}

static error_t capture_parse(int key, char *arg, struct argp_state *state)
{
	struct capture_arguments *arguments = state->input;

	switch (key) {
	case 'o':
		arguments->output.path = arg;
		arguments->options.stdout_to_stderr = destination_is_stdout(arg);
		return 0;
	case 'g':
		arguments->options.accelerator = parse_accelerator(arg, state);
		return 0;
	case OPTION_RING_SIZE:
		arguments->options.ring_bytes = parse_ring_size(arg, state);
		return 0;
	case OPTION_NO_FRAMEWORK:
		arguments->options.no_framework = true;
		return 0;
	case OPTION_NO_COUNTERS:
		arguments->options.no_counters = true;
		return 0;
	case OPTION_NO_CUDA:
		arguments->options.no_cuda = true;
		return 0;
	case OPTION_CUDA_LAUNCHES:
		arguments->options.cuda_launches = true;
		return 0;
	case OPTION_CUDA_RETURNS:
		arguments->options.cuda_returns = true;
		return 0;
	case OPTION_FORCE:
		arguments->output.force = true;
		return 0;
	case ARGP_KEY_ARG: /* all from here on is the job's */
		arguments->options.command = state->argv + state->next - 1;
		state->next = state->argc;
		return 0;
	case ARGP_KEY_END:
		check_arguments(arguments, state);
		return 0;
	default:
		return parse_scope(key, arg, state, &arguments->options);
	}
}

/* What is shown while recording. */
struct display {
	struct status_line status_line;
	struct capture_status last;
	bool announces; /* that recording has begun, where no job's output would show it */
};

static void display_status(void *context, const struct capture_status *status)
{
	struct display *display = context;
	int64_t period_ns = status->duration_ns - display->last.duration_ns;
	double moved_mib = (double)(status->moved_bytes - display->last.moved_bytes) / MIB;
	char line[128];

	if (display->announces)
		fputs("traintrace: recording; Ctrl-C ends the capture, and not the job\n", stderr);
	display->announces = false;
	if (display->last.background_ns < BACKGROUND_NOTICE_NS &&
	    status->background_ns >= BACKGROUND_NOTICE_NS)
		fputs("traintrace: the job has gone into the background, and is recorded while it "
		      "works; Ctrl-C ends the capture\n",
		      stderr);
	snprintf(line, sizeof(line), "traintrace: %s events, %.1f MiB/s, %s lost",
		 units_count(status->events).text, moved_mib * NS_PER_S / (double)period_ns,
		 units_count(status->lost_events).text);
	if (display->last.duration_ns)
		status_line_show(&display->status_line, line);
	display->last = *status;
}

static void print_summary(const struct capture_status *status, const char *path)
{
	fprintf(stderr, "traintrace: %s events (%s lost), %s files, %s threads in %s; %s in ",
		units_count(status->events).text, units_count(status->lost_events).text,
		units_count(status->files).text, units_count(status->threads).text,
		units_time((double)status->duration_ns / NS_PER_S).text,
		units_size(status->trace_bytes).text);
	text_print(stderr, path);
	fputc('\n', stderr);
}

/* A trace that was cut short is kept, but does not replace a whole one. */
static void keep_cut_trace(struct output *output, struct warnings *warnings)
{
	AUTO_FREE char *written = take_pointer(&output->written);

	warnings_add(warnings, "the job is not affected, but its trace is cut short: %s",
		     written ? written : output->path);
}

/* Under sudo, the output is only ever touched with the caller's rights. */
static int open_as_caller(struct output *output, const struct capture_arguments *arguments,
			  struct error *err)
{
	int rc = caller_borrow(arguments->options.caller, err);
	AUTO_FD int fd = rc ? rc : output_open_in_place(output, &arguments->output, err);

	rc = caller_return(arguments->options.caller, err);
	return rc ? rc : take_fd(&fd);
}

static int settle_as_caller(struct output *output, const struct caller *caller, bool keep,
			    struct error *err)
{
	int rc = caller_borrow(caller, err);

	if (rc)
		return rc;
	if (keep)
		rc = output_commit(output, err);
	output_discard(output);
	return caller_return(caller, err) ?: rc;
}

/* Returns EXIT_DONE or EXIT_FAILED. `ran` tells whether recording began. */
static int capture_to_output(struct capture *capture, const struct capture_arguments *arguments,
			     struct display *display, bool *ran)
{
	struct output output = { 0 };
	struct capture_result result;
	struct error err;
	int fd = open_as_caller(&output, arguments, &err);
	int rc;

	if (fd < 0)
		return command_fail(&err);
	rc = capture_run(capture, fd, arguments->output.path, &result, &err);
	status_line_clear(&display->status_line);
	rc = rc ?: output_sync(&output, &err);
	*ran = result.ran;
	if (rc)
		command_fail(&err);
	if (rc && result.ran)
		keep_cut_trace(&output, &result.warnings);
	if (settle_as_caller(&output, arguments->options.caller, !rc, &err))
		rc = command_fail(&err);
	if (!rc)
		print_summary(&result.status, arguments->output.path);
	command_warn(&result.warnings);
	return rc ? EXIT_FAILED : EXIT_DONE;
}

static int capture_main(int argc, char **argv)
{
	static const struct argp argp = {
		capture_option_list,
		capture_parse,
		"-o TRACE -- COMMAND...\n-o TRACE --pid PID\n-o TRACE --cgroup PATH",
		"Records the I/O of a command, or of a job that is running, with all its "
		"descendants. Exits with the command's status. Needs root, or CAP_BPF and "
		"CAP_PERFMON.",
	};
	AUTO(caller_free) struct caller caller = { 0 };
	struct display display = { 0 };
	struct capture_arguments arguments = {
		.options = { .caller = &caller,
			     .report = display_status,
			     .report_context = &display },
		.output.readers = READERS_NONE, /* it holds paths and user names */
	};
	AUTO(capture_cleanup) struct capture *capture = NULL;
	int status, job_status;
	struct error err;
	bool ran = false;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
	display.announces = !arguments.options.command;
	if (caller_find(&caller, &err) || capture_open(&capture, &arguments.options, &err))
		return command_fail(&err);
	status = capture_to_output(capture, &arguments, &display, &ran);
	job_status = capture_wait(capture);
	return job_status || (ran && arguments.options.command) ? job_status : status;
}

const struct command command_capture = {
	"capture",
	"Record a job's I/O",
	capture_main,
};
