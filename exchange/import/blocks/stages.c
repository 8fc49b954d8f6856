/* Holds the stages back until all are there, then has them paired in the order of time. */
#include "stages.h"

#include "base/units.h"

#define STAGES_MAX_STREAMS (1U << 20)

int stages_name(struct input *input, uint32_t pid, struct word name, struct error *err)
{
	struct stages *stages = input->state;
	uint64_t *place = map_put(&stages->name_of, pid);

	if (!place || !vector_cover(&stages->names, stages->name_of.count))
		return fail_memory(err);
	if (*place)
		return 0;
	if (stages->names.count > IMPORT_MAX_THREADS)
		return input_over_limit(input, "the count of threads", IMPORT_MAX_THREADS, "", err);
	*place = stages->names.count;
	snprintf(stages->names.items[*place - 1].text, STAGES_NAME_BYTES, "%.*s", WORD_SHOWN(name));
	return 0;
}

int stages_stream(struct input *input, uint32_t device, uint32_t cpu, struct cpu_stream **stream,
		  struct error *err)
{
	struct stages *stages = input->state;
	uint64_t *place = map_put(&stages->stream_of, (uint64_t)device << 32 | cpu);

	if (!place || !vector_cover(&stages->streams, stages->stream_of.count))
		return fail_memory(err);
	*place = *place ?: stages->streams.count;
	*stream = &stages->streams.items[*place - 1];
	if (stages->streams.count > STAGES_MAX_STREAMS)
		return input_over_limit(input, "the count of devices times CPUs",
					STAGES_MAX_STREAMS, "", err);
	return 0;
}

int stages_add(struct input *input, struct block_record stage, const struct event *event,
	       int64_t ns, struct error *err)
{
	struct stages *stages = input->state;

	if (event->length > UINT32_MAX)
		return input_out_of_range(input, "the length", UINT32_MAX, " bytes", err);
	stages->issues[event->object] |= stage.action == 'D';
	if (stage.action == 'Q' && stages->issues[event->object])
		return 0;
	/* On a coarse clock, a completion must not come before its issue on another CPU. */
	stage.key = 2 * ns + (stage.action == 'C');
	stage.offset = event->offset;
	stage.length = event->length;
	stage.drive = event->object;
	stage.kind = event->kind;
	stage.flags = event->flags;
	return block_records_add(&stages->records, &stage, err);
}

static int stages_pair(struct input *input, const struct block_record *stage, struct error *err)
{
	struct stages *stages = input->state;
	const uint64_t *place = map_find(&stages->name_of, stage->pid);
	const char *name = place ? stages->names.items[*place - 1].text : "";
	struct event event = block_record_event(stage);

	if (stage->action == 'Q' && stages->issues[stage->drive])
		return 0;
	input->now_ns = stage->key / 2 - stages->origin_ns;
	return requests_act(&stages->requests, input, stage->action, &event,
			    &(struct requester){ stage->pid, word_of(name) }, stage->status, err);
}

int stages_finish(struct input *input, struct error *err)
{
	struct stages *stages = input->state;
	int rc = block_records_drain(&stages->records, input, stages_pair, err);

	if (rc)
		return rc;
	if (stages->repeated)
		warnings_add(input->import->warnings,
			     "%s: the sequence numbers go back %s time%s; what was given twice "
			     "counts twice",
			     input->path, units_count((double)stages->repeated).text,
			     stages->repeated == 1 ? "" : "s");
	warnings_add(&input->import->unknowns,
		     "events that blktrace reported as dropped leave no sign in its records");
	return requests_finish(&stages->requests, input, err);
}

void stages_release(void *state)
{
	struct stages *stages = state;

	requests_release(&stages->requests);
	merge_sort_free(&stages->records);
	map_free(&stages->name_of);
	map_free(&stages->stream_of);
	vector_free(&stages->names);
	vector_free(&stages->streams);
}
