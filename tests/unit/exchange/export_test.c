/* What every exporter must do. */
#include "exchange/export.h"

#include <fcntl.h>
#include <string.h>

#include "../support/check.h"
#include "base/arith.h"
#include "base/text.h"

static const char *const paths[] = {
	"=cmd|'/c calc'!A1", "+1",	    "-1",
	"@SUM(A1)",	     "\t=1",	    "\r=1",
	"a\",=1\n",	     "\x1b[2J\xff", "\xe2\x80\xa8<b>",
	"/data/last",
};

static const char *write_trace(size_t files)
{
	AUTO(trace_writer_cleanup) struct trace_writer *writer = NULL;
	AUTO_JSON json_object *header = json_object_new_object();
	const struct trace_thread thread = { .id = 1, .process = 1, .name = "=\"\n\xff" };
	const char *path = check_path("trace.ttr");
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct error err;

	CHECK_OK(trace_writer_open(&writer, fd, path, header, &err), &err);
	CHECK_OK(trace_writer_thread(writer, &thread, &err), &err);
	for (uint32_t id = 1; id <= files; id++) {
		struct trace_file file = { .id = id, .path = paths[id - 1] };
		struct event event = { id * 1000LL, 1500, 0, 4096, 4096, 1, id, EVENT_READ };

		CHECK_OK(trace_writer_file(writer, &file, &err), &err);
		CHECK_OK(trace_writer_event(writer, &event, &err), &err);
	}
	CHECK_OK(trace_writer_finish(writer, &err), &err);
	return path;
}

static int export_to(const struct exporter *exporter, size_t files, FILE *out, struct error *err)
{
	AUTO(analysis_cleanup) struct analysis *analysis = NULL;
	const struct analysis_options options = { 0 };
	struct export_job job = { .out = out, .out_name = "the output" };
	struct warnings warnings = { 0 };
	int rc;

	REQUIRE(out);
	CHECK_OK(analysis_open(&analysis, write_trace(files), &options, &warnings, err), err);
	CHECK_OK(analysis_reread(analysis, &job.reader, err), err);
	job.analysis = exporter->needs_analysis ? analysis : NULL;
	rc = exporter->write(&job, err);
	if (!rc)
		CHECK_EQUAL(trace_reader_status(job.reader)->events, files);
	return rc;
}

static char *export_text(const struct exporter *exporter, size_t files)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	struct error err;

	CHECK_OK(export_to(exporter, files, out, &err), &err);
	REQUIRE(fclose(out) == 0);
	return text;
}

static void each_is_found_by_its_name(void)
{
	for (size_t i = 0; exporters[i]; i++) {
		const struct exporter *found;
		struct error err;

		CHECK_OK(exporter_find(&found, exporters[i]->name, &err), &err);
		CU_ASSERT(found == exporters[i] && *found->summary);
	}
}

static void each_writes_printable_lines(void)
{
	for (size_t i = 0; exporters[i]->write; i++) {
		AUTO_FREE char *empty = export_text(exporters[i], 0);
		AUTO_FREE char *text = export_text(exporters[i], COUNT_OF(paths));
		uint32_t code;

		CHECK_CONTAINS(empty, "\n");
		CHECK_CONTAINS(text, "/data/last");
		for (const char *at = text; *at; at += text_decode(at, &code)) {
			REQUIRE(text_decode(at, &code));
			CU_ASSERT(!text_is_control(code) || at[code == '\r'] == '\n');
		}
	}
}

static void each_tells_of_a_full_disk(void)
{
	for (size_t i = 0; exporters[i]->write; i++) {
		AUTO_FILE FILE *full = fopen("/dev/full", "we");
		struct error err;

		REQUIRE(full && setvbuf(full, NULL, _IONBF, 0) == 0);
		REQUIRE(export_to(exporters[i], COUNT_OF(paths), full, &err) < 0);
		CHECK_CONTAINS(err.message, "cannot write the output");
	}
}

static void no_cell_is_a_formula(void)
{
	static const char *const cells[] = {
		",\"'=cmd|'/c calc'!A1\",",
		",\"'+1\",",
		",\"'-1\",",
		",\"'@SUM(A1)\",",
		",\"\\x09=1\",",
		",\"\\x0d=1\",",
		",\"a\"\",=1\\x0a\",",
		",\"'=\"\"\\x0a\\xff\",",
	};
	AUTO_FREE char *text = NULL;
	const struct exporter *csv;
	struct error err;

	CHECK_OK(exporter_find(&csv, "CSV", &err), &err);
	text = export_text(csv, COUNT_OF(paths));
	for (size_t i = 0; i < COUNT_OF(cells); i++)
		CHECK_CONTAINS(text, cells[i]);
}

CU_TestInfo tests[] = {
	TEST(each_is_found_by_its_name),
	TEST(each_writes_printable_lines),
	TEST(each_tells_of_a_full_disk),
	TEST(no_cell_is_a_formula),
	CU_TEST_INFO_NULL,
};
