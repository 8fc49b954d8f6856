/* Anonymizes a result of replay, sweep, qualify, needs or brief, or a profile. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allowed.h"
#include "base/json_file.h"
#include "exchange/anonymize.h"
#include "exchange/brief.h"
#include "exchange/compare.h"
#include "remains.h"
#include "workload/accelerator.h"

/* What JSON can begin with, in any encoding; the NUL counts. A trace begins with a 'T'. */
static const char json_starts[] = "{ \t\r\n\xef\xfe\xff";

/* Without taking it from whoever reads next. 1 if there is one, 0 if not, or -1. */
static int input_peek(int fd, char *byte)
{
	off_t at = lseek(fd, 0, SEEK_CUR);
	int ends[2];
	bool found;

	if (at >= 0)
		return (int)pread(fd, byte, 1, at);
	if (pipe2(ends, O_CLOEXEC))
		return -1;
	found = tee(fd, ends[1], 1, 0) == 1 && read(ends[0], byte, 1) == 1;
	close(ends[0]);
	close(ends[1]);
	return found;
}

int anonymize_takes_result(const char *input, struct error *err)
{
	bool piped = !strcmp(input, "-");
	struct stat st;
	/* A named pipe cannot be opened twice. */
	AUTO_FD int fd = !piped && !stat(input, &st) && S_ISREG(st.st_mode)
				 ? open(input, O_RDONLY | O_CLOEXEC)
				 : -1;
	char byte;
	int rc = piped || fd >= 0 ? input_peek(piped ? STDIN_FILENO : fd, &byte) : 0;

	if (rc < 0)
		return fail(err, errno, "cannot read %s: %m", input);
	return rc && memchr(json_starts, byte, sizeof(json_starts));
}

static void result_describe(const struct result_copying *copying, json_object *copy,
			    json_object *report, struct warnings *warnings)
{
	AUTO(remains_free) struct remains remains = { 0 };
	json_object *inferable, *left_out;

	json_set_text(report, "input", "result");
	json_set_bool(report, "strict", copying->strict);
	left_out = json_set_list(report, "left_out_keys");
	json_object_object_foreach(copying->unlisted_keys, key, value) {
		(void)value;
		json_set_text(left_out, NULL, key);
		warnings_add(warnings,
			     "the key \"%.64s\" is not on the allow-list, and is left out", key);
	}
	remains_note_header(&remains, copy);
	remains_write_strings(&remains, report);
	inferable = json_set_list(report, "inferable");
	if (json_get(copy, "model")) {
		json_set_text(inferable, NULL, "the drive's size and speed, and the host's speed");
		return;
	}
	json_set_text(inferable, NULL,
		      "the job's step time, its number of files, and their total size");
	json_set_text(
		inferable, NULL,
		"the number of hosts, their cores and memory, and the drives' size and speed");
	if (copying->has_exact_fingerprint)
		json_set_text(inferable, NULL,
			      "whether a guess of the job's every size and read is right, by its "
			      "fingerprint");
}

static int result_save(json_object *copy, int *fd, const char *name, struct error *err)
{
	const char *text = json_object_to_json_string_ext(copy, JSON_C_TO_STRING_PRETTY |
									JSON_C_TO_STRING_SPACED);

	if (!text)
		return fail_memory(err);
	if (dprintf(*fd, "%s\n", text) < 0 || close(take_fd(fd)))
		return fail(err, errno, "cannot write %s: %m", name);
	return 0;
}

/* It says nothing of a job, so its figures stay exact. */
static int profile_copy(struct result_copying *copying, json_object *original, const char *file,
			json_object *copy, struct error *err)
{
	const char *model = json_get_text(original, "model") ?: "";

	if (!allowed_model(model))
		return fail(err, EINVAL,
			    "the model in %s was changed after traintrace profile wrote it; run "
			    "that again",
			    file);
	copying->strict = false;
	allowed_result(copying, original, copy);
	json_set_text(copy, "model", model);
	return 0;
}

/* Numbers the names in the order in which they come. */
static const char *alias_of(json_object *aliases, const char *name, const char *stem)
{
	char alias[32];

	snprintf(alias, sizeof(alias), "%s%d", stem, json_object_object_length(aliases) + 1);
	if (!json_object_object_get(aliases, name))
		json_set_text(aliases, name, alias);
	return json_object_get_string(json_object_object_get(aliases, name));
}

/* Makes it anew from copies of its results, without its title, dates and prices. */
static int brief_copy(struct result_copying *copying, json_object *original, const char *file,
		      json_object *copy, struct error *err)
{
	AUTO_JSON json_object *drives = json_object_new_object(),
			      *workloads = json_object_new_object();
	AUTO_JSON json_object *types = json_object_new_object();
	json_object *results = json_get(original, "results");
	struct warnings warnings = { 0 };
	int rc = 0;

	json_set(copy, "title", NULL);
	json_set(copy, "date", NULL);
	brief_start(copy);
	for (size_t i = 0; !rc && i < json_length(results); i++) {
		AUTO_JSON json_object *one = json_object_new_object();
		json_object *result = json_object_array_get_idx(results, i);
		const char *type = json_get_text(result, "brief.accelerator_type");
		struct error ignored;

		rc = compare_check(file, result, err);
		if (rc)
			return rc;
		allowed_result(copying, result, one);
		brief_label(
			one,
			(struct brief_label){
				alias_of(drives, json_get_text(result, "brief.target") ?: "",
					 "drive"),
				alias_of(workloads, json_get_text(result, "brief.workload") ?: "",
					 "workload"),
				type && accelerator_check(type, &ignored)
					? alias_of(types, type, "type")
					: type });
		rc = brief_add(copy, one, file, err);
	}
	if (rc)
		return rc;
	brief_judge(copy, &warnings);
	json_set_count(copy, "schema", 1);
	json_set_warnings(copy, "warnings", &warnings);
	json_set_bool(json_set_object(copy, "anonymized"), "strict", copying->strict);
	return 0;
}

static int result_copy(struct result_copying *copying, json_object *original, const char *file,
		       json_object *copy, struct error *err)
{
	int rc;

	if (!strcmp(json_get_text(original, "kind") ?: "", "profile"))
		return profile_copy(copying, original, file, copy, err);
	if (json_get(original, "cells") && json_length(json_get(original, "results")))
		return brief_copy(copying, original, file, copy, err);
	/* That of needs holds a replay. */
	rc = compare_check(file, json_get(original, "perfect") ?: original, err);
	if (!rc)
		allowed_result(copying, original, copy);
	return rc;
}

int anonymize_result(const struct anonymize_job *job, json_object *report,
		     struct warnings *warnings, struct error *err)
{
	static const struct json_file_kind kind = { "result",
						    "save a command's output with --json" };
	AUTO_JSON json_object *original = NULL, *copy = json_object_new_object();
	AUTO_JSON json_object *unlisted = json_object_new_object();
	struct result_copying copying = { job->strict, .unlisted_keys = unlisted };
	AUTO_FD int fd = job->fd;
	int rc;

	if (job->options.path_count)
		return fail(err, EINVAL, "a result has no files to choose from; leave out --path");
	rc = json_file_read(job->trace, kind, &original, err)
		     ?: result_copy(&copying, original,
				    strcmp(job->trace, "-") ? job->trace : "standard input", copy,
				    err);
	if (rc)
		return rc;
	result_describe(&copying, copy, report, warnings);
	return result_save(copy, &fd, job->out_name, err);
}
