/* traintrace verify: reads a whole trace and says whether it is sound. */
#include <math.h>

#include "../program/command.h"
#include "../program/progress_bar.h"
#include "base/arith.h"
#include "base/text.h"
#include "base/units.h"
#include "format/trace.h"
#include "workload/synth.h"

struct verify_options {
	const char *trace;
	bool json;
};

static error_t verify_parse(int key, char *arg, struct argp_state *state)
{
	struct verify_options *options = state->input;

	if (key != OPTION_JSON)
		return command_parse_trace(key, arg, state, &options->trace);
	options->json = true;
	return 0;
}

static int verify_read(struct trace_reader *reader, struct error *err)
{
	const struct trace_status *status = trace_reader_status(reader);
	struct trace_frame frame;
	struct progress_bar bar;
	int rc;

	progress_bar_start(&bar);
	while ((rc = trace_reader_next(reader, &frame, err)) > 0)
		progress_report(&bar.progress, "Verifying", status->read_bytes, status->size_bytes);
	progress_bar_clear(&bar);
	return rc;
}

static json_object *verify_report(const struct trace_status *status)
{
	json_object *report = json_object_new_object();

	json_set_bool(report, "complete", status->complete);
	json_set_text(report, "damage", status->complete ? NULL : status->damage);
	json_set_count(report, "version", status->version);
	json_set_count(report, "frames", status->frames);
	json_set_count(report, "events", status->events);
	json_set_count(report, "lost_events", status->lost_events);
	json_set_count(report, "bytes", status->size_bytes);
	json_set_count(report, "readable_bytes", status->read_bytes);
	json_set_number(report, "bytes_per_event",
			status->events ? (double)status->read_bytes / (double)status->events : NAN);
	return report;
}

static void verify_render(json_object *report)
{
	static const char *const counts[][2] = {
		{ "Format version", "version" },
		{ "Frames", "frames" },
		{ "Events", "events" },
		{ "Lost events", "lost_events" },
	};
	const char *damage = json_get_text(report, "damage");
	double per_event = json_get_number(report, "bytes_per_event");

	fputs("The trace is ", stdout);
	text_print(stdout, damage ? damage : "whole");
	puts(damage ? ".\nOther commands will use the part before that:" : ".");
	for (size_t i = 0; i < COUNT_OF(counts); i++)
		printf("  %-16s %s\n", counts[i][0],
		       units_count(json_get_number(report, counts[i][1])).text);
	printf("  %-16s %s", "Size", units_size(json_get_number(report, "readable_bytes")).text);
	if (damage)
		printf(" of %s", units_size(json_get_number(report, "bytes")).text);
	if (!isnan(per_event))
		printf(", %.2f bytes an event", per_event);
	putchar('\n');
}

static int verify_run(int argc, char **argv)
{
	static const struct argp_option known[] = { JSON_OPTION, { 0 } };
	static const struct argp argp = {
		known, verify_parse, "TRACE",
		"Checks every byte of a trace. Exits with 1 if it is cut short or damaged."
	};
	AUTO(trace_reader_cleanup) struct trace_reader *reader = NULL;
	AUTO_JSON json_object *report = NULL;
	struct verify_options options = { 0 };
	struct warnings warnings = { 0 };
	const struct trace_status *status;
	struct error err;
	int exit_status;

	argp_parse(&argp, argc, argv, 0, NULL, &options);
	if (trace_reader_open(&reader, options.trace, &err) || verify_read(reader, &err) ||
	    synth_check(trace_reader_header(reader), &err))
		return command_fail(&err);
	status = trace_reader_status(reader);
	if (!status->complete)
		warnings_add(&warnings, "the trace is %s; if this is a copy, copy it again",
			     status->damage);
	if (status->lost_events)
		warnings_add(&warnings, "the capture lost %s events",
			     units_count((double)status->lost_events).text);
	report = verify_report(status);
	exit_status = command_report(report, &warnings, options.json, verify_render);
	return status->complete ? exit_status : EXIT_FAILED;
}

const struct command command_verify = { "verify", "Check a trace for damage", verify_run };
