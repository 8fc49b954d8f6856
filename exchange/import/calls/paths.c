/* From a name in a log to a file of the trace. */
#include "base/text.h"
#include "player.h"

static bool path_starts(const char *path, const char *const *starts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strncmp(path, starts[i], strlen(starts[i])))
			return true;
	return false;
}

static bool path_is_in_memory(const char *path)
{
	static const char *const starts[] = { "/dev/shm/", "/dev/hugepages/", "/memfd:", "/SYSV" };

	return path_starts(path, starts, COUNT_OF(starts));
}

static bool path_is_drive(const char *path)
{
	static const char *const starts[] = { "/dev/nvme", "/dev/sd",	   "/dev/vd",
					      "/dev/xvd",  "/dev/md",	   "/dev/dm-",
					      "/dev/loop", "/dev/mapper/", "/dev/disk/",
					      "/dev/pmem", "/dev/nbd",	   "/dev/rbd" };

	return path_starts(path, starts, COUNT_OF(starts));
}

static bool path_is_stored(const char *path)
{
	if (text_path_under(path, "/dev"))
		return path_is_in_memory(path) || path_is_drive(path);
	return !text_path_under(path, "/proc") && !text_path_under(path, "/sys");
}

/* Adds a path's parts to the `used` bytes of `whole`, but for ".", ".." and empty ones. */
static size_t path_append(char *whole, size_t used, const char *path)
{
	if (*path == '/') {
		whole[0] = '/';
		used = 1;
	}
	for (size_t length; *path; path += length + (path[length] == '/')) {
		const char *slash = memrchr(whole, '/', used), *last = slash ? slash + 1 : whole;
		bool climbed = whole + used - last == 2 && !memcmp(last, "..", 2);

		length = strcspn(path, "/");
		if (!length || (length == 1 && *path == '.'))
			continue;
		if (length == 2 && !memcmp(path, "..", 2) && used && !climbed) {
			used = slash ? (size_t)max(slash - whole, 1) : 0;
			continue;
		}
		if (used && whole[used - 1] != '/')
			whole[used++] = '/';
		memcpy(whole + used, path, length);
		used += length;
	}
	return used;
}

static int paths_define(struct player *player, const char *path, struct error *err)
{
	size_t known = player->import->files.list.count;
	int file = path_is_stored(path) ? input_file(player->input, word_of(path), err) : 0;
	struct named *named;

	if (file <= 0)
		return file;
	if (!vector_cover(&player->files, (size_t)file + 1))
		return fail_memory(err);
	if ((size_t)file <= known)
		return file;
	named = &player->import->files.list.items[file - 1];
	named->among_others = true;
	named->in_memory = path_is_in_memory(path);
	named->type = path_is_drive(path) ? FILE_DEVICE : FILE_REGULAR;
	return file;
}

int paths_file(struct player *player, uint32_t folder, uint64_t name, struct error *err)
{
	const uint64_t *alias = map_find(&player->calls->aliases, name);
	const char *path = calls_get_name(player->calls, alias ? *alias : name);
	bool alone = !folder || *path == '/';
	char whole[2 * TRACE_MAX_PATH + 2];
	size_t used = 0;
	int file;

	if (alone && player->files_of_names.items[name])
		return (int)player->files_of_names.items[name] - 1;
	if (!alone)
		used = path_append(whole, 0, player->import->files.list.items[folder - 1].name);
	used = path_append(whole, used, path);
	whole[used] = '\0';
	file = paths_define(player, used ? whole : ".", err);
	if (alone && file >= 0)
		player->files_of_names.items[name] = file + 1;
	return file;
}

int paths_unnamed_file(struct player *player, struct error *err)
{
	char path[64];

	snprintf(path, sizeof(path), "unnamed/%u/%d", player->life->process, player->call.fd);
	return paths_define(player, path, err);
}
