/* Parses --target, --allow-writes, --fill and --settle, and opens the target. */
#include "target_choice.h"

#include "../program/command.h"
#include "base/units.h"
#include "trace_input.h"

enum {
	OPTION_ALLOW_WRITES = OPTION_OWN + 0x700,
	OPTION_FILL,
	OPTION_SETTLE,
};

static const struct argp_option target_choice_options[] = {
	{ "target", OPTION_TARGET, "TARGET", 0,
	  "A folder on the drive to test; a block device; null, a perfect drive; or a modelled "
	  "one, such as sim:bandwidth=6.8GB/s,iops=1M,latency=80us",
	  0 },
	{ "allow-writes", OPTION_ALLOW_WRITES, NULL, 0,
	  "Let a block device be overwritten; one that is in use, or holds a file system or "
	  "partition table, is still refused",
	  0 },
	{ "fill", OPTION_FILL, "PCT", 0, "First write until the drive is this full", 0 },
	{ "settle", OPTION_SETTLE, "TIME", 0,
	  "Leave the drive idle for this long after preparing it", 0 },
	{ 0 },
};

static error_t target_choice_parse(int key, char *arg, struct argp_state *state)
{
	struct target_choice *choice = state->input;
	struct target_options *options = &choice->options;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		options->team = command_team;
		return 0;
	case OPTION_TARGET:
		choice->text = arg;
		return 0;
	case OPTION_ALLOW_WRITES:
		options->allow_writes = true;
		return 0;
	case OPTION_FILL:
		command_check_option(state, "--fill",
				     units_parse_percent(arg, &options->fill_pct, &err), &err);
		return 0;
	case OPTION_SETTLE:
		options->settle_ns = option_time(state, "--settle", arg);
		return 0;
	case ARGP_KEY_END:
		if (!choice->text)
			argp_error(state, "name a target with --target: a folder, a block device, "
					  "null or sim:...");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp target_choice_argp = { target_choice_options, target_choice_parse };

int target_choice_open(const struct target_choice *choice, struct target **target)
{
	struct error err;
	int rc = target_open(target, choice->text, &err);

	if (!rc)
		rc = target_configure(*target, &choice->options, &err);
	if (!rc)
		return EXIT_DONE;
	command_fail(&err);
	return rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

void target_choice_level(const struct target *target, struct analysis_options *options)
{
	if (target_kind(target) == TARGET_DEVICE && !options->level_given)
		options->level = LEVEL_BLOCK;
}
