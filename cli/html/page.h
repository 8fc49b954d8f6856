/* An HTML page that stands alone, and its text and tables. Every string is escaped here. */
#pragma once

#include "../program/sheet.h"

/* A page of ours is known by these two, whichever release wrote it. */
#define PAGE_START                                                                                 \
	"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"                      \
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "              \
	"style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
#define PAGE_FOOTER "\n<footer>Made by traintrace "

/* `subject` is what the page is about, such as the trace's name. */
void page_begin(FILE *out, const char *title, const char *subject);
void page_end(FILE *out);

void page_text(FILE *out, const char *text);
/* `tag` is trusted, and may hold attributes. */
void page_element(FILE *out, const char *tag, const char *format, ...) PRINTF_LIKE(3);

/* `rows` are a text report's, from sheet_collect. The answer is its lines up to the first gap. */
void page_answer(FILE *out, json_object *rows);
void page_figures(FILE *out, json_object *rows);
/* A pointer to the warnings, for the top of the page; and their table. Nothing for none. */
void page_caution(FILE *out, json_object *warnings);
void page_warnings(FILE *out, json_object *warnings);

/* A few figures in large type. Those that are null or 0 are left out. */
void page_tiles(FILE *out, json_object *report, const struct field *fields);
/* A row for each object of a list. Nothing for none, and at most the first 64. */
void page_table(FILE *out, const char *caption, json_object *list, const struct field *columns);
/* Prints a field in bytes a second. */
struct quantity page_rate(double bytes_per_s);
