/* The stand-in's cuFile. Its buffers are the host's, and the direct route moves nothing. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arith.h"
#include "standin.h"

#define PIECE_BYTES ((size_t)65536)
#define CU_FILE_INTERNAL_ERROR 5030

struct registered {
	int fd;
	size_t size_bytes; /* when it was registered */
};

struct transfer {
	const struct registered *file;
	char *buffer;
	size_t bytes;
	off_t offset;
	bool writes;
	ssize_t moved;
};

static enum standin_route file_route;

void standin_route_files(enum standin_route route)
{
	file_route = route;
}

CUfileError_t cuFileHandleRegister(CUfileHandle_t *handle, CUfileDescr_t *description)
{
	struct registered *file = NULL;
	struct stat st;

	if (fstat(description->handle.fd, &st) < 0 || !(file = malloc(sizeof(*file))))
		return (CUfileError_t){ CU_FILE_INTERNAL_ERROR };
	*file = (struct registered){ description->handle.fd, st.st_size };
	*handle = file;
	return (CUfileError_t){ 0 };
}

void cuFileHandleDeregister(CUfileHandle_t handle)
{
	free(handle);
}

static void *transfer_in_pieces(void *context)
{
	struct transfer *transfer = context;
	ssize_t moved = 1;

	while (moved > 0 && (size_t)transfer->moved < transfer->bytes) {
		size_t bytes = min(transfer->bytes - transfer->moved, PIECE_BYTES);
		off_t offset = transfer->offset + transfer->moved;
		char *at = transfer->buffer + transfer->moved;

		moved = transfer->writes ? pwrite(transfer->file->fd, at, bytes, offset)
					 : pread(transfer->file->fd, at, bytes, offset);
		transfer->moved = moved < 0 ? -1 : transfer->moved + moved;
	}
	return NULL;
}

static ssize_t transfer_run(struct transfer transfer)
{
	size_t size_bytes = transfer.file->size_bytes;
	size_t left_bytes = size_bytes - min(size_bytes, (size_t)transfer.offset);
	pthread_t thread;

	if (file_route == STANDIN_DIRECT)
		return transfer.writes ? transfer.bytes : min(transfer.bytes, left_bytes);
	if (file_route == STANDIN_FALLBACK)
		transfer_in_pieces(&transfer);
	else if (pthread_create(&thread, NULL, transfer_in_pieces, &transfer) ||
		 pthread_join(thread, NULL))
		return -1;
	return transfer.moved;
}

ssize_t cuFileRead(CUfileHandle_t handle, void *buffer, size_t bytes, off_t offset, off_t at)
{
	return transfer_run((struct transfer){ handle, (char *)buffer + at, bytes, offset, false });
}

ssize_t cuFileWrite(CUfileHandle_t handle, const void *buffer, size_t bytes, off_t offset, off_t at)
{
	return transfer_run((struct transfer){ handle, (char *)buffer + at, bytes, offset, true });
}
