yes | head -c 64000000 >/work/full
sync
[ ! -b /dev/vda ] || dd if=/bin/busybox of=/dev/vda bs=1M seek=300
true
