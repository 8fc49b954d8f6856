/* Keeps the extents of the files that a lane is reading. */
#include "visits.h"

#include <string.h>

#include "base/arith.h"

/* A visit with more pieces than this forgets them: such scattered reads seldom meet again. */
#define MAX_EXTENTS 4096

static unsigned visits_find(const struct visits *visits, uint32_t file)
{
	unsigned at = 0;

	while (at < visits->count && visits->open[at].file != file)
		at++;
	return at;
}

struct visit *visits_displaced(struct visits *visits, uint32_t file)
{
	return visits_find(visits, file) == OPEN_VISITS ? &visits->open[OPEN_VISITS - 1] : NULL;
}

uint64_t visits_bytes(const struct visits *visits, uint32_t file)
{
	unsigned at = visits_find(visits, file);

	return at < visits->count ? visits->open[at].bytes : 0;
}

static bool visit_add(struct visit *visit, struct extent added)
{
	size_t count = visit->extents.count < MAX_EXTENTS ? visit->extents.count : 0;
	size_t first, end;
	struct extent *extents;

	if (!vector_reserve(&visit->extents, count + 1))
		return false;
	extents = visit->extents.items;
	first = partition_point(i, 0, count, extents[i].end < added.start);
	for (end = first; end < count && extents[end].start <= added.end; end++) {
		added.start = min(added.start, extents[end].start);
		added.end = max(added.end, extents[end].end);
		visit->bytes -= extents[end].end - extents[end].start;
	}
	if (end != first + 1)
		memmove(&extents[first + 1], &extents[end], (count - end) * sizeof(*extents));
	extents[first] = added;
	visit->extents.count = count + 1 - (end - first);
	visit->bytes += added.end - added.start;
	return true;
}

bool visits_read(struct visits *visits, uint32_t file, uint64_t offset, uint64_t bytes)
{
	unsigned at = visits_find(visits, file);

	if (at == visits->count) {
		at = min(at, OPEN_VISITS - 1U);
		visits->count = at + 1;
		visits->open[at].file = file;
		visits->open[at].bytes = visits->open[at].extents.count = 0;
	}
	if (at) {
		struct visit visit = visits->open[at];

		memmove(&visits->open[1], &visits->open[0], at * sizeof(visit));
		visits->open[0] = visit;
	}
	return visit_add(&visits->open[0], (struct extent){ offset, offset + bytes });
}

void visits_free(struct visits *visits)
{
	for (unsigned i = 0; i < OPEN_VISITS; i++)
		vector_free(&visits->open[i].extents);
}
