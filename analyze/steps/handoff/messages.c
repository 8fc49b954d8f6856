/* Cuts a thread's traffic on a pipe into messages: a 4-byte length, then that many bytes. */
#include "../../scan/signs.h"
#include "base/arith.h"
#include "base/clock.h"
#include "loader.h"

#define LENGTH_BYTES 4
/* A poll that returns sooner than this was not kept waiting. */
#define PROMPT_POLL_NS (50 * NS_PER_US)
/* The calls of one exchange are no further apart than a turn of the interpreter's lock. */
#define EXCHANGE_GAP_NS (8 * NS_PER_MS)

static bool sign_is(const struct event *sign, enum event_kind kind, uint64_t pipe)
{
	return sign->kind == kind && sign->offset == pipe && !(sign->flags & CHANNEL_SOCKET) &&
	       sign->result > 0;
}

/* Follows the exchange on a Unix socket that comes right after a message. False once it is over. */
static bool message_handle(struct message *message, const struct event *sign)
{
	bool talks = (sign->kind == EVENT_SEND || sign->kind == EVENT_RECEIVE) &&
		     (sign->flags & (CHANNEL_SOCKET | CHANNEL_NETWORK)) == CHANNEL_SOCKET;

	if (!talks)
		return sign->kind == EVENT_CPU || sign->kind == EVENT_UNMAP ||
		       (sign->kind == EVENT_WAIT && sign->flags == WAIT_FUTEX);
	if (sign->start_ns > message->handled_ns + EXCHANGE_GAP_NS)
		return false;
	message->handled_ns = event_end_ns(sign);
	message->dialogue.replies += sign->kind == EVENT_RECEIVE;
	return true;
}

void messages_read(const struct census *census, uint32_t thread, uint64_t pipe, int64_t from_ns,
		   struct messages *messages)
{
	const struct thread_facts *facts = &census->threads.items[thread];
	struct message next = { .wanted_ns = UNSEEN }, last = { 0 };
	int64_t left = 0; /* of the last message's bytes; negative until its size is known */
	bool has_last = false, handling = false;
	int64_t until_ns = census_pipe(census, pipe)->read_until_ns;
	struct sign_walk walk = { facts };

	/* A trainer may have a pipe for each epoch, and must not be read whole for each. */
	sign_walk_seek(&walk, from_ns - 1);
	for (uint64_t i = walk.place; i < facts->signs.count; i++) {
		struct event sign = table_get(&facts->signs, i);
		bool polls =
			sign.kind == EVENT_WAIT && sign.flags == WAIT_POLL && sign.offset == pipe;
		bool reads = sign_is(&sign, EVENT_RECEIVE, pipe);

		if (reads && left) {
			left = (left < 0 ? (int64_t)min(sign.length, TRACE_MAX_BYTES) : left) -
			       sign.result;
			left = max(left, 0);
			last.bytes += sign.result;
			last.end_ns = last.handled_ns = event_end_ns(&sign);
		} else if (polls || (reads && sign.length == LENGTH_BYTES)) {
			if (has_last) {
				last.next_ns = sign.start_ns;
				table_add(&messages->list, census->spill, last);
			}
			if (next.wanted_ns == UNSEEN)
				next.wanted_ns = sign.start_ns;
			if (polls && (sign.length || sign.duration_ns > PROMPT_POLL_NS))
				next.blocked_ns = event_end_ns(&sign) - next.wanted_ns;
			has_last = handling = reads;
			left = reads ? -1 : 0;
			if (reads) {
				last = next;
				last.start_ns = sign.start_ns;
				last.end_ns = last.handled_ns = event_end_ns(&sign);
				next = (struct message){ .wanted_ns = UNSEEN };
			}
		} else if (handling) {
			handling = message_handle(&last, &sign);
		} else if (event_end_ns(&sign) > until_ns) {
			break;
		}
	}
	last.next_ns = facts->last_ns;
	if (has_last && !left)
		table_add(&messages->list, census->spill, last);
}

void messages_written(const struct census *census, uint32_t thread, uint64_t pipe,
		      struct messages *messages)
{
	const struct thread_facts *facts = &census->threads.items[thread];
	struct event longest = { 0 };
	struct message message = { 0 };
	bool unfinished = false;

	for (uint64_t i = 0; facts->writes_pipes && i < facts->signs.count; i++) {
		struct event sign = table_get(&facts->signs, i);

		if (sign.kind == EVENT_WAIT && sign.length > longest.length)
			longest = sign;
		if (!sign_is(&sign, EVENT_SEND, pipe))
			continue;
		if (!unfinished) {
			/*
			 * The writer sleeps until a message is queued, and may then wait some
			 * milliseconds more for the interpreter's lock.
			 */
			message = (struct message){ .wanted_ns = sign.start_ns,
						    .start_ns = sign.start_ns,
						    .waker = longest.object };
			if (longest.object && longest.length <= (uint64_t)longest.duration_ns)
				message.wanted_ns = longest.start_ns + (int64_t)longest.length;
		}
		/* A long message's length is written apart from it. */
		unfinished = (uint64_t)sign.result < sign.length ||
			     (!unfinished && sign.length == LENGTH_BYTES);
		message.bytes += sign.result;
		message.end_ns = event_end_ns(&sign);
		longest = (struct event){ 0 };
		if (!unfinished)
			table_add(&messages->list, census->spill, message);
	}
	/* The reader may have seen its start, so it keeps its place in the queue. */
	if (unfinished)
		table_add(&messages->list, census->spill, message);
}

void messages_free(struct messages *messages)
{
	table_free(&messages->list);
}
