/* The threads engine: plain system calls, of which all that may block are made by the pool. */
#pragma once

#include "task.h"

extern const struct backend backend_threads;
