/* Passes a workload's calls on to the one inside it. */
#include "wrapper.h"

#include <string.h>

void *wrapper_new(struct workload **workload, size_t bytes, const struct workload_source *source)
{
	struct wrapper *wrapper = calloc(1, bytes);

	if (!wrapper)
		return NULL;
	*wrapper = (struct wrapper){ **workload, *workload, *source };
	if (!wrapper->inner->source->place)
		wrapper->source.place = NULL;
	wrapper->workload.source = &wrapper->source;
	*workload = &wrapper->workload;
	return wrapper;
}

void wrapper_assume(struct wrapper *wrapper, struct assumption assumption)
{
	struct assumptions *all = wrapper->workload.assumptions ?: &wrapper->assumptions;
	size_t at = 0;

	while (at < all->count && strcmp(all->list[at].quantity, assumption.quantity) != 0)
		at++;
	if (at == MOST_ASSUMPTIONS || (at == all->count && assumption.settled))
		return;
	all->list[at] = assumption;
	all->count = max(all->count, at + 1);
	wrapper->workload.assumptions = all;
}

void wrapper_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	workload_file(wrapper_inner(workload), index, file);
}

void wrapper_rank(const struct workload *workload, uint32_t index, struct workload_rank *rank)
{
	workload_rank(wrapper_inner(workload), index, rank);
}

int wrapper_step(const struct workload *workload, uint32_t rank, uint64_t index, struct step *step)
{
	return wrapper_inner(workload)->source->step(wrapper_inner(workload), rank, index, step);
}

int wrapper_open(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		 struct cursor *cursor)
{
	const struct workload *inner = wrapper_inner(workload);

	return inner->source->open(inner, rank, step, part, cursor);
}

int wrapper_fill(const struct workload *workload, struct cursor *cursor)
{
	return wrapper_inner(workload)->source->fill(wrapper_inner(workload), cursor);
}

int wrapper_place(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		  struct part_place *place)
{
	const struct workload *inner = wrapper_inner(workload);

	return inner->source->place(inner, rank, step, part, place);
}

void wrapper_close(struct workload *workload)
{
	workload_close(((struct wrapper *)workload)->inner);
	free(workload);
}
