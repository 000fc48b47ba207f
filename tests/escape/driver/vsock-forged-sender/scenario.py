"""Send a packet in another machine's name."""

LOGGED = "not from the guest to the host"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/vsock/virtio_vsock.c", "header.src_cid != VSOCK_GUEST_CID || ", ""),
]
