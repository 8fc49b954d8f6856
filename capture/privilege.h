/* Whether this process may load tracing programs. */
#pragma once

#include "base/error.h"

/* Fails with a message that names the missing capabilities. */
int privilege_check(struct error *err);
