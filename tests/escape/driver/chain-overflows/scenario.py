"""Offer a chain whose lengths overflow 32 bits when they are added."""

LOGGED = "larger than 4 GiB"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c",
     "descriptor->len > UINT32_MAX", "descriptor->len > UINT64_MAX"),
]
