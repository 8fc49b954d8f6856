/*
 * The courier: the one thread of a host that talks to the others. It carries exchanges to host 0
 * and back, and notices a host that has fallen silent. It sleeps between looks, since MPI's own
 * waits spin.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "replay/team.h"

#define HOST_NAME_BYTES 65

enum letter_kind {
	LETTER_PULSE,  /* only a sign of life */
	LETTER_PART,   /* of an exchange */
	LETTER_ANSWER, /* to it */
	LETTER_STOP,   /* some host has failed */
	LETTER_BYE,    /* the sender's last */
};

/* How host 0 makes the answer of the parts. */
enum method {
	METHOD_MERGE,
	METHOD_JOIN,	/* one after the other */
	METHOD_COLLECT, /* the same, but the other hosts get none of it */
};

struct letter {
	uint16_t kind, method;
	int32_t rc; /* if it is not 0, the body is a struct error */
	int64_t sent_ns;
	uint64_t size_bytes;
	uint64_t body[];
};

/* What a host knows of another. */
struct link {
	struct letter *part; /* of the exchange under way; on host 0 */
	int64_t silent_ns;
	bool gone;
	char name[HOST_NAME_BYTES], label[HOST_NAME_BYTES + 24];
};

struct question {
	struct letter *part; /* NULL once the courier has it */
	team_merge *merge;
	void (*wake)(void *context);
	void *context;
};

struct courier {
	struct peers *peers;
	int64_t patience_ns;
	_Atomic int *stop;
	struct link *links; /* by host */
	pthread_t thread;
	_Atomic int64_t offset_ns;

	pthread_mutex_t lock; /* of the next group */
	pthread_cond_t changed;
	struct question question;
	struct letter *answer;
	atomic_bool answered;
	bool closing, lost;
	struct error why_lost;

	/* The thread's own. */
	bool waiting, said_bye;
	int64_t now_ns, asked_ns, pulsed_ns, heard_ns;
	uint32_t parts, byes;
	const struct link *failed; /* the first, in this exchange */
	int64_t failed_for_ns;
};

/* NULL when memory ran out. With a NULL body, it is left to be filled. */
struct letter *letter_new(enum letter_kind kind, const void *body, size_t size_bytes);
/* Of a letter whose `rc` is not 0. */
struct error letter_error(const struct letter *letter);
/* Host 0's answer to an exchange of which it has all parts. NULL when memory ran out. */
struct letter *answer_make(const struct courier *courier, team_merge *merge);
/* The failure that a host's part holds, under that host's name. */
void answer_blame(const struct link *failed, struct error *err);

/* Set `peers`, `patience_ns`, `stop` and `links` first. */
int courier_start(struct courier *courier, struct error *err);
/* Takes over the part. NULL stands for memory that ran out. */
void courier_ask(struct courier *courier, struct question question);
/* Waits for the answer, which the caller frees. NULL when a host is lost. */
struct letter *courier_await(struct courier *courier, struct error *err);
void courier_finish(struct courier *courier);

/*
 * Follows another clock. A sample is the time on a letter less the time that it was read, and so
 * too low by the letter's delay.
 */
int64_t courier_follow_clock(int64_t offset_ns, int64_t sample_ns, int64_t elapsed_ns);
