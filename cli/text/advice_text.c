/* Words a replay's advice. */
#include "advice_text.h"

#include <stdarg.h>
#include <string.h>

#include "../program/sheet.h"
#include "phrase.h"

/* A drive that is asked for less than this beyond what it gave needs no remark. */
#define SLIGHT_EXCESS 1.03

__attribute__((format(printf, 3, 4))) static void words_add(struct phrase *words, const char *joint,
							    const char *format, ...)
{
	size_t length = strlen(words->text);
	va_list args;

	snprintf(words->text + length, sizeof(words->text) - length, "%s", length ? joint : "");
	length = strlen(words->text);
	va_start(args, format);
	vsnprintf(words->text + length, sizeof(words->text) - length, format, args);
	va_end(args);
}

static struct phrase change_words(json_object *advice)
{
	struct phrase words = { "" };

	if (json_get(advice, "drive_speedup"))
		words_add(&words, " and ", "a drive %s times as fast",
			  SHEET_NUMBER(advice, "drive_speedup"));
	if (json_get(advice, "memory_bytes"))
		words_add(&words, " and ", "%s of memory for the page cache",
			  SHEET_SIZE(advice, "memory_bytes"));
	if (json_get(advice, "cores"))
		words_add(&words, " and ", "%s core%s per host", SHEET_COUNT(advice, "cores"),
			  SHEET_PLURAL(advice, "cores"));
	if (json_get(advice, "workers"))
		words_add(&words, " and ", "%s worker%s per rank", SHEET_COUNT(advice, "workers"),
			  SHEET_PLURAL(advice, "workers"));
	if (json_get(advice, "prefetch"))
		words_add(&words, " and ", "a prefetch of %s", SHEET_COUNT(advice, "prefetch"));
	return words;
}

static void print_change(json_object *result, json_object *advice)
{
	struct phrase words = change_words(advice);

	words_add(&words, " ", "would give about %s.", SHEET_PCT(advice, "utilization_pct"));
	if (json_get_number(advice, "least_pct") < json_get_number(result, "floor_pct"))
		words_add(&words, " ", "At the low end of the range, it is only %s.",
			  SHEET_PCT(advice, "least_pct"));
	if (!json_get_bool(result, "simulated") &&
	    json_get_number(advice, "needed_read_bytes_per_s") >
		    SLIGHT_EXCESS * json_get_number(advice, "shown_read_bytes_per_s"))
		words_add(&words, " ",
			  "That needs %s/s from the drive, and this run measured %s/s%s.",
			  SHEET_SIZE(advice, "needed_read_bytes_per_s"),
			  SHEET_SIZE(advice, "shown_read_bytes_per_s"),
			  json_get(advice, "drive_speedup")
				  ? ""
				  : ": replay with the change to be sure");
	if (json_get(advice, "later_epochs_memory_bytes"))
		words_add(&words, " ",
			  "After the first epoch, a page cache of %s would also reach the floor.",
			  SHEET_SIZE(advice, "later_epochs_memory_bytes"));
	sheet_line("Advice: %s", words.text);
}

void advice_text(json_object *result)
{
	json_object *advice = json_get(result, "advice");
	const char *change = json_get_text(advice, "change");

	if (!change)
		return;
	sheet_line("%s", "");
	if (!strcmp(change, "none"))
		sheet_line("Advice: no change is needed to reach the floor.");
	else if (!strcmp(change, "unknown"))
		sheet_line("Advice: none, as this run could not be simulated. To try a change, "
			   "replay with --workers, --prefetch, --cores or --memory.");
	else if (!strcmp(change, "unreachable"))
		sheet_line("Advice: the floor was not reached with more prefetch, workers, cores "
			   "or memory, or a faster drive; the best gave %s.",
			   SHEET_PCT(advice, "utilization_pct"));
	else
		print_change(result, advice);
}
