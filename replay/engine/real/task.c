/* What every kind of task needs: a thread for a call that may block, and a way to end. */
#include "task.h"

#include <sys/stat.h>

static int64_t real_run_job(struct pool_job *job)
{
	struct io_task *task = (struct io_task *)job;

	return task->call(task);
}

void real_send(struct real_engine *real, struct io_task *task,
	       int64_t (*call)(struct io_task *task),
	       void (*resume)(struct real_engine *real, struct io_task *task, int64_t result))
{
	task->job.call = real_run_job;
	task->call = call;
	task->resume = resume;
	task->sent_ns = clock_now_ns();
	real->pooled++;
	pool_send(&real->pool, &task->job);
}

bool real_close_may_block(const struct real_engine *real, int flags)
{
	return !real->folder.mount->local || (flags & O_ACCMODE) != O_RDONLY;
}

int64_t task_close(struct io_task *task)
{
	return real_errno(close(take_fd(&task->fd)));
}

static void real_stray_closed(struct real_engine *real, struct io_task *stray, int64_t result)
{
	(void)real;
	(void)result;
	cleanup_fd(&stray->fd);
	stray->resume = NULL;
}

void real_release_file(struct real_engine *real, struct open_file *file)
{
	int fd = open_files_release(&real->files, file);

	if (fd < 0)
		return;
	for (size_t i = 0; i < MOST_STRAY_CLOSES && real_close_may_block(real, file->flags); i++)
		if (!real->strays[i].resume) {
			real->strays[i].fd = fd;
			real_send(real, &real->strays[i], task_close, real_stray_closed);
			return;
		}
	close(fd);
}

void real_finish(struct real_engine *real, struct io_task *task, int64_t result)
{
	task->request->result = result;
	task->request->done_ns = clock_now_ns();
	if (task->file)
		real_release_file(real, take_pointer(&task->file));
	real->unfinished--;
	request_queue_push(&real->done, task->request);
}

int64_t task_file_bytes(struct io_task *task)
{
	struct store_name path = store_file_path(task->traits.folder, task->request->op.file);
	struct stat st;

	if (fstatat(task->real->folder.fd, path.text, &st, AT_SYMLINK_NOFOLLOW))
		return -errno;
	return st.st_size;
}
