/* Checks for the capabilities that capture needs. */
#include "privilege.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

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
