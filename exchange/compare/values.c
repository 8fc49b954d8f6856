/* Bounds the figures and texts of a stranger's result. */
#include "values.h"

#include <math.h>
#include <string.h>

#include "base/cleanup.h"

double value_figure(json_object *object, const char *path)
{
	double value = json_get_number(object, path);

	if (!(value >= 0 && value <= MOST_FIGURE))
		return NAN;
	return value < 1 / MOST_FIGURE ? 0 : value;
}

void value_set_text(json_object *object, const char *key, const char *text, size_t most_bytes)
{
	AUTO_FREE char *cut = NULL;

	if (text && strnlen(text, most_bytes + 1) > most_bytes) {
		while (most_bytes && (text[most_bytes] & 0xc0) == 0x80)
			most_bytes--;
		if (asprintf(&cut, "%.*s...", (int)most_bytes, text) < 0)
			cut = NULL;
		text = cut;
	}
	json_set_text(object, key, text);
}
