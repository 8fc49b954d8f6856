/* Words a data set's failures, and closes it. */
#include "dataset.h"

int dataset_fail(const struct dataset *dataset, uint32_t index, int rc, struct error *err)
{
	struct workload_file file;
	char path[512];

	workload_file(dataset->workload, index, &file);
	snprintf(path, sizeof(path), "%s/" STORE_NAME "/%s/%s", dataset->target, dataset->name.text,
		 store_file_path(file.folder, index).text);
	if (rc == -EINTR)
		return fail(err, EINTR,
			    "stopped while preparing the data set; the next run resumes it");
	if (rc == -EEXIST || rc == -ELOOP || rc == -ENOTDIR)
		return fail(err, EEXIST,
			    "%s or its folder is not what traintrace made there; move it away",
			    path);
	return fail(err, -rc,
		    "cannot prepare %s: %m; pick a target that is writable and has free space",
		    path);
}

void dataset_close(struct dataset *dataset)
{
	cleanup_fd(&dataset->fd);
	store_close(&dataset->store);
	shared_files_free(&dataset->shared_files);
	free(dataset->noise);
	free(dataset->needed);
	*dataset = DATASET_CLOSED;
}
