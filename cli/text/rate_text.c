/* Writes bytes in powers of 1000, to three digits. */
#include "rate_text.h"

#include <stdio.h>

#include "base/arith.h"

static struct quantity rate_print(double value, const char *suffix)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB", "PB", "EB" };
	struct quantity quantity;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
		value /= 1000;
	snprintf(quantity.text, sizeof(quantity.text), "%.3g %s%s", value, units[unit], suffix);
	return quantity;
}

struct quantity rate_bytes(double bytes)
{
	return rate_print(bytes, "");
}

struct quantity rate_bytes_per_s(double bytes_per_s)
{
	return rate_print(bytes_per_s, "/s");
}

struct quantity rate_in_both_units(double bytes_per_s)
{
	struct quantity rate;

	snprintf(rate.text, sizeof(rate.text), "%.10s/s (%.12s)", units_size(bytes_per_s).text,
		 rate_bytes_per_s(bytes_per_s).text);
	return rate;
}
