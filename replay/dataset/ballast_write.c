/* Has the ballast written as any data set is, so that it resumes and is cleaned. */
#include <math.h>

#include "ballast.h"
#include "base/arith.h"
#include "base/units.h"

#define BALLAST_FILE_BYTES (256 * GIB)

struct ballast {
	struct workload workload;
	uint64_t size_bytes;
};

static void ballast_file(const struct workload *workload, uint32_t index,
			 struct workload_file *file)
{
	uint64_t total = ((const struct ballast *)workload)->size_bytes;
	uint64_t size = min(total - min(index * BALLAST_FILE_BYTES, total), BALLAST_FILE_BYTES);

	*file = (struct workload_file){ .size_bytes = size, .existed = size > 0 };
}

int ballast_write(const struct dataset *beside, double fill_pct, const struct progress *progress,
		  uint64_t *written_bytes, struct error *err)
{
	static const struct workload_source source = { .file = ballast_file };
	struct ballast ballast = { { .source = &source,
				     .files = BALLAST_FILES,
				     .largest_made_bytes = beside->workload->largest_made_bytes } };
	struct dataset dataset = {
		&ballast.workload,
		beside->target,
		beside->store,
		{ BALLAST_NAME },
		.fill_pct = 100 /* it has been sized to what was asked */
	};
	double missing = ballast_missing_bytes(beside->store.fd, fill_pct);
	int rc;

	if (missing <= 0)
		return 0;
	ballast.size_bytes = ballast_present_bytes(&beside->store) + (uint64_t)ceil(missing);
	rc = dataset_complete(&dataset, progress, written_bytes, err);
	if (!rc)
		rc = (int)min(dataset_evict(&dataset, true, err), (int64_t)0);
	dataset.store = STORE_CLOSED; /* it was borrowed */
	dataset_close(&dataset);
	return rc;
}
