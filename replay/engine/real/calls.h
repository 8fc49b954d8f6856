/* Turns each kind of operation into calls. */
#pragma once

#include "task.h"

void real_start(struct real_engine *real, struct io_task *task);
