/* Progress reports and the stop flag. */
#include "base/progress.h"

_Atomic int stop_requested;

void progress_report(const struct progress *progress, const char *what, uint64_t done,
		     uint64_t total)
{
	if (progress && progress->report)
		progress->report(progress->context, what, done, total);
}
