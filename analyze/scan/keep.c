/* Picks the files and drives that count, and the files that may be data. */
#include "keep.h"

#include "base/arith.h"
#include "base/text.h"
#include "base/units.h"

static bool path_is_kept(const char *path, const char *const *folders, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (folders[i] && text_path_under(path, folders[i]))
			return true;
	return false;
}

static void roles_keep_files(struct census *census, const struct analysis_options *options,
			     struct warnings *warnings)
{
	/* The trace has real paths; the folder may exist here, or only where it was taken. */
	char *resolved[ANALYSIS_MAX_PATHS] = { 0 };
	size_t count = options->path_count;
	bool any = false;

	for (size_t i = 0; i < count; i++)
		resolved[i] = realpath(options->paths[i], NULL);
	for (size_t id = 1; id < census->files.count; id++) {
		struct file_facts *file = &census->files.items[id];

		file->kept = !count || path_is_kept(file->path, options->paths, count) ||
			     path_is_kept(file->path, (const char *const *)resolved, count);
		any |= file->kept;
	}
	census->files.items[NO_ID].kept = !count;
	for (size_t i = 0; i < count; i++)
		free(resolved[i]);
	if (count && !any)
		warnings_add(warnings, "no file in the trace is under %s%s", options->paths[0],
			     count > 1 ? " or the other folders" : "");
}

static bool file_is_memory_copy(const struct file_facts *file)
{
	return file->in_memory && file->created && !file->declared_role && roles_may_be_data(file);
}

/* The bytes that were still being copied when the job began to read its copies. */
static double census_late_copied_bytes(const struct census *census, double mean_bytes)
{
	int64_t first_read_ns = INT64_MAX;
	double bytes = 0;

	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		/* A job passes small notes through memory too. */
		if (file_is_memory_copy(file) && (double)file->written_bytes >= mean_bytes / 2)
			first_read_ns = min(first_read_ns, file->first_read.ns);
	}
	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		if (file_is_memory_copy(file) && file->last_write_ns > first_read_ns)
			bytes += (double)file->written_bytes;
	}
	return bytes;
}

/*
 * A job may copy each shard to memory shortly before it reads it there. Then only the copying asks
 * anything of a drive. A data set that is copied whole beforehand stands for one on the target.
 */
static void roles_drop_staged_copies(struct census *census)
{
	double copies = 0, copied_bytes = 0, source_bytes = 0;

	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		if (file_is_memory_copy(file)) {
			copies++;
			copied_bytes += (double)file->written_bytes;
		} else if (roles_may_be_data(file) && !roles_is_system(file)) {
			source_bytes += (double)file->read_bytes;
		}
	}
	if (!copies || source_bytes < copied_bytes / 2 ||
	    census_late_copied_bytes(census, copied_bytes / copies) < copied_bytes / 10)
		return;
	for (size_t id = 1; id < census->files.count; id++)
		census->files.items[id].kept &= !file_is_memory_copy(&census->files.items[id]);
}

void roles_keep(struct census *census, const struct analysis_options *options,
		struct warnings *warnings)
{
	bool unplaced = !options->path_count;

	roles_keep_files(census, options, warnings);
	roles_drop_staged_copies(census);
	for (size_t id = 1; id < census->files.count; id++) {
		struct file_facts *file = &census->files.items[id];
		struct drive_facts *first =
			&census->drives.items[census_group(census, file->drive)];

		file->may_be_sample =
			roles_may_be_data(file) && (file->declared_role || !roles_is_system(file));
		first->holds_files = true;
		first->kept |= file->kept;
		unplaced |=
			file->kept && !file->drive && !file->in_memory && file->type != FILE_FOLDER;
	}
	/* A file whose drive is not known may be on any that no other file claims. */
	for (size_t id = 1; id < census->drives.count; id++) {
		struct drive_facts *drive = &census->drives.items[id];
		const struct drive_facts *first = &census->drives.items[census_group(census, id)];

		drive->kept =
			first->kept || !options->path_count || (unplaced && !first->holds_files);
	}
}

bool file_is_code(const struct file_facts *file)
{
	return file->executed || file->path_traits.code;
}

bool roles_may_be_data(const struct file_facts *file)
{
	/* Shared memory and semaphores are files that the job makes, and hardly writes by call. */
	bool scratch = file->created && file->written_bytes < (file->in_memory ? 4 * KIB : 1);

	if (!file->kept || !file->read_bytes || file->type == FILE_FOLDER)
		return false;
	if (file->declared_role)
		return file->declared_role == ROLE_DATA;
	return !scratch && !file_is_code(file);
}

bool roles_is_system(const struct file_facts *file)
{
	return file->path_traits.system;
}
