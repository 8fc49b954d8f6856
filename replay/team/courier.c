/* Carries letters between host 0 and the others, and keeps watch on both. */
#include "courier.h"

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
#define PULSES_IN_PATIENCE 10
/* Twice what two quartz clocks may differ by. */
#define MOST_DRIFT_ONE_IN 5000
/* No signal has this number. */
#define STOP_BY_TEAM (-1)

int64_t courier_follow_clock(int64_t offset_ns, int64_t sample_ns, int64_t elapsed_ns)
{
	return max(sample_ns, offset_ns - elapsed_ns / MOST_DRIFT_ONE_IN);
}

static bool courier_leads(const struct courier *courier)
{
	return !courier->peers->host;
}

/* Host 0 is linked to all the others, and they to it alone. */
static uint32_t courier_first_link(const struct courier *courier)
{
	return courier_leads(courier);
}

static uint32_t courier_links_end(const struct courier *courier)
{
	return courier_leads(courier) ? courier->peers->hosts : 1;
}

static int courier_post(struct courier *courier, struct letter *letter, struct error *err)
{
	struct peers *peers = courier->peers;
	int rc = 0;

	letter->sent_ns = courier->pulsed_ns = clock_now_ns();
	for (uint32_t i = courier_first_link(courier); i < courier_links_end(courier) && !rc; i++)
		rc = peers->calls->send(peers, i, letter, sizeof(*letter) + letter->size_bytes,
					err);
	return rc;
}

static void courier_set_stop(struct courier *courier, int from, int to)
{
	atomic_compare_exchange_strong(courier->stop, &from, to);
}

/* The asker may release what it wakes as soon as it has the lock. NULL is a lost host. */
static void courier_deliver(struct courier *courier, struct letter *answer)
{
	pthread_mutex_lock(&courier->lock);
	if (answer)
		courier->answer = answer;
	courier->lost = !answer;
	courier->answered = true;
	if (courier->waiting && courier->question.wake)
		courier->question.wake(courier->question.context);
	courier->waiting = false;
	pthread_cond_broadcast(&courier->changed);
	pthread_mutex_unlock(&courier->lock);
}

static int courier_answer(struct courier *courier, struct error *err)
{
	AUTO_FREE struct letter *answer = answer_make(courier, courier->question.merge);
	bool private = courier->links[0].part->method == METHOD_COLLECT;
	struct letter empty = { .kind = LETTER_ANSWER };
	int rc = answer ? courier_post(courier, private && !answer->rc ? &empty : answer, err)
			: fail_memory(err);

	for (uint32_t i = 0; i < courier->peers->hosts; i++)
		free(take_pointer(&courier->links[i].part));
	courier->parts = 0;
	courier->failed = NULL;
	courier->failed_for_ns = 0;
	courier_set_stop(courier, STOP_BY_TEAM, 0);
	if (!rc)
		courier_deliver(courier, take_pointer(&answer));
	return rc;
}

/* On host 0. It takes over the part. */
static int courier_keep(struct courier *courier, struct link *link, struct letter *part,
			struct error *err)
{
	int rc = 0;

	link->part = part;
	if (part->rc && !courier->failed) {
		courier->failed = link;
		courier_set_stop(courier, 0, STOP_BY_TEAM);
		rc = courier_post(courier, &(struct letter){ .kind = LETTER_STOP }, err);
	}
	return rc || ++courier->parts < courier->peers->hosts ? rc : courier_answer(courier, err);
}

static int courier_read(struct courier *courier, struct message message, struct error *err)
{
	AUTO_FREE struct letter *letter = message.data;
	struct link *link = &courier->links[message.from];

	if (message.size_bytes < sizeof(*letter) ||
	    letter->size_bytes != message.size_bytes - sizeof(*letter) ||
	    (letter->rc && letter->size_bytes != sizeof(struct error)) ||
	    (letter->kind == LETTER_PART && link->part))
		return fail(err, EPROTO, "%s is not understood; run the same build on every host",
			    link->label);
	link->silent_ns = 0;
	if (!courier_leads(courier)) {
		int64_t now_ns = clock_now_ns(), sample_ns = letter->sent_ns - now_ns;

		courier->offset_ns = courier->heard_ns
					     ? courier_follow_clock(courier->offset_ns, sample_ns,
								    now_ns - courier->heard_ns)
					     : sample_ns;
		courier->heard_ns = now_ns;
	}
	if (letter->kind == LETTER_PART)
		return courier_keep(courier, link, take_pointer(&letter), err);
	if (letter->kind == LETTER_STOP) {
		courier_set_stop(courier, 0, STOP_BY_TEAM);
	} else if (letter->kind == LETTER_ANSWER) {
		courier_set_stop(courier, STOP_BY_TEAM, 0);
		courier_deliver(courier, take_pointer(&letter));
	} else if (letter->kind == LETTER_BYE) {
		link->gone = true;
		courier->byes++;
	}
	return 0;
}

static int courier_watch(struct courier *courier, struct error *err)
{
	int64_t now_ns = clock_now_ns(), pulse_ns = courier->patience_ns / PULSES_IN_PATIENCE;
	/* Time in which this host stood still, as when the whole job is suspended, is no silence.
	 */
	int64_t elapsed_ns = min(now_ns - courier->now_ns, max(pulse_ns, IDLE_NAP_NS));
	/* When host 0 is lost, host 1 says so first, and that ends the rest. */
	int64_t patience_ns = courier->patience_ns * (courier->peers->host > 1 ? 2 : 1);

	courier->now_ns = now_ns;
	for (uint32_t i = courier_first_link(courier); i < courier_links_end(courier); i++) {
		struct link *link = &courier->links[i];

		if (link->gone && courier->waiting && !link->part)
			return fail(err, EHOSTDOWN, "%s left before the run was over", link->label);
		if (!link->gone && (link->silent_ns += elapsed_ns) > patience_ns)
			return fail(err, EHOSTDOWN,
				    "%s has not answered for %s, so the run is given up; if it is "
				    "only slow, give a longer --host-timeout",
				    link->label, units_time((double)patience_ns / 1e9).text);
	}
	/* A host may be alive and still never come, if its drive hangs. */
	if (courier->failed && (courier->failed_for_ns += elapsed_ns) > patience_ns) {
		answer_blame(courier->failed, err);
		return courier->failed->part->rc;
	}
	if (courier->said_bye || now_ns - courier->pulsed_ns < pulse_ns)
		return 0;
	return courier_post(courier, &(struct letter){ .kind = LETTER_PULSE }, err);
}

/* Sleeps until the next look, and then sends what this host has to say. */
static int courier_nap(struct courier *courier, struct error *err)
{
	bool urgent = courier->waiting || courier->said_bye ||
		      courier->peers->calls->busy(courier->peers);
	int64_t nap_ns = max((courier->now_ns - courier->asked_ns) / NAP_ONE_IN, LEAST_NAP_NS);
	int64_t until_ns = courier->now_ns + (urgent ? min(nap_ns, MOST_NAP_NS) : IDLE_NAP_NS);
	AUTO_FREE struct letter *part = NULL;
	bool leaves;

	pthread_mutex_lock(&courier->lock);
	if (!courier->question.part && courier->closing == courier->said_bye && !courier->lost)
		pthread_cond_clockwait(
			&courier->changed, &courier->lock, CLOCK_MONOTONIC,
			&(struct timespec){ until_ns / NS_PER_S, until_ns % NS_PER_S });
	part = take_pointer(&courier->question.part);
	leaves = courier->closing && !courier->said_bye;
	if (courier->lost) {
		pthread_mutex_unlock(&courier->lock);
		return fail_memory(err);
	}
	pthread_mutex_unlock(&courier->lock);
	if (!part && !leaves)
		return 0;
	/* So that a host which was only told to stop is not taken for one that a user stopped. */
	if (part && part->rc == -EINTR && *courier->stop == STOP_BY_TEAM)
		part->rc = -ECANCELED;
	courier->asked_ns = clock_now_ns();
	courier->said_bye = leaves;
	courier->waiting = !leaves;
	if (leaves)
		return courier_post(courier, &(struct letter){ .kind = LETTER_BYE }, err);
	return courier_leads(courier)
		       ? courier_keep(courier, courier->links, take_pointer(&part), err)
		       : courier_post(courier, part, err);
}

static bool courier_is_done(const struct courier *courier)
{
	return courier->said_bye && !courier->peers->calls->busy(courier->peers) &&
	       courier->byes == courier_links_end(courier) - courier_first_link(courier);
}

static void *courier_run(void *context)
{
	struct courier *courier = context;
	struct peers *peers = courier->peers;
	struct message message;
	struct error err;
	int rc = 0;

	courier->now_ns = clock_now_ns();
	while (!rc && !courier_is_done(courier)) {
		rc = courier_nap(courier, &err);
		while (!rc && (rc = peers->calls->receive(peers, &message, &err)) > 0)
			rc = courier_read(courier, message, &err);
		if (!rc)
			rc = courier_watch(courier, &err);
	}
	if (rc) {
		peers->calls->abandon(peers, &err);
		courier->why_lost = err;
		courier_deliver(courier, NULL);
	}
	return NULL;
}

int courier_start(struct courier *courier, struct error *err)
{
	sigset_t all, before;
	int rc;

	courier->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	courier->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	rc = pthread_create(&courier->thread, NULL, courier_run, courier);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return rc ? fail(err, rc, "cannot start a thread to talk to the other hosts: %m") : 0;
}

void courier_ask(struct courier *courier, struct question question)
{
	pthread_mutex_lock(&courier->lock);
	free(courier->question.part);
	courier->question = question;
	courier->lost |= !question.part;
	pthread_cond_broadcast(&courier->changed);
	pthread_mutex_unlock(&courier->lock);
}

struct letter *courier_await(struct courier *courier, struct error *err)
{
	struct letter *answer;

	pthread_mutex_lock(&courier->lock);
	while (!courier->answered)
		pthread_cond_wait(&courier->changed, &courier->lock);
	answer = take_pointer(&courier->answer);
	courier->answered = courier->lost;
	if (!answer)
		*err = courier->why_lost;
	pthread_mutex_unlock(&courier->lock);
	return answer;
}

void courier_finish(struct courier *courier)
{
	pthread_mutex_lock(&courier->lock);
	courier->closing = true;
	pthread_cond_broadcast(&courier->changed);
	pthread_mutex_unlock(&courier->lock);
	pthread_join(courier->thread, NULL);
	free(courier->question.part);
	free(courier->answer);
	for (uint32_t i = 0; i < courier->peers->hosts; i++)
		free(courier->links[i].part);
}
