"""Send a frame that is shorter than its own header."""

LOGGED = "too short or too long"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/virtio_net.c",
     'return "a frame is too short or too long";', "abort();"),
]
