/* Gathers the calls of all logs, with their names and tasks. */
#include "calls.h"

#include "base/clock.h"

static int compare_calls(const void *a, const void *b)
{
	const struct call *left = a, *right = b;

	return ORDER(left->turn_ns, right->turn_ns) ?: ORDER(left->place, right->place) ?:
		ORDER(left->traits & CALL_OTHER_END, right->traits & CALL_OTHER_END) ?:
		ORDER(left->kind, right->kind);
}

static const struct sort_kind by_turn = { sizeof(struct call), compare_calls };

int calls_begin(struct input *input, struct error *err)
{
	struct import *import = input->import;

	if (!import->calls && (import->calls = calloc(1, sizeof(*import->calls))))
		import->calls->first_ns = INT64_MAX;
	return import->calls && vector_cover(&import->calls->tasks, 1) ? 0 : fail_memory(err);
}

int calls_name(struct input *input, struct word name, struct error *err)
{
	int rc = calls_begin(input, err)
			 ?: input_name(input, &input->import->calls->names, name, IMPORT_MAX_FILES,
				       err);

	return rc < 0 ? rc : (int)input->import->calls->names.last;
}

static uint64_t *task_id(struct call_log *calls, uint64_t space, uint32_t tid)
{
	return map_put(&calls->task_ids, mix64(space) + tid);
}

int calls_task(struct input *input, uint64_t space, uint32_t tid, struct error *err)
{
	int rc = calls_begin(input, err);
	struct call_log *calls = input->import->calls;
	uint64_t *id = rc ? NULL : task_id(calls, space, tid);

	if (id && *id)
		return (int)*id;
	if (!id || !vector_push(&calls->tasks, (struct logged_task){ input, space, tid, tid,
								     .first_ns = INT64_MAX }))
		return fail_memory(err);
	*id = calls->tasks.count - 1;
	if (*id > IMPORT_MAX_THREADS)
		return input_over_limit(input, "the count of threads", IMPORT_MAX_THREADS, "", err);
	return (int)*id;
}

int calls_renumber_task(struct input *input, uint32_t task, uint32_t tid, struct error *err)
{
	struct logged_task *facts = calls_get_task(input, task);
	uint64_t *id = task_id(input->import->calls, facts->space, tid);

	if (!id)
		return fail_memory(err);
	*id = task;
	facts->pid = facts->tid = tid;
	return 0;
}

static int call_check(struct input *input, struct call *call, struct error *err)
{
	bool moves = call->kind == EVENT_READ || call->kind == EVENT_WRITE;
	bool relative =
		call->kind == CALL_SEEK && (call->traits & (CALL_AT_POSITION | CALL_AT_END));

	if (call->start_ns > CALLS_MAX_NS)
		return input_out_of_range(input, "the time", CALLS_MAX_NS / NS_PER_S, " seconds",
					  err);
	if (call->duration_ns > TRACE_MAX_NS)
		return input_out_of_range(input, "the duration", TRACE_MAX_NS / NS_PER_S,
					  " seconds", err);
	if (call->result > TRACE_MAX_RESULT)
		return input_out_of_range(input, moves ? "the length" : "the result",
					  TRACE_MAX_RESULT, moves ? " bytes" : "", err);
	call->result = max(call->result, (int64_t)TRACE_MIN_RESULT);
	/* A call may ask for more than any can move. */
	if (moves)
		call->length = min(max(call->length, (uint64_t)max(call->result, 0)),
				   (uint64_t)TRACE_MAX_RESULT);
	if (call->kind > EVENT_ALLOCATE && call->kind != CALL_SEEK)
		return 0;
	if (call->length > TRACE_MAX_BYTES)
		return input_out_of_range(input, "the size", TRACE_MAX_BYTES, " bytes", err);
	if (!relative && call->offset > TRACE_MAX_BYTES - call->length)
		return input_out_of_range(input, "the offset", TRACE_MAX_BYTES, " bytes", err);
	return 0;
}

int calls_add(struct input *input, struct call *call, struct error *err)
{
	struct call_log *calls = input->import->calls;
	struct logged_task *task = &calls->tasks.items[call->task];
	int rc = call_check(input, call, err);

	if (rc)
		return rc;
	if (call->traits & CALL_ROUGH) {
		uint64_t *count = map_put(&calls->seconds, call->turn_ns);

		if (!count)
			return fail_memory(err);
		++*count;
	}
	call->place = call->place ?: input->line.number;
	calls->first_ns = min(calls->first_ns, call->start_ns);
	task->first_ns = min(task->first_ns, call->start_ns);
	task->reads |= call->kind == EVENT_READ;
	calls->count++;
	return merge_sort_add(&calls->by_turn, &by_turn, call, err);
}

bool calls_seconds(struct word word, int64_t *ns)
{
	struct word whole = { word.start, word.start };
	int64_t unit_ns = NS_PER_S;
	uint64_t seconds;

	while (whole.end < word.end && *whole.end != '.' && *whole.end != ',')
		whole.end++;
	if (!word_number(whole, &seconds))
		return false;
	*ns = (int64_t)min(seconds, (uint64_t)(CALLS_MAX_NS / NS_PER_S + 1)) * NS_PER_S;
	for (const char *at = whole.end + 1; at < word.end; at++) {
		if (*at < '0' || *at > '9')
			return false;
		unit_ns /= 10;
		*ns += (*at - '0') * unit_ns;
	}
	return true;
}

void calls_close(struct call_log *calls)
{
	if (!calls)
		return;
	merge_sort_free(&calls->by_turn);
	names_free(&calls->names);
	map_free(&calls->aliases);
	map_free(&calls->hashes);
	vector_free(&calls->tasks);
	map_free(&calls->task_ids);
	map_free(&calls->seconds);
	free(calls);
}
