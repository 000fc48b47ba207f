"""Start a queue whose used ring is at an odd address."""

LOGGED = "misaligned"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", 'return "a queue is misaligned";', ";"),
]
