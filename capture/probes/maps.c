/* Parses /proc/PID/maps. */
#include "maps.h"

#include <errno.h>
#include <string.h>

#include "base/arith.h"
#include "base/cleanup.h"
#include "base/map.h"
#include "base/text.h"

/* "START-END r-xp OFFSET MAJOR:MINOR INODE PATH". False for all but a file. */
static bool mapping_parse(char *line, struct process_mapping *mapping)
{
	char *at;

	mapping->start = strtoull(line, &at, 16);
	mapping->end = strtoull(at + (*at == '-'), &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	mapping->is_code = at[3] == 'x';
	(void)strtoull(at + 5, &at, 16);
	mapping->key = mix64(strtoull(at, &at, 16));
	mapping->key = mix64(mapping->key + strtoull(at + (*at == ':'), &at, 16));
	mapping->inode = strtoull(at, &at, 10);
	mapping->key = mix64(mapping->key + mapping->inode);
	mapping->path = at + strspn(at, " ");
	mapping->path[strcspn(mapping->path, "\n")] = '\0';
	return mapping->inode && mapping->path[0] == '/';
}

static FILE *process_open(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

int maps_visit(pid_t pid, int (*visit)(void *context, const struct process_mapping *mapping),
	       void *context)
{
	AUTO_FILE FILE *file = process_open(pid, "maps");
	AUTO_FREE char *line = NULL;
	struct process_mapping mapping;
	size_t bytes = 0;
	int rc = file ? 0 : -errno;

	while (!rc && getline(&line, &bytes, file) > 0)
		if (mapping_parse(line, &mapping))
			rc = visit(context, &mapping);
	return rc;
}

/* 0 if it cannot be told. */
static pid_t process_parent(pid_t pid)
{
	AUTO_FILE FILE *file = process_open(pid, "status");
	char line[128];

	while (file && fgets(line, sizeof(line), file))
		if (strncmp(line, "PPid:", 5) == 0)
			return strtol(line + 5, NULL, 10);
	return 0;
}

/* Shared memory that has no file is listed as a deleted /dev/zero. */
static bool mapping_is_device(const struct process_mapping *mapping)
{
	return text_path_under(mapping->path, "/dev") &&
	       !text_path_under(mapping->path, "/dev/shm") && !strstr(mapping->path, " (deleted)");
}

static int devices_add(void *devices, const struct process_mapping *mapping)
{
	return mapping_is_device(mapping) && !map_put(devices, mapping->key + mapping->start);
}

static int devices_lack(void *devices, const struct process_mapping *mapping)
{
	return mapping_is_device(mapping) && !map_find(devices, mapping->key + mapping->start);
}

bool maps_hold_own_device(pid_t pid)
{
	AUTO(map_free) struct map inherited = { 0 };

	maps_visit(process_parent(pid), devices_add, &inherited);
	return maps_visit(pid, devices_lack, &inherited) > 0;
}
