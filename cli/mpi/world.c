/* Passes messages by MPI, with no call that waits: those spin, and hang on a host that is gone. */
#include "world.h"

#include <limits.h>
#include <mpi.h>
#include <signal.h>
#include <string.h>

#include "../program/command.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/vector.h"

#define TAG 0

/* MPI has the use of its data until the request is complete. */
struct mpi_transfer {
	MPI_Request request;
	struct peer_message message;
};

struct world {
	struct peers peers;
	char name[MPI_MAX_PROCESSOR_NAME];
	VECTOR(struct mpi_transfer) sends;
	struct mpi_transfer arrival; /* one at a time, which keeps them in order */
};

static int world_check(int code, struct error *err)
{
	char text[MPI_MAX_ERROR_STRING] = "";
	int length;

	if (code == MPI_SUCCESS)
		return 0;
	MPI_Error_string(code, text, &length);
	return fail(err, EHOSTDOWN, "the hosts cannot reach each other: %s", text);
}

/* The analyzer's check of MPI knows of no way to end a request but MPI_Wait. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
static int world_send(struct peers *peers, uint32_t to, const void *data, size_t size_bytes,
		      struct error *err)
{
	struct world *world = (struct world *)peers;
	void *copy = size_bytes <= INT_MAX ? malloc(size_bytes) : NULL;

	if (!copy || !vector_push(&world->sends,
				  (struct mpi_transfer){ MPI_REQUEST_NULL, { .data = copy } })) {
		free(copy);
		return fail_memory(err);
	}
	memcpy(copy, data, size_bytes);
	return world_check(MPI_Isend(copy, (int)size_bytes, MPI_BYTE, (int)to, TAG, MPI_COMM_WORLD,
				     &world->sends.items[world->sends.count - 1].request),
			   err);
}

static int world_reap_sends(struct world *world, struct error *err)
{
	for (size_t i = world->sends.count; i--;) {
		struct mpi_transfer *send = &world->sends.items[i];
		int done = 0;
		int rc = world_check(MPI_Test(&send->request, &done, MPI_STATUS_IGNORE), err);

		if (rc)
			return rc;
		if (done) {
			free(send->message.data);
			*send = world->sends.items[--world->sends.count];
		}
	}
	return 0;
}

static int world_start_arrival(struct world *world, struct error *err)
{
	struct mpi_transfer *arrival = &world->arrival;
	MPI_Status status;
	int found = 0, size = 0, rc = 0;

	/* Open MPI looks at the network only after a probe has found nothing. */
	for (int tries = 0; tries < 2 && !found && !rc; tries++)
		rc = world_check(MPI_Iprobe(MPI_ANY_SOURCE, TAG, MPI_COMM_WORLD, &found, &status),
				 err);
	if (rc || !found || (rc = world_check(MPI_Get_count(&status, MPI_BYTE, &size), err)))
		return rc;
	arrival->message = (struct peer_message){ status.MPI_SOURCE, malloc(size), size };
	if (!arrival->message.data)
		return fail_memory(err);
	return world_check(MPI_Irecv(arrival->message.data, size, MPI_BYTE, status.MPI_SOURCE, TAG,
				     MPI_COMM_WORLD, &arrival->request),
			   err);
}

static int world_receive(struct peers *peers, struct peer_message *message, struct error *err)
{
	struct world *world = (struct world *)peers;
	struct mpi_transfer *arrival = &world->arrival;
	int done = 0, rc = arrival->message.data ? 0 : world_start_arrival(world, err);

	if (!rc && arrival->message.data)
		rc = world_check(MPI_Test(&arrival->request, &done, MPI_STATUS_IGNORE), err);
	if (rc || !done)
		return rc ?: world_reap_sends(world, err);
	*message = arrival->message;
	arrival->message.data = NULL;
	return 1;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static bool world_busy(struct peers *peers)
{
	const struct world *world = (const struct world *)peers;

	return world->sends.count || world->arrival.message.data;
}

/* On whichever host it is, and so not through `stderr`, which only host 0 keeps. */
static void world_abandon(struct peers *peers, const struct error *why)
{
	FILE *out = fdopen(dup(STDERR_FILENO), "w");

	(void)peers;
	if (out) {
		fputs("traintrace: ", out);
		text_print(out, why->message);
		fputc('\n', out);
		fclose(out);
	}
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILED);
	_exit(EXIT_FAILED);
}

static void world_on_alarm(int number)
{
	static const char text[] = "traintrace: a host has not answered while MPI started or "
				   "ended; if it is only slow, give a longer --host-timeout\n";

	(void)number;
	(void)!write(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(EXIT_FAILED);
}

static void world_set_alarm(int64_t ns)
{
	signal(SIGALRM, world_on_alarm);
	alarm(divide_up(ns, NS_PER_S));
}

/* The threads that MPI starts must not take the signals that are to interrupt this one. */
static int world_start(int *level)
{
	sigset_t stops = stop_signals(), before;
	int code;

	pthread_sigmask(SIG_BLOCK, &stops, &before);
	code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, level);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code;
}

int world_open(struct peers **peers, int64_t most_ns, struct error *err)
{
	static const struct peers_calls calls = { world_send, world_receive, world_busy,
						  world_abandon };
	AUTO_FREE struct world *world = calloc(1, sizeof(*world));
	int level = 0, host = 0, hosts = 0, length = 0, code;

	if (!world)
		return fail_memory(err);
	world_set_alarm(most_ns);
	code = world_start(&level);
	alarm(0);
	if (code != MPI_SUCCESS)
		return fail(err, EIO,
			    "MPI did not start; run this under the mpirun of the MPI that it was "
			    "built with");
	if (level < MPI_THREAD_SERIALIZED)
		return fail(
			err, ENOTSUP,
			"this MPI cannot be called from a second thread; build with one that has "
			"MPI_THREAD_SERIALIZED");
	/* Until the handler is set, MPI itself ends the program on an error. */
	MPI_Comm_rank(MPI_COMM_WORLD, &host);
	MPI_Comm_size(MPI_COMM_WORLD, &hosts);
	MPI_Get_processor_name(world->name, &length);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	world->peers = (struct peers){ &calls, host, hosts, world->name };
	*peers = &take_pointer(&world)->peers;
	return 0;
}

void world_close(struct peers *peers, int64_t most_ns)
{
	struct world *world = (struct world *)peers;

	world_set_alarm(most_ns);
	MPI_Finalize();
	alarm(0);
	vector_free(&world->sends);
	free(world);
}
