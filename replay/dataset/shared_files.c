/* Finds the files that a data set can share with others in its store. */
#include "shared_files.h"

#include <dirent.h>
#include <endian.h>
#include <string.h>
#include <sys/stat.h>

#include "found.h"

#define HASH_DIGITS 16

/* Not the ballast, which shrinks, nor qualify's files. */
static int other_set_is_named_by_hash(const struct dirent *entry)
{
	return strspn(entry->d_name, "0123456789abcdef") == HASH_DIGITS &&
	       !entry->d_name[HASH_DIGITS];
}

static bool shared_files_add(struct shared_files *shared_files, const char *name)
{
	AUTO_FD int set_fd = store_open_folder(shared_files->store_fd, name);
	FILE *manifest = set_fd < 0 ? NULL : store_open_manifest(set_fd);
	struct other_set other_set = { 0 };
	struct manifest_entry entry;
	bool ok = true;

	if (!manifest)
		return true;
	memcpy(other_set.name.text, name, HASH_DIGITS);
	while (ok && fread(&entry, sizeof(entry), 1, manifest) == 1)
		ok = vector_push(&other_set.folders, le32toh(entry.folder));
	fclose(manifest);
	if (ok && vector_push(&shared_files->list, other_set))
		return true;
	vector_free(&other_set.folders);
	return false;
}

bool shared_files_find(struct shared_files *shared_files, const struct store *store,
		       const char *own_name)
{
	struct dirent **entries = NULL;
	int count = scandirat(store->fd, ".", &entries, other_set_is_named_by_hash, alphasort);
	bool ok = true;

	shared_files->store_fd = store->fd;
	for (int i = 0; i < count; i++) {
		if (ok && strcmp(entries[i]->d_name, own_name) != 0)
			ok = shared_files_add(shared_files, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return ok;
}

static int other_set_open(const struct other_set *other_set, int store_fd, uint32_t index,
			  const struct workload_file *file)
{
	AUTO_FD int set_fd = store_open_folder(store_fd, other_set->name.text);
	AUTO_FD int fd =
		store_open_folder(set_fd, store_folder_name(other_set->folders.items[index]).text);
	struct found found;

	if (fd < 0 || dataset_look(fd, store_file_name(index).text, file, &found) || !found.whole)
		return -1;
	return take_fd(&fd);
}

int shared_files_open(const struct shared_files *shared_files, uint32_t index,
		      const struct workload_file *file)
{
	int fd = -1;

	if (!file->existed || file->written || file->type == FILE_FOLDER || !file->size_bytes)
		return -1;
	for (size_t i = 0; i < shared_files->list.count && fd < 0; i++)
		if (index < shared_files->list.items[i].folders.count)
			fd = other_set_open(&shared_files->list.items[i], shared_files->store_fd,
					    index, file);
	return fd;
}

void shared_files_free(struct shared_files *shared_files)
{
	for (size_t i = 0; i < shared_files->list.count; i++)
		vector_free(&shared_files->list.items[i].folders);
	vector_free(&shared_files->list);
}
