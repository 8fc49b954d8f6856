/* The packets that hosts send each other, and host 0's answer to them. */
#pragma once

#include "replay/team.h"

#define HOST_NAME_BYTES 65

enum packet_kind {
	PACKET_HEARTBEAT, /* only a sign of life */
	PACKET_PART,	  /* of an exchange */
	PACKET_ANSWER,	  /* to it */
	PACKET_STOP,	  /* some host has failed */
	PACKET_BYE,	  /* the sender's last */
};

/* How host 0 makes the answer of the parts. */
enum method {
	METHOD_MERGE,
	METHOD_JOIN,	/* one after the other */
	METHOD_COLLECT, /* the same, but the other hosts get none of it */
};

struct packet {
	uint16_t kind, method;
	int32_t rc; /* if it is not 0, the body is a struct error */
	int64_t sent_ns;
	uint64_t size_bytes;
	uint64_t body[];
};

/* What a host knows of another. */
struct link {
	struct packet *part; /* of the exchange under way; on host 0 */
	int64_t silent_ns;
	bool gone;
	char name[HOST_NAME_BYTES], label[HOST_NAME_BYTES + 24];
};

/* NULL when memory ran out. With a NULL body, it is left to be filled. */
struct packet *packet_new(enum packet_kind kind, const void *body, size_t size_bytes);
/* Of a packet whose `rc` is not 0. */
struct error packet_error(const struct packet *packet);
/* Host 0's answer to an exchange of which it has all parts. NULL when memory ran out. */
struct packet *answer_make(const struct link *links, uint32_t hosts, const struct link *failed,
			   team_merge *merge);
/* The failure that a host's part holds, under that host's name. */
void answer_blame(const struct link *failed, struct error *err);
