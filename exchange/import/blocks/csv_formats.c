/* The public block traces of MSR Cambridge, Alibaba and Tencent: their columns and units. */
#include "base/clock.h"
#include "base/sysfs.h"
#include "volumes.h"

#define NO_DURATIONS "the rows have no durations, so they show neither latency nor queue depth"

static const struct dialect msr = {
	{ { COLUMN_TIME, "Timestamp" },
	  { COLUMN_HOST, "Hostname" },
	  { COLUMN_VOLUME, "DiskNumber" },
	  { COLUMN_KIND, "Type" },
	  { COLUMN_OFFSET, "Offset" },
	  { COLUMN_LENGTH, "Size" },
	  { COLUMN_DURATION, "ResponseTime" } },
	.count = 7,
	.tick_ns = 100,
	.unit_bytes = 1,
	.most_time = UINT64_MAX,
};

static const struct dialect alibaba = {
	{ { COLUMN_VOLUME, "device_id" },
	  { COLUMN_KIND, "opcode" },
	  { COLUMN_OFFSET, "offset" },
	  { COLUMN_LENGTH, "length" },
	  { COLUMN_TIME, "timestamp" } },
	.count = 5,
	.tick_ns = NS_PER_US,
	.unit_bytes = 1,
	.most_time = UINT64_MAX,
	.note = NO_DURATIONS,
};

/* Simulators' traces are five numbers a row too, so only Unix times tell this format. */
static const struct dialect tencent = {
	{ { COLUMN_TIME, "Timestamp" },
	  { COLUMN_OFFSET, "Offset" },
	  { COLUMN_LENGTH, "Size" },
	  { COLUMN_KIND, "IOType" },
	  { COLUMN_VOLUME, "VolumeID" } },
	.count = 5,
	.tick_ns = NS_PER_S,
	.unit_bytes = SYSFS_SECTOR_BYTES,
	.numbered_kinds = true,
	.least_time = IMPORT_LEAST_DATE_S,
	.most_time = IMPORT_MOST_DATE_S,
	.note = NO_DURATIONS "; times are whole seconds, so each second's requests come at once",
};

#define DEFINE_IMPORTER(dialect, text)                                                             \
	static bool dialect##_recognizes(const char *line)                                         \
	{                                                                                          \
		return volumes_recognize(&(dialect), line);                                        \
	}                                                                                          \
	static int dialect##_line(struct input *input, char *line, struct error *err)              \
	{                                                                                          \
		return volumes_line(&(dialect), input, line, err);                                 \
	}                                                                                          \
	static int dialect##_finish(struct input *input, struct error *err)                        \
	{                                                                                          \
		return volumes_finish(&(dialect), input, err);                                     \
	}                                                                                          \
	const struct importer importer_##dialect = {                                               \
		.name = #dialect,                                                                  \
		.summary = (text),                                                                 \
		.recognizes = dialect##_recognizes,                                                \
		.state_bytes = sizeof(struct volumes),                                             \
		.line = dialect##_line,                                                            \
		.finish = dialect##_finish,                                                        \
		.release = volumes_release,                                                        \
		.takes_time_unit = true,                                                           \
		.pooled = true,                                                                    \
		.takes_comments = true,                                                            \
	}

DEFINE_IMPORTER(msr, "the block CSV of MSR Cambridge");
DEFINE_IMPORTER(alibaba, "Alibaba's block CSV");
DEFINE_IMPORTER(tencent, "Tencent's block CSV");
