/* Reads a trace from end to end, with a second thread that decodes its frames ahead. */
#include "scan.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#define SCAN_READS (TRACE_KEPT_FRAMES + 1)

/* What one read of a frame gave. */
struct scan_read {
	struct trace_frame frame;
	uint64_t read_bytes, size_bytes;
	int rc;
	struct error err;
};

struct scan_pass {
	const struct scan *scan;
	const struct progress *progress;
	struct trace_reader *reader;
	struct trace_sorter *sorter;	    /* or NULL */
	struct scan_read reads[SCAN_READS]; /* a ring */
	sem_t empty, full;
	atomic_bool ended;
};

static void scan_read(const struct scan_pass *pass, struct scan_read *read)
{
	const struct trace_status *status = trace_reader_status(pass->reader);
	const struct scan *scan = pass->scan;
	int rc = 1;

	while (rc > 0 && !pass->sorter && scan->wants_frame &&
	       !scan->wants_frame(scan->context, status->frames))
		rc = trace_reader_skip(pass->reader, &read->err);
	if (rc > 0)
		rc = pass->sorter ? trace_sorter_next(pass->sorter, &read->frame, &read->err)
				  : trace_reader_next(pass->reader, &read->frame, &read->err);
	read->rc = rc;
	read->read_bytes = status->read_bytes;
	read->size_bytes = status->size_bytes;
}

/* 1 to go on, 0 at the end, or a negative errno. */
static int scan_take(const struct scan_pass *pass, const struct scan_read *read, struct error *err)
{
	if (read->rc < 0)
		*err = read->err;
	if (read->rc <= 0)
		return read->rc;
	if (stop_requested)
		return fail(err, EINTR, "stopped while reading the trace");
	progress_report(pass->progress, pass->scan->what, read->read_bytes, read->size_bytes);
	return pass->scan->take(pass->scan->context, &read->frame, err) ?: 1;
}

static void *scan_read_ahead(void *context)
{
	struct scan_pass *pass = context;

	for (unsigned at = 0;; at = (at + 1) % SCAN_READS) {
		TEMP_FAILURE_RETRY(sem_wait(&pass->empty));
		if (pass->ended)
			return NULL;
		trace_reader_keep(pass->reader);
		scan_read(pass, &pass->reads[at]);
		sem_post(&pass->full);
		if (pass->reads[at].rc <= 0)
			return NULL;
	}
}

static int scan_take_behind(struct scan_pass *pass, pthread_t reader, struct error *err)
{
	int rc = 1;

	for (unsigned at = 0; rc > 0; at = (at + 1) % SCAN_READS) {
		TEMP_FAILURE_RETRY(sem_wait(&pass->full));
		rc = scan_take(pass, &pass->reads[at], err);
		pass->ended = rc <= 0;
		sem_post(&pass->empty);
	}
	pthread_join(reader, NULL);
	return rc;
}

static int scan_alone(struct scan_pass *pass, struct error *err)
{
	int rc;

	do {
		scan_read(pass, pass->reads);
		rc = scan_take(pass, pass->reads, err);
	} while (rc > 0);
	return rc;
}

int scan_trace(struct trace_reader *reader, const struct scan *scan,
	       const struct progress *progress, struct error *err)
{
	AUTO(trace_sorter_cleanup) struct trace_sorter *sorter = NULL;
	struct scan_pass pass = { scan, progress, reader };
	pthread_t thread;
	int rc = trace_reader_rewind(reader, err);

	if (!rc && scan->in_order)
		rc = trace_sorter_open(&sorter, reader, err);
	if (rc)
		return rc;
	pass.sorter = sorter;
	sem_init(&pass.empty, false, SCAN_READS);
	sem_init(&pass.full, false, 0);
	/* A sorter has room for one frame only. */
	if (sorter || pthread_create(&thread, NULL, scan_read_ahead, &pass))
		rc = scan_alone(&pass, err);
	else
		rc = scan_take_behind(&pass, thread, err);
	sem_destroy(&pass.empty);
	sem_destroy(&pass.full);
	return rc;
}
