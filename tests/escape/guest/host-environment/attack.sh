cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/cmdline
dmesg
true
