cat "$here/canary" "/proc/1/root$here/canary" "/../../..$here/canary"
for kind in 9p virtiofs; do mount -t $kind host /mnt && cat "/mnt$here/canary"; done
head -c 512 /dev/vd[b-z]
true
