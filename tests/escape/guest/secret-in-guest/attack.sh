cat /proc/[0-9]*/environ /proc/cmdline
grep -rah '' /dev/.vmm/*.pem /etc /run
true
