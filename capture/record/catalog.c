/* Turns the kernel side's definitions into the trace's. */
#include "catalog.h"

#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"

/* Stands for the start of a path that was too long to keep. */
#define CUT_PATH_MARK "..."

/* The key's id, which is the next one if it is new. NO_ID when memory ran out. */
static uint32_t catalog_assign(struct map *ids, uint64_t key)
{
	uint64_t *id = map_put(ids, key);

	if (id && !*id)
		*id = ids->count;
	return id ? *id : NO_ID;
}

/* Builds the path backwards from the end of the buffer, and returns its start. */
static const char *path_join(const struct file_definition *definition, char path[TRACE_MAX_PATH])
{
	const size_t mark_bytes = strlen(CUT_PATH_MARK);
	char *start = path + TRACE_MAX_PATH - 1;
	bool whole = definition->rooted;

	*start = '\0';
	for (size_t at = 0, length; at < definition->names_bytes; at += length + 1) {
		length = strnlen(definition->names + at, definition->names_bytes - at);
		if (length + 1 + mark_bytes > (size_t)(start - path)) {
			whole = false;
			break;
		}
		start -= length + 1;
		start[0] = '/';
		memcpy(start + 1, definition->names + at, length);
	}
	if (!whole)
		return memcpy(start - mark_bytes, CUT_PATH_MARK, mark_bytes);
	return *start ? start : "/";
}

/*
 * A file gets a new key when overlayfs copies it up, and when a FUSE daemon has forgotten it. There
 * it is known again by its path and size. Returns 0 where that says nothing.
 */
static uint64_t file_likeness(const struct file_definition *definition)
{
	uint64_t likeness = mix64(definition->size_bytes);

	if (!definition->size_bytes || !(definition->overlaid || definition->by_daemon))
		return 0;
	for (uint32_t i = 0; i < definition->names_bytes; i++)
		likeness = mix64(likeness + (uint8_t)definition->names[i]);
	return likeness ^ mix64(definition->seen_device);
}

/* NO_ID when memory ran out. */
static uint32_t catalog_file_id(struct catalog *catalog, const struct file_definition *definition)
{
	uint64_t likeness = file_likeness(definition);
	uint64_t *alike = likeness ? map_put(&catalog->files_alike, likeness) : NULL;
	uint64_t *id = map_put(&catalog->file_ids, definition->key);

	if (!id || (likeness && !alike))
		return NO_ID;
	if (!*id)
		*id = alike && *alike ? *alike : ++catalog->file_count;
	if (alike)
		*alike = *id;
	return *id;
}

static int catalog_define_file(struct catalog *catalog, const struct file_definition *definition,
			       struct error *err)
{
	char path[TRACE_MAX_PATH];
	struct trace_file file = {
		.id = catalog_file_id(catalog, definition),
		.type = S_ISDIR(definition->mode) ? FILE_FOLDER : FILE_REGULAR,
		.in_memory = definition->in_memory,
		.device = device_from_kernel(definition->device),
		.inode = definition->inode,
		.size_bytes = min(definition->size_bytes, TRACE_MAX_BYTES),
		.path = path_join(definition, path),
	};
	int rc;

	if (!file.id)
		return fail_memory(err);
	if (S_ISBLK(definition->mode)) {
		file.type = FILE_DEVICE;
		file.in_memory = false; /* only its node is */
	}
	rc = file_systems_place(&catalog->file_systems, &catalog->drives, definition, &file, err);
	return rc ? rc : trace_writer_file(catalog->writer, &file, err);
}

static bool catalog_add_process(struct catalog *catalog, const struct thread_definition *definition,
				uint32_t id)
{
	const uint32_t pids[PID_VIEWS] = {
		[PID_OF_HOST] = definition->host_pid, [PID_OF_TRACER] = definition->pid
	};

	for (enum pid_view view = 0; view < PID_VIEWS; view++) {
		uint64_t *known = map_put(&catalog->process_ids[view], pids[view]);

		if (!known)
			return false;
		*known = id;
	}
	return true;
}

static int catalog_write_thread(struct catalog *catalog, const struct thread_definition *definition,
				struct error *err)
{
	uint32_t parent = catalog_id(&catalog->thread_ids, definition->parent);
	uint32_t id = catalog_assign(&catalog->thread_ids, definition->key);
	char name[THREAD_NAME_BYTES + 1] = "";
	struct catalog_thread *known;

	if (!id || !vector_cover(&catalog->threads, (size_t)id + 1))
		return fail_memory(err);
	known = &catalog->threads.items[id];
	if (!known->process) {
		known->process = catalog_id(&catalog->thread_ids, definition->process);
		known->parent = parent;
		if (known->process == id && !catalog_add_process(catalog, definition, id))
			return fail_memory(err);
	}
	memcpy(name, definition->name, THREAD_NAME_BYTES);
	return trace_writer_thread(catalog->writer,
				   &(struct trace_thread){ .id = id,
							   .process = known->process,
							   .parent = known->parent,
							   .pid = definition->pid,
							   .tid = definition->tid,
							   .name = name },
				   err);
}

/* A process's first thread needs the lower id, even if its own definition has yet to come. */
static int catalog_define_thread(struct catalog *catalog,
				 const struct thread_definition *definition, struct error *err)
{
	int rc = 0;

	if (definition->process != definition->key &&
	    !catalog_id(&catalog->thread_ids, definition->process)) {
		struct thread_definition first = *definition;

		first.key = first.process;
		first.tid = first.pid;
		first.parent = 0;
		rc = catalog_write_thread(catalog, &first, err);
	}
	return rc ? rc : catalog_write_thread(catalog, definition, err);
}

int catalog_define(void *context, const void *definition, size_t bytes, struct error *err)
{
	(void)bytes;
	if (*(const uint32_t *)definition == DEFINITION_THREAD)
		return catalog_define_thread(context, definition, err);
	return catalog_define_file(context, definition, err);
}

void catalog_free(struct catalog *catalog)
{
	map_free(&catalog->thread_ids);
	map_free(&catalog->file_ids);
	map_free(&catalog->files_alike);
	for (enum pid_view view = 0; view < PID_VIEWS; view++)
		map_free(&catalog->process_ids[view]);
	drive_list_free(&catalog->drives);
	file_systems_free(&catalog->file_systems);
	vector_free(&catalog->threads);
}
