/* The conventions that commands share: messages, signals and reports. */
#include "command.h"

#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "output.h"

struct team *command_team;

static void command_message(const char *prefix, const char *message)
{
	fputs(prefix, stderr);
	text_print(stderr, message);
	fputc('\n', stderr);
}

int command_fail(const struct error *err)
{
	struct error agreed = *err;

	team_agree(command_team, -EIO, &agreed);
	command_message("traintrace: ", agreed.message);
	return EXIT_FAILED;
}

void command_warn(const struct warnings *warnings)
{
	for (size_t i = 0; i < warnings->count; i++)
		command_message("warning: ", warnings->text[i]);
}

void command_check_option(const struct argp_state *state, const char *option, int rc,
			  const struct error *err)
{
	if (rc)
		argp_error(state, "%s: %s", option, err->message);
}

error_t command_parse_trace(int key, const char *arg, const struct argp_state *state,
			    const char **trace)
{
	if (key == ARGP_KEY_ARG && *trace)
		argp_error(state, "unexpected argument %s; this command takes one trace", arg);
	else if (key == ARGP_KEY_ARG)
		*trace = arg;
	else if (key == ARGP_KEY_END && !*trace)
		argp_error(state, "name a trace");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

/* json-c escapes C0 controls alone, and a terminal also obeys the others. */
static void command_print_json(const char *text)
{
	while (*text) {
		uint32_t code;
		size_t length = text_decode(text, &code);

		if (!length)
			fputs("\\ufffd", stdout);
		else if (code != '\n' && text_is_control(code))
			printf("\\u%04x", code);
		else
			fwrite(text, 1, length, stdout);
		text += length ? length : 1;
	}
	putchar('\n');
}

int command_report(json_object *report, const struct warnings *warnings, bool as_json,
		   void (*render)(json_object *report))
{
	const int style =
		JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	struct error err;

	json_set_count(report, "schema", 1);
	json_set_warnings(report, "warnings", warnings);
	if (as_json)
		command_print_json(json_object_to_json_string_ext(report, style));
	else
		render(report);
	if (output_flush_fails(stdout)) {
		error_set(&err, errno, "cannot write the report: %m");
		return command_fail(&err);
	}
	command_warn(warnings);
	return EXIT_DONE;
}
