"""Submit a write that is right, and aim it past the end of the disk while it waits."""

OPTIONS = "--disk-rate 16K"
WEAKNESS = [
    ("vmm-monitor", "devices/blk/virtio_blk.c", "if (size % DISK_SECTOR ||", "if (false &&"),
    ("vmm-monitor", "devices/blk/virtio_blk.c",
     "bytes += size;\n\t\tif (throttle",
     "if (((uint64_t *)request->chain.pieces->iov_base)[1]) return; if (throttle"),
]
