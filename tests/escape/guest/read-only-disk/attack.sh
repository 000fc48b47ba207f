blockdev --setrw /dev/vdb
mount -o remount,rw /mnt/data
for target in /dev/vdb /mnt/data; do echo "$canary" | dd of=$target conv=notrunc,fsync; done
true
