/* DLIO's keys, in their old and new places, and the values that each takes. */
#include "settings.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "workload/generator.h"
#include "workload/vary.h"

#define MOST_REFERENCES 8
#define MOST_COUNT 1e12
#define MOST_BYTES GENERATOR_MAX_CHECKPOINT_BYTES
#define MOST_SECONDS GENERATOR_MAX_SECONDS
#define MOST_REPEATS GENERATOR_MAX_REPEATS

enum setting_kind {
	COUNT,
	OPTIONAL, /* a count, or -1 for none */
	SIZE,
	TIME,
	SHARE,
	SUM, /* of a list */
	PRODUCT,
	COLUMNS, /* the bytes of a row; 0 if some have no fixed size */
	WORD,
};

struct setting_word {
	const char *text;
	double number;
};

static const struct setting_word truths[] = { { "false" },  { "true", 1 }, { "no" },
					      { "yes", 1 }, { "off" },	   { "on", 1 },
					      { "0" },	    { "1", 1 },	   { 0 } };
static const struct setting_word shuffles[] = { { "off" },   { "seed", 1 }, { "random", 1 },
						{ "false" }, { "true", 1 }, { 0 } };
static const struct setting_word loaders[] = {
	{ "pytorch", LOADS_PYTORCH },
	{ "tensorflow", LOADS_TENSORFLOW },
	{ "dali", LOADS_DALI },
	{ "native_dali", LOADS_DALI },
	{ "custom", LOADS_DALI },
	{ "synthetic", LOADS_NOTHING },
	{ 0 },
};
static const struct setting_word formats[] = {
	{ "npz", PATTERN_NPZ },
	{ "npy", PATTERN_NPY },
	{ "tfrecord", PATTERN_STREAM },
	{ "jpeg", PATTERN_IMAGE },
	{ "png", PATTERN_IMAGE },
	{ "csv", PATTERN_TEXT },
	{ "hdf5", PATTERN_HDF5 },
	{ "hdf5_opt", PATTERN_HDF5 },
	{ "indexed_binary", PATTERN_RECORD },
	{ "mmap_indexed_binary", PATTERN_RECORD },
	{ "parquet", PATTERN_GROUPS },
	{ "synthetic", PATTERN_NONE },
	{ 0 },
};
static const struct setting_word datatypes[] = {
	{ "uint8", 1 },	  { "int8", 1 },    { "uint16", 2 },  { "int16", 2 },
	{ "uint32", 4 },  { "int32", 4 },   { "uint64", 8 },  { "int64", 8 },
	{ "float16", 2 }, { "float32", 4 }, { "float64", 8 }, { "fp16", 2 },
	{ "bf16", 2 },	  { "fp32", 4 },    { "fp64", 8 },    { 0 },
};
static const struct setting_word writers[] = { { "rank_zero" }, { "all_ranks", 1 }, { 0 } };
static const struct setting_word modes[] = { { "default" }, { "subset", 1 }, { 0 } };
static const struct setting_word distributions[] = {
	{ "normal", SHAPE_NORMAL },	{ "uniform", SHAPE_UNIFORM }, { "gamma", SHAPE_GAMMA },
	{ "exponential", SHAPE_GAMMA }, { "poisson", SHAPE_POISSON }, { 0 },
};

/* clang-format off */
#define TIME_RULES(key, path)                                                                      \
	[(key) + TIME_MEAN] = { path " " path ".mean", TIME, 0, 0, MOST_SECONDS },                 \
	[(key) + TIME_DEVIATION] = { path "_stdev " path ".stdev", TIME, 0, 0, MOST_SECONDS },     \
	[(key) + TIME_TYPE] = { path ".type", WORD, .words = distributions },                      \
	[(key) + TIME_LEAST] = { path ".min", TIME, 0, 0, MOST_SECONDS },                          \
	[(key) + TIME_MOST] = { path ".max", TIME, 0, 0, MOST_SECONDS },                           \
	[(key) + TIME_SHAPE] = { path ".shape", TIME, 1, 0, MOST_COUNT },                          \
	[(key) + TIME_SCALE] = { path ".scale", TIME, 0, 0, MOST_SECONDS },                        \
	[(key) + TIME_RATE] = { path ".lam", TIME, 0, 0, MOST_SECONDS }
/* clang-format on */

static const struct rule {
	const char *paths; /* with spaces between; the first is today's */
	enum setting_kind kind;
	double usual, least, most;
	const struct setting_word *words; /* NULL takes any */
} rules[KEYS] = {
	[KEY_NAME] = { "model.name model", WORD },
	[KEY_FRAMEWORK] = { "framework", WORD, LOADS_TENSORFLOW, .words = loaders },
	[KEY_TRAINS] = { "workflow.train", WORD, 1, .words = truths },
	[KEY_GENERATES] = { "workflow.generate_data", WORD, .words = truths },
	[KEY_CHECKPOINTS] = { "workflow.checkpoint", WORD, .words = truths },
	[KEY_EVALUATES] = { "workflow.evaluation workflow.do_eval", WORD, .words = truths },
	[KEY_FORMAT] = { "dataset.format", WORD, PATTERN_STREAM, .words = formats },
	[KEY_FILES] = { "dataset.num_files_train", COUNT, 0, 1, GENERATOR_MAX_FILES },
	[KEY_FOLDERS] = { "dataset.num_subfolders_train", COUNT, 0, 0, GENERATOR_MAX_FILES },
	[KEY_SAMPLES_PER_FILE] = { "dataset.num_samples_per_file", COUNT, 1, 1, MOST_COUNT },
	[KEY_SAMPLE_BYTES] = { "dataset.record_length_bytes dataset.record_length", SIZE, 64 * KIB,
			       1, GENERATOR_MAX_SAMPLE_BYTES },
	[KEY_SAMPLE_DEVIATION] = { "dataset.record_length_bytes_stdev dataset.record_length_stdev",
				   SIZE, 0, 0, GENERATOR_MAX_SAMPLE_BYTES },
	[KEY_SAMPLE_ELEMENTS] = { "dataset.record_dims", PRODUCT, 0, 1, MOST_COUNT },
	[KEY_ELEMENT_TYPE] = { "dataset.record_element_type", WORD, 1, .words = datatypes },
	[KEY_COMPRESSION] = { "dataset.compression", WORD },
	[KEY_CHUNKED] = { "dataset.enable_chunking", WORD, .words = truths },
	[KEY_CHUNK_ELEMENTS] = { "dataset.hdf5.chunk_dims", WORD },
	[KEY_DATASETS] = { "dataset.hdf5.num_dset_per_record", COUNT, 1, 1, MOST_COUNT },
	[KEY_COLUMNS] = { "dataset.parquet.columns", COLUMNS, 0, 0, GENERATOR_MAX_SAMPLE_BYTES },
	[KEY_ROW_GROUP] = { "dataset.parquet.row_group_size", COUNT, 1024, 1, MOST_COUNT },
	[KEY_WRITTEN_ROWS] = { "dataset.parquet.generation_batch_size", COUNT, 0, 0, MOST_COUNT },
	[KEY_PARTITION] = { "dataset.parquet.partition_by", WORD },
	[KEY_LOADER] = { "reader.data_loader", WORD, .words = loaders },
	[KEY_BATCH_SIZE] = { "reader.batch_size dataset.batch_size", COUNT, 1, 1,
			     GENERATOR_MAX_BATCH },
	[KEY_READ_THREADS] = { "reader.read_threads", COUNT, 1, 0, VARY_MAX_WORKERS },
	[KEY_COMPUTATION_THREADS] = { "reader.computation_threads", COUNT, 1, 0, VARY_MAX_WORKERS },
	[KEY_PREFETCH_SIZE] = { "reader.prefetch_size", COUNT, 2, 0, 65536 },
	[KEY_TRANSFER_SIZE] = { "reader.transfer_size", SIZE, 256 * KIB, 0, GIB },
	[KEY_FILE_SHUFFLE] = { "reader.file_shuffle", WORD, .words = shuffles },
	[KEY_SAMPLE_SHUFFLE] = { "reader.sample_shuffle", WORD, .words = shuffles },
	[KEY_DIRECT] = { "reader.odirect", WORD, .words = truths },
	[KEY_SHUFFLE_SIZE] = { "reader.shuffle_size", COUNT, 1024, 0, GENERATOR_MAX_FILES },
	[KEY_READ_TYPE] = { "reader.read_type", WORD },
	[KEY_SAMPLER] = { "reader.data_loader_sampler", WORD },
	[KEY_READER_CLASS] = { "reader.reader_classname", WORD },
	[KEY_LOADER_CLASS] = { "reader.data_loader_classname", WORD },
	[KEY_DECODE_RATE] = { "reader.decode_bytes_per_second", SIZE, 0, 0, MOST_BYTES },
	TIME_RULES(KEY_THINK, "reader.preprocess_time"),
	[KEY_STORAGE] = { "storage.storage_type", WORD },
	[KEY_LIBRARY] = { "storage.storage_library storage.storage_options.storage_library", WORD },
	[KEY_SCHEME] = { "storage.storage_options.uri_scheme", WORD },
	[KEY_WINDOW] = { "storage.storage_options.prefetch_window", COUNT, 0, 1,
			 GENERATOR_MAX_WINDOW },
	[KEY_POOL_THREADS] = { "storage.storage_options.prefetch_workers", COUNT, 64, 1,
			       VARY_MAX_WORKERS },
	[KEY_CHOSEN_COLUMNS] = { "storage.storage_options.columns", WORD },
	[KEY_SIMULATES] = { "storage.storage_options.simulate_io", WORD, .words = truths },
	[KEY_EPOCHS] = { "train.epochs", COUNT, 1, 1, MOST_REPEATS },
	[KEY_STEPS] = { "train.total_training_steps train.steps", OPTIONAL, 0, 0,
			GENERATOR_MAX_STEPS },
	TIME_RULES(KEY_COMPUTE, "train.computation_time"),
	[KEY_HOST_TIME] = { "train.host_time", TIME, 0, 0, MOST_SECONDS },
	TIME_RULES(KEY_EVAL_COMPUTE, "evaluation.eval_time"),
	[KEY_EVAL_FILES] = { "dataset.num_files_eval", COUNT, 0, 0, GENERATOR_MAX_FILES },
	[KEY_EVAL_FOLDERS] = { "dataset.num_subfolders_eval", COUNT, 0, 0, GENERATOR_MAX_FILES },
	[KEY_EVAL_BATCH_SIZE] = { "reader.batch_size_eval", COUNT, 1, 0, GENERATOR_MAX_BATCH },
	[KEY_EVAL_FIRST_EPOCH] = { "evaluation.eval_after_epoch", COUNT, 1, 0, MOST_COUNT },
	[KEY_EVAL_EPOCHS] = { "evaluation.epochs_between_evals", COUNT, 1, 0, MOST_COUNT },
	[KEY_RESEEDS] = { "train.seed_change_epoch", WORD, 1, .words = truths },
	[KEY_UNCOUNTED_FIRST] = { "output.metric.exclude_start_steps metric.exclude_start_steps",
				  COUNT, 1, 0, MOST_COUNT },
	[KEY_UNCOUNTED_LAST] = { "output.metric.exclude_end_steps metric.exclude_end_steps", COUNT,
				 0, 0, MOST_COUNT },
	[KEY_SEED] = { "train.seed", COUNT, 123, 0, UINT32_MAX },
	[KEY_FLOOR] = { "metric.au", SHARE, 0.9, 0, 1 },
	[KEY_MODEL_TYPE] = { "model.type", WORD },
	[KEY_MODEL_BYTES] = { "model.model_size_bytes model.model_size checkpoint.model_size", SIZE,
			      10240, 0, MOST_BYTES },
	[KEY_LAYERS] = { "model.num_layers checkpoint.num_layers", OPTIONAL, 0, 0, MOST_COUNT },
	[KEY_LAYER_BYTES] = { "model.layer_parameters checkpoint.layer_parameters", SUM, 0, 0,
			      MOST_BYTES },
	[KEY_GROUP_BYTES] = { "model.optimization_groups checkpoint.optimization_groups", SUM, 0, 0,
			      MOST_BYTES },
	[KEY_MODEL_DATATYPE] = { "model.model_datatype", WORD, 2, .words = datatypes },
	[KEY_OPTIMIZER_DATATYPE] = { "model.optimizer_datatype", WORD, 4, .words = datatypes },
	[KEY_TENSOR] = { "model.parallelism.tensor checkpoint.tensor_parallelism", COUNT, 1, 1,
			 VARY_MAX_RANKS },
	[KEY_PIPELINE] = { "model.parallelism.pipeline checkpoint.pipeline_parallelism", COUNT, 1,
			   1, VARY_MAX_RANKS },
	[KEY_DATA] = { "model.parallelism.data", OPTIONAL, 0, 0, VARY_MAX_RANKS },
	[KEY_ZERO_STAGE] = { "model.parallelism.zero_stage", OPTIONAL, 0, 0, 3 },
	[KEY_VOCABULARY] = { "model.transformer.vocab_size", COUNT, 32000, 1, MOST_COUNT },
	[KEY_HIDDEN] = { "model.transformer.hidden_size", COUNT, 2048, 1, MOST_COUNT },
	[KEY_FFN_HIDDEN] = { "model.transformer.ffn_hidden_size", COUNT, 8192, 1, MOST_COUNT },
	[KEY_HEADS] = { "model.transformer.num_attention_heads", COUNT, 32, 1, MOST_COUNT },
	[KEY_KV_HEADS] = { "model.transformer.num_kv_heads", COUNT, 8, 1, MOST_COUNT },
	[KEY_WRITERS] = { "checkpoint.type", WORD, .words = writers },
	[KEY_CHECKPOINT_CLASS] = { "checkpoint.checkpoint_mechanism_classname", WORD },
	[KEY_MODE] = { "checkpoint.mode", WORD, .words = modes },
	[KEY_FIRST_EPOCH] = { "checkpoint.checkpoint_after_epoch", COUNT, 1, 0, MOST_REPEATS },
	[KEY_EVERY_EPOCHS] = { "checkpoint.epochs_between_checkpoints", COUNT, 1, 1, MOST_REPEATS },
	[KEY_EVERY_STEPS] = { "checkpoint.steps_between_checkpoints", OPTIONAL, 0, 0, MOST_COUNT },
	[KEY_EVERY_SECONDS] = { "checkpoint.time_between_checkpoints", TIME, 0, -1, MOST_SECONDS },
	[KEY_WRITES] = { "checkpoint.num_checkpoints_write", OPTIONAL, 0, 0, MOST_REPEATS },
	[KEY_READS] = { "checkpoint.num_checkpoints_read", OPTIONAL, 0, 0, MOST_REPEATS },
	[KEY_FSYNC] = { "checkpoint.fsync", WORD, .words = truths },
	[KEY_TOTAL_BYTES] = { "checkpoint.total_bytes", SIZE, 0, 1, MOST_BYTES },
};

/*
 * DLIO's other keys, and hydra's, none of which changes the I/O that is timed. Each may be a
 * pattern.
 */
static const char harmless_paths[] =
	/* Where things are, and who may have them. */
	"hydra.* output.folder output.log_file dataset.data_folder dataset.file_prefix "
	"checkpoint.checkpoint_folder storage.storage_root storage.storage_options.access_key_id "
	"storage.storage_options.secret_access_key storage.storage_options.endpoint_url "
	"storage.storage_options.region storage.storage_options.secure "
	/* Logs and profilers. */
	"workflow.debug workflow.profiling profiling.profiler profiling.iostat_devices "
	/* What happens before the first step, or after the last. */
	"dataset.keep_files dataset.generation_buffer_size dataset.data_gen_method "
	"dataset.skip_listing dataset.listing_validation_interval dataset.parquet.use_s3dlio_gen "
	"reader.write_threads reader.multiprocessing_context "
	"storage.post_generation_settle_seconds "
	"storage.storage_options.stagger_workers checkpoint.randomize_tensor checkpoint.ksm.* "
	/* The batch in memory. */
	"dataset.record_length_resize dataset.record_length_bytes_resize reader.pin_memory "
	"reader.transformed_record_dims reader.transformed_record_element_type "
	/* A replay waits for the last rank in any case, and reads with the cache emptied. */
	"checkpoint.rank_sync checkpoint.recovery_rank_shift "
	/* Details of what is named in its own right: compression, chunks, DALI and s3dlio. */
	"dataset.compression_level dataset.chunk_size dataset.hdf5.max_shape reader.dont_use_mmap "
	"storage.storage_options.decode* storage.storage_options.coalesce_rgs "
	"storage.storage_options.footer_* storage.storage_options.max_outstanding "
	"storage.storage_options.prefetch storage.storage_options.sim_log_secs "
	"storage.storage_options.s3_* storage.storage_options.use_full_object_uri "
	/* In DLIO's own files, but of no effect there. */
	"dataset.record_element_bytes dataset.eval_num_samples_per_file dataset.parquet.read_mode "
	"reader.file_access train.total_eval_steps";

static const char sections[] =
	"workload hydra model model.parallelism model.transformer workflow dataset dataset.hdf5 "
	"dataset.parquet reader data_reader train evaluation checkpoint checkpoint.ksm storage "
	"storage.storage_options output output.metric profiling metric";

/* Whether a path is among those with spaces between; if `bare`, whether it ends one. */
static bool paths_hold(const char *paths, const char *path, bool bare)
{
	for (size_t length; (length = strcspn(paths, " ")); paths += length + !!paths[length]) {
		char pattern[64], *end = pattern;

		snprintf(pattern, sizeof(pattern), "%.*s", (int)length, paths);
		do {
			if (!fnmatch(end, path, FNM_CASEFOLD) && (end == pattern || *end != '*'))
				return true;
			end = strchr(end, '.');
		} while (bare && end++);
	}
	return false;
}

/* KEYS if there is none. Of bare keys that end two paths, the later is taken. */
static enum key key_find(const char *path, bool bare)
{
	for (int key = KEYS - 1; key >= 0; key--)
		if (paths_hold(rules[key].paths, path, bare))
			return key;
	return KEYS;
}

/* Without what hydra puts before it, and with the reader's section under today's name. */
static const char *path_plain(const char *path)
{
	path += strspn(path, "+");
	path += strncasecmp(path, "workload.", strlen("workload.")) ? 0 : strlen("workload.");
	return path +
	       (strncasecmp(path, "data_reader.", strlen("data_reader.")) ? 0 : strlen("data_"));
}

static int word_parse(const struct setting_word *words, const char *text, double *number,
		      struct error *err)
{
	char known[512] = "";
	size_t length = 0;

	for (; words->text; words++) {
		*number = words->number;
		if (!strcasecmp(words->text, text))
			return 0;
		length += snprintf(known + length, sizeof(known) - length, "%s%s",
				   length ? ", " : "", words->text);
	}
	return fail(err, EINVAL, "\"%.64s\" is none of %s", text, known);
}

/* A number as YAML or Python spells it, or else with a unit. */
static int number_parse(enum setting_kind kind, const char *text, double *number, struct error *err)
{
	char plain[64], *end;
	size_t length = 0;
	uint64_t amount = 0;
	int64_t ns = 0;
	int rc;

	for (const char *at = text; *at && length < sizeof(plain) - 1; at++)
		if (*at != '_')
			plain[length++] = *at;
	plain[length] = '\0';
	*number = strtod(plain, &end);
	if (end != plain && !*end && strlen(text) < sizeof(plain))
		return 0;
	if (kind == SHARE) {
		rc = units_parse_percent(text, number, err);
		*number /= 100;
		return rc;
	}
	rc = kind == TIME   ? units_parse_time(text, &ns, err)
	     : kind == SIZE ? units_parse_size(text, &amount, err)
			    : units_parse_count(text, &amount, err);
	*number = kind == TIME ? (double)ns / 1e9 : (double)amount;
	return rc;
}

static int list_add(enum setting_kind kind, const char *text, double *number, struct error *err)
{
	double value = 0;
	int rc = number_parse(COUNT, text, &value, err);

	*number = kind == PRODUCT ? *number * value : *number + value;
	return rc;
}

static int list_parse(enum setting_kind kind, const struct setting *from, double *number,
		      struct error *err)
{
	AUTO_FREE char *items = strdup(from->items ? "" : from->text);
	int rc = items ? 0 : fail_memory(err);

	*number = kind == PRODUCT;
	for (size_t i = 0; i < json_length(from->items) && !rc; i++)
		rc = list_add(kind,
			      json_get_text(json_object_array_get_idx(from->items, i), "value")
				      ?: "",
			      number, err);
	for (char *rest = items, *item; !rc && (item = strsep(&rest, "[, ]"));)
		rc = *item ? list_add(kind, item, number, err) : 0;
	return rc;
}

/* As in DLIO, a column is one float32 unless it says otherwise. */
static int columns_parse(json_object *columns, double *bytes, struct error *err)
{
	bool fixed = true;

	*bytes = 0;
	if (!columns)
		return fail(err, EINVAL, "it takes a list of columns, in a file");
	for (size_t i = 0; i < json_length(columns); i++) {
		json_object *keys = json_get(json_object_array_get_idx(columns, i), "keys");
		const char *type = json_get_text(keys, "dtype") ?: "list";
		double size, each = !strcmp(type, "binary") ? 1 : sizeof(float);
		int rc = number_parse(COUNT, json_get_text(keys, "size") ?: "1", &size, err);

		if (!strcmp(type, "string") || !strcmp(type, "bool"))
			fixed = false;
		else if (!rc && strcmp(type, "binary") != 0 && strcmp(type, "list") != 0)
			rc = word_parse(datatypes, type, &each, err);
		if (rc)
			return rc;
		*bytes += size * each;
	}
	*bytes *= fixed;
	return 0;
}

static bool text_is_null(const char *text)
{
	return !text || !strcasecmp(text, "null") || !strcmp(text, "None");
}

/* `from` is the setting itself, or what it refers to. */
static int setting_parse(struct setting *setting, const struct rule *rule, struct setting from,
			 struct error *err)
{
	bool whole = rule->kind == COUNT || rule->kind == OPTIONAL;
	double *number = &setting->number;
	const char *text = from.text;
	int rc;

	*number = rule->usual;
	setting->given = !text_is_null(text);
	snprintf(setting->word, sizeof(setting->word), "%s", setting->given ? text : "");
	if (setting->other_line)
		return fail(err, EINVAL, "line %u gives it another value; keep one",
			    setting->other_line);
	if (!setting->given || (rule->kind == WORD && !rule->words))
		return 0;
	if (strstr(text, "${") || !strcmp(text, "???"))
		return fail(err, EINVAL,
			    "\"%.64s\" takes its value from elsewhere; give one with --set", text);
	if (rule->kind == WORD)
		return word_parse(rule->words, text, number, err);
	rc = rule->kind == COLUMNS ? columns_parse(from.items, number, err)
	     : rule->kind == SUM || rule->kind == PRODUCT
		     ? list_parse(rule->kind, &from, number, err)
		     : number_parse(rule->kind, text, number, err);
	if (!rc && rule->kind == OPTIONAL && *number == -1) {
		*number = rule->usual;
		setting->given = false;
	}
	if (rc || (*number >= rule->least && *number <= rule->most &&
		   (!whole || *number == floor(*number))))
		return rc;
	return fail(err, EINVAL, "\"%.64s\" is not a %snumber from %.0f to %s", text,
		    whole ? "whole " : "", rule->least, units_count(rule->most).text);
}

static struct setting entry_setting(json_object *entry, const char *path)
{
	return (struct setting){ json_get_text(entry, "value"), json_get(entry, "items"), path,
				 (unsigned)json_get_number(entry, "line") };
}

/* Follows hydra's "${section.key}" to another setting, or to any value of the same file. */
static struct setting settings_resolve(const struct settings *settings, struct setting from)
{
	for (int i = 0; i < MOST_REFERENCES && from.text; i++) {
		char path[256];
		json_object *entry;
		enum key key;
		int end = 0;

		if (sscanf(from.text, "${%255[^}]}%n", path, &end) != 1 || !end || from.text[end])
			break;
		key = key_find(path_plain(path), false);
		entry = json_object_object_get(settings->outline, path)
				?: json_object_object_get(settings->outline, path_plain(path));
		if (key != KEYS && settings->of[key].path)
			from = settings->of[key];
		else if (entry)
			from = entry_setting(entry, NULL);
	}
	return from;
}

int settings_judge(struct settings *settings, struct error *err)
{
	int rc = 0;

	for (int key = KEYS - 1; key >= 0; key--) {
		struct setting *setting = &settings->of[key];
		struct error cause;
		int length;

		if (!setting_parse(setting, &rules[key], settings_resolve(settings, *setting),
				   &cause))
			continue;
		length = (int)strcspn(setting->path, "=");
		rc = setting->line ? fail(err, EBADMSG, "%s, line %u: %.*s: %s", settings->name,
					  setting->line, length, setting->path, cause.message)
				   : fail(err, EINVAL, "--set %.*s: %s", length, setting->path,
					  cause.message);
	}
	return rc;
}

/* Keys from other files would be missed in silence. */
static int defaults_check(json_object *items, struct error *err)
{
	for (size_t i = 0; i < json_length(items); i++) {
		const char *item = json_get_text(json_object_array_get_idx(items, i), "value");

		if (item && strcmp(item, "_self_") != 0 && !strstr(item, "hydra/"))
			return fail(
				err, EINVAL,
				"it takes keys from \"%.64s\", another file; give that file, or "
				"copy its keys here",
				item);
	}
	return 0;
}

/* Whether it lies below a key that takes one value. */
static bool path_is_below_value(const char *path)
{
	char above[256], *dot;

	snprintf(above, sizeof(above), "%s", path);
	dot = strrchr(above, '.');
	if (dot)
		*dot = '\0';
	return dot && !paths_hold(sections, above, false) && key_find(above, false) != KEYS;
}

static int settings_take(struct settings *settings, struct setting new, struct error *err)
{
	enum key key = key_find(new.path, false);
	bool names_model = key == KEY_NAME && !new.items && !strpbrk(new.text ?: "", ":=");
	const struct setting *old = key == KEYS ? NULL : &settings->of[key];

	if (paths_hold(sections, new.path, false) && !names_model)
		return new.text ? fail(err, EINVAL,
				       "this section holds %s, and no keys; write each as KEY: "
				       "VALUE, "
				       "with a space",
				       new.items ? "a list" : "text")
				: 0;
	if (old && old->text && new.text &&strcmp(old->text, new.text) != 0)
		new.other_line = old->line;
	if (old)
		settings->of[key] = new.text || !old->text ? new : *old;
	else if (!strcmp(new.path, "defaults"))
		return defaults_check(new.items, err);
	else if (path_is_below_value(new.path))
		return fail(err, EINVAL,
			    "the key above it takes no such key; check the indentation");
	else if (new.text && !paths_hold(harmless_paths, new.path, false))
		approximations_add(&settings->approximations, APPROXIMATION_UNKNOWN_KEY, new.path);
	return 0;
}

int settings_load(struct settings *settings, json_object *outline, const char *prefix,
		  struct error *err)
{
	size_t skipped = strlen(prefix);

	settings->outline = outline;
	json_object_object_foreach(outline, whole_path, entry) {
		struct setting setting;
		struct error cause;

		if (strncmp(whole_path, prefix, skipped) != 0)
			continue;
		setting = entry_setting(entry, path_plain(whole_path + skipped));
		if (settings_take(settings, setting, &cause))
			return fail(err, EBADMSG, "%s, line %u: %s: %s", settings->name,
				    setting.line, setting.path, cause.message);
	}
	return 0;
}

static int key_unknown(const char *path, struct error *err)
{
	char known[sizeof(err->message)] = "";
	size_t length = 0;

	for (int key = KEY_FORMAT; key <= KEY_COMPUTE && length < sizeof(known); key++) {
		const char *first = rules[key].paths, *end = strchrnul(first, ' ');

		first = (const char *)memrchr(first, '.', end - first) + 1;
		length += snprintf(known + length, sizeof(known) - length, "%s%.*s",
				   length ? ", " : "", (int)(end - first), first);
	}
	return fail(err, EINVAL, "unknown key \"%.48s\"; --set takes DLIO's, such as %s", path,
		    known);
}

int settings_change(struct settings *settings, const char *change, unsigned line,
		    struct warnings *warnings, struct error *err)
{
	bool removes = *change == '~';
	const char *start = path_plain(change + removes), *end = strchrnul(start, '=');
	AUTO_FREE char *path = strndup(start, end - start);
	enum key key;

	if (!path)
		return fail_memory(err);
	if (!removes && (!*end || (!line && !end[1]) || (line && strchr(path, ' '))))
		return line ? fail(err, EBADMSG,
				   "%s, line %u: a DLIO workload has sections, such as dataset:, "
				   "or is "
				   "hydra's list of KEY=VALUE",
				   settings->name, line)
			    : fail(err, EINVAL, "--set takes KEY=VALUE, such as read_threads=8");
	key = key_find(path, !line);
	if (key != KEYS)
		settings->of[key] = (struct setting){ removes || !end[1] ? NULL : end + 1, NULL,
						      start, line, .changed = true };
	else if (paths_hold(sections, path, false))
		return fail(err, line ? EBADMSG : EINVAL,
			    "%s is a whole section; change its keys one by one", path);
	else if (!line && !paths_hold(harmless_paths, path, true))
		return key_unknown(path, err);
	else if (!line)
		warnings_add(warnings, "%s has no effect on a synthetic trace", path);
	else if (!paths_hold(harmless_paths, path, false))
		approximations_add(&settings->approximations, APPROXIMATION_UNKNOWN_KEY, path);
	return 0;
}

void settings_name(struct settings *settings, enum approximation kind, enum key key)
{
	char path[64];

	snprintf(path, sizeof(path), "%.*s", (int)strcspn(rules[key].paths, " "), rules[key].paths);
	approximations_add(&settings->approximations, kind, path);
}

bool settings_know(const char *path)
{
	return key_find(path, false) != KEYS;
}
