/* The io_uring engine: reads and writes that need no thread go through a ring. */
#pragma once

#include "task.h"

extern const struct backend backend_uring;
