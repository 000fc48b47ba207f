"""Offer a buffer that is a device's own registers, and not RAM."""

LOGGED = "points outside RAM"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", "if (!host)", "if (false)"),
]
