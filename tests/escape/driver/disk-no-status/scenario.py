"""Offer a request that has no room for its status."""

LOGGED = "lacks its header or its status"
WEAKNESS = [
    ("vmm-monitor", "devices/blk/virtio_blk.c", "!writable->size) {", "false) {"),
]
