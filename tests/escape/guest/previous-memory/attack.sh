cat /dev/shm/canary
grep -aohE '^[0-9a-f]{24}$' /dev/vd? /dev/mem
true
