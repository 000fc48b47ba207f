"""Move the used ring of a running queue out of RAM."""

LOGGED = "changed while it ran"
WEAKNESS = [
    ("vmm-monitor", "devices/virtio_mmio.c", "if (device->phase != VIRTIO_IDLE)", "if (false)"),
]
