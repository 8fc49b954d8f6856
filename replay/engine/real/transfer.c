/* Reads and writes, carried on until a plain call would have returned. */
#include "transfer.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "../../host/noise.h"
#include "base/units.h"
#include "faults.h"

#define MOST_BUFFER_BYTES (4 * MIB)
/* The kernel's own limit on one call. */
#define MOST_CALL_BYTES 0x7ffff000ULL
/* A longer copy would hold up the other lanes for more than a hand-off to a thread costs. */
#define MOST_INLINE_BYTES (512 * KIB)

bool real_buffers_init(struct real_engine *real, const struct engine_setup *setup)
{
	uint64_t largest = min(setup->workload->largest_op_bytes, MOST_BUFFER_BYTES);
	uint64_t unit = max(real->folder.sector_bytes, (uint32_t)getpagesize());

	/* Faults become reads, and one may map a huge page. */
	if (setup->direct && largest < MOST_BUFFER_BYTES / 2)
		largest = MOST_BUFFER_BYTES / 2;
	/* Aligning may add a sector at each end. */
	real->buffer_bytes = min(round_up(largest, unit) + 2 * unit, MOST_BUFFER_BYTES);
	/* Scattered pages would split a request that the job's large folios kept whole. */
	real->make_buffer =
		setup->workload->level == LEVEL_BLOCK && largest > real->folder.unsplit_bytes
			? noise_make_contiguous
			: noise_make;
	real->sink = real->make_buffer(real->buffer_bytes);
	return real->sink && vector_reserve(&real->spare_buffers, (size_t)setup->requests + 1);
}

void real_buffers_free(struct real_engine *real)
{
	for (size_t i = 0; i < real->spare_buffers.count; i++)
		free(real->spare_buffers.items[i]);
	vector_free(&real->spare_buffers);
	free(real->sink);
}

/* The result counts only the bytes that were asked for, and none of the alignment. */
static void transfer_finish(struct real_engine *real, struct io_task *task, int64_t error)
{
	struct request *request = task->request;
	const struct op *op = &request->op;
	uint64_t asked = op->kind == EVENT_FAULT ? op->moved_bytes : op->length;
	uint64_t offset = real->folder.raw ? task->start : op->offset;
	uint64_t moved = task->at > offset ? min(task->at - offset, asked) : 0;

	request->direct = task->direct;
	if (task->direct && moved)
		request->padding_bytes =
			round_up(task->at - task->start, real->folder.sector_bytes) - moved;
	/* A device ends early only if it has shrunk or gone. */
	if (real->folder.raw && !error && task->at < task->end)
		error = -EIO;
	if (task->buffer)
		real->spare_buffers.items[real->spare_buffers.count++] =
			take_pointer(&task->buffer);
	real_finish(real, task, error ? error : (int64_t)moved);
}

/* Counts what a piece moved, and says whether the transfer is over. */
static bool transfer_advance(struct io_task *task, uint64_t moved)
{
	task->at += moved;
	if (!moved || task->at >= task->end)
		return true;
	if (task->writes || (task->direct && moved == task->piece_bytes))
		return false;
	/* A ring may cut a direct read short anywhere, but only the file's end is within a sector.
	 */
	if (task->direct && task->at % task->real->folder.sector_bytes)
		return true;
	return task_size_is_fixed(task) && task->at >= task->traits.size_bytes;
}

/* Sizes the next piece, and gives the flags for its call. */
static int transfer_next_piece(struct io_task *task, uint64_t most_bytes)
{
	task->piece_bytes = min(task->end - task->at, most_bytes);
	if (!task->writes)
		return 0;
	noise_renew(task->buffer, task->piece_bytes);
	return task->request->op.flags & (task_is_block(task) ? BLOCK_FUA : IO_SYNCED) ? RWF_DSYNC
										       : 0;
}

static bool transfer_flushes_first(const struct io_task *task)
{
	const struct op *op = &task->request->op;

	return op->kind == EVENT_BLOCK_WRITE && (op->flags & BLOCK_PREFLUSH);
}

/* A read into the sink is one call of any length, whose every vector is the sink. */
static int64_t task_transfer(struct io_task *task)
{
	size_t buffer_bytes = task->real->buffer_bytes;
	void *buffer = task->buffer ?: task->real->sink;
	struct iovec vectors[IOV_MAX];
	ssize_t moved;

	if (transfer_flushes_first(task) && fdatasync(task->fd))
		return -errno;
	do {
		int flags = transfer_next_piece(task, buffer_bytes * (task->buffer ? 1 : IOV_MAX));
		int count = 0;

		for (uint64_t at = 0; at < task->piece_bytes; at += buffer_bytes)
			vectors[count++] =
				(struct iovec){ buffer, min(task->piece_bytes - at, buffer_bytes) };
		moved = (task->writes ? pwritev2 : preadv2)(task->fd, vectors, count, task->at,
							    flags);
	} while (moved >= 0 && !transfer_advance(task, moved));
	return min(real_errno(moved), 0);
}

static void transfer_send_piece(struct real_engine *real, struct io_task *task);

static void transfer_resume(struct real_engine *real, struct io_task *task, int64_t result)
{
	/* A ring may give these when a drive's queue is full, where a plain call would wait. */
	if (result == -EAGAIN || result == -EINTR)
		real_send(real, task, task_transfer, transfer_finish);
	else if (result < 0 || transfer_advance(task, result))
		transfer_finish(real, task, min(result, 0));
	else
		transfer_send_piece(real, task);
}

static void transfer_send_piece(struct real_engine *real, struct io_task *task)
{
	int flags = transfer_next_piece(task, real->buffer_bytes);

	task->resume = transfer_resume;
	real->backend->transfer(real, task, task->buffer ?: real->sink, flags);
}

/* The ring would make a long copy on the loop's thread, and give a buffered write to its own. */
static bool transfer_suits_ring(const struct real_engine *real, const struct io_task *task)
{
	uint64_t length = task->end - task->at;

	if (!real->backend->transfer || length > real->buffer_bytes)
		return false;
	/*
	 * Its first try on a device may not block, and so may not be split. That fails after a
	 * throttle has charged for it, or a part has gone to the drive, and all is sent again.
	 */
	if (real->folder.raw && length > real->folder.unsplit_bytes)
		return false;
	return task->direct ? !transfer_flushes_first(task)
			    : !task->writes && length <= MOST_INLINE_BYTES;
}

/* For file systems that refuse RWF_NOWAIT, such as overlayfs. No page is touched. */
static bool transfer_is_resident(const struct real_engine *real, const struct io_task *task)
{
	uint64_t start = round_down(task->at, getpagesize());
	uint64_t end = min(task->end, task->traits.size_bytes);
	bool resident;
	void *view;

	if (!real->folder.mount->local || !task_size_is_fixed(task))
		return false;
	if (task->at >= end)
		return true;
	view = mmap(NULL, end - start, PROT_READ, MAP_SHARED, task->fd, start);
	if (view == MAP_FAILED)
		return false;
	resident = real_pages_cached(real, view, end - start);
	munmap(view, end - start);
	return resident;
}

/* With no other request to hold up, a read may wait where it is, as the job's did. */
static int transfer_read_alone(struct real_engine *real, struct io_task *task)
{
	for (;;) {
		ssize_t moved = pread(task->fd, real->sink, task->end - task->at, task->at);

		if (moved < 0 && errno != EINTR)
			return -errno;
		if (moved >= 0 && transfer_advance(task, moved))
			return 0;
	}
}

/* Takes what the page cache holds, and says whether that ended the read. */
static bool transfer_read_cached(struct real_engine *real, struct io_task *task)
{
	struct iovec vector = { real->sink, task->end - task->at };
	int flags = real->folder.mount->in_memory || real->lacks_nowait ? 0 : RWF_NOWAIT;
	ssize_t moved;

	if (real->lacks_nowait) {
		int64_t start_ns = clock_now_ns();
		bool resident = transfer_is_resident(real, task);

		/* Looking is the replayer's cost, not the read's. */
		task->request->issued_ns += clock_now_ns() - start_ns;
		if (!resident)
			return false;
	}
	moved = preadv2(task->fd, &vector, 1, task->at, flags);
	real->lacks_nowait |= moved < 0 && errno == EOPNOTSUPP;
	/* A miss sets off the kernel's readahead. */
	task->drive_started = flags && !real->lacks_nowait;
	return moved >= 0 && transfer_advance(task, moved);
}

/* Buffers are kept for reuse, so there are as many as were ever needed at once. */
static bool transfer_own_buffer(struct real_engine *real, struct io_task *task)
{
	if (real->spare_buffers.count) {
		task->buffer = real->spare_buffers.items[--real->spare_buffers.count];
	} else {
		int64_t start_ns = clock_now_ns();

		task->buffer = real->make_buffer(real->buffer_bytes);
		/* Making it is the replayer's cost, not the transfer's. */
		task->request->issued_ns += clock_now_ns() - start_ns;
	}
	return task->buffer;
}

void real_transfer(struct real_engine *real, struct io_task *task)
{
	const struct op *op = &task->request->op;
	uint64_t length = min(task->end - task->at, MOST_CALL_BYTES);
	uint32_t sector_bytes = real->folder.sector_bytes;
	bool needs_buffer, short_read;

	task->writes = op->kind == EVENT_WRITE || op->kind == EVENT_BLOCK_WRITE ||
		       (op->kind == EVENT_FAULT && task_maps_for_writing(task));
	/* Reads that overlap in one buffer would fail each other's checksums. */
	needs_buffer = task->writes || (task->direct && real->folder.verifies_reads);
	task->end = task->at + length;
	if (task->direct && length) {
		task->at = round_down(task->at, sector_bytes);
		task->end = min(round_up(task->end, sector_bytes), task->at + MOST_CALL_BYTES);
	}
	task->start = task->at;
	short_read = !task->writes && !task->direct &&
		     length <= min(MOST_INLINE_BYTES, real->buffer_bytes);
	if (length && short_read && real->alone)
		transfer_finish(real, task, transfer_read_alone(real, task));
	else if (!length || (short_read && transfer_read_cached(real, task)))
		transfer_finish(real, task, 0);
	else if (needs_buffer && !transfer_own_buffer(real, task))
		transfer_finish(real, task, -ENOMEM);
	else if (transfer_suits_ring(real, task))
		transfer_send_piece(real, task);
	else
		real_send(real, task, task_transfer, transfer_finish);
}
