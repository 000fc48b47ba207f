"""Start a queue whose used ring begins in RAM and ends past it."""

LOGGED = "a queue lies outside RAM"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", 'return "a queue lies outside RAM";', ";"),
]
