/* The table of a comparison, which the text and the page share. */
#pragma once

#include "../program/sheet.h"

#define COMPARE_MAX_COLUMNS 16

/* Gives each result its `verdict`, and lists the columns that any result fills, then a zeroed one.
 */
void compare_table_make(json_object *report, struct field *columns);
void compare_table_print(json_object *report);
