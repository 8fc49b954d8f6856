/* Picks an axis's unit and ticks. */
#include "axis.h"

#include <math.h>
#include <stdio.h>

struct axis_unit {
	double size;
	const char *name;
	double from; /* it is used for values of so many of itself, or more */
};

static const struct axis_unit plain[] = {
	{ 1, "" }, { 1e3, "thousands", 10 }, { 1e6, "millions", 2 }, { 1e9, "billions", 2 }, { 0 },
};
static const struct axis_unit times[] = {
	{ 1e-9, "ns" }, { 1e-6, "\u00b5s", 1 }, { 1e-3, "ms", 1 },
	{ 1, "s", 1 },	{ 60, "min", 10 },	{ 3600, "h", 3 },
	{ 0 },
};
static const struct axis_unit sizes[] = {
	{ 1, "B" },
	{ 0x1p10, "KiB", 1 },
	{ 0x1p20, "MiB", 1 },
	{ 0x1p30, "GiB", 1 },
	{ 0x1p40, "TiB", 1 },
	{ 0x1p50, "PiB", 1 },
	{ 0 },
};

static const struct axis_unit *unit_for(enum measure measure, double value)
{
	const struct axis_unit *unit = measure == MEASURE_SECONDS ? times : sizes;

	if (measure == MEASURE_NUMBER || measure == MEASURE_COUNT)
		unit = plain;
	while (unit[1].name && value >= 0.999 * unit[1].from * unit[1].size)
		unit++;
	return unit;
}

/* The least of 1, 2 or 5 times a power of ten that is at least this. */
static double round_step(double least)
{
	double power = pow(10, floor(log10(least)));

	if (least <= 2 * power)
		return least <= power ? power : 2 * power;
	return least <= 5 * power ? 5 * power : 10 * power;
}

static void axis_add_tick(struct axis *axis, double value, double size, const char *unit)
{
	struct tick tick = { value };

	snprintf(tick.label.text, sizeof(tick.label.text), "%.8g%s%s", value / size,
		 *unit ? " " : "", unit);
	if (axis->tick_count < AXIS_MAX_TICKS)
		axis->ticks[axis->tick_count++] = tick;
}

static struct axis axis_linear(const char *title, enum measure measure, double from, double to,
			       bool round_end)
{
	struct axis axis = { .from = from, .to = to > from ? to : from + 1 };
	const struct axis_unit *unit = unit_for(measure, axis.to);
	double step = unit->size * round_step((axis.to - from) / unit->size / (round_end ? 5 : 10));

	if (measure == MEASURE_COUNT || measure == MEASURE_BYTES)
		step = fmax(step, 1);
	if (round_end)
		axis.to = step * ceil(axis.to / step - 1e-9);
	snprintf(axis.title, sizeof(axis.title), *unit->name ? "%s (%s%s)" : "%s", title,
		 unit->name, measure == MEASURE_BYTES_PER_S ? "/s" : "");
	for (int i = 0; i < AXIS_MAX_TICKS; i++) {
		double value = step * (ceil(from / step) + i);

		if (value <= axis.to + step * 1e-6)
			axis_add_tick(&axis, value, unit->size, "");
	}
	return axis;
}

struct axis axis_between(const char *title, enum measure measure, double from, double to)
{
	return axis_linear(title, measure, from, to, false);
}

struct axis axis_up_to(const char *title, enum measure measure, double most)
{
	return axis_linear(title, measure, 0, most, true);
}

struct axis axis_logarithmic(const char *title, enum measure measure, double from, double to)
{
	double base = measure == MEASURE_SECONDS ? 10 : 2;
	int first = (int)floor(log(from) / log(base) + 1e-6);
	int last = (int)fmax(ceil(log(to) / log(base) - 1e-6), first + 1);
	int stride = (last - first + 4) / 5;
	struct axis axis = { .logarithmic = true };

	/* Ticks fall on multiples of the stride, as 4 KiB and 1 MiB do. */
	first = stride * (int)floor((double)first / stride);
	last = stride * (int)ceil((double)last / stride);
	axis.from = pow(base, first);
	axis.to = pow(base, last);
	snprintf(axis.title, sizeof(axis.title), "%s (log scale)", title);
	for (int power = first; power <= last; power += stride) {
		double value = pow(base, power);
		const struct axis_unit *unit =
			unit_for(measure, base == 10 ? fmin(value, 1) : value);

		axis_add_tick(&axis, value, unit->size, unit->name);
	}
	return axis;
}

double axis_share(const struct axis *axis, double value)
{
	double share = axis->logarithmic ? log(value / axis->from) / log(axis->to / axis->from)
					 : (value - axis->from) / (axis->to - axis->from);

	return fmin(fmax(share, 0), 1);
}
