/* Checks for the capabilities that capture needs, and keeps them from the job. */
#include "privilege.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arith.h"

static bool privilege_held(const struct __user_cap_data_struct *sets, int capability)
{
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int privilege_check(struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	bool bpf, perfmon;

	if (syscall(SYS_capget, &header, sets) < 0)
		return fail(err, errno, "cannot read this process's capabilities: %m");
	bpf = privilege_held(sets, CAP_BPF);
	perfmon = privilege_held(sets, CAP_PERFMON);
	if ((bpf && perfmon) || privilege_held(sets, CAP_SYS_ADMIN))
		return 0;
	return fail(err, EPERM,
		    "no privilege to capture: this process lacks %s%s%s. Run it as root with sudo, "
		    "or grant them with: sudo setcap cap_bpf,cap_perfmon+ep PATH/TO/traintrace",
		    bpf ? "" : "CAP_BPF", bpf || perfmon ? "" : " and ",
		    perfmon ? "" : "CAP_PERFMON");
}

/*
 * exec would pass on ambient capabilities, and inheritable ones to some programs. The caller's
 * other ambient ones, such as CAP_IPC_LOCK, are there for the job.
 */
int privilege_drop(void)
{
	static const int tracers[] = { CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN };
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	uid_t user = getuid();
	gid_t group = getgid();

	if (!user)
		return 0;
	if (setresgid(group, group, group) < 0 || setresuid(user, user, user) < 0 ||
	    syscall(SYS_capget, &header, sets) < 0)
		return -1;
	for (size_t i = 0; i < COUNT_OF(tracers); i++)
		sets[CAP_TO_INDEX(tracers[i])].inheritable &= ~CAP_TO_MASK(tracers[i]);
	for (int each = 0; each < 32 * _LINUX_CAPABILITY_U32S_3; each++)
		if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, each, 0, 0) != 1)
			sets[CAP_TO_INDEX(each)].permitted &= ~CAP_TO_MASK(each);
	for (size_t i = 0; i < COUNT_OF(sets); i++)
		sets[i].effective = sets[i].permitted &= sets[i].inheritable;
	return (int)syscall(SYS_capset, &header, sets);
}
