/* What traintrace-mpi can run. */
#pragma once

#include "../program/command.h"

#define TIMEOUT_OPTION "--host-timeout"

extern const struct program mpi_program;
