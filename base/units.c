/* Parses and prints quantities with their units. */
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"

struct unit {
	const char *name;
	long double factor;
};

struct dimension {
	const char *noun, *examples;
	const struct unit *units;
	size_t count;
};

static const struct unit size_units[] = {
	{ "", 1 },	   { "b", 1 },	      { "k", 0x1p10 },	 { "kib", 0x1p10 },
	{ "kb", 1e3 },	   { "m", 0x1p20 },   { "mib", 0x1p20 }, { "mb", 1e6 },
	{ "g", 0x1p30 },   { "gib", 0x1p30 }, { "gb", 1e9 },	 { "t", 0x1p40 },
	{ "tib", 0x1p40 }, { "tb", 1e12 },    { "p", 0x1p50 },	 { "pib", 0x1p50 },
	{ "pb", 1e15 },
};
static const struct unit time_units[] = {
	{ "", 1e9 },  { "ns", 1 },   { "us", 1e3 },   { "µs", 1e3 },   { "ms", 1e6 },
	{ "s", 1e9 }, { "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 },
};
static const struct unit count_units[] = { { "", 1 }, { "k", 1e3 }, { "m", 1e6 }, { "g", 1e9 } };
static const struct unit percent_units[] = { { "", 1 }, { "%", 1 } };

#define MEASURE(noun, examples, units)                                                             \
	(&(struct dimension){ noun, examples, units, COUNT_OF(units) })

/* Reads the first `length` bytes of the text. */
static int units_parse(const char *text, size_t length, const struct dimension *measure,
		       long double *value, struct error *err)
{
	const char *start = text + strspn(text, " ");
	char *end;

	/* strtold alone would also take signs, hexadecimal, "inf" and "nan". */
	*value = strtold(start, &end);
	if (end > start && (isdigit((unsigned char)*start) || *start == '.') &&
	    strspn(start, "0123456789.eE+-") >= (size_t)(end - start)) {
		size_t rest;

		end += strspn(end, " ");
		rest = text + length - end;
		for (size_t i = 0; i < measure->count; i++) {
			const struct unit *unit = &measure->units[i];

			if (strlen(unit->name) != rest || strncasecmp(end, unit->name, rest) != 0)
				continue;
			*value *= unit->factor;
			if (*value >= 0x1p62L)
				return fail(err, ERANGE, "%s is too large", text);
			return 0;
		}
	}
	return fail(err, EINVAL, "\"%s\" is not %s; write it like %s", text, measure->noun,
		    measure->examples);
}

static bool units_end_in(const char *text, size_t length, const char *end)
{
	return length > strlen(end) && !strncasecmp(text + length - strlen(end), end, strlen(end));
}

/*
 * Reads an amount of data, in bytes. A small b is a bit, but whoever writes "mb" or "gb" pays no
 * heed to case and may mean either. Nobody counts bits in "kib" or "mib".
 */
static int units_parse_data(const char *text, size_t length, const struct dimension *measure,
			    bool takes_bits, uint64_t *bytes, struct error *err)
{
	size_t word =
		units_end_in(text, length, "bits") ? 3 : units_end_in(text, length, "bit") * 2;
	bool small_b = !word && length > 1 && text[length - 1] == 'b', bits = word || small_b;
	long double value;
	int rc = units_parse(text, length - word, measure, &value, err);

	if (rc)
		return rc;
	if (small_b && text[length - 2] == 'i' && islower((unsigned char)text[length - 3]))
		bits = false;
	if (bits && !takes_bits)
		return fail(err, EINVAL, "\"%s\" counts bits; write a size in bytes, like %s", text,
			    measure->examples);
	if (small_b && strchr("mgtp", text[length - 2]))
		return fail(err, EINVAL,
			    "\"%s\" could be bits or bytes; write it like 400MB/s or 400Mbit/s",
			    text);
	*bytes = llroundl(bits ? value / 8 : value);
	return 0;
}

int units_parse_size(const char *text, uint64_t *bytes, struct error *err)
{
	return units_parse_data(text, strlen(text),
				MEASURE("a size", "4k, 128KiB or 6.8GB", size_units), false, bytes,
				err);
}

int units_parse_rate(const char *text, uint64_t *bytes_per_s, struct error *err)
{
	size_t length = strlen(text);

	if (units_end_in(text, length, "/s") || units_end_in(text, length, "bps"))
		length -= 2;
	return units_parse_data(text, length,
				MEASURE("a rate", "500MiB/s, 6.8GB/s or 100Gbit/s", size_units),
				true, bytes_per_s, err);
}

int units_parse_time(const char *text, int64_t *ns, struct error *err)
{
	long double value;
	int rc = units_parse(text, strlen(text),
			     MEASURE("a time", "80us, 0.323s or 5m", time_units), &value, err);

	if (!rc)
		*ns = llroundl(value);
	return rc;
}

int units_parse_count(const char *text, uint64_t *count, struct error *err)
{
	long double value;
	int rc = units_parse(text, strlen(text), MEASURE("a count", "8, 150k or 1M", count_units),
			     &value, err);

	if (rc)
		return rc;
	if (fabsl(value - roundl(value)) > value * 1e-15)
		return fail(err, EINVAL, "%s is not a whole number", text);
	*count = llroundl(value);
	return 0;
}

int units_parse_number(const char *text, double *number, struct error *err)
{
	static const struct unit none[] = { { "", 1 } };
	long double value;
	int rc = units_parse(text, strlen(text), MEASURE("a number", "2 or 1.94", none), &value,
			     err);

	if (!rc)
		*number = (double)value;
	return rc;
}

int units_parse_percent(const char *text, double *pct, struct error *err)
{
	long double value;
	int rc = units_parse(text, strlen(text),
			     MEASURE("a percentage", "90 or 92.5%", percent_units), &value, err);

	if (rc)
		return rc;
	if (value > 100)
		return fail(err, ERANGE, "%s is above 100%%", text);
	*pct = (double)value;
	return 0;
}

/* Three significant digits, or all of the whole part. */
static struct quantity units_print(double value, const char *unit)
{
	struct quantity quantity;
	int decimals = (fabs(value) < 99.95) + (fabs(value) < 9.995);

	snprintf(quantity.text, sizeof(quantity.text), "%.*f %s", decimals, value, unit);
	return quantity;
}

struct quantity units_size(double bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct quantity quantity;
	size_t i = 0;

	for (; bytes >= 1023.5 && i + 1 < COUNT_OF(names); i++)
		bytes /= 1024;
	if (i)
		return units_print(bytes, names[i]);
	snprintf(quantity.text, sizeof(quantity.text), "%.0f B", bytes);
	return quantity;
}

struct quantity units_time(double seconds)
{
	if (seconds == 0)
		return (struct quantity){ "0 s" };
	if (fabs(seconds) < 999.5e-6)
		return units_print(seconds * 1e6, "us");
	if (fabs(seconds) < 0.9995)
		return units_print(seconds * 1e3, "ms");
	if (fabs(seconds) < 600)
		return units_print(seconds, "s");
	if (fabs(seconds) < 3 * 3600)
		return units_print(seconds / 60, "min");
	return units_print(seconds / 3600, "h");
}

struct quantity units_count(double count)
{
	struct quantity quantity;
	char digits[24];
	size_t length, at = 0;

	snprintf(digits, sizeof(digits), "%.0f", fmax(count, 0));
	length = strlen(digits);
	for (size_t i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			quantity.text[at++] = ',';
		quantity.text[at++] = digits[i];
	}
	quantity.text[at] = '\0';
	return quantity;
}
