"""Send a packet whose header claims more bytes than its buffer has."""

LOGGED = "shorter than it says"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/vsock/virtio_vsock.c",
     "if (size > packet->size - HEADER_BYTES)", "if (false)"),
]
