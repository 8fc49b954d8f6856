/* How the hosts of one run reach each other. One thread at a time makes these calls. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct peer_message {
	uint32_t from;
	void *data; /* the receiver frees it */
	size_t size_bytes;
};

struct peers;

/* None of them waits. Messages from one host to another arrive in order. */
struct peers_calls {
	/* Takes a copy. */
	int (*send)(struct peers *peers, uint32_t to, const void *data, size_t size_bytes,
		    struct error *err);
	/* 1 with a message, or 0. It also moves on what is under way. */
	int (*receive)(struct peers *peers, struct peer_message *message, struct error *err);
	/* Whether a message is under way that needs further calls of `receive`. */
	bool (*busy)(struct peers *peers);
	/* The hosts can no longer agree: ends them all, for this reason. It need not return. */
	void (*abandon)(struct peers *peers, const struct error *why);
};

struct peers {
	const struct peers_calls *calls;
	uint32_t host, hosts;
	const char *name; /* of this host's machine */
};
