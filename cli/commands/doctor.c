/* traintrace doctor: says what this machine can capture and replay, and how to fix the rest. */
#include <liburing.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "../program/command.h"
#include "../program/sheet.h"
#include "base/units.h"
#include "capture/checkup.h"

/* A replay keeps within any limit, but under a low one it must close files that the job kept. */
#define DESCRIPTORS_WANTED 4096

enum {
	OPTION_LIBRARY = OPTION_OWN,
};

struct doctor_arguments {
	const char *library;
	bool json;
};

static error_t doctor_parse(int key, char *arg, struct argp_state *state)
{
	struct doctor_arguments *arguments = state->input;

	if (key == OPTION_JSON)
		arguments->json = true;
	else if (key == OPTION_LIBRARY)
		arguments->library = arg;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static void check_io_uring(json_object *checks)
{
	struct io_uring ring;
	int rc = io_uring_queue_init(1, &ring, 0);
	char detail[128] = "the io_uring engine can run";

	if (rc)
		snprintf(detail, sizeof(detail), "replay will use threads, as io_uring gives: %s",
			 strerror(-rc));
	else
		io_uring_queue_exit(&ring);
	checkup_add(
		checks, verdict_of(!rc),
		&(struct check){ "io_uring", detail,
				 "set the sysctl kernel.io_uring_disabled to 0, and allow io_uring "
				 "in a container's seccomp profile" });
}

static void check_descriptors(json_object *checks)
{
	struct rlimit limit = { 0 };
	char detail[128], fix[128];

	getrlimit(RLIMIT_NOFILE, &limit);
	snprintf(detail, sizeof(detail), "up to %s files may be open",
		 units_count((double)limit.rlim_max).text);
	snprintf(fix, sizeof(fix),
		 "raise the hard limit (ulimit -Hn) to %d, or replay may have to open files again",
		 DESCRIPTORS_WANTED);
	checkup_add(checks, verdict_of(limit.rlim_max >= DESCRIPTORS_WANTED),
		    &(struct check){ "descriptors", detail, fix });
}

static void doctor_render_checks(const char *title, json_object *checks)
{
	sheet_line("%s", title);
	for (size_t i = 0; i < json_length(checks); i++) {
		json_object *check = json_object_array_get_idx(checks, i);
		const char *verdict = json_get_bool(check, "ok") ? "ok" : "NO";
		const char *fix = json_get_text(check, "fix");

		sheet_row(json_get_text(check, "name"), "%-8s %s",
			  json_get(check, "ok") ? verdict : "untried",
			  json_get_text(check, "detail"));
		if (fix)
			sheet_row("", "%-8s To fix: %s", "", fix);
	}
}

static void doctor_render(json_object *report)
{
	sheet_line("Linux %s on %s", json_get_text(report, "kernel"),
		   json_get_text(report, "architecture"));
	doctor_render_checks(json_get_bool(report, "can_capture") ? "Capture works"
								  : "Capture does not work",
			     json_get(report, "capture"));
	doctor_render_checks("Replay", json_get(report, "replay"));
}

static int doctor_run(int argc, char **argv)
{
	static const struct argp_option known[] = {
		{ "library", OPTION_LIBRARY, "FILE", 0,
		  "Say what can be probed in this libtorch_cpu.so or libtensorflow_cc.so.2", 0 },
		JSON_OPTION,
		{ 0 },
	};
	static const struct argp argp = { known, doctor_parse, NULL,
					  "Says what this machine can capture and replay, and how "
					  "to fix the rest. Exits with "
					  "0 whatever it finds." };
	AUTO_JSON json_object *report = json_object_new_object();
	struct warnings warnings = { 0 };
	struct utsname system = { 0 };
	json_object *replay;
	struct doctor_arguments arguments = { 0 };

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	uname(&system);
	json_set_text(report, "kernel", system.release);
	json_set_text(report, "architecture", system.machine);
	json_set_bool(report, "can_capture",
		      checkup_capture(json_set_list(report, "capture"), &warnings));
	if (arguments.library)
		checkup_library(json_get(report, "capture"), arguments.library);
	replay = json_set_list(report, "replay");
	check_io_uring(replay);
	check_descriptors(replay);
	return command_report(report, &warnings, arguments.json, doctor_render);
}

const struct command command_doctor = { "doctor", "Say what this machine can capture and replay",
					doctor_run };
