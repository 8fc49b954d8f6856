/* Notes each file system when the job first uses it. */
#include "file_systems.h"

#include <bpf/btf.h>
#include <limits.h>
#include <string.h>

#include "base/arith.h"

/* Each new one writes the whole note again. */
#define NOTED_MOST 128

static void file_system_describe(const struct file_definition *definition,
				 const struct trace_file *file, json_object *entry)
{
	size_t length = strlen(file->path);
	AUTO_FREE char *point =
		strndup(file->path, length - min(length, (size_t)definition->below_mount_bytes));

	json_set_count(entry, "major", file->device >> 32);
	json_set_count(entry, "minor", (uint32_t)file->device);
	json_set_text(entry, "type", definition->file_system);
	json_set_text(entry, "mount_point", point && !*point ? "/" : point);
	json_set_bool(entry, "in_memory", file->in_memory);
	json_set_bool(entry, "block_layer", file->drive);
}

static int file_systems_note(struct file_systems *systems, struct trace_writer *writer,
			     const struct file_definition *definition,
			     const struct trace_file *file, struct error *err)
{
	json_object *list, *entry;

	if (!systems->note) {
		systems->note = json_object_new_object();
		json_set_list(systems->note, "file_systems");
	}
	list = json_get(systems->note, "file_systems");
	if (json_length(list) == NOTED_MOST)
		return 0;
	entry = json_set_object(list, NULL);
	if (!entry)
		return fail_memory(err);
	file_system_describe(definition, file, entry);
	if (!file->drive && !file->in_memory)
		warnings_add(&systems->warnings,
			     "the %s file system at %s is on no block device that can be traced, "
			     "so the trace has its file calls and no block requests",
			     definition->file_system, json_get_text(entry, "mount_point"));
	return trace_writer_note(writer, systems->note, err);
}

int file_systems_place(struct file_systems *systems, struct drive_list *drives,
		       const struct file_definition *definition, struct trace_file *file,
		       struct error *err)
{
	bool raw = file->type == FILE_DEVICE;
	uint32_t device = raw ? definition->special_device : definition->device;
	/* An overlay and what is under it have one device, and are noted apart. */
	uint64_t key = (uint64_t)device << 2 | raw << 1 | definition->overlaid;
	uint64_t *known = map_find(&systems->drives, key);
	int rc = 0;

	file->drive = known ? *known : NO_ID;
	/* An overlay's folders are on no one layer. */
	if (known || (definition->overlaid && file->type == FILE_FOLDER))
		return 0;
	/* A daemon's requests are not the job's. */
	if (raw || !definition->by_daemon)
		rc = drive_list_under(drives, device,
				      !raw && *definition->btrfs_member ? definition->btrfs_member
									: NULL,
				      &file->drive, err);
	known = map_put(&systems->drives, key);
	if (!known)
		return fail_memory(err);
	*known = file->drive;
	return rc || raw ? rc : file_systems_note(systems, drives->writer, definition, file, err);
}

void file_systems_free(struct file_systems *systems)
{
	map_free(&systems->drives);
	json_object_put(take_pointer(&systems->note));
}

/* -1 where there is no such member. */
static int member_offset(const struct btf *btf, const char *type_name, const char *name)
{
	int id = btf__find_by_name_kind(btf, type_name, BTF_KIND_STRUCT);
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (uint32_t i = 0; type && i < btf_vlen(type); i++)
		if (!strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off), name))
			return (int)(btf_member_bit_offset(type, i) / CHAR_BIT);
	return -1;
}

/* libbpf would find a module's types too, but only with CAP_SYS_ADMIN. */
void file_systems_find_btrfs(struct btrfs_layout *layout, struct btf *kernel)
{
	struct btf *module = access("/sys/kernel/btf/btrfs", R_OK) == 0
				     ? btf__load_module_btf("btrfs", kernel)
				     : NULL;
	const struct btf *btf = module ?: kernel;
	int inode = member_offset(btf, "btrfs_inode", "vfs_inode");
	int root = member_offset(btf, "btrfs_inode", "root");
	int device = member_offset(btf, "btrfs_root", "anon_dev");

	if (inode >= 0 && root >= 0 && device >= 0)
		*layout = (struct btrfs_layout){ root - inode, device };
	btf__free(module);
}
