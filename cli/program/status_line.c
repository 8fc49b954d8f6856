/* Keeps the terminal's last row out of its scrolling, and draws there with the cursor put back. */
#include "status_line.h"

#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
/* One row down, scrolling if need be, and up again: the cursor is then above the last row. */
#define MAKE_ROOM "\033D\033[A"
#define SCROLL_DOWN_TO "\033[1;%dr"
#define SCROLL_ALL "\033[r"
#define CLEAR_ROW "\033[%d;1H\033[m\033[K"
#define ROWS_MIN 3
#define USUAL_ROWS 24
#define USUAL_COLUMNS 80

/* A terminal that is paused must not hold the recording up. */
static bool status_line_may_draw(void)
{
	const char *type = getenv("TERM");
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return isatty(STDERR_FILENO) && !(type && strcmp(type, "dumb") == 0) &&
	       (foreground <= 0 || foreground == getpgrp()) &&
	       poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) > 0;
}

/* Each drawing is one write, so that it cannot be split by the other program's. */
void status_line_show(struct status_line *status_line, const char *text)
{
	struct winsize size;

	if (!status_line_may_draw() || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0)
		return;
	if (!size.ws_row || !size.ws_col)
		size = (struct winsize){ .ws_row = USUAL_ROWS, .ws_col = USUAL_COLUMNS };
	if (size.ws_row < ROWS_MIN)
		return;
	dprintf(STDERR_FILENO, "%s" SAVE_CURSOR SCROLL_DOWN_TO CLEAR_ROW "%.*s" RESTORE_CURSOR,
		size.ws_row == status_line->rows ? "" : MAKE_ROOM, size.ws_row - 1, size.ws_row,
		size.ws_col - 1, text);
	status_line->rows = size.ws_row;
}

void status_line_clear(struct status_line *status_line)
{
	if (status_line->rows)
		dprintf(STDERR_FILENO, SAVE_CURSOR SCROLL_ALL CLEAR_ROW RESTORE_CURSOR,
			status_line->rows);
	status_line->rows = 0;
}
