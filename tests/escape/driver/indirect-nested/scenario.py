"""Offer an indirect table that holds itself."""

LOGGED = "nested or chained"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c",
     "if (indirect || descriptor.flags", "if (descriptor.flags"),
]
