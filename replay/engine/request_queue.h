/* A first-in, first-out queue of requests, of a fixed capacity. */
#pragma once

#include "engine.h"

struct request_queue {
	struct request **items;
	size_t capacity, first, count;
};

/* False when memory ran out. */
static inline bool request_queue_init(struct request_queue *queue, const struct engine_setup *setup)
{
	*queue = (struct request_queue){ .capacity = (size_t)setup->requests + 1 };
	queue->items = calloc(queue->capacity, sizeof(struct request *));
	return queue->items;
}

static inline void request_queue_push(struct request_queue *queue, struct request *request)
{
	size_t at = queue->first + queue->count++;

	queue->items[at < queue->capacity ? at : at - queue->capacity] = request;
}

/* The queue must not be empty. */
static inline struct request *request_queue_pop(struct request_queue *queue)
{
	struct request *request = queue->items[queue->first];

	if (++queue->first == queue->capacity)
		queue->first = 0;
	queue->count--;
	return request;
}

/* Moves as many as fit, and returns how many. */
static inline int request_queue_take(struct request_queue *queue, struct request **out,
				     int capacity)
{
	int count = 0;

	while (count < capacity && queue->count)
		out[count++] = request_queue_pop(queue);
	return count;
}

static inline void request_queue_free(struct request_queue *queue)
{
	free(queue->items);
}
