/* The program: its commands. */
#include "capture/environment.h"
#include "program/command.h"

extern const struct command command_analyze;
extern const struct command command_anonymize;
extern const struct command command_brief;
extern const struct command command_capture;
extern const struct command command_clean;
extern const struct command command_compare;
extern const struct command command_doctor;
extern const struct command command_export;
extern const struct command command_import;
extern const struct command command_merge;
extern const struct command command_needs;
extern const struct command command_prepare;
extern const struct command command_profile;
extern const struct command command_qualify;
extern const struct command command_replay;
extern const struct command command_scale;
extern const struct command command_sweep;
extern const struct command command_synth;
extern const struct command command_verify;

static const struct command *const commands[] = {
	&command_capture,   &command_analyze, &command_replay, &command_sweep,	 &command_needs,
	&command_brief,	    &command_synth,   &command_scale,  &command_compare, &command_profile,
	&command_qualify,   &command_prepare, &command_clean,  &command_import,	 &command_export,
	&command_anonymize, &command_merge,   &command_verify, &command_doctor,	 NULL,
};

int main(int argc, char **argv)
{
	static const struct program program = {
		"traintrace",
		"Usage: traintrace COMMAND [OPTION...]\n"
		"Records a training job's I/O, replays it on another drive, and reports how busy\n"
		"the accelerators would stay.",
		commands,
	};

	environment_restore_ours();
	return program_run(&program, argc, argv);
}
