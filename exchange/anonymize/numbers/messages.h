/* What --strict does to the sizes of messages on pipes and sockets. */
#pragma once

#include "analyze/evidence.h"
#include "base/vector.h"

/* A DataLoader's notices, such as "exhausted", take up to so many bytes. */
#define MESSAGES_NOTICE_MOST_BYTES 140

/* One thread's calls in one direction. */
struct message_stream {
	uint64_t channel;
	uint64_t true_left_bytes, left_bytes; /* of a message that the last call did not finish */
	uint64_t buffer_bytes; /* what the last call moved, if that was whole pages */
	bool after_length;     /* the last call moved a message's length alone */
};

/* Zeroed is empty. */
struct blurred_messages {
	struct map loader_pipes; /* as evidence_of_pipes gives them */
	VECTOR(struct message_stream) streams;
	bool ends_class[MESSAGES_NOTICE_MOST_BYTES]; /* one byte more may mean something else */
};

/* Both take the true trace's events. The first sees them all before the second sees any. */
bool messages_survey(struct blurred_messages *messages, const struct event *event);
void messages_blur(struct blurred_messages *messages, struct event *event);
void messages_forget(struct blurred_messages *messages);
