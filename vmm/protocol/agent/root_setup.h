/* What the agent writes to a root. The host knows it too, so that a diff can tell it apart. */
#pragma once

#define ROOT_SETUP_MOUNT_POINTS "/dev", "/proc", "/sys", "/tmp", "/run"
#define ROOT_SETUP_RESOLVER "/etc/resolv.conf" /* It is left empty, as a mount point. */
#define ROOT_SETUP_MACHINE_ID "/etc/machine-id"
/* It gets the machine id too, if the root has this file. */
#define ROOT_SETUP_DBUS_ID "/var/lib/dbus/machine-id"
#define ROOT_SETUP_MOUNT_TABLE "/etc/mtab"
#define ROOT_SETUP_MOUNT_TABLE_TARGET "/proc/mounts"

#define ROOT_SETUP_HOSTS "/etc/hosts"
#define ROOT_SETUP_HOSTNAME "sandbox"
#define ROOT_SETUP_HOSTS_TEXT                  \
	"# From vmm, as the image has none.\n" \
	"127.0.0.1 localhost " ROOT_SETUP_HOSTNAME "\n::1 localhost ip6-localhost ip6-loopback\n"
