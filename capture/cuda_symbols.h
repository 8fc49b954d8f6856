/* Finds the functions of the CUDA driver, NCCL and cuFile in an ELF file. */
#pragma once

#include "base/vector.h"
#include "bpf/cuda_record.h"

#define CUDA_NAME_BYTES 48
#define CUDA_SYMBOLS_MAX 256

struct cuda_symbol {
	char name[CUDA_NAME_BYTES];
	uint64_t offset; /* in the file */
	union cuda_cookie cookie;
};

/* Zeroed is empty. No two have the same offset. */
typedef VECTOR(struct cuda_symbol) cuda_symbols;

struct cuda_search {
	bool launches;
	bool hidden_nccl; /* also look for NCCL among the symbols that are not exported */
};

/* Any file will do: one that is not sound gives what could be read of it, or nothing. */
void cuda_symbols_find(int fd, struct cuda_search search, cuda_symbols *found);
/* Whether the function is the driver's, rather than NCCL's or cuFile's. */
bool cuda_symbol_is_driver(const struct cuda_symbol *symbol);
/* NULL for a file that is not ELF for this machine. */
struct Elf *cuda_elf_open(int fd);
