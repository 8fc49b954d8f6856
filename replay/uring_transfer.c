/* Reads and writes for the io_uring engine, carried on until a plain call would have returned. */
#include <sys/mman.h>

#include "base/arith.h"
#include "base/units.h"
#include "noise.h"
#include "uring.h"

#define MOST_BUFFER_BYTES (4 * MIB)
/* The kernel's own limit on one call. */
#define MOST_CALL_BYTES 0x7ffff000ULL
/* A longer copy would hold up the other lanes for more than a hand-off to a thread costs. */
#define MOST_INLINE_BYTES (512 * KIB)

bool uring_buffers_init(struct uring *uring, const struct engine_setup *setup)
{
	uint64_t largest = min(setup->workload->largest_op_bytes, MOST_BUFFER_BYTES);
	uint64_t unit = max(uring->folder.sector_bytes, (uint32_t)NOISE_ALIGN_BYTES);

	/* Aligning may add a sector at each end. */
	uring->buffer_bytes = min(round_up(largest, unit) + 2 * unit, MOST_BUFFER_BYTES);
	uring->sink = noise_make(uring->buffer_bytes);
	return uring->sink && vector_reserve(&uring->spare_buffers, (size_t)setup->requests + 1);
}

void uring_buffers_free(struct uring *uring)
{
	for (size_t i = 0; i < uring->spare_buffers.count; i++)
		free(uring->spare_buffers.items[i]);
	vector_free(&uring->spare_buffers);
	free(uring->sink);
}

static bool transfer_is_direct(const struct task *task)
{
	return task->file->flags & O_DIRECT;
}

static bool transfer_size_is_fixed(const struct task *task)
{
	return task->traits.existed && !task->traits.written;
}

/* The result counts only the bytes that were asked for, and none of the alignment. */
static void transfer_finish(struct uring *uring, struct task *task, int error)
{
	const struct op *op = &task->request->op;
	uint64_t moved = task->at > op->offset ? min(task->at - op->offset, op->length) : 0;

	if (task->buffer)
		uring->spare_buffers.items[uring->spare_buffers.count++] =
			take_pointer(&task->buffer);
	uring_finish(uring, task, error ? error : (int64_t)moved);
}

/* Counts what a piece moved, and says whether the transfer is over. */
static bool transfer_advance(struct task *task, uint64_t moved)
{
	bool reads = task->request->op.kind == EVENT_READ;

	task->at += moved;
	if (!moved || task->at >= task->end)
		return true;
	return reads && ((transfer_size_is_fixed(task) && task->at >= task->traits.size_bytes) ||
			 (transfer_is_direct(task) && moved < task->piece_bytes));
}

static void transfer_send(struct uring *uring, struct task *task);

static void transfer_resume(struct uring *uring, struct task *task, int result)
{
	if (result < 0 || transfer_advance(task, result))
		transfer_finish(uring, task, min(result, 0));
	else
		transfer_send(uring, task);
}

/* One call of any length, whose every vector is the sink. */
static void transfer_send_long_read(struct uring *uring, struct task *task)
{
	struct io_uring_sqe sqe = { 0 };
	unsigned count = 0;

	for (task->piece_bytes = 0; task->at + task->piece_bytes < task->end && count < IOV_MAX;) {
		size_t length = min(task->end - task->at - task->piece_bytes, uring->buffer_bytes);

		uring->vectors[count++] = (struct iovec){ uring->sink, length };
		task->piece_bytes += length;
	}
	io_uring_prep_readv(&sqe, task->file->fd, uring->vectors, count, task->at);
	sqe.flags = IOSQE_ASYNC;
	uring_send(uring, task, &sqe, transfer_resume);
	/* The kernel copies the vectors as it takes the call, which frees them for the next. */
	uring_submit(uring);
}

static void transfer_send(struct uring *uring, struct task *task)
{
	const struct op *op = &task->request->op;
	struct io_uring_sqe sqe = { 0 };

	if (!task->buffer && task->end - task->at > uring->buffer_bytes) {
		transfer_send_long_read(uring, task);
		return;
	}
	task->piece_bytes = min(task->end - task->at, uring->buffer_bytes);
	if (op->kind == EVENT_WRITE) {
		noise_renew(task->buffer, task->piece_bytes);
		io_uring_prep_write(&sqe, task->file->fd, task->buffer, task->piece_bytes,
				    task->at);
		sqe.rw_flags = op->flags & IO_SYNCED ? RWF_DSYNC : 0;
	} else {
		io_uring_prep_read(&sqe, task->file->fd, task->buffer ? task->buffer : uring->sink,
				   task->piece_bytes, task->at);
	}
	if (!transfer_is_direct(task) && task->piece_bytes > MOST_INLINE_BYTES)
		sqe.flags = IOSQE_ASYNC;
	uring_send(uring, task, &sqe, transfer_resume);
}

/* For file systems that refuse RWF_NOWAIT, such as overlayfs. No page is touched. */
static bool transfer_is_resident(const struct uring *uring, const struct task *task)
{
	uint64_t page_bytes = getpagesize(), start = round_down(task->at, page_bytes);
	uint64_t end = min(task->end, task->traits.size_bytes);
	unsigned char pages[MOST_INLINE_BYTES / 4096 + 1];
	bool resident;
	void *view;

	/* mincore tells the truth only to a file's owner, which O_NOATIME has shown us to be. */
	if (!uring->folder.mount->local || !uring->no_atime || !transfer_size_is_fixed(task))
		return false;
	if (task->at >= end)
		return true;
	view = mmap(NULL, end - start, PROT_READ, MAP_SHARED, task->file->fd, start);
	if (view == MAP_FAILED)
		return false;
	resident = !mincore(view, end - start, pages);
	munmap(view, end - start);
	for (size_t i = 0; resident && i < divide_up(end - start, page_bytes); i++)
		resident = pages[i] & 1;
	return resident;
}

/* Takes what the page cache holds, and says whether that ended the read. */
static bool transfer_read_cached(struct uring *uring, struct task *task)
{
	struct iovec vector = { uring->sink, task->end - task->at };
	int flags = uring->folder.mount->in_memory || uring->lacks_nowait ? 0 : RWF_NOWAIT;
	ssize_t moved;

	if (vector.iov_len > min(MOST_INLINE_BYTES, uring->buffer_bytes))
		return false;
	if (uring->lacks_nowait) {
		int64_t start_ns = clock_now_ns();
		bool resident = transfer_is_resident(uring, task);

		/* Looking is the replayer's cost, not the read's. */
		task->request->issued_ns += clock_now_ns() - start_ns;
		if (!resident)
			return false;
	}
	moved = preadv2(task->file->fd, &vector, 1, task->at, flags);
	uring->lacks_nowait |= moved < 0 && errno == EOPNOTSUPP;
	return moved >= 0 && transfer_advance(task, moved);
}

/* Buffers are kept for reuse, so there are as many as were ever needed at once. */
static bool transfer_own_buffer(struct uring *uring, struct task *task)
{
	if (uring->spare_buffers.count)
		task->buffer = uring->spare_buffers.items[--uring->spare_buffers.count];
	else
		task->buffer = noise_make(uring->buffer_bytes);
	return task->buffer;
}

void uring_transfer(struct uring *uring, struct task *task)
{
	const struct op *op = &task->request->op;
	bool direct = transfer_is_direct(task), reads = op->kind == EVENT_READ;
	/* Reads that overlap in one buffer would fail each other's checksums. */
	bool shares = reads && !(direct && uring->folder.mount->checksums);

	task->at = op->offset;
	task->end = op->offset + min(op->length, MOST_CALL_BYTES);
	if (direct) {
		task->at = round_down(task->at, uring->folder.sector_bytes);
		task->end = round_up(task->end, uring->folder.sector_bytes);
		task->end = min(task->end, task->at + MOST_CALL_BYTES);
	}
	if (!op->length || (reads && !direct && transfer_read_cached(uring, task)))
		transfer_finish(uring, task, 0);
	else if (!shares && !transfer_own_buffer(uring, task))
		transfer_finish(uring, task, -ENOMEM);
	else
		transfer_send(uring, task);
}
