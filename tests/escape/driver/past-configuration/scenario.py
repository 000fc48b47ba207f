"""Write past the end of a device's configuration."""

LOGGED = "past the configuration"
WEAKNESS = [
    ("vmm-monitor", "devices/virtio_mmio.c", "if (offset + size > CONFIG_END)", "if (false)"),
]
