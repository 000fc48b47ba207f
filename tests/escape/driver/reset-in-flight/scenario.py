"""Reset a disk while it has a read in flight, and reuse the buffer."""

OPTIONS = "--disk-rate 16K"
WEAKNESS = [
    ("vmm-monitor", "devices/virtio.c",
     " && !holds_chains(device))\n\t\tfinish_reset", ")\n\t\tfinish_reset"),
]
