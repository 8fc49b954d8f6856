/* Describes the job, the host and the probes for a trace's header. */
#include "header.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"

static void header_describe_host(json_object *host)
{
	struct utsname system;

	if (uname(&system) == 0) {
		json_set_text(host, "name", system.nodename);
		json_set_text(host, "kernel", system.release);
	}
	json_set_count(host, "cores", sysconf(_SC_NPROCESSORS_ONLN));
	json_set_count(host, "memory_bytes", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

json_object *header_describe(const struct capture_options *options, const struct probes *probes)
{
	json_object *header = json_object_new_object();

	json_set_text(header, "program", "traintrace " TRAINTRACE_VERSION);
	json_set_text(header, "source", "capture");
	json_set_count(header, "started_unix_ns", clock_read_ns(CLOCK_REALTIME));
	/* Arguments may hold secrets. */
	json_set_text(header, "command", basename(options->command[0]));
	if (options->accelerator)
		json_set_text(header, "accelerator", options->accelerator);
	header_describe_host(json_set_object(header, "host"));
	probes_list(probes, json_set_list(json_set_object(header, "capture"), "probes"));
	return header;
}
