/* Opens and closes the lanes' files. */
#pragma once

#include "task.h"

/* Gives the task its lane's open file, opening it if need be, and goes on with `when_open`. */
void real_with_file(struct real_engine *real, struct io_task *task, task_step *when_open);
void real_close_file(struct real_engine *real, struct io_task *task);
/* Opens the task's file now. Gives -EAGAIN where that could block. */
int real_open_cached(struct real_engine *real, const struct io_task *task, int flags);
/* The folder that holds the task's file, or -1: the calls by name would follow a link to it. */
int task_open_folder(const struct io_task *task);
