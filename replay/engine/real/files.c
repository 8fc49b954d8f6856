/* Opens and closes the lanes' files. */
#include "files.h"

#include <linux/openat2.h>
#include <sys/syscall.h>

static bool task_changes_file(const struct io_task *task)
{
	const unsigned kinds = 1 << EVENT_WRITE | 1 << EVENT_TRUNCATE | 1 << EVENT_ALLOCATE |
			       1 << EVENT_BLOCK_WRITE | 1 << EVENT_BLOCK_TRIM;

	return (kinds >> task->request->op.kind & 1) || task_maps_for_writing(task);
}

static bool op_tells_direct(const struct op *op)
{
	return op->kind == EVENT_OPEN || op->kind == EVENT_READ || op->kind == EVENT_WRITE;
}

static bool task_wants_direct(const struct io_task *task)
{
	const struct op *op = &task->request->op;

	if (task->traits.type == FILE_FOLDER)
		return false;
	if (task->real->direct || task->traits.type == FILE_DEVICE || task_is_block(task))
		return true;
	return op_tells_direct(op) &&
	       (op->kind == EVENT_OPEN ? op->flags & OPEN_DIRECT : op_is_direct(op));
}

/* Closes a file now, or once the requests on it are done. */
static void real_drop_file(struct real_engine *real, struct open_file *file)
{
	open_files_use(&real->files, file);
	open_files_unlist(&real->files, file);
	real_release_file(real, file);
}

static struct open_file *real_find_file(const struct real_engine *real, const struct io_task *task)
{
	const struct request *request = task->request;
	struct open_file *file =
		open_files_find(&real->files, open_file_key(request, task_wants_direct(task)));

	if (file || op_tells_direct(&request->op))
		return file;
	return open_files_find(&real->files, open_file_key(request, true));
}

void real_close_file(struct real_engine *real, struct io_task *task)
{
	struct open_file *file = real_find_file(real, task);

	task->fd = -1;
	if (file && file->opens > 1) {
		file->opens--;
	} else if (file) {
		if (file->shared)
			shared_fds_drop(real->shared, shared_fds_key(task->request->rank,
								     task->request->op.file));
		if (!file->users && real_close_may_block(real, file->flags)) {
			task->fd = take_fd(&file->fd);
			/* It keeps its place in the table until the descriptor is gone. */
			open_files_use(&real->files, file);
			task->file = file;
		}
		real_drop_file(real, file);
	}
	if (task->fd < 0)
		real_finish(real, task, 0);
	else
		real_send(real, task, task_close, real_finish);
}

static int real_open_flags(const struct io_task *task)
{
	const struct op *op = &task->request->op;
	/* Whoever made it in the job may not be in the replay, or may not have got that far. */
	int flags = task_size_is_fixed(task) ? 0 : O_CREAT;

	if (task->traits.type == FILE_FOLDER)
		return O_RDONLY | O_DIRECTORY;
	flags |= task_wants_direct(task) ? O_DIRECT : 0;
	if (op->kind != EVENT_OPEN)
		return flags | (task_changes_file(task) ? O_RDWR : O_RDONLY);
	if (op->flags & OPEN_WRITE)
		flags |= op->flags & OPEN_READ ? O_RDWR : O_WRONLY;
	/* O_APPEND is left out: each write has the offset at which the job's landed. */
	return flags | (op->flags & OPEN_CREATE ? O_CREAT : 0) |
	       (op->flags & OPEN_TRUNCATE ? O_TRUNC : 0) | (op->flags & OPEN_SYNCED ? O_SYNC : 0);
}

int task_open_folder(const struct io_task *task)
{
	return openat(task->real->folder.fd, store_folder_name(task->traits.folder).text,
		      O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int task_open_beneath(const struct io_task *task, int flags, uint64_t resolve)
{
	struct store_name path = store_file_path(task->traits.folder, task->request->op.file);
	struct open_how how = {
		.flags = flags | O_CLOEXEC,
		.mode = flags & O_CREAT ? 0644 : 0,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | resolve,
	};

	return (int)real_errno(
		syscall(SYS_openat2, task->real->folder.fd, path.text, &how, sizeof(how)));
}

int real_open_cached(struct real_engine *real, const struct io_task *task, int flags)
{
	int fd;

	if (!real->folder.mount->local || real->lacks_openat2 || (flags & O_TRUNC))
		return -EAGAIN;
	fd = task_open_beneath(task, flags & ~O_CREAT, RESOLVE_CACHED);
	/* A real error comes again from the open that may block. */
	return fd < 0 ? -EAGAIN : fd;
}

static int64_t task_open(struct io_task *task)
{
	AUTO_FD int folder_fd = -1;

	if (!task->real->lacks_openat2)
		return task_open_beneath(task, task->open_flags, 0);
	folder_fd = task_open_folder(task);
	if (folder_fd < 0)
		return -errno;
	return real_errno(openat(folder_fd, store_file_name(task->request->op.file).text,
				 task->open_flags | O_NOFOLLOW | O_CLOEXEC, 0644));
}

/* For a file that the task has just opened. */
static void real_share(struct real_engine *real, const struct io_task *task)
{
	const struct request *request = task->request;
	uint64_t key = shared_fds_key(request->rank, request->op.file);

	task->file->shared = real->shared && task->file->flags == O_RDONLY &&
			     request_shares_file(request, &task->traits);
	if (task->file->shared && request->op.passed_on)
		shared_fds_drop(real->shared, key);
	if (task->file->shared)
		shared_fds_join(real->shared, key, task->file->fd, real->files.most_shared);
}

static void real_perform(struct real_engine *real, struct io_task *task)
{
	const struct op *op = &task->request->op;

	task->fd = task->file->fd;
	task->direct = task->file->flags & O_DIRECT;
	task->at = op->offset;
	task->end = op->offset + op->length;
	task->when_open(real, task);
}

static void real_open(struct real_engine *real, struct io_task *task);

static void real_opened(struct real_engine *real, struct io_task *task, int64_t result)
{
	struct open_file *file = task->file;

	/* Only a file's owner may ask for O_NOATIME. */
	if (result == -EPERM && (task->open_flags & O_NOATIME)) {
		real->no_atime = 0;
		real_open(real, task);
		return;
	}
	file->fd = (int)result;
	if (result < 0)
		open_files_unlist(&real->files, file);
	else
		real_share(real, task);
	for (struct io_task *next; task; task = next) {
		next = task->next;
		if (result < 0)
			real_finish(real, task, result);
		else
			real_perform(real, task);
	}
}

static void real_open(struct real_engine *real, struct io_task *task)
{
	task->open_flags = task->file->flags | real->no_atime;
	real_send(real, task, task_open, real_opened);
}

/* `old` is the lane's open file that this one replaces, or NULL. */
static void real_open_anew(struct real_engine *real, struct io_task *task, struct open_file *old)
{
	struct open_files *files = &real->files;
	int flags = real_open_flags(task);
	uint64_t key = open_file_key(task->request, flags & O_DIRECT);
	uint32_t opens = old ? old->opens + (task->request->op.kind == EVENT_OPEN) : 1;

	if (old)
		real_drop_file(real, old);
	if ((old = open_files_find(files, key)))
		real_drop_file(real, old);
	if (!open_files_have_room(files) && !TAILQ_EMPTY(&files->idle))
		real_drop_file(real, TAILQ_FIRST(&files->idle));
	if (!open_files_have_room(files)) {
		request_queue_push(&real->starved, task->request);
		return;
	}
	task->file = open_files_add(files, key);
	if (!task->file) {
		real_finish(real, task, -ENOMEM);
		return;
	}
	task->file->flags = flags;
	task->file->opens = opens;
	task->file->fd = real_open_cached(real, task, flags | real->no_atime);
	if (task->file->fd >= 0) {
		real_share(real, task);
		real_perform(real, task);
		return;
	}
	real->openers[task->file - files->all] = task->last = task;
	real_open(real, task);
}

static bool real_file_serves(const struct open_file *file, const struct io_task *task)
{
	const struct op *op = &task->request->op;
	int access = file->flags & O_ACCMODE;
	bool reads = op->kind == EVENT_READ || op->kind == EVENT_BLOCK_READ ||
		     op->kind == EVENT_MAP || op->kind == EVENT_FAULT ||
		     (op->kind == EVENT_ADVISE && (op->flags & ADVICE_ON_MAPPING));

	return op->kind != EVENT_OPEN && (!reads || access != O_WRONLY) &&
	       (!task_changes_file(task) || access != O_RDONLY);
}

void real_with_file(struct real_engine *real, struct io_task *task, task_step *when_open)
{
	struct open_file *file = real_find_file(real, task);
	struct io_task *opener;

	task->next = NULL;
	task->when_open = when_open;
	if (!file || !real_file_serves(file, task)) {
		real_open_anew(real, task, file);
		return;
	}
	open_files_use(&real->files, file);
	task->file = file;
	if (file->fd >= 0) {
		real_perform(real, task);
		return;
	}
	opener = real->openers[file - real->files.all];
	opener->last->next = task;
	opener->last = task;
}
