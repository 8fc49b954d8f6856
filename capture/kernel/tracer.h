/* The BPF programs in the kernel, and the rings that they fill. */
#pragma once

#include <sys/types.h>

#include "base/json.h"
#include "bpf/record.h"
#include "capture/capture.h"
#include "faults.h"
#include "ring.h"

/* Zeroed is closed. */
struct tracer {
	struct programs *programs;
	struct tallies *tallies; /* live: the programs write to it */
	struct record_ring rings[RINGS_MAX];
	uint32_t ring_count;
	fault_events fault_events;
	int64_t clock_lead_ns; /* of our clock over the programs', which knows no time namespace */
};

/* Loads and attaches what this kernel has tracepoints for. Close it also after a failure. */
int tracer_open(struct tracer *tracer, const struct capture_options *options,
		struct warnings *warnings, struct error *err);
/* Attaches the rest. It raises the limit on descriptors, so the job's command comes first. */
int tracer_start(struct tracer *tracer, struct error *err);
/* Makes a process the job's command, recorded from its next exec on. */
int tracer_enrol_command(struct tracer *tracer, pid_t pid, struct error *err);
/* Appends the names of the active probes to a JSON list. */
void tracer_list(const struct tracer *tracer, json_object *list);
bool tracer_see_faults(const struct tracer *tracer);
uint64_t tracer_lost_events(const struct tracer *tracer);
/* Runs of a program that the kernel skipped. They may have been for any process. */
uint64_t tracer_skipped_runs(const struct tracer *tracer);
bool tracer_requests_in_flight(const struct tracer *tracer);
/* Once detached, takes out a block request that was not seen to end. False if none is left. */
bool tracer_take_request(struct tracer *tracer, struct record *record);
/* Asynchronous requests that began before a time of our clock, and were not seen to end. */
uint64_t tracer_count_pending(const struct tracer *tracer, int64_t before_ns);
/* No more records come, but the rings can still be read. */
void tracer_detach(struct tracer *tracer);
void tracer_close(struct tracer *tracer);
