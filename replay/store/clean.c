/* Removes what the manifests of a store name, and nothing else. */
#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"
#include "store.h"

/* What is missing, or is not of the type that we made, is passed over. */
static int clean_file(int folder_fd, uint32_t index, bool is_folder, struct cleaning *cleaning)
{
	struct store_name name = store_file_name(index);
	struct stat st;

	if (fstatat(folder_fd, name.text, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (is_folder) {
		unlinkat(folder_fd, name.text, AT_REMOVEDIR);
	} else if (S_ISREG(st.st_mode)) {
		if (unlinkat(folder_fd, name.text, 0) < 0)
			return -errno;
		/* One that data sets share counts when its last name goes. */
		cleaning->files += st.st_nlink <= 1;
		cleaning->bytes += st.st_nlink <= 1 ? st.st_size : 0;
	}
	return 0;
}

static int clean_entries(int set_fd, FILE *manifest, struct cleaning *cleaning)
{
	AUTO(store_walk_end) struct store_walk walk = STORE_WALK(set_fd);
	AUTO(map_free) struct map folders = { 0 };
	struct manifest_entry entry;
	struct map_slot slot;
	int rc = 0;

	for (uint32_t i = 0; !rc && fread(&entry, sizeof(entry), 1, manifest) == 1; i++) {
		if (store_walk_to(&walk, le32toh(entry.folder)) < 0)
			rc = errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -errno;
		else if (!map_put(&folders, walk.folder))
			rc = -ENOMEM;
		else
			rc = clean_file(walk.fd, i, entry.is_folder, cleaning);
	}
	for (size_t position = 0; map_next(&folders, &position, &slot);)
		unlinkat(set_fd, store_folder_name(slot.key).text, AT_REMOVEDIR);
	return ferror(manifest) ? -EIO : rc;
}

int store_remove_set(const struct store *store, const char *name, struct cleaning *cleaning,
		     struct error *err)
{
	AUTO_FD int set_fd = store_open_folder(store->fd, name);
	FILE *manifest = set_fd < 0 ? NULL : store_open_manifest(set_fd);
	int rc;

	if (!manifest)
		return 0;
	rc = clean_entries(set_fd, manifest, cleaning);
	fclose(manifest);
	if (!rc && unlinkat(set_fd, STORE_MANIFEST, 0) < 0)
		rc = -errno;
	if (rc)
		return fail(err, -rc, "cannot remove the data set " STORE_NAME "/%s: %m", name);
	unlinkat(store->fd, name, AT_REMOVEDIR);
	return 0;
}

static int clean_may_be_set(const struct dirent *entry)
{
	const char *name = entry->d_name;

	return strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strcmp(name, STORE_MARKER) != 0;
}

static int clean_sets(const struct store *store, const char *folder, struct cleaning *cleaning,
		      struct warnings *warnings, struct error *err)
{
	struct dirent **entries = NULL;
	int count = scandirat(store->fd, ".", &entries, clean_may_be_set, alphasort);
	int rc = count < 0 ? fail(err, errno, "cannot list %s/" STORE_NAME ": %m", folder) : 0;

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (!rc)
			rc = store_remove_set(store, name, cleaning, err);
		if (!rc && !faccessat(store->fd, name, F_OK, AT_SYMLINK_NOFOLLOW))
			warnings_add(warnings,
				     "left %s/" STORE_NAME "/%s: traintrace did not make it, or "
				     "what is still in it",
				     folder, name);
		free(entries[i]);
	}
	free(entries);
	return rc;
}

int target_clean_set(const char *folder, const char *set_path, struct error *err)
{
	AUTO_FD int target_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO(store_close) struct store store = STORE_CLOSED;

	if (target_fd < 0)
		return fail(err, errno, "cannot open target %s: %m", folder);
	return store_open(&store, target_fd, folder, false, err)
		       ?: store_remove_set(&store, basename(set_path), &(struct cleaning){ 0 },
					   err);
}

int store_clean(int target_fd, const char *folder, struct cleaning *cleaning,
		struct warnings *warnings, struct error *err)
{
	AUTO(store_close) struct store store = STORE_CLOSED;
	int rc = store_open(&store, target_fd, folder, false, err);

	if (rc)
		return rc == -ENOENT ? 0 : rc;
	rc = clean_sets(&store, folder, cleaning, warnings, err);
	if (!rc && !store_remove_empty(&store, target_fd) && !warnings->count)
		warnings_add(warnings, "could not remove the empty folder %s/" STORE_NAME, folder);
	return rc;
}
