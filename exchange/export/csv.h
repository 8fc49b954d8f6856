/* A stranger's text as a cell of CSV. */
#pragma once

/* Takes at most 4 bytes for each of the text's, and 3 more. Returns the end, and writes no NUL. */
char *put_cell(char *at, const char *text);
