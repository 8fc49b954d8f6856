/* Recovers the environment as exec passed it. glibc drops pointers, and leaves the text alone. */
#include "capture/environment.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/arith.h"
#include "base/cleanup.h"
#include "base/units.h"

#define STAT_NAME_FIELD 2
#define STAT_ENV_START_FIELD 50
#define LOWERED_STACK_BYTES (8 * MIB)

/* Strings that each end with a zero. */
struct block {
	char *start, *end;
};

/* /proc/self/environ has the same, but for such a program only root may read it. */
static bool block_find(struct block *block)
{
	AUTO_FILE FILE *file = fopen("/proc/self/stat", "re");
	char text[2048] = "", *at;

	if (!file || !fread(text, 1, sizeof(text) - 1, file))
		return false;
	at = strrchr(text, ')');
	for (int field = STAT_NAME_FIELD; at && field < STAT_ENV_START_FIELD; field++)
		at = strchr(at + 1, ' ');
	errno = ENODATA;
	if (!at)
		return false;
	/* NOLINTBEGIN(performance-no-int-to-ptr) */
	block->start = (char *)(uintptr_t)strtoull(at, &at, 10);
	block->end = (char *)(uintptr_t)strtoull(at, NULL, 10);
	/* NOLINTEND(performance-no-int-to-ptr) */
	return block->start;
}

/* The kernel keeps no note of the limit that it lowered, but that came from our parent. */
static void stack_limit_restore(void)
{
	struct rlimit ours, parents;

	if (getrlimit(RLIMIT_STACK, &ours) < 0 || ours.rlim_cur != LOWERED_STACK_BYTES ||
	    !getppid() || prlimit(getppid(), RLIMIT_STACK, NULL, &parents) < 0)
		return;
	ours.rlim_cur = min(max(ours.rlim_cur, parents.rlim_cur), ours.rlim_max);
	setrlimit(RLIMIT_STACK, &ours);
}

void environment_restore_ours(void)
{
	static const char *const starts[] = { "TMPDIR=", "LD_LIBRARY_PATH=" };
	struct block block;

	if (!getauxval(AT_SECURE) || !block_find(&block))
		return;
	stack_limit_restore();
	for (char *at = block.start; at < block.end; at += strlen(at) + 1)
		for (size_t i = 0; i < COUNT_OF(starts); i++)
			if (strncmp(at, starts[i], strlen(starts[i])) == 0)
				putenv(at);
}

int environment_restore_all(void)
{
	struct block block;
	size_t count = 0;
	char **list;

	if (!getauxval(AT_SECURE))
		return 0;
	if (!block_find(&block) || !(list = calloc(block.end - block.start + 1, sizeof(*list))))
		return -1;
	for (char *at = block.start; at < block.end; at += strlen(at) + 1)
		list[count++] = at;
	environ = list;
	return 0;
}
