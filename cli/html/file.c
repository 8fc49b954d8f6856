/* Writes a page to its file, over nothing but an older page. */
#include "file.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "../command.h"
#include "../output.h"

const char *html_option(const struct argp_state *state, const char *path)
{
	if (!*path || strcmp(path, "-") == 0)
		argp_error(state, "--html takes a file's name; standard output has the report");
	return team_host(command_team) ? NULL : path;
}

int html_check(const char *path, struct error *err)
{
	AUTO_FILE FILE *old = NULL;
	struct stat st;
	char start[64];
	size_t length;

	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return 0;
	old = fopen(path, "re");
	length = old ? fread(start, 1, sizeof(start), old) : 0;
	if (!old || ferror(old))
		return fail(err, errno, "cannot tell what %s holds: %m; name another file", path);
	/* Every trace, whole or not, has a zero byte near its start, and no page has. */
	if (memchr(start, 0, length))
		return fail(
			err, EEXIST,
			"%s is a trace or other data, not a report; name another file with --html",
			path);
	if (length && start[0] != '<' && fnmatch("*.htm*", basename(path), FNM_CASEFOLD))
		return fail(err, EEXIST,
			    "%s exists and is not a report; name another file with --html", path);
	return 0;
}

int html_write(const char *path, json_object *report, void (*draw)(FILE *out, json_object *report),
	       struct error *err)
{
	AUTO(output_discard) struct output output = { 0 };
	int rc = html_check(path, err) ?: output_open_stream(&output, path, true, err);

	if (rc)
		return rc;
	draw(output.stream, report);
	return output_commit(&output, err);
}
