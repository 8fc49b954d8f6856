/* Makes one answer of all hosts' parts of an exchange. */
#include <string.h>

#include "courier.h"

struct letter *letter_new(enum letter_kind kind, const void *body, size_t size_bytes)
{
	struct letter *letter = malloc(sizeof(*letter) + size_bytes);

	if (letter)
		*letter = (struct letter){ .kind = kind, .size_bytes = size_bytes };
	if (letter && body)
		memcpy(letter->body, body, size_bytes);
	return letter;
}

struct error letter_error(const struct letter *letter)
{
	struct error err;

	memcpy(&err, letter->body, sizeof(err));
	err.message[sizeof(err.message) - 1] = 0;
	return err;
}

void answer_blame(const struct link *failed, struct error *err)
{
	error_set(err, 0, "%s: %s", failed->label, letter_error(failed->part).message);
}

static struct letter *answer_failure(int rc, const struct error *err)
{
	struct letter *answer = letter_new(LETTER_ANSWER, err, sizeof(*err));

	if (answer)
		answer->rc = rc;
	return answer;
}

/* What befell them all is no one host's. */
static struct letter *answer_first_failure(const struct courier *courier)
{
	const struct letter *first = courier->failed->part;
	struct error err = letter_error(first);

	for (uint32_t i = 0; i < courier->peers->hosts; i++) {
		const struct letter *part = courier->links[i].part;

		if (part->rc != first->rc || strcmp(letter_error(part).message, err.message) != 0) {
			answer_blame(courier->failed, &err);
			break;
		}
	}
	return answer_failure(first->rc, &err);
}

struct letter *answer_make(const struct courier *courier, team_merge *merge)
{
	const struct letter *own = courier->links[0].part;
	size_t total_bytes = 0, at = own->size_bytes;
	bool merges = own->method == METHOD_MERGE;
	struct error err = { 0 };
	struct letter *answer;

	if (courier->failed)
		return answer_first_failure(courier);
	for (uint32_t i = 0; i < courier->peers->hosts; i++) {
		const struct letter *part = courier->links[i].part;

		if (part->method != own->method || (merges && part->size_bytes != own->size_bytes))
			return answer_failure(
				fail(&err, EPROTO,
				     "%s is out of step with host 0; run the same build, trace and "
				     "options on every host",
				     courier->links[i].label),
				&err);
		total_bytes += part->size_bytes;
	}
	answer = letter_new(LETTER_ANSWER, NULL, merges ? own->size_bytes : total_bytes);
	if (!answer)
		return NULL;
	memcpy(answer->body, own->body, own->size_bytes);
	for (uint32_t i = 1; i < courier->peers->hosts; i++) {
		const struct letter *part = courier->links[i].part;

		if (!merges)
			memcpy((char *)answer->body + at, part->body, part->size_bytes);
		else if (merge)
			merge(answer->body, part->body);
		at += part->size_bytes;
	}
	return answer;
}
