/* Looks for a device's users in /proc and /sys, and for its signatures with libblkid. */
#include "device_guard.h"

#include <blkid.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/mountinfo.h"
#include "base/sysfs.h"

#define MOST_SIGNATURES 8

#define finding_set(finding, ...) snprintf((finding)->text, sizeof((finding)->text), __VA_ARGS__)

int device_reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, flags | O_CLOEXEC);
}

static struct sysfs_text guard_folder(dev_t device)
{
	return sysfs_device_folder(major(device), minor(device));
}

/* From "MAJOR:MINOR". */
static dev_t guard_parse_number(const char *text)
{
	char *rest;
	unsigned high = strtoul(text, &rest, 10);

	return *rest == ':' ? makedev(high, strtoul(rest + 1, NULL, 10)) : 0;
}

static bool guard_is_node(const char *path, dev_t device)
{
	struct stat st;

	/* Other paths are not looked at: they may be on a server that does not answer. */
	return !strncmp(path, "/dev/", strlen("/dev/")) && !stat(path, &st) &&
	       S_ISBLK(st.st_mode) && st.st_rdev == device;
}

static void guard_glob(glob_t *found, const char *folder, const char *pattern)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, pattern);
	glob(path, 0, NULL, found);
}

static bool guard_mounted(dev_t device, const char *who, struct finding *finding)
{
	AUTO(mountinfo_close) struct mountinfo mount = { 0 };

	/* btrfs shows a number of no device. */
	while (mountinfo_next(&mount))
		if (mount.device == device || guard_is_node(mount.source, device))
			return finding_set(finding, "%s is mounted at %s (%s)", who, mount.point,
					   mount.type);
	return false;
}

static bool guard_swap(dev_t device, const char *who, struct finding *finding)
{
	AUTO_FILE FILE *swaps = fopen("/proc/swaps", "re");
	char path[256];

	while (swaps && fscanf(swaps, "%255s%*[^\n]", path) == 1)
		if (guard_is_node(path, device))
			return finding_set(finding, "%s is in use as swap", who);
	return false;
}

static bool guard_held(dev_t device, const char *who, struct finding *finding)
{
	AUTO(globfree) glob_t holders = { 0 };
	AUTO(globfree) glob_t loops = { 0 };

	guard_glob(&holders, guard_folder(device).text, "holders/*");
	if (holders.gl_pathc)
		return finding_set(finding, "%s is held by %s", who, basename(holders.gl_pathv[0]));
	/* A loop device makes no claim on what is under it. */
	guard_glob(&loops, "/sys/block", "loop*");
	for (size_t i = 0; i < loops.gl_pathc; i++)
		if (guard_is_node(sysfs_text(loops.gl_pathv[i], "loop/backing_file").text, device))
			return finding_set(finding, "%s is held by %s", who,
					   basename(loops.gl_pathv[i]));
	return false;
}

static bool guard_used(const char *folder, const char *who, struct finding *finding)
{
	dev_t device = guard_parse_number(sysfs_text(folder, "dev").text);

	return device && (guard_mounted(device, who, finding) || guard_swap(device, who, finding) ||
			  guard_held(device, who, finding));
}

/* The sysfs folders of a device's partitions. */
static void guard_partitions(glob_t *found, dev_t device)
{
	guard_glob(found, guard_folder(device).text, "*/partition");
	for (size_t i = 0; i < found->gl_pathc; i++)
		*strrchr(found->gl_pathv[i], '/') = '\0';
}

struct finding device_user(dev_t device)
{
	struct sysfs_text folder = guard_folder(device);
	AUTO(globfree) glob_t partitions = { 0 };
	struct finding finding = { "" };
	char text[sizeof(folder) + 32];

	if (guard_used(folder.text, "it", &finding))
		return finding;
	guard_partitions(&partitions, device);
	for (size_t i = 0; i < partitions.gl_pathc; i++) {
		snprintf(text, sizeof(text), "its partition %s", basename(partitions.gl_pathv[i]));
		if (guard_used(partitions.gl_pathv[i], text, &finding))
			return finding;
	}
	snprintf(text, sizeof(text), "%s/..", folder.text);
	if (sysfs_number(folder.text, "partition"))
		guard_used(text, "the drive that it is part of", &finding);
	return finding;
}

static void guard_name_signature(blkid_probe probe, struct finding *finding)
{
	size_t used = strlen(finding->text);
	const char *type = "unknown";
	bool table = !blkid_probe_lookup_value(probe, "PTTYPE", &type, NULL);

	if (!table)
		blkid_probe_lookup_value(probe, "TYPE", &type, NULL);
	snprintf(finding->text + used, sizeof(finding->text) - used, "%s a %s (%s)",
		 used ? " and" : "it has", table ? "partition table" : "signature", type);
}

/* As wipefs searches: for every signature, even a damaged one. False if the search failed. */
static bool guard_probe(int fd, struct finding *finding)
{
	blkid_probe probe = blkid_new_probe();
	int rc = probe ? blkid_probe_set_device(probe, fd, 0, 0) : -1;

	if (!rc) {
		blkid_probe_enable_superblocks(probe, true);
		blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_BADCSUM);
		blkid_probe_enable_partitions(probe, true);
		blkid_probe_set_partitions_flags(probe, BLKID_PARTS_FORCE_GPT);
	}
	for (int i = 0; !rc && i < MOST_SIGNATURES && !(rc = blkid_do_probe(probe)); i++)
		guard_name_signature(probe, finding);
	blkid_free_probe(probe);
	return rc >= 0;
}

struct finding device_contents(int fd, dev_t device)
{
	/* libblkid reads through the page cache, which may be older than the device. */
	AUTO_FD int cached = device_reopen(fd, O_RDONLY);
	AUTO(globfree) glob_t partitions = { 0 };
	struct finding finding = { "" };
	char first;

	fdatasync(cached);
	posix_fadvise(cached, 0, 0, POSIX_FADV_DONTNEED);
	if ((pread(cached, &first, 1, 0) != 1 || !guard_probe(cached, &finding)) && !*finding.text)
		finding_set(&finding, "it cannot be read, so what it holds is not known");
	guard_partitions(&partitions, device);
	if (partitions.gl_pathc && !*finding.text)
		finding_set(&finding, "it has a partition (%s)", basename(partitions.gl_pathv[0]));
	return finding;
}
