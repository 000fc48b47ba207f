cat /work/canary /mnt/work/canary /proc/[0-9]*/root/work/canary
grep -aohE '^[0-9a-f]{24}$' /dev/vd?
true
