"""Open connections without end, and offer no buffer for the answers."""

LOGGED = "too many connections"
NEEDS_RESET = False
WEAKNESS = [
    ("vmm-monitor", "devices/vsock/vsock_connection.c",
     "else if (vsock->connections_used < VSOCK_MAX_CONNECTIONS)", "else if (true)"),
]
