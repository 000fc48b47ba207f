"""Write to a disk whose feature bit says that it is read-only."""

LOGGED = "change a read-only disk"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/blk/disk.c",
     "} else if (disk->files.read_only) {", "} else if (false) {"),
    ("vmm-supervisor", "vmm/supervisor/guest/disks.c", "writable ? O_RDWR : O_RDONLY", "O_RDWR"),
]
