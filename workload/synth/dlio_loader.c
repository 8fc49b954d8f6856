/* Which of DLIO's loaders and readers a workload gets, and what they cost the host. */
#include <math.h>

#include "base/units.h"
#include "cursor.h"
#include "dlio_parts.h"
#include "dlio_time.h"

/* The batches that a worker keeps ready, unless it is told otherwise; tf.data's do the same. */
#define USUAL_PREFETCH 2
/* Of MLPerf Storage 3.0's readers. */
#define MOST_AUTOMATIC_THREADS 8
#define POOL_THREADS 64
#define WINDOW_FILES 256
#define WINDOW_GROUPS 64

/* The trainer's time for a step beside its compute, from one two-core virtual machine. */
#define HOST_TFDATA_S 0.0004
#define HOST_WORKERS_S 0.0012
#define HOST_NO_WORKERS_S 0.0001 /* assumed, not measured */
/* The DLIO of 1.0 also logs each step. */
#define HOST_LOGGING_S 0.0008

/* Of the readers that parse what they read, on one core of the same host. */
static const struct format {
	const char *name;
	double decode_bytes_per_s;
	double size_share; /* of record_length, once DLIO's random samples are encoded */
} formats[] = {
	{ "npz", 1.6e9, 1 }, { "jpeg", 75e6, 0.555 }, { "png", 140e6, 1 },
	{ "csv", 0, 3.57 },  { NULL, 0, 1 },
};

/* Without either key, DLIO does not run; then it is the usual loader of the format. */
static bool loads_tensorflow(const struct settings *settings)
{
	enum key key = GIVEN(KEY_LOADER) ? KEY_LOADER : KEY_FRAMEWORK;

	return GIVEN(key) && WHOLE(key) == LOADS_TENSORFLOW;
}

static bool storage_is_direct(const struct settings *settings)
{
	return SAYS(KEY_STORAGE, "direct_fs") || SAYS(KEY_LIBRARY, "direct") ||
	       SAYS(KEY_SCHEME, "direct");
}

static bool format_is_array_or_image(const struct settings *settings)
{
	uint64_t pattern = WHOLE(KEY_FORMAT);

	return pattern == PATTERN_NPZ || pattern == PATTERN_NPY || pattern == PATTERN_IMAGE;
}

/* Dimensions or columns give a sample's size, unless record_length was changed after them. */
static double sample_bytes(const struct settings *settings)
{
	if (settings->of[KEY_SAMPLE_BYTES].changed && !settings->of[KEY_SAMPLE_ELEMENTS].changed)
		return NUMBER(KEY_SAMPLE_BYTES);
	if (WHOLE(KEY_FORMAT) == PATTERN_GROUPS && WHOLE(KEY_COLUMNS))
		return NUMBER(KEY_COLUMNS);
	return GIVEN(KEY_SAMPLE_ELEMENTS) ? NUMBER(KEY_SAMPLE_ELEMENTS) * NUMBER(KEY_ELEMENT_TYPE)
					  : NUMBER(KEY_SAMPLE_BYTES);
}

static void loader_files(const struct settings *settings, struct generator *generator,
			 struct warnings *warnings)
{
	bool raw = generator->mlperf >= MLPERF_3 || storage_is_direct(settings);
	const struct format *format = formats;

	generator->pattern = WHOLE(KEY_FORMAT);
	generator->direct = storage_is_direct(settings) || WHOLE(KEY_DIRECT);
	if (format_is_array_or_image(settings) ? raw || generator->direct
					       : raw && generator->pattern == PATTERN_HDF5)
		generator->pattern = PATTERN_WHOLE;
	while (format->name &&
	       (generator->pattern == PATTERN_WHOLE || !SAYS(KEY_FORMAT, format->name)))
		format++;
	generator->folders = max(WHOLE(KEY_FOLDERS), 1UL);
	generator->samples_per_file = WHOLE(KEY_SAMPLES_PER_FILE);
	generator->sample_bytes = fmax(sample_bytes(settings) * format->size_share, 1);
	generator->sample_deviation_bytes = NUMBER(KEY_SAMPLE_DEVIATION) * format->size_share;
	generator->decode_bytes_per_s =
		GIVEN(KEY_DECODE_RATE) ? NUMBER(KEY_DECODE_RATE) : format->decode_bytes_per_s;
	if (format->size_share != 1)
		warnings_add(warnings, "as in DLIO, a sample takes %s once it is encoded as %s",
			     units_size(generator->sample_bytes).text, format->name);
	if (generator->sample_deviation_bytes > generator->sample_bytes)
		warnings_add(warnings, "record_length_stdev is more than record_length, so the "
				       "samples are larger than that on average");
}

static void loader_stream(const struct settings *settings, struct generator *generator)
{
	generator->workers = max(generator->workers, 1UL);
	generator->prefetch = WHOLE(KEY_PREFETCH_SIZE);
	generator->transfer_bytes = WHOLE(KEY_TRANSFER_SIZE);
	generator->buffered_batches = WHOLE(KEY_COMPUTATION_THREADS);
	if (WHOLE(KEY_SAMPLE_SHUFFLE))
		generator->shuffle_buffer = max(WHOLE(KEY_SHUFFLE_SIZE), 1UL) - 1;
}

/* Each worker has files of its own, and a pool of threads that reads a window of them ahead. */
static void loader_pool(struct settings *settings, struct generator *generator)
{
	bool groups = generator->pattern == PATTERN_GROUPS;

	generator->own_files = true;
	generator->prefetch = USUAL_PREFETCH;
	generator->pool_threads = groups ? WHOLE(KEY_POOL_THREADS) : POOL_THREADS;
	generator->pool_window = WHOLE(KEY_WINDOW) ?: groups ? WINDOW_GROUPS : WINDOW_FILES;
	generator->pool_threads = min(generator->pool_threads, generator->pool_window);
	generator->group_samples = generator->samples_per_file;
	if (!groups)
		return;
	/* A group ends with the rows that were generated together. */
	generator->group_samples =
		min(min(WHOLE(KEY_ROW_GROUP), WHOLE(KEY_WRITTEN_ROWS) ?: UINT64_MAX),
		    generator->samples_per_file);
	if (!GIVEN(KEY_ROW_GROUP) && !WHOLE(KEY_GENERATES))
		settings_name(settings, APPROXIMATION_ROW_GROUP, KEY_ROW_GROUP);
}

static void loader_workers(struct settings *settings, struct generator *generator,
			   struct warnings *warnings)
{
	uint64_t size = WHOLE(KEY_PREFETCH_SIZE);

	generator->shuffle_samples = WHOLE(KEY_SAMPLE_SHUFFLE);
	if (loads_tensorflow(settings)) {
		generator->own_files = true;
		generator->prefetch = USUAL_PREFETCH;
		generator->buffered_batches = size;
		return;
	}
	generator->prefetch = divide_up(size, max(generator->workers, 1UL)) ?: USUAL_PREFETCH;
	/* From 2.0 on, DLIO's sampler goes through a rank's samples in order. */
	generator->shuffle_samples &= generator->mlperf == MLPERF_1;
	if (generator->samples_per_file > 1 && batch_rereads_files(generator))
		warnings_add(warnings,
			     "as in DLIO, a whole %s file is read for each of its samples",
			     settings->of[KEY_FORMAT].word);
	else if (generator->samples_per_file > 1 && generator->shuffle_samples)
		settings_name(settings, APPROXIMATION_ROUND, KEY_SAMPLE_SHUFFLE);
	if (GIVEN(KEY_READ_TYPE) && !SAYS(KEY_READ_TYPE, "on_demand"))
		settings_name(settings, APPROXIMATION_IN_MEMORY, KEY_READ_TYPE);
}

static double loader_host_s(const struct generator *generator, bool tensorflow)
{
	double host_s = tensorflow	     ? HOST_TFDATA_S
			: generator->workers ? HOST_WORKERS_S
					     : HOST_NO_WORKERS_S;

	return host_s + (generator->mlperf == MLPERF_1 ? HOST_LOGGING_S : 0);
}

/* Names what would give DLIO other files, or other code to read them with. */
static void loader_name_others(struct settings *settings, const struct generator *generator)
{
	bool hdf5 = generator->pattern == PATTERN_HDF5,
	     parquet = generator->pattern == PATTERN_GROUPS;
	bool stream = generator->pattern == PATTERN_STREAM;
	const struct {
		enum approximation kind;
		enum key key;
		bool holds;
	} cases[] = {
		{ APPROXIMATION_OTHER_CODE, KEY_LOADER,
		  WHOLE(KEY_LOADER) == LOADS_DALI || (parquet && loads_tensorflow(settings)) },
		{ APPROXIMATION_OTHER_CODE, KEY_LOADER_CLASS, GIVEN(KEY_LOADER_CLASS) },
		{ APPROXIMATION_OTHER_CODE, KEY_READER_CLASS, GIVEN(KEY_READER_CLASS) },
		{ APPROXIMATION_OTHER_CODE, KEY_SAMPLER,
		  GIVEN(KEY_SAMPLER) && !stream &&
			  SAYS(KEY_SAMPLER, "iterative") != loads_tensorflow(settings) },
		{ APPROXIMATION_OTHER_CODE, KEY_FORMAT, SAYS(KEY_FORMAT, "mmap_indexed_binary") },
		{ APPROXIMATION_OTHER_CODE, KEY_STORAGE,
		  storage_is_direct(settings) && generator->pattern != PATTERN_WHOLE },
		{ APPROXIMATION_OTHER_CODE, KEY_LIBRARY,
		  SAYS(KEY_LIBRARY, "s3dlio") && (parquet || stream) },
		{ APPROXIMATION_OTHER_CODE, KEY_CHOSEN_COLUMNS,
		  parquet && GIVEN(KEY_CHOSEN_COLUMNS) },
		{ APPROXIMATION_OTHER_CODE, KEY_SIMULATES, parquet && WHOLE(KEY_SIMULATES) },
		/* The samples are random bytes, so it is the time that changes, and not the size.
		 */
		{ APPROXIMATION_COMPRESSION, KEY_COMPRESSION,
		  GIVEN(KEY_COMPRESSION) && !SAYS(KEY_COMPRESSION, "none") &&
			  (hdf5 || generator->pattern == PATTERN_TEXT ||
			   (generator->pattern == PATTERN_NPZ && SAYS(KEY_COMPRESSION, "zip"))) },
		{ APPROXIMATION_OTHER_CODE, KEY_FORMAT,
		  generator->pattern == PATTERN_TEXT && !GIVEN(KEY_DECODE_RATE) },
		{ APPROXIMATION_LAYOUT, KEY_CHUNKED, hdf5 && WHOLE(KEY_CHUNKED) },
		{ APPROXIMATION_LAYOUT, KEY_CHUNK_ELEMENTS, hdf5 && GIVEN(KEY_CHUNK_ELEMENTS) },
		{ APPROXIMATION_LAYOUT, KEY_DATASETS, hdf5 && WHOLE(KEY_DATASETS) > 1 },
		{ APPROXIMATION_LAYOUT, KEY_PARTITION, parquet && GIVEN(KEY_PARTITION) },
		{ APPROXIMATION_LAYOUT, KEY_COLUMNS,
		  parquet && GIVEN(KEY_COLUMNS) && !WHOLE(KEY_COLUMNS) },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		if (cases[i].holds)
			settings_name(settings, cases[i].kind, cases[i].key);
}

int dlio_loader(struct settings *settings, struct generator *generator, struct warnings *warnings,
		struct error *err)
{
	const struct setting *threads = &settings->of[KEY_READ_THREADS];
	bool tensorflow = loads_tensorflow(settings) || WHOLE(KEY_FORMAT) == PATTERN_STREAM;
	int rc = dlio_time(settings, KEY_THINK, &generator->think_shape, &generator->think_s,
			   &generator->think_deviation_s, err);

	if (WHOLE(KEY_FORMAT) == PATTERN_NONE || WHOLE(KEY_LOADER) == LOADS_NOTHING)
		return fail(err, ENODATA,
			    "DLIO's synthetic format and loader read nothing; give --set "
			    "format=FORMAT and data_loader=pytorch");
	loader_files(settings, generator, warnings);
	generator->batch_size = max(WHOLE(KEY_BATCH_SIZE), 1UL);
	generator->shuffle_files = WHOLE(KEY_FILE_SHUFFLE);
	generator->same_order = !WHOLE(KEY_RESEEDS);
	generator->workers = max(WHOLE(KEY_READ_THREADS), (uint64_t)tensorflow);
	if (generator->mlperf >= MLPERF_3 && threads->number == 1 &&
	    (threads->line || !threads->given)) {
		generator->workers = MOST_AUTOMATIC_THREADS;
		settings_name(settings, APPROXIMATION_CORES, KEY_READ_THREADS);
	}
	if (generator->pattern == PATTERN_STREAM)
		loader_stream(settings, generator);
	else if (generator->pattern == PATTERN_GROUPS ||
		 (format_is_array_or_image(settings) && !WHOLE(KEY_DIRECT) &&
		  (SAYS(KEY_STORAGE, "direct_fs") ||
		   (tensorflow && generator->mlperf >= MLPERF_3))))
		loader_pool(settings, generator);
	else
		loader_workers(settings, generator, warnings);
	if (generator->think_s > 0 &&
	    (generator->pattern == PATTERN_STREAM || generator->pool_threads)) {
		generator->think_s = generator->think_deviation_s = 0;
		warnings_add(warnings, "as in DLIO, preprocess_time does not apply to this reader");
	}
	generator->host_s =
		GIVEN(KEY_HOST_TIME) ? NUMBER(KEY_HOST_TIME) : loader_host_s(generator, tensorflow);
	loader_name_others(settings, generator);
	return rc;
}
