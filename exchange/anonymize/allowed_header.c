/* Builds a header key by key. No text is copied: each is matched with a constant of the program. */
#include <math.h>
#include <string.h>

#include "allowed.h"
#include "analyze/evidence.h"
#include "base/arith.h"
#include "exchange/import.h"
#include "format/gaps.h"
#include "format/gpu_gap.h"
#include "numbers/blur.h"
#include "numbers/origin.h"
#include "workload/accelerator.h"
#include "workload/synth.h"

enum value {
	VALUE_NUMBER,
	VALUE_MEMORY, /* a number that tells one model of machine from another */
	VALUE_TRUTH,
	VALUE_TEXT,
};

static const char *const sources[] = { "capture", "import", "merge", "synth", NULL };
static const char *const causes[] = { "job", "duration", "size", "signal", NULL };
static const char *const frameworks[] = { "pytorch", "tensorflow", NULL };
static const char *const features[] = { "traits", "clone", "generator", "generator2", NULL };
static const char *const file_system_types[] = {
	"ext2",	 "ext3",  "ext4",   "xfs",   "btrfs", "f2fs",	  "zfs",  "overlay", "squashfs",
	"erofs", "tmpfs", "ramfs",  "nfs",   "nfs4",  "lustre",	  "gpfs", "wekafs",  "ceph",
	"cifs",	 "smb3",  "beegfs", "panfs", "9p",    "virtiofs", "fuse", "fuseblk", NULL
};

static const struct header_key {
	const char *path;
	enum value value;
	const char *const *texts;
} keys[] = {
	{ "source", VALUE_TEXT, sources },
	{ "host.cores", VALUE_NUMBER },
	{ "host.job_cores", VALUE_NUMBER },
	{ "host.cpu_quota", VALUE_NUMBER },
	{ "host.page_bytes", VALUE_NUMBER },
	{ "host.memory_bytes", VALUE_MEMORY },
	{ "host.memory_limit_bytes", VALUE_MEMORY },
	{ "capture.attached", VALUE_TRUTH },
	{ "capture.faults_unseen", VALUE_TRUTH },
	{ "capture_end.threads_unseen", VALUE_TRUTH },
	{ "capture_end.cause", VALUE_TEXT, causes },
	{ "gpu_counters.gap", VALUE_TEXT, gpu_gap_names },
	{ "import.skipped_lines", VALUE_NUMBER },
	{ "import.has_times", VALUE_TRUTH },
	{ "import.has_durations", VALUE_TRUTH },
	{ "import.hides_steps", VALUE_TRUTH },
	{ "merge.hosts", VALUE_NUMBER },
	{ "merge.apart", VALUE_TRUTH },
	{ "workload.clone.ranks", VALUE_NUMBER },
	{ "workload.clone.speedup", VALUE_NUMBER },
	{ "workload.clone.step_s", VALUE_NUMBER },
	{ "workload.clone.estimated", VALUE_TRUTH },
	{ "framework_probes.skipped_collations", VALUE_NUMBER },
	{ "framework_probes.pytorch.fetches", VALUE_TRUTH },
	{ "framework_probes.pytorch.fetch_ends", VALUE_TRUTH },
	{ "framework_probes.tensorflow.fetches", VALUE_TRUTH },
	{ "framework_probes.tensorflow.fetch_ends", VALUE_TRUTH },
};

const char *allowed_text(const char *text, const char *const *names)
{
	while (*names && (!text || strcasecmp(*names, text) != 0))
		names++;
	return *names;
}

const char *allowed_file_system(const char *type)
{
	/* What follows "fuse." is a program's name. */
	type = strncmp(type, "fuse.", strlen("fuse.")) ? type : "fuse";
	return allowed_text(type, file_system_types) ?: "other";
}

const char *allowed_scheduler(const char *name)
{
	static const char *const schedulers[] = { "none", "mq-deadline", "kyber", "bfq", NULL };

	return allowed_text(name, schedulers);
}

/* Takes over the value, and makes the objects on the way to it. */
static void header_put(json_object *object, const char *path, json_object *value)
{
	for (size_t length; path[length = strcspn(path, ".")]; path += length + 1) {
		char key[32];

		snprintf(key, sizeof(key), "%.*s", (int)length, path);
		object = json_get(object, key) ?: json_set_object(object, key);
	}
	json_set(object, path, value);
}

/* A new value, since a parsed one keeps its spelling. NULL where there is none to keep. */
static json_object *key_value(const struct header_key *key, json_object *original, bool strict)
{
	double number = json_get_number(original, key->path);
	const char *text;

	if (!json_get(original, key->path))
		return NULL;
	if (key->value == VALUE_TRUTH)
		return json_object_new_boolean(json_get_bool(original, key->path));
	if (key->value == VALUE_TEXT) {
		text = allowed_text(json_get_text(original, key->path), key->texts);
		return text ? json_object_new_string(text) : NULL;
	}
	if (!(number >= 0 && number <= TRACE_MAX_BYTES))
		return NULL;
	if (key->value == VALUE_MEMORY && strict)
		return json_object_new_uint64(blur_round((uint64_t)number, 3));
	return number == floor(number) ? json_object_new_uint64((uint64_t)number)
				       : json_object_new_double(number);
}

static int header_require(json_object *original, json_object *header, struct error *err)
{
	json_object *list = json_get(original, "requires"),
		    *own = json_set_list(header, "requires");

	json_set_text(own, NULL, features[0]);
	for (size_t i = 0; i < json_length(list); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(list, i));
		const char *feature = allowed_text(name, features);

		if (!feature)
			return fail(
				err, ENOTSUP,
				"the trace has the feature \"%.64s\", which cannot be anonymized",
				name);
		if (feature != features[0])
			json_set_text(own, NULL, feature);
	}
	return 0;
}

/* `capture -g` takes any word. */
static void header_name_accelerator(json_object *original, json_object *header,
				    struct warnings *warnings)
{
	const char *name = json_get_text(original, "accelerator");
	struct error ignored;

	if (name && accelerator_check(name, &ignored) == 0)
		json_set_text(header, "accelerator", name);
	else if (name)
		warnings_add(warnings,
			     "\"%.32s\" is not a built-in accelerator type, so its name is left "
			     "out; whoever replays the copy for another type will need --step-time",
			     name);
}

static bool header_list_file_systems(const struct header_request *request, json_object *original,
				     json_object *header)
{
	json_object *list = json_get(original, "file_systems");
	json_object *own = list ? json_set_list(header, "file_systems") : NULL;

	for (size_t i = 0; i < json_length(list); i++) {
		json_object *entry = json_object_array_get_idx(list, i);
		json_object *copy = json_set_object(own, NULL);
		const char *type = json_get_text(entry, "type") ?: "";
		const char *point = request->strict ? "" : json_get_text(entry, "mount_point") ?: "";
		uint64_t device = places_device(
			request->places,
			json_object_get_uint64(json_get(entry, "major")) << 32 |
				(uint32_t)json_object_get_uint64(json_get(entry, "minor")));
		struct made_path made;

		if (!device)
			return false;
		secret_path(request->secret, point, &made);
		json_set_count(copy, "major", 0);
		json_set_count(copy, "minor", device);
		json_set_text(copy, "type", allowed_file_system(type));
		json_set_text(copy, "mount_point", *made.text ? made.text : "/");
		json_set_bool(copy, "in_memory", json_get_bool(entry, "in_memory"));
		json_set_bool(copy, "block_layer", json_get_bool(entry, "block_layer"));
	}
	return true;
}

static void header_list_calls(json_object *original, const char *key, json_object *library)
{
	json_object *calls = json_get(original, key), *own = json_set_list(library, key);

	for (size_t i = 0; i < json_length(calls); i++) {
		const char *name =
			allowed_text(json_object_get_string(json_object_array_get_idx(calls, i)),
				     framework_call_names);

		if (name)
			json_set_text(own, NULL, name);
	}
}

/* Without their files' names. */
static void header_list_frameworks(json_object *original, json_object *header)
{
	json_object *list = json_get(original, "framework_probes.libraries"), *own;

	if (!list)
		return;
	own = json_object_new_array();
	for (size_t i = 0; i < json_length(list); i++) {
		json_object *entry = json_object_array_get_idx(list, i);
		json_object *copy = json_set_object(own, NULL);

		json_set_text(copy, "framework",
			      allowed_text(json_get_text(entry, "framework"), frameworks));
		header_list_calls(entry, "found", copy);
		header_list_calls(entry, "missing", copy);
	}
	header_put(header, "framework_probes.libraries", own);
}

int allowed_header(const struct header_request *request, json_object *header,
		   struct warnings *warnings, struct error *err)
{
	json_object *original = analysis_header(request->analysis);
	const char *format = json_get_text(original, "import.format");
	const struct importer *importer;
	struct error ignored;
	int rc =
		synth_anonymize(original, header, request->strict ? blur_declared_size : NULL, err);

	if (rc)
		return rc;
	json_set_text(header, "program", "traintrace " TRAINTRACE_VERSION);
	json_set_bool(json_set_object(header, "anonymized"), "strict",
		      request->strict || json_get_bool(original, "anonymized.strict"));
	origin_declare(request->analysis, json_get(header, "anonymized"));
	evidence_write_network(request->analysis, json_get(header, "anonymized"));
	header_name_accelerator(original, header, warnings);
	evidence_declare_libraries(request->analysis,
				   json_get(header, "workload")
					   ?: json_set_object(header, "workload"));
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		json_object *value = key_value(&keys[i], original, request->strict);

		if (value)
			header_put(header, keys[i].path, value);
	}
	log_gaps_write(log_gaps_read(original), header);
	header_list_frameworks(original, header);
	if (format && importer_find(&importer, format, &ignored) == 0)
		header_put(header, "import.format", json_object_new_string(importer->name));
	if (!header_list_file_systems(request, original, header))
		return fail_memory(err);
	return header_require(original, header, err);
}
