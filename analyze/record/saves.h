/*
 * Checkpoints. While the trace is read, the calls that may belong to one are set aside. Then
 * saves.c finds which make up each save and who waited for it, and chains.c makes their parts.
 * Whatever gives false has run out of memory.
 */
#pragma once

#include "chains.h"

/* 1 if it set the call aside, 0 if not, or -1 when memory ran out. */
int saves_take(struct recording *recording, const struct event *event);
bool saves_finish(struct recording *recording);
void saves_free(struct saves *saves);
