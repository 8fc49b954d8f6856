/* Locals that release themselves. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FD AUTO(cleanup_fd)
#define AUTO_FREE AUTO(cleanup_memory)
/* For streams that are only read: a written file is closed by a checked call. */
#define AUTO_FILE AUTO(cleanup_file)

static inline void cleanup_fd(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void cleanup_memory(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

#define take_pointer(local)                                                                        \
	({                                                                                         \
		__auto_type taken = *(local);                                                      \
		*(local) = NULL;                                                                   \
		taken;                                                                             \
	})

/* Defines NAME_cleanup for AUTO(), from a NAME_close that accepts NULL. */
#define DEFINE_CLEANUP(name)                                                                       \
	static inline void name##_cleanup(struct name **pointer)                                   \
	{                                                                                          \
		name##_close(*pointer);                                                            \
	}
