"""Send a frame that asks for segmentation, which was never negotiated."""

LOGGED = "was not negotiated"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/virtio_net.c",
     "return is_negotiated(net, &from_guest, &slot->header)", "return true"),
]
