/*
 * Tells a compiler's cache from a checkpoint. Both are written after a pause in training. But a
 * checkpoint's bytes are there already and need only be copied, and it has the same size each time.
 */
#include "caches.h"

#include "base/clock.h"
#include "base/units.h"

/*
 * Serializers give tens of MiB a second, and compilers less than one. A lone checkpoint that is
 * slower than this has left any drive nearly idle.
 */
#define SAVING_LEAST_BYTES_PER_S (4 * MIB)
#define SAME_SIZE_SHARES 1024
#define NEAR_STEPS 4

/* The files like checkpoints that the trainers finished in one step. */
struct step_output {
	int64_t step;
	uint64_t bytes, writers;
	int64_t from_ns, to_ns; /* from the last use of data to the last write */
	double writing_ns;
	bool saved; /* for certain */
};

struct outputs {
	const struct logged_rank *rank; /* whose steps they go by */
	struct map trainers;		/* a set of processes */
	struct map writers;		/* a set of steps with processes */
	struct map places;		/* a step to an index, plus one */
	struct map compiling;		/* a set of steps */
	VECTOR(struct step_output) list;
};

static void outputs_free(struct outputs *outputs)
{
	map_free(&outputs->trainers);
	map_free(&outputs->writers);
	map_free(&outputs->places);
	map_free(&outputs->compiling);
	vector_free(&outputs->list);
}

static bool outputs_add(struct outputs *outputs, const struct file_facts *file, uint32_t process)
{
	int64_t step = max(log_taken_by(outputs->rank, file->last_write_ns), 0);
	uint64_t *place = map_put(&outputs->places, step);
	uint64_t *files = map_put(&outputs->writers, mix64(step) + process);
	struct step_output *output;

	if (!place || !files ||
	    (!*place && !vector_push(&outputs->list, (struct step_output){ step })))
		return false;
	*place = *place ?: outputs->list.count;
	output = &outputs->list.items[*place - 1];
	output->writers += !(*files)++;
	output->bytes += file->written_bytes;
	output->from_ns = table_get(&outputs->rank->steps, step).taken_ns;
	output->to_ns = max(output->to_ns, file->last_write_ns);
	output->writing_ns += (double)file->writing_ns;
	output->saved |= file->saved || file->opens_for_writing > 1 ||
			 file->declared_role == ROLE_CHECKPOINT;
	return true;
}

/* An evaluation may come before a checkpoint, and is no part of its making. */
static void outputs_note_reading(struct outputs *outputs, int64_t ns)
{
	const uint64_t *place = map_find(&outputs->places, log_taken_by(outputs->rank, ns));
	struct step_output *output = place ? &outputs->list.items[*place - 1] : NULL;

	if (output && ns < output->to_ns)
		output->from_ns = max(output->from_ns, ns);
}

static int compare_sizes(const void *a, const void *b)
{
	const struct step_output *left = a, *right = b;

	return (left->bytes > right->bytes) - (left->bytes < right->bytes);
}

/* Their places are lost. */
static void outputs_match_sizes(struct outputs *outputs)
{
	struct step_output *list = outputs->list.items;

	qsort(list, outputs->list.count, sizeof(*list), compare_sizes);
	for (size_t i = 1; i < outputs->list.count; i++)
		if (list[i].bytes - list[i - 1].bytes <= list[i].bytes / SAME_SIZE_SHARES)
			list[i].saved = list[i - 1].saved = true;
}

/* The shortest step nearby stands for this one's own training. */
static bool output_was_compiled(const struct step_output *output, const struct logged_rank *rank)
{
	int64_t usual_ns = output->to_ns - output->from_ns;
	double making_ns;

	for (int64_t other = output->step - NEAR_STEPS; other <= output->step + NEAR_STEPS; other++)
		if (other >= 0 && (uint64_t)other < rank->steps.count) {
			struct logged_step step = table_get(&rank->steps, other);

			usual_ns = min(usual_ns, step.ended_ns - step.taken_ns);
		}
	making_ns = (double)(output->to_ns - output->from_ns - usual_ns) * (double)output->writers -
		    output->writing_ns;
	return !output->saved &&
	       (double)output->bytes < making_ns / NS_PER_S * SAVING_LEAST_BYTES_PER_S;
}

/* A compiler reads too, but in programs of its own, which take no orders through a pipe. */
static bool file_was_loaded(const struct file_facts *file, const struct outputs *outputs,
			    const struct census *census)
{
	uint32_t process = census_process(census, file->last_read.thread);

	return file->like_samples && !file->written_bytes &&
	       (map_find(&outputs->trainers, process) ||
		census->threads.items[process].reads_pipes);
}

static bool outputs_collect(struct outputs *outputs, const struct census *census,
			    const struct step_log *log)
{
	for (size_t i = 0; i < log->ranks.count; i++)
		if (!map_put(&outputs->trainers,
			     census_process(census, log->ranks.items[i].trainer)))
			return false;
	for (size_t id = 1; id < census->files.count; id++) {
		const struct file_facts *file = &census->files.items[id];
		uint32_t process = file->like_checkpoint ? census_process(census, file->writer) : 0;

		if (process && map_find(&outputs->trainers, process) &&
		    !outputs_add(outputs, file, process))
			return false;
	}
	for (size_t id = 1; outputs->list.count && id < census->files.count; id++)
		if (file_was_loaded(&census->files.items[id], outputs, census)) {
			outputs_note_reading(outputs, census->files.items[id].first_read.ns);
			outputs_note_reading(outputs, census->files.items[id].last_read.ns);
		}
	return true;
}

static bool outputs_compile_at(const struct outputs *outputs, int64_t ns)
{
	return map_find(&outputs->compiling, log_taken_by(outputs->rank, ns));
}

/* What another process writes and nothing reads may be a checkpoint in the background. */
static bool file_is_compilers(const struct file_facts *file, const struct outputs *outputs,
			      const struct census *census)
{
	if (!file->written_bytes)
		return file->read_bytes && !file_was_loaded(file, outputs, census) &&
		       outputs_compile_at(outputs, file->last_read.ns);
	return outputs_compile_at(outputs, file->last_write_ns) &&
	       (map_find(&outputs->trainers, census_process(census, file->writer)) ||
		(file->read_bytes && outputs_compile_at(outputs, file->last_read.ns)));
}

bool caches_find(struct census *census, const struct step_log *log)
{
	AUTO(outputs_free) struct outputs outputs = { log->ranks.items };

	if (!log->steps)
		return true;
	if (!outputs_collect(&outputs, census, log))
		return false;
	if (outputs.list.count)
		outputs_match_sizes(&outputs);
	for (size_t i = 0; i < outputs.list.count; i++)
		if (output_was_compiled(&outputs.list.items[i], outputs.rank) &&
		    !map_put(&outputs.compiling, outputs.list.items[i].step))
			return false;
	for (size_t id = 1; outputs.compiling.count && id < census->files.count; id++) {
		struct file_facts *file = &census->files.items[id];

		file->compiled = file_is_compilers(file, &outputs, census);
		if (file->compiled && file->role == ROLE_CHECKPOINT && !file->declared_role)
			file->role = ROLE_OTHER;
	}
	return true;
}
