/* The drives that the user wants of a log that holds many. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "read/words.h"

struct chosen {
	struct word name;
	uint64_t first, last;
	bool numbers; /* it stands for those from first to last */
	bool found;
};

/* Zeroed keeps all. */
struct drive_choice {
	VECTOR(struct chosen) list;
	char other[64]; /* the name of a drive that was left out */
};

/* NAME or FIRST-LAST, with commas between; or NULL. The text must outlive the choice. */
int drive_choice_read(struct drive_choice *choice, const char *text, struct error *err);
/* A colon that the user wrote matches the comma of MAJOR,MINOR. */
bool drive_choice_keeps(struct drive_choice *choice, struct word name);
/* Warns of each name that was not met, and fails if none was. */
int drive_choice_check(const struct drive_choice *choice, struct warnings *warnings,
		       struct error *err);
void drive_choice_free(struct drive_choice *choice);
