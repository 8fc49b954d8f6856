/* Pairs a loader's orders with their sending, their replies, and the trainer's receipts. */
#include "loader.h"

#include "base/arith.h"
#include "base/heap.h"
#include "replies.h"

/* The pickle of (None, None). */
#define FINAL_REPLY_BYTES 16

/*
 * How many messages a pipe held when the trace began: at least as many as it takes for none to be
 * read before it was written. That is exact once the reader has waited for one, or has read all.
 */
static uint64_t pipe_backlog(const struct messages *written, const struct messages *read)
{
	uint64_t backlog = 0;

	for (uint64_t i = 0; i + backlog < read->list.count;) {
		if (i == written->list.count || table_get(&read->list, i + backlog).end_ns <
							table_get(&written->list, i).start_ns)
			backlog++;
		else
			i++;
	}
	return backlog;
}

static void worker_read_orders(struct torch_loader *loader, struct loader_worker *worker,
			       const struct census *census)
{
	AUTO(messages_free) struct messages sent = { 0 }, received = { 0 };
	int64_t free_ns = 0;
	uint64_t backlog;

	messages_written(census, worker->feeder, worker->order_pipe, &sent);
	messages_read(census, worker->thread, worker->order_pipe, 0, &received);
	backlog = pipe_backlog(&sent, &received);
	for (uint64_t i = 0; i < backlog + sent.list.count; i++) {
		struct order order = { UNSEEN, TRACE_MAX_NS, TRACE_MAX_NS, .receipt = UNSEEN };

		if (i >= backlog) {
			struct message message = table_get(&sent.list, i - backlog);

			order.sent_ns = message.wanted_ns;
			order.bytes = min(message.bytes - min(message.bytes, 4U), UINT32_MAX);
			if (!loader->trainer && message.waker)
				loader->trainer = message.waker;
		}
		if (i < received.list.count) {
			struct message message = table_get(&received.list, i);

			order.received_ns = message.end_ns;
			order.done_ns = message.next_ns;
			order.bytes = min(message.bytes, UINT32_MAX);
			if (order.sent_ns != UNSEEN)
				order.lead_in_ns =
					max(message.end_ns - max(order.sent_ns, free_ns), 0);
			free_ns = message.next_ns;
			worker->idled |= message.blocked_ns > 0;
		}
		if (order.bytes == FINAL_ORDER_BYTES)
			order.kind = ORDER_BOUNDARY;
		table_add(&worker->orders, census->spill, order);
	}
}

static void worker_number_epochs(struct torch_loader *loader, struct loader_worker *worker)
{
	uint32_t epoch = 0;

	for (uint64_t i = worker->greeted; i < worker->orders.count; i++) {
		struct order order = table_get(&worker->orders, i);

		order.epoch = epoch;
		table_set(&worker->orders, i, order);
		if (order.kind == ORDER_BATCH)
			loader->epochs = max(loader->epochs, epoch + 1);
		epoch += order.kind == ORDER_BOUNDARY;
	}
}

/* Puts all workers' replies in the order in which they entered the pipe. */
static bool replies_merge(struct replies *each, uint32_t count, struct spill *spill,
			  struct replies *all, struct messages *messages)
{
	AUTO(heap_free) struct heap heap = { 0 };

	if (!heap_reserve(&heap, count))
		return false;
	for (uint32_t i = 0; i < count; i++)
		if (each[i].list.count)
			heap_push(&heap, table_get(&each[i].list, 0).message.start_ns, i);
	while (heap_count(&heap)) {
		uint64_t worker = heap_pop(&heap).value;
		struct replies *from = &each[worker];
		struct reply reply = table_get(&from->list, from->cursor);

		table_add(&all->list, spill, reply);
		table_add(&messages->list, spill, reply.message);
		if (++from->cursor < from->list.count)
			heap_push(&heap, table_get(&from->list, from->cursor).message.start_ns,
				  worker);
	}
	return true;
}

static void loader_pair_receipts(struct torch_loader *loader, const struct replies *replies,
				 uint64_t backlog)
{
	int64_t pipe_free_ns = 0, usual_ns = 0;

	for (uint64_t i = 0; i < replies->list.count; i++) {
		struct reply reply = table_get(&replies->list, i);
		struct loader_worker *worker = &loader->workers[reply.worker];
		struct order order;

		if (reply.order != UNSEEN) {
			order = table_get(&worker->orders, reply.order);
			/* A wait for room in the pipe came from the trainer's pace: it is no input.
			 */
			order.deliver_ns =
				max(reply.message.start_ns - max(order.done_ns, pipe_free_ns), 0);
			if (pipe_free_ns <= order.done_ns)
				usual_ns = order.deliver_ns;
			order.deliver_ns = max(order.deliver_ns, usual_ns);
			if (i + backlog < loader->receipts.list.count)
				order.receipt = (int64_t)(i + backlog);
			table_set(&worker->orders, reply.order, order);
		}
		if (i + backlog < loader->receipts.list.count) {
			struct message receipt = table_get(&loader->receipts.list, i + backlog);

			receipt.sender = worker->thread;
			table_set(&loader->receipts.list, i + backlog, receipt);
		}
		pipe_free_ns = reply.message.end_ns;
	}
	loader->receipts_exact = loader->began;
	for (uint64_t i = 0; i < loader->receipts.list.count && !loader->receipts_exact; i++)
		loader->receipts_exact = table_get(&loader->receipts.list, i).blocked_ns > 0;
}

/* Charges a worker's wait to the receipt of one of its batches, if it lies within one. */
static void receipts_add_gil_wait(struct messages *receipts, uint32_t worker,
				  const struct event *wait)
{
	uint64_t place =
		partition_point(i, 0, receipts->list.count,
				table_get(&receipts->list, i).handled_ns < event_end_ns(wait));
	struct message receipt;

	if (place == receipts->list.count)
		return;
	receipt = table_get(&receipts->list, place);
	if (receipt.sender != worker || receipt.end_ns > wait->start_ns)
		return;
	receipt.dialogue.gil_wait_ns = min(receipt.dialogue.gil_wait_ns + wait->duration_ns,
					   receipt.handled_ns - receipt.end_ns);
	table_set(&receipts->list, place, receipt);
}

/* A thread that wants the GIL waits on a futex, and that times out after a switch interval. */
static void receipts_find_gil_waits(struct messages *receipts, const struct census *census,
				    uint32_t worker)
{
	const struct thread_facts *threads = census->threads.items;

	for (uint32_t id = threads[worker].next_sibling; id; id = threads[id].next_sibling) {
		for (uint64_t i = 0; !threads[id].writes_pipes && i < threads[id].signs.count;
		     i++) {
			struct event sign = table_get(&threads[id].signs, i);

			if (sign.kind == EVENT_WAIT && sign.flags == WAIT_FUTEX &&
			    sign.result == -ETIMEDOUT)
				receipts_add_gil_wait(receipts, worker, &sign);
		}
	}
}

/* When its first worker was made; 0 if that was before the trace. */
static int64_t loader_made_ns(const struct torch_loader *loader, const struct census *census)
{
	const struct thread_facts *first = &census->threads.items[loader->workers[0].thread];

	return first->started ? first->first_ns : 0;
}

int loader_read(struct torch_loader *loader, const struct census *census, struct error *err)
{
	AUTO_FREE struct replies *each = calloc(loader->worker_count, sizeof(*each));
	const struct thread_facts *feeder = &census->threads.items[loader->workers[0].feeder];
	AUTO(messages_free) struct messages written = { 0 };
	struct replies all = { 0 };
	bool ok;

	if (!each)
		return fail_memory(err);
	loader->began = census->threads.items[loader->workers[0].thread].started || feeder->started;
	/* The first order that the trainer queues makes the thread that writes it. */
	loader->trainer = feeder->started ? feeder->parent : NO_ID;
	for (uint32_t i = 0; i < loader->worker_count; i++)
		worker_read_orders(loader, &loader->workers[i], census);
	replies_read(loader, census, each);
	for (uint32_t i = 0; i < loader->worker_count; i++)
		worker_number_epochs(loader, &loader->workers[i]);
	if (census_process(census, loader->trainer) != census_process(census, loader->receiver))
		loader->trainer = loader->receiver;
	messages_read(census, loader->receiver, loader->workers[0].reply_pipe,
		      loader_made_ns(loader, census), &loader->receipts);
	/* The trainer ends a thread that receives for it by a message of its own. */
	if (loader->trainer != loader->receiver && loader->receipts.list.count &&
	    table_get(&loader->receipts.list, loader->receipts.list.count - 1).bytes <=
		    FINAL_REPLY_BYTES)
		loader->receipts.list.count--;
	ok = replies_merge(each, loader->worker_count, census->spill, &all, &written);
	loader_pair_receipts(loader, &all, pipe_backlog(&written, &loader->receipts));
	for (uint32_t i = 0; i < loader->worker_count; i++) {
		receipts_find_gil_waits(&loader->receipts, census, loader->workers[i].thread);
		table_free(&each[i].list);
	}
	table_free(&all.list);
	return ok ? spill_check(census->spill, err) : fail_memory(err);
}

void loader_free(struct torch_loader *loader)
{
	for (uint32_t i = 0; i < loader->worker_count; i++)
		table_free(&loader->workers[i].orders);
	messages_free(&loader->receipts);
}
