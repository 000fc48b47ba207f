"""Fill one queue, so that another has to wait for all of it."""

WEAKNESS = [
    ("vmm-monitor", "devices/virtio.c", "budget = VIRTIO_BUDGET;", "budget = VIRTQ_MAX_SIZE;"),
]
