/* A status line at the foot of a terminal that another program also writes to. */
#pragma once

/* Zeroed is not shown. */
struct status_line {
	int rows; /* of the terminal, when the line was last drawn */
};

/* Does nothing unless standard error is a terminal that has this process in its foreground. */
void status_line_show(struct status_line *status_line, const char *text);
/* Gives the terminal its last row back. */
void status_line_clear(struct status_line *status_line);
