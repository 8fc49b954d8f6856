/* Pages that were still mapped from before, so that reading them left no trace. */
#pragma once

#include "recording.h"

/* Where that is so, has the later epochs read as the first did. Sets `cold_bytes` either way. */
void mapped_repeat_first_epoch(struct recording *recording);
/* In a trace from mid-epoch: the reads that may be missing so, over those that it has. */
double mapped_unseen_share(const struct recording *recording);
