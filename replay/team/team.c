/* The exchanges of a team, as the thread that does the work sees them. */
#include <string.h>

#include "base/arith.h"
#include "transport.h"

struct team {
	struct transport transport;
	int failure; /* that the hosts have agreed on */
	struct error why;
};

uint32_t team_host(const struct team *team)
{
	return team ? team->transport.peers->host : 0;
}

uint32_t team_hosts(const struct team *team)
{
	return team ? team->transport.peers->hosts : 1;
}

const char *team_label(const struct team *team, uint32_t host)
{
	return team->transport.links[host].label;
}

const char *team_name(const struct team *team, uint32_t host)
{
	return team->transport.links[host].name;
}

static void team_ask(struct team *team, int rc, enum method method, const void *value,
		     size_t size_bytes, struct question question)
{
	if (team->failure)
		return;
	question.part = packet_new(PACKET_PART, value, size_bytes);
	if (question.part) {
		question.part->rc = rc;
		question.part->method = method;
	}
	transport_ask(&team->transport, question);
}

/* NULL after a failure. */
static struct packet *team_await(struct team *team, struct error *err)
{
	AUTO_FREE struct packet *answer = NULL;

	if (!team->failure) {
		answer = transport_await(&team->transport, &team->why);
		team->failure = answer ? answer->rc : -EHOSTDOWN;
	}
	if (!team->failure)
		return take_pointer(&answer);
	if (answer)
		team->why = packet_error(answer);
	*err = team->why;
	return NULL;
}

static struct packet *team_join(struct team *team, enum method method, const void *value,
				size_t size_bytes, struct error *err)
{
	team_ask(team, 0, method, value, size_bytes, (struct question){ 0 });
	return team_await(team, err);
}

int team_agree(struct team *team, int rc, struct error *err)
{
	if (!team)
		return rc;
	team_ask(team, rc, METHOD_MERGE, err, rc ? sizeof(*err) : 0, (struct question){ 0 });
	free(team_await(team, err));
	return team->failure;
}

void team_resume(struct team *team)
{
	if (team)
		team->failure = 0;
}

void team_reduce_begin(struct team *team, const void *value, size_t size_bytes, team_merge *merge,
		       void (*wake)(void *context), void *context)
{
	team_ask(team, 0, METHOD_MERGE, value, size_bytes,
		 (struct question){ NULL, merge, wake, context });
}

bool team_answered(const struct team *team)
{
	return atomic_load_explicit(&team->transport.answered, memory_order_relaxed);
}

int team_reduce_end(struct team *team, void *value, size_t size_bytes, struct error *err)
{
	AUTO_FREE struct packet *answer = team_await(team, err);

	if (answer)
		memcpy(value, answer->body, size_bytes);
	return team->failure;
}

int team_reduce(struct team *team, void *value, size_t size_bytes, team_merge *merge,
		struct error *err)
{
	if (!team)
		return 0;
	team_reduce_begin(team, value, size_bytes, merge, NULL, NULL);
	return team_reduce_end(team, value, size_bytes, err);
}

int team_gather(struct team *team, const void *own, void *all, size_t size_bytes, struct error *err)
{
	AUTO_FREE struct packet *joined =
		team ? team_join(team, METHOD_JOIN, own, size_bytes, err) : NULL;

	if (team && !joined)
		return team->failure;
	memcpy(all, joined ? joined->body : own,
	       joined ? min(joined->size_bytes, size_bytes * team_hosts(team)) : size_bytes);
	return 0;
}

int team_find_alike(struct team *team, uint64_t key, double amount, struct alike *alike,
		    struct error *err)
{
	struct keyed {
		uint64_t key;
		double amount;
	} own = { key, amount };
	AUTO_FREE struct packet *all =
		team ? team_join(team, METHOD_JOIN, &own, sizeof(own), err) : NULL;

	*alike = (struct alike){ 0, all ? 0 : amount };
	for (size_t i = all ? all->size_bytes / sizeof(own) : 0; i--;) {
		const struct keyed *each = (const struct keyed *)all->body + i;

		if (each->key == key)
			*alike = (struct alike){ i, alike->amount + each->amount };
	}
	return team ? team->failure : 0;
}

int team_check_same(struct team *team, const char *text, const char *what, struct error *err)
{
	AUTO_FREE struct packet *first = NULL;

	if (!team)
		return 0;
	first = team_join(team, METHOD_JOIN, text, team_host(team) ? 0 : strlen(text) + 1, err);
	if (!first || !strcmp(text, (const char *)first->body))
		return team_agree(team, 0, err);
	return team_agree(team,
			  fail(err, EPROTO,
			       "it has %s than host 0, and all hosts need the same: \"%s\" against "
			       "\"%s\"",
			       what, text, (const char *)first->body),
			  err);
}

static struct packet *team_join_json(struct team *team, enum method method, json_object *value,
				     struct error *err)
{
	const char *text =
		value ? json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN) : "";

	return team_join(team, method, text ?: "", strlen(text ?: "") + 1, err);
}

int team_collect(struct team *team, json_object *value, json_object **list, struct error *err)
{
	AUTO_FREE struct packet *texts = team_join_json(team, METHOD_COLLECT, value, err);

	*list = json_object_new_array();
	for (size_t at = 0; texts && at < texts->size_bytes;) {
		const char *text = (const char *)texts->body + at;

		json_set(*list, NULL, json_tokener_parse(text));
		at += strlen(text) + 1;
	}
	return team->failure;
}

int team_spread(struct team *team, json_object *object, struct error *err)
{
	AUTO_FREE struct packet *texts = NULL;
	AUTO_JSON json_object *first = NULL;

	if (!team)
		return 0;
	texts = team_join_json(team, METHOD_JOIN, team_host(team) ? NULL : object, err);
	if (!texts || !team_host(team))
		return team->failure;
	first = json_tokener_parse((const char *)texts->body);
	if (!first)
		return fail_memory(err);
	json_object_object_foreach(first, key, value)
		json_set(object, key, json_object_get(value));
	return 0;
}

int64_t team_clock_offset_ns(const struct team *team)
{
	return team->transport.offset_ns;
}

/* The transport reads the labels only for a failure, and nothing else has been asked of it yet. */
static int team_introduce(struct team *team, struct error *err)
{
	char name[HOST_NAME_BYTES] = "";
	AUTO_FREE struct packet *names = NULL;

	snprintf(name, sizeof(name), "%s", team->transport.peers->name);
	names = team_join(team, METHOD_JOIN, name, sizeof(name), err);
	for (uint32_t i = 0; names && i < names->size_bytes / sizeof(name); i++) {
		struct link *link = &team->transport.links[i];

		memcpy(link->name, (const char *)names->body + i * sizeof(name), sizeof(name));
		snprintf(link->label, sizeof(link->label), "host %u (%s)", i, link->name);
	}
	return team->failure;
}

int team_open(struct team **out, struct peers *peers, int64_t patience_ns, _Atomic int *stop,
	      struct error *err)
{
	AUTO_FREE struct team *team = calloc(1, sizeof(*team));
	AUTO_FREE struct link *links = calloc(peers->hosts, sizeof(*links));
	int rc;

	if (!team || !links)
		return fail_memory(err);
	for (uint32_t i = 0; i < peers->hosts; i++)
		snprintf(links[i].label, sizeof(links[i].label), "host %u", i);
	team->transport = (struct transport){ peers, patience_ns, stop, links };
	rc = transport_start(&team->transport, err);
	if (rc)
		return rc;
	take_pointer(&links);
	*out = take_pointer(&team);
	rc = team_introduce(*out, err);
	if (rc)
		team_close(take_pointer(out));
	return rc;
}

void team_close(struct team *team)
{
	if (!team)
		return;
	transport_finish(&team->transport);
	free(team->transport.links);
	free(team);
}
