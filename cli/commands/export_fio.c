/* Prepares a workload's data set, writes the iolog that names it, and says how to run fio. */
#include "export_fio.h"

#include <ctype.h>
#include <string.h>

#include "../options/target_choice.h"
#include "../options/variation.h"
#include "../program/command.h"
#include "../program/output.h"
#include "../program/sheet.h"
#include "exchange/export.h"
#include "exchange/iolog.h"

static bool fio_can_name(const char *folder)
{
	return folder && strlen(folder) + 1 + TARGET_FILE_PATH_BYTES <= IOLOG_NAME_BYTES &&
	       !strpbrk(folder, " \t\n\v\f\r");
}

static void fio_name(const void *folder, uint32_t number, uint32_t index, char *name)
{
	if (folder)
		name = stpcpy(stpcpy(name, folder), "/");
	target_file_path(number, index, name);
}

/* As one word of a shell's. fio takes a bare colon for the start of another log. */
static void word_print(FILE *out, const char *text, bool escapes_colons)
{
	bool plain = true;

	for (const char *at = text; *at; at++)
		plain &= isalnum((unsigned char)*at) || strchr("/._-+", *at);
	fputs(plain ? "" : "'", out);
	for (const char *at = text; *at; at++)
		if (*at == '\'')
			fputs("'\\''", out);
		else
			fprintf(out, "%s%c", *at == ':' && escapes_colons ? "\\" : "", *at);
	fputs(plain ? "" : "'", out);
}

static int command_write(const char *log, const char *folder, json_object *report,
			 struct error *err)
{
	AUTO_FREE char *path = destination_is_stdout(log) ? NULL : realpath(log, NULL);
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return fail_memory(err);
	if (folder && !fio_can_name(folder)) {
		fputs("cd ", out);
		word_print(out, folder, false);
		fputs(" && ", out);
	}
	fputs("fio --name=replay --read_iolog=", out);
	word_print(out, path ?: "LOG", true);
	fprintf(out, " %s", json_get_text(report, "fio_options"));
	if (fclose(out))
		return fail_memory(err);
	json_set_text(report, "command", text);
	json_set_text(report, "folder", folder);
	return 0;
}

static void render(json_object *report)
{
	sheet_line("Replay it with:");
	sheet_line("  %s", json_get_text(report, "command"));
	sheet_row("Moves", "%s read%s, %s; %s write%s, %s", SHEET_COUNT(report, "read_ops"),
		  SHEET_PLURAL(report, "read_ops"), SHEET_SIZE(report, "read_bytes"),
		  SHEET_COUNT(report, "write_ops"), SHEET_PLURAL(report, "write_ops"),
		  SHEET_SIZE(report, "write_bytes"));
	sheet_row("Takes", "at least %s", SHEET_TIME(report, "duration_s"));
	if (json_get(report, "queued_options"))
		sheet_row("Queue depth", "1, less than the job's; for that, add %s",
			  json_get_text(report, "queued_options"));
	sheet_row("Files", "%s, in %s", SHEET_COUNT(report, "files"),
		  json_get_text(report, "folder") ?: "the folder where fio runs");
}

static int export_log(const struct export_options *options, struct output *output,
		      struct target *target, json_object *report, struct error *err)
{
	struct trace_input *input = options->input;
	struct preparation preparation = { 0 };
	struct iolog_job job = { input->workload, options->exporter->iolog_version, fio_name,
				 .progress = &input->bar.progress };
	int rc = 0;

	if (target)
		rc = target_prepare(target, job.workload, job.progress, &preparation, err)
			     ?: target_evict(target, err);
	if (rc)
		return rc;
	job.out = output->stream;
	job.out_name = output->name;
	job.context = fio_can_name(preparation.folder) ? preparation.folder : NULL;
	rc = iolog_write(&job, report, &input->warnings, err) ?: output_commit(output, err);
	return rc ?: command_write(output->path, preparation.folder, report, err);
}

static int export_open_target(const char *text, struct target **target)
{
	int status = target_choice_open(&(struct target_choice){ text }, target);
	struct error err;

	if (status || target_kind(*target) == TARGET_FOLDER)
		return status;
	error_set(&err, EINVAL, "--target must be a folder, to hold the files that the log names");
	command_fail(&err);
	return EXIT_USAGE;
}

int export_fio(const struct export_options *options, struct output *output)
{
	AUTO(target_cleanup) struct target *target = NULL;
	AUTO_JSON json_object *report = json_object_new_object();
	const struct variation *variation = &options->variation;
	struct trace_input *input = options->input;
	int status = options->target ? export_open_target(options->target, &target) : 0;
	struct error err;

	if (status)
		return status;
	input->options.prefers_recorded = !variation_needs_steps(variation);
	if (target)
		signals_catch();
	if (trace_input_open(input, true, &err))
		return trace_input_fail(input, &err);
	status = variation_apply(input, *variation,
				 &(struct replay_settings){ COMPUTE_AS_CAPTURED }, report);
	if (status)
		return status;
	if (export_log(options, output, target, report, &err))
		return trace_input_fail(input, &err);
	progress_bar_clear(&input->bar);
	json_set_text(report, "pace", pace_names[input->workload->pace]);
	json_set_text(report, "level", level_names[input->workload->level]);
	analysis_write_state(input->analysis, report);
	if (!target)
		warnings_add(&input->warnings,
			     "the files that the log names do not exist; export with --target DIR "
			     "to make them");
	if (!destination_is_stdout(output->path))
		return command_report(report, &input->warnings, options->json, render);
	command_warn(&input->warnings);
	return EXIT_DONE;
}
