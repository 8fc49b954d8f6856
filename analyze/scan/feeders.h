/* Which threads of a trainer's process bring it data, by who woke whom. */
#pragma once

#include "census.h"

/* Zeroed is empty. */
struct feeders {
	const struct census *census;
	uint32_t trainer;
	struct map
		threads;  /* that read or receive data, or that keep waking those or being woken */
	struct map locks; /* futexes that both the trainer and others wait on */
	struct map downloads; /* sockets */
};

/* The trainer makes so many steps from a time on. False when memory ran out. */
bool feeders_find(struct feeders *feeders, const struct census *census, uint32_t trainer,
		  int64_t from_ns, uint64_t steps);
/* Whether a sign is a wait for a lock, such as the interpreter's, and not for another's work. */
bool feeders_wait_is_for_lock(const struct feeders *feeders, const struct event *sign);
/* Whether it is a request for data over the network, or a read of that. */
bool feeders_download(const struct feeders *feeders, const struct event *sign);
/* Whether it is a message from another Python process, or the wait for one. */
bool sign_receives_message(const struct event *sign, const struct census *census);
void feeders_free(struct feeders *feeders);
