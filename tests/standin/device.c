/*
 * Works out when each queued operation ends. There is no thread to run them: its sleeps would show
 * in a trace what a real accelerator hides, and its lateness would blur the truth.
 */
#include "device.h"

#include <pthread.h>

#include "base/arith.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define NAP_NS (100 * NS_PER_US)

struct operation {
	int64_t queued_ns, duration_ns, end_ns;
	const struct standin_group *group;
};

static struct {
	pthread_mutex_t lock;
	struct operation *operations;
	size_t count, capacity;
	size_t timed; /* operations whose end is known */
	struct arrival next;
	uint64_t meetings_timed;
	int64_t met_ns;
	unsigned depth;
	int sleeps;
} device = { .lock = PTHREAD_MUTEX_INITIALIZER, .depth = QUEUE_DEPTH_MAX };

/* 0 until every rank has queued the meeting. */
static int64_t meeting_end_ns(const struct standin_group *group)
{
	uint64_t number = device.meetings_timed;
	int64_t end_ns = 0;

	for (int rank = 0; rank < group->ranks; rank++) {
		const struct arrival *arrival = &group->meetings->arrivals[rank][number % MEETINGS];

		if (__atomic_load_n(&group->meetings->published[rank], __ATOMIC_ACQUIRE) <= number)
			return 0;
		end_ns = max(end_ns, max(arrival->earliest_ns, device.met_ns + arrival->work_ns));
	}
	device.meetings_timed++;
	return device.met_ns = end_ns;
}

/* When the first `position` operations are done; INT64_MAX while that depends on another rank. */
static int64_t device_end_ns(size_t position)
{
	int64_t end_ns;

	pthread_mutex_lock(&device.lock);
	for (; device.timed < position; device.timed++) {
		struct operation *operation = &device.operations[device.timed];
		int64_t free_ns = device.timed ? operation[-1].end_ns : 0;

		operation->end_ns = operation->group ? meeting_end_ns(operation->group)
						     : max(free_ns, operation->queued_ns) +
							       operation->duration_ns;
		if (!operation->end_ns)
			break;
	}
	end_ns = position ? device.operations[position - 1].end_ns : 1;
	pthread_mutex_unlock(&device.lock);
	return end_ns ? end_ns : INT64_MAX;
}

int device_has_reached(size_t position)
{
	return device_end_ns(position) <= clock_now_ns();
}

void device_await(size_t position)
{
	for (int64_t end_ns, now_ns;
	     (end_ns = device_end_ns(position)) > (now_ns = clock_now_ns());) {
		int64_t nap_ns = end_ns == INT64_MAX ? NAP_NS : end_ns - now_ns;

		if (device.sleeps)
			nanosleep(&(struct timespec){ nap_ns / NS_PER_S, nap_ns % NS_PER_S }, NULL);
	}
}

size_t device_position(void)
{
	return __atomic_load_n(&device.count, __ATOMIC_ACQUIRE);
}

static int device_append(struct operation operation)
{
	const struct standin_group *group = operation.group;

	if (device.count == device.capacity) {
		size_t capacity = 2 * device.capacity + QUEUE_DEPTH_MAX;
		struct operation *grown = reallocarray(device.operations, capacity, sizeof(*grown));

		if (!grown)
			return CUDA_ERROR_OUT_OF_MEMORY;
		device.operations = grown;
		device.capacity = capacity;
	}
	device.operations[device.count] = operation;
	__atomic_add_fetch(&device.count, 1, __ATOMIC_RELEASE);
	device.next.earliest_ns =
		max(device.next.earliest_ns, operation.queued_ns) + operation.duration_ns;
	device.next.work_ns += operation.duration_ns;
	if (group) {
		uint64_t *published = &group->meetings->published[group->rank];

		group->meetings->arrivals[group->rank][*published % MEETINGS] = device.next;
		__atomic_add_fetch(published, 1, __ATOMIC_RELEASE);
		device.next = (struct arrival){ 0 };
	}
	return 0;
}

int device_queue(int64_t duration_ns, const struct standin_group *group)
{
	size_t position = device_position();
	int rc;

	if (position >= device.depth)
		device_await(position - device.depth + 1);
	pthread_mutex_lock(&device.lock);
	rc = device_append((struct operation){ clock_now_ns(), duration_ns, .group = group });
	pthread_mutex_unlock(&device.lock);
	return rc;
}

void standin_configure(int sleeps, unsigned queue_depth)
{
	device.sleeps = sleeps;
	device.depth = queue_depth && queue_depth < QUEUE_DEPTH_MAX ? queue_depth : QUEUE_DEPTH_MAX;
}

size_t standin_busy(struct standin_interval *intervals, size_t count)
{
	size_t position = device_position(), kernels = 0;

	device_await(position);
	pthread_mutex_lock(&device.lock);
	for (size_t i = 0; i < position; i++) {
		const struct operation *operation = &device.operations[i];

		if (!operation->group && kernels++ < count)
			intervals[kernels - 1] = (struct standin_interval){
				operation->end_ns - operation->duration_ns, operation->end_ns
			};
	}
	pthread_mutex_unlock(&device.lock);
	return kernels;
}
