/* Writes a workload's transfers and syncs as an iolog of fio, with the opens that they need. */
#include "exchange/iolog.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"
#include "put.h"
#include "timetable.h"

/* With those that fio keeps open for I/O in flight, they fit the usual limit of 1,024. */
#define IOLOG_MAX_OPEN 512
#define IOLOG_MAX_DEPTH 256
/* fio gives each request in flight a buffer of the longest one's size. */
#define IOLOG_BUFFER_BYTES GIB
/* fio holds a log in memory, at about 100 bytes a line. */
#define IOLOG_MAX_LINES (1ULL << 28)
#define IOLOG_MANY_FILES 10000
#define IOLOG_CHECK_OPS 4096

struct iolog_file {
	uint64_t size_bytes; /* by now */
	uint32_t folder;
	uint32_t holders; /* opens of the job's that it has not closed */
	uint16_t slot;	  /* plus one, while the log has it open */
	bool added, is_folder;
};

struct iolog {
	const struct iolog_job *job;
	VECTOR(struct iolog_file) files;
	uint32_t slots[IOLOG_MAX_OPEN]; /* files, plus one */
	unsigned hand;
	int64_t now_ns, waited_ms;
	uint64_t lines, added, evicted, trims;
	uint64_t ops[2], bytes[2]; /* read and written */
	uint64_t clipped_bytes, longest_bytes;
	uint64_t alignments;	/* all offsets and lengths, ORed */
	bool buffered, rereads; /* some transfer was; some read is of a file that is written */
};

static void iolog_put(struct iolog *log, uint32_t index, const char *action, const uint64_t *range)
{
	char line[IOLOG_NAME_BYTES + 128], *at = line;

	/* fio leaves out the gap after a time of 0. */
	if (log->job->version == 3) {
		at = put_digits(at, log->now_ns / NS_PER_US + 1);
		*at++ = ' ';
	}
	log->job->name(log->job->context, log->files.items[index].folder, index, at);
	at = stpcpy(put_literal(at + strlen(at), " "), action);
	for (int i = 0; range && i < 2; i++)
		at = put_digits(put_literal(at, " "), range[i]);
	*at++ = '\n';
	fwrite_unlocked(line, at - line, 1, log->job->out);
	log->lines++;
}

static void iolog_close(struct iolog *log, uint32_t index)
{
	struct iolog_file *file = &log->files.items[index];

	if (!file->slot)
		return;
	iolog_put(log, index, "close", NULL);
	log->slots[file->slot - 1] = 0;
	file->slot = 0;
}

static void iolog_open(struct iolog *log, uint32_t index)
{
	struct iolog_file *file = &log->files.items[index];

	if (file->slot)
		return;
	if (!file->added)
		iolog_put(log, index, "add", NULL);
	log->added += !file->added;
	file->added = true;
	for (int i = 0; i < IOLOG_MAX_OPEN && log->slots[log->hand]; i++)
		log->hand = (log->hand + 1) % IOLOG_MAX_OPEN;
	if (log->slots[log->hand]) {
		iolog_close(log, log->slots[log->hand] - 1);
		log->evicted++;
	}
	log->slots[log->hand] = index + 1;
	file->slot = log->hand + 1;
	log->hand = (log->hand + 1) % IOLOG_MAX_OPEN;
	iolog_put(log, index, "open", NULL);
}

static void iolog_act(struct iolog *log, uint32_t index, const char *action, uint64_t offset,
		      uint64_t length)
{
	iolog_open(log, index);
	/* fio takes a wait as milliseconds since the start, whatever its manual says. */
	if (log->job->version == 2 && log->now_ns / NS_PER_MS > log->waited_ms) {
		log->waited_ms = log->now_ns / NS_PER_MS;
		iolog_put(log, index, "wait", (uint64_t[]){ log->waited_ms, 0 });
	}
	iolog_put(log, index, action, (uint64_t[]){ offset, length });
}

/* To fio, a read that meets the end of its file is an error. */
static void iolog_transfer(struct iolog *log, const struct op *op, bool writes)
{
	struct iolog_file *file = &log->files.items[op->file];
	uint64_t length = op->moved_bytes;
	struct workload_file facts;

	if (!writes)
		length = min(length, file->size_bytes - min(op->offset, file->size_bytes));
	log->clipped_bytes += op->moved_bytes - length;
	if (!length)
		return;
	if (log->ops[true] && !writes && !log->rereads) {
		workload_file(log->job->workload, op->file, &facts);
		log->rereads = facts.written && !facts.existed;
	}
	file->size_bytes = max(file->size_bytes, op->offset + length);
	log->ops[writes]++;
	log->bytes[writes] += length;
	log->longest_bytes = max(log->longest_bytes, length);
	log->alignments |= op->offset | length;
	log->buffered |= op->kind == EVENT_FAULT ||
			 (op->kind < EVENT_BLOCK_READ && !(op->flags & IO_DIRECT));
	iolog_act(log, op->file, writes ? "write" : "read", op->offset, length);
}

static void iolog_take(struct iolog *log, const struct op *op)
{
	struct iolog_file *file = &log->files.items[op->file];

	if (file->is_folder)
		return;
	switch (op->kind) {
	case EVENT_READ:
	case EVENT_BLOCK_READ:
		iolog_transfer(log, op, false);
		break;
	case EVENT_FAULT:
		iolog_transfer(log, op, op->flags & FAULT_WRITE);
		break;
	case EVENT_WRITE:
	case EVENT_BLOCK_WRITE:
		iolog_transfer(log, op, true);
		break;
	case EVENT_SYNC:
	case EVENT_BLOCK_FLUSH:
		/* A file that the job made is not there before its first write. */
		if (file->size_bytes)
			iolog_act(log, op->file,
				  op->kind == EVENT_SYNC && !op->flags ? "sync" : "datasync", 0, 0);
		break;
	case EVENT_OPEN:
		file->holders++;
		break;
	case EVENT_CLOSE:
		file->holders -= file->holders > 0;
		if (!file->holders)
			iolog_close(log, op->file);
		break;
	default:
		log->trims += op->kind == EVENT_BLOCK_TRIM;
	}
}

static void iolog_warn(const struct iolog *log, bool direct, struct warnings *warnings)
{
	if (log->clipped_bytes)
		warnings_add(warnings,
			     "left out %s that page faults or reads took from beyond the ends of "
			     "their files, as fio knows them",
			     units_size((double)log->clipped_bytes).text);
	if (log->trims)
		warnings_add(warnings, "left out %s trim%s, since fio cannot trim a file",
			     units_count((double)log->trims).text, log->trims == 1 ? "" : "s");
	if (log->evicted)
		warnings_add(warnings,
			     "the log keeps at most %d files open, so it closes %s sooner than the "
			     "job did",
			     IOLOG_MAX_OPEN, units_count((double)log->evicted).text);
	if (log->added > IOLOG_MANY_FILES)
		warnings_add(warnings,
			     "fio searches all %s files for each line, so it may take minutes or "
			     "hours to load the log",
			     units_count((double)log->added).text);
	if (!log->buffered && !direct)
		warnings_add(warnings, "the job's I/O was direct, but not all of it is whole "
				       "sectors, so fio's goes through the page cache");
	if (direct && log->alignments % (4 * KIB))
		warnings_add(warnings, "some requests are not multiples of 4 KiB; on a drive with "
				       "such sectors, leave out --direct=1");
}

static void iolog_report(const struct iolog *log, uint64_t depth, json_object *report,
			 struct warnings *warnings)
{
	bool direct = !log->buffered && log->alignments % 512 == 0;
	char options[64];

	/* A read must not overtake the write that makes its bytes. */
	depth = log->rereads ? 1 : min(depth, (uint64_t)IOLOG_MAX_DEPTH);
	depth = min(depth, IOLOG_BUFFER_BYTES / log->longest_bytes);
	snprintf(options, sizeof(options), "--ioengine=%s --iodepth=%lu",
		 direct ? "libaio" : "io_uring", depth);
	json_set_text(report, "queued_options", depth > 1 ? options : NULL);
	/*
	 * With a queue, fio leaves what is in flight at the log's end out of its totals. Its advice
	 * would change the readahead.
	 */
	json_set_text(report, "fio_options",
		      direct ? "--ioengine=psync --direct=1" : "--ioengine=psync --fadvise_hint=0");
	json_set_count(report, "lines", log->lines);
	json_set_count(report, "files", log->added);
	json_set_count(report, "read_ops", log->ops[false]);
	json_set_count(report, "read_bytes", log->bytes[false]);
	json_set_count(report, "write_ops", log->ops[true]);
	json_set_count(report, "write_bytes", log->bytes[true]);
	json_set_count(report, "left_out_bytes", log->clipped_bytes);
	json_set_number(report, "duration_s", (double)log->now_ns / NS_PER_S);
	iolog_warn(log, direct, warnings);
}

static void iolog_free(struct iolog *log)
{
	vector_free(&log->files);
}

static int iolog_check(const struct iolog *log, uint64_t ops, struct error *err)
{
	if (stop_requested)
		return fail(err, EINTR, "stopped before the export was whole");
	if (ferror(log->job->out))
		return fail(err, errno, "cannot write %s: %m", log->job->out_name);
	if (max(log->lines, ops / 4) > IOLOG_MAX_LINES)
		return fail(err, E2BIG,
			    "the log is over the limit of %llu lines, more than fio can hold; "
			    "export fewer --steps",
			    IOLOG_MAX_LINES);
	progress_report(log->job->progress, "Exporting", log->lines, 0);
	return 0;
}

int iolog_write(const struct iolog_job *job, json_object *report, struct warnings *warnings,
		struct error *err)
{
	AUTO(timetable_free) struct timetable timetable = { job->workload };
	AUTO(iolog_free) struct iolog log = { job };
	uint64_t ops = 0;
	struct op op;
	int rc;

	if (!vector_cover(&log.files, job->workload->files))
		return fail_memory(err);
	for (uint32_t i = 0; i < job->workload->files; i++) {
		struct workload_file file;

		workload_file(job->workload, i, &file);
		log.files.items[i] =
			(struct iolog_file){ file.existed ? file.size_bytes : 0, file.folder,
					     .is_folder = file.type == FILE_FOLDER };
	}
	fprintf(job->out, "fio version %u iolog\n", job->version);
	while ((rc = timetable_next(&timetable, &op, &log.now_ns, err)) > 0) {
		if (op.kind != OP_THINK)
			iolog_take(&log, &op);
		if (++ops % IOLOG_CHECK_OPS == 0 && (rc = iolog_check(&log, ops, err)))
			break;
	}
	if (rc)
		return rc;
	if (!log.longest_bytes)
		return fail(err, ENODATA, "the trace has no reads or writes that fio could replay");
	for (int i = 0; i < IOLOG_MAX_OPEN; i++)
		if (log.slots[i])
			iolog_close(&log, log.slots[i] - 1);
	iolog_report(&log, timetable.depth, report, warnings);
	return 0;
}
