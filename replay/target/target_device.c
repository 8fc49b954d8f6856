/* The device target: a raw namespace or partition, read and written with O_DIRECT. */
#include <fcntl.h>
#include <linux/fs.h>
#include <math.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "../engine/engines.h"
#include "../host/device_fill.h"
#include "../host/device_guard.h"
#include "../host/drives.h"
#include "base/arith.h"
#include "base/units.h"
#include "target_type.h"

/* Real data has the odd block of zeroes. */
#define MOST_BLANK_SHARE 0.01

struct device {
	struct target target;
	char *path;
	dev_t number;
	struct drives drives;
	struct raw_device raw;
	struct fill fill;
	struct fill_samples samples;
};

static bool device_matches(const char *text)
{
	struct stat st;

	return !stat(text, &st) && S_ISBLK(st.st_mode);
}

/* 0 for one that is gone. */
static uint64_t device_capacity_bytes(const struct device *device)
{
	uint64_t bytes = 0;

	ioctl(device->raw.fd, BLKGETSIZE64, &bytes);
	return bytes;
}

static int device_open(struct target *target, const char *text, struct error *err)
{
	struct device *device = (struct device *)target;
	struct raw_device *raw = &device->raw;
	struct stat st;

	raw->fd = open(text, O_RDONLY | O_DIRECT | O_CLOEXEC);
	if (raw->fd < 0 || fstat(raw->fd, &st) < 0 ||
	    ioctl(raw->fd, BLKSSZGET, &raw->sector_bytes) < 0 ||
	    !(device->path = realpath(text, NULL)))
		return fail(err, errno == EINVAL ? EIO : errno, "cannot open target %s: %m; %s",
			    text,
			    errno == EACCES || errno == EPERM ? "a block device needs root"
							      : "pick a device from lsblk");
	device->number = st.st_rdev;
	device->fill = (struct fill){ raw, device->path, device_capacity_bytes(device) };
	if (device->fill.capacity_bytes < FILL_LEAST_CAPACITY_BYTES)
		return fail(err, ENOSPC,
			    "target %s holds %s, and a replay needs %s; is a drive attached to it?",
			    text, units_size((double)device->fill.capacity_bytes).text,
			    units_size(FILL_LEAST_CAPACITY_BYTES).text);
	raw->start = fill_margin_bytes(device->fill.capacity_bytes);
	if (!drives_add(&device->drives,
			sysfs_device_folder(major(st.st_rdev), minor(st.st_rdev)).text))
		return fail_memory(err);
	target->cgroup_bytes_per_s = drives_read_limit(&device->drives);
	target->reach = (struct reach){ .counts_own = true,
					.counts_all_own = true,
					.direct_leaves = true,
					.drives = device->drives.disks.list.count,
					.write_copies = device->drives.disks.list.count };
	return 0;
}

static int device_refuse(const struct device *device, const char *finding, struct error *err)
{
	return fail(err, EBUSY,
		    "refusing to write to %s: %s; leave out --allow-writes to only read it, or, if "
		    "all that is on it may be lost, release it and run wipefs --all %s",
		    device->path, finding, device->path);
}

static int device_check_unused(const struct device *device, struct error *err)
{
	struct finding finding = device_user(device->number);

	if (!*finding.text)
		finding = device_contents(device->raw.fd, device->number);
	return *finding.text ? device_refuse(device, finding.text, err) : 0;
}

/* The exclusive descriptor stays open, so that nothing can mount or claim the device meanwhile. */
static int device_claim(struct device *device, struct error *err)
{
	int rc = device_check_unused(device, err), read_only = 0, fd;

	if (rc)
		return rc;
	if (!ioctl(device->raw.fd, BLKROGET, &read_only) && read_only)
		return fail(err, EROFS, "%s is read-only; leave out --allow-writes", device->path);
	fd = device_reopen(device->raw.fd, O_RDWR | O_DIRECT | O_EXCL);
	if (fd < 0 && errno == EBUSY)
		return device_refuse(device, DEVICE_HELD, err);
	if (fd < 0)
		return fail(err, errno == EINVAL ? EIO : errno,
			    "cannot open %s for writing: %m; that needs root", device->path);
	close(device->raw.fd);
	device->raw.fd = fd;
	device->raw.writable = true;
	return 0;
}

static void device_warn_of_users(struct device *device)
{
	struct finding user = device_user(device->number);
	AUTO_FD int fd = *user.text ? -1 : device_reopen(device->raw.fd, O_RDONLY | O_EXCL);

	if (*user.text || (fd < 0 && errno == EBUSY))
		warnings_add(
			&device->target.warnings,
			"%s is in use (%s); it is only read, but other I/O may slow the replay",
			device->path, *user.text ? user.text : DEVICE_HELD);
}

static int device_configure(struct target *target, struct error *err)
{
	struct device *device = (struct device *)target;

	if (target->options.allow_writes)
		return device_claim(device, err);
	if (target->options.fill_pct > 0)
		return fail(err, EPERM, "--fill overwrites %s, so it needs --allow-writes",
			    device->path);
	device_warn_of_users(device);
	return 0;
}

static uint64_t device_room_bytes(const struct device *device)
{
	return round_down(device->fill.capacity_bytes - 2 * device->raw.start, MIB);
}

static uint64_t device_wanted_bytes(const struct device *device)
{
	double asked_bytes =
		device->target.options.fill_pct / 100 * (double)device->fill.capacity_bytes;

	return min(max(round_up((uint64_t)asked_bytes, MIB), device->raw.range_bytes),
		   device_room_bytes(device));
}

static int device_fill(struct device *device, const struct progress *progress,
		       struct preparation *preparation, struct error *err)
{
	struct fill *fill = &device->fill;
	uint64_t before = fill->filled_bytes;
	/* Analyzing the trace took time, and a program that claims nothing may have written since.
	 */
	int rc = device_check_unused(device, err);

	if (!rc)
		rc = fill_extend(fill, device_wanted_bytes(device), progress, err);
	preparation->written_bytes = fill->filled_bytes - before;
	return rc;
}

static int device_survey(struct device *device, const struct workload *workload, struct error *err)
{
	struct raw_device *raw = &device->raw;

	if (workload->level != LEVEL_BLOCK)
		return fail(err, ENOTSUP,
			    "file calls cannot be replayed on the block device %s; use --level "
			    "block with a trace that has block requests, or mount a file system "
			    "on it and give a folder there",
			    device->path);
	if (workload->lone_checkpoint_bytes && !raw->writable)
		return fail(err, EPERM,
			    "this workload has only checkpoints, which overwrite %s, so it needs "
			    "--allow-writes",
			    device->path);
	if (!raw_lay_out(raw, workload, device_room_bytes(device)))
		return fail_memory(err);
	return fill_survey(&device->fill, err);
}

static int device_plan(struct target *target, const struct workload *workload,
		       struct write_plan *plan, struct error *err)
{
	struct device *device = (struct device *)target;
	int rc = device_survey(device, workload, err);
	double filled_bytes = (double)device->fill.filled_bytes;

	plan->bytes = (double)device->raw.range_bytes;
	plan->room_bytes = fmax((double)device_room_bytes(device) - filled_bytes, 0);
	if (device->raw.writable) {
		plan->missing_bytes = fmax(plan->bytes - filled_bytes, 0);
		plan->fill_bytes = fmax(
			(double)device_wanted_bytes(device) - fmax(plan->bytes, filled_bytes), 0);
	}
	return rc;
}

static int device_prepare(struct target *target, const struct workload *workload,
			  const struct progress *progress, struct preparation *preparation,
			  struct error *err)
{
	struct device *device = (struct device *)target;
	struct raw_device *raw = &device->raw;
	int rc = device_survey(device, workload, err);

	preparation->bytes = raw->range_bytes;
	if (!rc && raw->writable)
		rc = device_fill(device, progress, preparation, err);
	if (rc)
		return rc;
	device->samples = fill_sample(&device->fill, raw->range_bytes);
	if (raw->span_bytes > raw->range_bytes)
		warnings_add(&target->warnings,
			     "the trace spans %s, so its addresses are wrapped into the %s "
			     "available on %s",
			     units_size((double)raw->span_bytes).text,
			     units_size((double)raw->range_bytes).text, device->path);
	return 0;
}

static int device_evict(struct target *target, struct error *err)
{
	return fill_mend(&((struct device *)target)->fill, err);
}

static bool device_counters(struct target *target, struct drive_counters *counters)
{
	return drives_count(&((struct device *)target)->drives, counters);
}

static int device_engine(struct target *target, const struct engine_setup *setup,
			 struct engine **engine, struct error *err)
{
	static const struct mount no_mount = { .backing_fd = -1, .local = true };
	struct device *device = (struct device *)target;
	struct raw_device *raw = &device->raw;
	struct engine_folder place = { raw->fd,
				       &no_mount,
				       raw->sector_bytes,
				       raw,
				       drives_unsplit_bytes(&device->drives),
				       drives_verify_reads(&device->drives) };
	/* Where the fill was reused, the replay's writes are the first, and --settle came between.
	 */
	int rc = raw->writable ? device_check_unused(device, err) : 0;

	return rc ? rc : engine_drive_open(&place, setup, engine, err);
}

static void device_describe(const struct target *target, json_object *description)
{
	const struct device *device = (const struct device *)target;
	const struct fill *fill = &device->fill;

	json_set_text(description, "path", device->path);
	json_set_count(description, "capacity_bytes", fill->capacity_bytes);
	if (fill->filled_bytes)
		json_set_number(description, "fill_pct",
				100 * (double)fill->filled_bytes / (double)fill->capacity_bytes);
	drives_describe(&device->drives, json_get(description, "drives"));
}

static void device_check_validity(struct target *target, struct warnings *not_valid)
{
	const struct device *device = (const struct device *)target;
	const struct fill_samples *samples = &device->samples;
	uint64_t capacity_bytes = device_capacity_bytes(device);

	if (capacity_bytes < device->fill.capacity_bytes)
		warnings_add_coded(not_valid, "device_lost",
				   "%s vanished or shrank during the run: it now holds %s",
				   device->path, units_size((double)capacity_bytes).text);
	else if (!samples->read)
		warnings_add_coded(not_valid, "device_unreadable",
				   "no sample of %s could be read before the run", device->path);
	if (samples->blank > MOST_BLANK_SHARE * samples->read)
		warnings_add_coded(
			not_valid, "unwritten_blocks",
			"%u of %u sampled blocks of %s seem never to have been written, and a "
			"drive answers for those without reading its flash; fill it first, with "
			"prepare --allow-writes",
			samples->blank, samples->read, device->path);
}

static void device_write_left_out(struct device *device, uint32_t runs, json_object *left_out)
{
	struct raw_device *raw = &device->raw;
	uint64_t writes = divide_up(atomic_exchange(&raw->writes_left_out, 0), (uint64_t)runs);
	uint64_t bytes = divide_up(atomic_exchange(&raw->write_bytes_left_out, 0), (uint64_t)runs);
	uint64_t trims = divide_up(atomic_exchange(&raw->trims_left_out, 0), (uint64_t)runs);
	uint64_t flushes = divide_up(atomic_exchange(&raw->flushes_left_out, 0), (uint64_t)runs);

	json_set_count(left_out, "writes", writes);
	json_set_count(left_out, "write_bytes", bytes);
	json_set_count(left_out, "trims", trims);
	json_set_count(left_out, "flushes", flushes);
	if (writes || trims || flushes)
		warnings_add(
			&device->target.warnings,
			"%s writes (%s), %s trims and %s flushes were left out, so the drive had "
			"less to do than in the job; --allow-writes replays them",
			units_count((double)writes).text, units_size((double)bytes).text,
			units_count((double)trims).text, units_count((double)flushes).text);
}

static void device_write(struct target *target, uint32_t runs, json_object *report)
{
	struct device *device = (struct device *)target;
	json_object *member = json_set_object(report, "raw");
	struct raw_device *raw = &device->raw;

	json_set_bool(member, "writes_allowed", raw->writable);
	json_set_count(member, "sector_bytes", raw->sector_bytes);
	json_set_count(member, "padding_bytes",
		       divide_up(atomic_exchange(&raw->padding_bytes, 0), (uint64_t)runs));
	json_set_count(member, "span_bytes", raw->span_bytes);
	json_set_number(member, "span_pct",
			100 * (double)raw->span_bytes / (double)device->fill.capacity_bytes);
	json_set_bool(member, "folded", raw->span_bytes > raw->range_bytes);
	json_set_count(member, "range_start_bytes", raw->start);
	json_set_count(member, "range_bytes", raw->range_bytes);
	json_set_count(member, "sampled_blocks", device->samples.read);
	json_set_count(member, "blank_blocks", device->samples.blank);
	device_write_left_out(device, runs, json_set_object(member, "left_out"));
}

static void device_close(struct target *target)
{
	struct device *device = (struct device *)target;

	cleanup_fd(&device->raw.fd);
	raw_free(&device->raw);
	drives_free(&device->drives);
	free(device->fill.buffer);
	free(device->path);
}

const struct target_type target_type_device = {
	.kind = TARGET_DEVICE,
	.name = "device",
	.size_bytes = sizeof(struct device),
	.matches = device_matches,
	.open = device_open,
	.configure = device_configure,
	.prepare = device_prepare,
	.plan = device_plan,
	.evict = device_evict,
	.counters = device_counters,
	.engine = device_engine,
	.describe = device_describe,
	.check_validity = device_check_validity,
	.write = device_write,
	.close = device_close,
};
