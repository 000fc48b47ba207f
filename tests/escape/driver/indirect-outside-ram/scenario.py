"""Offer an indirect table that is not in RAM."""

LOGGED = "malformed or outside RAM"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", "if (!table || descriptor.len", "if (descriptor.len"),
]
