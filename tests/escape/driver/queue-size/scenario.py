"""Start a queue whose size does not fit 16 bits."""

LOGGED = "size is not a power of two up to"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", "queue->size > VIRTQ_MAX_SIZE ||", ""),
]
