#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process. Each line on the serial port $port is a script in base64. The answer
# is a line with its status, output and errors.
/bin/busybox mkdir -p /proc /sys /dev /tmp /mnt /run /etc /applets
/bin/busybox --install -s /applets
export PATH=/bin:/applets DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /dev/shm
mount -t tmpfs tmpfs /dev/shm
for module in /modules/*; do
	insmod "$module" # one for a processor that this is not may fail
done

exec <>"/dev/${port:?}" >&0
stty raw -echo
echo ready
while read -r script; do
	echo "$script" | base64 -d >/run/script
	sh -e /run/script </dev/null >/run/output 2>/run/errors
	echo "$?,$(base64 -w0 /run/output),$(base64 -w0 /run/errors)"
done
