/* Reads the facts of block devices from sysfs. */
#include "drives.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/units.h"

#define SYSFS_SECTOR_BYTES 512
#define STACK_DEPTH_MAX 16

struct sysfs_path {
	char text[PATH_MAX];
};

static struct sysfs_path drive_path(uint64_t device, const char *attribute)
{
	struct sysfs_path path;

	snprintf(path.text, sizeof(path.text), "/sys/dev/block/%" PRIu64 ":%" PRIu32 "%s%s",
		 device >> 32, (uint32_t)device, *attribute ? "/" : "", attribute);
	return path;
}

/* The first line, less trailing space; empty if there is none. */
static void sysfs_text(const char *path, char text[DRIVE_TEXT_BYTES])
{
	AUTO_FILE FILE *file = fopen(path, "re");
	size_t length;

	if (!file || !fgets(text, DRIVE_TEXT_BYTES, file))
		text[0] = '\0';
	length = strlen(text);
	while (length && strchr(" \n", text[length - 1]))
		text[--length] = '\0';
}

static uint64_t sysfs_device(const char *path)
{
	char text[DRIVE_TEXT_BYTES], *end;
	uint64_t major;

	sysfs_text(path, text);
	major = strtoull(text, &end, 10);
	return *end == ':' ? major << 32 | strtoull(end + 1, NULL, 10) : 0;
}

static uint64_t drive_number(uint64_t device, const char *attribute)
{
	char text[DRIVE_TEXT_BYTES];

	sysfs_text(drive_path(device, attribute).text, text);
	return strtoull(text, NULL, 10);
}

/* One layer down, or 0 at the bottom. */
static uint64_t drive_below(uint64_t device)
{
	uint64_t below = 0;
	glob_t slaves;

	if (drive_number(device, "partition"))
		return sysfs_device(drive_path(device, "../dev").text);
	if (glob(drive_path(device, "slaves/*/dev").text, 0, NULL, &slaves) == 0)
		below = sysfs_device(slaves.gl_pathv[0]);
	globfree(&slaves);
	return below;
}

uint64_t drive_under(uint64_t device)
{
	if (access(drive_path(device, "").text, F_OK) < 0)
		return 0;
	for (int depth = 0; depth < STACK_DEPTH_MAX; depth++) {
		uint64_t below = drive_below(device);

		if (!below)
			break;
		device = below;
	}
	return device;
}

/* The file lists them all, with the one in use in brackets. */
static const char *drive_scheduler(uint64_t device, char text[DRIVE_TEXT_BYTES])
{
	char *chosen;

	sysfs_text(drive_path(device, "queue/scheduler").text, text);
	text[strcspn(text, "]")] = '\0';
	chosen = strchr(text, '[');
	return chosen ? chosen + 1 : text;
}

void drive_describe(uint64_t device, struct drive_facts *facts)
{
	char link[PATH_MAX] = "";

	*facts = (struct drive_facts){ 0 };
	if (readlink(drive_path(device, "").text, link, sizeof(link) - 1) > 0)
		snprintf(facts->name, sizeof(facts->name), "%s", basename(link));
	sysfs_text(drive_path(device, "device/model").text, facts->model);
	facts->drive = (struct trace_drive){
		.device = device,
		.sector_bytes = drive_number(device, "queue/logical_block_size"),
		.size_bytes = drive_number(device, "size") * SYSFS_SECTOR_BYTES,
		.readahead_bytes = drive_number(device, "queue/read_ahead_kb") * KIB,
		.name = facts->name,
		.model = facts->model,
		.scheduler = drive_scheduler(device, facts->scheduler),
	};
}
