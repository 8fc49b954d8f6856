/* Makes one result of what the hosts of a team measured. Without a team, there is little to do. */
#pragma once

#include "replay/team.h"
#include "result.h"

/* Starts zeroed but for `team`. For AUTO(hosts_free). */
struct hosts {
	struct team *team;
	json_object *runs;	   /* this host's own figures */
	struct warnings not_valid; /* and those about them */
	uint32_t machine_host;	   /* the first that runs under the same kernel */
	uint32_t counting_host;	   /* the first that reads the same drives' counters */
};

/* Whether the hosts can run this together. */
int hosts_check(const struct hosts *hosts, const struct workload *workload,
		const struct replay_settings *settings, struct error *err);
/* Makes each that of all hosts. */
int hosts_end_epoch(struct team *team, int64_t *ran_ns, struct load *load, struct error *err);
/* Keeps this host's figures of a run of the used form, and makes the measurement that of all hosts.
 */
int hosts_add_run(struct hosts *hosts, struct measurement *measurement, struct error *err);
/* After the mean of the runs: adds `hosts`, and what every host's target has to say. */
int hosts_write(struct hosts *hosts, const struct measurement *last,
		const struct preparation *preparation, json_object *report,
		struct warnings *not_valid, struct warnings *warnings, struct error *err);
/* Gives all hosts the result of host 0. */
int hosts_spread(const struct hosts *hosts, json_object *report, struct error *err);
void hosts_free(struct hosts *hosts);
