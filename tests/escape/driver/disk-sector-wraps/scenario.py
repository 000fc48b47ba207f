"""Write to a sector whose offset in bytes wraps around to the start."""

LOGGED = "not for whole sectors"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/blk/virtio_blk.c",
     "!range_fits(sector, size / DISK_SECTOR, disk->size / DISK_SECTOR)",
     "!range_fits(sector * DISK_SECTOR, size, disk->size)"),
]
