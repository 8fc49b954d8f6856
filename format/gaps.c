/* The gaps of imported logs, as a header holds them and as reports say them. */
#include "format/gaps.h"

const struct log_gap_kind log_gap_kinds[LOG_GAPS] = {
	[LOG_GAP_DROPPED_CALLS] = { "dropped_calls",
				    "the imported log says that it is incomplete: its tracer ran "
				    "out of memory and dropped calls",
				    true },
	[LOG_GAP_SUMMED_CALLS] = { "summed_calls",
				   "the imported log has only totals for some calls, so those are "
				   "left out",
				   true },
	[LOG_GAP_ASYNCHRONOUS_IO] = { "asynchronous_io",
				      "the imported log lacks the I/O that went through io_uring "
				      "or Linux AIO",
				      true },
	[LOG_GAP_MAPPED_FILES] = { "mapped_files",
				   "the imported log lacks what was read through mapped files" },
	[LOG_GAP_UNNAMED_IO] = { "unnamed_io", "the imported log had I/O on descriptors that it "
					       "does not name, which is left out" },
	[LOG_GAP_MISSING_CPU] = { "missing_cpu", "one CPU's blktrace file was missing at the "
						 "import, and so are its requests" },
	[LOG_GAP_CUT_SHORT] = { "cut_short", "the imported log was cut short" },
	[LOG_GAP_TIME_UNIT] = { "time_unit",
				"the imported log's times do not seem to be in its format's unit; "
				"import it again with --time-unit",
				true },
};

unsigned log_gaps_read(json_object *header)
{
	unsigned gaps = 0;

	for (int gap = 0; gap < LOG_GAPS; gap++)
		gaps |= (unsigned)json_get_bool(json_get(header, "import.gaps"),
						log_gap_kinds[gap].name)
			<< gap;
	return gaps;
}

void log_gaps_write(unsigned gaps, json_object *header)
{
	json_object *import = json_get(header, "import"), *object;

	if (!gaps)
		return;
	if (!json_object_is_type(import, json_type_object))
		import = json_set_object(header, "import");
	object = json_set_object(import, "gaps");
	for (int gap = 0; gap < LOG_GAPS; gap++)
		if (gaps >> gap & 1)
			json_set_bool(object, log_gap_kinds[gap].name, true);
}
