"""Offer a chain of descriptors that has no end."""

LOGGED = "too long, or loops"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", "if (count == VIRTQ_MAX_SEGMENTS)", "if (false)"),
]
