/* Opens and closes the lanes' files for the io_uring engine. */
#include <sys/syscall.h>

#include "uring.h"

/* Closes that no request waits for. They hold descriptors beyond the table's, so they are few. */
#define MOST_STRAY_CLOSES 16

static bool uring_changes_file(const struct op *op)
{
	return op->kind == EVENT_WRITE || op->kind == EVENT_TRUNCATE || op->kind == EVENT_ALLOCATE;
}

/* Closing a written file may flush it, and on a network any close may ask the server. */
static bool uring_close_may_block(const struct uring *uring, int flags)
{
	return !uring->folder.mount->local || (flags & O_ACCMODE) != O_RDONLY;
}

void uring_release_file(struct uring *uring, struct open_file *file)
{
	int fd = open_files_release(&uring->files, file);
	struct io_uring_sqe sqe = { 0 };

	if (fd < 0)
		return;
	if (!uring_close_may_block(uring, file->flags) ||
	    uring->stray_closes == MOST_STRAY_CLOSES) {
		close(fd);
		return;
	}
	io_uring_prep_close(&sqe, fd);
	sqe.flags = IOSQE_ASYNC;
	io_uring_sqe_set_data64(&sqe, URING_STRAY_CLOSE);
	uring->stray_closes++;
	uring_push(uring, &sqe);
}

/* Closes a file now, or once the requests on it are done. */
static void uring_drop_file(struct uring *uring, struct open_file *file)
{
	open_files_use(&uring->files, file);
	open_files_unlist(&uring->files, file);
	uring_release_file(uring, file);
}

static struct open_file *uring_find_file(const struct uring *uring, const struct request *request)
{
	const struct op *op = &request->op;
	bool tells = op->kind == EVENT_OPEN || op->kind == EVENT_READ || op->kind == EVENT_WRITE;
	struct open_file *file = open_files_find(
		&uring->files, open_file_key(request, tells && (op->flags & IO_DIRECT)));

	return file || tells ? file : open_files_find(&uring->files, open_file_key(request, true));
}

void uring_close_file(struct uring *uring, struct task *task)
{
	struct open_file *file = uring_find_file(uring, task->request);
	struct io_uring_sqe sqe = { 0 };
	int fd = -1;

	if (file && file->opens > 1) {
		file->opens--;
	} else if (file) {
		if (!file->users && uring_close_may_block(uring, file->flags)) {
			fd = take_fd(&file->fd);
			/* It keeps its place in the table until the descriptor is gone. */
			open_files_use(&uring->files, file);
			task->file = file;
		}
		uring_drop_file(uring, file);
	}
	if (fd < 0) {
		uring_finish(uring, task, 0);
		return;
	}
	io_uring_prep_close(&sqe, fd);
	sqe.flags = IOSQE_ASYNC;
	uring_send(uring, task, &sqe, uring_finish_call);
}

static int uring_open_flags(const struct task *task)
{
	const struct op *op = &task->request->op;
	/* Whoever made it in the job may not be in the replay, or may not have got that far. */
	int flags = task->traits.existed && !task->traits.written ? 0 : O_CREAT;

	if (task->traits.type == FILE_FOLDER)
		return O_RDONLY | O_DIRECTORY;
	if (op->kind == EVENT_READ || op->kind == EVENT_WRITE || op->kind == EVENT_OPEN)
		flags |= op->flags & IO_DIRECT ? O_DIRECT : 0;
	if (op->kind != EVENT_OPEN)
		return flags | (uring_changes_file(op) ? O_RDWR : O_RDONLY);
	if (op->flags & OPEN_WRITE)
		flags |= op->flags & OPEN_READ ? O_RDWR : O_WRONLY;
	/* O_APPEND is left out: each write has the offset at which the job's landed. */
	return flags | (op->flags & OPEN_CREATE ? O_CREAT : 0) |
	       (op->flags & OPEN_TRUNCATE ? O_TRUNC : 0) | (op->flags & OPEN_SYNCED ? O_SYNC : 0);
}

static void uring_describe_open(struct task *task, int flags)
{
	task->name = store_file_path(task->traits.folder, task->request->op.file);
	task->how = (struct open_how){
		.flags = flags | O_CLOEXEC,
		.mode = flags & O_CREAT ? 0644 : 0,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
	};
}

int uring_open_cached(struct uring *uring, struct task *task, int flags)
{
	long fd;

	if (!uring->folder.mount->local || (flags & O_TRUNC))
		return -EAGAIN;
	uring_describe_open(task, flags & ~O_CREAT);
	task->how.resolve |= RESOLVE_CACHED;
	fd = syscall(SYS_openat2, uring->folder.fd, task->name.text, &task->how, sizeof(task->how));
	/* A real error comes again from the open that may block. */
	return fd < 0 ? -EAGAIN : (int)fd;
}

static void uring_open(struct uring *uring, struct task *task);

static void uring_opened(struct uring *uring, struct task *task, int result)
{
	struct open_file *file = task->file;

	/* Only a file's owner may ask for O_NOATIME. */
	if (result == -EPERM && (task->how.flags & O_NOATIME)) {
		uring->no_atime = 0;
		uring_open(uring, task);
		return;
	}
	file->fd = result;
	if (result < 0)
		open_files_unlist(&uring->files, file);
	for (struct task *next; task; task = next) {
		next = task->next;
		if (result < 0)
			uring_finish(uring, task, result);
		else
			uring_perform(uring, task);
	}
}

static void uring_open(struct uring *uring, struct task *task)
{
	struct io_uring_sqe sqe = { 0 };

	uring_describe_open(task, task->file->flags | uring->no_atime);
	io_uring_prep_openat2(&sqe, uring->folder.fd, task->name.text, &task->how);
	sqe.flags = IOSQE_ASYNC;
	uring_send(uring, task, &sqe, uring_opened);
}

/* `old` is the lane's open file that this one replaces, or NULL. */
static void uring_open_anew(struct uring *uring, struct task *task, struct open_file *old)
{
	struct open_files *files = &uring->files;
	int flags = uring_open_flags(task);
	uint64_t key = open_file_key(task->request, flags & O_DIRECT);
	uint32_t opens = old ? old->opens + (task->request->op.kind == EVENT_OPEN) : 1;

	if (old)
		uring_drop_file(uring, old);
	if ((old = open_files_find(files, key)))
		uring_drop_file(uring, old);
	if (!open_files_have_room(files) && !TAILQ_EMPTY(&files->idle))
		uring_drop_file(uring, TAILQ_FIRST(&files->idle));
	if (!open_files_have_room(files)) {
		request_queue_push(&uring->starved, task->request);
		return;
	}
	task->file = open_files_add(files, key);
	if (!task->file) {
		uring_finish(uring, task, -ENOMEM);
		return;
	}
	task->file->flags = flags;
	task->file->opens = opens;
	task->file->fd = uring_open_cached(uring, task, flags | uring->no_atime);
	if (task->file->fd >= 0) {
		uring_perform(uring, task);
		return;
	}
	uring->openers[task->file - files->all] = task->last = task;
	uring_open(uring, task);
}

static bool uring_file_serves(const struct open_file *file, const struct op *op)
{
	int access = file->flags & O_ACCMODE;

	if (op->kind == EVENT_READ)
		return access != O_WRONLY;
	return op->kind != EVENT_OPEN && (!uring_changes_file(op) || access != O_RDONLY);
}

void uring_with_file(struct uring *uring, struct task *task)
{
	struct open_file *file = uring_find_file(uring, task->request);
	struct task *opener;

	task->next = NULL;
	if (!file || !uring_file_serves(file, &task->request->op)) {
		uring_open_anew(uring, task, file);
		return;
	}
	open_files_use(&uring->files, file);
	task->file = file;
	if (file->fd >= 0) {
		uring_perform(uring, task);
		return;
	}
	opener = uring->openers[file - uring->files.all];
	opener->last->next = task;
	opener->last = task;
}
