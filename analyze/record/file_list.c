/* Numbers a workload's files, and says what each must be like before a replay. */
#include "file_list.h"

#include "base/arith.h"

static int compare_inodes(const void *a, const void *b, void *context)
{
	const struct file_facts *files = context;
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	int order = ORDER(files[left].inode, files[right].inode);

	return order ? order : ORDER(left, right);
}

uint64_t file_list_path_key(const char *path, size_t length)
{
	uint64_t key = 0;

	for (size_t i = 0; i < length; i++)
		key = mix64(key + (unsigned char)path[i]);
	return key;
}

uint64_t file_list_folder_key(const char *path)
{
	const char *end = strrchr(path, '/');

	return file_list_path_key(path, end ? end - path : 0);
}

static bool file_existed(const struct file_facts *facts, enum pace pace)
{
	if (!facts->found)
		return false;
	if (pace == PACE_CLOSED)
		return facts->role == ROLE_DATA || !facts->created;
	/* O_CREAT also opens a file that is there. */
	return !facts->created || facts->first_size_bytes || !facts->changed;
}

static bool file_list_add(struct file_list *list, const struct file_facts *facts,
			  struct map *folders, struct workload *workload)
{
	uint64_t *folder = map_put(folders, file_list_folder_key(facts->path));
	bool existed = file_existed(facts, workload->pace);
	struct workload_file file = {
		.size_bytes = existed ? max(facts->size_bytes, facts->extent_bytes) : 0,
		.role = facts->role,
		.type = facts->type,
		.existed = existed,
		.written = facts->changed && facts->type != FILE_FOLDER,
		.inherited = workload->pace == PACE_CLOSED && facts->role == ROLE_DATA &&
			     !facts->changed && !facts->opened_by_workers,
	};

	if (!folder)
		return false;
	if (!*folder)
		*folder = folders->count;
	file.folder = *folder - 1;
	/* It may be sparse, or written many times over. */
	if (!existed)
		workload->largest_made_bytes =
			max(workload->largest_made_bytes,
			    min(facts->written_bytes, facts->written_extent_bytes));
	workload->fingerprint =
		mix64(workload->fingerprint + file.size_bytes) + 2ULL * file.folder + existed;
	return vector_push(&list->files, file);
}

/*
 * Files go in the order of their inodes, which is about the order in which they were written. In
 * the order of reading, a shuffled job would become a sequential one.
 */
bool file_list_make(struct file_list *list, const struct census *census, struct workload *workload)
{
	AUTO_FREE uint32_t *ids = calloc(census->files.count, sizeof(*ids));
	AUTO(map_free) struct map folders = { 0 };
	uint32_t count = 0;

	list->indexes = calloc(census->files.count, sizeof(*list->indexes));
	if (!ids || !list->indexes)
		return false;
	for (uint32_t id = 1; id < census->files.count; id++)
		if (workload->evaluations.count ? census->files.items[id].evaluated
						: census->files.items[id].used)
			ids[count++] = id;
	qsort_r(ids, count, sizeof(*ids), compare_inodes, census->files.items);
	for (uint32_t i = 0; i < count; i++) {
		list->indexes[ids[i]] = i;
		if (!file_list_add(list, &census->files.items[ids[i]], &folders, workload))
			return false;
	}
	workload->files = count;
	return true;
}

void file_list_free(struct file_list *list)
{
	vector_free(&list->files);
	free(list->indexes);
}
