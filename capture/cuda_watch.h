/* Keeps probes on the accelerator libraries of the job's processes, from a thread of its own. */
#pragma once

#include "capture/capture.h"
#include "format/trace.h"

struct programs;
struct cuda_watch;

/* Before the programs are loaded: chooses those that are wanted and can work. */
void cuda_select(struct programs *programs, const struct capture_options *options,
		 struct warnings *warnings);
/* Once they are loaded. `command` has yet to run, or is 0. Leaves *watch NULL if probes are off. */
int cuda_watch_open(struct cuda_watch **watch, struct programs *programs,
		    const struct capture_options *options, pid_t command, struct error *err);
/* The rest accept NULL. This one adds to the trace's header what was attached, if that changed. */
int cuda_watch_note(struct cuda_watch *watch, struct trace_writer *writer, struct error *err);
void cuda_watch_warn(struct cuda_watch *watch, struct warnings *warnings);
/* Has the probes removed, without waiting for it. */
void cuda_watch_stop(struct cuda_watch *watch);
void cuda_watch_close(struct cuda_watch *watch);
