/* The modelled page cache: what each of a lane's calls asks of the drives, and what it waits for.
 */
#pragma once

#include "../engine.h"
#include "readahead.h"

struct page_cache {
	const struct workload *workload;
	struct stripe *stripe;
	struct pages pages;
	struct recent handles; /* each lane's open files and mappings */
	size_t most_handles;
	struct recent shared;	  /* handles that only hold the readahead of a rank's open files */
	struct recent written;	  /* the files that this epoch has changed */
	uint64_t unawaited_bytes; /* written back since a writer last waited */
	int64_t written_ns;	  /* when all that was written back is on the drives */
};

void cache_init(struct page_cache *cache, struct stripe *stripe, const struct engine_setup *setup);
/*
 * Each gives the time until which the request waits. It is then done, unless its walk has pages
 * left and must be resumed. `pages.failed` says that memory ran out.
 */
int64_t cache_start(struct page_cache *cache, const struct request *request,
		    struct page_walk *walk);
int64_t cache_resume(struct page_cache *cache, const struct request *request,
		     struct page_walk *walk);
/* Closes every file, and writes back what is dirty. */
void cache_rest(struct page_cache *cache, bool keeps_pages);
