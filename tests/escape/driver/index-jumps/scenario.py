"""Move the available index on by more than the queue's size."""

LOGGED = "jumped by more"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", "if (count > queue->size)", "if (false)"),
]
