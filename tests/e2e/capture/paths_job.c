/* Makes the asynchronous requests that fio does not, on the file that it is given. */
#include <fcntl.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static char buffer[4096];

static int finish(struct io_uring *ring, int count)
{
	struct io_uring_cqe *completion;
	int result = -1;

	io_uring_submit(ring);
	while (count--) {
		if (io_uring_wait_cqe(ring, &completion) || completion->res < 0)
			exit(1);
		result = completion->res;
		io_uring_cqe_seen(ring, completion);
	}
	return result;
}

static struct io_uring_sqe *prepare(struct io_uring *ring, int operation, int fd,
				    const void *address, unsigned int length, uint64_t offset)
{
	struct io_uring_sqe *entry = io_uring_get_sqe(ring);

	io_uring_prep_rw(operation, entry, fd, address, length, offset);
	return entry;
}

static void use_uring(const char *path)
{
	struct iovec parts[] = { { buffer, 10 }, { buffer, 20 } };
	struct io_uring ring;
	int fd;

	if (io_uring_queue_init(8, &ring, 0))
		exit(1);
	io_uring_prep_openat(io_uring_get_sqe(&ring), AT_FDCWD, path, O_RDWR, 0);
	fd = finish(&ring, 1);
	prepare(&ring, IORING_OP_READ, fd, buffer, 100, -1)->flags = IOSQE_IO_LINK;
	prepare(&ring, IORING_OP_READV, fd, parts, 2, -1)->flags = IOSQE_IO_LINK;
	prepare(&ring, IORING_OP_WRITE, fd, buffer, 50, 7000)->flags = IOSQE_IO_LINK | IOSQE_ASYNC;
	prepare(&ring, IORING_OP_FSYNC, fd, NULL, 0, 0)->flags = IOSQE_IO_LINK;
	io_uring_prep_fadvise(io_uring_get_sqe(&ring), fd, 4096, 8192, POSIX_FADV_WILLNEED);
	finish(&ring, 5);
	io_uring_prep_close(io_uring_get_sqe(&ring), fd);
	finish(&ring, 1);
}

/* The kernel refuses the second request, and the first is never asked for. */
static void use_aio(const char *path)
{
	struct iocb good = { .aio_fildes = open(path, O_RDONLY),
			     .aio_buf = (uintptr_t)buffer,
			     .aio_nbytes = 300,
			     .aio_offset = 9000 };
	struct iocb bad = good, *requests[] = { &good, &bad };
	aio_context_t context = 0;

	bad.aio_lio_opcode = IOCB_CMD_PWRITE;
	if (syscall(SYS_io_setup, 8, &context) || syscall(SYS_io_submit, context, 2, requests) != 1)
		exit(1);
}

/* The queue of completions holds 8, and all are submitted before the first is reaped. */
static void overflow_uring(const char *path, int count)
{
	int fd = open(path, O_RDONLY);
	struct io_uring ring;

	if (io_uring_queue_init(4, &ring, 0))
		exit(1);
	for (int i = 0; i < count; i++) {
		prepare(&ring, IORING_OP_READ, fd, buffer, 7, i);
		if (i % 4 == 3 && io_uring_submit(&ring) != 4)
			exit(1);
	}
	finish(&ring, count);
}

int main(int argc, char **argv)
{
	if (argc > 2) {
		overflow_uring(argv[1], (int)strtol(argv[2], NULL, 10));
	} else {
		use_uring(argv[1]);
		use_aio(argv[1]);
	}
	return 0;
}
