"""Send far more than the host has given credit for."""

LOGGED = "larger than its credit"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/vsock/virtio_vsock.c", "if (size > ring_room(ring))", "if (false)"),
]
