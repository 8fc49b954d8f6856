/*
 * Mappings and page faults. A page is touched by MADV_POPULATE_READ or _WRITE, which take the
 * kernel's path for a fault, readahead included, but give an error where a touch gives SIGBUS.
 */
#pragma once

#include "task.h"

/* Starts a fault, or advice on a mapping. */
void real_with_mapping(struct real_engine *real, struct io_task *task);
/* Makes a new mapping of the task's open file, and goes on in it. */
void real_map(struct real_engine *real, struct io_task *task);
/* Whether mapped pages are known to be in the cache. None is touched. */
bool real_pages_cached(const struct real_engine *real, void *address, size_t length);
