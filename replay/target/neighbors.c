/* Who else uses a target's drives: other hosts of the team, and other programs. */
#include <math.h>

#include "../host/reach.h"
#include "../host/share.h"
#include "base/clock.h"
#include "replay/team.h"

#define LISTEN_NS (250 * NS_PER_MS)

uint64_t target_drives_key(const struct target *target, uint64_t machine_key)
{
	AUTO_JSON json_object *description = target_describe(target);
	json_object *drives = json_get(description, "drives");
	uint64_t key = machine_key;

	if (target_share(target).whole)
		return 0;
	for (size_t i = 0; i < json_length(drives); i++)
		key = reach_key_add(key,
				    json_get_text(json_object_array_get_idx(drives, i), "name"));
	return json_length(drives) ? key : team_host(target_team(target));
}

double target_others_request_share(struct target *target, const struct drive_counters *counters)
{
	double bytes = (double)counters->disk_read_bytes - (double)counters->own_read_bytes;
	struct drive_counters before, idle;

	if (bytes <= REACH_TRICKLE_BYTES || !target_counters(target, &before))
		return NAN;
	usleep(LISTEN_NS / NS_PER_US);
	if (!target_counters(target, &idle))
		return NAN;
	drive_counters_add(&idle, &before, -1);
	return bytes / ((double)idle.disk_read_bytes / (double)idle.disk_read_ops) /
	       (double)counters->disk_read_ops;
}
