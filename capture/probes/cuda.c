/* The table of the functions of the CUDA driver, NCCL and cuFile. */
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "table.h"

#define QUEUED(call) ((call) | ACCELERATOR_QUEUED)

static const struct cuda_function {
	const char *name;
	uint8_t shape, parameter;
	uint16_t flags;
	bool widened; /* its sizes had 32 bits before _v2 */
} cuda_functions[] = {
	{ "cuMemcpyHtoD", SHAPE_BYTES, 2, ACCELERATOR_COPY_IN, true },
	{ "cuMemcpyHtoDAsync", SHAPE_BYTES, 2, QUEUED(ACCELERATOR_COPY_IN), true },
	{ "cuMemcpyDtoH", SHAPE_BYTES, 2, ACCELERATOR_COPY_OUT, true },
	{ "cuMemcpyDtoHAsync", SHAPE_BYTES, 2, QUEUED(ACCELERATOR_COPY_OUT), true },
	{ "cuMemcpy", SHAPE_BYTES, 2, ACCELERATOR_COPY },
	{ "cuMemcpyAsync", SHAPE_BYTES, 2, QUEUED(ACCELERATOR_COPY) },
	{ "cuMemcpyPeer", SHAPE_BYTES, 4, ACCELERATOR_COPY },
	{ "cuMemcpyPeerAsync", SHAPE_BYTES, 4, QUEUED(ACCELERATOR_COPY) },
	{ "cuMemcpy2D", SHAPE_COPY_2D, 0, ACCELERATOR_COPY, true },
	{ "cuMemcpy2DUnaligned", SHAPE_COPY_2D, 0, ACCELERATOR_COPY, true },
	{ "cuMemcpy2DAsync", SHAPE_COPY_2D, 0, QUEUED(ACCELERATOR_COPY), true },
	{ "cuMemcpyBatchAsync", SHAPE_PLAIN, 0, QUEUED(ACCELERATOR_COPY) },
	{ "cuCtxSynchronize", SHAPE_PLAIN, 0, ACCELERATOR_SYNCHRONIZE },
	{ "cuStreamSynchronize", SHAPE_PLAIN, 0, ACCELERATOR_SYNCHRONIZE | ACCELERATOR_ON_STREAM },
	{ "cuEventSynchronize", SHAPE_PLAIN, 0, ACCELERATOR_SYNCHRONIZE | ACCELERATOR_ON_EVENT },
	{ "cuLaunchKernel", SHAPE_PLAIN, 0, ACCELERATOR_LAUNCH },
	{ "cuLaunchKernelEx", SHAPE_PLAIN, 0, ACCELERATOR_LAUNCH },
	{ "cuLaunchCooperativeKernel", SHAPE_PLAIN, 0, ACCELERATOR_LAUNCH },
	{ "cuGraphLaunch", SHAPE_PLAIN, 0, ACCELERATOR_LAUNCH },
	/* Not ncclBcast, which is made of ncclBroadcast. */
	{ "ncclAllReduce", SHAPE_ELEMENTS, 2, ACCELERATOR_COLLECTIVE },
	{ "ncclAllGather", SHAPE_ELEMENTS, 2, ACCELERATOR_COLLECTIVE },
	{ "ncclAlltoAll", SHAPE_ELEMENTS, 2, ACCELERATOR_COLLECTIVE },
	{ "ncclBroadcast", SHAPE_ELEMENTS, 2, ACCELERATOR_COLLECTIVE },
	{ "ncclGather", SHAPE_ELEMENTS, 2, ACCELERATOR_COLLECTIVE },
	{ "ncclReduce", SHAPE_ELEMENTS, 2, ACCELERATOR_COLLECTIVE },
	{ "ncclReduceScatter", SHAPE_ELEMENTS, 2, ACCELERATOR_COLLECTIVE },
	{ "ncclScatter", SHAPE_ELEMENTS, 2, ACCELERATOR_COLLECTIVE },
	{ "ncclSend", SHAPE_ELEMENTS, 1, ACCELERATOR_COLLECTIVE },
	{ "ncclRecv", SHAPE_ELEMENTS, 1, ACCELERATOR_COLLECTIVE },
	{ "cuFileRead", SHAPE_FILE_READ },
	{ "cuFileWrite", SHAPE_FILE_WRITE },
	{ "cuFileHandleRegister", SHAPE_REGISTER },
	{ "cuFileHandleDeregister", SHAPE_DEREGISTER },
};

/* Names that go on with an optional _vN, then an optional _ptsz or _ptds, are one function. */
static bool function_matches(const struct cuda_function *function, const char *name,
			     union cuda_cookie *cookie)
{
	size_t length = strlen(function->name);
	const char *rest = name + length;
	bool versioned;

	if (strncmp(name, function->name, length) != 0)
		return false;
	versioned = strncmp(rest, "_v", 2) == 0 && rest[2] >= '2' && rest[2] <= '9';
	rest += versioned ? 3 : 0;
	if (*rest && strcmp(rest, "_ptsz") != 0 && strcmp(rest, "_ptds") != 0)
		return false;
	cookie->value = 0;
	cookie->shape = function->shape;
	cookie->parameter = function->parameter;
	cookie->flags = function->flags;
	if (function->widened && !versioned)
		cookie->shape = function->shape == SHAPE_BYTES ? SHAPE_BYTES_32 : SHAPE_PLAIN;
	return true;
}

struct cuda_symbols {
	bool launches, exported;
	struct probe_set *set;
};

static bool search_wants(const struct cuda_symbols *search, const char *name,
			 union cuda_cookie *cookie)
{
	if (strncmp(name, "nccl", 4) != 0 && (!search->exported || strncmp(name, "cu", 2) != 0))
		return false;
	for (size_t i = 0; i < COUNT_OF(cuda_functions); i++)
		if (function_matches(&cuda_functions[i], name, cookie))
			return search->launches || cookie->flags != ACCELERATOR_LAUNCH;
	return false;
}

static void search_visit(void *context, const struct symbol *symbol)
{
	const struct cuda_symbols *search = context;
	union cuda_cookie cookie;
	struct probe probe = { 0 };

	if (!search_wants(search, symbol->name, &cookie))
		return;
	snprintf(probe.name, sizeof(probe.name), "%s", symbol->name);
	probe.offset = symbol_offset(symbol);
	probe.cookie = cookie.value;
	probe.may_forward = strncmp(probe.name, "cu", 2) == 0 && cookie.shape < SHAPE_FILE_READ;
	probe_set_add(search->set, &probe);
}

/* PyTorch links NCCL into libtorch_cuda.so, and does not export it. */
static void cuda_find(Elf *elf, const char *name, const struct capture_options *options,
		      struct probe_set *set)
{
	struct cuda_symbols search = { options->cuda_launches, true, set };

	symbols_visit(elf, SHT_DYNSYM, search_visit, &search);
	search.exported = false;
	if (strstr(name, "cuda"))
		symbols_visit(elf, SHT_SYMTAB, search_visit, &search);
	set->listed = set->probes.count;
}

static void cuda_describe(json_object *note, const struct capture_options *options,
			  const struct uprobe_tallies *tallies)
{
	(void)tallies;
	json_set_bool(note, "launches", options->cuda_launches);
	json_set_bool(note, "returns", options->cuda_returns);
}

static void cuda_describe_library(json_object *note, json_object *entry,
				  const struct probe_set *set)
{
	json_object *functions = json_set_list(entry, "functions");

	(void)note;
	for (size_t i = 0; i < set->probes.count; i++)
		json_set_text(functions, NULL, set->probes.items[i].name);
}

const struct probe_table cuda_table = {
	"accelerator_probes",
	"accelerator calls",
	"--no-cuda",
	(const char *const[]){ CUDA_DRIVER_NAME, "libnccl.so", "libcufile.so", NULL },
	cuda_find,
	cuda_describe,
	cuda_describe_library,
};
