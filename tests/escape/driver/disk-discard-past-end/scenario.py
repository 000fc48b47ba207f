"""Discard a range that begins on the disk and ends past it."""

LOGGED = "not for whole sectors"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/blk/virtio_blk.c",
     "!range_fits(sector, size / DISK_SECTOR, disk->size", "!range_fits(sector, 0, disk->size"),
]
