/* The table of open files, and their order of use. */
#include "open_files.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/arith.h"

/* Descriptors left to the rest of the program, and to closes that are under way. */
#define RESERVED_FDS 96UL
#define RESERVED_FDS_A_LOOP 24UL
#define MOST_IDLE_FILES 32768UL

static size_t open_files_allowed(size_t loops)
{
	size_t reserved = RESERVED_FDS + (loops - 1) * RESERVED_FDS_A_LOOP;
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }))
		limit.rlim_cur = limit.rlim_max;
	return max(limit.rlim_cur - min(reserved, limit.rlim_cur * 3 / 4), 1UL);
}

bool open_files_init(struct open_files *files, const struct engine_setup *setup, int any_fd)
{
	uint64_t wanted = min((uint64_t)setup->lanes * setup->workload->files * 2, MOST_IDLE_FILES);
	size_t loops = max(setup->loops, 1U);
	AUTO_FD int highest = -1;
	size_t allowed = open_files_allowed(loops);

	*files = (struct open_files){ .most_shared = allowed / 4 };
	files->capacity =
		min(max((allowed - files->most_shared) / loops, 1UL), wanted + setup->requests + 1);
	TAILQ_INIT(&files->idle);
	TAILQ_INIT(&files->spare);
	/* The kernel's table grows now: with threads about, each doubling stalls for milliseconds.
	 */
	highest = fcntl(any_fd, F_DUPFD_CLOEXEC, (int)(files->capacity * loops + RESERVED_FDS / 2));
	files->all = calloc(files->capacity, sizeof(*files->all));
	return files->all;
}

struct open_file *open_files_find(const struct open_files *files, uint64_t key)
{
	const uint64_t *index = map_find(&files->by_key, key);

	return index ? &files->all[*index] : NULL;
}

bool open_files_have_room(const struct open_files *files)
{
	return !TAILQ_EMPTY(&files->spare) || files->touched < files->capacity;
}

struct open_file *open_files_add(struct open_files *files, uint64_t key)
{
	struct open_file *file = TAILQ_FIRST(&files->spare);
	uint64_t *index = map_put(&files->by_key, key);

	if (!index)
		return NULL;
	if (file)
		TAILQ_REMOVE(&files->spare, file, link);
	else
		file = &files->all[files->touched++];
	*file = (struct open_file){ .key = key, .fd = -1, .users = 1, .listed = true };
	*index = file - files->all;
	return file;
}

void open_files_use(struct open_files *files, struct open_file *file)
{
	if (!file->users++)
		TAILQ_REMOVE(&files->idle, file, link);
}

void open_files_unlist(struct open_files *files, struct open_file *file)
{
	if (file->listed)
		map_remove(&files->by_key, file->key);
	file->listed = false;
}

int open_files_release(struct open_files *files, struct open_file *file)
{
	if (--file->users)
		return -1;
	if (file->listed) {
		TAILQ_INSERT_TAIL(&files->idle, file, link);
		return -1;
	}
	TAILQ_INSERT_HEAD(&files->spare, file, link);
	return take_fd(&file->fd);
}

void open_files_close_all(struct open_files *files)
{
	for (size_t i = 0; i < files->touched; i++)
		cleanup_fd(&files->all[i].fd);
	files->touched = 0;
	map_free(&files->by_key);
	TAILQ_INIT(&files->idle);
	TAILQ_INIT(&files->spare);
}

void open_files_free(struct open_files *files)
{
	open_files_close_all(files);
	free(files->all);
}
