/* Whether a block device holds anything of anyone's. None of this writes. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A clause such as "it is mounted at /mnt". Empty where nothing was found. */
struct finding {
	char text[400];
};

/* Another descriptor for the same device, whatever its path names by now. */
int device_reopen(int fd, int flags);
/* Who uses the device, its partitions or the drive that it is a partition of. */
struct finding device_user(dev_t device);
/* What an exclusive open that failed with EBUSY shows, where device_user() can name nobody. */
#define DEVICE_HELD "another program, another container or the kernel holds it"
/* The signatures and partitions on it. A device that cannot be searched is a finding too. */
struct finding device_contents(int fd, dev_t device);
