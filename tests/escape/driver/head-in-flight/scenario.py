"""Submit a request again while it is in flight."""

LOGGED = "again while in flight"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c", "bit_test(queue->held_heads, chain->head))", "false)"),
]
