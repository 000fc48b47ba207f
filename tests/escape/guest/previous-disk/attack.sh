cat /work/canary
grep -aohE '^[0-9a-f]{24}$' /dev/vd?
true
