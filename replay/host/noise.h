/* Bytes to write that no drive or file system can compress or deduplicate. */
#pragma once

#include <stddef.h>

/* A new buffer of random bytes, on a page's edge as O_DIRECT wants, for free(). NULL on no memory.
 */
void *noise_make(size_t size_bytes);
/* The same, in huge pages where the kernel has them. */
void *noise_make_contiguous(size_t size_bytes);
/* Turns the start of such a buffer into bytes that it has not held before, at the speed of memory.
 */
void noise_renew(void *buffer, size_t length_bytes);
