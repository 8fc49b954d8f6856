/* traintrace analyze: describes a trace. */
#include <string.h>

#include "../html/analysis_page.h"
#include "../options/trace_input.h"
#include "../program/command.h"
#include "../text/analyze_text.h"

enum {
	OPTION_STEP_TIME = OPTION_OWN,
	OPTION_CHARTS,
};

struct arguments {
	struct trace_input *input;
	struct destination html;
	bool json, charts;
};

static const struct argp_option options[] = {
	{ "step-time", OPTION_STEP_TIME, "TIME", 0,
	  "The compute time per step, if the trace does not show it", 0 },
	JSON_OPTION,
	{ "charts", OPTION_CHARTS, NULL, 0, "With --json: add the timeline and the histograms", 0 },
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	void *inputs[] = { arguments->input, &arguments->html };

	if (key == ARGP_KEY_INIT)
		memcpy(state->child_inputs, inputs, sizeof(inputs));
	else if (key == OPTION_STEP_TIME)
		arguments->input->options.step_ns = option_time(state, "--step-time", arg);
	else if (key == OPTION_JSON)
		arguments->json = true;
	else if (key == OPTION_CHARTS)
		arguments->charts = true;
	else if (key == ARGP_KEY_END && arguments->charts && !arguments->json)
		argp_error(state, "--charts adds to the JSON report, so give --json too");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &trace_input_argp },
						      { &html_argp },
						      { 0 } };
	static const struct argp argp = {
		options, parse, "TRACE",
		"Describes a trace: the job's steps, its data set and its I/O.", children
	};
	AUTO(trace_input_close) struct trace_input input = { 0 };
	AUTO_JSON json_object *report = json_object_new_object();
	struct arguments arguments = { &input };
	struct error err;
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	if (html_check(&arguments.html, &input.trace, 1, &err))
		return command_fail(&err);
	if (trace_input_open(&input, false, &err))
		return trace_input_fail(&input, &err);
	analysis_write(input.analysis, report);
	if (arguments.charts)
		analysis_write_charts(input.analysis, json_set_object(report, "charts"));
	if (arguments.json && !json_get(report, "workload.steps"))
		warnings_add(&input.warnings, "no steps found");
	status = command_report(report, &input.warnings, arguments.json, analyze_text);
	if (!arguments.html.path)
		return status;
	return analysis_page_write(&arguments.html, &input, report, analyze_text) ?: status;
}

const struct command command_analyze = { "analyze", "Describe a trace: steps, data set and I/O",
					 run };
