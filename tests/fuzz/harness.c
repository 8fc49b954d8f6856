/* Joins libFuzzer to the target named by $FUZZ_TARGET, and watches each command that it runs. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/time.h>

#include "../../cli/program/command.h"
#include "base/progress.h"
#include "fuzz.h"

/* CPU time, which a busy host does not stretch. A long command is stopped as by Ctrl-C. */
#define TICK_US 500000
#define STOP_TICKS 1
#define HANG_TICKS 20

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
void __ubsan_on_report(void); /* NOLINT(bugprone-reserved-identifier) */

extern const struct command command_analyze, command_anonymize, command_brief, command_compare,
	command_export, command_import, command_merge, command_replay, command_scale, command_sweep,
	command_synth, command_verify;

static const struct fuzz_target *target;
static const char *target_name, *scratch;
static struct fuzz_input {
	const uint8_t *bytes;
	size_t size;
} current;
static volatile sig_atomic_t ticks;

static void on_tick(int number)
{
	(void)number;
	if (++ticks >= STOP_TICKS)
		stop_requested = SIGINT;
	if (ticks >= HANG_TICKS)
		abort();
}

static void watch(long tick_us)
{
	const struct timeval tick = { 0, tick_us };

	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ tick, tick }, NULL);
	ticks = 0;
	stop_requested = 0;
}

const char *fuzz_path(const char *name)
{
	static char paths[8][PATH_MAX];
	static unsigned next;
	char *path = paths[next++ % COUNT_OF(paths)];

	snprintf(path, PATH_MAX, "%s/%s", scratch, name);
	return path;
}

int fuzz_create(const char *name)
{
	unlink(fuzz_path(name));
	return creat(fuzz_path(name), 0600);
}

void fuzz_save(const char *name, const void *bytes, size_t size)
{
	AUTO_FD int fd = fuzz_create(name);

	if (write(fd, bytes, size) != (ssize_t)size)
		abort();
}

size_t fuzz_load(const char *name, uint8_t *bytes, size_t room)
{
	AUTO_FD int fd = open(fuzz_path(name), O_RDONLY);
	off_t size = lseek(fd, 0, SEEK_END);

	return size > 0 && (size_t)size <= room && pread(fd, bytes, size, 0) == size ? size : 0;
}

static int lowest_free_descriptor(void)
{
	AUTO_FD int fd = dup(STDOUT_FILENO);

	return fd;
}

int fuzz_command(const char *format, ...)
{
	static const struct command *const commands[] = {
		&command_analyze,
		&command_anonymize,
		&command_brief,
		&command_compare,
		&command_export,
		&command_import,
		&command_merge,
		&command_replay,
		&command_scale,
		&command_sweep,
		&command_synth,
		&command_verify,
		NULL,
	};
	static const struct program program = { "traintrace", "", commands };
	char line[1024], *argv[64] = { "traintrace" }, *rest;
	int argc = 1, status, free_fd = lowest_free_descriptor();
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	fprintf(stderr, "traintrace %s\n", line);
	for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
		argv[argc++] = *word == '@' ? (char *)fuzz_path(word + 1) : word;
	watch(TICK_US);
	status = program_run(&program, argc, argv);
	watch(0);
	if (lowest_free_descriptor() != free_fd)
		abort();
	return status;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	target_name = getenv("FUZZ_TARGET");
	target = target_name ? fuzz_target_find(target_name) : NULL;
	scratch = getenv("FUZZ_SCRATCH");
	if (!target || !scratch) {
		fputs("set FUZZ_TARGET and FUZZ_SCRATCH, or use tests/fuzz/run\n", stderr);
		exit(EXIT_USAGE);
	}
	signal(SIGVTALRM, on_tick);
	return 0;
}

/* A long run goes on after undefined behaviour, which is reported once for each place. */
void __ubsan_on_report(void) /* NOLINT(bugprone-reserved-identifier) */
{
	static unsigned count;
	char path[PATH_MAX];
	AUTO_FD int fd = -1;

	snprintf(path, sizeof(path), "%s%d-%u", getenv("FUZZ_UNDEFINED") ?: "undefined-", getpid(),
		 ++count);
	fd = creat(path, 0600);
	if (write(fd, current.bytes, current.size) != (ssize_t)current.size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	current = (struct fuzz_input){ bytes, size };
	target->run(target_name, bytes, size);
	current.size = 0;
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
	uint64_t random = seed;

	return target->mutate(bytes, size, room, &random) ?: LLVMFuzzerMutate(bytes, size, room);
}
