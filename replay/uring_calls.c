/* Turns each kind of operation into calls, for the io_uring engine. */
#include <dirent.h>

#include "base/arith.h"
#include "uring.h"

static int uring_errno(long rc)
{
	return rc < 0 ? -errno : 0;
}

/* The ring's lengths have 32 bits. For advice and syncs, 0 reaches to the file's end. */
static uint32_t uring_range_bytes(const struct op *op)
{
	return op->length > UINT32_MAX ? 0 : op->length;
}

/* A file that the job made or removed may be missing: not all of the job is replayed. */
static void uring_finish_by_name(struct uring *uring, struct task *task, int result)
{
	bool may_be_missing = !task->traits.existed || task->traits.written;

	uring_finish(uring, task, result == -ENOENT && may_be_missing ? 0 : result);
}

static void uring_stat_path(struct uring *uring, struct task *task)
{
	int fd = uring_open_cached(uring, task, O_PATH);
	struct io_uring_sqe sqe = { 0 };

	if (fd >= 0) {
		int rc = uring_errno(fstat(fd, &(struct stat){ 0 }));

		close(fd);
		uring_finish(uring, task, rc);
		return;
	}
	task->name = store_file_path(task->traits.folder, task->request->op.file);
	io_uring_prep_statx(&sqe, uring->folder.fd, task->name.text, AT_SYMLINK_NOFOLLOW,
			    STATX_BASIC_STATS, &uring->ignored_stat);
	uring_send(uring, task, &sqe, uring_finish_by_name);
}

static void uring_stat_open(struct uring *uring, struct task *task)
{
	struct io_uring_sqe sqe = { 0 };

	if (uring->folder.mount->local) {
		uring_finish(uring, task, uring_errno(fstat(task->file->fd, &(struct stat){ 0 })));
		return;
	}
	io_uring_prep_statx(&sqe, task->file->fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS,
			    &uring->ignored_stat);
	uring_send(uring, task, &sqe, uring_finish_call);
}

static void uring_unlinked(struct uring *uring, struct task *task, int result)
{
	close(task->folder_fd);
	uring_finish_by_name(uring, task, result);
}

/* By way of its folder, because unlinkat would follow a link in the middle of a path. */
static void uring_unlink(struct uring *uring, struct task *task)
{
	struct io_uring_sqe sqe = { 0 };

	task->folder_fd = openat(uring->folder.fd, store_folder_name(task->traits.folder).text,
				 O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (task->folder_fd < 0) {
		uring_finish(uring, task, -errno);
		return;
	}
	task->name = store_file_name(task->request->op.file);
	io_uring_prep_unlinkat(&sqe, task->folder_fd, task->name.text, 0);
	uring_send(uring, task, &sqe, uring_unlinked);
}

static void uring_sync(struct uring *uring, struct task *task)
{
	const struct op *op = &task->request->op;
	struct io_uring_sqe sqe = { 0 };

	if (op->flags & SYNC_RANGE)
		io_uring_prep_sync_file_range(&sqe, task->file->fd, uring_range_bytes(op),
					      op->offset,
					      SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
	else
		io_uring_prep_fsync(&sqe, task->file->fd,
				    op->flags & SYNC_DATA_ONLY ? IORING_FSYNC_DATASYNC : 0);
	uring_send(uring, task, &sqe, uring_finish_call);
}

static void uring_advise(struct uring *uring, struct task *task)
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
	int advice = advices[op->flags & ADVICE_MASK];
	struct io_uring_sqe sqe = { 0 };

	if (advice != POSIX_FADV_WILLNEED && advice != POSIX_FADV_DONTNEED) {
		uring_finish(uring, task,
			     -posix_fadvise(task->file->fd, op->offset, op->length, advice));
		return;
	}
	io_uring_prep_fadvise(&sqe, task->file->fd, op->offset, uring_range_bytes(op), advice);
	uring_send(uring, task, &sqe, uring_finish_call);
}

static void uring_truncate(struct uring *uring, struct task *task)
{
	uint64_t size_bytes = task->request->op.length;
	struct io_uring_sqe sqe = { 0 };

	if (!uring->has_truncate) {
		uring_finish(uring, task, uring_errno(ftruncate(task->file->fd, size_bytes)));
		return;
	}
	io_uring_prep_rw(URING_OP_FTRUNCATE, &sqe, task->file->fd, NULL, 0, size_bytes);
	uring_send(uring, task, &sqe, uring_finish_call);
}

/* Programs go on without it where the file system has no fallocate. */
static void uring_allocated(struct uring *uring, struct task *task, int result)
{
	uring_finish(uring, task, result == -EOPNOTSUPP ? 0 : result);
}

static void uring_allocate(struct uring *uring, struct task *task)
{
	const struct op *op = &task->request->op;
	struct io_uring_sqe sqe = { 0 };

	io_uring_prep_fallocate(&sqe, task->file->fd, op->flags, op->offset, op->length);
	uring_send(uring, task, &sqe, uring_allocated);
}

/* The ring has no call for this. The folder is empty, so it takes a block at most. */
static void uring_list(struct uring *uring, struct task *task)
{
	char entries[1024];

	uring_finish(uring, task,
		     uring_errno(getdents64(task->file->fd, entries, sizeof(entries))));
}

static void uring_succeed(struct uring *uring, struct task *task)
{
	uring_finish(uring, task, 0);
}

/* What is done once the lane has the file open. */
static void (*const calls_on_open_files[])(struct uring *uring, struct task *task) = {
	[EVENT_READ] = uring_transfer,	   [EVENT_WRITE] = uring_transfer,
	[EVENT_OPEN] = uring_succeed,	   [EVENT_STAT] = uring_stat_open,
	[EVENT_SYNC] = uring_sync,	   [EVENT_ADVISE] = uring_advise,
	[EVENT_LIST] = uring_list,	   [EVENT_TRUNCATE] = uring_truncate,
	[EVENT_ALLOCATE] = uring_allocate,
};

void uring_perform(struct uring *uring, struct task *task)
{
	calls_on_open_files[task->request->op.kind](uring, task);
}

static bool uring_passes_over(const struct op *op, const struct workload_file *file)
{
	return op->kind == EVENT_MAP || op->kind == EVENT_FAULT || op->kind == EVENT_RENAME ||
	       (op->kind == EVENT_ADVISE && (op->flags & ADVICE_ON_MAPPING)) ||
	       (op->kind == EVENT_UNLINK && file->type == FILE_FOLDER) ||
	       (op->kind == EVENT_LIST && file->type != FILE_FOLDER);
}

void uring_start(struct uring *uring, struct task *task)
{
	const struct op *op = &task->request->op;
	bool known = op->file < uring->workload->files;

	if (known)
		workload_file(uring->workload, op->file, &task->traits);
	task->request->issued_ns = clock_now_ns();
	if (!known)
		uring_finish(uring, task, -EBADF);
	else if (uring_passes_over(op, &task->traits))
		uring_finish(uring, task, 0);
	else if (op->kind == EVENT_CLOSE)
		uring_close_file(uring, task);
	else if (op->kind == EVENT_UNLINK)
		uring_unlink(uring, task);
	else if (op->kind == EVENT_STAT && !(op->flags & STAT_OPEN_FILE))
		uring_stat_path(uring, task);
	else if (op->kind < COUNT_OF(calls_on_open_files) && calls_on_open_files[op->kind])
		uring_with_file(uring, task);
	else
		uring_finish(uring, task, -EOPNOTSUPP);
}
