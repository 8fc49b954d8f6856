/* Finds the other per-CPU files of a blktrace recording. */
#include "cpu_files.h"

#include <dirent.h>
#include <sys/stat.h>

#include "../read/words.h"
#include "base/cleanup.h"

#define SIBLING_MARK ".blktrace"

static const char *const packings[] = { "", ".gz", ".zst" };

/* What comes before and after the CPU's number. */
struct sibling_name {
	struct word stem;
	const char *packing;
	uint64_t cpu;
};

static bool sibling_split(const char *path, struct sibling_name *name)
{
	const char *mark = NULL, *digits;

	for (const char *at = path; (at = strstr(at, SIBLING_MARK ".")); at++)
		mark = at;
	if (!mark)
		return false;
	name->stem = (struct word){ path, mark };
	digits = mark + strlen(SIBLING_MARK ".");
	name->packing = digits + strspn(digits, "0123456789");
	for (size_t i = 0; i < COUNT_OF(packings); i++)
		if (!strcmp(name->packing, packings[i]))
			return word_number((struct word){ digits, name->packing }, &name->cpu);
	return false;
}

bool cpu_files_named(const char *path)
{
	return sibling_split(path, &(struct sibling_name){ 0 });
}

static int paths_add(struct paths *paths, const char *path, struct error *err)
{
	char *copy;

	if (paths->list.count == IMPORT_MAX_INPUTS)
		return fail(err, E2BIG, "an import takes at most %d files", IMPORT_MAX_INPUTS);
	if (!vector_reserve(&paths->list, paths->list.count + 1) || !(copy = strdup(path)))
		return fail_memory(err);
	paths->list.items[paths->list.count++] = copy;
	return 0;
}

/* 1 if the file is new. One that is missing is, so that opening it says why. */
static int paths_add_once(struct paths *paths, const char *path, struct error *err)
{
	struct stat st;

	if (stat(path, &st) == 0) {
		uint64_t *seen = map_put(&paths->seen, mix64(st.st_dev) + st.st_ino);

		if (!seen)
			return fail_memory(err);
		if ((*seen)++)
			return 0;
	}
	return paths_add(paths, path, err) ?: 1;
}

static int compare_cpus(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct cpus {
	VECTOR(uint64_t) list;
};

static void cpus_free(struct cpus *cpus)
{
	vector_free(&cpus->list);
}

/* The CPUs whose files lie in the folder, in order. False when memory ran out. */
static bool cpus_find(struct cpus *cpus, struct word stem, const char *packing)
{
	const char *slash = memrchr(stem.start, '/', word_length(stem));
	struct word base = { slash ? slash + 1 : stem.start, stem.end };
	AUTO_FREE char *path = slash ? strndup(stem.start, base.start - stem.start) : strdup(".");
	DIR *folder = path ? opendir(path) : NULL;
	bool fits = path;

	for (const struct dirent *entry; folder && fits && (entry = readdir(folder));) {
		struct sibling_name name;

		if (sibling_split(entry->d_name, &name) && !strcmp(name.packing, packing) &&
		    word_length(name.stem) == word_length(base) &&
		    !memcmp(name.stem.start, base.start, word_length(base)))
			fits = vector_push(&cpus->list, name.cpu);
	}
	if (folder)
		closedir(folder);
	vector_sort(&cpus->list, compare_cpus);
	return fits;
}

/* Gives how many files the recording has. */
static int cpu_files_add(struct paths *paths, struct word stem, const char *packing,
			 struct warnings *warnings, struct warnings *notes, struct error *err)
{
	AUTO(cpus_free) struct cpus cpus = { 0 };
	int length = (int)word_length(stem);
	size_t missing = 0;

	if (!cpus_find(&cpus, stem, packing))
		return fail_memory(err);
	for (size_t i = 0; i < cpus.list.count; i++) {
		char path[PATH_MAX];
		int rc;

		snprintf(path, sizeof(path), "%.*s" SIBLING_MARK ".%lu%s", length, stem.start,
			 cpus.list.items[i], packing);
		rc = paths_add_once(paths, path, err);
		if (rc < 0)
			return rc;
		missing += cpus.list.items[i] == missing;
	}
	paths->lacks_cpu |= missing < cpus.list.count;
	if (missing < cpus.list.count)
		warnings_add(warnings,
			     "there is no %.*s" SIBLING_MARK ".%zu%s; unless that CPU was offline, "
			     "its requests are missing: put the file beside the others",
			     length, stem.start, missing, packing);
	if (cpus.list.count)
		warnings_add(notes, "read the %zu per-CPU file%s %.*s" SIBLING_MARK ".*%s",
			     cpus.list.count, cpus.list.count == 1 ? "" : "s", length, stem.start,
			     packing);
	return (int)cpus.list.count;
}

static int cpu_files_gather_one(struct paths *paths, const char *path, struct warnings *warnings,
				struct warnings *notes, struct error *err)
{
	struct word stem = word_of(path);
	struct sibling_name name;
	int rc = 0;

	if (sibling_split(path, &name)) {
		rc = paths_add_once(paths, path, err);
		return rc > 0 ? cpu_files_add(paths, name.stem, name.packing, warnings, notes, err)
			      : rc;
	}
	if (!strcmp(path, "-"))
		return paths_add(paths, path, err);
	if (access(path, F_OK) == 0) {
		rc = paths_add_once(paths, path, err);
		if (!rc)
			warnings_add(warnings, "%s is named twice, and is read once", path);
		return rc;
	}
	if (!strcmp(strrchr(path, '.') ?: "", SIBLING_MARK))
		stem.end -= strlen(SIBLING_MARK);
	for (size_t i = 0; i < COUNT_OF(packings) && !rc; i++)
		rc = cpu_files_add(paths, stem, packings[i], warnings, notes, err);
	return rc ?: paths_add(paths, path, err);
}

int cpu_files_gather(struct paths *paths, const struct import_job *job, struct warnings *warnings,
		     struct warnings *notes, struct error *err)
{
	for (size_t i = 0; i < job->path_count; i++) {
		int rc = cpu_files_gather_one(paths, job->paths[i], warnings, notes, err);

		if (rc < 0)
			return rc;
	}
	return paths->list.count ? 0 : fail(err, EINVAL, "there is no file to import");
}

int import_visit_files(const struct import_job *job,
		       int (*visit)(void *context, const char *path, struct error *err),
		       void *context, struct error *err)
{
	AUTO(paths_free) struct paths paths = { 0 };
	struct warnings unused = { 0 };
	int rc = cpu_files_gather(&paths, job, &unused, &unused, err);

	for (size_t i = 0; i < paths.list.count && !rc; i++)
		rc = visit(context, paths.list.items[i], err);
	return rc;
}

void paths_free(struct paths *paths)
{
	for (size_t i = 0; i < paths->list.count; i++)
		free(paths->list.items[i]);
	vector_free(&paths->list);
	map_free(&paths->seen);
}
