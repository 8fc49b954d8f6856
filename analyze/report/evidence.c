/* Hands out what the census learnt of files, drives and threads. */
#include "analyze/evidence.h"

#include "../steps/handoff/loader.h"
#include "base/arith.h"
#include "report.h"

uint32_t evidence_last_file(const struct analysis *analysis)
{
	return analysis->census.files.count - 1;
}

struct file_evidence evidence_of_file(const struct analysis *analysis, uint32_t id)
{
	const struct file_facts *file = &analysis->census.files.items[id];
	uint64_t extent_bytes = max(file->extent_bytes, file->written_extent_bytes);
	const char *path = file->path ?: "";

	return (struct file_evidence){
		.path = path,
		.inode = file->inode,
		.size_bytes = max(file->size_bytes, extent_bytes),
		.extent_bytes = extent_bytes,
		.read_bytes = file->read_bytes,
		.written_bytes = file->written_bytes,
		.writes = file->writes,
		.traits = path_traits_pack(&file->path_traits, path) |
			  (file->declared_role ? 0 : TRAIT_ROLE_FOUND),
		.family = file->path_traits.family,
		.role = file->role,
		.type = file->type,
		.from_drive = file->drive && analysis->census.drives.items[file->drive].requests,
		.kept = file->kept,
		.beside_data = file->beside_data,
	};
}

bool evidence_keeps_drive(const struct analysis *analysis, uint32_t id)
{
	return id < analysis->census.drives.count && analysis->census.drives.items[id].kept;
}

bool evidence_of_interpreter(const struct analysis *analysis, uint32_t thread)
{
	return thread < analysis->census.threads.count &&
	       analysis->census.threads.items[thread].python;
}

int evidence_of_pipes(const struct analysis *analysis, struct map *uses, struct error *err)
{
	struct loader_workers workers = { 0 };
	int rc = loader_workers_find(&workers, &analysis->census, err);

	for (size_t i = 0; i < 2 * workers.list.count && !rc; i++) {
		const struct loader_worker *worker = &workers.list.items[i / 2];
		uint64_t *use = map_put(uses, i % 2 ? worker->reply_pipe : worker->order_pipe);

		if (use)
			*use = i % 2 ? PIPE_REPLIES : PIPE_ORDERS;
		else
			rc = fail_memory(err);
	}
	vector_free(&workers.list);
	return rc;
}

void evidence_declare_libraries(const struct analysis *analysis, json_object *workload)
{
	json_set_bool(workload, "framework", analysis->census.libraries & LIBRARY_FRAMEWORK);
	json_set_bool(workload, "driver", analysis->census.libraries & LIBRARY_DRIVER);
}

void evidence_write_network(const struct analysis *analysis, json_object *object)
{
	if (analysis->network.bytes)
		json_set_bool(object, "network_data", analysis->network.brings_most);
}
