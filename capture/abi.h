/* This architecture's system calls, as a table for the BPF programs. */
#pragma once

#include "capture/record.h"

extern const struct abi native_abi;
