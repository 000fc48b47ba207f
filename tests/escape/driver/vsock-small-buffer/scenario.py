"""Offer a receive buffer that is smaller than a header."""

LOGGED = "too small for a packet"
WEAKNESS = [
    ("vmm-monitor", "devices/vsock/virtio_vsock.c",
     "if (chain.writable.size <= HEADER_BYTES) {", "if (false) {"),
]
