/* A status line at the foot of a terminal that another program also writes to. */
#pragma once

/* Zeroed is not shown. */
struct ticker {
	int rows; /* of the terminal, when the line was last drawn */
};

/* Does nothing unless standard error is a terminal that has this process in its foreground. */
void ticker_show(struct ticker *ticker, const char *text);
/* Gives the terminal its last row back. */
void ticker_clear(struct ticker *ticker);
