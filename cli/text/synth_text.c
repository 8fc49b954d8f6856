/* Prints the rates of a checkpoint workload, and the rules that a result met. */
#include "synth_text.h"

#include "../program/sheet.h"
#include "base/arith.h"
#include "target_text.h"

static const struct {
	const char *key, *label;
	struct quantity (*print)(double value);
} rule_names[] = {
	{ "dataset_size", "data set size", units_size },
	{ "steps", "steps per epoch", units_count },
	{ "epochs", "epochs", units_count },
	{ "runs", "runs", units_count },
	{ "checkpoint_size", "checkpoint size", units_size },
	{ "writes", "writes", units_count },
	{ "reads", "reads", units_count },
};

static void checkpoint_line(json_object *result, const char *verb, const char *time_key,
			    const char *rate_key)
{
	json_object *checkpoints = json_get(result, "checkpoints");

	sheet_line("A checkpoint of %s from %s rank%s takes %s to %s, at %s/s%s%s",
		   SHEET_SIZE(checkpoints, "bytes_each"), SHEET_COUNT(result, "accelerators"),
		   SHEET_PLURAL(result, "accelerators"), SHEET_TIME(checkpoints, time_key), verb,
		   SHEET_SIZE(checkpoints, rate_key), simulated_words(result),
		   json_get_bool(result, "valid") ? "" : ": NOT VALID");
}

bool lone_checkpoints_text(json_object *result)
{
	json_object *checkpoints = json_get(result, "checkpoints");

	if (!json_get(checkpoints, "bytes_each"))
		return false;
	if (json_get(checkpoints, "mean_duration_s"))
		checkpoint_line(result, "write", "mean_duration_s", "write_bytes_per_s");
	else
		checkpoint_line(result, "read", "mean_restore_s", "read_bytes_per_s");
	if (json_get(checkpoints, "mean_duration_s") && json_get(checkpoints, "mean_restore_s"))
		sheet_line("Reading it back takes %s, at %s/s",
			   SHEET_TIME(checkpoints, "mean_restore_s"),
			   SHEET_SIZE(checkpoints, "read_bytes_per_s"));
	return true;
}

void rules_text(json_object *result)
{
	if (json_get(result, "rules"))
		sheet_row("MLPerf's rules", "Storage v%s, which %s this workload and accelerator",
			  json_get_text(result, "mlperf_version"),
			  json_get_bool(result, "rules.admitted.met") ? "admits"
								      : "does not include");
	for (size_t i = 0; i < COUNT_OF(rule_names); i++) {
		json_object *rule = json_get(json_get(result, "rules"), rule_names[i].key);

		if (!rule)
			continue;
		sheet_row("", "%s: %s (%s; the rule is at least %s)", rule_names[i].label,
			  json_get_bool(rule, "met") ? "met" : "not met",
			  json_get(rule, "value")
				  ? sheet_quantity(rule, "value", rule_names[i].print).text
				  : "none here",
			  sheet_quantity(rule, "least", rule_names[i].print).text);
	}
}
