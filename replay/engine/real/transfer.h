/* Reads and writes, carried on until a plain call would have returned. */
#pragma once

#include "task.h"

bool real_buffers_init(struct real_engine *real, const struct engine_setup *setup);
void real_buffers_free(struct real_engine *real);
/* Reads or writes from `at` to `end` of the task's `fd`. */
void real_transfer(struct real_engine *real, struct io_task *task);
