/* Prints the hosts of a replay, and the one that held the others up. */
#include "hosts_text.h"

#include "../program/sheet.h"

/* Of the run: a host that waited this much longer for storage than another is worth naming. */
#define NOTABLE_SHARE 0.05

static const char *storage_words(json_object *hosts)
{
	size_t count = json_length(hosts), stores = 0;

	for (size_t i = 0; i < count; i++)
		stores += json_get_number(json_object_array_get_idx(hosts, i), "storage_host") ==
			  (double)i;
	if (count == 1)
		return "";
	return stores == 1	 ? ", on shared storage"
	       : stores == count ? ", each with its own target"
				 : ", of which some share storage";
}

static void print_straggler(json_object *result, json_object *hosts)
{
	json_object *worst = NULL, *best = NULL;

	for (size_t i = 0; i < json_length(hosts); i++) {
		json_object *host = json_object_array_get_idx(hosts, i);
		double stall_s = json_get_number(host, "stall_s.storage");

		if (!json_get_number(host, "accelerators"))
			continue;
		if (!worst || stall_s > json_get_number(worst, "stall_s.storage"))
			worst = host;
		if (!best || stall_s < json_get_number(best, "stall_s.storage"))
			best = host;
	}
	if (json_get_number(worst, "stall_s.storage") - json_get_number(best, "stall_s.storage") >
	    NOTABLE_SHARE * json_get_number(result, "duration_s"))
		sheet_row("",
			  "host %s waited longest for storage, and the other hosts waited for it",
			  SHEET_COUNT(worst, "host"));
}

void hosts_text(json_object *result)
{
	json_object *hosts = json_get(result, "hosts");

	if (!hosts)
		return;
	sheet_row("Hosts", "%zu%s", json_length(hosts), storage_words(hosts));
	print_straggler(result, hosts);
	for (size_t i = 0; i < json_length(hosts); i++) {
		json_object *host = json_object_array_get_idx(hosts, i);
		char label[32];

		snprintf(label, sizeof(label), "Host %zu", i);
		sheet_row(label, "%s: %s accelerator%s, %s/s, p99 %s; storage stalls %s",
			  json_get_text(host, "name"), SHEET_COUNT(host, "accelerators"),
			  SHEET_PLURAL(host, "accelerators"), SHEET_SIZE(host, "read_bytes_per_s"),
			  SHEET_TIME(host, "read_latency_s.p99"),
			  SHEET_TIME(host, "stall_s.storage"));
	}
}
