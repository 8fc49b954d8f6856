/* Carries packets between host 0 and the others, and keeps watch on both. */
#include "transport.h"

#include <stdatomic.h>
#include <string.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

/* A wait is noticed to be over within a sixteenth of its length, and within these bounds. */
#define NAP_ONE_IN 16
#define LEAST_NAP_NS (40 * NS_PER_US)
#define MOST_NAP_NS NS_PER_MS
#define IDLE_NAP_NS (20 * NS_PER_MS)
#define HEARTBEATS_IN_PATIENCE 10
/* Twice what two quartz clocks may differ by. */
#define MOST_DRIFT_ONE_IN 5000
/* No signal has this number. */
#define STOP_BY_TEAM (-1)

int64_t transport_follow_clock(int64_t offset_ns, int64_t sample_ns, int64_t elapsed_ns)
{
	return max(sample_ns, offset_ns - elapsed_ns / MOST_DRIFT_ONE_IN);
}

static bool transport_leads(const struct transport *transport)
{
	return !transport->peers->host;
}

/* Host 0 is linked to all the others, and they to it alone. */
static uint32_t transport_first_link(const struct transport *transport)
{
	return transport_leads(transport);
}

static uint32_t transport_links_end(const struct transport *transport)
{
	return transport_leads(transport) ? transport->peers->hosts : 1;
}

static int transport_post(struct transport *transport, struct packet *packet, struct error *err)
{
	struct peers *peers = transport->peers;
	int rc = 0;

	packet->sent_ns = transport->last_heartbeat_ns = clock_now_ns();
	for (uint32_t i = transport_first_link(transport);
	     i < transport_links_end(transport) && !rc; i++)
		rc = peers->calls->send(peers, i, packet, sizeof(*packet) + packet->size_bytes,
					err);
	return rc;
}

static void transport_set_stop(struct transport *transport, int from, int to)
{
	atomic_compare_exchange_strong(transport->stop, &from, to);
}

/* The asker may release what it wakes as soon as it has the lock. NULL is a lost host. */
static void transport_deliver(struct transport *transport, struct packet *answer)
{
	pthread_mutex_lock(&transport->lock);
	if (answer)
		transport->answer = answer;
	transport->lost = !answer;
	transport->answered = true;
	if (transport->waiting && transport->question.wake)
		transport->question.wake(transport->question.context);
	transport->waiting = false;
	pthread_cond_broadcast(&transport->changed);
	pthread_mutex_unlock(&transport->lock);
}

static int transport_answer(struct transport *transport, struct error *err)
{
	AUTO_FREE struct packet *answer = answer_make(transport->links, transport->peers->hosts,
						      transport->failed, transport->question.merge);
	bool private = transport->links[0].part->method == METHOD_COLLECT;
	struct packet empty = { .kind = PACKET_ANSWER };
	int rc = answer ? transport_post(transport, private && !answer->rc ? &empty : answer, err)
			: fail_memory(err);

	for (uint32_t i = 0; i < transport->peers->hosts; i++)
		free(take_pointer(&transport->links[i].part));
	transport->parts = 0;
	transport->failed = NULL;
	transport->failed_for_ns = 0;
	transport_set_stop(transport, STOP_BY_TEAM, 0);
	if (!rc)
		transport_deliver(transport, take_pointer(&answer));
	return rc;
}

/* On host 0. It takes over the part. */
static int transport_keep(struct transport *transport, struct link *link, struct packet *part,
			  struct error *err)
{
	int rc = 0;

	link->part = part;
	if (part->rc && !transport->failed) {
		transport->failed = link;
		transport_set_stop(transport, 0, STOP_BY_TEAM);
		rc = transport_post(transport, &(struct packet){ .kind = PACKET_STOP }, err);
	}
	return rc || ++transport->parts < transport->peers->hosts
		       ? rc
		       : transport_answer(transport, err);
}

static int transport_read(struct transport *transport, struct peer_message message,
			  struct error *err)
{
	AUTO_FREE struct packet *packet = message.data;
	struct link *link = &transport->links[message.from];

	if (message.size_bytes < sizeof(*packet) ||
	    packet->size_bytes != message.size_bytes - sizeof(*packet) ||
	    (packet->rc && packet->size_bytes != sizeof(struct error)) ||
	    (packet->kind == PACKET_PART && link->part))
		return fail(
			err, EPROTO,
			"%s sent a message that cannot be read; run the same build on every host",
			link->label);
	link->silent_ns = 0;
	if (!transport_leads(transport)) {
		int64_t now_ns = clock_now_ns(), sample_ns = packet->sent_ns - now_ns;

		transport->offset_ns =
			transport->heard_ns
				? transport_follow_clock(transport->offset_ns, sample_ns,
							 now_ns - transport->heard_ns)
				: sample_ns;
		transport->heard_ns = now_ns;
	}
	if (packet->kind == PACKET_PART)
		return transport_keep(transport, link, take_pointer(&packet), err);
	if (packet->kind == PACKET_STOP) {
		transport_set_stop(transport, 0, STOP_BY_TEAM);
	} else if (packet->kind == PACKET_ANSWER) {
		transport_set_stop(transport, STOP_BY_TEAM, 0);
		transport_deliver(transport, take_pointer(&packet));
	} else if (packet->kind == PACKET_BYE) {
		link->gone = true;
		transport->byes++;
	}
	return 0;
}

static int transport_watch(struct transport *transport, struct error *err)
{
	int64_t now_ns = clock_now_ns(),
		heartbeat_ns = transport->patience_ns / HEARTBEATS_IN_PATIENCE;
	/* Time in which this host stood still, as when the whole job is suspended, is no silence.
	 */
	int64_t elapsed_ns = min(now_ns - transport->now_ns, max(heartbeat_ns, IDLE_NAP_NS));
	/* When host 0 is lost, host 1 says so first, and that ends the rest. */
	int64_t patience_ns = transport->patience_ns * (transport->peers->host > 1 ? 2 : 1);

	transport->now_ns = now_ns;
	for (uint32_t i = transport_first_link(transport); i < transport_links_end(transport);
	     i++) {
		struct link *link = &transport->links[i];

		if (link->gone && transport->waiting && !link->part)
			return fail(err, EHOSTDOWN, "%s left before the run was over", link->label);
		if (!link->gone && (link->silent_ns += elapsed_ns) > patience_ns)
			return fail(err, EHOSTDOWN,
				    "%s has not answered for %s, so the run was ended; if it is "
				    "only slow, give a longer --host-timeout",
				    link->label, units_time((double)patience_ns / 1e9).text);
	}
	/* A host may be alive and still never come, if its drive hangs. */
	if (transport->failed && (transport->failed_for_ns += elapsed_ns) > patience_ns) {
		answer_blame(transport->failed, err);
		return transport->failed->part->rc;
	}
	if (transport->said_bye || now_ns - transport->last_heartbeat_ns < heartbeat_ns)
		return 0;
	return transport_post(transport, &(struct packet){ .kind = PACKET_HEARTBEAT }, err);
}

/* Sleeps until the next look, and then sends what this host has to say. */
static int transport_nap(struct transport *transport, struct error *err)
{
	bool urgent = transport->waiting || transport->said_bye ||
		      transport->peers->calls->busy(transport->peers);
	int64_t nap_ns = max((transport->now_ns - transport->asked_ns) / NAP_ONE_IN, LEAST_NAP_NS);
	int64_t until_ns = transport->now_ns + (urgent ? min(nap_ns, MOST_NAP_NS) : IDLE_NAP_NS);
	AUTO_FREE struct packet *part = NULL;
	bool leaves;

	pthread_mutex_lock(&transport->lock);
	if (!transport->question.part && transport->closing == transport->said_bye &&
	    !transport->lost)
		pthread_cond_clockwait(
			&transport->changed, &transport->lock, CLOCK_MONOTONIC,
			&(struct timespec){ until_ns / NS_PER_S, until_ns % NS_PER_S });
	part = take_pointer(&transport->question.part);
	leaves = transport->closing && !transport->said_bye;
	if (transport->lost) {
		pthread_mutex_unlock(&transport->lock);
		return fail_memory(err);
	}
	pthread_mutex_unlock(&transport->lock);
	if (!part && !leaves)
		return 0;
	/* So that a host which was only told to stop is not taken for one that a user stopped. */
	if (part && part->rc == -EINTR && *transport->stop == STOP_BY_TEAM)
		part->rc = -ECANCELED;
	transport->asked_ns = clock_now_ns();
	transport->said_bye = leaves;
	transport->waiting = !leaves;
	if (leaves)
		return transport_post(transport, &(struct packet){ .kind = PACKET_BYE }, err);
	return transport_leads(transport)
		       ? transport_keep(transport, transport->links, take_pointer(&part), err)
		       : transport_post(transport, part, err);
}

static bool transport_is_done(const struct transport *transport)
{
	return transport->said_bye && !transport->peers->calls->busy(transport->peers) &&
	       transport->byes == transport_links_end(transport) - transport_first_link(transport);
}

static void *transport_run(void *context)
{
	struct transport *transport = context;
	struct peers *peers = transport->peers;
	struct peer_message message;
	struct error err;
	int rc = 0;

	transport->now_ns = clock_now_ns();
	while (!rc && !transport_is_done(transport)) {
		rc = transport_nap(transport, &err);
		while (!rc && (rc = peers->calls->receive(peers, &message, &err)) > 0)
			rc = transport_read(transport, message, &err);
		if (!rc)
			rc = transport_watch(transport, &err);
	}
	if (rc) {
		peers->calls->abandon(peers, &err);
		transport->why_lost = err;
		transport_deliver(transport, NULL);
	}
	return NULL;
}

int transport_start(struct transport *transport, struct error *err)
{
	sigset_t all, before;
	int rc;

	transport->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	transport->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	rc = pthread_create(&transport->thread, NULL, transport_run, transport);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return rc ? fail(err, rc, "cannot start a thread to talk to the other hosts: %m") : 0;
}

void transport_ask(struct transport *transport, struct question question)
{
	pthread_mutex_lock(&transport->lock);
	free(transport->question.part);
	transport->question = question;
	transport->lost |= !question.part;
	pthread_cond_broadcast(&transport->changed);
	pthread_mutex_unlock(&transport->lock);
}

struct packet *transport_await(struct transport *transport, struct error *err)
{
	struct packet *answer;

	pthread_mutex_lock(&transport->lock);
	while (!transport->answered)
		pthread_cond_wait(&transport->changed, &transport->lock);
	answer = take_pointer(&transport->answer);
	transport->answered = transport->lost;
	if (!answer)
		*err = transport->why_lost;
	pthread_mutex_unlock(&transport->lock);
	return answer;
}

void transport_finish(struct transport *transport)
{
	pthread_mutex_lock(&transport->lock);
	transport->closing = true;
	pthread_cond_broadcast(&transport->changed);
	pthread_mutex_unlock(&transport->lock);
	pthread_join(transport->thread, NULL);
	free(transport->question.part);
	free(transport->answer);
	for (uint32_t i = 0; i < transport->peers->hosts; i++)
		free(transport->links[i].part);
}
