/* The processes that mpirun started, as peers. */
#pragma once

#include "replay/peers.h"

/* Starts MPI. Here and in world_close(), waiting for longer than `most_ns` ends the program. */
int world_open(struct peers **peers, int64_t most_ns, struct error *err);
/* From the thread that opened it, once every message has been received. */
void world_close(struct peers *peers, int64_t most_ns);
