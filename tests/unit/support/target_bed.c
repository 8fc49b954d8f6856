/* A workload of files alone, and the calls that put it on a target. */
#include "target_bed.h"

#include <limits.h>
#include <sys/stat.h>

#include "../../../replay/engine/engines.h"
#include "../../../replay/store/store.h"
#include "base/units.h"
#include "check.h"

static void bed_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	const struct bed *bed = (const struct bed *)workload;

	*file = bed->files[index % bed->kinds];
}

const char *bed_folder(const char *name)
{
	const char *path = check_path(name);

	REQUIRE(!mkdir(path, 0755) || errno == EEXIST);
	return path;
}

void bed_open(struct bed *bed, const char *target, const struct workload_file *files,
	      uint32_t kinds, uint32_t count)
{
	static const struct workload_source source = { .file = bed_file };

	*bed = (struct bed){
		.workload = { .source = &source, .files = count, .largest_op_bytes = GIB },
		.files = files,
		.kinds = kinds,
	};
	CHECK_OK(target_open(&bed->target, target, &bed->err), &bed->err);
}

int bed_prepare(struct bed *bed)
{
	return target_prepare(bed->target, &bed->workload, NULL, &bed->preparation, &bed->err);
}

void bed_start(struct bed *bed)
{
	struct engine_setup setup = {
		.workload = &bed->workload,
		.lanes = BED_REQUESTS,
		.requests = BED_REQUESTS,
		.engine = bed->engine_name,
		.direct = bed->direct,
		.shared = &bed->shared,
	};

	CHECK_OK(bed_prepare(bed), &bed->err);
	CHECK_OK(target_engine(bed->target, &setup, &bed->engine, &bed->err), &bed->err);
}

void bed_each_engine(const char *target, const struct workload_file *files, uint32_t kinds,
		     uint32_t count, void (*test)(struct bed *bed))
{
	for (size_t i = 0; engine_drive_name(i); i++) {
		BED bed = { 0 };

		bed_open(&bed, target, files, kinds, count);
		bed.engine_name = engine_drive_name(i);
		bed_start(&bed);
		CHECK_CONTAINS(bed.engine->calls->name, bed.engine_name);
		bed_evict(&bed);
		test(&bed);
	}
}

void bed_evict(struct bed *bed)
{
	bed->engine->calls->rest(bed->engine);
	shared_fds_free(&bed->shared);
	CHECK_OK(target_evict(bed->target, &bed->err), &bed->err);
}

void bed_restart(struct bed *bed)
{
	bed->engine->calls->close(bed->engine);
	bed->engine = NULL;
	bed_start(bed);
}

void bed_run_all(struct bed *bed, struct request *requests, uint32_t count)
{
	const struct engine_calls *calls = bed->engine->calls;
	struct request *done[4];

	for (uint32_t i = 0; i < count; i++) {
		requests[i].slot = i;
		CHECK_OK(calls->queue(bed->engine, &requests[i], &bed->err), &bed->err);
	}
	while (count) {
		int reaped = calls->wait(bed->engine, INT64_MAX, done, 4, &bed->err);

		CHECK_OK(reaped, &bed->err);
		count -= reaped;
	}
}

int64_t bed_run(struct bed *bed, uint32_t lane, struct op op)
{
	struct request request = { .op = op, .lane = lane };

	bed_run_all(bed, &request, 1);
	CU_ASSERT(request.issued_ns <= request.done_ns);
	return request.result;
}

const char *bed_path(const struct bed *bed, uint32_t index)
{
	static char paths[2][PATH_MAX];
	static unsigned next;
	char *path = paths[next++ % 2];

	snprintf(path, PATH_MAX, "%s/%s", bed->preparation.folder,
		 store_file_path(bed->files[index % bed->kinds].folder, index).text);
	return path;
}

int64_t bed_size(const struct bed *bed, uint32_t index)
{
	struct stat st;

	return lstat(bed_path(bed, index), &st) < 0 ? -1 : st.st_size;
}

void bed_close(struct bed *bed)
{
	if (bed->engine)
		bed->engine->calls->close(bed->engine);
	bed->engine = NULL;
	shared_fds_free(&bed->shared);
	target_close(take_pointer(&bed->target));
}
