/* What the agent writes to a root. The host knows it too, so that a diff can tell it apart. */
#pragma once

#define FURNISHED_MOUNT_POINTS "/dev", "/proc", "/sys", "/tmp", "/run"
#define FURNISHED_RESOLVER "/etc/resolv.conf" /* It is left empty, as a mount point. */
#define FURNISHED_MACHINE_ID "/etc/machine-id"
/* It gets the machine id too, if the root has this file. */
#define FURNISHED_DBUS_ID "/var/lib/dbus/machine-id"
#define FURNISHED_MOUNT_TABLE "/etc/mtab"
#define FURNISHED_MOUNT_TABLE_TARGET "/proc/mounts"

#define FURNISHED_HOSTS "/etc/hosts"
#define FURNISHED_HOSTNAME "sandbox"
#define FURNISHED_HOSTS_TEXT                   \
	"# From vmm, as the image has none.\n" \
	"127.0.0.1 localhost " FURNISHED_HOSTNAME "\n::1 localhost ip6-localhost ip6-loopback\n"
