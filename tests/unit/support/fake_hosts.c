/* Peers in memory. */
#include "fake_hosts.h"

#include <string.h>

#include "base/clock.h"
#include "check.h"

/* Real time, which a busy machine must not use up. */
#define USUAL_PATIENCE_NS (120 * NS_PER_S)

static int fake_send(struct peers *peers, uint32_t to, const void *data, size_t size_bytes,
		     struct error *err)
{
	struct fake_host *host = (struct fake_host *)peers;
	AUTO_FREE void *copy = malloc(size_bytes);
	bool sent;

	if (host->mute || !copy)
		return copy ? 0 : fail_memory(err);
	memcpy(copy, data, size_bytes);
	pthread_mutex_lock(&host->all->lock);
	sent = vector_push(&host->all->of[to].inbox,
			   (struct peer_message){ peers->host, take_pointer(&copy), size_bytes });
	pthread_mutex_unlock(&host->all->lock);
	return sent ? 0 : fail_memory(err);
}

static int fake_receive(struct peers *peers, struct peer_message *message, struct error *err)
{
	struct fake_host *host = (struct fake_host *)peers;
	bool any;

	(void)err;
	pthread_mutex_lock(&host->all->lock);
	any = host->inbox.count;
	if (any) {
		*message = host->inbox.items[0];
		memmove(host->inbox.items, host->inbox.items + 1,
			--host->inbox.count * sizeof(*message));
	}
	pthread_mutex_unlock(&host->all->lock);
	return any;
}

static bool fake_busy(struct peers *peers)
{
	(void)peers;
	return false;
}

/* As mpirun would, it ends the others too: by a message that none understands. */
static void fake_abandon(struct peers *peers, const struct error *why)
{
	((struct fake_host *)peers)->abandoned = *why;
	for (uint32_t i = 0; i < peers->hosts; i++)
		fake_send(peers, i, "", 1, &(struct error){ 0 });
}

static void *fake_run(void *context)
{
	struct fake_host *host = context;

	host->rc = team_open(&host->team, &host->peers, host->all->patience_ns, &host->stop,
			     &host->err);
	if (!host->rc)
		host->rc = team_agree(host->team, host->all->work(host), &host->err);
	team_close(take_pointer(&host->team));
	return NULL;
}

struct fake_hosts *fake_hosts_run(uint32_t count, int (*work)(struct fake_host *host),
				  void *context)
{
	return fake_hosts_run_within(USUAL_PATIENCE_NS, count, work, context);
}

struct fake_hosts *fake_hosts_run_within(int64_t patience_ns, uint32_t count,
					 int (*work)(struct fake_host *host), void *context)
{
	static const struct peers_calls calls = { fake_send, fake_receive, fake_busy,
						  fake_abandon };
	struct fake_hosts *hosts = calloc(1, sizeof(*hosts));

	REQUIRE(hosts && count <= FAKE_MOST_HOSTS && !pthread_mutex_init(&hosts->lock, NULL));
	hosts->work = work;
	hosts->patience_ns = patience_ns;
	for (uint32_t i = 0; i < count; i++)
		hosts->of[i] = (struct fake_host){ { &calls, i, count, "node" },
						   hosts,
						   .context = context,
						   .report = json_object_new_object() };
	for (uint32_t i = 0; i < count; i++)
		REQUIRE(!pthread_create(&hosts->of[i].thread, NULL, fake_run, &hosts->of[i]));
	for (uint32_t i = 0; i < count; i++)
		pthread_join(hosts->of[i].thread, NULL);
	return hosts;
}

void fake_hosts_close(struct fake_hosts *hosts)
{
	for (size_t i = 0; hosts && i < FAKE_MOST_HOSTS; i++) {
		struct fake_host *host = &hosts->of[i];

		while (host->inbox.count)
			free(host->inbox.items[--host->inbox.count].data);
		vector_free(&host->inbox);
		json_object_put(host->report);
	}
	free(hosts);
}
