/* Prepares a data set: keeps what is there, shares what others have, and has the rest written. */
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "ballast.h"
#include "base/arith.h"
#include "dataset.h"

/* Names the data set, and counts it. */
static void dataset_measure(struct dataset *dataset, struct preparation *preparation)
{
	uint64_t hash = dataset->workload->files;

	for (uint32_t i = 0; i < dataset->workload->files; i++) {
		struct workload_file file;
		uint64_t traits;

		workload_file(dataset->workload, i, &file);
		traits = (file.type == FILE_FOLDER) << 2 | file.existed << 1 | file.written;
		hash = mix64(mix64(hash + file.size_bytes) + ((uint64_t)file.folder << 3 | traits));
		if (file.existed && file.type != FILE_FOLDER && dataset_keeps(dataset, i)) {
			preparation->files++;
			preparation->bytes += min(file.size_bytes, UINT64_MAX - preparation->bytes);
		}
	}
	snprintf(dataset->name.text, sizeof(dataset->name.text), "%016" PRIx64, hash);
}

static int dataset_write_manifest(const struct dataset *dataset)
{
	AUTO_FD int fd =
		openat(dataset->fd, STORE_MANIFEST, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	int rc;

	if (!out)
		return -errno;
	take_fd(&fd);
	fputs(MANIFEST_TEXT, out);
	for (uint32_t i = 0; i < dataset->workload->files; i++) {
		struct workload_file file;
		struct manifest_entry entry;

		workload_file(dataset->workload, i, &file);
		entry.folder = htole32(file.folder);
		entry.is_folder = htole32(file.type == FILE_FOLDER);
		fwrite(&entry, sizeof(entry), 1, out);
	}
	rc = fflush(out) || ferror(out) || fsync(fileno(out)) ? error_negative(errno) : 0;
	return fclose(out) && !rc ? -errno : rc;
}

static bool dataset_is_guest(const struct dataset *dataset)
{
	return dataset->common && team_host(dataset->team);
}

/*
 * It is private, as it shows the sizes of the job's files. Another host may have made it. Trying to
 * also makes NFS forget that it was missing.
 */
static bool dataset_make_folder(const struct dataset *dataset, int parent_fd, const char *name)
{
	return !mkdirat(parent_fd, name, 0700) || (dataset->common && errno == EEXIST);
}

/* No file of a data set is made before its manifest is whole, so clean knows of them all. */
static int dataset_claim(struct dataset *dataset, struct error *err)
{
	off_t whole_bytes = sizeof(MANIFEST_TEXT) - 1 +
			    (off_t)dataset->workload->files * sizeof(struct manifest_entry);
	struct stat st;
	int rc = 0;

	if (dataset->fd < 0 && dataset_make_folder(dataset, dataset->store.fd, dataset->name.text))
		dataset->fd = store_open_folder(dataset->store.fd, dataset->name.text);
	if (dataset->fd < 0)
		rc = -errno;
	else if (dataset_is_guest(dataset) ||
		 (!fstatat(dataset->fd, STORE_MANIFEST, &st, AT_SYMLINK_NOFOLLOW) &&
		  st.st_size == whole_bytes))
		return 0;
	if (!rc) {
		unlinkat(dataset->fd, STORE_MANIFEST, 0);
		rc = dataset_write_manifest(dataset);
	}
	if (!rc)
		return 0;
	unlinkat(dataset->fd, STORE_MANIFEST, 0);
	unlinkat(dataset->store.fd, dataset->name.text, AT_REMOVEDIR);
	return fail(err, -rc,
		    "cannot make %s/" STORE_NAME
		    "/%s: %m; pick a target that is writable and has free space",
		    dataset->target, dataset->name.text);
}

/* Makes all that takes no room. Where hard links are refused, those files need room after all. */
static int dataset_begin(struct dataset *dataset, struct need *need, struct error *err)
{
	struct alike refused;
	int rc = team_agree(dataset->team, dataset_check_room(dataset, need, err), err);

	if (!rc && !dataset_is_guest(dataset))
		rc = dataset_claim(dataset, err);
	rc = team_agree(dataset->team, rc, err);
	if (!rc && dataset_is_guest(dataset))
		rc = dataset_claim(dataset, err);
	rc = team_agree(dataset->team, rc, err)
		     ?: team_find_alike(dataset->team, 0,
					need->links ? (double)dataset_borrow(dataset) : 0, &refused,
					err);
	shared_files_free(&dataset->shared_files);
	if (!rc && refused.amount)
		rc = team_agree(dataset->team, dataset_check_room(dataset, need, err), err);
	return rc;
}

int dataset_complete(struct dataset *dataset, const struct progress *progress,
		     uint64_t *written_bytes, struct error *err)
{
	struct need need;
	int rc;

	dataset->fd = store_open_folder(dataset->store.fd, dataset->name.text);
	rc = dataset_begin(dataset, &need, err);
	if (!rc && dataset->storage_host == team_host(dataset->team))
		rc = ballast_shrink(dataset, need.displaced_bytes, err);
	rc = team_agree(dataset->team, rc, err);
	if (rc)
		return rc;
	rc = dataset_write(dataset, (uint64_t)fmin(need.bytes, 0x1p63), progress, written_bytes,
			   err);
	if (dataset->common)
		rc = team_agree(dataset->team, rc, err);
	/*
	 * A data set that filled the target is of no use, and must not keep it full. One that the
	 * drive failed to take looks whole, and the kernel would not tell of the failure again.
	 */
	if ((rc == -ENOSPC || rc == -EDQUOT || rc == -EFBIG || rc == -EIO) &&
	    !dataset_is_guest(dataset))
		store_remove_set(&dataset->store, dataset->name.text, &(struct cleaning){ 0 },
				 &(struct error){ 0 });
	return rc;
}

/* Finds its name, and what it has to do with the rest of the store. */
static int dataset_place(struct dataset *dataset, struct preparation *preparation,
			 struct error *err)
{
	dataset_measure(dataset, preparation);
	preparation->made =
		faccessat(dataset->store.fd, dataset->name.text, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
	dataset->displaces = true;
	return shared_files_find(&dataset->shared_files, &dataset->store, dataset->name.text)
		       ? 0
		       : fail_memory(err);
}

int dataset_plan(struct dataset *dataset, int target_fd, struct write_plan *plan, struct error *err)
{
	struct preparation whole = { 0 };
	struct need need;
	int rc = store_open(&dataset->store, target_fd, dataset->target, false, err);

	rc = rc && rc != -ENOENT ? rc : dataset_place(dataset, &whole, err);
	if (rc)
		return rc;
	dataset->fd = store_open_folder(dataset->store.fd, dataset->name.text);
	rc = dataset_check_room(dataset, &need, err);
	if (rc && rc != -ENOSPC)
		return rc;
	*plan = (struct write_plan){
		(double)whole.files,
		(double)whole.bytes,
		need.bytes,
		fmax(ballast_missing_bytes(target_fd, dataset->fill_pct) - need.room_bytes, 0),
		need.usable_bytes,
		!rc,
	};
	if (rc)
		plan->refusal = *err;
	return 0;
}

int dataset_prepare(struct dataset *dataset, int target_fd, const struct progress *progress,
		    struct preparation *preparation, struct error *err)
{
	bool guest = dataset_is_guest(dataset);
	int rc = guest ? 0 : store_open(&dataset->store, target_fd, dataset->target, true, err);

	if (rc)
		return rc;
	rc = team_agree(dataset->team, 0, err);
	if (!rc && guest) {
		rc = store_open(&dataset->store, target_fd, dataset->target, true, err);
		rc = rc == -EBUSY ? 0 : rc;
	}
	rc = rc ?: dataset_place(dataset, preparation, err);
	rc = rc ?: dataset_complete(dataset, progress, &preparation->written_bytes, err);
	if (rc && !guest)
		store_remove_empty(&dataset->store, target_fd);
	return rc;
}
