/* Turns each kind of operation into calls. */
#include "calls.h"

#include <dirent.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "faults.h"
#include "files.h"
#include "transfer.h"

/* As the C library reads a folder. */
#define LIST_BYTES 32768

static void real_succeed(struct real_engine *real, struct io_task *task)
{
	real_finish(real, task, 0);
}

/* A file that the job made or removed may be missing: not all of the job is replayed. */
static void real_finish_by_name(struct real_engine *real, struct io_task *task, int64_t result)
{
	real_finish(real, task,
		    result == -ENOENT && !task_size_is_fixed(task) ? 0 : min(result, 0));
}

/* Programs go on without these calls where the file system or the drive lacks them. */
static void real_finish_optional(struct real_engine *real, struct io_task *task, int64_t result)
{
	real_finish(real, task, result == -EOPNOTSUPP ? 0 : result);
}

static int64_t task_stat_open(struct io_task *task)
{
	return real_errno(fstat(task->fd, &(struct stat){ 0 }));
}

static void real_stat_path(struct real_engine *real, struct io_task *task)
{
	int64_t result;

	task->fd = real_open_cached(real, task, O_PATH);
	if (task->fd < 0) {
		real_send(real, task, task_file_bytes, real_finish_by_name);
		return;
	}
	result = task_stat_open(task);
	close(task->fd);
	real_finish(real, task, result);
}

static void real_stat_open(struct real_engine *real, struct io_task *task)
{
	if (real->folder.mount->local)
		real_finish(real, task, task_stat_open(task));
	else
		real_send(real, task, task_stat_open, real_finish);
}

static int64_t task_unlink(struct io_task *task)
{
	AUTO_FD int folder_fd = task_open_folder(task);

	if (folder_fd < 0)
		return -errno;
	return real_errno(unlinkat(folder_fd, store_file_name(task->request->op.file).text, 0));
}

/*
 * The file keeps its name, by which later operations and `clean` find it. As the kernel writes
 * nothing for such a rename, the folder is touched, which gives its next sync the same work.
 */
static int64_t task_rename(struct io_task *task)
{
	struct store_name name = store_file_name(task->request->op.file);
	AUTO_FD int folder_fd = task_open_folder(task);

	if (folder_fd < 0 || renameat(folder_fd, name.text, folder_fd, name.text))
		return -errno;
	return real_errno(utimensat(folder_fd, ".", NULL, 0));
}

/*
 * File systems do more for a rename over another file: ext4 and btrfs start to write the new one
 * out. So it takes the other's place, and then its own name again.
 */
static int64_t task_replace(struct io_task *task)
{
	const struct op *op = &task->request->op;
	struct store_name name = store_file_name(op->file), other = store_file_name(op->offset);
	AUTO_FD int folder_fd = task_open_folder(task);

	if (folder_fd < 0 || (mknodat(folder_fd, other.text, S_IFREG | 0644, 0) && errno != EEXIST))
		return task_rename(task);
	return real_errno(renameat(folder_fd, name.text, folder_fd, other.text)
				  ?: renameat(folder_fd, other.text, folder_fd, name.text));
}

static int64_t task_sync(struct io_task *task)
{
	const struct op *op = &task->request->op;

	if (op->kind == EVENT_BLOCK_FLUSH)
		return real_errno(fdatasync(task->fd));
	if (op->flags & SYNC_FILE_SYSTEM)
		return real_errno(syncfs(task->fd));
	if (op->flags & SYNC_RANGE)
		return real_errno(
			sync_file_range(task->fd, op->offset, op->length,
					SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER));
	return real_errno(op->flags & SYNC_DATA_ONLY ? fdatasync(task->fd) : fsync(task->fd));
}

static void real_sync(struct real_engine *real, struct io_task *task)
{
	real_send(real, task, task_sync, real_finish);
}

static int64_t task_advise(struct io_task *task)
{
	static const int advices[ADVICE_MASK + 1] = {
		[ADVICE_NORMAL] = POSIX_FADV_NORMAL,
		[ADVICE_RANDOM] = POSIX_FADV_RANDOM,
		[ADVICE_SEQUENTIAL] = POSIX_FADV_SEQUENTIAL,
		[ADVICE_WILL_NEED] = POSIX_FADV_WILLNEED,
		[ADVICE_DONT_NEED] = POSIX_FADV_DONTNEED,
		[ADVICE_NO_REUSE] = POSIX_FADV_NOREUSE,
	};
	const struct op *op = &task->request->op;

	return -posix_fadvise(task->fd, op->offset, op->length, advices[op->flags & ADVICE_MASK]);
}

static void real_advise(struct real_engine *real, struct io_task *task)
{
	int advice = task->request->op.flags & ADVICE_MASK;

	if (advice == ADVICE_WILL_NEED || advice == ADVICE_DONT_NEED)
		real_send(real, task, task_advise, real_finish);
	else
		real_finish(real, task, task_advise(task));
}

static int64_t task_truncate(struct io_task *task)
{
	return real_errno(ftruncate(task->fd, task->request->op.length));
}

static void real_truncate(struct real_engine *real, struct io_task *task)
{
	real_send(real, task, task_truncate, real_finish);
}

static int64_t task_allocate(struct io_task *task)
{
	const struct op *op = &task->request->op;

	return real_errno(fallocate(task->fd, op->flags, op->offset, op->length));
}

static void real_allocate(struct real_engine *real, struct io_task *task)
{
	real_send(real, task, task_allocate, real_finish_optional);
}

static int64_t task_list(struct io_task *task)
{
	char entries[LIST_BYTES];

	return min(real_errno(getdents64(task->fd, entries, sizeof(entries))), 0);
}

static void real_list(struct real_engine *real, struct io_task *task)
{
	real_send(real, task, task_list, real_finish);
}

static int64_t task_trim(struct io_task *task)
{
	uint64_t range[2] = { task->at, task->end - task->at };

	if (task->real->folder.raw)
		return real_errno(ioctl(task->fd, BLKDISCARD, range));
	return real_errno(fallocate(task->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, range[0],
				    range[1]));
}

static void real_trim(struct real_engine *real, struct io_task *task)
{
	real_send(real, task, task_trim, real_finish_optional);
}

static void real_direct_fault(struct real_engine *real, struct io_task *task)
{
	task->end = task->at + task->request->op.moved_bytes;
	real_transfer(real, task);
}

/* What is done once the lane has the file open. */
static task_step *const calls_on_open_files[] = {
	[EVENT_READ] = real_transfer,
	[EVENT_WRITE] = real_transfer,
	[EVENT_OPEN] = real_succeed,
	[EVENT_STAT] = real_stat_open,
	[EVENT_SYNC] = real_sync,
	[EVENT_ADVISE] = real_advise,
	[EVENT_MAP] = real_map,
	[EVENT_FAULT] = real_direct_fault,
	[EVENT_LIST] = real_list,
	[EVENT_TRUNCATE] = real_truncate,
	[EVENT_ALLOCATE] = real_allocate,
	[EVENT_BLOCK_READ] = real_transfer,
	[EVENT_BLOCK_WRITE] = real_transfer,
	[EVENT_BLOCK_FLUSH] = real_sync,
	[EVENT_BLOCK_TRIM] = real_trim,
};

static void real_start_raw(struct real_engine *real, struct io_task *task)
{
	const struct op *op = &task->request->op;
	struct raw_place place;

	if (!task_is_block(task)) {
		real_finish(real, task, -EOPNOTSUPP);
	} else if (!raw_place(real->folder.raw, op, &place)) {
		real_finish(real, task, 0);
	} else {
		task->fd = place.fd;
		task->direct = true;
		task->at = place.offset;
		task->end = place.offset + place.length;
		calls_on_open_files[op->kind](real, task);
	}
}

static bool real_passes_over(const struct real_engine *real, const struct io_task *task)
{
	const struct op *op = &task->request->op;
	bool folder = task->traits.type == FILE_FOLDER;

	switch (op->kind) {
	case EVENT_MAP:
	case EVENT_ADVISE:
		/* Direct reads would fetch again whatever these read ahead. */
		return real->direct;
	case EVENT_UNLINK:
		return folder;
	case EVENT_LIST:
		return !folder;
	default:
		return task_is_block(task) && op->kind != EVENT_BLOCK_FLUSH && !op->length;
	}
}

static void real_start_in_folder(struct real_engine *real, struct io_task *task)
{
	const struct op *op = &task->request->op;

	if (real_passes_over(real, task))
		real_finish(real, task, 0);
	else if (op->kind == EVENT_CLOSE)
		real_close_file(real, task);
	else if (op->kind == EVENT_UNLINK)
		real_send(real, task, task_unlink, real_finish_by_name);
	else if (op->kind == EVENT_RENAME)
		real_send(real, task, op->replaces ? task_replace : task_rename,
			  real_finish_by_name);
	else if (op->kind == EVENT_STAT && !(op->flags & STAT_OPEN_FILE))
		real_stat_path(real, task);
	else if ((op->kind == EVENT_FAULT && !real->direct) ||
		 (op->kind == EVENT_ADVISE && (op->flags & ADVICE_ON_MAPPING)))
		real_with_mapping(real, task);
	else
		real_with_file(real, task, calls_on_open_files[op->kind]);
}

void real_start(struct real_engine *real, struct io_task *task)
{
	const struct op *op = &task->request->op;
	bool by_name =
		op->kind == EVENT_CLOSE || op->kind == EVENT_UNLINK || op->kind == EVENT_RENAME;
	bool known = op->file < real->workload->files;

	if (known)
		workload_file(real->workload, op->file, &task->traits);
	task->request->issued_ns = clock_now_ns();
	if (!known)
		real_finish(real, task, -EBADF);
	else if (!by_name &&
		 (op->kind >= COUNT_OF(calls_on_open_files) || !calls_on_open_files[op->kind]))
		real_finish(real, task, -EOPNOTSUPP);
	else if (real->folder.raw)
		real_start_raw(real, task);
	else
		real_start_in_folder(real, task);
}
