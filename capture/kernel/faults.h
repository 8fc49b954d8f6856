/* Chooses and attaches the probes of page faults. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct btf;
struct programs;

/* Descriptors of perf events, a few for each CPU. */
typedef VECTOR(int) fault_events;

/* Before the programs are loaded. */
void faults_select(struct programs *programs, const struct btf *kernel, struct warnings *warnings);
/* Attaches those that are not on tracepoints. Detach them also after a failure. */
int faults_attach(fault_events *events, const struct programs *programs, struct error *err);
void faults_detach(fault_events *events);
