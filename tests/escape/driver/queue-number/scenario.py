"""Set up a queue whose number is negative if it is taken as signed."""

LOGGED = "does not exist"
WEAKNESS = [
    ("vmm-monitor", "devices/virtio.c",
     "device->queue_select < device->type->queue_count",
     "(int)device->queue_select < (int)device->type->queue_count"),
]
