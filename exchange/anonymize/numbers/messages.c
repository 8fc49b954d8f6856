/*
 * A worker that passes a file on sends its size, and a few bytes more. So a message keeps only what
 * analyze/steps/handoff reads in it: its framing, the size of a DataLoader's short orders, and
 * whether a reply could be a notice. A message that takes several calls is blurred as a whole,
 * since its last piece would give the low digits.
 */
#include "messages.h"

#include "base/arith.h"

#define PAGE_BYTES 4096
/* Python sends a message's length first, and in the same call unless the message is long. */
#define LENGTH_BYTES 4
#define JOINED_MOST_BYTES 16384
/* These count the length. */
#define FINAL_REPLY_BYTES 20
#define NOTICE_LEAST_BYTES 80
#define SHORT_BYTES 256
/* A notice that repeats its order is up to so much longer. */
#define ECHO_BYTES 8
#define LEAST_UNIT_BYTES 64UL
/* A size goes up to a multiple of this share of the power of two below it. */
#define ORDER_SHARES 32
#define PIPE_SHARES 8
#define SOCKET_SHARES 2

static bool event_talks(const struct event *event)
{
	return event->kind == EVENT_SEND || event->kind == EVENT_RECEIVE;
}

static enum pipe_use messages_use(const struct blurred_messages *messages,
				  const struct event *event)
{
	const uint64_t *use = map_find(&messages->loader_pipes, event->offset);

	return use && !(event->flags & CHANNEL_SOCKET) ? (enum pipe_use)(*use) : PIPE_OTHER;
}

static void messages_end_class(struct blurred_messages *messages, uint64_t bytes)
{
	if (bytes < COUNT_OF(messages->ends_class))
		messages->ends_class[bytes] = true;
}

bool messages_survey(struct blurred_messages *messages, const struct event *event)
{
	if (!event_talks(event))
		return true;
	if (messages_use(messages, event) == PIPE_ORDERS) {
		uint64_t bytes = event->length - (event->kind == EVENT_SEND ? LENGTH_BYTES : 0);

		messages_end_class(messages, bytes - 1);
		messages_end_class(messages, bytes + ECHO_BYTES);
	}
	return vector_cover(&messages->streams, 2 * ((size_t)event->thread + 1));
}

/* The greatest size that the analyzer takes as it takes this one. */
static uint64_t messages_notice_size(const struct blurred_messages *messages, uint64_t bytes)
{
	if (bytes < NOTICE_LEAST_BYTES)
		return bytes <= FINAL_REPLY_BYTES ? FINAL_REPLY_BYTES : NOTICE_LEAST_BYTES - 1;
	while (bytes < MESSAGES_NOTICE_MOST_BYTES && !messages->ends_class[bytes])
		bytes++;
	return bytes;
}

/* Never less than `bytes`, so that each of a message's calls still has something to move. */
static uint64_t messages_size(const struct blurred_messages *messages, const struct event *event,
			      uint64_t bytes)
{
	enum pipe_use use = messages_use(messages, event);
	uint64_t power = round_down_to_power(bytes);

	if (bytes <= LENGTH_BYTES)
		return bytes;
	if (use == PIPE_ORDERS)
		return bytes <= SHORT_BYTES ? bytes : round_up(bytes, power / ORDER_SHARES);
	if (use == PIPE_REPLIES && bytes <= MESSAGES_NOTICE_MOST_BYTES)
		return messages_notice_size(messages, bytes);
	if (use == PIPE_REPLIES && bytes < SHORT_BYTES)
		return min(round_up(bytes, LEAST_UNIT_BYTES), SHORT_BYTES - 1UL);
	return round_up(bytes,
			max(power / (event->flags & CHANNEL_SOCKET ? SOCKET_SHARES : PIPE_SHARES),
			    LEAST_UNIT_BYTES));
}

/* What follows a full buffer is the rest of something larger. Half a buffer stands for it. */
static uint64_t stream_hide_rest(const struct message_stream *stream, uint64_t bytes)
{
	return bytes > LENGTH_BYTES && bytes < stream->buffer_bytes ? stream->buffer_bytes / 2
								    : bytes;
}

static uint64_t messages_asked(const struct blurred_messages *messages,
			       const struct message_stream *stream, const struct event *event,
			       uint64_t asked)
{
	/* Both ends round the same number. Else the two would narrow it down. */
	bool joined = event->kind == EVENT_RECEIVE && stream->after_length &&
		      asked > LENGTH_BYTES && asked <= JOINED_MOST_BYTES;
	uint64_t more = joined ? LENGTH_BYTES : 0;

	if (asked && asked == stream->true_left_bytes)
		return stream->left_bytes;
	return messages_size(messages, event, stream_hide_rest(stream, asked) + more) - more;
}

void messages_blur(struct blurred_messages *messages, struct event *event)
{
	uint64_t asked = min(event->length, TRACE_MAX_BYTES), moved = max(event->result, 0L), bytes;
	struct message_stream *stream;

	if (!event_talks(event))
		return;
	stream = &messages->streams.items[2 * event->thread + (event->kind == EVENT_SEND)];
	if (stream->channel != event->offset)
		*stream = (struct message_stream){ event->offset };
	event->length = messages_asked(messages, stream, event, asked);
	if (!moved)
		return;
	if (moved >= asked)
		bytes = asked ? event->length : messages_size(messages, event, moved);
	else if (messages_use(messages, event) != PIPE_OTHER)
		bytes = round_down_to_power(moved);
	else
		bytes = min(messages_size(messages, event, stream_hide_rest(stream, moved)),
			    max(event->length, 2UL) - 1);
	bytes = min(bytes, (uint64_t)TRACE_MAX_RESULT);
	event->result = (int64_t)bytes;
	stream->true_left_bytes = asked - min(moved, asked);
	stream->left_bytes = max(event->length - min(bytes, event->length), 1UL);
	stream->after_length = asked == LENGTH_BYTES && moved == asked;
	stream->buffer_bytes = moved % PAGE_BYTES || messages_use(messages, event) != PIPE_OTHER
				       ? 0
				       : round_down_to_power(moved);
}

void messages_forget(struct blurred_messages *messages)
{
	map_free(&messages->loader_pipes);
	vector_free(&messages->streams);
}
