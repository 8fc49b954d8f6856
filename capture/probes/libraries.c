/* Opens the files of a process's code as it sees them, and attaches to their symbols. */
#include "libraries.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "maps.h"
#include "needed.h"

static const struct probe_table *const tables[PROBE_TABLES] = {
	[TABLE_FRAMEWORKS] = &framework_table,
	[TABLE_CUDA] = &cuda_table,
};

static bool name_is_driver(const char *name)
{
	return strncmp(name, CUDA_DRIVER_NAME, strlen(CUDA_DRIVER_NAME)) == 0;
}

struct fresh_code {
	const struct process *process;
	VECTOR(struct process_mapping) list; /* with copies of their paths */
	bool has_driver;		     /* among all the process's code */
};

static int fresh_code_add(void *context, const struct process_mapping *mapping)
{
	struct fresh_code *fresh = context;
	struct process_mapping copy = *mapping;

	if (!mapping->is_code)
		return 0;
	fresh->has_driver |= name_is_driver(basename(mapping->path));
	if (map_find(&fresh->process->seen, mapping->key))
		return 0;
	copy.path = strdup(mapping->path);
	if (copy.path && vector_push(&fresh->list, copy))
		return 0;
	free(copy.path);
	return -ENOMEM;
}

/*
 * The mapping's own link is right in any namespace, and for a file that was replaced, but takes
 * privilege. A path is the job's to change, so it is checked before it is really opened.
 */
static int mapping_open(pid_t pid, const struct process_mapping *mapping, struct stat *st)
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
static void libraries_warn(struct libraries *libraries, enum table_id table, const char *what,
			   int rc)
{
	if (rc == -ESRCH || rc == -ENOENT || !libraries->on_enter[table])
		return;
	pthread_mutex_lock(&libraries->lock);
	errno = -rc;
	warnings_add(&libraries->warnings,
		     rc == -EPERM || rc == -EACCES
			     ? "cannot probe %s, so %s are missing: %m. That needs CAP_SYS_ADMIN; "
			       "run as root, or pass %s"
			     : "cannot probe %s, so %s are missing: %m. Pass %s to do without them",
		     what, tables[table]->subject, tables[table]->off_option);
	pthread_mutex_unlock(&libraries->lock);
}

static void library_free(struct library *library)
{
	for (enum table_id table = 0; table < PROBE_TABLES; table++)
		vector_free(&library->sets[table].probes);
	cleanup_fd(&library->fd);
}

/* False for a file that no table has a use for. */
static bool library_read(const struct libraries *libraries, struct library *library, int fd)
{
	Elf *elf = symbols_open(fd);
	bool listed = false;

	for (enum table_id table = 0; elf && table < PROBE_TABLES; table++) {
		if (libraries->on_enter[table])
			tables[table]->find(elf, library->name, libraries->options,
					    &library->sets[table]);
		listed |= library->sets[table].listed;
	}
	elf_end(elf);
	library->fd = listed ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
	return listed;
}

/* Each file is read once. NULL for one that is of no interest. */
static struct library *libraries_learn(struct libraries *libraries, int fd, const struct stat *st,
				       const char *name)
{
	uint64_t key = mix64(mix64(mix64(st->st_dev) + st->st_ino) + st->st_size);
	struct library library = { 0 };
	uint64_t *index;

	key = mix64(mix64(key + st->st_mtim.tv_sec) + st->st_mtim.tv_nsec);
	index = map_find(&libraries->files, key);
	if (!index && (index = map_put(&libraries->files, key))) {
		snprintf(library.name, sizeof(library.name), "%s", name);
		if (library_read(libraries, &library, fd)) {
			pthread_mutex_lock(&libraries->lock);
			if (vector_push(&libraries->found, library))
				*index = libraries->found.count;
			pthread_mutex_unlock(&libraries->lock);
		}
		if (!*index)
			library_free(&library);
	}
	return index && *index ? &libraries->found.items[*index - 1] : NULL;
}

static uint64_t tried_key(const struct libraries *libraries, const struct library *library,
			  enum table_id table)
{
	return (library - libraries->found.items) * PROBE_TABLES + table;
}

/* Another library with the driver's names only passes calls on, which would count them twice. */
static void libraries_attach(struct libraries *libraries, struct library *library,
			     enum table_id table, struct process *process, bool has_driver)
{
	bool forwards = has_driver && !name_is_driver(library->name);
	const struct probe_set *set = &library->sets[table];
	uint64_t offsets[PROBES_MAX], cookies[PROBES_MAX];
	struct uprobe_places places = { library->fd, process->pid, offsets, cookies };
	uint64_t key = tried_key(libraries, library, table);
	int rc = 0;

	if (!set->listed || map_find(&process->tried, key) || !map_put(&process->tried, key))
		return;
	for (size_t i = 0; i < set->probes.count; i++) {
		if (forwards && set->probes.items[i].may_forward)
			continue;
		offsets[places.count] = set->probes.items[i].offset;
		cookies[places.count++] = set->probes.items[i].cookie;
	}
	if (!places.count && set->probes.count)
		return;
	/* Returns first, so that no call is begun whose end would not be seen. */
	if (places.count && libraries->on_return[table])
		rc = uprobes_attach(libraries->on_return[table], true, &places, &process->links);
	if (places.count && !rc)
		rc = uprobes_attach(libraries->on_enter[table], false, &places, &process->links);
	if (rc) {
		libraries_warn(libraries, table, library->name, rc);
		return;
	}
	if (set->calls)
		(void)vector_push(&process->frameworks, set->framework);
	pthread_mutex_lock(&libraries->lock);
	libraries->changes += !library->probed[table];
	library->probed[table] = true;
	pthread_mutex_unlock(&libraries->lock);
}

static void libraries_take(struct libraries *libraries, struct process *process,
			   const struct process_mapping *mapping, bool has_driver)
{
	const char *name = basename(mapping->path);
	struct stat st = { 0 };
	AUTO_FD int fd = mapping_open(process->pid, mapping, &st);
	struct library *library = fd < 0 ? NULL : libraries_learn(libraries, fd, &st, name);
	bool has_cuda = library && library->sets[TABLE_CUDA].listed;
	uint64_t *seen;

	for (enum table_id table = 0; table < PROBE_TABLES; table++) {
		if (fd < 0 && name_starts_with(name, tables[table]->libraries))
			libraries_warn(libraries, table, name, fd);
		if (library && (table != TABLE_CUDA || process->drives_gpu))
			libraries_attach(libraries, library, table, process, has_driver);
	}
	if (fd >= 0 && (!has_cuda || process->drives_gpu) &&
	    (seen = map_put(&process->seen, mapping->key)))
		*seen = has_cuda;
}

static bool name_is_usual(const char *name)
{
	for (enum table_id table = 0; table < PROBE_TABLES; table++)
		if (name_starts_with(name, tables[table]->libraries))
			return true;
	return false;
}

/* Those with the usual names come first, since a job has hundreds of others to read. */
void libraries_scan(struct libraries *libraries, struct process *process)
{
	struct fresh_code fresh = { process };
	int rc = maps_visit(process->pid, fresh_code_add, &fresh);

	for (enum table_id table = 0; rc && table < PROBE_TABLES; table++)
		libraries_warn(libraries, table, "the job's libraries", rc);
	for (int usual = 1; usual >= 0; usual--)
		for (size_t i = 0; i < fresh.list.count; i++)
			if (name_is_usual(basename(fresh.list.items[i].path)) == usual)
				libraries_take(libraries, process, &fresh.list.items[i],
					       fresh.has_driver);
	for (size_t i = 0; i < fresh.list.count; i++)
		free(fresh.list.items[i].path);
	vector_free(&fresh.list);
}

/* CUDA's libraries are left unseen, for a scan to find if the fork comes to drive a GPU. */
void libraries_inherit(struct libraries *libraries, struct process *process,
		       const struct process *parent)
{
	struct map_slot slot;

	for (size_t i = 0; i < libraries->found.count; i++) {
		struct library *library = &libraries->found.items[i];

		if (map_find(&parent->tried, tried_key(libraries, library, TABLE_FRAMEWORKS)))
			libraries_attach(libraries, library, TABLE_FRAMEWORKS, process, false);
	}
	for (size_t position = 0; map_next(&parent->seen, &position, &slot);)
		if (!slot.value)
			map_put(&process->seen, slot.key);
}

struct foresight {
	struct libraries *libraries;
	struct process *process;
	enum table_id table;
};

/* Whether a library only passes calls on to the driver is not known yet, so assume that it does. */
static void libraries_take_needed(void *context, int fd, const char *name)
{
	const struct foresight *foresight = context;
	struct library *library;
	struct stat st;

	library = fstat(fd, &st) ? NULL : libraries_learn(foresight->libraries, fd, &st, name);
	if (library)
		libraries_attach(foresight->libraries, library, foresight->table,
				 foresight->process, true);
}

void libraries_foresee(struct libraries *libraries, struct process *process, const char *command)
{
	for (enum table_id table = 0; table < PROBE_TABLES; table++)
		if (libraries->on_enter[table])
			needed_find(command, tables[table]->libraries, libraries_take_needed,
				    &(struct foresight){ libraries, process, table });
}

static void libraries_list(const struct libraries *libraries, enum table_id table,
			   json_object *note)
{
	json_object *list = json_set_list(note, "libraries");

	for (size_t i = 0; i < libraries->found.count; i++) {
		const struct library *library = &libraries->found.items[i];
		json_object *entry;

		if (!library->probed[table])
			continue;
		entry = json_set_object(list, NULL);
		json_set_text(entry, "name", library->name);
		tables[table]->describe_library(note, entry, &library->sets[table]);
	}
}

void libraries_describe(const struct libraries *libraries, const struct uprobe_tallies *tallies,
			json_object *header)
{
	for (enum table_id table = 0; table < PROBE_TABLES; table++) {
		json_object *note;

		if (!libraries->on_enter[table])
			continue;
		note = json_set_object(header, tables[table]->header_key);
		tables[table]->describe(note, libraries->options, tallies);
		libraries_list(libraries, table, note);
	}
}

void libraries_free(struct libraries *libraries)
{
	for (size_t i = 0; i < libraries->found.count; i++)
		library_free(&libraries->found.items[i]);
	vector_free(&libraries->found);
	map_free(&libraries->files);
}

void process_free(struct process *process)
{
	map_free(&process->seen);
	map_free(&process->tried);
	vector_free(&process->links);
	vector_free(&process->frameworks);
}
