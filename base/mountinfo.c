/* Reads /proc/self/mountinfo. */
#include "base/mountinfo.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"

char *mountinfo_unescape(char *text)
{
	char *out = text;

	for (const char *at = text; *at; at++) {
		if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
			*out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
			at += 3;
		} else {
			*out++ = *at;
		}
	}
	*out = '\0';
	return text;
}

bool mountinfo_next(struct mountinfo *mount)
{
	char *rest, *tail;
	unsigned major;

	if (!mount->file)
		mount->file = fopen("/proc/self/mountinfo", "re");
	if (!mount->file || getline(&mount->line, &mount->capacity, mount->file) <= 0 ||
	    !(tail = strstr(mount->line, " - ")))
		return false;
	mount->id = strtoull(mount->line, &rest, 10);
	strtoull(rest, &rest, 10); /* the parent's */
	major = strtoul(rest, &rest, 10);
	mount->device = makedev(major, strtoul(rest + 1, &rest, 10));
	rest++;
	tail += strlen(" - ");
	mount->root = mountinfo_unescape(strsep(&rest, " "));
	mount->point = mountinfo_unescape(strsep(&rest, " "));
	mount->options = strsep(&rest, " ");
	mount->type = mountinfo_unescape(strsep(&tail, " "));
	mount->source = mountinfo_unescape(strsep(&tail, " "));
	mount->super_options = strsep(&tail, " \n");
	return true;
}

void mountinfo_close(struct mountinfo *mount)
{
	cleanup_file(&mount->file);
	free(mount->line);
}
