/* Keeps the tables of descriptors. A slot holds twice its opening's number, and a flag. */
#include "descriptors.h"

#include "base/cleanup.h"

#define SLOT_CLOSES_ON_EXEC 1

static struct opening *slot_opening(const struct descriptors *table, uint64_t slot)
{
	return &table->openings->list.items[slot / 2];
}

static void slot_release(struct descriptors *table, uint64_t slot)
{
	struct opening *opening = slot_opening(table, slot);

	table->openings->descriptors--;
	if (--opening->users)
		return;
	opening->users = table->openings->spare;
	table->openings->spare = slot / 2;
}

static bool descriptors_set(struct descriptors *table, uint32_t fd, uint64_t value)
{
	uint64_t *slot = map_put(&table->slots, fd);

	if (!slot)
		return false;
	slot_opening(table, value)->users++;
	table->openings->descriptors++;
	if (*slot)
		slot_release(table, *slot);
	*slot = value;
	return true;
}

struct descriptors *descriptors_copy(struct openings *openings, const struct descriptors *other)
{
	struct descriptors *table = malloc(sizeof(*table));
	struct map_slot slot;

	if (!table)
		return NULL;
	*table = (struct descriptors){ openings, .users = 1, .folder = other ? other->folder : 0 };
	openings->walked += other ? other->slots.capacity : 0;
	for (size_t at = 0; other && map_next(&other->slots, &at, &slot);) {
		if (!descriptors_set(table, slot.key, slot.value)) {
			descriptors_release(table);
			return NULL;
		}
	}
	return table;
}

void descriptors_release(struct descriptors *table)
{
	struct map_slot slot;

	if (!table || --table->users)
		return;
	for (size_t at = 0; map_next(&table->slots, &at, &slot);)
		slot_release(table, slot.value);
	map_free(&table->slots);
	free(table);
}

struct opening *descriptors_find(const struct descriptors *table, int32_t fd)
{
	const uint64_t *slot = map_find(&table->slots, (uint32_t)fd);

	return slot ? slot_opening(table, *slot) : NULL;
}

struct opening *descriptors_open(struct descriptors *table, int32_t fd, struct opening opening)
{
	struct openings *openings = table->openings;
	uint64_t number = openings->spare;

	if (number)
		openings->spare = openings->list.items[number].users;
	else if (vector_cover(&openings->list, 1) && vector_push(&openings->list, opening))
		number = openings->list.count - 1;
	else
		return NULL;
	opening.users = 0;
	openings->list.items[number] = opening;
	return descriptors_set(table, fd, number * 2) ? &openings->list.items[number] : NULL;
}

bool descriptors_dup(struct descriptors *table, int32_t from, int32_t to)
{
	const uint64_t *slot = map_find(&table->slots, (uint32_t)from);

	if (slot)
		return descriptors_set(table, to, *slot / 2 * 2);
	descriptors_close(table, to);
	return true;
}

void descriptors_close(struct descriptors *table, int32_t fd)
{
	const uint64_t *slot = map_find(&table->slots, (uint32_t)fd);

	if (!slot)
		return;
	slot_release(table, *slot);
	map_remove(&table->slots, (uint32_t)fd);
}

void descriptors_set_on_exec(struct descriptors *table, int32_t fd, bool closes)
{
	uint64_t *slot = map_find(&table->slots, (uint32_t)fd);

	if (slot)
		*slot = *slot / 2 * 2 + (closes ? SLOT_CLOSES_ON_EXEC : 0);
}

bool descriptors_sweep(struct descriptors *table, enum descriptor_action sweep, uint64_t first,
		       uint64_t last)
{
	AUTO_FREE int32_t *chosen = calloc(table->slots.count + 2, sizeof(*chosen));
	struct map_slot slot;
	size_t count = 0;

	if (!chosen)
		return false;
	table->openings->walked += table->slots.capacity;
	for (size_t at = 0; map_next(&table->slots, &at, &slot);)
		if (slot.key >= first && slot.key <= last &&
		    (sweep != SWEEP_EXEC || (slot.value & SLOT_CLOSES_ON_EXEC)))
			chosen[count++] = (int32_t)slot.key;
	for (size_t i = 0; i < count; i++)
		if (sweep == SWEEP_SET_ON_EXEC)
			descriptors_set_on_exec(table, chosen[i], true);
		else
			descriptors_close(table, chosen[i]);
	return true;
}
