/* Sorts block records by time. */
#include "block_records.h"

#define RECORDS_A_TURN 4096

static int compare_records(const void *a, const void *b)
{
	const struct block_record *left = a, *right = b;

	return ORDER(left->key, right->key);
}

int block_records_add(struct merge_sort *records, const struct block_record *record,
		      struct error *err)
{
	static const struct sort_kind by_time = { sizeof(*record), compare_records };

	return merge_sort_add(records, &by_time, record, err);
}

int block_records_drain(struct merge_sort *records, struct input *input,
			int (*write)(struct input *input, const struct block_record *record,
				     struct error *err),
			struct error *err)
{
	struct block_record record;
	int rc = 1;

	for (int i = 0; i < RECORDS_A_TURN && rc > 0; i++)
		if ((rc = merge_sort_next(records, &record, err)) > 0)
			rc = write(input, &record, err) ?: 1;
	return rc;
}
