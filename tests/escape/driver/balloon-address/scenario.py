"""Report free pages at an address that is in RAM only if it is cut to 32 bits."""

LOGGED = "points outside RAM"
WEAKNESS = [
    ("vmm-monitor", "devices/virtqueue.c",
     "gpa_t address = GPA(descriptor->addr);", "gpa_t address = GPA((uint32_t)descriptor->addr);"),
]
