/* The job of the capture benchmark: cached reads as fast as they go, or many small files. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"

#define BLOCK_BYTES 4096
#define FILE_BLOCKS 256
#define ROUND_READS 20000

static char block[BLOCK_BYTES];

static int compare_times(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Prints the ns a read of the median round, so that a stray interruption does not count. */
static void read_blocks(const char *path, long count)
{
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	long rounds = max(count / ROUND_READS, 1);
	double *times = calloc(rounds, sizeof(*times));
	uint64_t seed = 1;

	for (off_t i = 0; i < FILE_BLOCKS; i++)
		if (!times || pwrite(fd, block, BLOCK_BYTES, i * BLOCK_BYTES) != BLOCK_BYTES)
			err(1, "%s", path);
	for (long round = 0; round < rounds; round++) {
		int64_t start_ns = clock_now_ns();

		for (int i = 0; i < ROUND_READS; i++)
			if (pread(fd, block, BLOCK_BYTES,
				  (off_t)(random_next(&seed) % FILE_BLOCKS) * BLOCK_BYTES) !=
			    BLOCK_BYTES)
				err(1, "%s", path);
		times[round] = (double)(clock_now_ns() - start_ns) / ROUND_READS;
	}
	qsort(times, rounds, sizeof(*times), compare_times);
	printf("%.1f\n", times[rounds / 2]);
	free(times);
	close(fd);
}

static void make_files(const char *folder, long count)
{
	for (long i = 0; i < count; i++) {
		char path[4096];
		int fd;

		snprintf(path, sizeof(path), "%s/sample_%08ld.bin", folder, i);
		fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (fd < 0 || read(fd, block, BLOCK_BYTES) < 0 || close(fd) < 0 || unlink(path) < 0)
			err(1, "%s", path);
	}
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "reads") == 0)
		read_blocks(argv[2], strtol(argv[3], NULL, 10));
	else if (argc == 4 && strcmp(argv[1], "files") == 0)
		make_files(argv[2], strtol(argv[3], NULL, 10));
	else
		errx(2, "usage: reader reads FILE COUNT | reader files FOLDER COUNT");
	return 0;
}
