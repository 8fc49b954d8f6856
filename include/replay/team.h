/*
 * A team: the hosts of one run. They all make the same exchanges in the same order, and host 0
 * answers each once it has every host's part.
 *
 * A host that fails skips ahead to its next team_agree(). That meets whichever exchange the others
 * come to, which then fails for them too, with the same code and message. From there on, every
 * exchange gives that failure at once, until team_resume().
 *
 * Unless they say otherwise, the calls take NULL as a team of one.
 */
#pragma once

#include <signal.h>

#include "base/json.h"
#include "replay/peers.h"

struct team;

/*
 * A host that says nothing for `patience_ns` is lost. Once one has failed, *stop is set on the
 * others until they come to an exchange.
 */
int team_open(struct team **team, struct peers *peers, int64_t patience_ns, _Atomic int *stop,
	      struct error *err);
uint32_t team_host(const struct team *team);
uint32_t team_hosts(const struct team *team);
/* "host 2 (node7)", and the name alone. Not for NULL. */
const char *team_label(const struct team *team, uint32_t host);
const char *team_name(const struct team *team, uint32_t host);

/* Waits for all hosts. 0 if each gave 0; else the first failure, whose message it puts in `err`. */
int team_agree(struct team *team, int rc, struct error *err);
/* Goes on after a failure. Every host must. */
void team_resume(struct team *team);

typedef void team_merge(void *sum, const void *part);

/* Replaces *value by all hosts' values, merged in the order of the hosts. */
int team_reduce(struct team *team, void *value, size_t size_bytes, team_merge *merge,
		struct error *err);

/* Gives each host the value of every host, in their order. */
int team_gather(struct team *team, const void *own, void *all, size_t size_bytes,
		struct error *err);

/* The hosts that gave the same key as this one: the least of them, and the sum of their amounts. */
struct alike {
	uint32_t first;
	double amount;
};

int team_find_alike(struct team *team, uint64_t key, double amount, struct alike *alike,
		    struct error *err);
/* Fails, on all hosts, if any has another text than host 0. `what` names it: "another trace". */
int team_check_same(struct team *team, const char *text, const char *what, struct error *err);
/* A new list of each host's value on host 0, and an empty one elsewhere. Not for NULL. */
int team_collect(struct team *team, json_object *value, json_object **list, struct error *err);
/* Makes host 0's warnings those of all hosts. One that not all have gets its host's name. */
int team_collect_warnings(struct team *team, struct warnings *warnings, struct error *err);
/* Gives every host's object the members that host 0's has. */
int team_spread(struct team *team, json_object *object, struct error *err);

/*
 * team_reduce() in two halves, for a team that is not NULL. Once team_reduce_end() would not wait,
 * `wake` is called, from another thread, and team_answered() is true.
 */
void team_reduce_begin(struct team *team, const void *value, size_t size_bytes, team_merge *merge,
		       void (*wake)(void *context), void *context);
bool team_answered(const struct team *team);
int team_reduce_end(struct team *team, void *value, size_t size_bytes, struct error *err);
/* Host 0's clock less this one's. Only its changes mean anything. */
int64_t team_clock_offset_ns(const struct team *team);

/* Returns once every host has come here too, or is lost. */
void team_close(struct team *team);
DEFINE_CLEANUP(team)
