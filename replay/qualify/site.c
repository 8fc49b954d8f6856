/* Claims, empties and removes the folder of the tests' files. */
#include "site.h"

#include <fcntl.h>

#include "../store/free_space.h"
#include "base/units.h"

static void site_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	*file = (struct workload_file){ .existed = index < ((const struct site *)workload)->kept };
}

int site_open(struct site *site, struct team *team, const char *folder, uint32_t files,
	      struct error *err)
{
	static const struct workload_source source = { .file = site_file };
	struct dataset *dataset = &site->dataset;
	int rc;

	site->workload = (struct workload){ .source = &source, .files = files };
	dataset->workload = &site->workload;
	dataset->name = (struct store_name){ "qualify" };
	site->target_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (site->target_fd < 0)
		return fail(err, errno, "cannot open target %s: %m", folder);
	rc = home_open(&site->home, team, site->target_fd, folder, false, err);
	dataset->target = site->home.path;
	rc = rc ?: store_open(&dataset->store, site->home.fd, dataset->target, true, err);
	if (rc) {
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

int site_check_room(const struct site *site, struct team *team, uint64_t host_bytes,
		    struct error *err)
{
	struct alike sharers;
	struct free_space room;
	int rc = team_find_alike(team, site->home.storage_host, (double)host_bytes, &sharers, err)
			 ?: free_space_measure(&room,
					       &(struct free_space_request){ site->target_fd,
									     site->dataset.target },
					       err);

	if (rc || allowance_covers(room.bytes, sharers.amount))
		return rc;
	return fail(
		err, ENOSPC,
		"not enough space on target %s: the tests need %s and %s is free, of which %s is "
		"left as a reserve; give a smaller --size",
		site->dataset.target, units_size(sharers.amount).text,
		units_size(room.bytes.free).text, units_size(room.bytes.reserve).text);
}

int site_reset(struct site *site, uint32_t kept, bool drop, struct error *err)
{
	int64_t stuck;

	site->kept = kept;
	stuck = dataset_evict(&site->dataset, drop, err);
	site->evicted = drop && !stuck;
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
		store_remove_empty(&site->dataset.store, site->home.fd);
	dataset_close(&site->dataset);
	cleanup_fd(&site->folder_fd);
	home_close(&site->home);
	cleanup_fd(&site->target_fd);
}
