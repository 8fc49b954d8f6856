/* Tells the data set and the checkpoints from the program's own files. */
#include "../scan/keep.h"
#include "caches.h"
#include "file_list.h"
#include "recording.h"

#include "base/units.h"

/* A checkpoint is written in large pieces and at speed; a log is not. */
#define CHECKPOINT_LEAST_BYTES (32 * KIB)
#define CHECKPOINT_LEAST_WRITE_BYTES (2 * KIB)
#define CHECKPOINT_LEAST_BYTES_PER_S (256 * KIB)
/* Two checkpoints of one job differ in size by less than one part in so many. */
#define SAME_SIZE_BITS 8

static bool file_is_checkpoint(const struct file_facts *file, int64_t first_step_ns)
{
	uint64_t bytes = file->written_bytes;

	if (!file->kept || !bytes || file->type != FILE_REGULAR ||
	    file->last_write_ns < first_step_ns)
		return false;
	return file->saved ||
	       (bytes / max(file->opens_for_writing, 1U) >= CHECKPOINT_LEAST_BYTES &&
		bytes / file->writes >= CHECKPOINT_LEAST_WRITE_BYTES &&
		(double)bytes >= (double)file->writing_ns / 1e9 * CHECKPOINT_LEAST_BYTES_PER_S &&
		!file_is_code(file));
}

enum sighting {
	SEEN_OUTSIDE,
	SEEN_AT_START, /* in a worker's first batch, where lazy set-up also happens */
	SEEN_LATER,
	SIGHTINGS,
};

/* `hint` is the span last found: files are numbered much as they were first read. */
static enum sighting reading_sighting(struct read_stamp reading, const struct census *census,
				      const struct step_log *log, uint64_t *hint)
{
	int64_t span =
		log_find_span(log, log_builder(log, census, reading.thread), reading.ns, *hint);
	struct span found;

	if (span < 0)
		return SEEN_OUTSIDE;
	*hint = span;
	found = table_get(&log->processes.items[log_builder(log, census, reading.thread)].spans,
			  span);
	return found.step == NO_STEP ? SEEN_OUTSIDE : span ? SEEN_LATER : SEEN_AT_START;
}

/* The thread that began on it still read it after its second batch, wherever that last read fell.
 */
static bool file_outlasts_set_up(const struct file_facts *file, const struct census *census,
				 const struct step_log *log)
{
	const struct process_spans *process =
		&log->processes.items[log_builder(log, census, file->first_read.thread)];

	return file->last_read.thread == file->first_read.thread && process->spans.count > 1 &&
	       file->last_read.ns > table_get(&process->spans, 1).end_ns;
}

static enum sighting file_sighting(const struct file_facts *file, const struct census *census,
				   const struct step_log *log, uint64_t *hint)
{
	enum sighting first = reading_sighting(file->first_read, census, log, hint);

	if (first == SEEN_AT_START && file_outlasts_set_up(file, census, log))
		return SEEN_LATER;
	return first == SEEN_LATER
		       ? first
		       : max(first, reading_sighting(file->last_read, census, log, hint));
}

struct family {
	double bytes[SIGHTINGS];
};

struct families {
	struct map places; /* key to index, plus one */
	VECTOR(struct family) list;
	struct family all;
};

static void families_free(struct families *families)
{
	map_free(&families->places);
	vector_free(&families->list);
}

static bool families_add(struct families *families, const struct file_facts *file,
			 enum sighting sighting)
{
	uint64_t *place = map_put(&families->places, file->path_traits.family);

	if (!place || (!*place && !vector_push(&families->list, (struct family){ 0 })))
		return false;
	if (!*place)
		*place = families->list.count;
	families->list.items[*place - 1].bytes[sighting] += (double)file->read_bytes;
	families->all.bytes[sighting] += (double)file->read_bytes;
	return true;
}

static struct family families_find(const struct families *families, const struct file_facts *file)
{
	const uint64_t *place = map_find(&families->places, file->path_traits.family);

	return place && families->list.count ? families->list.items[*place - 1] : families->all;
}

static double family_batch_bytes(struct family family)
{
	return family.bytes[SEEN_AT_START] + family.bytes[SEEN_LATER];
}

static bool families_hold_data(const struct families *families, const struct file_facts *file)
{
	struct family family = families_find(families, file);
	double in_batches = family_batch_bytes(family), all = family_batch_bytes(families->all);

	if (roles_is_system(file))
		return in_batches > all / 2 && family.bytes[SEEN_LATER] > 0;
	/* A family that something else read first and last may still be read by batches between. */
	return family.bytes[SEEN_LATER] > 0 || in_batches >= all / 4 || in_batches == 0;
}

static bool path_names_checkpoint(const char *path)
{
	static const char *const extensions[] = { ".pt",	  ".pth",    ".ckpt",
						  ".safetensors", ".distcp", ".keras" };
	const char *extension = strrchr(path, '.');

	for (size_t i = 0; extension && i < COUNT_OF(extensions); i++)
		if (!strcmp(extension, extensions[i]))
			return true;
	return false;
}

/* Rounded down to its first bits, and then so many steps of those further. */
static uint64_t size_class(uint64_t bytes, int steps)
{
	int shift = max(63 - __builtin_clzll(bytes | 1) - SAME_SIZE_BITS, 0);

	return ((bytes >> shift) + steps) << shift;
}

/* It is read before training, and has a checkpoint's name or the size of one that is written. */
static bool file_is_restored(const struct file_facts *file, const struct map *sizes,
			     int64_t first_step_ns)
{
	if (!file->kept || file->created || file->read_bytes < CHECKPOINT_LEAST_BYTES ||
	    file->type != FILE_REGULAR || file->first_read.ns >= first_step_ns)
		return false;
	if (file->role == ROLE_CHECKPOINT)
		return true;
	return !file->declared_role && !file->changed && file->last_read.ns < first_step_ns &&
	       !file_is_code(file) && !roles_is_system(file) &&
	       (file->named_checkpoint || path_names_checkpoint(file->path) ||
		(file->size_bytes >= MIB && map_find(sizes, size_class(file->size_bytes, 0))));
}

/* Small files, such as an index of shards. A log is written again and again. */
static bool file_is_beside_checkpoint(const struct file_facts *file, const struct map *folders,
				      const struct logged_rank *rank)
{
	if (!file->kept || file->role == ROLE_CHECKPOINT || file->compiled || file->in_memory)
		return false;
	if (file->type == FILE_FOLDER)
		return map_find(folders, file_list_path_key(file->path, strlen(file->path)));
	return file->created && file->written_bytes && file->opens_for_writing == 1 &&
	       !file->like_samples && map_find(folders, file_list_folder_key(file->path)) &&
	       log_taken_by(rank, file->last_write_ns) <= log_taken_by(rank, file->found_ns) + 1;
}

/* Finds the files that go with the checkpoints that are written. False when memory ran out. */
static bool roles_find_kin(struct census *census, const struct step_log *log)
{
	AUTO(map_free) struct map folders = { 0 }, sizes = { 0 };
	int64_t first_step_ns = table_get(&log->ranks.items[0].steps, 0).taken_ns;
	uint64_t hint = 0;

	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		for (int i = -1; i <= 1 && file->role == ROLE_CHECKPOINT && file->written_bytes;
		     i++)
			if (!map_put(&folders, file_list_folder_key(file->path)) ||
			    !map_put(&sizes, size_class(file->written_extent_bytes, i)))
				return false;
	}
	for (size_t id = 1; id < census->files.count; id++) {
		struct file_facts *file = &census->files.items[id];

		file->restored = file_is_restored(file, &sizes, first_step_ns) &&
				 file_sighting(file, census, log, &hint) == SEEN_OUTSIDE;
		if (file->restored)
			file->role = ROLE_CHECKPOINT;
		file->beside_checkpoint =
			folders.count &&
			file_is_beside_checkpoint(file, &folders, log->ranks.items);
	}
	return true;
}

int roles_assign(struct census *census, const struct step_log *log, struct error *err)
{
	AUTO(families_free) struct families families = { 0 };
	int64_t first_step_ns = log->steps ? table_get(&log->ranks.items[0].steps, 0).taken_ns : 0;
	uint64_t hint = 0;

	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];

		if (roles_may_be_data(file) &&
		    !families_add(&families, file, file_sighting(file, census, log, &hint)))
			return fail_memory(err);
	}
	census->files.items[NO_ID].role = ROLE_OTHER;
	for (size_t id = 1; id < census->files.count; id++) {
		struct file_facts *file = &census->files.items[id];
		bool may_be_data = roles_may_be_data(file);

		file->like_checkpoint =
			file_is_checkpoint(file, first_step_ns) &&
			(!may_be_data ||
			 reading_sighting(file->last_read, census, log, &hint) == SEEN_OUTSIDE);
		if (file->declared_role)
			file->role = file->kept ? file->declared_role : ROLE_OTHER;
		else if (file->like_checkpoint)
			file->role = ROLE_CHECKPOINT;
		else if (may_be_data && families_hold_data(&families, file))
			file->role = ROLE_DATA;
		else
			file->role = ROLE_OTHER;
		file->like_samples = file->role == ROLE_DATA &&
				     (family_batch_bytes(families_find(&families, file)) > 0 ||
				      family_batch_bytes(families.all) == 0);
	}
	return caches_find(census, log) && (!log->steps || roles_find_kin(census, log))
		       ? 0
		       : fail_memory(err);
}
