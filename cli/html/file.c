/* Writes a page to its file, over nothing but an older page of ours unless it is forced to. */
#include "file.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "../program/output.h"
#include "base/arith.h"
#include "page.h"

#define REMEDY "; name another file with --html, or replace it with --force"
#define END_BYTES 128 /* enough for the footer */

static const struct argp_option html_options[] = {
	{ "html", OPTION_HTML, "FILE", 0, "Also write the report as a page with charts", 0 },
	{ "force", OPTION_FORCE, NULL, 0,
	  "Let --html replace a file that is not a traintrace report", 0 },
	{ 0 },
};

static error_t html_parse(int key, char *arg, struct argp_state *state)
{
	struct destination *page = state->input;

	if (key == OPTION_HTML && (!*arg || strcmp(arg, "-") == 0))
		argp_error(state, "--html takes a file's name; standard output has the report");
	else if (key == OPTION_HTML)
		page->path = arg;
	else if (key == OPTION_FORCE)
		page->force = true;
	else if (key != ARGP_KEY_END)
		return ARGP_ERR_UNKNOWN;
	else if (page->force && !page->path)
		argp_error(state, "--force is for the file that --html names");
	else if (team_host(command_team))
		page->path = NULL;
	return 0;
}

const struct argp html_argp = { html_options, html_parse };

/* Fails unless nothing is lost with the file: it is a page of ours, or as mktemp makes it. */
static int html_check_old(const char *path, struct error *err)
{
	char start[sizeof(PAGE_START)] = "", end[END_BYTES + 1] = "";
	AUTO_FD int fd = -1;
	struct stat st;

	if (destination_descriptor(path) >= 0 || stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return 0;
	fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 && errno == ELOOP)
		return fail(err, EEXIST, "%s is a link, not a report" REMEDY, path);
	if (fd < 0 || pread(fd, start, sizeof(start) - 1, 0) < 0 ||
	    pread(fd, end, END_BYTES, max(st.st_size - END_BYTES, 0)) < 0)
		return fail(err, errno, "cannot tell what %s holds: %m" REMEDY, path);
	if (st.st_size && (strcmp(start, PAGE_START) != 0 || !strstr(end, PAGE_FOOTER)))
		return fail(err, EEXIST, "%s exists and is not a report of traintrace's" REMEDY,
			    path);
	return 0;
}

static struct destination html_forced(struct destination page)
{
	page.force = true;
	return page;
}

int html_check(struct destination *page, const char *const *sources, size_t count,
	       struct error *err)
{
	struct destination forced;
	int rc;

	if (!page->path)
		return 0;
	rc = page->force ? 0 : html_check_old(page->path, err);
	for (size_t i = 0; i < count && !rc; i++)
		rc = destination_add_source(page, sources[i], err);
	forced = html_forced(*page);
	/* The page is written even if the report's reader has gone, as after a hangup. */
	signal(SIGPIPE, SIG_IGN);
	return rc ?: output_check(&forced, err);
}

/* A file that has come in the way since the check stays, and the page keeps its own name. */
int html_write(const struct destination *page, json_object *report,
	       void (*draw)(FILE *out, json_object *report), struct error *err)
{
	AUTO(output_discard) struct output output = { 0 };
	struct destination forced = html_forced(*page);
	int rc = output_open_stream(&output, &forced, err);
	AUTO_FREE char *kept = NULL;
	struct error refusal;

	if (rc)
		return rc;
	draw(output.stream, report);
	rc = output_sync(&output, err);
	if (rc)
		return rc;
	rc = page->force ? 0 : html_check_old(page->path, &refusal);
	if (!rc)
		return output_commit(&output, err);
	kept = take_pointer(&output.written);
	return fail(err, -rc, "%s; the new page is %s", refusal.message, kept);
}
