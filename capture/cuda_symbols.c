/* Lists the functions that are probed, and looks them up with libelf. */
#include "cuda_symbols.h"

#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/units.h"

/* Bounds on what a file can make us read and attach. */
#define TABLE_BYTES_MAX (128 * MIB)
#define SEGMENTS_MAX 256

#ifdef __x86_64__
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_AARCH64
#endif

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

static bool symbol_is_wanted(const char *name, bool exported, struct cuda_search search,
			     union cuda_cookie *cookie)
{
	if (strncmp(name, "nccl", 4) != 0 && (!exported || strncmp(name, "cu", 2) != 0))
		return false;
	for (size_t i = 0; i < COUNT_OF(cuda_functions); i++)
		if (function_matches(&cuda_functions[i], name, cookie))
			return search.launches || cookie->flags != ACCELERATOR_LAUNCH;
	return false;
}

/* 0 for an address that is not in code. */
static uint64_t symbol_offset(Elf *elf, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; i < SEGMENTS_MAX && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
		    address >= segment.p_vaddr && address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

static void symbols_add(cuda_symbols *found, const struct cuda_symbol *symbol)
{
	for (size_t i = 0; i < found->count; i++)
		if (found->items[i].offset == symbol->offset)
			return;
	if (symbol->offset && found->count < CUDA_SYMBOLS_MAX)
		(void)vector_push(found, *symbol);
}

/* NULL for a section that is too large, or compressed. */
static Elf_Data *section_read(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header) || header.sh_size > TABLE_BYTES_MAX ||
	    (header.sh_flags & SHF_COMPRESSED))
		return NULL;
	return elf_getdata(section, NULL);
}

static void symbols_read_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
			       struct cuda_search search, cuda_symbols *found)
{
	Elf_Data *names = section_read(elf_getscn(elf, header->sh_link));
	Elf_Data *table = names && names->d_buf ? section_read(section) : NULL;
	GElf_Sym entry;

	for (int i = 0; table && gelf_getsym(table, i, &entry); i++) {
		struct cuda_symbol symbol = { 0 };

		if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF ||
		    entry.st_name >= names->d_size)
			continue;
		memcpy(symbol.name, (const char *)names->d_buf + entry.st_name,
		       min(names->d_size - entry.st_name, sizeof(symbol.name) - 1));
		if (!symbol_is_wanted(symbol.name, header->sh_type == SHT_DYNSYM, search,
				      &symbol.cookie))
			continue;
		symbol.offset = symbol_offset(elf, entry.st_value);
		symbols_add(found, &symbol);
	}
}

/* A file has one table of each type at most. */
static void symbols_read(Elf *elf, uint32_t type, struct cuda_search search, cuda_symbols *found)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type) {
			symbols_read_table(elf, section, &header, search, found);
			return;
		}
}

/* With no count of sections in its header, libelf would take one of any size from the file. */
static bool file_is_native(int fd)
{
	Elf64_Ehdr header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	       header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == NATIVE_MACHINE &&
	       header.e_shnum && header.e_phnum <= SEGMENTS_MAX;
}

/* The file is read, not mapped: one that shrinks meanwhile would raise SIGBUS. */
Elf *cuda_elf_open(int fd)
{
	elf_version(EV_CURRENT);
	return file_is_native(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
}

void cuda_symbols_find(int fd, struct cuda_search search, cuda_symbols *found)
{
	Elf *elf = cuda_elf_open(fd);

	if (!elf)
		return;
	symbols_read(elf, SHT_DYNSYM, search, found);
	if (search.hidden_nccl)
		symbols_read(elf, SHT_SYMTAB, search, found);
	elf_end(elf);
}

bool cuda_symbol_is_driver(const struct cuda_symbol *symbol)
{
	return strncmp(symbol->name, "cu", 2) == 0 && symbol->cookie.shape < SHAPE_FILE_READ;
}
