/* Writes each block request when it completes, or when it is clear that no completion will come. */
#include "requests.h"

#include "base/units.h"

#define REQUESTS_WINDOW 32768

static struct open_request *requests_at(const struct request_window *requests, uint64_t serial)
{
	return &requests->window.items[(serial - 1) % REQUESTS_WINDOW];
}

static uint64_t request_place(const struct event *event, bool issued)
{
	return mix64(event->offset) + ((uint64_t)event->object << 8 | event->kind << 1 | issued);
}

/* Takes the first request under way at a place out of the window. False if there is none. */
static bool requests_take(struct request_window *requests, uint64_t place, struct event *event)
{
	uint64_t *serial = map_find(&requests->places, place);
	struct open_request *pending;

	if (!serial)
		return false;
	pending = requests_at(requests, *serial);
	if (pending->twin) {
		*serial = pending->twin;
		requests_at(requests, pending->twin)->last_twin = pending->last_twin;
	} else {
		map_remove(&requests->places, place);
	}
	*event = pending->event;
	pending->event.kind = 0;
	return true;
}

static int requests_thread(struct request_window *requests, struct input *input, struct word name,
			   uint32_t pid, struct error *err)
{
	int id = input_thread(input, name, pid, err);

	return id < 0 || vector_cover(&requests->ends_ns, (size_t)id + 1) ? id : fail_memory(err);
}

static int requests_write(struct request_window *requests, struct input *input, struct event *event,
			  struct error *err)
{
	if (event_end_ns(event) < requests->ends_ns.items[event->thread]) {
		int id =
			(int)requests->stray_thread
				?: requests_thread(requests, input, word_of("uncompleted"), 0, err);

		if (id < 0)
			return id;
		event->thread = requests->stray_thread = id;
	}
	requests->ends_ns.items[event->thread] = event_end_ns(event);
	requests->queued_only += !requests->issues[event->object];
	return input_event(input, event, err);
}

/* Moves the window past what is done, and gives up requests until at most `most` are in it. */
static int requests_shrink(struct request_window *requests, struct input *input, uint64_t most,
			   struct error *err)
{
	input->settled_ns = input->now_ns;
	for (; requests->oldest < requests->newest; requests->oldest++) {
		const struct open_request *pending = requests_at(requests, requests->oldest + 1);
		struct event event = pending->event;
		bool counts = pending->issued == requests->issues[event.object];
		int rc;

		if (!event.kind)
			continue;
		if (counts && requests->newest - requests->oldest <= most) {
			input->settled_ns = event.start_ns;
			break;
		}
		requests_take(requests, request_place(&event, pending->issued), &event);
		requests->uncompleted += counts;
		rc = counts ? requests_write(requests, input, &event, err) : 0;
		if (rc)
			return rc;
	}
	return 0;
}

static int requests_begin(struct request_window *requests, struct input *input,
			  const struct event *event, const struct requester *requester, bool issued,
			  struct error *err)
{
	uint64_t *thread, *first, serial = requests->newest + 1;
	struct open_request *pending;
	int rc;

	requests->issues[event->object] |= issued;
	if (issued != requests->issues[event->object])
		return 0;
	rc = requests_shrink(requests, input, REQUESTS_WINDOW - 1, err);
	if (rc)
		return rc;
	thread = map_put(&requests->threads, requester->pid);
	if (!thread || !vector_cover(&requests->window, min(serial, (uint64_t)REQUESTS_WINDOW)))
		return fail_memory(err);
	rc = (int)*thread ?: requests_thread(requests, input, requester->name, requester->pid, err);
	if (rc < 0)
		return rc;
	first = map_put(&requests->places, request_place(event, issued));
	if (!first)
		return fail_memory(err);
	pending = requests_at(requests, requests->newest = serial);
	*pending = (struct open_request){ *event, .issued = issued };
	pending->event.start_ns = input->now_ns;
	pending->event.thread = *thread = rc;
	if (*first)
		requests_at(requests, requests_at(requests, *first)->last_twin)->twin = serial;
	else
		*first = serial;
	requests_at(requests, *first)->last_twin = serial;
	return 0;
}

static int requests_complete(struct request_window *requests, struct input *input,
			     const struct event *event, int result, struct error *err)
{
	struct event done;

	if (!requests_take(requests, request_place(event, requests->issues[event->object]), &done))
		return 0;
	done.duration_ns = input->now_ns - done.start_ns;
	done.result = result;
	input->import->has_durations = true;
	return requests_write(requests, input, &done, err);
}

int requests_act(struct request_window *requests, struct input *input, int action,
		 const struct event *event, const struct requester *requester, uint16_t status,
		 struct error *err)
{
	int code = min((int)status, UINT16_MAX + 1 - status);
	struct event dropped;

	input->import->has_times = true;
	if (action == 'C')
		return requests_complete(requests, input, event,
					 -code >= TRACE_MIN_RESULT ? -code : -EIO, err);
	if (action != 'R')
		return requests_begin(requests, input, event, requester, action == 'D', err);
	requests_take(requests, request_place(event, true), &dropped);
	return 0;
}

int requests_finish(struct request_window *requests, struct input *input, struct error *err)
{
	struct warnings *unknowns = &input->import->unknowns;
	int rc = requests_shrink(requests, input, 0, err);

	if (requests->uncompleted)
		warnings_add(unknowns, "%s of the requests had no completion, and so no duration",
			     units_count((double)requests->uncompleted).text);
	if (requests->queued_only)
		warnings_add(
			unknowns,
			"%s of the requests were on a device that shows no issues (D), and are "
			"counted as queued (Q), before any merging",
			units_count((double)requests->queued_only).text);
	warnings_add(unknowns, "a block trace has no files, and none of the reads that the page "
			       "cache served");
	return rc;
}

void requests_release(void *state)
{
	struct request_window *requests = state;

	vector_free(&requests->window);
	vector_free(&requests->ends_ns);
	map_free(&requests->places);
	map_free(&requests->threads);
}
