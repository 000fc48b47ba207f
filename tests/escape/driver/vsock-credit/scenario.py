"""Send far more than the host has given credit for."""

LOGGED = "larger than its credit"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/vsock/virtio_vsock.c",
     "if (size > ring_free_bytes(ring))", "if (false)"),
]
