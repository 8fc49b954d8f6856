/* Makes and cleans the hosts' homes, and finds out which hosts share storage. */
#include "home.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/clock.h"
#include "store.h"

#define HOME_PREFIX "traintrace-host-"

struct home_name {
	char text[64];
};

/* With a token, it is no home but a beacon, which other hosts look for. */
static struct home_name home_name(uint32_t host, uint64_t token)
{
	struct home_name name;

	if (token)
		snprintf(name.text, sizeof(name.text), HOME_PREFIX "%u-%llu", host,
			 (unsigned long long)token);
	else
		snprintf(name.text, sizeof(name.text), HOME_PREFIX "%u", host);
	return name;
}

/* The names are new, so no network file system has it cached that they are missing. */
static int home_find_storage(struct home *home, struct team *team, struct error *err)
{
	struct alike sharers;
	uint64_t token = mix64(clock_read_ns(CLOCK_REALTIME)) | 1;
	int rc = team_reduce(team, &token, sizeof(token), NULL, err);

	if (rc)
		return rc;
	mkdirat(home->target_fd, home_name(home->host, token).text, 0755);
	rc = team_agree(team, 0, err);
	while (home->storage_host < home->host &&
	       faccessat(home->target_fd, home_name(home->storage_host, token).text, F_OK, 0))
		home->storage_host++;
	rc = team_agree(team, rc, err);
	unlinkat(home->target_fd, home_name(home->host, token).text, AT_REMOVEDIR);
	rc = rc ?: team_find_alike(team, home->storage_host, 1, &sharers, err);
	home->common &= !rc && sharers.amount == team_hosts(team);
	return rc;
}

int home_open(struct home *home, struct team *team, int target_fd, const char *target,
	      bool may_share, struct error *err)
{
	bool several = team_hosts(team) > 1;
	struct home_name name;
	uint32_t host;
	int rc;

	*home = (struct home){ .fd = -1,
			       .target_fd = target_fd,
			       .host = team_host(team),
			       .common = several && may_share };
	rc = several ? home_find_storage(home, team, err) : 0;
	if (rc)
		return rc;
	host = home->host = home->common ? 0 : home->host;
	name = host ? home_name(host, 0) : (struct home_name){ "." };
	if (asprintf(&home->path, "%s%s%s", target, host ? "/" : "", host ? name.text : "") < 0) {
		home->path = NULL;
		return fail_memory(err);
	}
	home->fd = store_open_folder(target_fd, name.text);
	if (home->fd < 0 && errno == ENOENT && !mkdirat(target_fd, name.text, 0755))
		home->fd = store_open_folder(target_fd, name.text);
	if (home->fd < 0)
		return fail(err, errno, "cannot make %s: %m; pick a folder that you can write in",
			    home->path);
	return 0;
}

void home_close(struct home *home)
{
	if (home->fd >= 0 && home->host)
		unlinkat(home->target_fd, home_name(home->host, 0).text, AT_REMOVEDIR);
	cleanup_fd(&home->fd);
	free(home->path);
	*home = HOME_CLOSED;
}

static int home_is_named(const struct dirent *entry)
{
	const char *rest = entry->d_name + strlen(HOME_PREFIX);

	return !strncmp(entry->d_name, HOME_PREFIX, strlen(HOME_PREFIX)) && *rest &&
	       !rest[strspn(rest, "0123456789-")];
}

static int home_clean(int target_fd, const char *folder, const char *name,
		      struct cleaning *cleaning, struct warnings *warnings, struct error *err)
{
	AUTO_FD int fd = store_open_folder(target_fd, name);
	char path[512];
	int rc;

	if (fd < 0)
		return 0;
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	rc = store_clean(fd, path, cleaning, warnings, err);
	unlinkat(target_fd, name, AT_REMOVEDIR);
	return rc;
}

int target_clean(const char *folder, struct cleaning *cleaning, struct warnings *warnings,
		 struct error *err)
{
	AUTO_FD int target_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct dirent **homes = NULL;
	int rc, count;

	*cleaning = (struct cleaning){ 0 };
	if (target_fd < 0)
		return fail(err, errno, "cannot clean %s: %m; give the folder that was the target",
			    folder);
	rc = store_clean(target_fd, folder, cleaning, warnings, err);
	count = scandirat(target_fd, ".", &homes, home_is_named, alphasort);
	for (int i = 0; i < count; i++) {
		if (!rc)
			rc = home_clean(target_fd, folder, homes[i]->d_name, cleaning, warnings,
					err);
		free(homes[i]);
	}
	free(homes);
	return rc;
}

static void cleaning_add(void *sum, const void *part)
{
	((struct cleaning *)sum)->files += ((const struct cleaning *)part)->files;
	((struct cleaning *)sum)->bytes += ((const struct cleaning *)part)->bytes;
}

/* They take turns, since several may see the same folder. */
int target_clean_hosts(struct team *team, const char *folder, struct cleaning *cleaning,
		       struct warnings *warnings, struct error *err)
{
	int rc = 0;

	for (uint32_t host = 0; host < team_hosts(team) && !rc; host++)
		rc = team_agree(
			team,
			host == team_host(team) ? target_clean(folder, cleaning, warnings, err) : 0,
			err);
	return rc ?: team_reduce(team, cleaning, sizeof(*cleaning), cleaning_add, err)
			?: team_collect_warnings(team, warnings, err);
}
