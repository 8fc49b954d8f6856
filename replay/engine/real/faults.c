/*
 * Mappings and page faults. A page is touched by MADV_POPULATE_READ or _WRITE, which take the
 * kernel's path for a fault, readahead included, but give an error where a touch gives SIGBUS.
 */
#include "faults.h"

#include <sys/mman.h>

#include "base/units.h"
#include "files.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* Linux 5.14 */
#define MADV_POPULATE_WRITE 23
#endif

/* Mapping or unmapping more pages than this would hold up the other lanes. */
#define MOST_INLINE_PAGES 1024
#define MOST_MAPPED_BYTES (1ULL << 62)

static uint64_t page_bytes(void)
{
	return getpagesize();
}

bool real_pages_cached(const struct real_engine *real, void *address, size_t length)
{
	uint64_t count = divide_up(length, page_bytes());
	unsigned char pages[MOST_INLINE_PAGES];
	bool cached;

	/* mincore tells the truth only to a file's owner, which O_NOATIME has shown us to be. */
	cached = real->folder.mount->local && real->no_atime && count <= COUNT_OF(pages) &&
		 !mincore(address, length, pages);
	for (size_t i = 0; cached && i < count; i++)
		cached = pages[i] & 1;
	return cached;
}

static char *task_address(const struct io_task *task)
{
	return task->mapping->address + (task->at - task->mapping->start);
}

static void fault_finish(struct real_engine *real, struct io_task *task, int64_t result)
{
	take_pointer(&task->mapping)->users--;
	real_finish(real, task, result < 0 ? result : engine_job_bytes(&task->request->op));
}

/* The job's, where that was larger: each of its faults brought in that much. */
static uint64_t fault_page_bytes(const struct real_engine *real)
{
	return max(page_bytes(), (uint64_t)real->workload->page_bytes);
}

static int64_t task_touch(struct io_task *task)
{
	int advice = task->writes ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	int64_t size_bytes;

	if (!madvise(task_address(task), task->end - task->at, advice))
		return 0;
	if (errno != EFAULT && errno != EHWPOISON)
		return errno == EINVAL ? -ENOSYS : -errno;
	if (task_size_is_fixed(task))
		return -EIO;
	/* Whoever made the file this long in the job may not be in the replay. */
	size_bytes = task_file_bytes(task);
	return size_bytes < 0 || round_up(size_bytes, page_bytes()) < task->end ? 0 : -EIO;
}

/* With no readahead, each of our pages in one of the job's would be a request of its own. */
static int64_t task_fetch_and_touch(struct io_task *task)
{
	if (task->mapping->random && fault_page_bytes(task->real) > page_bytes())
		madvise(task_address(task), task->end - task->at, MADV_WILLNEED);
	return task_touch(task);
}

static void fault_touch(struct real_engine *real, struct io_task *task)
{
	const struct op *op = &task->request->op;
	struct mapping *mapping = task->mapping;
	uint64_t page = round_down(op->offset, page_bytes());
	struct extent span =
		fault_trail_follow(&mapping->trail, op, fault_page_bytes(real), mapping->end);

	task->writes = mapping->writes && (op->flags & FAULT_WRITE);
	task->at = task->writes ? page : max(span.start, mapping->start);
	task->end = min(span.end, mapping->end);
	if (task_size_is_fixed(task))
		task->end = min(task->end, round_up(task->traits.size_bytes, page_bytes()));
	mapping->touched_bytes += op->moved_bytes;
	if (page >= task->end) {
		fault_finish(real, task, 0);
	} else if (!task->writes &&
		   real_pages_cached(real, task_address(task), task->end - task->at)) {
		/* Looking is the replayer's cost, not the fault's. */
		task->request->issued_ns = clock_now_ns();
		fault_finish(real, task, task_touch(task));
	} else {
		task->request->issued_ns = clock_now_ns();
		real_send(real, task, task_fetch_and_touch, fault_finish);
	}
}

static int64_t task_advise_mapping(struct io_task *task)
{
	static const int advices[ADVICE_MASK + 1] = {
		[ADVICE_NORMAL] = MADV_NORMAL,	       [ADVICE_RANDOM] = MADV_RANDOM,
		[ADVICE_SEQUENTIAL] = MADV_SEQUENTIAL, [ADVICE_WILL_NEED] = MADV_WILLNEED,
		[ADVICE_DONT_NEED] = MADV_DONTNEED,
	};

	return real_errno(madvise(task_address(task), task->end - task->at,
				  advices[task->request->op.flags & ADVICE_MASK]));
}

static void fault_advise(struct real_engine *real, struct io_task *task)
{
	const struct op *op = &task->request->op;
	struct mapping *mapping = task->mapping;
	int advice = op->flags & ADVICE_MASK;

	task->at = round_down(op->offset, page_bytes());
	task->end = op->offset + min(op->length ?: UINT64_MAX, mapping->end - op->offset);
	if (advice <= ADVICE_SEQUENTIAL)
		mapping->random = advice == ADVICE_RANDOM;
	if (advice == ADVICE_WILL_NEED)
		mapping->trail.asked_at = task->at;
	if (advice == ADVICE_WILL_NEED || advice == ADVICE_DONT_NEED)
		real_send(real, task, task_advise_mapping, fault_finish);
	else
		fault_finish(real, task, task_advise_mapping(task));
}

static void fault_use_mapping(struct real_engine *real, struct io_task *task)
{
	task->mapping->users++;
	if (task->request->op.kind == EVENT_FAULT)
		fault_touch(real, task);
	else if (task->request->op.kind == EVENT_ADVISE)
		fault_advise(real, task);
	else
		fault_finish(real, task, 0);
}

void real_with_mapping(struct real_engine *real, struct io_task *task)
{
	const struct request *request = task->request;

	task->mapping =
		mappings_find(&real->mappings, open_file_key(request, false), request->op.offset);
	if (task->mapping &&
	    (task->mapping->writes || !task->mapping->assumed || !task_maps_for_writing(task)))
		fault_use_mapping(real, task);
	else
		real_with_file(real, task, real_map);
}

static bool task_populates(const struct io_task *task)
{
	const struct op *op = &task->request->op;

	return op->kind == EVENT_MAP && (op->flags & MAP_FOR_POPULATING);
}

static int64_t task_map(struct io_task *task)
{
	struct mapping *mapping = task->mapping;
	void *address = mmap(
		NULL, mapping->end - mapping->start, PROT_READ | (mapping->writes ? PROT_WRITE : 0),
		MAP_SHARED | (task_populates(task) ? MAP_POPULATE : 0), task->fd, mapping->start);

	if (address == MAP_FAILED)
		return -errno;
	mapping->address = address;
	return 0;
}

static void fault_mapped(struct real_engine *real, struct io_task *task, int64_t result)
{
	if (result < 0 || !mappings_add(&real->mappings, task->mapping)) {
		mapping_free(take_pointer(&task->mapping));
		real_finish(real, task, result ?: -ENOMEM);
		return;
	}
	fault_use_mapping(real, task);
}

/* The job's own munmap is in its think time, so the span begins anew after ours. */
static void fault_make_mapping(struct real_engine *real, struct io_task *task, int64_t unmapped)
{
	(void)unmapped;
	mapping_free(take_pointer(&task->displaced));
	task->request->issued_ns = clock_now_ns();
	if (task_populates(task) || !real->folder.mount->local)
		real_send(real, task, task_map, fault_mapped);
	else
		fault_mapped(real, task, task_map(task));
}

static int64_t task_unmap(struct io_task *task)
{
	mapping_free(take_pointer(&task->displaced));
	return 0;
}

/* Where the job's mapping is not known, it is taken to have been of the whole file. */
static struct mapping fault_wanted_mapping(const struct io_task *task)
{
	const struct op *op = &task->request->op;
	uint64_t start = op->offset, end = start + min(op->length, MOST_MAPPED_BYTES);

	if (op->kind != EVENT_MAP) {
		start = 0;
		end = max(max(end, op->offset + op->moved_bytes), task->traits.size_bytes);
	}
	start = round_down(start, page_bytes());
	return (struct mapping){
		.key = open_file_key(task->request, false),
		.start = start,
		.end = round_up(max(end, op->offset + 1), page_bytes()),
		.writes = task_maps_for_writing(task),
		.assumed = op->kind != EVENT_MAP,
		.trail.asked_at = task_populates(task) ? start : UINT64_MAX,
	};
}

void real_map(struct real_engine *real, struct io_task *task)
{
	if (task->request->op.offset > MOST_MAPPED_BYTES) {
		real_finish(real, task, -EOVERFLOW);
		return;
	}
	task->mapping = malloc(sizeof(*task->mapping));
	if (!task->mapping) {
		real_finish(real, task, -ENOMEM);
		return;
	}
	*task->mapping = fault_wanted_mapping(task);
	task->displaced = mappings_displace(&real->mappings, task->mapping);
	if (task->displaced && (task->displaced->writes || !real->folder.mount->local ||
				task->displaced->touched_bytes > MOST_INLINE_PAGES * page_bytes()))
		real_send(real, task, task_unmap, fault_make_mapping);
	else
		fault_make_mapping(real, task, 0);
}
