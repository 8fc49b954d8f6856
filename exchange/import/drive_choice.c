/* Matches the names of drives against those that the user listed. */
#include "drive_choice.h"

#include <ctype.h>
#include <stdio.h>

int drive_choice_read(struct drive_choice *choice, const char *text, struct error *err)
{
	for (const char *end; text; text = *end ? end + 1 : NULL) {
		struct chosen chosen = { word_trim(
			(struct word){ text, end = strchrnul(text, ',') }) };

		chosen.numbers = word_pair(chosen.name, '-', &chosen.first, &chosen.last);
		if (word_length(chosen.name) && !vector_push(&choice->list, chosen))
			return fail_memory(err);
	}
	return 0;
}

static bool chosen_matches(const struct chosen *chosen, struct word name)
{
	uint64_t number;

	if (chosen->numbers && word_number(name, &number))
		return number >= chosen->first && number <= chosen->last;
	if (word_length(name) != word_length(chosen->name))
		return false;
	for (const char *at = chosen->name.start; at < chosen->name.end; at++, name.start++)
		if (tolower((unsigned char)*at) != tolower((unsigned char)*name.start) &&
		    (*at != ':' || *name.start != ','))
			return false;
	return true;
}

bool drive_choice_keeps(struct drive_choice *choice, struct word name)
{
	bool keeps = !choice->list.count;

	for (size_t i = 0; i < choice->list.count; i++)
		if (chosen_matches(&choice->list.items[i], name))
			keeps = choice->list.items[i].found = true;
	if (!keeps && !*choice->other) {
		snprintf(choice->other, sizeof(choice->other), "%.*s", WORD_SHOWN(name));
		for (char *comma; (comma = strchr(choice->other, ','));)
			*comma = ':';
	}
	return keeps;
}

int drive_choice_check(const struct drive_choice *choice, struct warnings *warnings,
		       struct error *err)
{
	size_t found = 0;

	for (size_t i = 0; i < choice->list.count; i++)
		found += choice->list.items[i].found;
	if (choice->list.count && !found)
		return fail(err, ENODATA, "--drives names no drive of the log%s%s",
			    *choice->other ? "; its first is " : ", which has none", choice->other);
	for (size_t i = 0; i < choice->list.count; i++)
		if (!choice->list.items[i].found)
			warnings_add(warnings, "the log has no drive %.*s",
				     WORD_SHOWN(choice->list.items[i].name));
	return 0;
}

void drive_choice_free(struct drive_choice *choice)
{
	vector_free(&choice->list);
}
