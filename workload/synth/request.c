/* Turns a request for a synthetic trace into its header. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "dlio.h"
#include "outline.h"
#include "workload/accelerator.h"
#include "workload/synth.h"

#define NAME_BYTES 64

static const char built_ins[] = {
#include "workloads.inc"
};

static int built_ins_parse(json_object *outline, struct error *err)
{
	return outline_parse(outline, built_ins, sizeof(built_ins), "the built-in workloads", err);
}

int synth_names(char *names, size_t size, struct error *err)
{
	AUTO_JSON json_object *outline = json_object_new_object();
	int rc = built_ins_parse(outline, err);
	size_t length = 0;

	*names = '\0';
	if (rc)
		return rc;
	json_object_object_foreach(outline, path, entry) {
		if (!strcmp(strchr(path, '.'), ".model.name") && length < size)
			length += snprintf(names + length, size - length, "%s%s",
					   length ? ", " : "", json_get_text(entry, "value"));
	}
	return 0;
}

/* In lower case, with hyphens for underscores. */
static void name_plain(char *to, const char *from)
{
	snprintf(to, NAME_BYTES, "%s", from);
	for (; *to; to++)
		*to = (char)(*to == '_' ? '-' : tolower((unsigned char)*to));
}

/* The documents that settings point into. */
struct sources {
	json_object *built_ins, *file;
	char name[NAME_BYTES];	 /* of the built-in */
	const char *accelerator; /* that its name gave */
	bool built_in;
};

/* Also takes the names of MLPerf Storage's files, such as unet3d_h100. 1 if there is one. */
static int built_in_load(struct sources *sources, const char *workload, struct settings *settings,
			 struct error *err)
{
	char path[2 * NAME_BYTES], *end;
	const struct profile *profile;
	bool generates;

	name_plain(sources->name, workload);
	end = strrchr(sources->name, '-');
	profile = end ? profile_find(NULL, end + 1) : NULL;
	generates = end && !strcmp(end, "-datagen");
	if (profile || generates)
		*end = '\0';
	snprintf(path, sizeof(path), "%s.model.name", sources->name);
	if (!json_object_object_get(sources->built_ins, path))
		return 0;
	path[strlen(sources->name) + 1] = '\0';
	sources->built_in = true;
	sources->accelerator = profile ? profile->accelerator : NULL;
	if (settings_load(settings, sources->built_ins, path, err))
		return -EBADMSG;
	if (generates) {
		settings->of[KEY_TRAINS] = (struct setting){ "false" };
		settings->of[KEY_GENERATES] = (struct setting){ "true" };
	}
	return 1;
}

/* Hydra's overrides.yaml: the name of a workload, and changes to it. */
static int overrides_load(struct sources *sources, json_object *items, struct settings *settings,
			  struct warnings *warnings, struct error *err)
{
	const char *workload = NULL;
	int rc = 0;

	for (size_t i = 0; i < json_length(items); i++) {
		const char *text =
			json_get_text(json_object_array_get_idx(items, i), "value") ?: "";

		text += strspn(text, "+");
		if (!strncmp(text, "workload=", strlen("workload=")))
			workload = text + strlen("workload=");
	}
	if (workload)
		rc = built_in_load(sources, workload, settings, err);
	for (size_t i = 0; i < json_length(items) && rc >= 0; i++) {
		json_object *item = json_object_array_get_idx(items, i);
		const char *text = json_get_text(item, "value");

		if (text &&
		    strncmp(text + strspn(text, "+"), "workload=", strlen("workload=")) != 0)
			rc = settings_change(settings, text,
					     (unsigned)json_get_number(item, "line"), warnings,
					     err);
	}
	if (rc < 0 || sources->built_in)
		return min(rc, 0);
	return fail(
		err, EBADMSG,
		"%s changes %.64s, which is not built in; give the config.yaml that hydra saved "
		"beside it",
		settings->name, workload ?: "DLIO's default workload");
}

static int request_load(struct sources *sources, const char *workload, struct settings *settings,
			struct warnings *warnings, struct error *err)
{
	int rc = built_ins_parse(sources->built_ins, err)
			 ?: built_in_load(sources, workload, settings, err);
	json_object *items;
	char known[256];

	if (rc)
		return min(rc, 0);
	rc = outline_read(sources->file, workload, err);
	if (rc == -ENOENT && !strpbrk(workload, "./") && !synth_names(known, sizeof(known), err))
		return fail(
			err, EINVAL,
			"unknown workload \"%.64s\"; the known ones are %s, or a DLIO YAML file",
			workload, known);
	items = json_get(json_object_object_get(sources->file, ""), "items");
	if (!rc && items)
		return overrides_load(sources, items, settings, warnings, err);
	return rc ?: settings_load(settings, sources->file, "", err);
}

/* Samples that are made smaller than their deviation take it down with them. */
static int request_change(const struct synth_request *request, struct settings *settings,
			  struct warnings *warnings, struct error *err)
{
	struct setting *deviation = &settings->of[KEY_SAMPLE_DEVIATION];
	const struct setting *bytes = &settings->of[KEY_SAMPLE_BYTES];
	double share;
	int rc = 0;

	/* What is wrong now may yet be changed. */
	settings_judge(settings, err);
	share = deviation->number / bytes->number;
	for (size_t i = 0; i < request->change_count && !rc; i++)
		rc = settings_change(settings, request->changes[i], 0, warnings, err);
	rc = rc ?: settings_judge(settings, err);
	if (!rc && bytes->changed && !deviation->changed && deviation->number > bytes->number &&
	    isfinite(share)) {
		deviation->number = round(share * bytes->number);
		warnings_add(warnings, "record_length_stdev is scaled with record_length, to %s",
			     units_size(deviation->number).text);
	}
	return rc;
}

/*
 * MLPerf Storage's files leave out what its launcher adds, and what its data was generated with. So
 * those come from the built-in of that model.
 */
static void request_complete(struct sources *sources, struct settings *settings)
{
	struct settings built_in = { .name = "" };
	struct sources own = { sources->built_ins };
	const char *name = settings->of[KEY_NAME].word;
	char published[2 * NAME_BYTES];
	bool llama = !strncmp(name, "llama_", strlen("llama_"));
	struct error ignored;

	snprintf(published, sizeof(published), "%s%s", llama ? "llama3" : "",
		 name + (llama ? strlen("llama") : 0));
	if (sources->built_in || built_in_load(&own, published, &built_in, &ignored) <= 0 ||
	    settings_judge(&built_in, &ignored))
		return;
	if (!GIVEN(KEY_ROW_GROUP) && !WHOLE(KEY_GENERATES))
		settings->of[KEY_ROW_GROUP] = built_in.of[KEY_ROW_GROUP];
	if (!GIVEN(KEY_DATA) && NUMBER(KEY_TENSOR) == built_in.of[KEY_TENSOR].number &&
	    NUMBER(KEY_PIPELINE) == built_in.of[KEY_PIPELINE].number)
		settings->of[KEY_DATA] = built_in.of[KEY_DATA];
}

static void setting_presume(struct setting *setting, double number)
{
	setting->number = setting->given ? setting->number : number;
}

/*
 * A model with published times takes the accelerator's, unless it has a time of its own. A file
 * that holds one of the published times is for that accelerator, and can be moved to another.
 */
static int request_accelerate(const char **accelerator, bool built_in, struct settings *settings,
			      struct warnings *warnings, struct error *err)
{
	struct setting *compute = &settings->of[KEY_COMPUTE];
	const char *name = settings->of[KEY_NAME].word;
	const struct profile *from = compute->changed ? NULL : profile_timed(name, compute->number);
	bool own_time = (compute->given || GIVEN(KEY_COMPUTE + TIME_TYPE)) && !from;
	const struct profile *to = NULL;
	int rc;

	if (own_time && !compute->changed && *accelerator)
		warnings_add(warnings, "the file's computation_time is assumed to be the %s's",
			     *accelerator);
	if (!profile_find(name, NULL) || (own_time && !compute->changed && !built_in))
		return 0;
	if (from && !*accelerator)
		*accelerator = from->accelerator;
	rc = profile_choose(&to, name,
			    own_time && !profile_find(name, *accelerator) ? NULL : *accelerator,
			    err);
	if (rc)
		return rc;
	if (!own_time) {
		compute->number = to->step_s * (from ? from->batch / to->batch : 1);
		*accelerator = to->accelerator;
	}
	setting_presume(&settings->of[KEY_BATCH_SIZE], to->batch);
	setting_presume(&settings->of[KEY_FLOOR], to->floor_pct / 100);
	return 0;
}

/* A file with no known accelerator is not the published workload, whatever its name. */
static enum mlperf request_round(const struct settings *settings, bool built_in,
				 const char *accelerator)
{
	const char *name = built_in || accelerator ? settings->of[KEY_NAME].word : "";

	return max(mlperf_first(name, accelerator), dlio_first_round(settings));
}

int synth_check(json_object *header, struct error *err)
{
	struct generator generator;

	return min(generator_read(&generator, header, err), 0);
}

int synth_header(const struct synth_request *request, json_object *header,
		 struct warnings *warnings, struct error *err)
{
	AUTO_JSON json_object *built_in_outline = json_object_new_object();
	AUTO_JSON json_object *file_outline = json_object_new_object();
	struct sources sources = { built_in_outline, file_outline };
	struct settings settings = { .name = request->workload };
	struct generator generator;
	const char *accelerator;
	char name[NAME_BYTES];
	enum mlperf round;
	int rc = request_load(&sources, request->workload, &settings, warnings, err);

	accelerator = request->accelerator ?: sources.accelerator;
	if (!rc)
		rc = request_change(request, &settings, warnings, err);
	if (!rc)
		rc = request_accelerate(&accelerator, sources.built_in, &settings, warnings, err);
	if (!rc) {
		request_complete(&sources, &settings);
		round = request->mlperf ?: request_round(&settings, sources.built_in, accelerator);
		/* From 3.0 on, its training workloads write no checkpoint. */
		if (sources.built_in && round >= MLPERF_3 && settings.of[KEY_TRAINS].number > 0 &&
		    !settings.of[KEY_CHECKPOINTS].changed)
			settings.of[KEY_CHECKPOINTS].number = 0;
		rc = dlio_translate(&settings, request->ranks, round, &generator, warnings, err);
	}
	approximations_warn(&settings.approximations, false, warnings);
	if (!rc)
		approximations_warn(&settings.approximations, true, warnings);
	if (rc)
		return rc;
	json_set_text(header, "program", "traintrace " TRAINTRACE_VERSION);
	json_set_text(header, "source", "synth");
	if (accelerator) {
		name_plain(name, accelerator);
		json_set_text(header, "accelerator", name);
	}
	generator_write(&generator, header);
	return 0;
}

int synth_anonymize(json_object *original, json_object *header, uint64_t (*blur)(uint64_t bytes),
		    struct error *err)
{
	struct generator generator;
	int rc = generator_read(&generator, original, err);

	if (rc <= 0)
		return rc;
	/* A built-in's name chooses the ratios between accelerators. */
	if (!profile_find(generator.name, NULL))
		snprintf(generator.name, sizeof(generator.name), "anonymous");
	approximations_withhold(&generator.approximations, settings_know);
	if (blur) {
		generator.sample_bytes = (double)blur(llround(generator.sample_bytes));
		generator.sample_deviation_bytes =
			(double)blur(llround(generator.sample_deviation_bytes));
		generator.model_bytes = blur(generator.model_bytes);
		generator.optimizer_bytes = blur(generator.optimizer_bytes);
		generator.folders = 1;
	}
	generator_write(&generator, header);
	return 0;
}
