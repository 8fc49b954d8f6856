/* This architecture's system calls, as a table for the BPF programs. */
#pragma once

#include "bpf/record.h"

extern const struct abi native_abi;
