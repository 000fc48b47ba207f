# The start of a qcow2 header, whose backing file is named at byte 72.
printf 'QFI\373\0\0\0\2\0\0\0\0\0\0\0\110' >/dev/vdb
printf %s "$here/canary" | dd of=/dev/vdb bs=1 seek=72 conv=fsync
