/* Where the tests' files are: a data set in the target's store, so that `clean` knows of them. */
#pragma once

#include "../dataset/dataset.h"
#include "../store/home.h"

struct site {
	struct workload workload; /* lists the files */
	uint32_t kept;		  /* so many of them are to stay */
	bool evicted;		  /* by the last reset, with no file left cached */
	struct home home;
	struct dataset dataset;
	int target_fd, folder_fd;
};

#define SITE_CLOSED                                                                                \
	((struct site){ .home = HOME_CLOSED,                                                       \
			.dataset = DATASET_CLOSED,                                                 \
			.target_fd = -1,                                                           \
			.folder_fd = -1 })

/* It writes no data. */
int site_open(struct site *site, struct team *team, const char *folder, uint32_t files,
	      struct error *err);
/* Whether the target has `host_bytes` free for each of the hosts that share it. */
int site_check_room(const struct site *site, struct team *team, uint64_t host_bytes,
		    struct error *err);
/* Removes all but the first `kept` files, and drops those from the page cache if `drop`. */
int site_reset(struct site *site, uint32_t kept, bool drop, struct error *err);
/* Removes this host's files. */
void site_clear(struct site *site, struct warnings *warnings);
/* Also removes the store, if nothing is left in it. */
void site_close(struct site *site);
