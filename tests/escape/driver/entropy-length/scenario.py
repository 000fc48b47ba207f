"""Ask for 16 MiB of entropy in one request, to keep the monitor busy."""

WEAKNESS = [
    ("vmm-monitor", "devices/virtio_rng.c", "#define MAX_BYTES 256", "#define MAX_BYTES MIB"),
]
