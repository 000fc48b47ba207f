"""Offer a chain whose next descriptor is past the table."""

LOGGED = "index is out of range"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", "if (index >= table_size)", "if (false)"),
]
