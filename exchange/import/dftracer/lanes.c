/* Works out which threads and processes a run had. */
#include "lanes.h"

/* From a name such as trace-3-of-8.pfw: the rank plus one, or 0. */
static uint32_t path_rank(const char *path)
{
	const char *name = strrchr(path, '/') ?: path, *end = strstr(name, "-of-"), *start = end;
	uint64_t rank;

	while (start && start > name && start[-1] >= '0' && start[-1] <= '9')
		start--;
	return start && word_number((struct word){ start, end }, &rank) && rank < INT32_MAX
		       ? rank + 1
		       : 0;
}

static int lane_begin(struct input *input, uint64_t host, uint64_t process, uint32_t tid,
		      struct error *err)
{
	struct dftracer *all = input->state;
	uint64_t *head = map_put(&all->log.heads, process), *number = map_put(&all->hosts, host);
	int task = calls_task(input, mix64((uintptr_t)input) + process, tid, err);
	struct logged_task *facts;

	if (task < 0)
		return task;
	if (!head || !number || !vector_push(&all->log.lanes, (struct dftracer_thread){ task }) ||
	    (!*head && !vector_push(&all->processes, (struct dftracer_process){ task, 0, host })))
		return fail_memory(err);
	*number = *number ?: all->hosts.count;
	facts = calls_get_task(input, task);
	facts->pid = (uint32_t)process;
	facts->process = *head;
	facts->host = *number - 1;
	facts->rank = path_rank(input->path) ?: UINT32_MAX;
	*head = *head ?: (uint64_t)task;
	return 0;
}

int lanes_find(struct input *input, const struct dftracer_record *record, struct error *err)
{
	struct dftracer_log *log = &((struct dftracer *)input->state)->log;
	uint64_t host =
		calls_hash(record->args.hhash.start ? record->args.hhash : record->args.hostname);
	uint64_t process, *place;
	int64_t pid, tid = 0;
	int rc;

	if (!record_integer(record->pid, &pid) ||
	    (record->tid.start && !record_integer(record->tid, &tid)))
		return input_refuse(input, err, "a record needs a pid and a tid, as whole numbers");
	/* Logs that were joined hold several hosts, whose pids may be the same. */
	log->host = log->host ?: host;
	process = (host == log->host ? 0 : host << 32) | (uint32_t)pid;
	place = map_put(&log->places, mix64(process) + (uint32_t)tid);
	if (!place)
		return fail_memory(err);
	rc = *place ? 0 : lane_begin(input, host, process, tid, err);
	*place = *place ?: log->lanes.count;
	return rc ?: (int)*place - 1;
}

void lanes_note_kin(struct input *input, const struct dftracer_record *record,
		    const struct dftracer_thread *lane)
{
	struct dftracer *all = input->state;
	struct logged_task *task = calls_get_task(input, lane->task);
	struct dftracer_process *last = &all->processes.items[all->processes.count - 1];
	int64_t ppid;

	if (task->process && (name_ends(record->name, ".worker_init") ||
			      (word_is(record->name, "fork") && word_is(record->args.ret, "0")))) {
		task->parent = task->process;
		task->process = 0;
		task->pid = task->tid;
	}
	if (last->task == lane->task && record_integer(record->args.ppid, &ppid))
		last->ppid = ppid;
}

/* The ways in which a process may be known to its children. */
enum alias {
	ALIAS_PID,
	ALIAS_TID, /* where the pid is a rank's number, the tid is the true pid */
	ALIAS_RANK,
	ALIASES,
};

static uint64_t alias_key(const struct dftracer_process *process, enum alias alias, uint32_t number)
{
	return mix64(process->host + alias) + number;
}

/* Logs that share a pid or a rank are of a trainer, which began first, and of its workers. */
static bool families_add(struct map *families, uint64_t key, const struct input *input,
			 uint32_t task)
{
	uint64_t *first = map_put(families, key);

	if (first && (!*first || calls_get_task(input, task)->first_ns <
					 calls_get_task(input, *first)->first_ns))
		*first = task;
	return first;
}

int lanes_find_parents(struct input *input, struct error *err)
{
	const struct dftracer *all = input->state;
	AUTO(map_free) struct map families = { 0 };

	for (size_t i = 0; i < all->processes.count; i++) {
		const struct dftracer_process *process = &all->processes.items[i];
		const struct logged_task *task = calls_get_task(input, process->task);
		const uint32_t numbers[] = { task->pid, task->tid, task->rank };

		for (enum alias alias = 0; alias < ALIASES; alias++)
			if (!families_add(&families, alias_key(process, alias, numbers[alias]),
					  input, process->task))
				return fail_memory(err);
	}
	for (size_t i = 0; i < all->processes.count; i++) {
		const struct dftracer_process *process = &all->processes.items[i];
		struct logged_task *task = calls_get_task(input, process->task);
		const uint64_t keys[] = {
			process->ppid ? alias_key(process, ALIAS_PID, process->ppid) : 0,
			process->ppid ? alias_key(process, ALIAS_TID, process->ppid) : 0,
			alias_key(process, ALIAS_PID, task->pid),
			task->rank < UINT32_MAX ? alias_key(process, ALIAS_RANK, task->rank) : 0,
		};

		for (size_t k = 0; k < COUNT_OF(keys) && !task->parent; k++) {
			const uint64_t *parent = map_find(&families, keys[k]);

			task->parent = parent && *parent != process->task ? *parent : 0;
		}
	}
	return 0;
}
