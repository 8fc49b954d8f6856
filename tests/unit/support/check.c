/* The main and the checks of the CUnit programs. */
#include "check.h"

#include <CUnit/Basic.h>
#include <ftw.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under the build folder, which unlike /tmp is seldom in memory. */
static char scratch[] = "scratch-XXXXXX";

void check_near(double got, double want, double within, const char *what, const char *file,
		unsigned line)
{
	char message[512];

	snprintf(message, sizeof(message), "%s is %.12g, not %.12g", what, got, want);
	CU_assertImplementation(fabs(got - want) <= within, line, message, file, "", CU_FALSE);
}

void check_contains(const char *text, const char *part, const char *file, unsigned line)
{
	char message[2048];

	snprintf(message, sizeof(message), "\"%s\" lacks \"%s\"", text ? text : "(null)", part);
	CU_assertImplementation(text && strstr(text, part), line, message, file, "", CU_FALSE);
}

void check_ok(int rc, const struct error *err, const char *what, const char *file, unsigned line)
{
	char message[2048];

	snprintf(message, sizeof(message), "%s: %s", what, rc < 0 ? err->message : "");
	CU_assertImplementation(rc >= 0, line, message, file, "", CU_TRUE);
}

void check_stop(const char *what, const char *file, unsigned line)
{
	CU_assertImplementation(CU_FALSE, line, what, file, "", CU_TRUE);
	abort();
}

const char *check_path(const char *name)
{
	static char paths[8][PATH_MAX];
	static unsigned next;
	char *path = paths[next++ % 8];

	snprintf(path, PATH_MAX, "%s/%s", scratch, name);
	return path;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	(void)st, (void)type, (void)walk;
	return remove(path);
}

int main(int argc, char **argv)
{
	CU_SuiteInfo suites[] = { { .pName = argv[0], .pTests = tests }, CU_SUITE_INFO_NULL };
	unsigned failures;

	(void)argc;
	if (!mkdtemp(scratch) || CU_initialize_registry() || CU_register_suites(suites))
		return 1;
	CU_basic_set_mode(CU_BRM_VERBOSE);
	CU_basic_run_tests();
	failures = CU_get_number_of_failures();
	CU_cleanup_registry();
	nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	return failures != 0;
}
