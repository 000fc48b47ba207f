"""Set the size of a running queue to zero."""

LOGGED = "changed while it ran"
WEAKNESS = [
    ("vmm-monitor", "devices/virtio_mmio.c", "if (device->phase != VIRTIO_IDLE)", "if (false)"),
]
