/* The table of the functions of PyTorch and tf.data. */
#include <string.h>

#include "base/arith.h"
#include "format/trace.h"
#include "needed.h"
#include "table.h"

/* x86-64 passes the place for a returned object as the first parameter; arm64 has a register. */
#ifdef __x86_64__
#define AFTER_RESULT(parameter) ((parameter) + 1)
#else
#define AFTER_RESULT(parameter) (parameter)
#endif

#define CALL(name) (1U << FRAMEWORK_##name)
#define RANGE_BEGINNINGS (CALL(FETCH) | CALL(OPTIMIZER) | CALL(ZERO_GRAD) | CALL(FORWARD))
#define RANGE_ENDS (CALL(FETCH_END) | CALL(OPTIMIZER_END))
#define PYTORCH_CALLS (RANGE_BEGINNINGS | RANGE_ENDS | CALL(BACKWARD) | CALL(COLLATE) | CALL(SAVE))
#define TENSORFLOW_CALLS (CALL(FETCH) | CALL(FETCH_END) | CALL(ITERATOR))
#define TF(call) (FRAMEWORK_##call | FRAMEWORK_TENSORFLOW)

#define PYTORCH_NAME "libtorch_cpu.so"
#define TENSORFLOW_NAME "libtensorflow_cc.so"
#define PROFILER "_ZN5torch8autograd8profiler"
#define TF_DATA "_ZN10tensorflow4data"
/* PyTorch 1.13 has the newer functions for ranges, but never calls them. This came with 2.0. */
#define SIGN_OF_PYTORCH_2 "_ZN2at4_ops28scaled_dot_product_attention4callE"

enum version {
	ANY_VERSION,
	PYTORCH_1,
	PYTORCH_2,
};

/*
 * In the order of attaching. A loader's worker is about to collate, and an end is probed before its
 * beginning. A mangled name is given as far as its parameters, whose types vary with the release.
 */
static const struct probed_function {
	const char *name;
	union framework_cookie cookie;
	enum version version;
} functions[] = {
	{ "_ZN2at4_ops9stack_out4callE", { { FRAMEWORK_SHAPE_LIST, 1, FRAMEWORK_COLLATE } } },
	{ "_ZN2at4_ops5stack4callE",
	  { { FRAMEWORK_SHAPE_LIST, AFTER_RESULT(1), FRAMEWORK_COLLATE } } },
	{ "_ZN2at4_ops12pad_sequence4callE",
	  { { FRAMEWORK_SHAPE_LIST, AFTER_RESULT(1), FRAMEWORK_COLLATE } } },
	{ PROFILER "L24record_function_exit_newE", { { FRAMEWORK_SHAPE_EXIT } }, PYTORCH_2 },
	{ PROFILER "25record_function_enter_newE",
	  { { FRAMEWORK_SHAPE_ENTER, AFTER_RESULT(0) } },
	  PYTORCH_2 },
	{ PROFILER "L27record_function_exit_legacyE", { { FRAMEWORK_SHAPE_EXIT } }, PYTORCH_1 },
	{ PROFILER "L28record_function_enter_legacyE",
	  { { FRAMEWORK_SHAPE_ENTER, AFTER_RESULT(0) } },
	  PYTORCH_1 },
	{ "_ZN5torch8autograd6Engine11thread_initE", { { FRAMEWORK_SHAPE_ENGINE } } },
	{ "_ZN5torch8autograd6Engine7executeE",
	  { { FRAMEWORK_SHAPE_BACKWARD, AFTER_RESULT(1), FRAMEWORK_BACKWARD } } },
	{ "_ZN6caffe29serialize19PyTorchStreamWriter14writeEndOfFileE",
	  { { FRAMEWORK_SHAPE_PLAIN, 0, FRAMEWORK_SAVE } } },

	{ TF_DATA "24IteratorMetricsCollector10RecordStopE",
	  { { FRAMEWORK_SHAPE_FETCHED, 0, TF(FETCH_END) } } },
	{ TF_DATA "16IteratorResource7GetNextE", { { FRAMEWORK_SHAPE_ITERATOR, 0, TF(FETCH) } } },
	{ TF_DATA "16IteratorResource22SetIteratorFromDatasetE",
	  { { FRAMEWORK_SHAPE_ITERATOR, 0, TF(ITERATOR) } } },
};

struct framework_symbols {
	uint64_t offsets[COUNT_OF(functions)];
	bool found_any, is_pytorch_2;
	uint16_t framework;
};

static bool starts_with(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* A dot marks a part or a variant that the compiler made, with other parameters. */
static void search_visit(void *context, const struct symbol *symbol)
{
	struct framework_symbols *search = context;

	if (!starts_with(symbol->name, "_ZN"))
		return;
	search->is_pytorch_2 |= starts_with(symbol->name, SIGN_OF_PYTORCH_2);
	for (size_t i = 0; i < COUNT_OF(functions); i++)
		if (starts_with(symbol->name, functions[i].name) && !strchr(symbol->name, '.')) {
			search->offsets[i] = symbol_offset(symbol);
			search->found_any = true;
			search->framework = functions[i].cookie.flags & FRAMEWORK_TENSORFLOW;
		}
}

static uint32_t cookie_calls(union framework_cookie cookie)
{
	switch (cookie.shape) {
	case FRAMEWORK_SHAPE_ENTER:
		return RANGE_BEGINNINGS;
	case FRAMEWORK_SHAPE_EXIT:
		return RANGE_ENDS;
	case FRAMEWORK_SHAPE_ENGINE:
		return 0;
	default:
		return 1U << (cookie.flags & FRAMEWORK_CALL_MASK);
	}
}

static void search_choose(const struct framework_symbols *search, struct probe_set *set)
{
	for (size_t i = 0; i < COUNT_OF(functions); i++) {
		union framework_cookie cookie = functions[i].cookie;

		if (!search->offsets[i] ||
		    functions[i].version == (search->is_pytorch_2 ? PYTORCH_1 : PYTORCH_2))
			continue;
		cookie.sees_ends = !!(set->calls & CALL(FETCH_END));
		set->calls |= cookie_calls(cookie);
		probe_set_add(set, &(struct probe){ .offset = search->offsets[i],
						    .cookie = cookie.value });
	}
	if (!(set->calls & CALL(FETCH)))
		set->calls &= ~RANGE_ENDS;
}

/* The unexported symbols are many megabytes, so only PyTorch's are read. */
static void frameworks_find(Elf *elf, const char *name, const struct capture_options *options,
			    struct probe_set *set)
{
	struct framework_symbols search = { 0 };

	(void)options;
	if (starts_with(name, TENSORFLOW_NAME))
		search.framework = FRAMEWORK_TENSORFLOW;
	symbols_visit(elf, SHT_DYNSYM, search_visit, &search);
	if (search.found_any && !search.framework)
		symbols_visit(elf, SHT_SYMTAB, search_visit, &search);
	search_choose(&search, set);
	set->framework = search.framework;
	set->listed = search.found_any || name_starts_with(name, framework_table.libraries);
}

static void frameworks_describe(json_object *note, const struct capture_options *options,
				const struct uprobe_tallies *tallies)
{
	(void)options;
	json_set_count(note, "skipped_collations", tallies->skipped_collations);
}

/* Of several copies of a framework, the poorest speaks for all. */
static void summary_narrow(json_object *summary, const char *key, bool seen)
{
	if (!seen || !json_get(summary, key))
		json_set_bool(summary, key, seen);
}

static void frameworks_describe_library(json_object *note, json_object *entry,
					const struct probe_set *set)
{
	const char *framework = set->framework ? "tensorflow" : "pytorch";
	uint32_t wanted = set->framework ? TENSORFLOW_CALLS : PYTORCH_CALLS;
	json_object *summary = json_get(note, framework) ?: json_set_object(note, framework);
	json_object *found, *missing;

	json_set_text(entry, "framework", framework);
	found = json_set_list(entry, "found");
	missing = json_set_list(entry, "missing");
	for (unsigned call = 0; call <= FRAMEWORK_CALL_MASK; call++)
		if (wanted & 1U << call)
			json_set_text(set->calls & 1U << call ? found : missing, NULL,
				      framework_call_names[call]);
	summary_narrow(summary, "fetches", set->calls & CALL(FETCH));
	summary_narrow(summary, "fetch_ends", set->calls & CALL(FETCH_END));
}

const struct probe_table framework_table = {
	"framework_probes",
	"the framework's calls",
	"--no-framework",
	(const char *const[]){ PYTORCH_NAME, TENSORFLOW_NAME, NULL },
	frameworks_find,
	frameworks_describe,
	frameworks_describe_library,
};
