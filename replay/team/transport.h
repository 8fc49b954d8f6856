/*
 * The transport: the one thread of a host that talks to the others. It carries exchanges to host 0
 * and back, and notices a host that has fallen silent. It sleeps between looks, since MPI's own
 * waits spin.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "answer.h"

struct question {
	struct packet *part; /* NULL once the transport has it */
	team_merge *merge;
	void (*wake)(void *context);
	void *context;
};

struct transport {
	struct peers *peers;
	int64_t patience_ns;
	_Atomic int *stop;
	struct link *links; /* by host */
	pthread_t thread;
	_Atomic int64_t offset_ns;

	pthread_mutex_t lock; /* of the next group */
	pthread_cond_t changed;
	struct question question;
	struct packet *answer;
	atomic_bool answered;
	bool closing, lost;
	struct error why_lost;

	/* The thread's own. */
	bool waiting, said_bye;
	int64_t now_ns, asked_ns, last_heartbeat_ns, heard_ns;
	uint32_t parts, byes;
	const struct link *failed; /* the first, in this exchange */
	int64_t failed_for_ns;
};

/* Set `peers`, `patience_ns`, `stop` and `links` first. */
int transport_start(struct transport *transport, struct error *err);
/* Takes over the part. NULL stands for memory that ran out. */
void transport_ask(struct transport *transport, struct question question);
/* Waits for the answer, which the caller frees. NULL when a host is lost. */
struct packet *transport_await(struct transport *transport, struct error *err);
void transport_finish(struct transport *transport);

/*
 * Follows another clock. A sample is the time on a packet less the time that it was read, and so
 * too low by the packet's delay.
 */
int64_t transport_follow_clock(int64_t offset_ns, int64_t sample_ns, int64_t elapsed_ns);
