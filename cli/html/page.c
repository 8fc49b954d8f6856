/* Writes a page's frame, text and tables. */
#include "page.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

#define TABLE_MAX_ROWS 64
#define CONTINUED_MAX_ROWS 16 /* under one label */
#define CELL_MAX_BYTES 80

/* The four colours differ in lightness too, so that they can be told apart in grey. */
static const char style[] =
	"*{box-sizing:border-box}"
	"body{font:15px/1.45 system-ui,'Liberation Sans',Arial,sans-serif;color:#1c2430;"
	"background:#fff;max-width:62em;margin:0 auto;padding:1.5em 1.3em;overflow-wrap:anywhere}"
	"header,footer,.note,.tiles dt,figcaption span{color:#535d6b}"
	"header{border-bottom:1px solid #ccd2da;padding-bottom:.5em}header b{color:#1c2430}"
	"footer{margin-top:2em;font-size:.85em}"
	"h1{font-size:1.8em;line-height:1.2;margin:.7em 0 .25em}"
	"h2{font-size:1.2em;margin:1.5em 0 .3em;break-after:avoid}"
	".lead{font-size:1.1em;margin:.35em 0}.note{margin:.4em 0;font-size:.9em}"
	".caution{border-left:4px solid #e69f00;background:#fdf5e3;padding:.4em .8em}"
	"a{color:inherit}"
	".tiles{display:flex;flex-wrap:wrap;gap:.6em;margin:1.1em 0}"
	".tiles div{flex:1 1 8em;display:grid;align-content:space-between;"
	"border:1px solid #ccd2da;border-radius:6px;padding:.5em .8em}"
	".tiles dt{font-size:.85em}.tiles dd{margin:0;font-size:1.3em;font-weight:600}"
	".grid{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(22em,100%),1fr));"
	"gap:0 2em}"
	".clip figure{overflow:hidden}"
	"figure{margin:.7em 0;break-inside:avoid}figcaption{font-weight:600}"
	"figcaption span{font-weight:400;font-size:.9em;margin-left:.6em}"
	".legend{display:flex;flex-wrap:wrap;gap:0 1.3em;font-size:.87em;margin:.2em 0 0}"
	".legend svg{margin-right:.4em}"
	".plot{padding:12px 26px 42px 70px}"
	".chart{display:block;overflow:visible;font-size:12px;fill:#3b4452}"
	".rule{stroke:#e1e5ea}.edge{stroke:#7b8594}"
	"path{vector-effect:non-scaling-stroke}"
	".c0{color:#a9d0ec}.c1{color:#b8380f}.c2{color:#e69f00}.c3{color:#16233f}.c4{color:#2b76b0}"
	".area{fill:currentColor}.back{fill:#f4f5f7}.tick{stroke:#3b4452}"
	".line{fill:none;stroke:currentColor;stroke-width:1.4;stroke-linejoin:round}"
	".dash{stroke-dasharray:4 2}.bin{fill:currentColor;stroke:#fff;stroke-width:.5}"
	"table{border-collapse:collapse;width:100%;margin:.5em 0 1.1em;"
	"font-variant-numeric:tabular-nums}"
	"caption{text-align:left;font-weight:600;padding:.3em 0;break-after:avoid}"
	"tr{break-inside:avoid}"
	"th,td{text-align:left;vertical-align:top;padding:.25em .8em .25em 0;"
	"border-bottom:1px solid #e1e5ea}"
	"th{font-weight:600}th[scope=row]{width:10.5em}.more>*{padding-top:0}"
	".more th{font-weight:400;padding-left:1em}"
	"tr:has(+.more)>*{border:0}"
	".wide{overflow-x:auto;break-inside:avoid}.wide table{overflow-wrap:normal}"
	".number{text-align:right;white-space:nowrap}.number+:not(.number){padding-left:1em}"
	"@media(max-width:560px){body{font-size:14px;padding:1em .7em}.odd{display:none}"
	"h1{font-size:1.4em}th[scope=row]{width:7.5em}}"
	"@page{size:A4;margin:14mm}"
	"@media print{body{font-size:9.5pt;padding:0;max-width:none}.chart{font-size:10px}"
	".wide{overflow:visible}}";

void page_text(FILE *out, const char *text)
{
	while (*text) {
		uint32_t code;
		size_t length = text_decode(text, &code);

		if (!length || text_is_control(code))
			fprintf(out, "\\x%02x", (unsigned char)*text++);
		else if (code < 0x80 && strchr("&<>\"'", *text))
			fprintf(out, "&#%d;", *text++);
		else
			text += fwrite(text, 1, length, out) ?: length;
	}
}

void page_element(FILE *out, const char *tag, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(out, "<%s>", tag);
	page_text(out, text);
	fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void page_begin(FILE *out, const char *title, const char *subject)
{
	fputs(PAGE_START
	      "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n",
	      out);
	page_element(out, "title", "%s %s", title, subject);
	fprintf(out, "\n<style>%s</style></head>\n<body><header>", style);
	page_text(out, title);
	page_element(out, "b", " %s", subject);
	fputs("</header>\n", out);
}

void page_end(FILE *out)
{
	fputs(PAGE_FOOTER TRAINTRACE_VERSION ".</footer></body></html>\n", out);
}

static const char *row_text(json_object *rows, size_t index, const char *key)
{
	return json_get_text(json_object_array_get_idx(rows, index), key);
}

static size_t answer_length(json_object *rows)
{
	size_t count = 0;

	while (count < json_length(rows) && !row_text(rows, count, "label") &&
	       *row_text(rows, count, "text"))
		count++;
	return count;
}

void page_answer(FILE *out, json_object *rows)
{
	size_t count = answer_length(rows);

	page_element(out, "h1", "%s", count ? row_text(rows, 0, "text") : "");
	/* A line that ends no sentence was wrapped for a terminal. */
	fputs("<p class=\"lead\">", out);
	for (size_t i = 1; i < count; i++) {
		const char *text = row_text(rows, i, "text");

		page_text(out, text);
		fputs(i + 1 < count && text[strlen(text) - 1] == '.' ? "</p>\n<p class=\"lead\">"
								     : "\n",
		      out);
	}
	fputs("</p>", out);
}

void page_figures(FILE *out, json_object *rows)
{
	bool in_table = false;
	size_t more = 0;

	fputs("\n<h2>Figures</h2>", out);
	for (size_t i = answer_length(rows); i < json_length(rows); i++) {
		const char *label = row_text(rows, i, "label"), *text = row_text(rows, i, "text");

		more = label && !*label ? more + 1 : 0;
		if (more >= CONTINUED_MAX_ROWS)
			text = "and more: see --json";
		if (more > CONTINUED_MAX_ROWS)
			continue;
		if (in_table != (label != NULL))
			fputs(label ? "<table>" : "</table>", out);
		in_table = label;
		if (label) {
			fputs(*label > ' ' ? "\n<tr>" : "\n<tr class=\"more\">", out);
			page_element(out, "th scope=\"row\"", "%s", label);
			page_element(out, "td", "%s", text);
			fputs("</tr>", out);
		} else if (*text) {
			page_element(out, "p", "%s", text);
		}
	}
	fputs(in_table ? "</table>" : "", out);
}

void page_caution(FILE *out, json_object *warnings)
{
	size_t count = json_length(warnings);

	if (count)
		fprintf(out,
			"<p class=\"caution\">Read the <a href=\"#warnings\">%s</a> at the end "
			"before "
			"you rely on these figures.</p>",
			count == 1 ? "warning" : "warnings");
}

void page_warnings(FILE *out, json_object *warnings)
{
	if (!json_length(warnings))
		return;
	fputs("\n<h2 id=\"warnings\">Warnings</h2><table>", out);
	for (size_t i = 0; i < json_length(warnings); i++) {
		fputs("\n<tr>", out);
		page_element(out, "td", "%s",
			     json_object_get_string(json_object_array_get_idx(warnings, i)));
		fputs("</tr>", out);
	}
	fputs("</table>", out);
}

struct quantity page_rate(double bytes_per_s)
{
	struct quantity rate;

	snprintf(rate.text, sizeof(rate.text), "%s/s", units_size(bytes_per_s).text);
	return rate;
}

void page_tiles(FILE *out, json_object *report, const struct field *fields)
{
	fputs("\n<dl class=\"tiles\">", out);
	for (const struct field *field = fields; field->title; field++) {
		double value = json_get_number(report, field->path);

		if (isnan(value) || value == 0)
			continue;
		fputs("<div>", out);
		page_element(out, "dt", "%s", field->title);
		page_element(out, "dd", "%s", field->print(value).text);
		fputs("</div>", out);
	}
	fputs("</dl>", out);
}

static void page_cell(FILE *out, json_object *row, const struct field *column)
{
	double value = json_get_number(row, column->path);

	if (column->print)
		page_element(out, "td class=\"number\"", "%s",
			     isnan(value) ? "unknown" : column->print(value).text);
	else
		page_element(out, "td", "%.*s", CELL_MAX_BYTES,
			     json_get_text(row, column->path) ?: "");
}

void page_table(FILE *out, const char *caption, json_object *list, const struct field *columns)
{
	size_t count = json_length(list);

	if (!count)
		return;
	fputs("\n<div class=\"wide\"><table>", out);
	page_element(out, "caption", "%s", caption);
	fputs("<tr>", out);
	for (const struct field *column = columns; column->title; column++)
		page_element(out, column->print ? "th class=\"number\"" : "th", "%s",
			     column->title);
	for (size_t i = 0; i < count && i < TABLE_MAX_ROWS; i++) {
		fputs("</tr>\n<tr>", out);
		for (const struct field *column = columns; column->title; column++)
			page_cell(out, json_object_array_get_idx(list, i), column);
	}
	fputs("</tr></table></div>", out);
	if (count > TABLE_MAX_ROWS)
		page_element(out, "p class=\"note\"", "The first %d of %zu; --json has all.",
			     TABLE_MAX_ROWS, count);
}
