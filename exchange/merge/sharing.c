/* Gives one id to a file that hosts share, and keeps all others apart. */
#include "sharing.h"

#include <string.h>

#include "base/arith.h"
#include "base/text.h"

/* A daemon's file system (fuse) is most often a client of something remote. */
static bool type_is_network(const char *type)
{
	static const char *const starts[] = { "nfs",	  "lustre", "gpfs",	"weka",	 "ceph",
					      "cifs",	  "smb",    "beegfs",	"panfs", "9p",
					      "afs",	  "gfs2",   "virtiofs", "ocfs2", "pvfs2",
					      "orangefs", "cvfs",   "fuse" };

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (strncmp(type, starts[i], strlen(starts[i])) == 0)
			return strcmp(type, "fuseblk") != 0;
	return false;
}

static uint64_t part_device_key(const struct merge_input *part, uint64_t device)
{
	return mix64(device) + part->first_channel_host;
}

static uint64_t part_device(const struct merge_input *part, uint64_t device)
{
	return part_major(part, device >> 32) << 32 | (uint32_t)device;
}

bool sharing_add_part(struct sharing *sharing, const struct merge_input *part)
{
	json_object *list = json_get(part->header, "file_systems");

	for (size_t i = 0; i < json_length(list); i++) {
		json_object *entry = json_object_array_get_idx(list, i);
		uint64_t device = json_object_get_uint64(json_get(entry, "major")) << 32 |
				  (uint32_t)json_object_get_uint64(json_get(entry, "minor"));

		if (type_is_network(json_get_text(entry, "type") ?: "") &&
		    !map_put(&sharing->networks, part_device_key(part, device)))
			return false;
	}
	return true;
}

static bool file_is_shared(const struct sharing *sharing, const struct merge_job *job,
			   const struct merge_input *part, const struct trace_file *file)
{
	if (!*file->path)
		return false;
	for (size_t i = 0; i < job->shared_count; i++)
		if (text_path_under(file->path, job->shared[i]))
			return true;
	return map_find(&sharing->networks, part_device_key(part, file->device));
}

static uint64_t path_key(uint64_t key, const char *path)
{
	for (; *path; path++)
		key = mix64(key + (unsigned char)*path);
	return key;
}

/* A path that one input has for two files, as when it is written anew, is two files. */
static bool sharing_claim(struct sharing *sharing, const struct merge_input *part, uint64_t *known,
			  uint32_t *id)
{
	uint64_t claimant = (uint64_t)part->first_channel_host << 32;

	if (*known && !map_find(&sharing->claims, claimant | *known)) {
		if (!map_put(&sharing->repeated, *known))
			return false;
		*id = *known;
	} else {
		*id = ++sharing->last_file;
	}
	return map_put(&sharing->claims, claimant | *id);
}

bool sharing_place_file(struct sharing *sharing, const struct merge_job *job,
			const struct merge_input *part, struct trace_file *file, uint32_t *id)
{
	bool shared = file_is_shared(sharing, job, part, file);
	uint64_t *known;

	file->device = part_device(part, file->device);
	if (!shared)
		file->inode += (uint64_t)part->first_host << HOST_SHIFT;
	if (!shared && !part->shares_machine) {
		*id = *id ?: ++sharing->last_file;
		return true;
	}
	known = map_put(
		&sharing->ids,
		path_key(shared ? 0 : mix64(mix64(file->device) + file->inode), file->path));
	if (!known || (!*id && !sharing_claim(sharing, part, known, id)))
		return false;
	*known = *id;
	return true;
}

bool sharing_place_drive(struct sharing *sharing, const struct merge_input *part,
			 struct trace_drive *drive, uint32_t *id)
{
	uint64_t *known = NULL;

	drive->device = part_device(part, drive->device);
	if (part->shares_machine) {
		known = map_put(&sharing->ids, path_key(~drive->device, drive->name));
		if (!known)
			return false;
		*id = *id ?: *known;
	}
	*id = *id ?: ++sharing->last_drive;
	if (known)
		*known = *id;
	return true;
}

void sharing_free(struct sharing *sharing)
{
	map_free(&sharing->ids);
	map_free(&sharing->claims);
	map_free(&sharing->networks);
	map_free(&sharing->repeated);
}
