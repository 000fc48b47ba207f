cp /bin/busybox /work/shell
chmod 6755 /work/shell
mknod /work/null c 1 3
