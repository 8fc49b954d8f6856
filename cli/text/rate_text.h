/* Quantities in the units of a data sheet. */
#pragma once

#include "base/units.h"

struct quantity rate_bytes(double bytes);		/* "7.68 TB" */
struct quantity rate_bytes_per_s(double bytes_per_s);	/* "6.8 GB/s" */
struct quantity rate_in_both_units(double bytes_per_s); /* "954 MiB/s (1 GB/s)" */
#define SHEET_RATE(report, path) sheet_quantity(report, path, rate_in_both_units).text
