/* Reports what a command would write, and how long it would take. */
#include "dry_run.h"

#include "../program/command.h"
#include "../program/sheet.h"
#include "replay/team.h"
#include "target_text.h"

/* Only writing would tell a drive's own rate. */
#define ASSUMED_BYTES_PER_S 1e9

bool dry_run_accept(const struct argp_state *state)
{
	if (team_hosts(command_team) > 1)
		argp_error(state, "--dry-run looks at one host's target; run it on one host");
	return true;
}

static void set_amount(json_object *report, const char *key, double amount)
{
	if (amount < 0x1p63)
		json_set_count(report, key, (uint64_t)amount);
	else
		json_set_number(report, key, amount);
}

void dry_run_write(const struct write_plan *plan, const struct target *target, double other_s,
		   json_object *report)
{
	double write_bytes = plan->missing_bytes + plan->fill_bytes;

	json_set_bool(report, "dry_run", true);
	json_set_bool(report, "fits", plan->fits);
	json_set_text(report, "refusal", plan->fits ? NULL : plan->refusal.message);
	set_amount(report, "files", plan->files);
	set_amount(report, "bytes", plan->bytes);
	set_amount(report, "room_bytes", plan->room_bytes);
	set_amount(report, "write_bytes", write_bytes);
	set_amount(report, "fill_bytes", plan->fill_bytes);
	json_set_number(report, "assumed_write_bytes_per_s", ASSUMED_BYTES_PER_S);
	json_set_number(report, "estimated_s", write_bytes / ASSUMED_BYTES_PER_S + other_s);
	json_set(report, "target", target_describe(target));
}

static void dry_run_text(json_object *report)
{
	const char *bound = json_get(report, "accelerators") ? "up to " : "";

	if (!json_get_bool(report, "fits"))
		sheet_line("Would not fit: %s.", json_get_text(report, "refusal"));
	else if (json_get(report, "estimated_s"))
		sheet_line("Would write %s%s, and take %sabout %s. Nothing was written.", bound,
			   SHEET_SIZE(report, "write_bytes"), bound,
			   SHEET_TIME(report, "estimated_s"));
	else
		sheet_line("Would write %s. Nothing was written.",
			   SHEET_SIZE(report, "write_bytes"));
	sheet_line("%s", "");
	if (json_get(report, "accelerators"))
		sheet_row("Accelerators", "%s at most; less is written if the target feeds fewer",
			  SHEET_COUNT(report, "accelerators"));
	if (json_get_number(report, "files") > 0)
		sheet_row("Data set", "%s file%s, %s", SHEET_COUNT(report, "files"),
			  SHEET_PLURAL(report, "files"), SHEET_SIZE(report, "bytes"));
	else if (json_get_number(report, "bytes") > 0)
		sheet_row("Data set", "%s", SHEET_SIZE(report, "bytes"));
	if (json_get_number(report, "fill_bytes") > 0)
		sheet_row("Fill", "%s more", SHEET_SIZE(report, "fill_bytes"));
	if (json_get(report, "room_bytes"))
		sheet_row("Room", "%s for new data", SHEET_SIZE(report, "room_bytes"));
	if (json_get_number(report, "write_bytes") > 0)
		sheet_row("Writing", "%s, if the drive writes %.3g GB/s",
			  units_time(json_get_number(report, "write_bytes") / ASSUMED_BYTES_PER_S)
				  .text,
			  ASSUMED_BYTES_PER_S / 1e9);
	if (json_get(report, "run_s"))
		sheet_row("A whole run", "%s at full utilization", SHEET_TIME(report, "run_s"));
	target_text(report);
}

int dry_run_report(json_object *report, struct warnings *warnings, bool json)
{
	int status = command_report(report, warnings, json, dry_run_text);

	return status || json_get_bool(report, "fits") ? status : EXIT_FAILED;
}
