"""Offer a chain with something to read after something to write."""

LOGGED = "follows a writable one"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", "if (!writable && chain->writable.count)", "if (false)"),
]
