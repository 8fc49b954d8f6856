/* Claims, empties and removes the folder of the tests' files. */
#include "site.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/units.h"

static void site_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	*file = (struct workload_file){ .existed = index < ((const struct site *)workload)->kept };
}

static struct store_name site_name(uint32_t host)
{
	struct store_name name;

	snprintf(name.text, sizeof(name.text), "qualify-%u", host);
	return name;
}

/* How many of the first hosts have their files in this store. */
static uint32_t site_sharers(const struct site *site, uint32_t hosts)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < hosts; i++)
		count += !faccessat(site->dataset.store.fd, site_name(i).text, F_OK,
				    AT_SYMLINK_NOFOLLOW);
	return count;
}

int site_open(struct site *site, const char *folder, uint32_t host, uint32_t files,
	      struct error *err)
{
	static const struct workload_source source = { .file = site_file };
	struct dataset *dataset = &site->dataset;
	int rc;

	site->workload = (struct workload){ .source = &source, .files = files };
	dataset->workload = &site->workload;
	dataset->target = folder;
	dataset->name = site_name(host);
	site->target_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (site->target_fd < 0)
		return fail(err, errno, "cannot open target %s: %m", folder);
	rc = store_open(&dataset->store, site->target_fd, folder, true, err);
	/* The first host to reach a shared store holds its lock for all. */
	if (rc && !(rc == -EBUSY && site_sharers(site, host))) {
		store_close(&dataset->store);
		return rc;
	}
	/* A run that was killed left its files. */
	rc = store_remove_set(&dataset->store, dataset->name.text, &(struct cleaning){ 0 }, err);
	if (!rc)
		rc = dataset_complete(dataset, NULL, &(uint64_t){ 0 }, err);
	if (rc)
		return rc;
	site->folder_fd = store_open_folder(dataset->fd, store_folder_name(0).text);
	return site->folder_fd < 0 ? dataset_fail(dataset, 0, -errno, err) : 0;
}

int site_check_room(const struct site *site, uint32_t hosts, uint64_t host_bytes, struct error *err)
{
	double needed_bytes = (double)host_bytes * site_sharers(site, hosts), free_bytes;
	struct statvfs fs;

	/* A total of 0 is a file system that does not tell. */
	if (fstatvfs(site->target_fd, &fs) < 0 || !fs.f_blocks)
		return 0;
	free_bytes = (double)fs.f_bavail * (double)fs.f_frsize;
	if (needed_bytes <= free_bytes)
		return 0;
	return fail(err, ENOSPC,
		    "not enough space on target %s: the tests need %s and %s is free; give a "
		    "smaller --size",
		    site->dataset.target, units_size(needed_bytes).text,
		    units_size(free_bytes).text);
}

int site_reset(struct site *site, uint32_t kept, bool drop, struct error *err)
{
	int64_t stuck;

	site->kept = kept;
	stuck = dataset_evict(&site->dataset, drop, err);
	/* A file system frees and trims blocks at its next commit, which must not be timed. */
	if (!kept)
		syncfs(site->folder_fd);
	return stuck < 0 ? (int)stuck : 0;
}

void site_clear(struct site *site, struct warnings *warnings)
{
	struct dataset *dataset = &site->dataset;
	struct error err;

	if (dataset->store.fd >= 0 &&
	    store_remove_set(&dataset->store, dataset->name.text, &(struct cleaning){ 0 }, &err))
		warnings_add(warnings, "%s; try traintrace clean", err.message);
}

void site_close(struct site *site)
{
	if (site->dataset.store.fd >= 0)
		store_remove_empty(&site->dataset.store, site->target_fd);
	dataset_close(&site->dataset);
	cleanup_fd(&site->folder_fd);
	cleanup_fd(&site->target_fd);
}
