/* What every CUnit program shares: a list of tests, a main, and checks that show their values. */
#pragma once

#include <CUnit/CUnit.h>

#include "base/error.h"

#define TEST(function)                                                                             \
	{                                                                                          \
#function, function                                                                \
	}

/* Each program defines this, ending with CU_TEST_INFO_NULL. */
extern CU_TestInfo tests[];

void check_near(double got, double want, double within, const char *what, const char *file,
		unsigned line);
void check_contains(const char *text, const char *part, const char *file, unsigned line);
void check_ok(int rc, const struct error *err, const char *what, const char *file, unsigned line);
__attribute__((noreturn)) void check_stop(const char *what, const char *file, unsigned line);

#define CHECK_NEAR(got, want, within)                                                              \
	check_near((double)(got), (double)(want), (within), #got, __FILE__, __LINE__)
#define CHECK_EQUAL(got, want) CHECK_NEAR(got, want, 0)
#define CHECK_CONTAINS(text, part) check_contains((text), (part), __FILE__, __LINE__)
/* These two end the test when they fail. CHECK_OK wants a call that is not negative. */
#define CHECK_OK(call, err) check_ok((call), (err), #call, __FILE__, __LINE__)
#define REQUIRE(condition) ((condition) ? (void)0 : check_stop(#condition, __FILE__, __LINE__))

/* A path in a folder that is removed when the program ends. It lasts for the next seven calls. */
const char *check_path(const char *name);

/* A number of a report, as exact as the nine digits that it is written with. */
#define CHECK_KEY(report, path, want) CHECK_NEAR(json_get_number(report, path), want, 1e-6)
