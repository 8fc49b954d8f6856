/* Hosts that are threads of the test, and pass their messages in memory. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/vector.h"
#include "replay/team.h"

#define FAKE_MOST_HOSTS 4

struct fake_host {
	struct peers peers;
	struct fake_hosts *all;
	VECTOR(struct peer_message) inbox;
	pthread_t thread;

	struct team *team;
	void *context;
	_Atomic int stop;
	atomic_bool mute; /* what it sends from now on is lost */
	struct error abandoned;

	int rc;
	struct error err;
	json_object *report;
	struct warnings warnings;
};

struct fake_hosts {
	pthread_mutex_t lock;
	int (*work)(struct fake_host *host);
	int64_t patience_ns;
	struct fake_host of[FAKE_MOST_HOSTS];
};

/* Runs `work` on each host, and has them agree on its result. CUnit's checks are not for it. */
struct fake_hosts *fake_hosts_run(uint32_t count, int (*work)(struct fake_host *host),
				  void *context);
/* The same, for a test that waits until a host is given up. */
struct fake_hosts *fake_hosts_run_within(int64_t patience_ns, uint32_t count,
					 int (*work)(struct fake_host *host), void *context);
void fake_hosts_close(struct fake_hosts *hosts);
DEFINE_CLEANUP(fake_hosts)
