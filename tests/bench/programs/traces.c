/* Writes the long traces of the benchmarks, through the real writer. */
#include <err.h>
#include <fcntl.h>
#include <string.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"
#include "format/trace.h"

#define DRIVE 1
#define FILES 1000000
#define WORKERS 8
#define AHEAD (2 * WORKERS)
#define BATCH_SIZE 32
#define COMPUTE_NS (10 * NS_PER_MS)
#define SHORT_STEP_NS (300 * NS_PER_US)
#define CPU_PERIOD_NS (10 * NS_PER_MS)
#define ORDER_BYTES 185
#define REPLY_BYTES 500
#define PLAIN_THREADS 8
#define PLAIN_DEPTH 32

struct generator {
	struct trace_writer *writer;
	struct error err;
	uint64_t events, wanted, seed;
	uint32_t threads, files;
};

/* A thread, and how far in time it has come. */
struct actor {
	uint32_t thread;
	int64_t ns, cpu_due_ns;
};

static void check(const struct generator *generator, int rc)
{
	if (rc)
		errx(1, "%s", generator->err.message);
}

static void emit(struct generator *generator, struct event event)
{
	check(generator, trace_writer_event(generator->writer, &event, &generator->err));
	generator->events++;
}

/* From the time given to half as much again. */
static int64_t about(struct generator *generator, int64_t ns)
{
	return ns + (int64_t)(random_next(&generator->seed) % (ns / 2 + 1));
}

/* The event follows the actor's last one after a moment. */
static void act(struct generator *generator, struct actor *actor, struct event event)
{
	event.thread = actor->thread;
	event.start_ns = actor->ns + about(generator, 2 * NS_PER_US);
	actor->ns = event_end_ns(&event);
	emit(generator, event);
	if (actor->ns < actor->cpu_due_ns)
		return;
	actor->cpu_due_ns = actor->ns + CPU_PERIOD_NS;
	emit(generator, (struct event){ actor->ns, 0, actor->ns / 2, actor->ns / 100, 0,
					actor->thread, .kind = EVENT_CPU });
}

static struct actor new_actor(struct generator *generator, uint32_t process, struct actor parent)
{
	uint32_t id = ++generator->threads;
	struct trace_thread thread = { id, process ?: id, parent.thread, 0, process ?: id,
				       id, "python" };
	struct actor actor = { id, parent.ns };

	check(generator, trace_writer_thread(generator->writer, &thread, &generator->err));
	act(generator, &actor, (struct event){ .kind = EVENT_START });
	return actor;
}

static uint64_t file_bytes(uint32_t id)
{
	return 70 * KIB + mix64(id) % (58 * KIB);
}

static void new_file(struct generator *generator, uint64_t size_bytes)
{
	uint32_t id = ++generator->files, class = mix64(id) % 1000;
	char path[128];
	struct trace_file file = { id, DRIVE, .inode = id, .size_bytes = size_bytes, .path = path };

	snprintf(path, sizeof(path), "/mnt/datasets/imagenet/train/n%08u/n%08u_%u.JPEG", class,
		 class, id);
	check(generator, trace_writer_file(generator->writer, &file, &generator->err));
}

/* The calls with which Pillow reads a JPEG, and the requests of the kernel's readahead. */
static void read_sample(struct generator *generator, struct actor *worker, uint32_t file)
{
	const uint64_t size = file_bytes(file), edges[] = { 0, 4 * KIB, 64 * KIB, size, size };
	const uint64_t blocks[] = { 0, 16 * KIB, 48 * KIB, 64 * KIB, round_up(size, 4 * KIB) };
	struct event call = { .duration_ns = about(generator, 5 * NS_PER_US), .object = file };

	if (file > generator->files)
		new_file(generator, size);
	for (int i = 0; i < 3; i++) {
		call.kind = i ? EVENT_STAT : EVENT_OPEN;
		call.flags = i ? STAT_OPEN_FILE : OPEN_READ;
		act(generator, worker, call);
	}
	for (int i = 0; i < 4; i++) {
		int64_t latency_ns = about(generator, 100 * NS_PER_US);

		emit(generator,
		     (struct event){ worker->ns, latency_ns, 128 * KIB * file + blocks[i],
				     blocks[i + 1] - blocks[i], 0, worker->thread, DRIVE,
				     EVENT_BLOCK_READ, BLOCK_READAHEAD });
		act(generator, worker,
		    (struct event){ 0, latency_ns, edges[i], i ? 64 * KIB : 4 * KIB,
				    (int64_t)(edges[i + 1] - edges[i]), 0, file, EVENT_READ });
	}
	worker->ns += about(generator, NS_PER_MS);
	act(generator, worker, (struct event){ .object = file, .kind = EVENT_CLOSE });
}

static int64_t send_message(struct generator *generator, struct actor *actor, int64_t ns,
			    uint64_t channel, int64_t bytes, uint16_t flags)
{
	actor->ns = max(actor->ns, ns);
	act(generator, actor,
	    (struct event){ 0, 0, channel, bytes + 4, bytes + 4, 0, 0, EVENT_SEND, flags });
	return actor->ns;
}

static void receive_message(struct generator *generator, struct actor *actor, int64_t sent_ns,
			    uint64_t channel, int64_t bytes, uint16_t flags)
{
	int64_t slept_ns = max(sent_ns - actor->ns, 0);

	act(generator, actor,
	    (struct event){ 0, slept_ns, channel, slept_ns, 1, 0, 0, EVENT_WAIT, WAIT_POLL });
	act(generator, actor, (struct event){ 0, 0, channel, 4, 4, 0, 0, EVENT_RECEIVE, flags });
	act(generator, actor,
	    (struct event){ 0, 0, channel, bytes, bytes, 0, 0, EVENT_RECEIVE, flags });
}

struct epoch {
	struct actor *trainer;
	struct {
		struct actor main, replier, sharer, feeder;
	} workers[WORKERS];
	uint64_t reply_pipe, stride;
	int64_t ready_ns[AHEAD], last_ready_ns;
};

static void order_batch(struct generator *generator, struct epoch *epoch, uint32_t batch)
{
	__auto_type worker = &epoch->workers[batch % WORKERS];
	uint64_t pipe = epoch->reply_pipe + 1 + batch % WORKERS;
	int64_t ns =
		send_message(generator, &worker->feeder, epoch->trainer->ns, pipe, ORDER_BYTES, 0);

	receive_message(generator, &worker->main, ns, pipe, ORDER_BYTES, 0);
	for (uint64_t i = 0; i < BATCH_SIZE; i++)
		read_sample(generator, &worker->main,
			    ((uint64_t)batch * BATCH_SIZE + i) * epoch->stride % FILES + 1);
	/* Replies stay in order, so that the trainer need not set any aside. */
	worker->main.ns = max(worker->main.ns, epoch->last_ready_ns);
	epoch->last_ready_ns = epoch->ready_ns[batch % AHEAD] = send_message(
		generator, &worker->replier, worker->main.ns, epoch->reply_pipe, REPLY_BYTES, 0);
}

/* After the reply, the two talk on a socket to pass the batch's shared memory. */
static void take_batch(struct generator *generator, struct epoch *epoch, uint32_t batch)
{
	struct actor *sides[] = { epoch->trainer, &epoch->workers[batch % WORKERS].sharer };

	receive_message(generator, epoch->trainer, epoch->ready_ns[batch % AHEAD],
			epoch->reply_pipe, REPLY_BYTES, 0);
	for (unsigned i = 0; i < 8; i++) {
		uint64_t socket = (1ULL << 32) + 2ULL * batch;
		int64_t ns = send_message(generator, sides[i % 2], 0, socket + i % 2, 20,
					  CHANNEL_SOCKET);

		receive_message(generator, sides[1 - i % 2], ns, socket + 1 - i % 2, 20,
				CHANNEL_SOCKET);
	}
}

static void write_epoch(struct generator *generator, struct actor *trainer, uint64_t stride)
{
	struct epoch epoch = { trainer, .reply_pipe = 1000ULL * generator->threads,
			       .stride = stride };
	uint32_t ordered = 0;

	for (unsigned i = 0; i < WORKERS; i++) {
		struct actor main = epoch.workers[i].main = new_actor(generator, NO_ID, *trainer);

		epoch.workers[i].replier = new_actor(generator, main.thread, main);
		epoch.workers[i].sharer = new_actor(generator, main.thread, main);
		epoch.workers[i].feeder = new_actor(generator, trainer->thread, *trainer);
	}
	while (ordered < AHEAD)
		order_batch(generator, &epoch, ordered++);
	for (uint32_t step = 0; step < ordered; step++) {
		take_batch(generator, &epoch, step);
		if (ordered < FILES / BATCH_SIZE && generator->events < generator->wanted)
			order_batch(generator, &epoch, ordered++);
		act(generator, trainer,
		    (struct event){ 0, 200 * NS_PER_US, 0, 20 * MIB, .kind = EVENT_UNMAP });
		trainer->ns += COMPUTE_NS;
		trace_writer_watermark(generator->writer, trainer->ns - NS_PER_S);
	}
	for (unsigned i = 0; i < WORKERS; i++) {
		uint64_t pipe = epoch.reply_pipe + 1 + i;
		int64_t ns =
			send_message(generator, &epoch.workers[i].feeder, trainer->ns, pipe, 4, 0);

		receive_message(generator, &epoch.workers[i].main, ns, pipe, 4, 0);
	}
	act(generator, trainer,
	    (struct event){ 0, NS_PER_MS, .kind = EVENT_WAIT, .flags = WAIT_CHILD });
}

/* Files are numbered as the first epoch meets them; a prime stride shuffles the later ones. */
static void write_pytorch(struct generator *generator)
{
	struct actor trainer = new_actor(generator, NO_ID, (struct actor){ 0 });

	for (uint64_t stride = 1; generator->events < generator->wanted;
	     stride = stride * 7919 % FILES)
		write_epoch(generator, &trainer, stride);
}

/* Random 4 KiB reads, by streams that each wait for their last one. */
static void write_random(struct generator *generator, uint16_t kind, unsigned streams)
{
	const uint64_t size_bytes = 1024 * GIB;
	int64_t free_ns[PLAIN_DEPTH] = { 0 };

	if (kind == EVENT_READ)
		new_file(generator, size_bytes);
	for (unsigned i = 0; i < streams; i++)
		new_actor(generator, NO_ID, (struct actor){ 0 });
	for (int64_t ns = NS_PER_MS; generator->events < generator->wanted; ns += 100 * NS_PER_US) {
		for (unsigned i = 0; i < streams; i++) {
			uint64_t offset =
				random_next(&generator->seed) % (size_bytes / 4096) * 4096;
			int64_t start_ns = max(free_ns[i], ns - 100 * NS_PER_US);

			free_ns[i] = ns + about(generator, 100 * NS_PER_US) - 100 * NS_PER_US;
			emit(generator,
			     (struct event){ start_ns, free_ns[i] - start_ns, offset, 4096,
					     kind == EVENT_READ ? 4096 : 0, i + 1, 1, kind });
		}
		trace_writer_watermark(generator->writer, ns);
	}
}

/* A trainer that marks its steps, and reads one sample before each. */
static void write_steps(struct generator *generator)
{
	struct actor trainer = new_actor(generator, NO_ID, (struct actor){ 0 });
	struct event mark = { .thread = trainer.thread, .kind = EVENT_MARK };

	new_file(generator, 4 * KIB * generator->wanted);
	for (uint64_t step = 0; generator->events < generator->wanted; step++) {
		emit(generator, (struct event){ trainer.ns + 500, 5 * NS_PER_US, 4 * KIB * step,
						4 * KIB, 4 * KIB, trainer.thread, 1, EVENT_READ });
		mark.start_ns = trainer.ns + 6 * NS_PER_US;
		mark.flags = MARK_STEP_BEGIN;
		emit(generator, mark);
		trainer.ns = mark.start_ns += SHORT_STEP_NS;
		mark.flags = MARK_STEP_END;
		emit(generator, mark);
	}
}

int main(int argc, char **argv)
{
	struct trace_drive drive = { DRIVE, .name = "nvme0n1", .model = "", .scheduler = "" };
	struct generator generator = { .seed = 1 };
	json_object *header = json_object_new_object();
	int fd;

	if (argc != 4)
		errx(2, "usage: traces pytorch|reads|blocks|steps EVENTS FILE");
	check(&generator, units_parse_count(argv[2], &generator.wanted, &generator.err));
	fd = open(argv[3], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (fd < 0)
		err(1, "cannot write %s", argv[3]);
	check(&generator,
	      trace_writer_open(&generator.writer, fd, argv[3], header, &generator.err));
	check(&generator, trace_writer_drive(generator.writer, &drive, &generator.err));
	if (strcmp(argv[1], "pytorch") == 0)
		write_pytorch(&generator);
	else if (strcmp(argv[1], "reads") == 0)
		write_random(&generator, EVENT_READ, PLAIN_THREADS);
	else if (strcmp(argv[1], "blocks") == 0)
		write_random(&generator, EVENT_BLOCK_READ, PLAIN_DEPTH);
	else if (strcmp(argv[1], "steps") == 0)
		write_steps(&generator);
	else
		errx(2, "%s is no shape; give pytorch, reads, blocks or steps", argv[1]);
	check(&generator, trace_writer_finish(generator.writer, &generator.err));
	trace_writer_close(generator.writer);
	json_object_put(header);
	return 0;
}
