/* traintrace-mpi: runs a command on every process that mpirun started, as one team. */
#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "base/progress.h"
#include "base/units.h"
#include "commands.h"
#include "world.h"

#define USUAL_TIMEOUT_NS (20 * NS_PER_S)
#define LEAST_TIMEOUT_NS (500 * NS_PER_MS)
#define MOST_TIMEOUT_NS (86400 * NS_PER_S)
/* A large job's processes may start minutes apart. */
#define START_TIMEOUTS 15

struct launch {
	struct peers *peers;
	int64_t timeout_ns;
};

/* The value if the word at *at is this option, with *at moved to its last word. */
static const char *option_value(const char *option, int argc, char **argv, int *at)
{
	size_t length = strlen(option);

	if (strncmp(argv[*at], option, length) != 0)
		return NULL;
	if (argv[*at][length])
		return argv[*at][length] == '=' ? argv[*at] + length + 1 : NULL;
	return *at + 1 < argc ? argv[++*at] : "";
}

/* Takes the option out of the arguments, since no command has it. */
static int take_timeout(int *argc, char **argv, int64_t *timeout_ns, struct error *err)
{
	int kept = 1;

	for (int i = 1; i < *argc; i++) {
		const char *text = option_value(TIMEOUT_OPTION, *argc, argv, &i);
		int64_t ns = 0;

		if (!text)
			argv[kept++] = argv[i];
		else if (units_parse_time(text, &ns, err) || ns < LEAST_TIMEOUT_NS ||
			 ns > MOST_TIMEOUT_NS)
			return fail(err, EINVAL, TIMEOUT_OPTION " takes a time from 0.5s to a day");
		else
			*timeout_ns = ns;
	}
	*argc = kept;
	argv[kept] = NULL;
	return 0;
}

/* A trace and a target may be at another path on each host. What they are is compared later. */
static int check_arguments(int argc, char **argv, int64_t timeout_ns, struct error *err)
{
	AUTO_FREE char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		return fail_memory(err);
	for (int i = 1; i < argc; i++)
		if (!option_value("--target", argc, argv, &i) && fnmatch("*.ttr", argv[i], 0))
			fprintf(out, "%s%s", ftell(out) ? " " : "", argv[i]);
	if (timeout_ns != USUAL_TIMEOUT_NS)
		fprintf(out, " " TIMEOUT_OPTION " %s", units_time((double)timeout_ns / 1e9).text);
	if (fclose(out))
		return fail_memory(err);
	return team_check_same(command_team, TRAINTRACE_VERSION, "another version", err)
		       ?: team_check_same(command_team, text, "other options", err);
}

/* mpirun ends all hosts once one exits with an error, so none does before host 0 has written. */
static int launch_end(struct launch *launch, int status)
{
	struct error err;

	if (team_agree(command_team, 0, &err) && !status)
		status = command_fail(&err);
	fflush(NULL);
	team_resume(command_team);
	team_reduce(command_team, &status, sizeof(status), NULL, &err);
	team_close(take_pointer(&command_team));
	world_close(launch->peers, launch->timeout_ns);
	return status;
}

/* argp exits by itself, after help or wrong usage. */
static void launch_on_exit(int status, void *launch)
{
	if (command_team)
		launch_end(launch, status);
}

/* The streams and not the descriptors, so that MPI's own messages still get out. */
static void silence(void)
{
	FILE *nowhere = fopen("/dev/null", "we");

	if (nowhere)
		stdout = stderr = nowhere;
}

int main(int argc, char **argv)
{
	static struct launch launch = { .timeout_ns = USUAL_TIMEOUT_NS };
	struct error usage, err;
	int misused = take_timeout(&argc, argv, &launch.timeout_ns, &usage);

	/* This must work where MPI cannot start, as on a login node. */
	if (argc == 2 && argv[1][0] == '-')
		return program_run(&mpi_program, argc, argv);
	if (world_open(&launch.peers, START_TIMEOUTS * launch.timeout_ns, &err) ||
	    team_open(&command_team, launch.peers, launch.timeout_ns, &stop_requested, &err))
		return command_fail(&err);
	if (team_host(command_team))
		silence();
	on_exit(launch_on_exit, &launch);
	if (misused) {
		command_fail(&usage);
		return launch_end(&launch, EXIT_USAGE);
	}
	if (check_arguments(argc, argv, launch.timeout_ns, &err)) {
		command_fail(&err);
		return launch_end(&launch, EXIT_USAGE);
	}
	return launch_end(&launch, program_run(&mpi_program, argc, argv));
}
