/* Whether an anonymized copy is analyzed as its original was. */
#pragma once

#include "analyze/analysis.h"

enum likeness {
	LIKENESS_WHOLE,	  /* only names differ */
	LIKENESS_PART,	  /* files were left out */
	LIKENESS_BLURRED, /* and sizes were changed */
};

/* Fills `findings`, which is empty, with what is to be compared. */
void agreement_note(const struct analysis *analysis, json_object *findings);
/* Warns of what differs. */
bool agreement_check(json_object *original, json_object *copy, enum likeness likeness,
		     struct warnings *warnings);
