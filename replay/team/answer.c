/* Makes one answer of all hosts' parts of an exchange. */
#include "answer.h"

#include <string.h>

struct packet *packet_new(enum packet_kind kind, const void *body, size_t size_bytes)
{
	struct packet *packet = malloc(sizeof(*packet) + size_bytes);

	if (packet)
		*packet = (struct packet){ .kind = kind, .size_bytes = size_bytes };
	if (packet && body)
		memcpy(packet->body, body, size_bytes);
	return packet;
}

struct error packet_error(const struct packet *packet)
{
	struct error err;

	memcpy(&err, packet->body, sizeof(err));
	err.message[sizeof(err.message) - 1] = 0;
	return err;
}

void answer_blame(const struct link *failed, struct error *err)
{
	error_set(err, 0, "%s: %s", failed->label, packet_error(failed->part).message);
}

static struct packet *answer_failure(int rc, const struct error *err)
{
	struct packet *answer = packet_new(PACKET_ANSWER, err, sizeof(*err));

	if (answer)
		answer->rc = rc;
	return answer;
}

/* What befell them all is no one host's. */
static struct packet *answer_first_failure(const struct link *links, uint32_t hosts,
					   const struct link *failed)
{
	const struct packet *first = failed->part;
	struct error err = packet_error(first);

	for (uint32_t i = 0; i < hosts; i++) {
		const struct packet *part = links[i].part;

		if (part->rc != first->rc || strcmp(packet_error(part).message, err.message) != 0) {
			answer_blame(failed, &err);
			break;
		}
	}
	return answer_failure(first->rc, &err);
}

struct packet *answer_make(const struct link *links, uint32_t hosts, const struct link *failed,
			   team_merge *merge)
{
	const struct packet *own = links[0].part;
	size_t total_bytes = 0, at = own->size_bytes;
	bool merges = own->method == METHOD_MERGE;
	struct error err = { 0 };
	struct packet *answer;

	if (failed)
		return answer_first_failure(links, hosts, failed);
	for (uint32_t i = 0; i < hosts; i++) {
		const struct packet *part = links[i].part;

		if (part->method != own->method || (merges && part->size_bytes != own->size_bytes))
			return answer_failure(fail(&err, EPROTO,
						   "%s is out of sync with host 0; run the same "
						   "build, trace and options on every host",
						   links[i].label),
					      &err);
		total_bytes += part->size_bytes;
	}
	answer = packet_new(PACKET_ANSWER, NULL, merges ? own->size_bytes : total_bytes);
	if (!answer)
		return NULL;
	memcpy(answer->body, own->body, own->size_bytes);
	for (uint32_t i = 1; i < hosts; i++) {
		const struct packet *part = links[i].part;

		if (!merges)
			memcpy((char *)answer->body + at, part->body, part->size_bytes);
		else if (merge)
			merge(answer->body, part->body);
		at += part->size_bytes;
	}
	return answer;
}
