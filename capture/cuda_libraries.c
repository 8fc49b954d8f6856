/* Reads a process's mappings, opens their files as it sees them, and attaches to their symbols. */
#include "cuda_libraries.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "needed.h"

#define DRIVER_NAME "libcuda.so"
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL

struct mapping {
	uint64_t start, end, inode, key;
	char *path;
};

typedef VECTOR(struct mapping) mappings;

static uint64_t hash_add(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * HASH_FACTOR;
	return hash ^ hash >> 32;
}

/* "START-END r-xp OFFSET MAJOR:MINOR INODE PATH". False for all but a file's code. */
static bool mapping_parse(char *line, struct mapping *mapping)
{
	char *at;

	mapping->start = strtoull(line, &at, 16);
	mapping->end = strtoull(at + (*at == '-'), &at, 16);
	if (strnlen(at, 6) < 6 || at[3] != 'x')
		return false;
	mapping->key = strtoull(at + 5, &at, 16);
	mapping->key = hash_add(0, strtoull(at, &at, 16));
	mapping->key = hash_add(mapping->key, strtoull(at + (*at == ':'), &at, 16));
	mapping->inode = strtoull(at, &at, 10);
	mapping->key = hash_add(mapping->key, mapping->inode);
	mapping->path = at + strspn(at, " ");
	mapping->path[strcspn(mapping->path, "\n")] = '\0';
	return mapping->inode && mapping->path[0] == '/';
}

static bool name_is_driver(const char *name)
{
	return strncmp(name, DRIVER_NAME, strlen(DRIVER_NAME)) == 0;
}

/* Collects the new ones, and says whether the driver is among them all. */
static int mappings_read(struct cuda_process *process, mappings *fresh, bool *has_driver)
{
	AUTO_FILE FILE *file = NULL;
	AUTO_FREE char *line = NULL;
	struct mapping mapping;
	char path[32];
	size_t bytes = 0;

	snprintf(path, sizeof(path), "/proc/%d/maps", process->pid);
	file = fopen(path, "re");
	if (!file)
		return -errno;
	while (getline(&line, &bytes, file) > 0) {
		if (!mapping_parse(line, &mapping))
			continue;
		*has_driver |= name_is_driver(basename(mapping.path));
		if (map_find(&process->seen, mapping.key))
			continue;
		mapping.path = strdup(mapping.path);
		if (!mapping.path || !vector_push(fresh, mapping)) {
			free(mapping.path);
			return -ENOMEM;
		}
	}
	return 0;
}

/*
 * The mapping's own link is right in any namespace, and for a file that was replaced, but takes
 * privilege. A path is the job's to change, so it is checked before it is really opened.
 */
static int mapping_open(pid_t pid, const struct mapping *mapping, struct stat *st)
{
	char path[PATH_MAX + 64];
	AUTO_FD int handle = -1;
	bool by_name;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/map_files/%llx-%llx", pid,
		 (unsigned long long)mapping->start, (unsigned long long)mapping->end);
	handle = open(path, O_PATH | O_CLOEXEC);
	by_name = handle < 0;
	if (by_name) {
		snprintf(path, sizeof(path), "/proc/%d/root%s", pid, mapping->path);
		handle = open(path, O_PATH | O_CLOEXEC);
	}
	if (handle < 0 || fstat(handle, st) < 0)
		return -errno;
	if (!S_ISREG(st->st_mode) || (by_name && st->st_ino != mapping->inode))
		return -ESTALE;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* A process that has ended is no fault. */
static void libraries_warn(struct cuda_libraries *libraries, const char *what, int rc)
{
	if (rc == -ESRCH || rc == -ENOENT)
		return;
	pthread_mutex_lock(&libraries->lock);
	errno = -rc;
	warnings_add(&libraries->warnings,
		     "cannot probe %s, so accelerator calls are missing: %m. %s", what,
		     rc == -EPERM || rc == -EACCES
			     ? "That needs CAP_SYS_ADMIN; run as root, or pass --no-cuda"
			     : "Pass --no-cuda to do without them");
	pthread_mutex_unlock(&libraries->lock);
}

/* Each file is read once. NULL for one that has none of the functions. */
static struct cuda_library *libraries_learn(struct cuda_libraries *libraries, int fd,
					    const struct stat *st, const char *name)
{
	uint64_t key = hash_add(hash_add(hash_add(0, st->st_dev), st->st_ino), st->st_size);
	struct cuda_search search = { libraries->launches, strstr(name, "cuda") };
	struct cuda_library library = { 0 };
	uint64_t *index;

	key = hash_add(hash_add(key, st->st_mtim.tv_sec), st->st_mtim.tv_nsec);
	index = map_find(&libraries->files, key);
	if (!index && (index = map_put(&libraries->files, key))) {
		snprintf(library.name, sizeof(library.name), "%s", name);
		cuda_symbols_find(fd, search, &library.symbols);
		pthread_mutex_lock(&libraries->lock);
		if (library.symbols.count && vector_push(&libraries->found, library))
			*index = libraries->found.count;
		else
			vector_free(&library.symbols);
		pthread_mutex_unlock(&libraries->lock);
	}
	return index && *index ? &libraries->found.items[*index - 1] : NULL;
}

/* Another library with the driver's names only passes calls on, which would count them twice. */
static void libraries_attach(struct cuda_libraries *libraries, struct cuda_library *library,
			     struct cuda_process *process, int fd, bool has_driver)
{
	bool forwards = has_driver && !name_is_driver(library->name);
	uint64_t offsets[CUDA_SYMBOLS_MAX], cookies[CUDA_SYMBOLS_MAX];
	struct uprobe_places places = { fd, process->pid, offsets, cookies };
	uint64_t key = 1 + (library - libraries->found.items);
	int rc = 0;

	if (map_find(&process->seen, key) || !map_put(&process->seen, key))
		return;
	for (size_t i = 0; i < library->symbols.count; i++) {
		const struct cuda_symbol *symbol = &library->symbols.items[i];

		if (forwards && cuda_symbol_is_driver(symbol))
			continue;
		offsets[places.count] = symbol->offset;
		cookies[places.count++] = symbol->cookie.value;
	}
	if (!places.count)
		return;
	/* Returns first, so that no call is begun whose end would not be seen. */
	if (libraries->on_return)
		rc = uprobes_attach(libraries->on_return, true, &places, &process->links);
	if (!rc)
		rc = uprobes_attach(libraries->on_enter, false, &places, &process->links);
	if (rc) {
		libraries_warn(libraries, library->name, rc);
		return;
	}
	pthread_mutex_lock(&libraries->lock);
	libraries->changes += !library->processes++;
	pthread_mutex_unlock(&libraries->lock);
}

static void libraries_take(struct cuda_libraries *libraries, struct cuda_process *process,
			   const struct mapping *mapping, bool has_driver)
{
	const char *name = basename(mapping->path);
	struct stat st = { 0 };
	AUTO_FD int fd = mapping_open(process->pid, mapping, &st);
	struct cuda_library *library;

	if (fd < 0 && (strstr(name, "libcu") || strstr(name, "nccl")))
		libraries_warn(libraries, name, fd);
	if (fd < 0 || map_find(&process->seen, mapping->key) ||
	    !map_put(&process->seen, mapping->key))
		return;
	library = libraries_learn(libraries, fd, &st, name);
	if (library)
		libraries_attach(libraries, library, process, fd, has_driver);
}

void cuda_libraries_scan(struct cuda_libraries *libraries, struct cuda_process *process)
{
	mappings fresh = { 0 };
	bool has_driver = false;
	int rc = mappings_read(process, &fresh, &has_driver);

	if (rc)
		libraries_warn(libraries, "the job's libraries", rc);
	for (size_t i = 0; i < fresh.count; i++) {
		libraries_take(libraries, process, &fresh.items[i], has_driver);
		free(fresh.items[i].path);
	}
	vector_free(&fresh);
}

struct foresight {
	struct cuda_libraries *libraries;
	struct cuda_process *process;
};

/* Whether a library only passes calls on to the driver is not known yet, so assume that it does. */
static void libraries_take_needed(void *context, int fd, const char *name)
{
	const struct foresight *foresight = context;
	struct cuda_library *library;
	struct stat st;

	library = fstat(fd, &st) ? NULL : libraries_learn(foresight->libraries, fd, &st, name);
	if (library)
		libraries_attach(foresight->libraries, library, foresight->process, fd, true);
}

void cuda_libraries_foresee(struct cuda_libraries *libraries, struct cuda_process *process,
			    const char *command)
{
	static const char *const names[] = { DRIVER_NAME, "libnccl.so", "libcufile.so", NULL };

	needed_find(command, names, libraries_take_needed,
		    &(struct foresight){ libraries, process });
}

void cuda_libraries_list(const struct cuda_libraries *libraries, json_object *list)
{
	for (size_t i = 0; i < libraries->found.count; i++) {
		const struct cuda_library *library = &libraries->found.items[i];
		json_object *entry, *functions;

		if (!library->processes)
			continue;
		entry = json_set_object(list, NULL);
		json_set_text(entry, "name", library->name);
		functions = json_set_list(entry, "functions");
		for (size_t j = 0; j < library->symbols.count; j++)
			json_set_text(functions, NULL, library->symbols.items[j].name);
	}
}

void cuda_libraries_free(struct cuda_libraries *libraries)
{
	for (size_t i = 0; i < libraries->found.count; i++)
		vector_free(&libraries->found.items[i].symbols);
	vector_free(&libraries->found);
	map_free(&libraries->files);
}
