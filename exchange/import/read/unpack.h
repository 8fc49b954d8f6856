/* The bytes of a file, whether plain or compressed, or of the one file in a tar or zip archive. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

#define UNPACK_VIEW_BYTES 32768

struct unpack;

/* "-" is standard input. The path must outlive the reader. */
int unpack_open(struct unpack **unpack, const char *path, struct error *err);
/*
 * Shows the next bytes, until the next view, and gives their count. That is less than `wanted`,
 * which is at most UNPACK_VIEW_BYTES, only at the end.
 */
int unpack_view(struct unpack *unpack, size_t wanted, const char **bytes, struct error *err);
/* Moves past bytes of the last view. */
void unpack_advance(struct unpack *unpack, size_t count);
/* Moves past any number of bytes. Gives 1, or 0 if the file ends among them. */
int unpack_skip(struct unpack *unpack, uint64_t count, struct error *err);
/* Whether its compressed stream or its archive broke off. */
bool unpack_cut(const struct unpack *unpack);
/* Of the file as it is stored. Both are 0 for a pipe. */
uint64_t unpack_read_bytes(const struct unpack *unpack);
uint64_t unpack_size_bytes(const struct unpack *unpack);
void unpack_close(struct unpack *unpack);
DEFINE_CLEANUP(unpack)
